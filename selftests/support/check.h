/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checks that work outside a test's body, deadlines and payloads. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdnoreturn.h>

#ifndef __printf
#define __printf(a, b) __attribute__((format(printf, a, b)))
#endif

/* How long anything that must happen may take in a slow guest. */
#define DEADLINE_MS 60000
/* How long a test watches for something that must not happen. */
#define QUIET_MS 100

noreturn __printf(3, 4) void fail_at(const char *file, int line, const char *format, ...);
long must_at(const char *file, int line, const char *text, long result);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define REQUIRE(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
/* The result of a library or system call, which must not be negative. */
#define MUST(call) must_at(__FILE__, __LINE__, #call, (long)(call))

/* A system call's result in the library's form. */
static inline long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

int64_t now_ms(void);
void sleep_ms(unsigned int ms);

/* Whether the condition came true before the deadline. */
#define EVENTUALLY(condition) ({					\
	int64_t end_ = now_ms() + DEADLINE_MS;				\
	bool met_;							\
									\
	while (!(met_ = (condition)) && now_ms() < end_)		\
		sleep_ms(5);						\
	met_;								\
})

/* Bytes that depend on both the seed and their position. */
void pattern_fill(void *buffer, size_t len, uint32_t seed);
bool pattern_matches(const void *buffer, size_t len, uint32_t seed);

/* Proves that each of count operations, numbered from 0, is seen exactly once. */
struct tally {
	unsigned char *seen;
	size_t count;
	size_t left;
};

struct tally tally_new(size_t count);
void tally_mark(struct tally *tally, uint64_t number);

#endif
