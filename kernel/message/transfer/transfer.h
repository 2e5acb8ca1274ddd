/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Messages over reliable frames: their order, eager and rendezvous, credit,
 * handlers, one-sided accesses, and what both ends are told when a stream breaks.
 *
 * Its host is the message service, or the simulator. The host hands packets to
 * udlink_transfer_receive(), keeps transfer->reliable.now up to date, and calls
 * udlink_transfer_progress() soon after transfer->reliable.due is set.
 */
#ifndef UDLINK_MESSAGE_TRANSFER_H
#define UDLINK_MESSAGE_TRANSFER_H

#include "message/match/match.h"
#include "message/mover.h"
#include "message/reliable/reliable.h"

#define UDLINK_TRANSFER_TIMEOUT		(600ULL * NSEC_PER_SEC)
#define UDLINK_TRANSFER_BUDGET		SZ_32M
#define UDLINK_TRANSFER_EAGER_LIMIT	SZ_32K

/* Segments that a grant may reach past the first missing one: as a rule, and on a fast link. */
#define UDLINK_GRANT_SPAN		512
#define UDLINK_WIDE_GRANT_SPAN		4096

/* One for each power of two above a tiny message, up to the longest eager. */
#define UDLINK_PAYLOAD_SIZES		10

struct udlink_incoming;
struct udlink_outgoing;
struct udlink_stream;
struct udlink_transfer;

struct udlink_envelope {
	u64 tag;		/* or the number of the handler */
	u64 immediate;
	u64 flags:8;		/* UDLINK_ENVELOPE_* */
	u64 length:56;
};

/* Never on the wire: a message for the handlers' queue that tells of a peer's access. */
#define UDLINK_ENVELOPE_WRITTEN		0x40
#define UDLINK_ENVELOPE_BY_ATOMIC	0x80

/* What an access is to do. Its key is its envelope's tag. */
struct udlink_terms {
	u64 offset;
	u64 size:40;		/* of the target's memory */
	u64 action:8;		/* enum udlink_action */
	u64 op:8;
	u64 type:7;
	u64 foreign:1;		/* at the target: the initiator has the other byte order */
};

/* A send that the program waits for. The host owns it, and fills in a long one's buffer. */
struct udlink_send {
	struct udlink_buffer buffer;
	struct udlink_outgoing *out;
};

/* DATA that came while a page of its receive's buffer was away. */
struct udlink_stashed {
	struct list_head node;
	u64 offset;
	u32 size;
	u8 payload[];
};

/* The host owns it, and fills in the buffer, posted.filter, source and in_place. */
struct udlink_receive {
	struct udlink_buffer buffer;
	struct udlink_stream *source;	/* or NULL for any */
	bool in_place;			/* its payload must not be handed over */

	struct udlink_incoming *message;
	union {
		struct hlist_node of_source;
		struct list_head stash;		/* once it has matched */
	};
	union {
		struct udlink_posted posted;
		struct udlink_fetch fetch;
	};
};

/*
 * An access goes out as a message, its request. A GRANT or an ABORT answers that, or else a
 * reply: a message with the result, which needs no credit and has no place in the order.
 * The host owns this, and fills in a long put's buffer or the result's.
 */
struct udlink_access {
	struct udlink_send send;
	struct udlink_receive receive;
	int status;
};

/* The owner's memory that peers may access. */
struct udlink_exposed {
	struct udlink_table_node by_key;
	struct udlink_exposure as;
	struct list_head node;		/* transfer->exposed */
	struct list_head requests;	/* that have begun on it */
};

enum udlink_request_step {
	UDLINK_REQUEST_QUEUED,
	UDLINK_REQUEST_BEGUN,		/* a short one, which those behind it wait for */
	UDLINK_REQUEST_MOVING,		/* a long one */
	UDLINK_REQUEST_TO_ANSWER,
	UDLINK_REQUEST_ANSWERED,
};

