#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The manager must not sweep, or it would use up the faults.
vhca sm-start --sweep 0 >&2 && exec rmpp_loss_test "$@"
