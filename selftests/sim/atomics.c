// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every atomic operation on every type, against what this processor computes. */
#include "sim.h"

#define COUNT	5

/* Whether they are the same number, or both no number. */
#define SAME(a, b)	(!memcmp(&(a), &(b), sizeof(a)) || ((a) != (a) && (b) != (b)))

/* @wide has the arithmetic that may overflow. */
#define AGREES(type, wide) ({									\
	type old, operand, compare, got, wanted;						\
												\
	memcpy(&old, before, sizeof(type));							\
	memcpy(&operand, payload, sizeof(type));						\
	memcpy(&compare, payload + COUNT * sizeof(type), sizeof(type));				\
	memcpy(&got, after, sizeof(type));							\
	wanted = op == UDLINK_ATOMIC_MIN ? (type)(operand < old ? operand : old) :		\
		 op == UDLINK_ATOMIC_MAX ? (type)(operand > old ? operand : old) :		\
		 op == UDLINK_ATOMIC_SUM ? (type)((wide)old + (wide)operand) :			\
		 op == UDLINK_ATOMIC_PROD ? (type)((wide)old * (wide)operand) :			\
		 op == UDLINK_ATOMIC_LOR ? (type)(old || operand) :				\
		 op == UDLINK_ATOMIC_LAND ? (type)(old && operand) :				\
		 op == UDLINK_ATOMIC_LXOR ? (type)(!old != !operand) :				\
		 op == UDLINK_ATOMIC_BOR ? (type)((u64)old | (u64)operand) :			\
		 op == UDLINK_ATOMIC_BAND ? (type)((u64)old & (u64)operand) :			\
		 op == UDLINK_ATOMIC_BXOR ? (type)((u64)old ^ (u64)operand) :			\
		 op == UDLINK_ATOMIC_WRITE ? operand :						\
		 op == UDLINK_ATOMIC_CSWAP ? (type)(compare == old ? operand : old) :		\
		 op == UDLINK_ATOMIC_CSWAP_NE ? (type)(compare != old ? operand : old) :	\
		 op == UDLINK_ATOMIC_CSWAP_LE ? (type)(compare <= old ? operand : old) :	\
		 op == UDLINK_ATOMIC_CSWAP_LT ? (type)(compare < old ? operand : old) :		\
		 op == UDLINK_ATOMIC_CSWAP_GE ? (type)(compare >= old ? operand : old) :	\
		 op == UDLINK_ATOMIC_CSWAP_GT ? (type)(compare > old ? operand : old) :		\
		 op == UDLINK_ATOMIC_MSWAP ? (type)(((u64)operand & (u64)compare) | ((u64)old & ~(u64)compare)) :	\
		 old;										\
	SAME(got, wanted);									\
})

static const u32 widths[] = { 1, 1, 2, 2, 4, 4, 8, 8, 4, 8 };

static bool agrees(u32 kind, u32 op, const u8 *before, const u8 *payload, const u8 *after)
{
	switch (kind) {
	case UDLINK_ATOMIC_S8:
		return AGREES(s8, u64);
	case UDLINK_ATOMIC_U8:
		return AGREES(u8, u64);
	case UDLINK_ATOMIC_S16:
		return AGREES(s16, u64);
	case UDLINK_ATOMIC_U16:
		return AGREES(u16, u64);
	case UDLINK_ATOMIC_S32:
		return AGREES(s32, u64);
	case UDLINK_ATOMIC_U32:
		return AGREES(u32, u64);
	case UDLINK_ATOMIC_S64:
		return AGREES(s64, u64);
	case UDLINK_ATOMIC_U64:
		return AGREES(u64, u64);
	case UDLINK_ATOMIC_FLOAT:
		return AGREES(float, float);
	default:
		return AGREES(double, double);
	}
}

/* Runs of equal bits make the zeros, infinities, ties and carries; a neighbour, the cancellations. */
static void random_value(u8 *place, u32 width, const u8 *neighbour)
{
	u64 bits = chance(300) ? random_below(U64_MAX) : 0;

	if (neighbour && chance(500))
		memcpy(&bits, neighbour, width);
	for (u32 runs = random_below(4); runs; runs--)
		bits ^= (chance(500) ? U64_MAX : 1) << random_below(8 * width);
	if (chance(200))
		bits ^= BIT_ULL(8 * width - 1);
	memcpy(place, &bits, width);
}

static void check_one(u32 op, u32 type)
{
	u64 aligned[COUNT + 2] = {}, before[COUNT + 2];
	u32 width = widths[type], size = COUNT * width, skew = chance(800) ? 0 : random_below(8);
	u8 *memory = (u8 *)aligned + skew, payload[2 * COUNT * sizeof(u64)], results[COUNT * sizeof(u64)];
	const struct udlink_span span = { size, size, { memory } };

	for (u32 at = 0; at < size; at += width) {
		random_value(memory + at, width, NULL);
		random_value(payload + at, width, memory + at);
		random_value(payload + size + at, width, memory + at);
	}
	memcpy(before, aligned, sizeof(aligned));
	udlink_atomic_apply(op, type, &span, payload, results);

	CHECK(!memcmp(results, (u8 *)before + skew, size));
	for (u32 at = 0; at < size; at += width) {
		if (agrees(type, op, results + at, payload + at, memory + at))
			continue;
		sim_note("operation %u on type %u", op, type);
		CHECK(false);
	}
	memcpy(memory, results, size);
	CHECK(!memcmp(aligned, before, sizeof(aligned)));
}

static void atomics_compute_what_the_processor_does(void)
{
	u32 pairs = 0;

	for (u32 type = 0; type < ARRAY_SIZE(widths); type++) {
		for (u32 op = 0; op <= UDLINK_ATOMIC_MSWAP; op++) {
			bool rounds = type >= UDLINK_ATOMIC_FLOAT &&
				      (op == UDLINK_ATOMIC_SUM || op == UDLINK_ATOMIC_PROD);

			if (!udlink_atomic_valid(op, type, COUNT * widths[type]))
				continue;
			pairs++;
			for (u64 i = rounds ? 5 * sim_messages : 500; i; i--)
				check_one(op, type);
		}
	}
	CHECK(pairs == 8 * 19 + 2 * 15);
}

const struct sim_case atomic_cases[] = {
	CASE(atomics_compute_what_the_processor_does),
	{}
};
