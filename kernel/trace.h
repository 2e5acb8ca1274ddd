/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An operation is known by its endpoint's id and its user_data throughout. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM udlink

#if !defined(UDLINK_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define UDLINK_TRACE_H

#include <linux/tracepoint.h>
#include <rdma/udlink_ring.h>

TRACE_EVENT(udlink_submit,
	    TP_PROTO(u32 endpoint, const struct udlink_sqe *sqe),
	    TP_ARGS(endpoint, sqe),
	    TP_STRUCT__entry(__field(u32, endpoint)
			     __field(u16, opcode)
			     __field(u64, user_data)
			     __field(u64, len)),
	    TP_fast_assign(__entry->endpoint = endpoint;
			   __entry->opcode = sqe->opcode;
			   __entry->user_data = sqe->user_data;
			   __entry->len = sqe->len;),
	    TP_printk("endpoint=%u user_data=%#llx opcode=%u len=%llu", __entry->endpoint,
		      __entry->user_data, __entry->opcode, __entry->len));

TRACE_EVENT(udlink_complete,
	    TP_PROTO(u32 endpoint, const struct udlink_cqe *cqe),
	    TP_ARGS(endpoint, cqe),
	    TP_STRUCT__entry(__field(u32, endpoint)
			     __field(u16, type)
			     __field(s32, status)
			     __field(u64, user_data)
			     __field(u64, len)),
	    TP_fast_assign(__entry->endpoint = endpoint;
			   __entry->type = cqe->type;
			   __entry->status = cqe->status;
			   __entry->user_data = cqe->user_data;
			   __entry->len = cqe->len;),
	    TP_printk("endpoint=%u user_data=%#llx type=%#x status=%d len=%llu",
		      __entry->endpoint, __entry->user_data, __entry->type, __entry->status,
		      __entry->len));

DECLARE_EVENT_CLASS(udlink_step,
		    TP_PROTO(u32 endpoint, u64 user_data, u32 qpn),
		    TP_ARGS(endpoint, user_data, qpn),
		    TP_STRUCT__entry(__field(u32, endpoint)
				     __field(u32, qpn)
				     __field(u64, user_data)),
		    TP_fast_assign(__entry->endpoint = endpoint;
				   __entry->qpn = qpn;
				   __entry->user_data = user_data;),
		    TP_printk("endpoint=%u user_data=%#llx remote_qpn=%u", __entry->endpoint,
			      __entry->user_data, __entry->qpn));

/* It waits for its destination. */
DEFINE_EVENT(udlink_step, udlink_park,
	     TP_PROTO(u32 endpoint, u64 user_data, u32 qpn),
	     TP_ARGS(endpoint, user_data, qpn));

/* It goes to the adapter or to ib_mad. */
DEFINE_EVENT(udlink_step, udlink_post,
	     TP_PROTO(u32 endpoint, u64 user_data, u32 qpn),
	     TP_ARGS(endpoint, user_data, qpn));

DEFINE_EVENT(udlink_step, udlink_mad_retry,
	     TP_PROTO(u32 endpoint, u64 user_data, u32 qpn),
	     TP_ARGS(endpoint, user_data, qpn));

DEFINE_EVENT(udlink_step, udlink_mad_reply,
	     TP_PROTO(u32 endpoint, u64 user_data, u32 qpn),
	     TP_ARGS(endpoint, user_data, qpn));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