/* A peer's access to our memory. It lives and ends with its message. */
struct udlink_request {
	struct udlink_incoming *in;
	struct udlink_terms terms;
	u8 step;			/* enum udlink_request_step */
	u8 faults;
	s8 error;
	struct list_head queue;		/* stream->requests */
	struct list_head due;		/* transfer->due_requests */
	struct list_head of_exposed;
	struct udlink_receive receive;	/* its buffer is the memory if that is written, */
	struct udlink_send send;	/* and else this one is; also the reply's */
};

/* EAGER, ANNOUNCE or DATA. */
struct udlink_segment {
	struct udlink_frame frame;
	struct udlink_outgoing *out;
	u32 index;
};

/* Any other frame. */
struct udlink_control {
	struct udlink_frame frame;
	union {
		struct udlink_wire_frame head;
		struct udlink_wire_transfer transfer;
		struct udlink_wire_channel channel;
		struct {
			u64 serial;
			u64 wanted;
			u32 segments;
			u8 detail;
		} grant;
	};
};

/*
 * A message being sent. It waits in order until it is admitted, that is, given a
 * serial and credit. It is ordered once the peer has it and all before it, whole or
 * announced; and safe once it is ordered and the peer has all that it wants of it.
 */
struct udlink_outgoing {
	/* The host fills these in before udlink_outgoing_start(). */
	struct udlink_envelope envelope;
	struct udlink_send *send;	/* NULL once accepted, or failed */
	u8 *data;			/* our copy; the host fills a short message's */
	union {
		u64 user_data;		/* of a silent one */
		struct udlink_terms terms;	/* of a request */
	};

	struct_group(state,
		bool silent;		/* the host's too, like await_ack */
		bool await_ack;		/* complete only when safe */
		bool fenced;		/* and the host's again */
		bool admitted;
		bool announced;
		bool ordered;
		bool accounted;		/* as safe, or as failed */
		bool await_grant;
		bool await_answer;	/* to a request */
		bool faulted;		/* its memory is away until the host resumes it */
		bool aborted;
		bool cancelling;
		bool plain;		/* only its one frame is left to see to */
		u8 owes;		/* an ABORT or a CANCEL, once it is ordered */
		u16 reason;		/* for the ABORT */
	);
	u32 frames;			/* that point here */
	u32 next_segment;
	u32 granted;
	u32 segments;
	u64 wanted;

	u64 serial;
	u64 ticket;			/* its place among all the endpoint's sends */
	struct udlink_stream *stream;
	struct list_head node;		/* stream->waiting, unordered or unfinished */
	struct udlink_segment first;
	union {
		u8 tiny[UDLINK_WIRE_TINY];
		/* Only for one that takes grants. */
		struct {
			struct udlink_table_node by_serial;
			struct list_head turn;		/* stream->granted */
		};
	};
};

enum udlink_incoming_state {
	UDLINK_INCOMING_EARLY,		/* not whole, or not yet its turn */
	UDLINK_INCOMING_UNEXPECTED,
	UDLINK_INCOMING_CLAIMED,
	UDLINK_INCOMING_QUEUED,		/* a handler's or a request, and not yet fetched */
	UDLINK_INCOMING_MATCHED,
	UDLINK_INCOMING_DONE,		/* a handler's or a request */
};

#define UDLINK_BREAK_BITS	24

/* A message being received. The host may read the first four fields. */
struct udlink_incoming {
	struct udlink_envelope envelope;
	struct udlink_stream *stream;
	u8 *data;
	s8 error;

	u8 state;			/* enum udlink_incoming_state */
	bool announced:1;
	bool owes_grant:1;
	bool listed:1;			/* in transfer->incoming */
	bool fetching:1;		/* the mover has it, and nothing is granted */
	bool old:1;			/* its session has ended */
	bool wide:1;
	u32 first_missing;
	u32 granted;
	u32 segments;
	u64 wanted:40;			/* the length, cut to the receive's */
	u64 breaks:UDLINK_BREAK_BITS;	/* in the stream, before this message */
	struct udlink_receive *receive;
	struct udlink_unexpected unexpected;	/* its list node is also for retries */
	struct hlist_node of_stream;
	union {
		struct list_head for_handler;
		struct udlink_request *request;
		struct udlink_access *access;		/* that this is the reply to */
	};
	struct udlink_table_node by_serial;
	union {
		u8 tiny[UDLINK_WIRE_TINY];
		struct udlink_wire_offer offer;		/* until it has matched */
		u64 arrived[UDLINK_GRANT_SPAN / 64];
		u64 *wide_arrived;
	};
};

