// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The data transfer calls and their flags.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "rig.hpp"

using namespace rig;

namespace {

constexpr uint64_t tag = 0x8000'0000'0000'0042;
constexpr uint64_t remote_data = 0xfedc'ba98'7654'3210;

struct SendForm {
    bool completes;
    bool has_data;
    std::function<ssize_t()> start;
};
using ReceiveForm = std::function<ssize_t()>;

void try_forms(Pair &pair, uint64_t kind, const Bytes &out, Bytes &in,
               const std::vector<SendForm> &sends, const std::vector<ReceiveForm> &receives)
{
    for (size_t i = 0; i < sends.size(); i++) {
        SCOPED_TRACE(i);
        std::ranges::fill(in, 0);
        must(receives[i % receives.size()]());
        must(sends[i].start());

        Entry got = next(pair.b.rx);
        EXPECT_EQ(got.op_context, context(2));
        EXPECT_EQ(got.flags, kind | FI_RECV | (sends[i].has_data ? FI_REMOTE_CQ_DATA : 0));
        EXPECT_EQ(got.data, sends[i].has_data ? remote_data : 0);
        EXPECT_EQ(got.tag, kind == FI_TAGGED ? tag : 0);
        EXPECT_EQ(got.len, out.size());
        EXPECT_EQ(got.source, pair.b.peer);
        EXPECT_EQ(in, out);
        if (sends[i].completes) {
            Entry sent = next(pair.a.tx);
            EXPECT_EQ(sent.op_context, context(1));
            EXPECT_EQ(sent.flags, kind | FI_SEND);
        }
    }
    EXPECT_TRUE(stays_quiet(pair.a.tx));
}

fi_msg_tagged described(const iovec &buffer, fi_addr_t address, void *context)
{
    return {&buffer, nullptr, 1, address, tag, 0, context, remote_data};
}

void send(const Node &node, const Bytes &bytes, uint64_t flags, void *context = nullptr)
{
    iovec buffer{const_cast<uint8_t *>(bytes.data()), bytes.size()};
    fi_msg_tagged message = described(buffer, node.peer, context);
    must(fi_tsendmsg(node.ep, &message, flags));
}

void receive(const Node &node, Bytes &bytes, uint64_t flags, void *context = nullptr)
{
    iovec buffer{bytes.data(), bytes.size()};
    fi_msg_tagged message = described(buffer, node.peer, context);
    must(fi_trecvmsg(node.ep, &message, flags));
}

Entry peek(const Node &node, uint64_t flags = 0, void *context = nullptr)
{
    Bytes none;
    receive(node, none, FI_PEEK | flags, context);
    return next(node.rx);
}

Entry peek_until_found(const Node &node, uint64_t flags = 0, void *context = nullptr)
{
    for (;;)
        if (Entry entry = peek(node, flags, context); entry.err != FI_ENOMSG)
            return entry;
}

} // namespace

TEST(Calls, EveryUntaggedFormWorks)
{
    Pair pair;
    fid_ep *a = pair.a.ep, *b = pair.b.ep;
    Bytes out = pattern(300), in(out.size());
    iovec from{out.data(), out.size()}, into{in.data(), in.size()};
    fi_addr_t to = pair.a.peer, any = FI_ADDR_UNSPEC;
    void *sent = context(1), *got = context(2);
    fi_msg outgoing{&from, nullptr, 1, to, sent, remote_data};
    fi_msg incoming{&into, nullptr, 1, any, got, 0};

    try_forms(
        pair, FI_MSG, out, in,
        {{true, false, [&] { return fi_send(a, out.data(), out.size(), nullptr, to, sent); }},
         {true, false, [&] { return fi_sendv(a, &from, nullptr, 1, to, sent); }},
         {true, false, [&] { return fi_sendmsg(a, &outgoing, FI_INJECT); }},
         {true, true, [&] { return fi_sendmsg(a, &outgoing, FI_REMOTE_CQ_DATA); }},
         {false, false, [&] { return fi_inject(a, out.data(), out.size(), to); }},
         {false, true, [&] { return fi_injectdata(a, out.data(), out.size(), remote_data, to); }},
         {true, true,
          [&] { return fi_senddata(a, out.data(), out.size(), nullptr, remote_data, to, sent); }}},
        {[&] { return fi_recv(b, in.data(), in.size(), nullptr, any, got); },
         [&] { return fi_recvv(b, &into, nullptr, 1, any, got); },
         [&] { return fi_recvmsg(b, &incoming, 0); }});
}

