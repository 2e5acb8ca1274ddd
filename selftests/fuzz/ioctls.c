// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every call, on nodes and on endpoints that have traffic under way, with its
 * argument, its size or its address spoilt. Signals come throughout.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "fuzz.h"

#define STEPS		300
#define TICK_US		50000
#define LONGEST_MAD	3000
/* The highest errno that a program may see. */
#define LAST_ERRNO	EHWPOISON

struct call {
	unsigned long request;
	union {
		struct udlink_setup setup;
		struct udlink_port_info port;
		struct udlink_enter enter;
		struct udlink_get_counters counters;
		struct udlink_join_args join;
		struct udlink_agent_attr agent;
		struct udlink_sqe sqe;
		struct udlink_mad_fetch_args fetch;
		struct udlink_msg_config config;
		struct udlink_msg_drain_args drain;
		struct udlink_msg_peer peer;
		struct udlink_msg_region region;
		struct udlink_exposure exposure;
		uint32_t number;
		uint64_t key;
		uint8_t bytes[_IOC_SIZEMASK];
	};
};

static unsigned long any_request(enum udlink_service service)
{
	if (one_in(16))
		service = service_of(dice_any());
	if (one_in(400))
		return UDLINK_IOC_SHUTDOWN;
	if (one_in(service == UDLINK_SERVICE_DATAGRAM ? 2 : 4))
		return ONE_OF(UDLINK_IOC_QUERY_PORT, UDLINK_IOC_ENTER, UDLINK_IOC_ENTER,
			      UDLINK_IOC_WAKE, UDLINK_IOC_GET_COUNTERS, UDLINK_IOC_SETUP,
			      UDLINK_IOC_RESET_QPS, UDLINK_IOC_POLL);
	if (service == UDLINK_SERVICE_DATAGRAM)
		return ONE_OF(UDLINK_IOC_GROUP_JOIN, UDLINK_IOC_GROUP_LEAVE);
	if (service == UDLINK_SERVICE_MAD)
		return ONE_OF(UDLINK_IOC_AGENT_REGISTER, UDLINK_IOC_AGENT_UNREGISTER,
			      UDLINK_IOC_MAD_WINDOW, UDLINK_IOC_MAD_SEND, UDLINK_IOC_MAD_SEND,
			      UDLINK_IOC_MAD_SEND, UDLINK_IOC_MAD_SEND, UDLINK_IOC_MAD_FETCH);
	return ONE_OF(UDLINK_IOC_MSG_ADDRESS, UDLINK_IOC_MSG_CONFIG, UDLINK_IOC_PEER_ADD,
		      UDLINK_IOC_PEER_ADD, UDLINK_IOC_PEER_QUERY, UDLINK_IOC_PEER_REMOVE,
		      UDLINK_IOC_REGION_ADD, UDLINK_IOC_REGION_REMOVE, UDLINK_IOC_MSG_DRAIN,
		      UDLINK_IOC_MSG_DRAIN, UDLINK_IOC_MSG_ROOM, UDLINK_IOC_MSG_TOUCH,
		      UDLINK_IOC_EXPOSE, UDLINK_IOC_REVOKE);
}

static void make_mad_send(const struct subject *subject, struct udlink_sqe *sqe)
{
	static struct entry entry;

	entry_make(subject, &entry);
	if (one_in(2))
		entry.sqe.len = UDLINK_MAD_SIZE + dice_below(LONGEST_MAD);
	*sqe = entry.sqe;
	sqe->buf = one_in(16) ? arena_pointer(sqe->len) : (uintptr_t)entry.payload;
}

