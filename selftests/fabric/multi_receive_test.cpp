// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// FI_MULTI_RECV.
#include <gtest/gtest.h>

#include "rig.hpp"

using namespace rig;

namespace {

constexpr size_t min_left = 100;

Settings with_shared_buffers(uint64_t bind_flags = 0)
{
    return {.caps = FI_MSG | FI_MULTI_RECV,
            .bind_flags = bind_flags,
            .prepare = [](fid_domain *, fid_ep *ep) {
                must(fi_setopt(&ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &min_left,
                               sizeof(min_left)));
            }};
}

void share(const Node &node, Bytes &buffer)
{
    iovec whole{buffer.data(), buffer.size()};
    fi_msg message{&whole, nullptr, 1, FI_ADDR_UNSPEC, &buffer, 0};
    must(fi_recvmsg(node.ep, &message, FI_MULTI_RECV));
}

void inject(const Node &node, const Bytes &bytes)
{
    must(fi_inject(node.ep, bytes.data(), bytes.size(), node.peer));
}

} // namespace

TEST(MultiReceive, MessagesFillEachBufferInTheOrderPosted)
{
    Pair pair(with_shared_buffers());
    auto &[a, b] = pair;
    EXPECT_EQ(b.info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
    Bytes first(300), plain(100), second(180);
    share(b, first);
    must(fi_recv(b.ep, plain.data(), plain.size(), nullptr, FI_ADDR_UNSPEC, &plain));
    share(b, second);

    const struct {
        Bytes *buffer;
        size_t offset;
        bool releases;
    } places[] = {{&first, 0, false}, {&first, 70, false}, {&first, 140, true},
                  {&plain, 0, false}, {&second, 0, false}, {&second, 70, true}};
    for (unsigned n = 0; n < std::size(places); n++)
        inject(a, pattern(70, n));
    for (unsigned n = 0; n < std::size(places); n++) {
        auto [buffer, offset, releases] = places[n];
        uint8_t *start = buffer->data() + offset;
        Entry got = next(b.rx);
        EXPECT_EQ(got.op_context, buffer);
        EXPECT_EQ(got.buf, buffer == &plain ? nullptr : start);
        EXPECT_EQ(got.flags, FI_MSG | FI_RECV | (releases ? FI_MULTI_RECV : 0));
        EXPECT_EQ(Bytes(start, start + got.len), pattern(70, n));
    }
}

TEST(MultiReceive, TheReleaseIsReportedEvenIfTheMessagesAreNot)
{
    Pair pair(with_shared_buffers(FI_SELECTIVE_COMPLETION));
    Bytes buffer(200);
    share(pair.b, buffer);
    inject(pair.a, pattern(60));
    inject(pair.a, pattern(60));
    Entry got = next(pair.b.rx);
    EXPECT_TRUE(got.flags & FI_MULTI_RECV);
    EXPECT_EQ(got.buf, &buffer[60]);
}

TEST(MultiReceive, CancellingOrOverfillingABufferPassesOnToTheNext)
{
    Pair pair(with_shared_buffers());
    auto &[a, b] = pair;
    Bytes posted(200), waiting(200), tight(200), last(200);
    for (Bytes *buffer : {&posted, &waiting, &tight, &last})
        share(b, *buffer);
    for (Bytes *buffer : {&waiting, &posted}) {
        must(fi_cancel(&b.ep->fid, buffer));
        Entry got = next(b.rx);
        EXPECT_EQ(got.err, FI_ECANCELED);
        EXPECT_EQ(got.op_context, buffer);
    }

    inject(a, pattern(250));
    inject(a, pattern(10));
    Entry got = next(b.rx);
    EXPECT_EQ(got.err, FI_ETRUNC);
    EXPECT_EQ(got.op_context, &tight);
    EXPECT_TRUE(got.flags & FI_MULTI_RECV);
    EXPECT_EQ(next(b.rx).op_context, &last);
}
