// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * IEEE 754 sums and products in integers, rounded to nearest. Not every kernel lets a
 * module use the floating-point unit, and saving its state costs more than this does.
 */
#include "message/atomic/atomic.h"

/* Where a significand's leading bit is kept. One bit is left for a carry, and ten to round by. */
#define UDLINK_POINT	62

struct udlink_format {
	u32 digits;		/* after the point */
	int bias;
	u64 sign;
	u64 infinity;
};

/* Finite and not zero: significand * 2^(exponent - bias - UDLINK_POINT). */
struct udlink_number {
	u64 significand;
	int exponent;
};

static const struct udlink_format *udlink_format_of(u32 width)
{
	static const struct udlink_format formats[] = {
		{ 23, 127, BIT_ULL(31), 0xffULL << 23 },
		{ 52, 1023, BIT_ULL(63), 0x7ffULL << 52 },
	};

	return &formats[width == sizeof(u64)];
}

static u64 udlink_magnitude(const struct udlink_format *format, u64 bits)
{
	return bits & (format->sign - 1);
}

static u64 udlink_quiet_nan(const struct udlink_format *format, u64 bits)
{
	return bits | format->infinity | BIT_ULL(format->digits - 1);
}

/* The lowest bit remembers whether anything was shifted out. */
static u64 udlink_shift_down(u64 value, u32 count)
{
	if (count >= 64)
		return !!value;
	return value >> count | (value & (BIT_ULL(count) - 1) ? 1 : 0);
}

static struct udlink_number udlink_normalize(u64 significand, int exponent)
{
	int excess = ilog2(significand) - UDLINK_POINT;

	significand = excess > 0 ? udlink_shift_down(significand, excess) : significand << -excess;
	return (struct udlink_number) { significand, exponent + excess };
}

static struct udlink_number udlink_unpack(const struct udlink_format *format, u64 bits)
{
	int exponent = udlink_magnitude(format, bits) >> format->digits;
	u64 one = BIT_ULL(format->digits), significand = (bits & (one - 1)) | (exponent ? one : 0);

	return udlink_normalize(significand << (UDLINK_POINT - format->digits), exponent ?: 1);
}

static u64 udlink_pack(const struct udlink_format *format, u64 sign, struct udlink_number number)
{
	u32 spare = UDLINK_POINT - format->digits;
	u64 significand = number.significand;
	int exponent = max(number.exponent, 1);

	significand = udlink_shift_down(significand, exponent - number.exponent);
	significand += BIT_ULL(spare - 1) - 1 + (significand >> spare & 1);
	/* The leading bit, and a carry past it, add themselves to the exponent. */
	return sign | min(((u64)(exponent - 1) << format->digits) + (significand >> spare),
			  format->infinity);
}

enum udlink_relation udlink_float_compare(u32 width, u64 a, u64 b)
{
	const struct udlink_format *format = udlink_format_of(width);
	s64 x = udlink_magnitude(format, a), y = udlink_magnitude(format, b);

	if (max(x, y) > format->infinity)
		return UDLINK_UNORDERED;
	x = a & format->sign ? -x : x;
	y = b & format->sign ? -y : y;
	return x < y ? UDLINK_LESS : x > y ? UDLINK_GREATER : UDLINK_EQUAL;
}

u64 udlink_float_add(u32 width, u64 a, u64 b)
{
	const struct udlink_format *format = udlink_format_of(width);
	bool subtracts = (a ^ b) & format->sign;
	struct udlink_number x, y;
	u64 sum;

	if (udlink_magnitude(format, a) < udlink_magnitude(format, b))
		swap(a, b);
	if (udlink_magnitude(format, a) > format->infinity ||
	    (udlink_magnitude(format, b) == format->infinity && subtracts))
		return udlink_quiet_nan(format, a);
	if ((a ^ b) == format->sign)
		return 0;
	if (udlink_magnitude(format, a) == format->infinity || !udlink_magnitude(format, b))
		return a;

	x = udlink_unpack(format, a);
	y = udlink_unpack(format, b);
	y.significand = udlink_shift_down(y.significand, x.exponent - y.exponent);
	sum = subtracts ? x.significand - y.significand : x.significand + y.significand;
	return udlink_pack(format, a & format->sign, udlink_normalize(sum, x.exponent));
}

/* The upper half of the product of two numbers below 2^63, as udlink_shift_down() gives it. */
static u64 udlink_upper_product(u64 a, u64 b)
{
	u64 low = (a & U32_MAX) * (b & U32_MAX);
	u64 middle = (a >> 32) * (b & U32_MAX) + (a & U32_MAX) * (b >> 32) + (low >> 32);

	return ((a >> 32) * (b >> 32) + (middle >> 32)) | (a * b != 0);
}

u64 udlink_float_multiply(u32 width, u64 a, u64 b)
{
	const struct udlink_format *format = udlink_format_of(width);
	u64 sign = (a ^ b) & format->sign;
	struct udlink_number x, y;

	a = udlink_magnitude(format, a);
	b = udlink_magnitude(format, b);
	if (a < b)
		swap(a, b);
	if (a > format->infinity || (a == format->infinity && !b))
		return udlink_quiet_nan(format, a);
	if (a == format->infinity)
		return sign | a;
	if (!b)
		return sign;

	x = udlink_unpack(format, a);
	y = udlink_unpack(format, b);
	return udlink_pack(format, sign,
			   udlink_normalize(udlink_upper_product(x.significand, y.significand),
					    x.exponent + y.exponent - format->bias + 64 - UDLINK_POINT));
}
