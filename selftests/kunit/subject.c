// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The code under test. udlink.ko exports nothing, so this module has its own copy. */
#include "port/counters.c"
#include "port/dest.c"
#include "port/pool.c"
#include "port/work.c"
