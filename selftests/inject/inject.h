/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A scenario is run again and again, with one fault in each run: at its first
 * chance, at its second, and so on until a run has no chance left.
 */
#ifndef INJECT_INJECT_H
#define INJECT_INJECT_H

#include "support/support.h"

/* The kernel addresses of which one must be on the stack of a failing call. */
struct text_range {
	unsigned long start, end;
};

struct injector {
	const char *name;
	/* What a call may return for this fault. Ends with 0. */
	int errors[5];
	/* Its files are here, and "times" falls to 0 when it fires. */
	const char *folder;
	void (*begin)(const struct injector *self, struct text_range range);
	/* Fails the nth chance from now, counted from 1. */
	void (*arm)(const struct injector *self, unsigned int nth);
	/* The sweep must go on until the last fault that was armed has fired. */
	bool must_fire;
	void (*end)(const struct injector *self);
};

const struct injector *injector_find(const char *name);
bool injector_fired(const struct injector *injector);
void injector_disarm(const struct injector *injector);

struct text_range text_of_udlink(void);
struct text_range text_of_all_modules(void);
struct text_range text_of_rc(void);

struct scenario {
	const char *name;
	/* Runs before the fault is armed. May be NULL. */
	void (*prepare)(void);
	/* Leaves nothing open. */
	void (*run)(void);
	/* It starts and ends with udlink unloaded. */
	bool loads;
	/* It runs on soft-RoCE alone. */
	bool roce;
	/* Only the RC channels' own calls fail. */
	bool rc;
};

extern const struct scenario scenarios[];
extern struct test_port port;

/* Whether this run's fault has come. */
bool fault_fired(void);
/* Ends the test unless this run's fault explains the error. */
void excuse(const char *what, long error);

/* One fault may fail a call, but must not break what the call works on. */
#define PERSIST(call) ({						\
	long result_;							\
									\
	while ((result_ = (call)) < 0)					\
		excuse(#call, result_);					\
	result_;							\
})

#endif
