// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What an accepted send means, through libfabric. Node a is on vhca0, and node b on vhca1.
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.hpp"

using namespace rig;
using namespace std::chrono_literals;

namespace {

Settings on(const char *adapter, uint64_t bind_flags = 0)
{
    return {.bind_flags = bind_flags, .wish = [=](fi_info &hints) {
                hints.domain_attr->name = strdup(adapter);
                hints.domain_attr->threading = FI_THREAD_DOMAIN;
            }};
}

// While it lasts, nothing reaches node b or leaves it.
struct Outage {
    Outage() { set(1); }
    Outage(const Outage &) = delete;
    ~Outage() { set(0); }
    static void set(int silent) { std::ofstream("/sys/kernel/debug/vhca/vhca1/silent") << silent; }
};

bool comes_true(const std::function<bool()> &condition)
{
    const auto end = std::chrono::steady_clock::now() + deadline_ms * 1ms;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > end)
            return false;
        std::this_thread::sleep_for(5ms);
    }
    return true;
}

ssize_t inject(const Node &node, uint64_t tag)
{
    return fi_tinject(node.ep, nullptr, 0, node.peer, tag);
}

void send(const Node &node, const Bytes &bytes, uint64_t flags, void *context, uint64_t tag = 0)
{
    iovec buffer{const_cast<uint8_t *>(bytes.data()), bytes.size()};
    fi_msg_tagged message{&buffer, nullptr, 1, node.peer, tag, 0, context, 0};
    must(fi_tsendmsg(node.ep, &message, flags | FI_COMPLETION));
}

Entry receive_any(const Node &node, void *buffer = nullptr, size_t size = 0)
{
    must(fi_trecv(node.ep, buffer, size, nullptr, FI_ADDR_UNSPEC, 0, ~0ULL, nullptr));
    return next(node.rx);
}

bool has_arrived(const Node &node)
{
    fi_msg_tagged any{nullptr, nullptr, 0, FI_ADDR_UNSPEC, 0, ~0ULL, nullptr, 0};
    must(fi_trecvmsg(node.ep, &any, FI_PEEK));
    return next(node.rx).err != FI_ENOMSG;
}

void greet(const Pair &pair)
{
    send(pair.a, {}, FI_TRANSMIT_COMPLETE, nullptr);
    ASSERT_EQ(receive_any(pair.b).err, 0);
    ASSERT_EQ(next(pair.a.tx).err, 0);
}

// More than the receiver keeps unasked, so most are still with the sender when it ends.
constexpr unsigned flood = 300;

void inject_flood(Node &sender, const Name &to)
{
    sender.peer = sender.insert(to);
    for (unsigned n = 0; n < flood; n++)
        must(fi_tinject(sender.ep, pattern(4096, n).data(), 4096, sender.peer, n));
}

void expect_flood(const Node &receiver)
{
    Bytes in(4096);
    for (unsigned n = 0; n < flood; n++) {
        Entry got = receive_any(receiver, in.data(), in.size());
        ASSERT_EQ(got.err, 0);
        ASSERT_EQ(got.tag, n);
        ASSERT_TRUE(in == pattern(4096, n));
    }
}

} // namespace

TEST(Accepted, InjectsOutliveTheirEndpoint)
{
    Variable budget("FI_UDLINK_UNEXPECTED_BYTES", "262144");
    Node receiver(on("vhca1"));
    {
        Node sender(on("vhca0"));
        inject_flood(sender, name_of(receiver.ep));
    }
    expect_flood(receiver);
}

TEST(Accepted, InjectsOutliveAProcessThatIsKilledInAnOutage)
{
    Variable budget("FI_UDLINK_UNEXPECTED_BYTES", "262144");
    Node receiver(on("vhca1"));
    const Name name = name_of(receiver.ep);
    {
        Outage outage;
        const pid_t child = fork();
        if (!child) {
            // An exception must not carry the child on into the other tests.
            [&]() noexcept {
                Node sender(on("vhca0"));
                inject_flood(sender, name);
                raise(SIGKILL);
            }();
        }
        int status = 0;
        ASSERT_EQ(waitpid(child, &status, 0), child);
        ASSERT_EQ(WTERMSIG(status), SIGKILL);
    }
    expect_flood(receiver);
}