struct udlink_credit {
	u32 used;
	u32 limit;
};

/* The credit of one kind that we give. */
struct udlink_allowance {
	u32 used;
	u32 highest;		/* limit that the peer was ever told */
	u32 renew_at;
	u32 window;		/* what it had left when it was last told */
};

/* The messages to and from one peer. */
struct udlink_stream {
	struct udlink_peer peer;
	struct udlink_mover_peer mover;

	u64 tx_serial;
	struct udlink_credit credit[UDLINK_CREDIT_KINDS];
	u32 credit_edition;
	u32 charged;			/* eager sends whose credit is yet to return */
	u32 unsafe;
	u32 incomplete;			/* admitted sends that the program waits for */
	s8 send_error;			/* a loss that the next send reports */
	s8 drain_error;			/* and one that the next drain does */
	bool out_of_credit:1;
	bool owes_shut:1;
	bool shut:1;			/* it is closing, and takes no more messages */
	bool has_last:1;		/* last_serial is known for this session */
	bool pressed:1;			/* it announced what it could have sent eagerly */
	bool starved:1;
	u8 channel_frames;		/* the mover's, queued or in flight */
	u16 since_bulk;			/* bytes of new messages since the last DATA */
	u16 early;			/* messages that wait for their turn */
	struct list_head waiting;
	struct list_head unordered;
	struct list_head unfinished;
	struct list_head granted;	/* sends with data, an ABORT or a CANCEL to send */

	u64 rx_serial;
	struct udlink_allowance allowances[UDLINK_CREDIT_KINDS];
	u32 allowance_edition;
	u32 renewed_at;			/* in units of 2^20 ns */
	u32 last_serial;		/* past its last message */
	u32 kept_bytes;			/* of payloads, in units of UDLINK_WIRE_TINY */
	u32 answers;			/* grants, aborts and replies that it has yet to get */
	u32 breaks;
	u32 breaks_told;
	struct list_head by_credit;	/* transfer->lavished or starved */
	struct hlist_head incoming;
	struct hlist_head posted;
	struct udlink_handler_queue *handlers;
	struct list_head requests;	/* that have had their turn, and wait or are short */
};

/* A stream has this only while it has messages for handlers. */
struct udlink_handler_queue {
	struct list_head messages;
	struct list_head turn;		/* transfer->handlers, if the first can go on */
	u32 count;			/* with those that are still early */
};

/* Waits for the sends that were started before it. The host may read the last two. */
struct udlink_drain {
	struct list_head node;
	struct udlink_stream *stream;	/* NULL for all, or once it is gone */
	bool all;
	u64 ticket;
	u32 left;
	int error;
};

/* None of these calls back in. Each operation completes once. */
struct udlink_transfer_ops {
	void (*sent)(struct udlink_send *send, int status);
	/* Before a silent send is freed that was accepted and is lost. */
	void (*failed)(const struct udlink_outgoing *out, int status);
	/* Accepted messages are lost. */
	void (*lost)(struct udlink_stream *stream, int status);
	/* @from is NULL if the status concerns no sender, and @envelope if no message. */
	void (*received)(struct udlink_receive *receive, struct udlink_stream *from,
			 const struct udlink_envelope *envelope, int status);
	/*
	 * The same for a short message whose buffer lacks a page, if the host has a
	 * quicker way than the pager to get @data there. False if it does nothing.
	 */
	bool (*hand_over)(struct udlink_receive *receive, struct udlink_stream *from,
			  const struct udlink_envelope *envelope, const void *data);
	void (*accessed)(struct udlink_access *access, int status);
	/* A drain has nothing left to wait for. */
	void (*drained)(struct udlink_transfer *transfer);
};

struct udlink_transfer {
	/* Set before udlink_transfer_init(), as is the first part of reliable but its ops. */
	struct udlink_reliable reliable;
	const struct udlink_transfer_ops *ops;
	struct udlink_mover *mover;
	struct udlink_memory *memory;
	u64 budget;			/* bytes of unexpected data; may change at any time */
	bool straight;			/* false only to compare with the general path */
	u32 eager_limit;		/* the longest message sent without a grant; likewise */

