// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RoCE: routes, neighbours, source GIDs and the MTU. No other node is on the link. */
#include <sys/socket.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define DESTINATIONS "/sys/kernel/debug/udlink/udlink%u/destinations"
#define SOME_QPN 99

FIXTURE(route) {
	struct test_port port;
	struct udlink_endpoint *sender, *receiver;
	/* The receiver, over this family. */
	struct udlink_addr to;
};

FIXTURE_VARIANT(route) {
	int family;
	const char *unrouted;
	/* A second network on eth0: this node there, and a neighbour. */
	const char *second_prefix, *second_own, *second_neighbour;
};

FIXTURE_VARIANT_ADD(route, ipv4) {
	AF_INET, "203.0.113.1", "198.51.100.1/24", "198.51.100.1", "198.51.100.2"
};

FIXTURE_VARIANT_ADD(route, ipv6) {
	AF_INET6, "2001:db8:9::1", "2001:db8:1::1/64", "2001:db8:1::1", "2001:db8:1::2"
};

FIXTURE_SETUP(route)
{
	self->port = port_find(NEAR);
	self->sender = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	self->receiver = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	self->to = addr_of_node(this_node(), variant->family);
	self->to.qpn = endpoint_addr(self->receiver, &self->port).qpn;
}

FIXTURE_TEARDOWN(route)
{
}

static int send_to_ip(FIXTURE_DATA(route) *self, const char *ip)
{
	struct udlink_addr to = addr_of_ip(ip);

	to.qpn = SOME_QPN;
	return dgram_status(self->sender, &to, 8);
}

static void neighbour_set(const char *ip, const char *mac)
{
	REQUIRE(!shell("ip neighbour replace %s lladdr %s dev eth0", ip, mac));
}

/* The cached AH that has this MAC, from its line's start, or NULL. */
static const char *ah_with_mac(const struct test_port *port, const char *mac)
{
	const char *text = file_text(DESTINATIONS, port->info.index), *at = strstr(text, mac);

	while (at && at > text && at[-1] != '\n')
		at--;
	return at;
}

/* Adds the second network, and returns the index of its GID. */
static int second_network_add(FIXTURE_DATA(route) *self, const FIXTURE_VARIANT(route) *variant)
{
	struct udlink_addr own = addr_of_ip(variant->second_own);

	/* Without nodad, no route has it as its source until a worker has run. */
	REQUIRE(!shell("ip address add %s dev eth0 %s", variant->second_prefix,
		       variant->family == AF_INET6 ? "nodad" : ""));
	await_event(self->sender, UDLINK_EVENT_ADDRESS_CHANGE);
	return MUST(gid_index_of(&self->port, &own));
}

static void second_network_remove(FIXTURE_DATA(route) *self, const FIXTURE_VARIANT(route) *variant)
{
	struct udlink_addr own = addr_of_ip(variant->second_own);

	REQUIRE(!shell("ip address delete %s dev eth0", variant->second_prefix));
	await_event(self->sender, UDLINK_EVENT_ADDRESS_CHANGE);
	REQUIRE(EVENTUALLY(gid_index_of(&self->port, &own) < 0));
}

TEST_F(route, the_default_source_is_not_the_link_local_gid)
{
	struct udlink_addr peer;

	ASSERT_EQ(0, strncmp("fe80", file_text("/sys/class/infiniband/rxe0/ports/1/gids/0"), 4));
	ASSERT_EQ(0, dgram_status(self->sender, &self->to, 8));
	peer = next_completion(self->receiver).peer;
	EXPECT_EQ(0, memcmp(self->to.gid, peer.gid, sizeof(peer.gid)));
}

TEST_F(route, the_ah_follows_the_route_and_a_new_mac)
{
	static const char first[] = "02:00:00:00:0a:01", second[] = "02:00:00:00:0a:02";
	int index = second_network_add(self, variant);

	neighbour_set(variant->second_neighbour, first);
	EXPECT_EQ(0, send_to_ip(self, variant->second_neighbour));
	EXPECT_EQ(index, text_field(ah_with_mac(&self->port, first) ?: "", "sgid_index"));

	neighbour_set(variant->second_neighbour, second);
	EXPECT_TRUE(EVENTUALLY(!ah_with_mac(&self->port, first)));
	EXPECT_EQ(0, send_to_ip(self, variant->second_neighbour));
	EXPECT_NE(NULL, ah_with_mac(&self->port, second));

	second_network_remove(self, variant);
	EXPECT_EQ(-ENETUNREACH, send_to_ip(self, variant->second_neighbour));
}

TEST_F(route, a_peer_behind_a_gateway_gets_the_gateways_mac)
{
	static const char first[] = "02:00:00:00:0b:01", second[] = "02:00:00:00:0b:02";

	second_network_add(self, variant);
	neighbour_set(variant->second_neighbour, first);
	REQUIRE(!shell("ip route add %s via %s", variant->unrouted, variant->second_neighbour));
	EXPECT_EQ(0, send_to_ip(self, variant->unrouted));
	EXPECT_NE(NULL, ah_with_mac(&self->port, first));

	neighbour_set(variant->second_neighbour, second);
	EXPECT_EQ(0, send_to_ip(self, variant->unrouted));
	EXPECT_NE(NULL, ah_with_mac(&self->port, second));
	REQUIRE(!shell("ip route delete %s", variant->unrouted));
	second_network_remove(self, variant);
}

