// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint under test, and the promises that it must keep whatever it is given. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "fuzz.h"

#define MAX_ERRNO	4095
/* Short, so that peers die within a round. */
#define PEER_TIMEOUT_MS	300

struct udlink_setup setup_for(enum udlink_service service)
{
	struct udlink_setup setup = { .service = service, .rx_depth = UDLINK_MIN_RX_DEPTH };

	setup.flags = ONE_OF(0, 0, 0, UDLINK_SETUP_THREAD, UDLINK_SETUP_NO_EVENTS) |
		      ONE_OF(0, UDLINK_SETUP_NO_LOCAL);
	setup.sq_entries = ONE_OF(2, 8, 32);
	setup.cq_entries = ONE_OF(2, 8, 32);
	setup.max_sends = ONE_OF(1, 16, 256, 256);
	setup.max_recvs = ONE_OF(1, 16, 256, 256);
	setup.first_index = ONE_OF(0, INT32_MAX - 20, UINT32_MAX - 20);
	if (service == UDLINK_SERVICE_DATAGRAM)
		setup.qkey = UDLINK_DEFAULT_QKEY;
	return setup;
}

/* Any of these may be refused, as after a spoilt setup or with a second server on the port. */
static void subject_equip(struct subject *subject)
{
	struct udlink_msg_config config = { .peer_timeout_ms = PEER_TIMEOUT_MS };
	struct udlink_exposure exposure = arena_exposure();
	struct udlink_msg_region region = arena_region();
	uint32_t window = ONE_OF(1, 4, 128);
	int fd = subject->raw.fd;

	if (subject->service == UDLINK_SERVICE_MESSAGE) {
		config.unexpected_bytes = ONE_OF(0, 1, 20000);
		config.eager_max = ONE_OF(0, 1, 5000);
		raw_ioctl(fd, UDLINK_IOC_MSG_CONFIG, &config);
		subject->region = raw_ioctl(fd, UDLINK_IOC_REGION_ADD, &region);
		raw_ioctl(fd, UDLINK_IOC_EXPOSE, &exposure);
	} else if (subject->service == UDLINK_SERVICE_MAD) {
		for (unsigned int i = 0; i < AGENTS; i++) {
			struct udlink_agent_attr attr = agent_of(i);

			/* Only what cannot change the fabric gets QP0. */
			if (i == AGENTS - 1 && subject->raw.setup.features & UDLINK_FEAT_QUERY_ONLY)
				attr = (struct udlink_agent_attr) { .flags = UDLINK_AGENT_SMI };
			if (raw_ioctl(fd, UDLINK_IOC_AGENT_REGISTER, &attr) >= 0)
				continue;
			attr.methods[0] = 0;
			raw_ioctl(fd, UDLINK_IOC_AGENT_REGISTER, &attr);
		}
		raw_ioctl(fd, UDLINK_IOC_MAD_WINDOW, &window);
	}
}

