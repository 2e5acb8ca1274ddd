/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Seeded choices. Each thread has its own sequence. */
#ifndef FUZZ_DICE_H
#define FUZZ_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void dice_seed(uint64_t seed);
uint64_t dice_any(void);
uint32_t dice_below(uint32_t bound);

static inline bool one_in(uint32_t chances)
{
	return !dice_below(chances);
}

#define ONE_OF(...) ({							\
	const uint64_t choices_[] = { __VA_ARGS__ };			\
									\
	choices_[dice_below(sizeof(choices_) / sizeof(choices_[0]))];	\
})

/* A number on or beside a power of two, or its negative. */
uint64_t dice_edge(void);
/* Changes a few bits, bytes or numbers. */
void mutate(void *data, size_t len);

#endif