	/* The host may read these. */
	u32 unsafe;			/* sends that have not failed and are not yet safe */
	u32 accepted_waiting;		/* those accepted, but not yet admitted */

	struct udlink_mover *local_mover;	/* or NULL */
	bool from_within;		/* the packet that is being taken */
	bool mover_due;
	u64 next_ticket;
	struct udlink_table outgoing;	/* sends that a grant may name */
	struct list_head parked;	/* frames that wait for their send's memory */
	struct list_head drains;
	u32 drain_errors;		/* streams that have one */
	int drain_error;		/* of streams that are gone */

	struct udlink_match match;
	struct udlink_table incoming;	/* messages that a frame may name */
	struct list_head retries;	/* matched messages that can go on */
	struct list_head handlers;

	struct udlink_table keys;
	struct list_head exposed;
	struct list_head due_requests;

	u64 kept_bytes;
	u64 promised[UDLINK_CREDIT_KINDS];	/* credit beyond each peer's least */
	u32 nr_lavished;
	u64 feed_at;
	struct list_head lavished;	/* streams that have some, least recently renewed first */
	struct list_head starved;	/* streams out of message credit */

	struct udlink_freelist free_frames;
	struct udlink_freelist free_outgoing;
	struct udlink_freelist free_incoming;
	struct udlink_freelist free_requests;
	struct udlink_freelist free_payloads[UDLINK_PAYLOAD_SIZES];
};

static inline struct udlink_stream *udlink_stream_of(struct udlink_peer *peer)
{
	return container_of(peer, struct udlink_stream, peer);
}

static inline struct udlink_transfer *udlink_transfer_of(const struct udlink_stream *stream)
{
	return container_of(stream->peer.reliable, struct udlink_transfer, reliable);
}

static inline struct udlink_mover *udlink_stream_mover(const struct udlink_stream *stream)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);

	return stream->peer.local ? transfer->local_mover : transfer->mover;
}

/* Or NULL. */
static inline struct udlink_stream *udlink_stream_get(struct udlink_transfer *transfer, u32 handle)
{
	struct udlink_peer *peer = udlink_peer_get(&transfer->reliable, handle);

	return peer ? udlink_stream_of(peer) : NULL;
}

/* Why no more messages will come from the peer, or 0. */
static inline int udlink_stream_silenced(const struct udlink_stream *stream)
{
	if (stream->has_last && (u32)stream->rx_serial == stream->last_serial)
		return -ECONNRESET;
	return stream->peer.gone;
}

static inline enum udlink_space udlink_envelope_space(const struct udlink_envelope *envelope)
{
	return envelope->flags & UDLINK_ENVELOPE_SPACE;
}

static inline bool udlink_envelope_is_request(const struct udlink_envelope *envelope)
{
	return udlink_wire_is_request(envelope->flags);
}

static inline bool udlink_envelope_is_reply(const struct udlink_envelope *envelope)
{
	return envelope->flags & UDLINK_ENVELOPE_REPLY;
}

/* The MTU by which a message is cut into segments. An eager request's each carry its terms. */
static inline u32 udlink_envelope_mtu(const struct udlink_envelope *envelope, bool announced, u32 mtu)
{
	return announced ? mtu : mtu - udlink_wire_terms_size(envelope->flags);
}

static inline bool udlink_terms_have_result(const struct udlink_terms *terms)
{
	return terms->size && (terms->action == UDLINK_ACTION_GET || terms->action == UDLINK_ACTION_FETCH);
}

/* It ends once both its request and any reply have. */
static inline void udlink_access_settle(struct udlink_transfer *transfer, struct udlink_access *access)
{
	if (access->send.out || access->receive.message)
		return;
	udlink_count_add(transfer->reliable.tally, UDLINK_C_ACCESS_ERRORS, !!access->status);
	transfer->ops->accessed(access, access->status);
}

