// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Ports, settings and addresses, against the module.
#include <cstring>

#include <arpa/inet.h>

#include "rig.hpp"

namespace udlink::test {
namespace {

std::string default_device()
{
    return DatagramEndpoint().port().ibdev;
}

// The source address of a datagram, as its receiver sees it.
Address seen_by(DatagramEndpoint &receiver, DatagramEndpoint &sender)
{
    EXPECT_TRUE(sender.send(sender.resolve(to_string(receiver.address())), {}));
    return next(receiver).peer;
}

TEST(Ports, the_list_agrees_with_sysfs)
{
    ASSERT_EQ(1, udlink_list_ports(nullptr, 0));
    const PortInfo port = ports().front();
    EXPECT_EQ(first_line("/sys/class/udlink/udlink0/ibdev"), port.ibdev);
    EXPECT_EQ(1U, port.port);
    EXPECT_EQ(4096U, port.mtu);
    EXPECT_EQ(UDLINK_LINK_ETHERNET, port.link_layer);
    EXPECT_EQ(UDLINK_PORT_ACTIVE | UDLINK_PORT_HAS_QP1, port.flags);
    EXPECT_EQ(UDLINK_MAY_SEND | UDLINK_MAY_QUERY | UDLINK_MAY_MANAGE, udlink_port_rights(&port));
}

TEST(Ports, counters_follow_endpoints)
{
    const PortInfo port = find_port();
    ASSERT_TRUE(eventually([&] { return !value_of(counters(port), "endpoints"); }));
    const DatagramEndpoint endpoint;
    EXPECT_EQ(1U, value_of(counters(port), "endpoints"));
    EXPECT_EQ(counters(port).size(), udlink_port_counters(&port, nullptr, 0));
}

TEST(Settings, have_their_defaults_when_unset_or_empty)
{
    const Variable poll("UDLINK_POLL", ""), device("UDLINK_DEVICE", "");
    const udlink_endpoint_info info = DatagramEndpoint().info();
    EXPECT_EQ(50U, info.poll_us);
    EXPECT_EQ(UDLINK_DEFAULT_QKEY, info.qkey);
    EXPECT_EQ(0xffffU, info.pkey);
    EXPECT_EQ(0U, info.sl);
    EXPECT_EQ(0U, info.tclass);
    EXPECT_EQ(1U, info.rails);
}

TEST(Settings, options_win_over_variables)
{
    const Variable variables[] = {{"UDLINK_POLL", "bad"},   {"UDLINK_SL", "bad"},
                                  {"UDLINK_TCLASS", "bad"}, {"UDLINK_PKEY", "bad"},
                                  {"UDLINK_DEVICE", "bad"}, {"UDLINK_GID_INDEX", "bad"},
                                  {"UDLINK_RAILS", "bad"}};
    Options options;
    options.device = "rxe0:1";
    options.poll_us = 7;
    options.sl = 2;
    options.tclass = 8;
    options.pkey = 0xffff;
    options.gid_index = 1;
    const MessageEndpoint endpoint(options);
    EXPECT_EQ(7U, endpoint.info().poll_us);
    EXPECT_EQ(2U, endpoint.info().sl);
    EXPECT_EQ(8U, endpoint.info().tclass);
    EXPECT_EQ(1, endpoint.port().gid_index);
}

TEST(Settings, sysfs_caps_the_poll_time)
{
    const Variable poll("UDLINK_POLL", "5000");
    DatagramEndpoint endpoint;
    EXPECT_EQ(1000U, endpoint.info().poll_us);
    const Tunable cap("poll_max_us", 9000);
    EXPECT_EQ(5000U, endpoint.info().poll_us);
    endpoint.set_poll(3us);
    EXPECT_EQ(3U, endpoint.info().poll_us);
    EXPECT_THROW(endpoint.set_poll(-1us), Error);
}

TEST(Settings, the_poll_time_decides_whether_a_wait_spins)
{
    const Tunable cap("poll_max_us", 10'000'000);
    for (const bool spins : {false, true}) {
        const Variable poll("UDLINK_POLL", spins ? "10000000" : "0");
        DatagramEndpoint endpoint(without_events());
        const auto polls = [&] { return value_of(endpoint.counters(), "cq_polls"); };
        Completion done;
        Caller caller = waiter(endpoint, done);
        if (spins)
            EXPECT_TRUE(eventually([&] { return polls() > 100; }));
        else
            EXPECT_TRUE(caller.sleeps() && polls() < 20) << polls();
        endpoint.wake();
        EXPECT_EQ(1, caller.result());
    }
}

TEST(Settings, the_gid_index_is_the_source_of_datagrams)
{
    for (const std::string index : {"1", "2"}) {
        const Variable variable("UDLINK_GID_INDEX", index);
        DatagramEndpoint sender, receiver;
        uint8_t gid[16];
        inet_pton(AF_INET6, first_line("/sys/class/infiniband/rxe0/ports/1/gids/" + index).c_str(),
                  gid);
        EXPECT_EQ(0, std::memcmp(gid, seen_by(receiver, sender).gid, sizeof(gid))) << index;
    }
    const Variable variable("UDLINK_GID_INDEX", "200");
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_DATAGRAM), EADDRNOTAVAIL, "no GID at index 200"));
}

TEST(Settings, the_traffic_class_reaches_the_receiver)
{
    DatagramEndpoint receiver;
    const Variable variable("UDLINK_TCLASS", "0x20");
    DatagramEndpoint sender;
    EXPECT_EQ(0x20, seen_by(receiver, sender).traffic_class);
}

