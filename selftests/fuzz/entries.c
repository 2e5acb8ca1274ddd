// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Submissions that pass the first checks, so that one spoilt field reaches the later ones. */
#include <endian.h>
#include <infiniband/umad_sm.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz.h"

/* Far from the program's own memory, so that a spoilt pointer finds nothing else. */
#define ARENA		0x200000000000UL
#define ARENA_SIZE	(256 * 1024UL)
#define PAGE		4096UL

#define PERMISSIVE_LID	0xffff
#define PORT_COUNTERS	0x12
#define TAGS		3

enum { PLAIN_AGENT, RMPP_AGENT, ALTERNATE_AGENT, ODD_AGENT };

/* A read-only page follows it, and then nothing. */
void arena_create(void)
{
	REQUIRE(mmap((void *)ARENA, ARENA_SIZE + PAGE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
	MUST(mprotect((void *)ARENA + ARENA_SIZE, PAGE, PROT_READ));
}

uint64_t arena_bad_pointer(void)
{
	return ARENA + ARENA_SIZE + ONE_OF(0, PAGE) - ONE_OF(0, 2);
}

uint64_t arena_pointer(size_t len)
{
	if (one_in(16))
		MUST(madvise((void *)ARENA, ARENA_SIZE, MADV_DONTNEED));
	if (one_in(16))
		return arena_bad_pointer() - len / 2;
	return ARENA + dice_below(ARENA_SIZE - len);
}

struct udlink_msg_region arena_region(void)
{
	return (struct udlink_msg_region) { .buf = ARENA, .len = ARENA_SIZE };
}

/* With the bad pages behind it. Peers name a byte by its address. */
struct udlink_exposure arena_exposure(void)
{
	return (struct udlink_exposure) {
		.buf = ARENA, .len = ARENA_SIZE + 2 * PAGE, .origin = ARENA, .key = ARENA_KEY,
		.rights = UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE,
	};
}

struct udlink_agent_attr agent_of(unsigned int number)
{
	switch (number) {
	case PLAIN_AGENT:
		return agent_attr(TEST_CLASS, 0);
	case RMPP_AGENT:
		return agent_attr(TEST_RMPP_CLASS, UDLINK_AGENT_RMPP | ONE_OF(0, UDLINK_AGENT_ALT_QP));
	case ALTERNATE_AGENT:
		return agent_attr(TEST_CLASS, UDLINK_AGENT_ALT_QP);
	default:
		return (struct udlink_agent_attr) {
			.flags = UDLINK_AGENT_RMPP | UDLINK_AGENT_USER_RMPP,
			.mgmt_class = TEST_RMPP_CLASS,
			.class_version = 2,
			.oui = TEST_OUI,
		};
	}
}

struct udlink_addr any_group(void)
{
	struct udlink_addr group = addr_of_ip(one_in(2) ? "239.1.2.0" : "ff0e::1:0");

	group.gid[sizeof(group.gid) - 1] = dice_below(4);
	group.qpn = UDLINK_MULTICAST_QPN;
	return group;
}

static struct udlink_addr destination(const struct subject *subject)
{
	struct udlink_addr to = subject->partner;

	return one_in(8) ? addr_variant(to, dice_below(64)) : to;
}

static void make_datagram(const struct subject *subject, struct udlink_sqe *sqe)
{
	sqe->opcode = UDLINK_OP_DGRAM_SEND;
	sqe->len = ONE_OF(0, 1, 64, 256, 1000, UDLINK_MAX_MTU);
	sqe->addr = one_in(8) ? any_group() : destination(subject);
}

static void make_query(struct udlink_sqe *sqe, struct umad_smp *mad)
{
	mad->mgmt_class = ONE_OF(UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_CLASS_SUBN_LID_ROUTED,
				 UMAD_CLASS_PERF_MGMT);
	mad->method = UMAD_METHOD_GET;
	mad->attr_id = htobe16(ONE_OF(UMAD_SM_ATTR_PORT_INFO, PORT_COUNTERS));
	mad->hop_cnt = dice_below(3);
	mad->dr_slid = PERMISSIVE_LID;
	mad->dr_dlid = PERMISSIVE_LID;
	memset(mad->initial_path, 1, sizeof(mad->initial_path));
	sqe->target = mad->mgmt_class == UMAD_CLASS_PERF_MGMT ?
		      ONE_OF(PLAIN_AGENT, ALTERNATE_AGENT) : ODD_AGENT;
	sqe->addr.qpn = 0;
}

static void make_rmpp(struct umad_vendor_packet *mad)
{
	mad->mad_hdr.mgmt_class = TEST_RMPP_CLASS;
	mad->rmpp_hdr = (struct umad_rmpp_hdr) {
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_rtime_flags = one_in(4) ? 0 : UMAD_RMPP_FLAG_ACTIVE,
	};
	mad->oui[0] = TEST_OUI >> 16;
	mad->oui[1] = TEST_OUI >> 8 & 0xff;
	mad->oui[2] = TEST_OUI & 0xff;
}

static void make_mad(const struct subject *subject, struct udlink_sqe *sqe, void *payload)
{
	struct umad_packet *mad = payload;

	*mad = mad_make(TEST_CLASS, UMAD_METHOD_GET, dice_below(8));
	mad->mad_hdr.method = ONE_OF(UMAD_METHOD_GET, UMAD_METHOD_SET, METHOD_UNANSWERED,
				     UMAD_METHOD_GET_RESP);
	sqe->opcode = UDLINK_OP_MAD_SEND;
	sqe->flags |= ONE_OF(0, 0, 0, UDLINK_SQE_KEEP_TID, UDLINK_SQE_AT_CLOSE);
	sqe->len = one_in(8) ? dice_below(UDLINK_MAD_SIZE) : UDLINK_MAD_SIZE;
	sqe->target = dice_below(AGENTS);
	sqe->timeout_ms = ONE_OF(0, 0, 1, 20, 20, 200, UDLINK_MAD_FOREVER);
	sqe->retries = dice_below(3);
	sqe->addr = destination(subject);
	if (one_in(2))
		sqe->addr.qpn = 0;

	if (subject->raw.setup.features & UDLINK_FEAT_QUERY_ONLY)
		make_query(sqe, payload);
	else if (sqe->target == RMPP_AGENT || sqe->target == ODD_AGENT)
		make_rmpp(payload);
}

static void choose_buffer(const struct subject *subject, struct udlink_sqe *sqe)
{
	sqe->len = ONE_OF(0, 8, UDLINK_INLINE_MAX, 1000, UDLINK_MSG_SLOT_MAX, 5000, 20000, 80000);
	if (sqe->opcode == UDLINK_OP_MSG_SEND && sqe->len <= UDLINK_MSG_SLOT_MAX)
		return;
	sqe->buf = arena_pointer(sqe->len);
	sqe->region = one_in(3) ? subject->region : 0;
}

static void make_send(const struct subject *subject, struct udlink_sqe *sqe)
{
	sqe->flags |= ONE_OF(0, 0, UDLINK_SQE_ACKED, UDLINK_SQE_DELIVERED, UDLINK_SQE_SYNC);
	choose_buffer(subject, sqe);
	if (one_in(4)) {
		sqe->flags |= UDLINK_SQE_IMM;
		sqe->imm = dice_any();
	}
	if (one_in(8)) {
		sqe->flags |= UDLINK_SQE_HANDLER;
		sqe->handle = dice_below(UDLINK_MSG_MAX_HANDLERS);
		sqe->tag = 0;
	}
}

static void make_take(const struct subject *subject, struct udlink_sqe *sqe)
{
	if (one_in(2))
		sqe->target = UDLINK_PEER_ANY;
	if (!(sqe->flags & UDLINK_SQE_UNTAGGED))
		sqe->imm = ONE_OF(0, 1, UINT64_MAX);
	if (sqe->opcode == UDLINK_OP_MSG_PROBE) {
		sqe->flags |= ONE_OF(0, UDLINK_SQE_CLAIM, UDLINK_SQE_CLAIM, UDLINK_SQE_DISCARD);
		return;
	}
	choose_buffer(subject, sqe);
	if (subject->handle && one_in(4)) {
		sqe->flags |= UDLINK_SQE_CLAIM | ONE_OF(0, 0, UDLINK_SQE_DISCARD);
		sqe->handle = subject->handle;
	}
}

static void make_message(const struct subject *subject, struct udlink_sqe *sqe)
{
	sqe->opcode = ONE_OF(UDLINK_OP_MSG_SEND, UDLINK_OP_MSG_SEND, UDLINK_OP_MSG_RECV,
			     UDLINK_OP_MSG_RECV, UDLINK_OP_MSG_PROBE);
	sqe->target = subject->peer;
	if (one_in(6))
		sqe->flags |= UDLINK_SQE_UNTAGGED;
	else
		sqe->tag = dice_below(TAGS);
	if (sqe->opcode == UDLINK_OP_MSG_SEND)
		make_send(subject, sqe);
	else
		make_take(subject, sqe);
}

static void make_access(const struct subject *subject, struct udlink_sqe *sqe)
{
	sqe->opcode = ONE_OF(UDLINK_OP_PUT, UDLINK_OP_GET, UDLINK_OP_ATOMIC);
	sqe->flags |= one_in(16) ? UDLINK_SQE_FENCE : 0;
	sqe->target = subject->peer;
	sqe->tag = ARENA_KEY;
	sqe->len = ONE_OF(0, 16, UDLINK_INLINE_MAX, 1008, UDLINK_ACCESS_SHORT);
	if (sqe->opcode == UDLINK_OP_ATOMIC) {
		sqe->atomic_op = dice_below(UDLINK_ATOMIC_MSWAP + 1);
		sqe->atomic_type = dice_below(UDLINK_ATOMIC_DOUBLE + 1);
	} else if (one_in(3)) {
		sqe->len = ONE_OF(5000, 80000, 150000);
	}
	sqe->offset = arena_pointer(sqe->len);
	sqe->buf = one_in(4) ? 0 : arena_pointer(sqe->len);
	if (sqe->opcode != UDLINK_OP_GET && one_in(4)) {
		sqe->flags |= UDLINK_SQE_IMM;
		sqe->imm = dice_any();
	}
}

void entry_make(const struct subject *subject, struct entry *entry)
{
	struct udlink_sqe *sqe = &entry->sqe;

	*sqe = (struct udlink_sqe) { .flags = one_in(6) ? UDLINK_SQE_SILENT : 0 };
	if (one_in(32)) {
		sqe->opcode = UDLINK_OP_NOP;
	} else if (one_in(10)) {
		sqe->opcode = UDLINK_OP_CANCEL;
		sqe->tag = subject->submitted - dice_below(8);
	} else if (subject->service == UDLINK_SERVICE_DATAGRAM) {
		make_datagram(subject, sqe);
	} else if (subject->service == UDLINK_SERVICE_MAD) {
		make_mad(subject, sqe, entry->payload);
	} else if (one_in(4)) {
		make_access(subject, sqe);
	} else {
		make_message(subject, sqe);
	}
}

void entry_spoil(struct entry *entry)
{
	if (entry->sqe.opcode == UDLINK_OP_MAD_SEND && one_in(2))
		mutate(entry->payload, ONE_OF(VENDOR_HEADER_SIZE, UDLINK_MAD_SIZE));
	else
		mutate(&entry->sqe, sizeof(entry->sqe));
}