/* Has the next progress look at @request. */
static inline void udlink_request_wake(struct udlink_request *request)
{
	struct udlink_transfer *transfer = udlink_transfer_of(request->in->stream);

	if (list_empty(&request->due))
		list_add_tail(&request->due, &transfer->due_requests);
	transfer->reliable.due = true;
}

static inline u32 udlink_credit_left(const struct udlink_credit *credit)
{
	return max_t(s32, credit->limit - credit->used, 0);
}

/* Whether a short message of this length, and so of this charge, may go eagerly now. */
static __always_inline bool udlink_credit_covers(const struct udlink_stream *stream, u32 length,
						 u32 charge)
{
	return udlink_credit_left(&stream->credit[UDLINK_CREDIT_MESSAGES]) &&
	       (!charge || (length <= udlink_transfer_of(stream)->eager_limit &&
			    charge <= udlink_credit_left(&stream->credit[UDLINK_CREDIT_BYTES])));
}

/* Whether a new send may go next, with nothing to report first. */
static __always_inline bool udlink_stream_settled(const struct udlink_stream *stream)
{
	return stream->peer.open && !stream->send_error && !stream->shut &&
	       list_empty(&stream->waiting);
}

static inline bool udlink_outgoing_takes_grants(const struct udlink_outgoing *out)
{
	return out->announced || out->envelope.flags & UDLINK_ENVELOPE_ANSWERED ||
	       udlink_envelope_space(&out->envelope) == UDLINK_SPACE_ACCESS;
}

/* Or NULL, if it is a struct udlink_control. */
static inline struct udlink_segment *udlink_segment_of(struct udlink_frame *frame)
{
	if (frame->type != UDLINK_FRAME_EAGER && frame->type != UDLINK_FRAME_ANNOUNCE &&
	    frame->type != UDLINK_FRAME_DATA)
		return NULL;
	return container_of(frame, struct udlink_segment, frame);
}

/* Counts a new send as one that is yet to be safe. */
static inline void udlink_outgoing_enlist(struct udlink_transfer *transfer,
					  struct udlink_stream *stream, struct udlink_outgoing *out,
					  struct list_head *list)
{
	out->ticket = transfer->next_ticket++;
	stream->peer.sends++;
	stream->unsafe++;
	transfer->unsafe++;
	list_add_tail(&out->node, list);
}

/* Each count of messages is followed by the count of their bytes. */
static inline void udlink_count_message(struct udlink_transfer *transfer,
					enum udlink_counter_id id, u64 length)
{
	struct udlink_tally *tally = transfer->reliable.tally;

	udlink_count(tally, id);
	udlink_count_add(tally, id + 1, length);
}

/* The free list of the smallest buffers that hold @length bytes. */
static inline struct udlink_freelist *udlink_payloads(struct udlink_transfer *transfer, u32 length)
{
	u32 order = ilog2((max_t(u32, length, UDLINK_WIRE_TINY + 1) - 1) / UDLINK_WIRE_TINY);

	return &transfer->free_payloads[order];
}

/* The bitmap is a ring over the segments from the first missing one. */
static inline u64 *udlink_segment_word(struct udlink_incoming *in, u32 segment)
{
	return in->wide ? &in->wide_arrived[segment % UDLINK_WIDE_GRANT_SPAN / 64] :
			  &in->arrived[segment % UDLINK_GRANT_SPAN / 64];
}

/* The calls are listed from the bottom up. A file uses only those above its own. */

/* control.c */
struct udlink_control *udlink_control_queue(struct udlink_stream *stream, u8 type, u32 size);
void udlink_control_free(struct udlink_stream *stream, struct udlink_control *control);
int __must_check udlink_control_name(struct udlink_stream *stream, u8 type, u8 detail, u64 serial);
int __must_check udlink_control_grant(struct udlink_stream *stream, u8 detail, u64 serial,
				      u64 wanted, u32 segments);

/* credit.c */
void udlink_credit_open(struct udlink_stream *stream);
void udlink_credit_close(struct udlink_stream *stream);
void udlink_credit_write(struct udlink_peer *peer, struct udlink_wire_credit *wire);
void udlink_credit_read(struct udlink_peer *peer, const struct udlink_wire_credit *wire);
void udlink_credit_freed(struct udlink_stream *stream);
u64 udlink_credit_feed(struct udlink_transfer *transfer);