TEST_F(route, a_chosen_source_is_used_while_it_exists)
{
	struct udlink_addr own = addr_of_ip(variant->second_own), peer;

	self->to.flags |= UDLINK_ADDR_GID_INDEX;
	self->to.gid_index = second_network_add(self, variant);
	EXPECT_EQ(0, dgram_status(self->sender, &self->to, 8));
	peer = next_completion(self->receiver).peer;
	EXPECT_EQ(0, memcmp(own.gid, peer.gid, sizeof(peer.gid)));

	second_network_remove(self, variant);
	EXPECT_EQ(-EADDRNOTAVAIL, dgram_status(self->sender, &self->to, 8));
}

static int send_while_the_source_goes(FIXTURE_DATA(route) *self,
				      const FIXTURE_VARIANT(route) *variant)
{
	struct udlink_addr silent = addr_of_ip(variant->second_neighbour);

	shell("ip neighbour delete %s dev eth0 2>/dev/null", variant->second_neighbour);
	silent.qpn = SOME_QPN;
	silent.flags |= UDLINK_ADDR_GID_INDEX;
	silent.gid_index = second_network_add(self, variant);
	MUST(udlink_dgram_send(self->receiver, &silent, "", 1, 0, 0));
	second_network_remove(self, variant);
	/* ib_core looks again only when it hears of a neighbour. */
	neighbour_set(variant->second_neighbour, "02:00:00:00:0d:01");
	return next_completion(self->receiver).status;
}

TEST_F(route, a_source_that_goes_during_a_lookup_is_blamed)
{
	int status;

	/* In a stall the lookup can give up first. */
	EXPECT_TRUE(EVENTUALLY((status = send_while_the_source_goes(self, variant)) != -EHOSTUNREACH));
	EXPECT_EQ(-EADDRNOTAVAIL, status);
}

TEST_F(route, an_address_that_cannot_work_gets_its_errno_and_spares_the_qp)
{
	struct udlink_addr other = addr_of_node(1, AF_INET + AF_INET6 - variant->family);
	struct udlink_addr mixed = self->to, empty = { .qpn = SOME_QPN };
	long recoveries = port_counter(&self->port, "qp_recoveries");

	mixed.flags |= UDLINK_ADDR_GID_INDEX;
	mixed.gid_index = MUST(gid_index_of(&self->port, &other));
	EXPECT_EQ(-EADDRNOTAVAIL, dgram_status(self->sender, &mixed, 8));
	EXPECT_EQ(-EINVAL, dgram_status(self->sender, &empty, 8));
	EXPECT_EQ(-ENETUNREACH, send_to_ip(self, variant->unrouted));
	EXPECT_EQ(0, dgram_status(self->sender, &self->to, 8));
	EXPECT_EQ(recoveries, port_counter(&self->port, "qp_recoveries"));
}

TEST_F(route, a_silent_neighbour_delays_no_other_and_can_be_given_up)
{
	struct udlink_addr silent = addr_of_node(99, variant->family);
	struct udlink_addr fresh = addr_variant(self->to, getpid());
	struct udlink_completion done;

	silent.qpn = SOME_QPN;
	for (int i = 1; i <= 2; i++)
		MUST(udlink_dgram_send(self->sender, &silent, "", 1, 0, i));
	EXPECT_EQ(0, dgram_status(self->sender, &fresh, 8));

	MUST(udlink_cancel(self->sender, 1, UDLINK_SILENT, 0));
	done = next_completion(self->sender);
	EXPECT_EQ(1, done.user_data);
	EXPECT_EQ(-ECANCELED, done.status);

	done = next_completion(self->sender);
	EXPECT_EQ(2, done.user_data);
	EXPECT_EQ(-EHOSTUNREACH, done.status);
	EXPECT_EQ(0, memcmp(silent.gid, done.peer.gid, sizeof(silent.gid)));
}

TEST_F(route, pending_misses_are_capped_for_each_endpoint)
{
	struct udlink_addr silent = addr_of_node(98, variant->family);
	struct udlink_addr fresh = addr_variant(self->to, getpid());

	REQUIRE(EVENTUALLY(!port_counter(&self->port, "dest_in_use")));
	silent.qpn = SOME_QPN;
	for (int i = 0; i < 300; i++) {
		struct udlink_addr to = addr_variant(silent, i);

		MUST(udlink_dgram_send(self->sender, &to, "", 1, UDLINK_MORE, i));
	}
	MUST(udlink_flush(self->sender));
	EXPECT_GE(128, port_counter(&self->port, "dest_in_use"));
	EXPECT_LT(0, port_counter(&self->port, "dest_in_use"));
	EXPECT_EQ(0, dgram_status(self->receiver, &fresh, 8));
}

