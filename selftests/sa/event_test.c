// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Events from the OpenSM that sa.sh starts on vhca0. The last test replaces it. */
#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <poll.h>
#include <udlink_sa.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define SERVICE_EVENTS (UDLINK_SA_PORT_IN_SERVICE | UDLINK_SA_PORT_OUT_OF_SERVICE)
#define CAPABILITY_IS_SM 2
#define OPENSM_DEFAULT_KEY 1

static struct udlink_subscription *subscribe(uint32_t events)
{
	struct udlink_subscription *subscription;

	/* A slow manager may miss the library's three seconds. */
	if (!EVENTUALLY(!udlink_sa_subscribe("vhca1", events, &subscription)))
		FAIL("%s", udlink_last_error());
	return subscription;
}

/* As an event loop would wait. Other kinds of event are passed over. */
static struct udlink_sa_event next_event(struct udlink_subscription *subscription, uint32_t type)
{
	struct pollfd watch = { .fd = udlink_subscription_fd(subscription), .events = POLLIN };
	struct udlink_sa_event event;

	do {
		REQUIRE(MUST(poll(&watch, 1, DEADLINE_MS)));
	} while (!MUST(udlink_subscription_wait(subscription, &event, 0)) || event.type != type);
	return event;
}

static size_t subscriptions_held(void)
{
	struct udlink_sa_query query = {
		.attribute = UMAD_SA_ATTR_INFORM_INFO_REC, .sm_key = OPENSM_DEFAULT_KEY,
	};
	struct udlink_sa_table *table;
	struct udlink_sa *sa;

	MUST(udlink_sa_open("vhca1", &sa));
	MUST(udlink_sa_set_timeout(sa, DEADLINE_MS, 0));
	MUST(udlink_sa_get_table(sa, &query, &table));
	udlink_sa_close(sa);
	return table->count;
}

/* Pulls vhca3's cable and puts it back. Each subscriber must hear of both. */
static void replug(struct udlink_subscription *const *subscriptions, size_t count)
{
	struct test_port port = port_find_named("vhca3");

	REQUIRE(!shell("vhca-console 'Unlink \"host3\"'"));
	for (size_t i = 0; i < count; i++)
		REQUIRE(!memcmp(next_event(subscriptions[i], UDLINK_SA_PORT_OUT_OF_SERVICE).gid,
				port.info.gid, sizeof(port.info.gid)));
	REQUIRE(!shell("vhca-console 'ReLink \"host3\"'"));
	for (size_t i = 0; i < count; i++)
		REQUIRE(!memcmp(next_event(subscriptions[i], UDLINK_SA_PORT_IN_SERVICE).gid,
				port.info.gid, sizeof(port.info.gid)));
}

TEST(two_subscribers_on_a_port_each_hear_and_can_leave)
{
	struct udlink_subscription *both[] = { subscribe(SERVICE_EVENTS), subscribe(SERVICE_EVENTS) };

	EXPECT_EQ(4, subscriptions_held());
	replug(both, 2);
	udlink_sa_unsubscribe(both[0]);
	/* Leaving waits only a second for the manager, which may answer a query first. */
	EXPECT_TRUE(EVENTUALLY(subscriptions_held() == 2));
	udlink_sa_unsubscribe(both[1]);
	EXPECT_TRUE(EVENTUALLY(subscriptions_held() == 0));
}

static void subscribe_and_stay(void *arg)
{
	subscribe(SERVICE_EVENTS);
	pause();
}

TEST(a_subscriber_that_is_killed_leaves_no_record)
{
	pid_t child = child_start(subscribe_and_stay, NULL);

	ASSERT_TRUE(EVENTUALLY(subscriptions_held() == 2));
	child_kill(child);
	EXPECT_TRUE(EVENTUALLY(subscriptions_held() == 0));
}

TEST(a_new_capability_is_reported)
{
	struct udlink_subscription *subscription = subscribe(UDLINK_SA_CAPABILITY_CHANGE);
	struct test_port port = port_find_named("vhca3");
	struct udlink_sa_event event;

	MUST(open("/dev/infiniband/issm3", O_RDONLY));
	event = next_event(subscription, UDLINK_SA_CAPABILITY_CHANGE);
	EXPECT_EQ(port.info.lid, event.lid);
	EXPECT_EQ(0, memcmp(port.info.gid, event.gid, sizeof(event.gid)));
	EXPECT_TRUE(event.capability_mask & CAPABILITY_IS_SM);
	udlink_sa_unsubscribe(subscription);
}

TEST(a_restarted_manager_and_then_another_get_the_subscription_again)
{
	struct udlink_subscription *subscription = subscribe(SERVICE_EVENTS);

	REQUIRE(!shell("vhca sm-stop && vhca sm-start"));
	EXPECT_EQ(port_find_named("vhca0").info.lid, next_event(subscription, UDLINK_SA_RENEWED).lid);
	EXPECT_EQ(2, subscriptions_held());

	REQUIRE(!shell("vhca sm-stop && vhca sm-start vhca2"));
	while (next_event(subscription, UDLINK_SA_RENEWED).lid != port_find_named("vhca2").info.lid)
		;
	replug(&subscription, 1);
	udlink_sa_unsubscribe(subscription);
}

TEST_HARNESS_MAIN