/* May the peer send the message @serial, which we have not seen yet? */
static inline bool udlink_credit_allows(const struct udlink_stream *stream, u64 serial, u32 charge)
{
	const struct udlink_allowance *messages = &stream->allowances[UDLINK_CREDIT_MESSAGES];
	const struct udlink_allowance *bytes = &stream->allowances[UDLINK_CREDIT_BYTES];

	return serial - stream->rx_serial < (u32)(messages->highest - stream->rx_serial) &&
	       charge <= bytes->highest - bytes->used;
}

static inline void udlink_credit_consume(struct udlink_stream *stream, u32 charge)
{
	struct udlink_allowance *messages = &stream->allowances[UDLINK_CREDIT_MESSAGES];
	struct udlink_allowance *bytes = &stream->allowances[UDLINK_CREDIT_BYTES];

	bytes->used += charge;
	if (unlikely(!udlink_wire_before(++messages->used, messages->renew_at) ||
		     (charge && !udlink_wire_before(bytes->used, bytes->renew_at))))
		udlink_ack_soon(&stream->peer);
}

/* drain.c; the first two are for the host. */
void udlink_drain_start(struct udlink_transfer *transfer, struct udlink_drain *drain,
			struct udlink_stream *stream);
/* Returns 0, -ETIME if some are left, or why a send failed since the last drain ended. */
int udlink_drain_end(struct udlink_transfer *transfer, struct udlink_drain *drain);
void udlink_drains_note(struct udlink_outgoing *out);
void udlink_drains_fail(struct udlink_stream *stream, int error);
void udlink_drains_forget(struct udlink_stream *stream);

/* outgoing.c; the first four are for the host. */
/* Before each send. Returns 0, -ENOMEM to be asked again soon, or why the send fails. */
int __must_check udlink_stream_admit(struct udlink_stream *stream);
/* Its envelope is set, and its data if it is short. NULL without memory. */
struct udlink_outgoing *udlink_outgoing_alloc(struct udlink_stream *stream,
					      const struct udlink_envelope *envelope);
/* With no out->send, the message must be short, and is accepted. */
void udlink_outgoing_start(struct udlink_outgoing *out);
/* Returns 0 if the send ends with -ECANCELED unless it has matched, or -EALREADY. */
int udlink_outgoing_cancel(struct udlink_outgoing *out);
void udlink_outgoing_resume(struct udlink_outgoing *out);
/* Of one that was never started. */
void udlink_outgoing_discard(struct udlink_outgoing *out);
struct udlink_outgoing *udlink_outgoing_find(struct udlink_stream *stream, u64 serial);
void udlink_outgoing_complete(struct udlink_outgoing *out, int status);
void udlink_outgoing_settle(struct udlink_outgoing *out);
void udlink_outgoing_abort(struct udlink_outgoing *out, int error);
void udlink_outgoing_answer(struct udlink_outgoing *out, int error);
void udlink_frame_release(struct udlink_peer *peer, struct udlink_frame *frame);
void udlink_frames_acked(struct udlink_peer *peer, struct list_head *frames);
void udlink_frames_drop(struct udlink_stream *stream);
int udlink_outgoing_grant(struct udlink_stream *stream, const struct udlink_wire_grant *grant);
void udlink_sends_close(struct udlink_stream *stream, int error);
void udlink_sends_fail(struct udlink_stream *stream, int error);
void udlink_sends_carry_over(struct udlink_stream *stream, const u32 *mark);

/* emit.c */
static __always_inline void udlink_write_envelope(struct udlink_wire_envelope *wire,
						  const struct udlink_outgoing *out, u8 type,
						  u32 size)
{
	wire->transfer.frame.type = type;
	wire->transfer.frame.detail = out->envelope.flags;
	wire->transfer.frame.size = cpu_to_be16(size);
	wire->transfer.serial = cpu_to_be64(out->serial);
	wire->tag = cpu_to_be64(out->envelope.tag);
	wire->immediate = cpu_to_be64(out->envelope.immediate);
}

