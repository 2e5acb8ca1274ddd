#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
vhca sm-start >&2 && exec multicast_test "$@"
