/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The MADs and agents that tests use. */
#ifndef SUPPORT_MAD_H
#define SUPPORT_MAD_H

#include <infiniband/umad_types.h>

#include "fabric.h"

/* Vendor classes: one of the first range, and one with an OUI and RMPP. */
#define TEST_CLASS 0x09
#define TEST_RMPP_CLASS 0x30
#define TEST_OUI 0x02abcd
#define TEST_ATTRIBUTE 0xff42
/* ib_mad answers a Get or Set that nobody serves, but not this. */
#define METHOD_UNANSWERED 0x20
#define VENDOR_HEADER_SIZE offsetof(struct umad_vendor_packet, data)

/* A MAD whose data is the pattern of its TID. */
struct umad_packet mad_make(uint8_t mgmt_class, uint8_t method, uint32_t tid);
/* Whether a MAD holds the data that mad_make() gave this TID. */
bool mad_has_pattern(const void *mad, uint32_t tid);
/* The same in TEST_RMPP_CLASS, len bytes long with its headers. The caller frees it. */
struct umad_vendor_packet *mad_make_long(uint8_t method, uint32_t tid, size_t len);
bool mad_long_has_pattern(const void *mad, uint32_t tid, size_t len);

/* An agent that serves nothing. */
uint32_t agent_client(struct udlink_endpoint *endpoint, uint32_t flags);
/* What serves Get, Set and METHOD_UNANSWERED of a class. */
struct udlink_agent_attr agent_attr(uint8_t mgmt_class, uint32_t flags);
uint32_t agent_server(struct udlink_endpoint *endpoint, uint8_t mgmt_class, uint32_t flags);

/* Answers a request with its own data, silently. */
int mad_answer(struct udlink_endpoint *endpoint, const struct udlink_completion *request);

/* Submits a request of TEST_CLASS, whose user_data and pattern are number. */
int mad_request(struct udlink_endpoint *endpoint, uint32_t agent, const struct udlink_addr *to,
		uint8_t method, uint32_t number, uint32_t timeout_ms);
/* Waits for count requests, numbered from 0, to complete once each with this status. */
void mad_reap(struct udlink_endpoint *endpoint, size_t count, int status);
/* One Get of TEST_CLASS, which must come back with its data. */
void mad_round_trip(struct udlink_endpoint *endpoint, uint32_t agent, const struct udlink_addr *to);

#endif