static __always_inline void udlink_segment_init(struct udlink_segment *segment,
						struct udlink_outgoing *out, u8 type, u32 size)
{
	segment->out = out;
	segment->frame.size = size;
	segment->frame.type = type;
	segment->frame.bulk = type == UDLINK_FRAME_DATA;
	segment->frame.urgent = false;
	segment->frame.control = false;
	segment->frame.after_acks = false;
	segment->frame.resent = false;
}

static __always_inline void udlink_outgoing_number(struct udlink_stream *stream,
						   struct udlink_outgoing *out, u32 charge)
{
	out->admitted = true;
	out->serial = stream->tx_serial++;
	stream->credit[UDLINK_CREDIT_MESSAGES].used++;
	if (charge) {
		stream->credit[UDLINK_CREDIT_BYTES].used += charge;
		stream->charged++;
	}
	if (stream->peer.local)
		udlink_count_message(udlink_transfer_of(stream), UDLINK_C_LOCAL_MESSAGES,
				     out->envelope.length);
}

void udlink_emit_reply(struct udlink_outgoing *out, u64 serial);
struct udlink_frame *udlink_emit_next(struct udlink_peer *peer);
int udlink_emit_write(struct udlink_segment *segment, void *wire);
u64 udlink_emit_backlog(struct udlink_peer *peer);

/* incoming.c; the first two are for the host. */
/* The message is in none of the matcher's queues. */
void udlink_incoming_free(struct udlink_incoming *in);
/* -ECONNRESET, once, if the program must hear of a break before it gets @in. */
int udlink_incoming_tell_break(struct udlink_incoming *in);
struct udlink_incoming *udlink_incoming_find(struct udlink_stream *stream, u64 serial);
int __must_check udlink_incoming_create(struct udlink_stream *stream, u64 serial,
					const struct udlink_envelope *envelope, bool announced,
					struct udlink_incoming **created);
int __must_check udlink_incoming_add_payload(struct udlink_incoming *in);
void udlink_incoming_widen(struct udlink_incoming *in);
void udlink_incoming_list(struct udlink_incoming *in);
void udlink_incoming_unlist(struct udlink_incoming *in);
void udlink_incoming_set_state(struct udlink_incoming *in, enum udlink_incoming_state state);
/* Turns a request that is done into a message for the handlers' queue. */
int __must_check udlink_incoming_tell_written(struct udlink_incoming *in);
void udlink_handlers_wake(struct udlink_stream *stream);

/* delivery.c; the first is for the host. */
/* The next message for a handler, or NULL. It stays so until it is freed. */
struct udlink_incoming *udlink_handler_next(struct udlink_transfer *transfer);
void udlink_handler_arrival(struct udlink_incoming *in);
void udlink_delivery_begin(struct udlink_incoming *in, u64 capacity);
void udlink_delivery_start(struct udlink_incoming *in, struct udlink_receive *receive);
/* Returns as udlink_buffer_write() does. */
int __must_check udlink_delivery_write(struct udlink_incoming *in, u64 offset, const u8 *payload, u32 size);
void udlink_delivery_advance(struct udlink_incoming *in);
void udlink_delivery_fail(struct udlink_incoming *in, int error);
void udlink_delivery_fetched(struct udlink_fetch *fetch);
void udlink_delivery_retry(struct udlink_transfer *transfer);

/* receive.c; all but the last three are for the host. */
int udlink_receive_cancel(struct udlink_transfer *transfer, struct udlink_receive *receive);
/* The message that a receive with this filter would get now, or NULL. */
struct udlink_incoming *udlink_receive_probe(struct udlink_transfer *transfer,
					     const struct udlink_filter *filter);
/* Sets a probed message aside. Returns the number that finds it, or 0 without memory. */
u32 __must_check udlink_receive_claim(struct udlink_incoming *in);
struct udlink_incoming *udlink_receive_claimed(struct udlink_transfer *transfer, u32 claim);
/* Receives a probed or claimed message, or with NULL discards it. */
void udlink_receive_take(struct udlink_incoming *in, struct udlink_receive *receive);
int __must_check udlink_receive_look(struct udlink_transfer *transfer,
				     struct udlink_receive *receive);