static void make_call(const struct subject *subject, const struct subject *other, struct call *call)
{
	call->request = any_request(subject->service);
	switch (call->request) {
	case UDLINK_IOC_ENTER:
		call->enter.flags = ONE_OF(0, UDLINK_ENTER_RESUMABLE);
		call->enter.min_complete = dice_below(3);
		call->enter.poll_us = ONE_OF(0, 50);
		call->enter.timeout_ns = one_in(32) ? -1 : 100000;
		break;
	case UDLINK_IOC_GET_COUNTERS:
		call->counters.count = dice_below(100);
		call->counters.counters = arena_pointer(100 * sizeof(struct udlink_counter));
		call->counters.rail = ONE_OF(0, UDLINK_ALL_RAILS);
		break;
	case UDLINK_IOC_GROUP_JOIN:
		call->join.group = any_group();
		call->join.group.qpn = 0;
		call->join.flags = ONE_OF(0, 0, UDLINK_GROUP_SEND_ONLY);
		break;
	case UDLINK_IOC_AGENT_REGISTER:
		call->agent = agent_of(dice_below(AGENTS));
		break;
	case UDLINK_IOC_MAD_SEND:
		make_mad_send(subject, &call->sqe);
		break;
	case UDLINK_IOC_MAD_FETCH:
		call->fetch.len = ONE_OF(UDLINK_MAD_SIZE, 2 * LONGEST_MAD);
		call->fetch.buf = one_in(4) ? 0 : arena_pointer(call->fetch.len);
		call->fetch.handle = subject->handle;
		break;
	case UDLINK_IOC_PEER_ADD:
	case UDLINK_IOC_PEER_QUERY:
		call->peer = subject_as_peer(one_in(8) ? subject : other);
		call->peer.peer = subject->peer;
		break;
	case UDLINK_IOC_MSG_DRAIN:
		call->drain.peer = ONE_OF(subject->peer, UDLINK_PEER_ANY);
		call->drain.timeout_ns = one_in(32) ? -1 : ONE_OF(0, 100000);
		break;
	case UDLINK_IOC_MSG_ROOM:
		call->number = subject->peer;
		break;
	case UDLINK_IOC_MSG_TOUCH:
	case UDLINK_IOC_REGION_ADD:
		call->region.len = dice_below(20000);
		call->region.buf = arena_pointer(call->region.len);
		break;
	case UDLINK_IOC_EXPOSE:
		call->exposure = arena_exposure();
		break;
	case UDLINK_IOC_REVOKE:
		call->key = ARENA_KEY;
		break;
	case UDLINK_IOC_PEER_REMOVE:
		call->number = one_in(4) ? subject->peer : dice_below(8);
		break;
	case UDLINK_IOC_GROUP_LEAVE:
	case UDLINK_IOC_AGENT_UNREGISTER:
	case UDLINK_IOC_MAD_WINDOW:
	case UDLINK_IOC_REGION_REMOVE:
		call->number = dice_below(12);
		break;
	}
}

/* The type stays, since other types belong to the rest of the kernel. */
static void spoil_request(struct call *call)
{
	unsigned long dir = _IOC_DIR(call->request), number = _IOC_NR(call->request);
	unsigned long size = _IOC_SIZE(call->request);

	if (one_in(4))
		dir = dice_below(4);
	else if (one_in(4))
		number ^= 1 << dice_below(5);
	else
		size = ONE_OF(0, size - 1, size + 1, size + 8, _IOC_SIZEMASK) & _IOC_SIZEMASK;
	call->request = _IOC(dir, UDLINK_IOC_MAGIC, number, size);
}

static int spoil_and_call(int fd, struct call *call)
{
	void *argument = call->bytes;
	int result;

	if (one_in(10))
		spoil_request(call);
	if (one_in(2))
		mutate(call->bytes, _IOC_SIZE(call->request));
	if (one_in(32))
		argument = (void *)ONE_OF(0, UINT64_MAX, arena_bad_pointer());
	else if (call->request == UDLINK_IOC_POLL)
		argument = (void *)ONE_OF(0, UDLINK_POLL_AGAIN);

	result = raw_ioctl(fd, call->request, argument);
	if (result < -LAST_ERRNO)
		FAIL("call %#lx gave the kernel's private error %d", call->request, result);
	score.inputs++;
	if (result < 0)
		score.refused++;
	else
		score.accepted++;
	return result;
}

