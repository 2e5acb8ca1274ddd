// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "support.h"

int raw_ioctl(int fd, unsigned long request, const void *arg)
{
	return or_errno(ioctl(fd, request, arg));
}

int raw_try_open(struct raw *raw, const struct test_port *port, struct udlink_setup setup)
{
	int node = open(setup.service == UDLINK_SERVICE_MAD ? port->mad_node : port->node, O_RDWR);

	if (node < 0)
		return -errno;
	raw->setup = setup;
	raw->fd = raw_ioctl(node, UDLINK_IOC_SETUP, &raw->setup);
	close(node);
	if (raw->fd < 0)
		return raw->fd;
	raw->rings = mmap(NULL, raw->setup.map_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  raw->fd, 0);
	REQUIRE(raw->rings != MAP_FAILED);
	return 0;
}

struct raw raw_open(const struct test_port *port, struct udlink_setup setup)
{
	struct raw raw;

	MUST(raw_try_open(&raw, port, setup));
	return raw;
}

void raw_close(struct raw *raw)
{
	MUST(munmap(raw->rings, raw->setup.map_size));
	MUST(close(raw->fd));
}

struct udlink_addr raw_addr(const struct raw *raw, const struct test_port *port)
{
	struct udlink_addr addr = port->addr;
	struct udlink_port_info info = {};

	MUST(raw_ioctl(raw->fd, UDLINK_IOC_QUERY_PORT, &info));
	addr.qpn = info.qpn;
	return addr;
}

static void *element(const struct raw *raw, uint32_t offset, uint32_t entries, size_t size,
		     uint32_t index)
{
	return (char *)raw->rings + offset + (index & (entries - 1)) * size;
}

struct udlink_sqe *raw_sqe(const struct raw *raw, uint32_t index)
{
	return element(raw, raw->setup.sq_offset, raw->setup.sq_entries,
		       sizeof(struct udlink_sqe), index);
}

void *raw_sq_slot(const struct raw *raw, uint32_t index)
{
	return element(raw, raw->setup.sq_slots_offset, raw->setup.sq_entries,
		       raw->setup.slot_size, index);
}

void raw_push(struct raw *raw, const struct udlink_sqe *sqe, const void *payload)
{
	uint32_t tail = raw->rings->sq_tail;

	/* SQ4 */
	REQUIRE(tail - __atomic_load_n(&raw->rings->sq_head, __ATOMIC_ACQUIRE) <
		raw->setup.sq_entries);
	*raw_sqe(raw, tail) = *sqe;
	if (payload)
		memcpy(raw_sq_slot(raw, tail), payload, MIN(sqe->len, raw->setup.slot_size));
	/* SQ1 and WK1 */
	__atomic_store_n(&raw->rings->sq_tail, tail + 1, __ATOMIC_SEQ_CST);
}

int raw_enter(struct raw *raw, uint32_t min_complete, int64_t timeout_ms)
{
	struct udlink_enter enter = {
		.min_complete = min_complete,
		.timeout_ns = timeout_ms * 1000000,
	};

	if (__atomic_load_n(&raw->rings->flags, __ATOMIC_SEQ_CST) & UDLINK_RING_NEED_WAKEUP)
		enter.flags = UDLINK_ENTER_WAKE_THREAD;
	return raw_ioctl(raw->fd, UDLINK_IOC_ENTER, &enter);
}

bool raw_pop(struct raw *raw, struct udlink_cqe *cqe, void *payload)
{
	const struct udlink_setup *setup = &raw->setup;
	uint32_t head = raw->rings->cq_head;

	/* CQ2 */
	if (head == __atomic_load_n(&raw->rings->cq_tail, __ATOMIC_ACQUIRE))
		return false;
	memcpy(cqe, element(raw, setup->cq_offset, setup->cq_entries, sizeof(*cqe), head),
	       sizeof(*cqe));
	REQUIRE(cqe->slot_len <= setup->slot_size);
	if (payload)
		memcpy(payload, element(raw, setup->cq_slots_offset, setup->cq_entries,
					setup->slot_size, head), cqe->slot_len);
	__atomic_store_n(&raw->rings->cq_head, head + 1, __ATOMIC_RELAXED);
	/* CQ3 */
	__atomic_store_n(&raw->rings->cq_released, head + 1, __ATOMIC_RELEASE);
	return true;
}

struct udlink_cqe raw_next(struct raw *raw, void *payload)
{
	struct udlink_cqe cqe;

	do {
		while (!raw_pop(raw, &cqe, payload))
			if (!MUST(raw_enter(raw, 1, DEADLINE_MS)))
				FAIL("no completion came");
	} while (cqe.type == UDLINK_CQE_EVENT);
	return cqe;
}

int raw_status(struct raw *raw, const struct udlink_sqe *sqe, const void *payload)
{
	/* An opcode that could be taken for an arrival is not echoed. */
	uint16_t type = sqe->opcode < UDLINK_CQE_EVENT ? sqe->opcode : 0;
	struct udlink_cqe cqe;

	raw_push(raw, sqe, payload);
	do {
		cqe = raw_next(raw, NULL);
	} while (cqe.type > UDLINK_CQE_EVENT);
	REQUIRE(cqe.type == type && cqe.user_data == sqe->user_data);
	return cqe.status;
}
