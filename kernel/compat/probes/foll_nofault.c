// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/mm.h>

static const unsigned int probe __used = FOLL_NOFAULT;