TEST(Calls, EveryTaggedFormWorks)
{
    Pair pair;
    fid_ep *a = pair.a.ep, *b = pair.b.ep;
    Bytes out = pattern(300), in(out.size());
    iovec from{out.data(), out.size()}, into{in.data(), in.size()};
    fi_addr_t to = pair.a.peer, any = FI_ADDR_UNSPEC;
    void *sent = context(1), *got = context(2), *data = out.data();
    size_t size = out.size();
    fi_msg_tagged outgoing = described(from, to, sent), incoming = described(into, any, got);

    try_forms(pair, FI_TAGGED, out, in,
              {{true, false, [&] { return fi_tsend(a, data, size, nullptr, to, tag, sent); }},
               {true, false, [&] { return fi_tsendv(a, &from, nullptr, 1, to, tag, sent); }},
               {true, false, [&] { return fi_tsendmsg(a, &outgoing, FI_INJECT); }},
               {true, true, [&] { return fi_tsendmsg(a, &outgoing, FI_REMOTE_CQ_DATA); }},
               {false, false, [&] { return fi_tinject(a, data, size, to, tag); }},
               {false, true, [&] { return fi_tinjectdata(a, data, size, remote_data, to, tag); }},
               {true, true,
                [&] { return fi_tsenddata(a, data, size, nullptr, remote_data, to, tag, sent); }}},
              {[&] { return fi_trecv(b, in.data(), size, nullptr, any, tag ^ 3, 3, got); },
               [&] { return fi_trecvv(b, &into, nullptr, 1, any, 0, ~0ULL, got); },
               [&] { return fi_trecvmsg(b, &incoming, 0); }});
}

TEST(Calls, LimitsAreEnforced)
{
    Pair pair({.caps = FI_TAGGED});
    Bytes bytes(pair.a.info->tx_attr->inject_size + 1);
    const std::vector<iovec> many(pair.a.info->tx_attr->iov_limit + 1);
    EXPECT_EQ(fi_tinject(pair.a.ep, bytes.data(), bytes.size(), pair.a.peer, 0), -FI_EMSGSIZE);
    EXPECT_EQ(fi_tsendv(pair.a.ep, many.data(), nullptr, many.size(), pair.a.peer, 0, nullptr),
              -FI_EINVAL);
    EXPECT_EQ(fi_inject(pair.a.ep, nullptr, 0, pair.a.peer), -FI_ENOSYS);
}

