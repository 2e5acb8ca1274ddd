// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "dice.h"

static __thread unsigned short state[3];

void dice_seed(uint64_t seed)
{
	/* Neighbouring seeds must not start alike. */
	seed *= 0x9e3779b97f4a7c15;
	state[0] = seed >> 16;
	state[1] = seed >> 32;
	state[2] = seed >> 48;
}

uint64_t dice_any(void)
{
	uint64_t high = (uint32_t)jrand48(state);

	return high << 32 | (uint32_t)jrand48(state);
}

uint32_t dice_below(uint32_t bound)
{
	return (uint64_t)(uint32_t)jrand48(state) * bound >> 32;
}

uint64_t dice_edge(void)
{
	uint64_t edge = 1ULL << dice_below(one_in(2) ? 13 : 64);

	edge += dice_below(3) - 1ULL;
	return one_in(5) ? -edge : edge;
}

/* Fields are aligned, and on the wire they are big-endian. */
static void mutate_number(uint8_t *data, size_t len)
{
	size_t size = 1 << dice_below(4);
	bool wire_order = one_in(2);
	uint64_t number = 0;

	if (size > len)
		size = 1;
	data += dice_below(len / size) * size;
	memcpy(&number, data, size);
	if (wire_order)
		number = be64toh(number) >> (64 - 8 * size);
	number = one_in(2) ? dice_edge() : number + dice_below(9) - 4;
	if (wire_order)
		number = htobe64(number << (64 - 8 * size));
	memcpy(data, &number, size);
}

void mutate(void *data, size_t len)
{
	uint8_t *bytes = data;

	if (!len)
		return;
	do {
		uint8_t *byte = &bytes[dice_below(len)];

		if (one_in(2))
			mutate_number(bytes, len);
		else
			*byte ^= one_in(3) ? dice_any() : 1U << dice_below(8);
	} while (one_in(3));
}