/* IPv6 only: with no IPv4 route, Linux takes the destination to be on the link. */
TEST(a_failed_send_names_its_peer_and_the_qp_recovers)
{
	static const char unrouted[] = "2001:db8:8::1";
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *sender = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *receiver = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = endpoint_addr(receiver, &port);
	struct udlink_addr own = endpoint_addr(sender, &port);
	struct udlink_addr lost = addr_of_ip(unrouted);
	long recoveries = port_counter(&port, "qp_recoveries");
	struct udlink_completion done;

	/* With both destinations cached, the two sends below leave in one chain. */
	EXPECT_EQ(0, dgram_status(sender, &to, 8));
	EXPECT_EQ(UDLINK_CQE_DGRAM, next_completion(receiver).type);
	/* The AH outlives the route, so it is the adapter that finds none. */
	REQUIRE(!shell("ip route add %s dev eth0", unrouted));
	neighbour_set(unrouted, "02:00:00:00:0c:01");
	lost.qpn = SOME_QPN;
	EXPECT_EQ(0, dgram_status(sender, &lost, 8));
	REQUIRE(!shell("ip route add unreachable %1$s metric 1 && ip route delete %1$s dev eth0",
		       unrouted));
	MUST(udlink_dgram_send(sender, &lost, "", 1, UDLINK_MORE, 1));
	MUST(udlink_dgram_send(sender, &to, "", 1, 0, 2));

	done = next_completion(sender);
	EXPECT_EQ(1, done.user_data);
	EXPECT_EQ(-EIO, done.status);
	EXPECT_TRUE(done.flags & UDLINK_CQE_WC_ERROR);
	EXPECT_NE(0, done.wc_status);
	EXPECT_EQ(0, memcmp(lost.gid, done.peer.gid, sizeof(lost.gid)));
	REQUIRE(!shell("ip route delete unreachable %s", unrouted));

	/* The send behind it was innocent. */
	ASSERT_EQ(0, next_completion(sender).status);
	EXPECT_EQ(UDLINK_CQE_DGRAM, next_completion(receiver).type);
	EXPECT_TRUE(EVENTUALLY(port_counter(&port, "qp_recoveries") > recoveries));
	EXPECT_EQ(0, dgram_status(receiver, &own, 8));
	EXPECT_EQ(UDLINK_CQE_DGRAM, next_completion(sender).type);
}

/* Soft-RoCE calls this send flushed, though the members on this node have had it. */
TEST(a_send_that_fails_half_way_is_not_repeated)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *sender = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *member = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr group;

	MUST(udlink_group_join(member, "239.1.2.3", 0, &group));
	MUST(udlink_group_join(sender, "239.1.2.3", UDLINK_GROUP_SEND_ONLY, &group));
	REQUIRE(!shell("tc qdisc add dev eth0 root pfifo limit 0"));
	EXPECT_EQ(-EIO, dgram_status(sender, &group, 8));
	REQUIRE(!shell("tc qdisc delete dev eth0 root"));

	EXPECT_EQ(0, dgram_status(sender, &group, 16));
	EXPECT_EQ(8, next_completion(member).len);
	EXPECT_EQ(16, next_completion(member).len);
}

TEST(the_limit_follows_the_mtu_both_ways)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &port);

	REQUIRE(!shell("ip link set eth0 mtu 1500"));
	await_event(endpoint, UDLINK_EVENT_ADDRESS_CHANGE);
	EXPECT_EQ(-EMSGSIZE, dgram_status(endpoint, &own, 1025));
	dgram_round_trip(endpoint, &own, 1024);

	endpoint = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	own = endpoint_addr(endpoint, &port);
	REQUIRE(!shell("ip link set eth0 mtu 4200"));
	await_event(endpoint, UDLINK_EVENT_ADDRESS_CHANGE);
	dgram_round_trip(endpoint, &own, 4096);
}

TEST(what_ib_mad_cannot_do_here_is_refused)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_MAD);
	struct udlink_addr ipv4 = addr_of_node(this_node(), AF_INET);
	struct udlink_agent_attr smi = { .flags = UDLINK_AGENT_SMI };
	struct udlink_mad mad = {
		.to = &ipv4,
		.data = mad_make_long(UMAD_METHOD_SET, 0, UDLINK_MAD_SIZE),
		.len = UDLINK_MAD_SIZE,
		.agent = agent_server(endpoint, TEST_RMPP_CLASS, UDLINK_AGENT_USER_RMPP),
		.timeout_ms = DEADLINE_MS,
		.flags = UDLINK_CHECKED,
	};

	EXPECT_EQ(-EPROTONOSUPPORT, udlink_mad_send(endpoint, &mad));
	EXPECT_EQ(-EPROTONOSUPPORT, udlink_agent_register(endpoint, &smi));
}

TEST_HARNESS_MAIN