TEST(Settings, a_variable_limits_rc_qps)
{
    const Variable few("UDLINK_RC_QPS", "3");
    EXPECT_EQ(3U, MessageEndpoint().configure().rc_qps);
    const Variable none("UDLINK_RC_QPS", "0");
    EXPECT_EQ(UDLINK_MSG_NO_RC, MessageEndpoint().configure().rc_qps);
}

TEST(Settings, what_the_port_lacks_is_named)
{
    Options options;
    options.sq_entries = 3;
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MAD, &options), EINVAL, "a power of two"));
    const Variable pkey("UDLINK_PKEY", "0x8012");
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_DATAGRAM), ENOKEY, "rxe0:1 has no P_Key 0x8012"));
    for (const char *name : {"rxe", "rxe0:2", "rxe0:"}) {
        const Variable device("UDLINK_DEVICE", name);
        EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MAD), ENODEV, "DEVICE[:PORT] from rxe0:1"));
    }
}

TEST(Addresses, targets_resolve_and_print_back)
{
    const DatagramEndpoint endpoint;
    const std::string whole =
        "192.0.2.9,qpn=17,qkey=0x1234,pkey=0x8001,sl=3,tclass=4,flow=0x5,hops=6,rate=7";
    EXPECT_EQ(whole, to_string(endpoint.resolve(whole)));
    EXPECT_EQ("192.0.2.1", to_string(endpoint.resolve("node1")));
    EXPECT_EQ("2001:db8::1,qpn=16", to_string(endpoint.resolve("node1-ip6,qpn=0x10")));
    EXPECT_EQ("fe80::1", to_string(endpoint.resolve("fe80::1%eth0")));
    EXPECT_EQ("192.0.2.2", to_string(endpoint.resolve("0000:0000:0000:0000:0000:ffff:c000:0202")));
}

TEST(Addresses, a_bad_target_is_explained)
{
    const DatagramEndpoint endpoint;
    Address address{};
    const auto resolve = [&](const char *text) {
        return udlink_resolve(endpoint.get(), text, &address);
    };
    for (const char *text : {"", "7", "10.1", "0x7f000001", "1.2.3.4.5", "::g", "a b"})
        EXPECT_TRUE(fails(resolve(text), EINVAL, "is no target")) << text;
    for (const char *text : {"lid:", "lid:0", "lid:49152", "lid:-1"})
        EXPECT_TRUE(fails(resolve(text), EINVAL, "is no unicast LID")) << text;
    for (const char *text : {"::1,", "::1,qpn", "::1,what=1", "::1,qpn=1=2"})
        EXPECT_TRUE(fails(resolve(text), EINVAL, "is no part of an address")) << text;
    EXPECT_TRUE(fails(resolve("::1,sl=16"), EINVAL, "give 0 to 15"));
    EXPECT_TRUE(fails(resolve("lid:3"), EAFNOSUPPORT, "an Ethernet port, which has no LIDs"));
    EXPECT_TRUE(fails(resolve("absent.invalid"), ENXIO, "cannot resolve 'absent.invalid'"));
    EXPECT_EQ("::", to_string(address));
}

TEST(InfiniBand, the_device_variable_chooses_the_port)
{
    EXPECT_EQ("vhca0", default_device());
    const Variable device("UDLINK_DEVICE", "vhca2:1");
    EXPECT_EQ("vhca2", default_device());
    EXPECT_STREQ("vhca2", find_port().ibdev);
}

TEST(InfiniBand, the_default_port_is_an_active_one)
{
    const auto set_down = [](bool down) {
        std::ofstream("/sys/kernel/debug/vhca/vhca0/link_down") << down;
        return eventually([&] { return !(find_port("vhca0").flags & UDLINK_PORT_ACTIVE) == down; });
    };
    ASSERT_TRUE(set_down(true));
    EXPECT_EQ("vhca1", default_device());
    ASSERT_TRUE(set_down(false));
}

TEST(InfiniBand, the_service_level_reaches_the_receiver)
{
    Options far;
    far.device = "vhca1";
    DatagramEndpoint receiver(far);
    const Variable variable("UDLINK_SL", "5");
    DatagramEndpoint sender;
    const Address source = seen_by(receiver, sender);
    EXPECT_EQ(5, source.sl);
    EXPECT_EQ(sender.port().lid, source.lid);
}

TEST(InfiniBand, the_pkey_variable_chooses_the_partition)
{
    const Variable variable("UDLINK_PKEY", "0x8012");
    DatagramEndpoint sender, receiver;
    EXPECT_EQ(0x8012, receiver.address().pkey);
    EXPECT_EQ(sender.port().qpn, seen_by(receiver, sender).qpn);
}

TEST(InfiniBand, the_rails_variable_gives_messages_several_ports)
{
    const Variable rails("UDLINK_RAILS", "vhca3,vhca1:1");
    const MessageEndpoint endpoint;
    EXPECT_EQ(2U, endpoint.info().rails);
    EXPECT_STREQ("vhca3", endpoint.port(0).ibdev);
    EXPECT_STREQ("vhca1", endpoint.port(1).ibdev);
    EXPECT_THROW((void)endpoint.port(2), Error);
    EXPECT_EQ("vhca0", default_device());
}

TEST(InfiniBand, targets_are_lids_and_not_ip_addresses)
{
    const DatagramEndpoint endpoint;
    EXPECT_EQ("lid:16,gid=fe80::2,qpn=9",
              to_string(endpoint.resolve("lid:0x10,gid=fe80::2,qpn=9")));
    Address address;
    for (const char *text : {"192.0.2.1", "2001:db8::1", "node1"})
        EXPECT_TRUE(fails(udlink_resolve(endpoint.get(), text, &address), EAFNOSUPPORT,
                          "give a GID or lid:N"));
}

} // namespace
} // namespace udlink::test