TEST(Accepted, DeliveryMeansThatAWaitingBufferHasTheData)
{
    Pair pair(on("vhca0"), on("vhca1"));
    for (size_t length : {size_t{8}, size_t{4096}, large}) {
        // Untouched memory, and the receiver makes no further call.
        void *in =
            mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        must(fi_trecv(pair.b.ep, in, length, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
        const Bytes out = pattern(length);
        send(pair.a, out, FI_DELIVERY_COMPLETE, nullptr);
        ASSERT_EQ(next(pair.a.tx).err, 0);
        EXPECT_EQ(std::memcmp(in, out.data(), length), 0) << length;
    }
}

TEST(Accepted, AReceiveTakesEffectThoughItsProgramStopsPolling)
{
    Pair pair(on("vhca0"), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    for (int round = 0; round < 20; round++) {
        send(a, {}, FI_MATCH_COMPLETE, nullptr);
        ASSERT_TRUE(comes_true([&] { return has_arrived(b); }));
        EXPECT_EQ(fi_cq_read(b.rx.get(), nullptr, 0), -FI_EAGAIN);
        std::this_thread::sleep_for(round * 100us);
        must(fi_trecv(b.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
        ASSERT_EQ(next(a.tx).err, 0);
        ASSERT_EQ(next(b.rx).err, 0);
    }
}

TEST(Accepted, AnUnmatchedSendCanBeCancelledAndIsNeverSeen)
{
    Pair pair(on("vhca0"), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    const Bytes out = pattern(large);
    send(a, out, 0, context(1), 1);
    ASSERT_TRUE(comes_true([&] { return has_arrived(b); }));
    must(fi_cancel(&a.ep->fid, context(1)));
    Entry ended = next(a.tx);
    EXPECT_EQ(ended.err, FI_ECANCELED);
    EXPECT_EQ(ended.op_context, context(1));

    must(inject(a, 2));
    Entry got = receive_any(b);
    EXPECT_EQ(got.err, 0);
    EXPECT_EQ(got.tag, 2);
}

TEST(Queues, WaitingSendsAndMaskedReceivesHoldUpNoMessage)
{
    constexpr uint64_t receives = 20'000, sends = 70'000, wanted = 1ULL << 40;
    Pair pair(on("vhca0"), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    fi_msg_tagged message{nullptr, nullptr, 0, FI_ADDR_UNSPEC, 0, 1ULL << 62, nullptr, 0};
    for (message.tag = wanted; message.tag < wanted + receives; message.tag++)
        must(fi_trecvmsg(b.ep, &message, message.tag % 128 == 31 ? 0 : FI_MORE));
    message.addr = a.peer;
    for (message.tag = 0; message.tag < sends; message.tag++)
        must(fi_tsendmsg(a.ep, &message, FI_MATCH_COMPLETE | FI_MORE));

    must(inject(a, wanted + receives - 1));
    Entry got = next(b.rx);
    EXPECT_EQ(got.err, 0);
    EXPECT_EQ(got.tag, wanted + receives - 1);
}

TEST(Losses, BothEndsAreToldAndThePeerIsUsableAgain)
{
    Variable timeout("FI_UDLINK_PEER_TIMEOUT_MS", "2000");
    Pair pair(on("vhca0"), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    greet(pair);
    {
        Outage outage;
        must(inject(a, 1));
        Entry loss = next(a.tx);
        EXPECT_EQ(loss.err, FI_ETIMEDOUT);
        EXPECT_EQ(loss.op_context, nullptr);
        EXPECT_TRUE(loss.flags & FI_SEND);
    }
    send(a, {}, FI_TRANSMIT_COMPLETE, context(1), 2);
    // The inject has an entry, and so has the loss as a whole.
    Entry sent = next(a.tx);
    while (!sent.op_context)
        sent = next(a.tx);
    EXPECT_EQ(sent.err, 0);
    EXPECT_EQ(receive_any(b).err, FI_ECONNRESET);
    EXPECT_EQ(receive_any(b).tag, 2);

    must(inject(b, 3));
    EXPECT_EQ(receive_any(a).tag, 3);
}

TEST(Losses, ASelectiveProgramIsToldByItsNextSend)
{
    Variable timeout("FI_UDLINK_PEER_TIMEOUT_MS", "2000");
    Pair pair(on("vhca0", FI_SELECTIVE_COMPLETION), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    greet(pair);
    {
        Outage outage;
        must(inject(a, 1));
        send(a, {}, FI_TRANSMIT_COMPLETE, context(1));
        Entry failure = next(a.tx);
        EXPECT_EQ(failure.err, FI_ETIMEDOUT);
        EXPECT_EQ(failure.op_context, context(1));
        EXPECT_TRUE(stays_quiet(a.tx));
    }
    // Nothing else clears it.
    must(fi_trecv(a.ep, nullptr, 0, nullptr, a.peer, 0, 1, context(2)));
    a.insert(name_of(b.ep));
    EXPECT_EQ(inject(a, 2), -FI_ETIMEDOUT);

    must(inject(a, 3));
    EXPECT_EQ(receive_any(b).err, FI_ECONNRESET);
    EXPECT_EQ(receive_any(b).tag, 3);
}

TEST(Losses, SendsToAPeerThatIsGoneFailAndItsMessagesStay)
{
    Pair pair(on("vhca0", FI_SELECTIVE_COMPLETION), on("vhca1"));
    auto &a = pair.a, &b = pair.b;
    greet(pair);
    send(b, {}, FI_TRANSMIT_COMPLETE, nullptr, 7);
    ASSERT_EQ(next(b.tx).err, 0);
    b.endpoint.reset();

    EXPECT_TRUE(comes_true([&] {
        EXPECT_EQ(fi_cq_read(a.tx.get(), nullptr, 0), -FI_EAGAIN);
        return inject(a, 1) == -FI_ECONNRESET;
    }));
    send(a, {}, 0, context(2));
    EXPECT_EQ(next(a.tx).err, FI_ECONNRESET);
    fi_msg_tagged last{nullptr, nullptr, 0, a.peer, 7, 0, context(1), 0};
    must(fi_trecvmsg(a.ep, &last, FI_COMPLETION));
    EXPECT_EQ(next(a.rx).err, 0);
}

TEST(Addresses, ANewOneTakesEffectAndSurvivesTheRemovalOfTheOld)
{
    Pair pair(on("vhca0"), on("vhca3"));
    auto &a = pair.a, &b = pair.b;
    greet(pair);
    const Name old_name = name_of(b.ep);
    must(fi_trecv(a.ep, nullptr, 0, nullptr, a.peer, 0, 0, context(1)));
    ASSERT_EQ(std::system("ibportstate -C vhca3 -D 0 1 lid 104 >/dev/null"), 0);
    ASSERT_TRUE(comes_true([&] { return name_of(b.ep) != old_name; }));

    fi_addr_t old_index = std::exchange(a.peer, a.insert(name_of(b.ep)));
    must(fi_av_remove(a.av.get(), &old_index, 1, 0));
    greet(pair);
    must(inject(b, 0));
    Entry got = next(a.rx);
    EXPECT_EQ(got.err, 0);
    EXPECT_EQ(got.op_context, context(1));
    EXPECT_EQ(got.source, a.peer);
}