void udlink_receive_match(struct udlink_incoming *in);
void udlink_receives_fail(struct udlink_stream *stream, int error);

/* Of a receive that has not matched. */
static inline void udlink_receive_unpost(struct udlink_transfer *transfer,
					 struct udlink_receive *receive)
{
	udlink_match_unpost(&transfer->match, &receive->posted);
	if (receive->source) {
		hlist_del(&receive->of_source);
		receive->source->peer.awaited--;
	}
}

/* request.c */
void udlink_request_arrival(struct udlink_incoming *in);
void udlink_request_revoke(struct udlink_request *request);
void udlink_requests_serve(struct udlink_transfer *transfer);

/* access.c; all but the last are for the host. */
/* @out is a request with access->send, whose terms are filled in. */
void udlink_access_start(struct udlink_access *access, struct udlink_outgoing *out);
/* Returns as udlink_outgoing_cancel() does. */
int udlink_access_cancel(struct udlink_access *access);
int __must_check udlink_exposed_add(struct udlink_transfer *transfer,
				    const struct udlink_exposure *exposure);
/* The exposure under @key, or NULL. */
static inline struct udlink_exposed *udlink_exposed_find(struct udlink_transfer *transfer, u64 key)
{
	return udlink_table_first(&transfer->keys, key, 0, struct udlink_exposed, by_key);
}

/* Afterwards nothing touches its memory. */
void udlink_exposed_remove(struct udlink_transfer *transfer, struct udlink_exposed *exposed);
void udlink_access_refused(struct udlink_stream *stream, u64 serial, int error);

/* arrival.c; the first is for the host. @packet is untrusted, and is not kept. */
void udlink_transfer_receive(struct udlink_transfer *transfer, u32 rail,
			     const struct udlink_wire_rail *source, const void *packet, u32 size);
int udlink_arrival(struct udlink_peer *peer, const struct udlink_wire_frame *frame);
/* The next message of the stream, a short one. Returns as udlink_reliable_ops.arrived() does. */
int __must_check udlink_arrive_whole(struct udlink_stream *stream,
				     const struct udlink_envelope *envelope, const void *data);

/*
 * direct.c, for a host that holds both endpoints. The stream is settled, and the message short
 * and not one to be answered. True: it is safe with its receiver. False: nothing was done.
 */
bool __must_check udlink_send_direct(struct udlink_stream *from, struct udlink_transfer *receiver,
				     const struct udlink_envelope *envelope, const void *data);

/* stream.c; the first two are for the host. */
/* Ends the handle. The stream goes on as a stranger's does, and its sends still finish. */
void udlink_stream_forget(struct udlink_stream *stream);
/* Whether to take another send when memory is short. One slow peer must not stop the rest. */
bool udlink_stream_modest(const struct udlink_stream *stream);
void udlink_stream_close(struct udlink_stream *stream, int error);
extern const struct udlink_reliable_ops udlink_stream_ops;
extern const struct udlink_mover_user_ops udlink_stream_mover_ops;

/* transfer.c, for the host. */
int __must_check udlink_transfer_init(struct udlink_transfer *transfer);
/* Before the first peer, if there may be local ones. So many of their packets can wait. */
void udlink_transfer_add_local(struct udlink_transfer *transfer, struct udlink_mover *mover, u32 depth);
/* The pager has served @buffer. */
void udlink_transfer_resume(struct udlink_buffer *buffer);
/* Returns when to call again, if nothing happens before. */
u64 udlink_transfer_progress(struct udlink_transfer *transfer);
/*
 * Completes every operation with @error, and takes no more. What was accepted goes on.
 * The host keeps up packets and progress until udlink_transfer_closed().
 */
void udlink_transfer_close(struct udlink_transfer *transfer, int error);
/* Gives up on what is left of a close. */
void udlink_transfer_abandon(struct udlink_transfer *transfer, int error);
/* After that, or after udlink_transfer_init() has failed. */
void udlink_transfer_destroy(struct udlink_transfer *transfer);

static inline bool udlink_transfer_closed(const struct udlink_transfer *transfer)
{
	return transfer->reliable.closing && !transfer->reliable.sessions;
}

#endif
