/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * libudlink: InfiniBand and RoCE datagrams, MADs and tagged messages.
 *
 * Calls return 0 or a count on success and a negative errno on failure, which
 * udlink_last_error() then puts in words.
 *
 * Any number of threads may submit on an endpoint at once. One thread at a
 * time reaps: udlink_poll(), udlink_wait(), udlink_peek() and udlink_mad_call().
 * A second gets -EBUSY, and a forked child -EPERM, but see UDLINK_OPEN_INHERIT.
 * Only udlink_await() is a cancellation point, and the library starts no thread.
 *
 * An operation that a call accepts completes exactly once. Past the endpoint's
 * bounds a call returns -EAGAIN: reap, then try again.
 *
 * Reserved fields must be zero. Programs should pass over completion types,
 * flags and events that they do not know.
 */
#ifndef UDLINK_H
#define UDLINK_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <rdma/udlink_datagram.h>
#include <rdma/udlink_mad.h>
#include <rdma/udlink_message.h>

#ifdef __cplusplus
extern "C" {
#endif

struct udlink_endpoint;

/* ---- Ports ---- */

/* Fills up to max entries, in order of preference, and returns how many ports exist. */
int udlink_list_ports(struct udlink_port_info *ports, size_t max);

/* Finds "DEVICE[:PORT]"; NULL means UDLINK_DEVICE, or the first active port, InfiniBand first. */
int udlink_find_port(const char *device, struct udlink_port_info *port);

#define UDLINK_MAY_SEND (1U << 0)   /* datagrams and messages */
#define UDLINK_MAY_QUERY (1U << 1)  /* a query-only MAD endpoint */
#define UDLINK_MAY_MANAGE (1U << 2) /* any MAD */

/* Returns the UDLINK_MAY_* that the port's device nodes grant this process. */
int udlink_port_rights(const struct udlink_port_info *port);

/* Reads a port's sysfs counters. Fills up to max and returns how many exist. */
int udlink_port_counters(const struct udlink_port_info *port, struct udlink_counter *counters,
			 size_t max);

/*
 * Why this thread's last failed call failed, with the remedy if there is one, in
 * one printable line. Only udlink_wake() leaves no text.
 */
const char *udlink_last_error(void);

/* ---- Endpoints ---- */

#define UDLINK_OPEN_THREAD (1U << 0)	  /* submit through the port's progress thread */
#define UDLINK_OPEN_QUERY_ONLY (1U << 1)  /* MADs: ask for no more than query rights */
#define UDLINK_OPEN_FULL_RIGHTS (1U << 2) /* MADs: do not fall back to query rights */
#define UDLINK_OPEN_NO_EVENTS (1U << 3)	  /* of all events, only UDLINK_EVENT_WAKE comes */
#define UDLINK_OPEN_SERIAL (1U << 4)	  /* no two calls that submit or reap overlap */
#define UDLINK_OPEN_NO_LOCAL (1U << 5)	  /* messages: by the wire even within the node */
#define UDLINK_OPEN_INHERIT (1U << 6)	  /* MADs: children may use it too, one call at a time */

#define UDLINK_DEFAULT (-1)
#define UDLINK_DEFAULT_QKEY 0x75646c6bU

/* Where a field is UDLINK_DEFAULT or NULL, its UDLINK_* variable or the default applies. */
struct udlink_options {
	size_t size;
	const char *device; /* "DEVICE[:PORT]"; UDLINK_DEVICE */
	const char *rails;  /* messages: up to four of those, with commas; UDLINK_RAILS */
	uint32_t flags;	    /* UDLINK_OPEN_* */
	int32_t poll_us;    /* UDLINK_POLL */
	int32_t gid_index;  /* UDLINK_GID_INDEX */
	int32_t sl;	    /* UDLINK_SL */
	int32_t tclass;	    /* UDLINK_TCLASS */
	int32_t pkey;	    /* UDLINK_PKEY */
	uint32_t qkey;	    /* datagrams */
	/* As in struct udlink_setup; 0 is the service's default. */
	uint32_t sq_entries;
	uint32_t cq_entries;
	uint32_t max_sends;
	uint32_t max_recvs;
	uint32_t rx_depth;
};

/* Sets every default. Pass sizeof(*options). */
void udlink_options_init(struct udlink_options *options, size_t size);

/* options may be NULL. As a rule the endpoint serves this process only, not its children. */
int udlink_open(enum udlink_service service, const struct udlink_options *options,
		struct udlink_endpoint **endpoint);

/*
 * Gives sends that have not completed up to two seconds. Messages that were accepted
 * are delivered afterwards too. No other call may be under way.
 */
void udlink_close(struct udlink_endpoint *endpoint);

struct udlink_endpoint_info {
	uint64_t features; /* UDLINK_FEAT_* */
	uint32_t service;
	uint32_t rails;
	uint32_t poll_us;
	uint32_t qkey;
	uint32_t pkey;
	uint32_t sl;
	uint32_t tclass;
	uint32_t sq_entries;
	uint32_t cq_entries;
	uint32_t max_sends;
	uint32_t max_recvs;
	uint32_t rx_depth;
};

/* The settings in force. Pass sizeof(*info). */
int udlink_query(struct udlink_endpoint *endpoint, struct udlink_endpoint_info *info, size_t size);

/* The present state of one of the endpoint's ports, and its QP there. */
int udlink_query_port(struct udlink_endpoint *endpoint, uint32_t rail,
		      struct udlink_port_info *port);

/* The endpoint's own counters, for a rail or UDLINK_ALL_RAILS. Returns how many exist. */
int udlink_counters(struct udlink_endpoint *endpoint, uint32_t rail,
		    struct udlink_counter *counters, size_t max);

int udlink_set_poll(struct udlink_endpoint *endpoint, uint32_t poll_us);

/* Readable while a completion is ready, for poll() and epoll. The endpoint owns it. */
int udlink_fd(const struct udlink_endpoint *endpoint);

/* ---- Addresses of datagrams and MADs ---- */

/*
 * Turns an IP address, host name, GID, "lid:N" or the output of
 * udlink_addr_format() into a destination with the endpoint's SL and traffic class.
 */
int udlink_resolve(struct udlink_endpoint *endpoint, const char *target, struct udlink_addr *addr);

/* Where others reach this endpoint's own QP. */
int udlink_local_addr(struct udlink_endpoint *endpoint, struct udlink_addr *addr);

#define UDLINK_ADDR_TEXT_MAX 160

/* Writes one word that needs no quoting in a shell, and returns its length. */
int udlink_addr_format(const struct udlink_addr *addr, char *text, size_t size);

/* ---- Completions ---- */

struct udlink_completion {
	uint64_t user_data;
	int32_t status; /* 0 or a negative errno */
	uint32_t type;	/* the operation's UDLINK_OP_*, or an arrival's UDLINK_CQE_* */
	uint32_t flags; /* UDLINK_CQE_WC_ERROR, _LONG, _UNTAGGED, _IMM, _ATOMIC */
	uint32_t event; /* enum udlink_event, for UDLINK_CQE_EVENT */
	/*
	 * What arrived. A datagram, a MAD or a handler message lies in the ring,
	 * until the next reaping call. For a receive this is its buffer, and
	 * for an access its result.
	 */
	const void *data;
	size_t len;	 /* bytes at data; for a send with nothing coming back, bytes sent */
	size_t full_len; /* as sent: more than len for a long MAD, a truncation or a probe */
	uint64_t tag;
	uint64_t imm;
	uint32_t source; /* the agent of a MAD, the peer of a message */
	uint32_t handle; /* a group, a long MAD, a handler or a claimed message */
	uint32_t wc_status;
	uint32_t vendor_err;
	struct udlink_addr peer; /* datagrams and MADs; already reversed */
	uint32_t rail;
	uint32_t reserved[7];
};

/*
 * Hands over what was queued and returns up to max ready completions, without
 * blocking. It makes no system call if some are ready and nothing is queued.
 */
int udlink_poll(struct udlink_endpoint *endpoint, struct udlink_completion *completions,
		size_t max);

/*
 * Like udlink_poll(), but waits for one completion, for at most timeout_us
 * (negative: no limit). Returns 0 when the time is up or only handlers ran,
 * -EINTR on a signal, and -ENODEV once the device is gone and all is reaped.
 */
int udlink_wait(struct udlink_endpoint *endpoint, struct udlink_completion *completions, size_t max,
		int64_t timeout_us);

/*
 * Like udlink_wait(), but waits for min completions, in one system call. min is
 * from 1 to max, and more than half the completion ring counts as half. When the
 * time is up, or a signal or an event comes, it returns those that are ready.
 */
int udlink_wait_batch(struct udlink_endpoint *endpoint, struct udlink_completion *completions,
		      size_t min, size_t max, int64_t timeout_us);

/*
 * Waits as udlink_wait() does, but reaps nothing: returns 1 once a completion is
 * ready, or 0. Any number of threads may be in it, beside the one that reaps. It
 * wakes sooner than poll() on udlink_fd(), and is a cancellation point like that.
 */
int udlink_await(struct udlink_endpoint *endpoint, int64_t timeout_us);

/* For the reaping thread: how many completions are ready, with no system call. */
int udlink_ready(const struct udlink_endpoint *endpoint);

/* Datagrams and MADs: shows the next completion and leaves it there. Returns 1 or 0. */
int udlink_peek(struct udlink_endpoint *endpoint, struct udlink_completion *completion);

/* Ends a wait, now or the next, with UDLINK_EVENT_WAKE. Safe in a signal handler. */
int udlink_wake(struct udlink_endpoint *endpoint);

/* ---- Submitting ---- */

/*
 * The flags of a submitting call are the UDLINK_SQE_* of its service, and these.
 */
#define UDLINK_MORE (1U << 31) /* only queue it: a later call hands over the batch */
#define UDLINK_SOON (1U << 29) /* only queue it if the kernel will look within 1 ms anyway */
#define UDLINK_SILENT UDLINK_SQE_SILENT

/* Hands over what was queued with UDLINK_MORE. */
int udlink_flush(struct udlink_endpoint *endpoint);

/*
 * Asks that an operation submitted with target as its user_data complete with
 * -ECANCELED. The request completes too: 0, -ENOENT, or -EALREADY if too late.
 */
int udlink_cancel(struct udlink_endpoint *endpoint, uint64_t target, uint32_t flags,
		  uint64_t user_data);

/* ---- Datagrams ---- */

/* Sends up to the MTU. The data is copied before the call returns. */
int udlink_dgram_send(struct udlink_endpoint *endpoint, const struct udlink_addr *to,
		      const void *data, size_t len, uint32_t flags, uint64_t user_data);

/*
 * Answers a received datagram or MAD, on the agent that took it. The data is
 * copied. A long MAD's segments are sent up to 3 more times if they are lost.
 */
int udlink_reply(struct udlink_endpoint *endpoint, const struct udlink_completion *received,
		 const void *data, size_t len, uint32_t flags, uint64_t user_data);

/*
 * Joins a multicast group, given as an IPv4 or IPv6 group or an MGID, with the endpoint's
 * Q_Key. Returns its number, which is the handle of each datagram that comes through it,
 * and fills in the address to send to. flags are UDLINK_GROUP_*.
 */
int udlink_group_join(struct udlink_endpoint *endpoint, const char *group, uint32_t flags,
		      struct udlink_addr *addr);
int udlink_group_leave(struct udlink_endpoint *endpoint, uint32_t group);

/* ---- Management datagrams ---- */

/*
 * Returns the agent's number, or -EADDRINUSE if one of the methods has an owner.
 * With a NULL attr the agent serves nothing, and asks through QP1.
 */
int udlink_agent_register(struct udlink_endpoint *endpoint, const struct udlink_agent_attr *attr);
int udlink_agent_unregister(struct udlink_endpoint *endpoint, uint32_t agent);

/* Sets how many requests may be on the wire; 0 only asks. Returns the window. */
int udlink_mad_window(struct udlink_endpoint *endpoint, uint32_t window);

/* Submit by a system call of its own, so that a refusal is this call's result. */
#define UDLINK_CHECKED (1U << 30)

struct udlink_mad {
	const struct udlink_addr *to;
	const void *data; /* copied before the call returns */
	size_t len;	  /* over UDLINK_MAD_SIZE with RMPP only */
	uint64_t user_data;
	uint32_t agent;
	uint32_t timeout_ms; /* for each try; 0: expect no reply */
	uint32_t retries;
	uint32_t flags; /* UDLINK_MORE, _SILENT, _CHECKED, UDLINK_SQE_KEEP_TID, _AT_CLOSE */
	uint64_t reserved[2];
};

/* A request completes with its reply as data, or with -ETIMEDOUT. */
int udlink_mad_send(struct udlink_endpoint *endpoint, const struct udlink_mad *mad);

/*
 * Sends a request, waits, and returns the reply's length, or -ENOSPC if it is
 * over size. A timeout of 0 means 1 s and 2 retries. Other completions are kept.
 */
ssize_t udlink_mad_call(struct udlink_endpoint *endpoint, const struct udlink_mad *request,
			void *reply, size_t size);

/*
 * Copies the whole MAD of a completion, long or not, and returns its length, or
 * -ENOSPC. A long MAD that was reaped and not fetched goes at the next reaping call.
 */
ssize_t udlink_mad_fetch(struct udlink_endpoint *endpoint,
			 const struct udlink_completion *completion, void *buffer, size_t size);

/* ---- Messages ---- */

/* What a peer needs to reach this endpoint. */
int udlink_msg_local_address(struct udlink_endpoint *endpoint, struct udlink_msg_address *address);
/* The text form is one word of at most UDLINK_ADDR_TEXT_MAX bytes with its terminator. */
int udlink_msg_address_format(const struct udlink_msg_address *address, char *text, size_t size);
int udlink_msg_address_parse(const char *text, struct udlink_msg_address *address);

/* Changes the fields that are not 0, and reads all back. Pass sizeof(*config). */
int udlink_msg_configure(struct udlink_endpoint *endpoint, struct udlink_msg_config *config,
			 size_t size);

/* Returns the address's peer number. Nothing is sent. */
int udlink_peer_add(struct udlink_endpoint *endpoint, const struct udlink_msg_address *address);
int udlink_peer_address(struct udlink_endpoint *endpoint, uint32_t peer,
			struct udlink_msg_address *address);
int udlink_peer_remove(struct udlink_endpoint *endpoint, uint32_t peer);

/* Faults memory in, so that its transfers wait for no page. Returns the region's number. */
int udlink_region_add(struct udlink_endpoint *endpoint, void *buffer, size_t len);
int udlink_region_remove(struct udlink_endpoint *endpoint, uint32_t region);

/* Sends up to this long are copied before the call returns. */
#define UDLINK_INJECT_MAX UDLINK_MSG_SLOT_MAX

/* The buffer belongs to udlink until the operation completes. */
struct udlink_msg {
	union {
		void *buffer;
		const void *data; /* the same, for a send */
	};
	size_t len;
	uint64_t tag;
	uint64_t ignore; /* receive, probe: tag bits that need not match */
	uint64_t imm;	 /* send, with UDLINK_SQE_IMM */
	uint64_t user_data;
	uint32_t peer;	 /* or, to receive and probe, UDLINK_PEER_ANY */
	uint32_t flags;	 /* UDLINK_MORE, _SILENT and the message service's UDLINK_SQE_* */
	uint32_t region; /* 0, or the region that holds the buffer */
	uint32_t handle; /* the handler to send to, or the claimed message to receive */
	uint64_t reserved[2];
};

int udlink_msg_send(struct udlink_endpoint *endpoint, const struct udlink_msg *msg);
/* A send of up to UDLINK_INJECT_MAX that completes only if it fails. */
int udlink_msg_inject(struct udlink_endpoint *endpoint, const struct udlink_msg *msg);
/*
 * Waits until all that was sent to the peer, or to UDLINK_PEER_ANY, is safe with its
 * receiver, and every access is done. Returns 0, -ETIME, -EINTR, or the error of any that
 * has failed since the last drain.
 * A negative timeout means none. Any thread may call it; it reaps nothing.
 */
int udlink_msg_drain(struct udlink_endpoint *endpoint, uint32_t peer, int64_t timeout_us);
int udlink_msg_recv(struct udlink_endpoint *endpoint, const struct udlink_msg *msg);
/* Completes at once, with the first matching message's envelope or with -ENOMSG. */
int udlink_msg_probe(struct udlink_endpoint *endpoint, const struct udlink_msg *msg);

/* Runs inside udlink_poll() or udlink_wait(), in send order. It may submit, but not reap. */
typedef void udlink_handler_fn(struct udlink_endpoint *endpoint,
			       const struct udlink_completion *message, void *context);

/* A message for a number with no handler is returned as a UDLINK_CQE_HANDLER completion. */
int udlink_set_handler(struct udlink_endpoint *endpoint, uint32_t number,
		       udlink_handler_fn *handler, void *context);

/* ---- One-sided accesses, on a message endpoint ---- */

/*
 * Lets any peer with the key access the memory, and fills in a key that was 0.
 * Pass sizeof(*exposure).
 */
int udlink_expose(struct udlink_endpoint *endpoint, struct udlink_exposure *exposure, size_t size);
/* On return the memory is not touched again. */
int udlink_revoke(struct udlink_endpoint *endpoint, uint64_t key);

/* A result, and data longer than UDLINK_INJECT_MAX, belong to udlink until it completes. */
struct udlink_access {
	const void *data;    /* put: the bytes; atomic: the operands */
	const void *compare; /* atomic: for UDLINK_ATOMIC_CSWAP and those after it */
	void *result;	     /* get: the bytes; atomic: the old values, or NULL */
	size_t len;	     /* of each, in bytes */
	uint64_t key;
	uint64_t offset;
	uint64_t imm; /* with UDLINK_SQE_IMM, for the target's UDLINK_CQE_WRITTEN */
	uint64_t user_data;
	uint32_t peer;
	uint32_t flags; /* UDLINK_MORE, _SILENT, UDLINK_SQE_FENCE, _IMM */
	uint32_t op;	/* enum udlink_atomic_op */
	uint32_t type;	/* enum udlink_atomic_type */
	uint64_t reserved[2];
};

/*
 * Each completes once the target's kernel has carried it out, or with -ENOKEY, -ERANGE or
 * -EACCES if that refused. An atomic's data and compare together are at most UDLINK_ACCESS_SHORT.
 */
int udlink_put(struct udlink_endpoint *endpoint, const struct udlink_access *access);
int udlink_get(struct udlink_endpoint *endpoint, const struct udlink_access *access);
int udlink_atomic(struct udlink_endpoint *endpoint, const struct udlink_access *access);

#ifdef __cplusplus
}
#endif

#endif
