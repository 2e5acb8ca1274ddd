// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The library's side of messages: where payloads travel, and handlers.
#include "rig.hpp"

namespace udlink::test {
namespace {

struct Messages : testing::Test {
    MessageEndpoint sender{without_events()};
    MessageEndpoint receiver{without_events()};
    const uint32_t peer = sender.add_peer(parse_message_address(to_string(receiver.address())));

    Completion probe_until_found(const MessageOptions &options)
    {
        Completion found{};
        EXPECT_TRUE(eventually([&] {
            return receiver.probe(UDLINK_PEER_ANY, options) && !(found = next(receiver)).status;
        }));
        return found;
    }
};

TEST_F(Messages, arrive_whole_from_the_entry_the_slot_and_the_buffer)
{
    for (const size_t size : {0, 1, 64, 65, 4096, 4097, 300'000}) {
        const std::string text = pattern(size);
        std::string space(size + 1, '#');
        ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space),
                                     {.tag = 0x1200, .ignore = 0xff, .user_data = size}));
        ASSERT_TRUE(sender.send(peer, bytes_of(text),
                                {.tag = 0x1234, .imm = ~size, .flags = UDLINK_SQE_IMM}));
        EXPECT_EQ(0, next(sender).status);

        const Completion done = next(receiver);
        EXPECT_EQ(0, done.status);
        EXPECT_EQ(size, done.user_data);
        EXPECT_EQ(size, done.len);
        EXPECT_EQ(0x1234U, done.tag);
        EXPECT_EQ(~size, done.imm);
        EXPECT_EQ(space.data(), done.data);
        EXPECT_TRUE(text + '#' == space) << size;
        EXPECT_EQ(to_string(sender.address()), to_string(receiver.peer_address(done.source)));
    }
}

TEST_F(Messages, a_truncated_one_has_its_true_length)
{
    std::string space(20, '#');
    ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space).first(10)));
    ASSERT_TRUE(sender.inject(peer, bytes_of(pattern(100))));
    const Completion done = next(receiver);
    EXPECT_EQ(-EMSGSIZE, done.status);
    EXPECT_EQ(10U, done.len);
    EXPECT_EQ(100U, done.full_len);
    EXPECT_EQ(pattern(10) + std::string(10, '#'), space);
}

TEST_F(Messages, an_injected_buffer_is_free_at_once)
{
    std::string text = pattern(UDLINK_INJECT_MAX), space(text.size(), '#');
    ASSERT_TRUE(sender.inject(peer, bytes_of(text), {.flags = UDLINK_MORE}));
    text.assign(text.size() + 1, 'x');
    EXPECT_THROW((void)sender.inject(peer, bytes_of(text)), Error);
    sender.flush();
    ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space)));
    EXPECT_TRUE(pattern(UDLINK_INJECT_MAX) == text_of(next(receiver)));
    Completion none;
    EXPECT_TRUE(sender.poll({&none, 1}).empty());
}

TEST_F(Messages, a_probe_can_claim_one)
{
    ASSERT_TRUE(receiver.probe(UDLINK_PEER_ANY, {.tag = 3}));
    EXPECT_EQ(-ENOMSG, next(receiver).status);
    ASSERT_TRUE(sender.inject(peer, bytes_of(pattern(200)), {.tag = 3}));
    const Completion found = probe_until_found({.tag = 3, .flags = UDLINK_SQE_CLAIM});
    EXPECT_EQ(200U, found.full_len);
    EXPECT_TRUE(payload(found).empty());

    std::string space(found.full_len, '#');
    ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space),
                                 {.flags = UDLINK_SQE_CLAIM, .handle = found.handle}));
    EXPECT_EQ(pattern(200), text_of(next(receiver)));
}

TEST_F(Messages, registered_buffers_carry_them)
{
    std::string text = pattern(100'000), space(text.size(), '#');
    const Region from(sender, space_of(text)), into(receiver, space_of(space));
    ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space), {.region = into.number()}));
    ASSERT_TRUE(sender.send(peer, bytes_of(text), {.region = from.number()}));
    EXPECT_EQ(0, next(sender).status);
    EXPECT_EQ(0, next(receiver).status);
    EXPECT_TRUE(text == space);
}

TEST_F(Messages, handlers_run_in_order_and_may_send_but_not_reap)
{
    std::string heard;
    const auto handler = [&](const Completion &message) {
        Completion other;
        EXPECT_EQ(-EBUSY, udlink_poll(receiver.get(), &other, 1));
        heard += text_of(message);
        EXPECT_TRUE(receiver.inject(message.source, payload(message),
                                    {.flags = UDLINK_SQE_HANDLER, .handle = 8}));
    };
    receiver.set_handler(7, handler);
    for (const char letter : {'a', 'b', 'c'})
        ASSERT_TRUE(
            sender.inject(peer, bytes_of(letter), {.flags = UDLINK_SQE_HANDLER, .handle = 7}));
    Completion none;
    EXPECT_TRUE(eventually([&] { return receiver.poll({&none, 1}).empty() && heard.size() == 3; }));
    EXPECT_EQ("abc", heard);

    // The sender has no handler, so the answers are completions.
    const Completion answer = next(sender);
    EXPECT_EQ(UDLINK_CQE_HANDLER, answer.type);
    EXPECT_EQ(8U, answer.handle);
    EXPECT_EQ("a", text_of(answer));
    EXPECT_THROW(receiver.clear_handler(UDLINK_MSG_MAX_HANDLERS), Error);
}

TEST_F(Messages, a_drain_waits_until_they_are_safe)
{
    using namespace std::chrono_literals;
    const std::string text = pattern(300'000);
    std::string space(text.size(), '#');
    ASSERT_TRUE(sender.send(peer, bytes_of(text)));
    EXPECT_FALSE(sender.drain(peer, 10ms));
    ASSERT_TRUE(receiver.receive(UDLINK_PEER_ANY, space_of(space)));
    EXPECT_TRUE(sender.drain(peer, 60s));
    EXPECT_TRUE(text == space);
    EXPECT_THROW((void)sender.drain(peer + 1, 10ms), Error);
}

TEST_F(Messages, the_configuration_reads_back)
{
    udlink_msg_config config = sender.configure();
    EXPECT_GE(config.max_msg_size, 1ULL << 31);
    config.peer_timeout_ms = 12'345;
    EXPECT_EQ(12'345U, sender.configure(config).peer_timeout_ms);
    EXPECT_EQ(config.eager_max, sender.configure().eager_max);
}

TEST_F(Messages, a_bad_peer_is_refused)
{
    const MessageAddress blank{};
    EXPECT_THROW((void)sender.add_peer(blank), Error);
    sender.remove_peer(peer);
    ASSERT_TRUE(sender.send(peer, {}));
    EXPECT_EQ(-ENOENT, next(sender).status);
}

} // namespace
} // namespace udlink::test
