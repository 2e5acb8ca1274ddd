// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Datagrams and MADs, and the batches that carry them.
#include <array>
#include <csignal>
#include <cstring>
#include <set>

#include "rig.hpp"

namespace udlink::test {
namespace {

struct Datagrams : testing::Test {
    DatagramEndpoint sender{without_events()};
    DatagramEndpoint receiver{without_events()};
    const Address to = receiver.address();

    uint64_t count(const char *name) const { return value_of(sender.counters(), name); }
};

TEST_F(Datagrams, go_and_come_back_at_any_size)
{
    for (const size_t size : {0, 1, 64, 65, 4096}) {
        const std::string text = pattern(size);
        ASSERT_TRUE(sender.send(to, bytes_of(text), 0, 42));
        const Completion sent = next(sender);
        EXPECT_EQ(UDLINK_OP_DGRAM_SEND, sent.type);
        EXPECT_EQ(42U, sent.user_data);
        EXPECT_EQ(size, sent.len);

        const Completion arrived = next(receiver);
        ASSERT_TRUE(receiver.reply(arrived, payload(arrived), UDLINK_SILENT));
        EXPECT_EQ(text, text_of(next(sender)));
    }
}

TEST_F(Datagrams, a_batch_takes_one_system_call)
{
    constexpr uint64_t batch = 50;
    for (uint64_t i = 0; i < batch; i++)
        ASSERT_TRUE(sender.send(to, bytes_of(i), UDLINK_MORE, i));
    EXPECT_EQ(0U, count("submissions"));
    sender.flush();
    sender.flush();
    EXPECT_EQ(1U, count("enters"));
    EXPECT_EQ(batch, count("submissions"));

    // Each of a batch's payloads is there until the next reaping call.
    std::array<Completion, 16> space;
    for (uint64_t expected = 0; expected < batch;) {
        const auto arrived = receiver.wait(space, patience);
        ASSERT_FALSE(arrived.empty());
        for (const Completion &each : arrived)
            EXPECT_TRUE(std::ranges::equal(bytes_of(expected++), payload(each)));
    }
}

TEST_F(Datagrams, ready_completions_take_no_system_call)
{
    sender.wake();
    Completion done;
    EXPECT_EQ(1U, sender.poll({&done, 1}).size());
    EXPECT_EQ(0U, count("enters"));
}

TEST_F(Datagrams, a_full_endpoint_refuses_until_it_is_reaped)
{
    Options options = without_events();
    options.sq_entries = options.cq_entries = 2;
    options.max_sends = 4;
    DatagramEndpoint small(options);

    uint64_t accepted = 0;
    while (small.send(to, {}, UDLINK_MORE, accepted))
        ASSERT_LE(++accepted, options.max_sends + options.cq_entries);
    EXPECT_TRUE(fails(-EAGAIN, EAGAIN, "reap completions"));
    for (uint64_t i = 0; i < accepted; i++) {
        const Completion done = next(small);
        EXPECT_EQ(0, done.status);
        EXPECT_EQ(i, done.user_data);
    }
    EXPECT_TRUE(small.send(to, {}));
}

TEST_F(Datagrams, a_refusal_leaves_the_endpoint_working)
{
    const std::string text = pattern(UDLINK_MAX_MTU + 1);
    const auto send = [&](const Address *address, size_t len) {
        return udlink_dgram_send(sender.get(), address, text.data(), len, 0, 0);
    };
    EXPECT_TRUE(fails(send(&to, text.size()), EMSGSIZE, "cannot send a datagram"));
    EXPECT_TRUE(fails(send(nullptr, 1), EINVAL, "cannot send a datagram"));
    EXPECT_TRUE(fails(udlink_mad_window(sender.get(), 1), EOPNOTSUPP, "of the service"));
    EXPECT_TRUE(fails(udlink_agent_register(sender.get(), nullptr), EOPNOTSUPP, "MAD endpoint"));

    Address management = to;
    management.qpn = 1;
    ASSERT_TRUE(sender.send(management, {}, UDLINK_SILENT, 9));
    const Completion refused = next(sender);
    EXPECT_EQ(-EPERM, refused.status);
    EXPECT_EQ(9U, refused.user_data);
    EXPECT_THROW((void)sender.reply(refused, {}), Error);

    EXPECT_EQ(0, send(&to, 3));
    EXPECT_EQ(3U, next(receiver).len);
}

TEST_F(Datagrams, closing_sends_what_was_queued)
{
    ASSERT_TRUE(DatagramEndpoint().send(to, bytes_of(pattern(9)), UDLINK_MORE | UDLINK_SILENT));
    EXPECT_EQ(pattern(9), text_of(next(receiver)));
}

TEST_F(Datagrams, a_peek_leaves_the_completion)
{
    EXPECT_FALSE(receiver.peek());
    ASSERT_TRUE(sender.send(to, bytes_of(pattern(5))));
    ASSERT_TRUE(eventually([&] { return receiver.peek().has_value(); }));
    EXPECT_EQ(pattern(5), text_of(receiver.peek().value_or(Completion{})));
    EXPECT_EQ(pattern(5), text_of(next(receiver)));
    EXPECT_FALSE(receiver.peek());
}

struct Mads : testing::Test {
    MadEndpoint client{without_events()};
    MadEndpoint server{without_events()};
    const uint32_t agent = client.register_agent();
    const uint32_t served = server.register_agent(test_server);
    const Address to = client.resolve(own_ipv6);
    umad_packet reply{};

