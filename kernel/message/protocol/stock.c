// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory: objects and buffers are reused, and a shortage is retried later. */
#include "internal.h"

#define UDLINK_STOCK_OBJECTS	1024
#define UDLINK_STOCK_BYTES	SZ_256K
#define UDLINK_SMALLEST_BUFFER	(2 * UDLINK_WIRE_TINY)
#define UDLINK_RETRY_DELAY	(2 * NSEC_PER_MSEC)

static_assert(UDLINK_SMALLEST_BUFFER << (UDLINK_BUFFER_STOCKS - 1) ==
	      UDLINK_WIRE_MAX_EAGER);

static void udlink_stock_init(struct udlink_stock *stock, u32 size, u32 bytes)
{
	stock->size = size;
	stock->keep = min_t(u32, UDLINK_STOCK_OBJECTS, bytes / size);
}

void udlink_stocks_init(struct udlink_proto *proto)
{
	u32 i, size;

	udlink_stock_init(&proto->frame_stock, sizeof(struct udlink_frame),
			  UDLINK_STOCK_BYTES);
	udlink_stock_init(&proto->outgoing_stock,
			  sizeof(struct udlink_outgoing), UDLINK_STOCK_BYTES);
	udlink_stock_init(&proto->incoming_stock,
			  sizeof(struct udlink_incoming), UDLINK_STOCK_BYTES);

	for (i = 0; i < UDLINK_BUFFER_STOCKS; i++) {
		size = UDLINK_SMALLEST_BUFFER << i;
		/* The longest short messages can fill a window each way. */
		udlink_stock_init(&proto->buffer_stocks[i], size,
				  size == UDLINK_WIRE_SHORT ?
				  2 * UDLINK_WIRE_SPAN * size :
				  UDLINK_STOCK_BYTES);
	}
}

static void udlink_stock_empty(struct udlink_proto *proto,
			       struct udlink_stock *stock)
{
	while (stock->count)
		udlink_host_free(proto, udlink_stock_get(proto, stock));
}

void udlink_stocks_destroy(struct udlink_proto *proto)
{
	u32 i;

	udlink_stock_empty(proto, &proto->frame_stock);
	udlink_stock_empty(proto, &proto->outgoing_stock);
	udlink_stock_empty(proto, &proto->incoming_stock);
	for (i = 0; i < UDLINK_BUFFER_STOCKS; i++)
		udlink_stock_empty(proto, &proto->buffer_stocks[i]);
}

void *udlink_proto_zalloc(struct udlink_proto *proto, size_t size)
{
	void *memory = udlink_host_alloc(proto, size);

	return memory ? memset(memory, 0, size) : NULL;
}

/* Something could not go on for lack of memory: have progress run again. */
void udlink_proto_retry(struct udlink_proto *proto)
{
	proto->retry_at = min_t(u64, proto->retry_at,
				proto->now + UDLINK_RETRY_DELAY);
}

/* The object is not cleared. */
void *udlink_stock_get(struct udlink_proto *proto, struct udlink_stock *stock)
{
	void **object = stock->first;

	if (!object)
		return udlink_host_alloc(proto, stock->size);
	stock->first = *object;
	stock->count--;
	return object;
}

void udlink_stock_put(struct udlink_proto *proto, struct udlink_stock *stock,
		      void *object)
{
	if (stock->count >= stock->keep) {
		udlink_host_free(proto, object);
		return;
	}
	*(void **)object = stock->first;
	stock->first = object;
	stock->count++;
}

/* The stock of the smallest buffers that hold @length bytes. */
struct udlink_stock *udlink_stock_for(struct udlink_proto *proto, u32 length)
{
	struct udlink_stock *stock = proto->buffer_stocks;

	while (stock->size < length)
		stock++;
	return stock;
}
