// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An element is changed by a compare-and-swap of the aligned 64 bits around it, so the
 * owner's own atomic instructions see it whole. One that lies across two such words
 * is atomic only among the accesses to its endpoint.
 */
#include "message/atomic/atomic.h"

/* One element's part of an access. Values are kept zero-extended. */
struct udlink_change {
	u32 op;
	u32 type;
	u32 width;
	u64 operand;
	u64 compare;
};

union udlink_word {
	u8 bytes[sizeof(u64)];
	u16 narrow;
	u32 half;
	s64 whole;
};

static bool udlink_type_floats(u32 type)
{
	return type >= UDLINK_ATOMIC_FLOAT;
}

static u32 udlink_type_width(u32 type)
{
	return udlink_type_floats(type) ? 4 << (type - UDLINK_ATOMIC_FLOAT) : 1 << type / 2;
}

bool udlink_atomic_valid(u32 op, u32 type, u64 size)
{
	const u32 bitwise = BIT(UDLINK_ATOMIC_BOR) | BIT(UDLINK_ATOMIC_BAND) |
			    BIT(UDLINK_ATOMIC_BXOR) | BIT(UDLINK_ATOMIC_MSWAP);

	return op <= UDLINK_ATOMIC_MSWAP && type <= UDLINK_ATOMIC_DOUBLE &&
	       !(udlink_type_floats(type) && bitwise & BIT(op)) &&
	       !(size & (udlink_type_width(type) - 1)) && size <= UDLINK_ACCESS_SHORT &&
	       udlink_atomic_payload(op, size) <= UDLINK_ACCESS_SHORT;
}

static u64 udlink_value_load(const void *place, u32 width)
{
	union udlink_word value;

	memcpy(value.bytes, place, width);
	return width == 1 ? value.bytes[0] : width == 2 ? value.narrow :
	       width == 4 ? value.half : value.whole;
}

static void udlink_value_store(void *place, u32 width, u64 number)
{
	union udlink_word value = { .whole = number };

	if (width == 1)
		value.bytes[0] = number;
	else if (width == 2)
		value.narrow = number;
	else if (width == 4)
		value.half = number;
	memcpy(place, value.bytes, width);
}

static enum udlink_relation udlink_relate(const struct udlink_change *change, u64 a, u64 b)
{
	/* Signed numbers compare as unsigned ones do once their sign bits are flipped. */
	u64 flip = change->type % 2 ? 0 : BIT_ULL(8 * change->width - 1);

	if (udlink_type_floats(change->type))
		return udlink_float_compare(change->width, a, b);
	return a == b ? UDLINK_EQUAL : (a ^ flip) < (b ^ flip) ? UDLINK_LESS : UDLINK_GREATER;
}

static u64 udlink_logical(const struct udlink_change *change, u64 old)
{
	const u64 one = change->type == UDLINK_ATOMIC_FLOAT ? 0x7fULL << 23 :
			change->type == UDLINK_ATOMIC_DOUBLE ? 0x3ffULL << 52 : 1;
	bool a = udlink_relate(change, old, 0) != UDLINK_EQUAL;
	bool b = udlink_relate(change, change->operand, 0) != UDLINK_EQUAL;

	if (change->op == UDLINK_ATOMIC_LXOR)
		return a != b ? one : 0;
	return (change->op == UDLINK_ATOMIC_LOR ? a || b : a && b) ? one : 0;
}

