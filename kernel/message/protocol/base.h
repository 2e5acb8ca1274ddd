/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* All that the protocol takes from the kernel. The simulator has a stand-in. */
#ifndef UDLINK_PROTOCOL_BASE_H
#define UDLINK_PROTOCOL_BASE_H

#ifdef __KERNEL__
#include "base/base.h"
#include <asm/byteorder.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/types.h>
#else
#include "shim.h"
#endif

#endif
