/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Subnet administration on InfiniBand: paths, tables and events.
 *
 * Each handle has a MAD endpoint of its own, which needs full management
 * rights, and serves one thread at a time. Calls return a negative errno on
 * failure, and udlink_last_error() then has the cause.
 */
#ifndef UDLINK_SA_H
#define UDLINK_SA_H

#include <udlink.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Queries ---- */

struct udlink_sa;

/* device is "DEVICE[:PORT]", or NULL as for udlink_find_port(). Nothing is sent. */
int udlink_sa_open(const char *device, struct udlink_sa **sa);
void udlink_sa_close(struct udlink_sa *sa);

/* For each try of a query. The defaults are 1,000 ms and 2 retries. */
int udlink_sa_set_timeout(struct udlink_sa *sa, uint32_t timeout_ms, uint32_t retries);

struct udlink_path {
	struct udlink_addr addr; /* ready for MADs; a datagram also needs qpn */
	uint32_t mtu;		 /* bytes */
	uint8_t packet_lifetime; /* 4.096 us times 2 to this power */
	uint8_t reserved[27];
};

/* Finds a reversible path to a GID, in a partition or (0) in any. None gives -EHOSTUNREACH. */
int udlink_sa_path(struct udlink_sa *sa, const uint8_t gid[16], uint16_t pkey,
		   struct udlink_path *path);

struct udlink_sa_query {
	uint64_t component_mask; /* which fields of match count; 0 asks for every record */
	const void *match;	 /* a record, as on the wire */
	size_t match_len;	 /* at most 200 */
	uint64_t sm_key;	 /* 0: an untrusted request */
	uint32_t attribute;	 /* UMAD_SA_ATTR_* */
	uint32_t modifier;
	uint64_t reserved[2];
};

/* The library allocates it, and may add fields. */
struct udlink_sa_table {
	const void *records; /* as on the wire, aligned to 8 bytes */
	size_t count;
	size_t stride; /* from one record to the next, padding included */
};

/* Fetches every record that matches. If none does, the table is empty. */
int udlink_sa_get_table(struct udlink_sa *sa, const struct udlink_sa_query *query,
			struct udlink_sa_table **table);
void udlink_sa_table_free(struct udlink_sa_table *table);

/* ---- Events ---- */

#define UDLINK_SA_PORT_IN_SERVICE (1U << 0)	/* gid */
#define UDLINK_SA_PORT_OUT_OF_SERVICE (1U << 1) /* gid */
#define UDLINK_SA_CAPABILITY_CHANGE (1U << 2)	/* gid, lid and capability_mask */
/*
 * Comes unasked: the subscription is in force again after a change of manager,
 * or of this port, or after more than 4,096 events had waited for the reader.
 * Events may have been missed meanwhile. lid is the manager's.
 */
#define UDLINK_SA_RENEWED (1U << 31)

struct udlink_sa_event {
	uint32_t type; /* one of the above */
	uint32_t capability_mask;
	uint8_t gid[16];
	uint8_t notice[80]; /* the whole Notice, as on the wire */
	uint16_t lid;
	uint8_t reserved[22];
};

struct udlink_subscription;

/* Returns once the manager has accepted. A port may have any number of subscribers. */
int udlink_sa_subscribe(const char *device, uint32_t events,
			struct udlink_subscription **subscription);

/* Tells the manager, waiting up to a second for it, and frees the subscription. */
void udlink_sa_unsubscribe(struct udlink_subscription *subscription);

/*
 * Waits for an event, for at most timeout_us (negative: no limit). Returns 1, or
 * 0 when the time is up. Acknowledging and renewing happen only in this call.
 */
int udlink_subscription_wait(struct udlink_subscription *subscription,
			     struct udlink_sa_event *event, int64_t timeout_us);

/* Readable while udlink_subscription_wait() has work, which need not yield an event. */
int udlink_subscription_fd(const struct udlink_subscription *subscription);

#ifdef __cplusplus
}
#endif

#endif
