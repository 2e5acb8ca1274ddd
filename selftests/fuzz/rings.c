// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two endpoints talk, and a third of their entries are spoilt. In half of the
 * rounds a second thread rewrites entries, slots and indices while the kernel
 * reads them.
 */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

#include "fuzz.h"

#define STEPS 200

struct scribbler {
	struct raw *raw;
	uint64_t seed;
	atomic_bool stop;
};

static void scribble_on_index(struct udlink_rings *rings)
{
	uint32_t *indices[] = {
		&rings->sq_tail, &rings->cq_head, &rings->cq_released,
		/* The kernel's own, which it must never read back. */
		&rings->sq_head, &rings->cq_tail, &rings->flags, &rings->sends, &rings->recvs,
	};
	uint32_t *index = indices[dice_below(sizeof(indices) / sizeof(indices[0]))];
	uint32_t offset = dice_edge();

	__atomic_fetch_add(index, offset, __ATOMIC_RELAXED);
	if (one_in(4))
		sched_yield();
	__atomic_fetch_sub(index, offset, __ATOMIC_RELAXED);
}

/* Puts the old bytes back, so that a check and a use may see different ones. */
static void scribble_on_entry(struct raw *raw)
{
	uint32_t index = raw->rings->sq_head + dice_below(2);
	struct udlink_sqe *place = one_in(3) ? raw_sq_slot(raw, index) : raw_sqe(raw, index);
	struct udlink_sqe sound = *place, spoilt = sound;

	mutate(&spoilt, sizeof(spoilt));
	for (int i = 0; i < 32; i++) {
		*place = spoilt;
		atomic_thread_fence(memory_order_seq_cst);
		*place = sound;
		atomic_thread_fence(memory_order_seq_cst);
	}
}

static void *scribble(void *arg)
{
	struct scribbler *scribbler = arg;

	dice_seed(scribbler->seed);
	while (!scribbler->stop) {
		if (one_in(8))
			scribble_on_index(scribbler->raw->rings);
		else
			scribble_on_entry(scribbler->raw);
		if (one_in(16))
			sched_yield();
	}
	return NULL;
}

/* The two threads' writes can leave an index anywhere. */
static void mend_indices(struct raw *raw)
{
	struct udlink_rings *rings = raw->rings;

	if (rings->sq_tail - rings->sq_head > raw->setup.sq_entries)
		rings->sq_tail = rings->sq_head;
	if (rings->cq_tail - rings->cq_head > raw->setup.cq_entries)
		rings->cq_head = rings->cq_tail;
	rings->cq_released = rings->cq_head;
}

static void step(struct subject *subject)
{
	struct entry entry = {};

	if (subject->scribbled)
		mend_indices(&subject->raw);
	do {
		entry_make(subject, &entry);
		if (one_in(3))
			entry_spoil(&entry);
		score.inputs += subject_submit(subject, &entry);
	} while (!one_in(4));

	if (one_in(8))
		poll(&(struct pollfd) { .fd = subject->raw.fd, .events = POLLIN }, 1, 0);
	/* Now and then it does not reap, and completions pile up. */
	if (one_in(4))
		raw_enter(&subject->raw, 0, 0);
	else
		subject_turn(subject, ONE_OF(0, 0, 0, 2));
}

void fuzz_rings(enum udlink_service service)
{
	int rights = service == UDLINK_SERVICE_MAD && one_in(3) ? O_RDONLY : O_RDWR;
	struct subject *near = subject_open(&ports[NEAR], setup_for(service), rights);
	struct subject *far = subject_open(&ports[FAR], setup_for(service), O_RDWR);
	struct scribbler scribbler = { .raw = &near->raw, .seed = dice_any() };
	pthread_t thread = 0;

	subject_introduce(near, far);
	near->scribbled = one_in(2);
	near->unaudited = near->scribbled;
	if (near->scribbled)
		thread = thread_start(scribble, &scribbler);
	for (int i = 0; i < STEPS; i++)
		step(one_in(2) ? far : near);

	scribbler.stop = true;
	if (thread)
		pthread_join(thread, NULL);
	/* One closes with whatever is under way. */
	subject_close(near);
	subject_audit(far);
	subject_close(far);
}