static u64 udlink_change_of(const struct udlink_change *change, u64 old)
{
	static const u8 swaps_if[] = {
		[UDLINK_ATOMIC_CSWAP] = UDLINK_EQUAL,
		[UDLINK_ATOMIC_CSWAP_NE] = UDLINK_LESS | UDLINK_GREATER | UDLINK_UNORDERED,
		[UDLINK_ATOMIC_CSWAP_LE] = UDLINK_LESS | UDLINK_EQUAL,
		[UDLINK_ATOMIC_CSWAP_LT] = UDLINK_LESS,
		[UDLINK_ATOMIC_CSWAP_GE] = UDLINK_GREATER | UDLINK_EQUAL,
		[UDLINK_ATOMIC_CSWAP_GT] = UDLINK_GREATER,
	};
	bool floats = udlink_type_floats(change->type);
	u64 operand = change->operand;

	switch (change->op) {
	case UDLINK_ATOMIC_MIN:
		return udlink_relate(change, operand, old) == UDLINK_LESS ? operand : old;
	case UDLINK_ATOMIC_MAX:
		return udlink_relate(change, operand, old) == UDLINK_GREATER ? operand : old;
	case UDLINK_ATOMIC_SUM:
		return floats ? udlink_float_add(change->width, old, operand) : old + operand;
	case UDLINK_ATOMIC_PROD:
		return floats ? udlink_float_multiply(change->width, old, operand) : old * operand;
	case UDLINK_ATOMIC_LOR:
	case UDLINK_ATOMIC_LAND:
	case UDLINK_ATOMIC_LXOR:
		return udlink_logical(change, old);
	case UDLINK_ATOMIC_BOR:
		return old | operand;
	case UDLINK_ATOMIC_BAND:
		return old & operand;
	case UDLINK_ATOMIC_BXOR:
		return old ^ operand;
	case UDLINK_ATOMIC_WRITE:
		return operand;
	case UDLINK_ATOMIC_CSWAP ... UDLINK_ATOMIC_CSWAP_GT:
		return udlink_relate(change, change->compare, old) & swaps_if[change->op] ? operand : old;
	case UDLINK_ATOMIC_MSWAP:
		return (operand & change->compare) | (old & ~change->compare);
	default:
		return old;
	}
}

/* These two return the old value. A value that stays is not written, so reading needs no right to. */
static u64 udlink_change_word(const struct udlink_change *change, atomic64_t *word, u32 offset)
{
	union udlink_word seen = { .whole = atomic64_read(word) }, wanted;
	u64 old;

	for (;;) {
		wanted = seen;
		old = udlink_value_load(seen.bytes + offset, change->width);
		udlink_value_store(wanted.bytes + offset, change->width, udlink_change_of(change, old));
		if (wanted.whole == seen.whole || atomic64_try_cmpxchg(word, &seen.whole, wanted.whole))
			return old;
		cond_resched();
	}
}

static u64 udlink_change_bytes(const struct udlink_change *change, const struct udlink_span *span,
			       u32 offset)
{
	union udlink_word seen, wanted;
	u64 old;
	u32 i;

	for (i = 0; i < change->width; i++)
		seen.bytes[i] = *udlink_span_at(span, offset + i);
	old = udlink_value_load(seen.bytes, change->width);
	udlink_value_store(wanted.bytes, change->width, udlink_change_of(change, old));
	for (i = 0; i < change->width; i++)
		if (wanted.bytes[i] != seen.bytes[i])
			*udlink_span_at(span, offset + i) = wanted.bytes[i];
	return old;
}

void udlink_atomic_apply(u32 op, u32 type, const struct udlink_span *span, const u8 *payload,
			 u8 *results)
{
	struct udlink_change change = { op, type, udlink_type_width(type) };
	u32 offset, within;
	u8 *place;
	u64 old;

	for (offset = 0; offset < span->length; offset += change.width) {
		if (op != UDLINK_ATOMIC_READ)
			change.operand = udlink_value_load(payload + offset, change.width);
		if (op >= UDLINK_ATOMIC_CSWAP)
			change.compare = udlink_value_load(payload + span->length + offset, change.width);

		place = udlink_span_at(span, offset);
		within = (unsigned long)place % sizeof(u64);
		if (within + change.width <= sizeof(u64))
			old = udlink_change_word(&change, (atomic64_t *)(place - within), within);
		else
			old = udlink_change_bytes(&change, span, offset);
		if (results)
			udlink_value_store(results + offset, change.width, old);
	}
}