struct subject *subject_adopt(int fd, const struct test_port *port,
			      const struct udlink_setup *setup)
{
	struct subject *subject = calloc(1, sizeof(*subject));

	REQUIRE(subject);
	subject->raw.fd = fd;
	subject->raw.setup = *setup;
	subject->raw.rings = mmap(NULL, setup->map_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(subject->raw.rings != MAP_FAILED);
	subject->port = port;
	subject->service = setup->service;
	subject->partner = port->addr;
	subject_equip(subject);
	return subject;
}

struct subject *subject_open(const struct test_port *port, struct udlink_setup setup, int flags)
{
	int node = MUST(open(setup.service == UDLINK_SERVICE_MAD ? port->mad_node : port->node,
			     flags));
	int fd = MUST(raw_ioctl(node, UDLINK_IOC_SETUP, &setup));

	close(node);
	return subject_adopt(fd, port, &setup);
}

struct udlink_msg_peer subject_as_peer(const struct subject *subject)
{
	struct udlink_msg_peer peer = {};

	raw_ioctl(subject->raw.fd, UDLINK_IOC_MSG_ADDRESS, &peer.address);
	return peer;
}

void subject_add_peer(struct subject *subject, struct udlink_msg_peer peer)
{
	if (!raw_ioctl(subject->raw.fd, UDLINK_IOC_PEER_ADD, &peer))
		subject->peer = peer.peer;
}

static void subject_aim(struct subject *subject, const struct subject *target)
{
	subject->partner = raw_addr(&target->raw, target->port);
	if (subject->service == UDLINK_SERVICE_MESSAGE)
		subject_add_peer(subject, subject_as_peer(target));
}

void subject_introduce(struct subject *a, struct subject *b)
{
	subject_aim(a, b);
	subject_aim(b, a);
}

/* Not raw_push(), which would end the program over an index that was scribbled on. */
bool subject_submit(struct subject *subject, struct entry *entry)
{
	struct raw *raw = &subject->raw;
	uint32_t head = __atomic_load_n(&raw->rings->sq_head, __ATOMIC_ACQUIRE);
	uint32_t tail = raw->rings->sq_tail;

	if (tail - head >= raw->setup.sq_entries || subject->submitted == MAX_ENTRIES)
		return false;
	subject->debts[subject->submitted] =
		entry->sqe.flags & UDLINK_SQE_SILENT ? OWED_IF_FAILED : OWED;
	entry->sqe.user_data = subject->submitted;
	subject->history[subject->submitted++] = entry->sqe;

	*raw_sqe(raw, tail) = entry->sqe;
	memcpy(raw_sq_slot(raw, tail), entry->payload, MIN(entry->sqe.len, raw->setup.slot_size));
	__atomic_store_n(&raw->rings->sq_tail, tail + 1, __ATOMIC_SEQ_CST);
	return true;
}

static noreturn void subject_blame(const struct subject *subject, uint32_t number,
				   const char *fault)
{
	const struct udlink_sqe *sqe = &subject->history[number];

	FAIL("entry %u %s: opcode %u, flags %#x, len %llu, buf %#llx, target %#x, region %u",
	     number, fault, sqe->opcode, sqe->flags, sqe->len, sqe->buf, sqe->target, sqe->region);
}

static void subject_settle(struct subject *subject, const struct udlink_cqe *cqe)
{
	REQUIRE(cqe->user_data < subject->submitted);
	if (subject->debts[cqe->user_data] == PAID)
		subject_blame(subject, cqe->user_data, "completed twice");
	if (!cqe->status && subject->debts[cqe->user_data] != OWED)
		subject_blame(subject, cqe->user_data, "was not silent");
	subject->debts[cqe->user_data] = PAID;
}

static void subject_answer(struct subject *subject, const struct udlink_cqe *request,
			   struct entry *entry)
{
	struct umad_hdr *mad = (struct umad_hdr *)entry->payload;

	if (mad->method & UMAD_METHOD_RESP_MASK)
		return;
	mad->method = UMAD_METHOD_GET_RESP;
	entry->sqe = (struct udlink_sqe) {
		.opcode = UDLINK_OP_MAD_SEND,
		.len = request->slot_len,
		.target = request->source,
		.addr = request->peer,
	};
	subject_submit(subject, entry);
}

static void subject_take(struct subject *subject, const struct udlink_cqe *cqe, struct entry *entry)
{
	REQUIRE(cqe->status <= 0 && cqe->status >= -MAX_ERRNO);
	if (cqe->status)
		score.refused++;
	else
		score.accepted++;

	if (cqe->type < UDLINK_CQE_EVENT && !subject->unaudited)
		subject_settle(subject, cqe);
	if (cqe->handle && cqe->type != UDLINK_CQE_HANDLER)
		subject->handle = cqe->handle;
	if (cqe->type == UDLINK_CQE_MAD && !one_in(4))
		subject_answer(subject, cqe, entry);
}

static void subject_reap(struct subject *subject)
{
	struct udlink_cqe cqe;
	struct entry entry;

	/* An index that was scribbled on may be billions behind. */
	for (uint32_t left = subject->raw.setup.cq_entries;
	     left && raw_pop(&subject->raw, &cqe, entry.payload); left--)
		subject_take(subject, &cqe, &entry);
}

void subject_turn(struct subject *subject, unsigned int wait_ms)
{
	int result = raw_enter(&subject->raw, 1, wait_ms);

	if (result < 0 && result != -EINTR && result != -EBUSY && result != -ESHUTDOWN &&
	    !(result == -EPROTO && subject->scribbled))
		FAIL("enter failed with %d", result);
	subject_reap(subject);
}

static bool subject_cancel(struct subject *subject, uint32_t number)
{
	struct entry cancel = { .sqe = { .opcode = UDLINK_OP_CANCEL, .tag = number } };

	if (subject->debts[number] != OWED || subject_submit(subject, &cancel))
		return true;
	subject_turn(subject, 1);
	return false;
}

static bool subject_has_paid(struct subject *subject, uint32_t number)
{
	if (subject->debts[number] == OWED)
		subject_turn(subject, 1);
	return subject->debts[number] != OWED;
}

/* A message that is too far along to be cancelled ends with its peer. */
void subject_audit(struct subject *subject)
{
	for (uint32_t i = 0, count = subject->submitted; i < count; i++)
		REQUIRE(EVENTUALLY(subject_cancel(subject, i)));
	for (uint32_t i = 0; i < subject->submitted; i++)
		if (!EVENTUALLY(subject_has_paid(subject, i)))
			subject_blame(subject, i, "never completed");
}

void subject_close(struct subject *subject)
{
	raw_close(&subject->raw);
	free(subject);
}
