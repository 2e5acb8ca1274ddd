// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/device.h>

static char *devnode(const struct device *dev, umode_t *mode)
{
	return NULL;
}

static const struct class probe __used = { .devnode = devnode };