TEST(Calls, AFullEndpointPushesBackAndRecovers)
{
    Pair pair;
    auto &[a, b] = pair;
    b.info->rx_attr->size = 4;
    Owned<fid_ep> small = b.open_endpoint();
    auto post = [&] { return fi_recv(small.get(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr); };
    for (int i = 0; i < 4; i++)
        must(post());
    EXPECT_EQ(post(), -FI_EAGAIN);
    must(fi_inject(a.ep, nullptr, 0, a.insert(name_of(small.get()))));
    EXPECT_EQ(next(b.rx).err, 0);
    EXPECT_EQ(post(), 0);
}

TEST(Sources, ADirectedReceiveTakesOnlyItsSource)
{
    Pair pair;
    auto &[a, b] = pair;
    Owned<fid_ep> other = a.open_endpoint();
    must(fi_recv(b.ep, nullptr, 0, nullptr, b.peer, context(1)));
    must(fi_recv(b.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, context(2)));
    must(fi_inject(other.get(), nullptr, 0, a.peer));
    Entry got = next(b.rx);
    EXPECT_EQ(got.op_context, context(2));
    EXPECT_EQ(got.source, FI_ADDR_NOTAVAIL);

    fi_addr_t known = b.insert(name_of(other.get()));
    must(fi_recv(b.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, context(3)));
    must(fi_inject(other.get(), nullptr, 0, a.peer));
    EXPECT_EQ(next(b.rx).source, known);
}

TEST(Sources, TheSourceIsIgnoredUnlessAskedFor)
{
    Pair pair({.caps = FI_MSG});
    must(fi_recv(pair.b.ep, nullptr, 0, nullptr, 77, context(1)));
    must(fi_inject(pair.a.ep, nullptr, 0, pair.a.peer));
    EXPECT_EQ(next(pair.b.rx).op_context, context(1));
}

TEST(Completions, SelectiveOnesComeWhenAskedForOrOnFailure)
{
    Pair pair({.bind_flags = FI_SELECTIVE_COMPLETION});
    auto &[a, b] = pair;
    Bytes out = pattern(100), first(100), second(100), tight(10);
    receive(b, first, 0, context(1));
    receive(b, second, FI_COMPLETION, context(2));
    send(a, out, 0, context(3));
    send(a, out, FI_COMPLETION, context(4));
    EXPECT_EQ(next(b.rx).op_context, context(2));
    EXPECT_EQ(first, out);
    EXPECT_EQ(next(a.tx).op_context, context(4));

    uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
    must(fi_control(&a.ep->fid, FI_SETOPSFLAG, &flags));
    receive(b, tight, 0, context(5));
    must(fi_tsend(a.ep, out.data(), out.size(), nullptr, a.peer, tag, context(6)));
    EXPECT_EQ(next(b.rx).err, FI_ETRUNC);
    EXPECT_EQ(next(a.tx).op_context, context(6));
}

TEST(Completions, EachLevelWaitsForWhatItPromises)
{
    Pair pair;
    auto &[a, b] = pair;
    Bytes bytes = pattern(100);
    for (uint64_t level : {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE}) {
        send(a, bytes, level);
        EXPECT_EQ(next(a.tx).err, 0);
        EXPECT_EQ(peek(b, FI_DISCARD).err, 0);
    }

    send(a, bytes, FI_MATCH_COMPLETE);
    peek_until_found(b);
    EXPECT_TRUE(stays_quiet(a.tx));
    receive(b, bytes, 0);
    EXPECT_EQ(next(a.tx).err, 0);

    // Only a send that waits for its peer can tell that the peer has gone.
    Node gone;
    a.peer = a.insert(name_of(gone.ep));
    gone.endpoint.reset();
    send(a, bytes, FI_INJECT_COMPLETE, context(1));
    EXPECT_EQ(next(a.tx).err, 0);
    send(a, bytes, FI_TRANSMIT_COMPLETE, context(2));
    EXPECT_TRUE(stays_quiet(a.tx));
}

TEST(Completions, ProgressNeedsNoCallFromTheReceiver)
{
    Pair pair;
    Bytes out = pattern(large), in(large);
    receive(pair.b, in, 0);
    send(pair.a, out, FI_DELIVERY_COMPLETE);
    EXPECT_EQ(next(pair.a.tx).err, 0);
    EXPECT_TRUE(in == out);
}

TEST(Probes, PeekShowsAndClaimReserves)
{
    Pair pair;
    auto &[a, b] = pair;
    EXPECT_EQ(peek(b).err, FI_ENOMSG);

    Bytes first = pattern(large, 1), second = pattern(10, 2), in(large), other(10);
    send(a, first, FI_REMOTE_CQ_DATA);
    send(a, second, 0);
    Entry found = peek_until_found(b, 0, context(1));
    EXPECT_EQ(found.op_context, context(1));
    EXPECT_EQ(found.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
    EXPECT_EQ(found.len, large);
    EXPECT_EQ(found.data, remote_data);
    EXPECT_EQ(found.source, b.peer);

    fi_context claim{};
    EXPECT_EQ(peek(b, FI_CLAIM, &claim).len, large);
    receive(b, other, 0);
    EXPECT_EQ(next(b.rx).len, second.size());
    receive(b, in, FI_CLAIM, &claim);
    EXPECT_EQ(next(b.rx).op_context, &claim);
    EXPECT_TRUE(in == first);
}

TEST(Probes, DiscardDropsAPeekedOrClaimedMessage)
{
    Pair pair;
    auto &[a, b] = pair;
    Bytes out = pattern(large), untouched(large);
    send(a, out, 0);
    send(a, out, 0);
    EXPECT_EQ(peek_until_found(b, FI_DISCARD).len, large);

    fi_context claim{};
    peek_until_found(b, FI_CLAIM, &claim);
    receive(b, untouched, FI_CLAIM | FI_DISCARD, &claim);
    EXPECT_EQ(next(b.rx).err, 0);
    EXPECT_TRUE(untouched == Bytes(large));
    EXPECT_EQ(peek(b).err, FI_ENOMSG);
    EXPECT_EQ(next(a.tx).err, 0);
    EXPECT_EQ(next(a.tx).err, 0);
}

TEST(Errors, CancellationNamesTheOperation)
{
    Node node;
    must(fi_recv(node.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, context(1)));
    must(fi_cancel(&node.ep->fid, context(2)));
    EXPECT_TRUE(stays_quiet(node.rx));
    must(fi_cancel(&node.ep->fid, context(1)));
    Entry failure = next(node.rx);
    EXPECT_EQ(failure.err, FI_ECANCELED);
    EXPECT_EQ(failure.op_context, context(1));
    EXPECT_EQ(failure.flags, FI_MSG | FI_RECV);
}

TEST(Errors, TruncationGivesWhatFittedAndWhatDidNot)
{
    Pair pair;
    Bytes out = pattern(large), in(5000);
    receive(pair.b, in, 0);
    send(pair.a, out, FI_REMOTE_CQ_DATA);
    Entry failure = next(pair.b.rx);
    EXPECT_EQ(failure.err, FI_ETRUNC);
    EXPECT_EQ(failure.len, in.size());
    EXPECT_EQ(failure.olen, large - in.size());
    EXPECT_EQ(failure.tag, tag);
    EXPECT_EQ(failure.data, remote_data);
    EXPECT_TRUE(in == pattern(in.size()));
}

TEST(Errors, AClosedPeerIsExplainedInWords)
{
    Pair pair;
    Bytes out = pattern(large);
    send(pair.a, out, 0, context(1));
    peek_until_found(pair.b);
    pair.b.endpoint.reset();

    Entry failure = next(pair.a.tx);
    EXPECT_EQ(failure.err, FI_ECONNRESET);
    EXPECT_EQ(failure.op_context, context(1));
    char text[28];
    EXPECT_STREQ(
        fi_cq_strerror(pair.a.tx.get(), failure.prov_errno, failure.err_data, text, sizeof(text)),
        "The peer's endpoint is gone");
}

TEST(Errors, ASilentPeerTimesOutAsTheSettingSays)
{
    Variable timeout("FI_UDLINK_PEER_TIMEOUT_MS", "200");
    Pair pair;
    pair.b.endpoint.reset();
    send(pair.a, pattern(10), FI_TRANSMIT_COMPLETE);
    EXPECT_EQ(next(pair.a.tx).err, FI_ETIMEDOUT);
}

TEST(Errors, ABadBufferFailsItsOperationAlone)
{
    Pair pair;
    Bytes out = pattern(large), in(large);
    void *forbidden = mmap(nullptr, large, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(fi_tsend(pair.a.ep, forbidden, large, nullptr, pair.a.peer, tag, nullptr));
    EXPECT_EQ(next(pair.a.tx).err, FI_EFAULT);
    receive(pair.b, in, 0);
    send(pair.a, out, 0);
    EXPECT_EQ(next(pair.b.rx).err, 0);
    EXPECT_TRUE(in == out);
}

TEST(Memory, ARegistrationIsAcceptedAndNotNeeded)
{
    Pair pair;
    Bytes out = pattern(large), in(large);
    fid_mr *region = nullptr;
    must(fi_mr_reg(pair.a.domain.get(), out.data(), large, FI_SEND, 0, 0, 0, &region, nullptr));
    Owned<fid_mr> owner(region);

    // A descriptor that is not needed may be anything.
    must(fi_recv(pair.b.ep, in.data(), large, context(9), FI_ADDR_UNSPEC, nullptr));
    must(fi_send(pair.a.ep, out.data(), large, fi_mr_desc(region), pair.a.peer, nullptr));
    EXPECT_EQ(next(pair.b.rx).err, 0);
    EXPECT_EQ(next(pair.a.tx).err, 0);
    EXPECT_TRUE(in == out);
}

TEST(Memory, SeveralBuffersAreOneMessageHoweverEachSideCutsIt)
{
    Pair pair;
    auto &[a, b] = pair;
    for (size_t length : {size_t{100}, large}) {
        Bytes out = pattern(length), in(length + 10);
        const iovec from[] = {{&out[0], 7}, {nullptr, 0}, {&out[7], length - 7}};
        // The message's start goes to the end of `in`.
        const iovec into[] = {{&in[length - 30], 40}, {&in[0], length - 30}};
        must(fi_trecvv(b.ep, into, nullptr, 2, b.peer, tag, 0, context(1)));
        must(fi_tsendv(a.ep, from, nullptr, 3, a.peer, tag, context(2)));
        Entry got = next(b.rx);
        EXPECT_EQ(got.op_context, context(1));
        EXPECT_EQ(got.len, length);
        EXPECT_EQ(next(a.tx).op_context, context(2));

        Bytes expected(out.begin() + 40, out.end());
        expected.resize(length - 30);
        expected.insert(expected.end(), out.begin(), out.begin() + 40);
        EXPECT_TRUE(in == expected);

        must(fi_trecvv(b.ep, into, nullptr, 2, b.peer, tag, 0, context(3)));
        must(fi_cancel(&b.ep->fid, context(3)));
        got = next(b.rx);
        EXPECT_EQ(got.err, FI_ECANCELED);
        EXPECT_EQ(got.op_context, context(3));
    }
}
