// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Very many MADs at once, on every kind of QP. */
#include "pair.h"

#define WINDOW 128
#define MAX_REQUESTS 16384

/* The server answers only when nothing more can come, so it sees any excess. */
TEST_F(pair, five_thousand_gets_never_exceed_the_window)
{
	const int total = 5000;
	struct held *held = calloc(WINDOW, sizeof(*held));
	long timeouts = port_counter(&self->near, "mad_timeouts");
	struct udlink_completion extra;

	for (int i = 0; i < total; i++)
		MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, i,
				 DEADLINE_MS / 2));
	for (int left = total; left > 0; left -= WINDOW) {
		int count = left < WINDOW ? left : WINDOW;

		for (int i = 0; i < count; i++)
			held[i] = hold(self);
		ASSERT_EQ(0, udlink_wait(self->server, &extra, 1, 1000));
		for (int i = 0; i < count; i++)
			answer(self, held[i]);
	}
	mad_reap(self->client, total, 0);
	EXPECT_EQ(timeouts, port_counter(&self->near, "mad_timeouts"));
}

TEST_F(pair, the_most_requests_allowed_expire_together_once_each)
{
	/* One request that never ends keeps the rest from starting early. */
	MUST(udlink_mad_window(self->client, 1));
	ask(self, MAX_REQUESTS);
	hold(self);
	for (int i = 0; i < MAX_REQUESTS - 1; i++)
		MUST(mad_request(self->client, self->agent, &self->to, METHOD_UNANSWERED, i, 1));
	EXPECT_EQ(-EAGAIN, mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 0, 1));

	MUST(udlink_agent_unregister(self->server, self->serving));
	MUST(udlink_mad_window(self->client, MAX_REQUESTS));
	mad_reap(self->client, MAX_REQUESTS - 1, -ETIMEDOUT);
	EXPECT_TRUE(stays_quiet(self->client));
}

TEST_F(pair, a_reader_that_stops_loses_arrivals_but_no_timeout)
{
	const int ring = 128, flood = 10 * ring, requests = 100;
	struct udlink_options options = options_for(&self->far);
	struct udlink_addr nowhere = self->near.addr;
	struct umad_packet unanswered = mad_make(TEST_CLASS + 1, METHOD_UNANSWERED, 0);
	struct tally expired = tally_new(requests);
	int arrivals = 0;

	udlink_close(self->server);
	options.cq_entries = ring;
	options.max_recvs = ring;
	self->server = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
	self->serving = agent_server(self->server, TEST_CLASS, variant->server_flags);
	if (variant->server_flags)
		self->to = endpoint_addr(self->server, &self->far);

	/* In steps, so that the adapter itself drops nothing. */
	for (int i = 1; i <= flood; i++) {
		MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, i, 0));
		if (i % ring == 0)
			ASSERT_TRUE(EVENTUALLY(endpoint_counter(self->server, "rx_packets") >= i));
	}
	for (int i = 0; i < requests; i++)
		MUST(udlink_mad_send(self->server, &(struct udlink_mad) {
			.to = &nowhere, .data = &unanswered, .len = sizeof(unanswered),
			.user_data = i, .agent = self->serving, .timeout_ms = 10,
		}));
	ASSERT_TRUE(EVENTUALLY(endpoint_counter(self->server, "mad_timeouts") == requests));
	EXPECT_EQ(flood - 2 * ring, endpoint_counter(self->server, "rx_dropped"));

	while (expired.left) {
		struct udlink_completion done = next_completion(self->server);

		arrivals += done.type == UDLINK_CQE_MAD;
		if (done.status == -ETIMEDOUT)
			tally_mark(&expired, done.user_data);
	}
	EXPECT_EQ(2 * ring, arrivals);
}

TEST_HARNESS_MAIN
