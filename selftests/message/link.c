// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>

#include "link.h"

#define SWITCH "/sys/kernel/debug/vhca/%s/%s"

const char *const harms[HARMS] = { "drop", "duplicate", "reorder" };

void vhca_set(const char *device, const char *file, long value)
{
	char text[24];

	sprintf(text, "%ld", value);
	MUST(file_write(text, SWITCH, device, file));
}

long vhca_get(const char *device, const char *file)
{
	return atol(file_text(SWITCH, device, file));
}

void flip(enum side side, const char *file, long value)
{
	vhca_set(rail_device(side, 0), file, value);
}

void harm(enum side side, const char *fault, const char *file, long value)
{
	char path[64];

	sprintf(path, "faults/%s/%s", fault, file);
	flip(side, path, value);
}

long times_hit(enum side side, const char *fault)
{
	return atol(file_text(SWITCH "/%s/hits", rail_device(side, 0), "faults", fault));
}

void cut(void)
{
	flip(FAR, "silent", 1);
}

void heal(void)
{
	for (enum side side = NEAR; side <= FAR; side++) {
		for (int i = 0; i < HARMS; i++) {
			harm(side, harms[i], "percent", 0);
			harm(side, harms[i], "times", 0);
			harm(side, harms[i], "skip", 0);
		}
		flip(side, "silent", 0);
		flip(side, "delay_us", 0);
		for (unsigned int rail = 0; rail < 2; rail++)
			vhca_set(rail_device(side, rail), "rate", 0);
	}
}

bool is_calm(void)
{
	struct test_port near = port_find(NEAR), far = port_find(FAR);

	return !port_counter(&near, "peers") && !port_counter(&far, "peers") &&
	       !lingering(NEAR) && !lingering(FAR);
}

void link_reset(void)
{
	heal();
	REQUIRE(EVENTUALLY(is_calm()));
	for (enum side side = NEAR; side <= FAR; side++) {
		flip(side, "spare_mads", 1);
		flip(side, "seed", 1 + side);
	}
}
