// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target. Random bytes would never get past the incarnations, so
 * the input is a seed for real traffic, then a list of edits to its packets.
 */
#include "sim.h"

#define STEPS		16
#define EDIT_CUTS	BIT(0)	/* the packet ends where the new bytes do */
#define EDIT_KEEPS	BIT(1)	/* the original is delivered too */
#define EDIT_GAP_SHIFT	3	/* the rest: packets to let pass first */

struct edit {
	u8 how;
	u8 offset;
	u8 size;
	u8 bytes[];
};

static struct {
	const u8 *next;
	size_t left;
	u32 passed;
} input;

static struct packet *edited_copy(const struct packet *packet, const struct edit *edit, u32 size)
{
	u32 offset = min_t(u32, edit->offset, packet->size), end = offset + size;
	u32 total = edit->how & EDIT_CUTS ? end : max(end, packet->size);
	struct packet *copy = packet_alloc(total);

	memcpy(copy, packet, offsetof(struct packet, bytes) + min(total, packet->size));
	memcpy(copy->bytes + offset, edit->bytes, size);
	copy->size = total;
	return copy;
}

static bool apply_edit(struct packet *packet)
{
	const struct edit *edit = (const void *)input.next;
	u32 size;

	if (input.left < sizeof(*edit) || input.passed++ < edit->how >> EDIT_GAP_SHIFT)
		return false;
	size = min_t(size_t, edit->size, input.left - sizeof(*edit));
	input.next += sizeof(*edit) + size;
	input.left -= sizeof(*edit) + size;
	input.passed = 0;

	packet_deliver(edited_copy(packet, edit, size), 0);
	if (edit->how & EDIT_KEEPS)
		return false;
	packet_free(packet);
	return true;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (!size)
		return 0;
	random_seed(data[0]);
	input.next = data + 1;
	input.left = size - 1;
	input.passed = 0;
	lawless_round(apply_edit, STEPS);
	return 0;
}
