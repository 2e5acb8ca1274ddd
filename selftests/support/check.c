// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "check.h"

void fail_at(const char *file, int line, const char *format, ...)
{
	va_list args;

	fprintf(stderr, "# %s:%d: ", basename(file), line);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

long must_at(const char *file, int line, const char *text, long result)
{
	if (result == -1)
		fail_at(file, line, "%s gave -1 (errno: %m)", text);
	if (result < 0)
		fail_at(file, line, "%s: %s", text, strerror(-result));
	return result;
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(unsigned int ms)
{
	struct timespec time = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L };

	nanosleep(&time, NULL);
}

static uint8_t pattern_byte(size_t position, uint32_t seed)
{
	return (uint32_t)((position + 1) * 0x9e3779b1U + seed * 0x85ebca6bU) >> 24;
}

void pattern_fill(void *buffer, size_t len, uint32_t seed)
{
	uint8_t *bytes = buffer;

	for (size_t i = 0; i < len; i++)
		bytes[i] = pattern_byte(i, seed);
}

bool pattern_matches(const void *buffer, size_t len, uint32_t seed)
{
	const uint8_t *bytes = buffer;

	for (size_t i = 0; i < len; i++)
		if (bytes[i] != pattern_byte(i, seed))
			return false;
	return true;
}

struct tally tally_new(size_t count)
{
	struct tally tally = { .seen = calloc(count, 1), .count = count, .left = count };

	REQUIRE(tally.seen);
	return tally;
}

void tally_mark(struct tally *tally, uint64_t number)
{
	if (number >= tally->count)
		FAIL("operation %lu was never submitted", number);
	if (!tally->left || tally->seen[number]++)
		FAIL("operation %lu was seen twice", number);
	if (!--tally->left)
		free(tally->seen);
}
