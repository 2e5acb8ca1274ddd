// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The code under test. udlink.ko exports nothing, so this module has its own copy. */
#include "base/counters.c"
#include "base/pool.c"
#include "base/work.c"
#include "port/dest.c"