static void try_setup(void)
{
	const struct test_port *port = &ports[dice_below(2)];
	struct call call = { UDLINK_IOC_SETUP, .setup = setup_for(service_of(dice_any())) };
	bool management = (call.setup.service == UDLINK_SERVICE_MAD) != one_in(16);
	int rights = management && one_in(4) ? O_RDONLY : O_RDWR;
	int node = MUST(open(management ? port->mad_node : port->node, rights));
	int rail = MUST(open(one_in(4) ? "/dev/null" : ports[FAR].node, O_RDWR));
	int fd;

	call.setup.extra_rails = call.setup.service == UDLINK_SERVICE_MESSAGE && one_in(2);
	call.setup.rail_fds[0] = rail;
	fd = spoil_and_call(node, &call);
	close(rail);
	close(node);
	/* A spoilt number may have made it a call that returns no descriptor. */
	if (fd > 0) {
		struct subject *subject = subject_adopt(fd, port, &call.setup);
		struct entry entry = {};

		subject_introduce(subject, subject);
		for (int i = 0; i < 4; i++) {
			entry_make(subject, &entry);
			subject_submit(subject, &entry);
			subject_turn(subject, 0);
		}
		subject_close(subject);
	}
}

/* A second mapping, or a bad one, and the descriptor's text. */
static void try_file(const struct subject *subject)
{
	size_t len = subject->raw.setup.map_size + ONE_OF(0, 0, 4096, -4096);
	int kind = ONE_OF(MAP_SHARED, MAP_SHARED, MAP_PRIVATE);
	void *map = mmap(NULL, len, PROT_READ, kind, subject->raw.fd, ONE_OF(0, 0, 4096));

	if (map != MAP_FAILED) {
		MUST(munmap(map, 4096));
		MUST(munmap(map, len));
	}
	REQUIRE(text_field(file_text("/proc/self/fdinfo/%d", subject->raw.fd), "endpoint") > 0);
}

static void step(struct subject *subject, const struct subject *other)
{
	struct entry entry = {};
	struct call call = {};
	int result;

	make_call(subject, other, &call);
	result = spoil_and_call(subject->raw.fd, &call);
	if (!result && call.request == UDLINK_IOC_PEER_ADD && !one_in(4))
		subject_add_peer(subject, subject_as_peer(other));

	entry_make(subject, &entry);
	subject_submit(subject, &entry);
	if (one_in(3))
		subject_turn(subject, 0);
}

static void on_tick(int signal)
{
}

/* A signal ends the waits that a spoilt timeout would make endless. */
static void set_ticks(long interval_us)
{
	struct itimerval timer = { { .tv_usec = interval_us }, { .tv_usec = interval_us } };

	MUST(sigaction(SIGALRM, &(struct sigaction) { .sa_handler = on_tick }, NULL));
	MUST(setitimer(ITIMER_REAL, &timer, NULL));
}

void fuzz_ioctls(enum udlink_service service)
{
	struct subject *pair[] = {
		[NEAR] = subject_open(&ports[NEAR], setup_for(service), O_RDWR),
		[FAR] = subject_open(&ports[FAR], setup_for(service), O_RDWR),
	};

	subject_introduce(pair[NEAR], pair[FAR]);
	pair[NEAR]->unaudited = true;
	pair[FAR]->unaudited = true;
	set_ticks(TICK_US);
	for (int i = 0; i < STEPS; i++) {
		bool side = one_in(2);

		if (one_in(30))
			try_setup();
		else if (one_in(60))
			try_file(pair[side]);
		else
			step(pair[side], pair[!side]);
	}
	set_ticks(0);
	subject_close(pair[NEAR]);
	subject_close(pair[FAR]);
}