    Caller call(size_t room = UDLINK_MAD_SIZE)
    {
        return Caller([this, room] {
            const umad_packet get = get_request(test_class);
            udlink_mad request{};
            request.to = &to;
            request.data = &get;
            request.len = sizeof(get);
            request.timeout_ms = std::chrono::milliseconds(patience).count();
            return udlink_mad_call(client.get(), &request, &reply, room);
        });
    }

    void answer(const Completion &request, uint8_t mark)
    {
        umad_packet mad;
        std::memcpy(&mad, request.data, sizeof(mad));
        mad.mad_hdr.method = UMAD_METHOD_GET_RESP;
        mad.data[0] = mark;
        ASSERT_TRUE(server.reply(request, bytes_of(mad), UDLINK_SILENT));
    }
};

TEST_F(Mads, a_call_returns_the_servers_reply)
{
    Caller caller = call();
    const Completion request = next(server);
    EXPECT_EQ(UDLINK_CQE_MAD, request.type);
    EXPECT_EQ(served, request.source);
    answer(request, 77);
    EXPECT_EQ(UDLINK_MAD_SIZE, caller.result());
    EXPECT_EQ(77, reply.data[0]);
}

TEST_F(Mads, a_call_with_too_little_room_copies_nothing)
{
    Caller caller = call(UDLINK_MAD_SIZE - 1);
    answer(next(server), 77);
    EXPECT_EQ(-ENOSPC, caller.result());
    EXPECT_EQ(0, reply.data[0]);
}

TEST_F(Mads, a_call_times_out_after_its_retries)
{
    try {
        client.call(agent, to, bytes_of(get_request(test_class)), space_of(reply),
                    {.timeout = 20ms, .retries = 2});
        FAIL();
    } catch (const Error &error) {
        EXPECT_TRUE(fails(-error.code().value(), ETIMEDOUT, "check the address"));
    }
    for (int tries = 0; tries < 3; tries++)
        EXPECT_EQ(UDLINK_CQE_MAD, next(server).type);
}

TEST_F(Mads, a_call_keeps_other_completions_in_order)
{
    for (uint64_t i = 1; i <= 3; i++)
        ASSERT_TRUE(client.send(agent, to, bytes_of(get_request(test_class)),
                                {.timeout = patience, .user_data = i}));
    Caller caller = call();
    for (uint8_t i = 1; i <= 4; i++)
        answer(next(server), i);
    EXPECT_EQ(UDLINK_MAD_SIZE, caller.result());
    EXPECT_EQ(4, reply.data[0]);

    for (uint64_t i = 1; i <= 3; i++) {
        const Completion done = next(client);
        EXPECT_EQ(i, done.user_data);
        EXPECT_EQ(i, static_cast<const umad_packet *>(done.data)->data[0]);
    }
    EXPECT_FALSE(client.peek());
}

TEST_F(Mads, an_interrupted_call_leaves_no_completion)
{
    const auto before = std::signal(SIGUSR1, [](int) {});
    Caller first = call();
    const Completion abandoned = next(server);
    ASSERT_TRUE(first.sleeps());
    pthread_kill(first.handle(), SIGUSR1);
    EXPECT_EQ(-EINTR, first.result());
    std::signal(SIGUSR1, before);

    answer(abandoned, 1);
    Caller second = call();
    answer(next(server), 2);
    EXPECT_EQ(UDLINK_MAD_SIZE, second.result());
    EXPECT_EQ(2, reply.data[0]);
    EXPECT_FALSE(client.peek());
}

TEST_F(Mads, more_requests_than_the_rings_hold_complete_once_each)
{
    Options options = without_events();
    options.sq_entries = options.cq_entries = 8;
    MadEndpoint small(options);
    const uint32_t asker = small.register_agent();
    EXPECT_EQ(5U, small.window(5));

    std::set<uint64_t> left;
    for (uint64_t i = 0; i < 200; left.insert(i++))
        ASSERT_TRUE(small.send(asker, to, bytes_of(get_request()),
                               {.timeout = patience, .flags = UDLINK_MORE, .user_data = i}));
    while (!left.empty()) {
        const Completion done = next(small);
        ASSERT_EQ(0, done.status);
        ASSERT_EQ(1U, left.erase(done.user_data));
    }
}

TEST_F(Mads, a_request_can_be_cancelled)
{
    ASSERT_TRUE(client.send(agent, to, bytes_of(get_request(test_class)),
                            {.timeout = std::chrono::milliseconds::max(), .user_data = 5}));
    next(server);
    ASSERT_TRUE(client.cancel(5, UDLINK_SILENT));
    const Completion done = next(client);
    EXPECT_EQ(-ECANCELED, done.status);
    EXPECT_EQ(5U, done.user_data);
}

TEST_F(Mads, a_checked_send_is_refused_by_the_call_itself)
{
    client.unregister_agent(agent);
    EXPECT_THROW((void)client.send(agent, to, bytes_of(get_request()), {.flags = UDLINK_CHECKED}),
                 Error);
    EXPECT_FALSE(client.peek());
}

TEST_F(Mads, a_long_mad_is_fetched_once)
{
    udlink_agent_attr attr = test_server;
    attr.mgmt_class = UMAD_CLASS_VENDOR_RANGE2_START;
    attr.oui = 0x020000;
    attr.flags = UDLINK_AGENT_RMPP;
    (void)server.register_agent(attr);
    attr.methods[0] = 0;
    const uint32_t asker = client.register_agent(attr);

    constexpr size_t headers = offsetof(umad_vendor_packet, data);
    umad_vendor_packet first{};
    first.mad_hdr = get_request(attr.mgmt_class).mad_hdr;
    first.rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
    first.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
    first.oui[0] = 0x02;
    std::string mad = pattern(5000);
    std::memcpy(mad.data(), &first, headers);
    ASSERT_TRUE(client.send(asker, to, bytes_of(mad)));

    const Completion arrived = next(server);
    ASSERT_TRUE(arrived.flags & UDLINK_CQE_LONG);
    EXPECT_EQ(-ENOSPC, udlink_mad_fetch(server.get(), &arrived, &reply, sizeof(reply)));
    const std::vector<std::byte> whole = server.fetch(arrived);
    EXPECT_TRUE(std::ranges::equal(bytes_of(mad).subspan(headers), Bytes(whole).subspan(headers)));
    EXPECT_THROW((void)server.fetch(arrived), Error);
}

TEST_F(Mads, a_refused_agent_is_explained)
{
    EXPECT_TRUE(fails(udlink_agent_register(client.get(), &test_server), EADDRINUSE,
                      "another agent on rxe0:1 serves these methods of class 0x09"));
    udlink_agent_attr smi{};
    smi.flags = UDLINK_AGENT_SMI;
    EXPECT_TRUE(fails(udlink_agent_register(client.get(), &smi), EPROTONOSUPPORT,
                      "rxe0:1 has no QP0, as it is an Ethernet port"));

    Options options;
    options.flags = UDLINK_OPEN_QUERY_ONLY;
    const MadEndpoint limited(options);
    EXPECT_TRUE(limited.info().features & UDLINK_FEAT_QUERY_ONLY);
    EXPECT_TRUE(fails(udlink_agent_register(limited.get(), &test_server), EPERM, "may only query"));
}

} // namespace
} // namespace udlink::test
