// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Counters.
#include <future>

#include <gtest/gtest.h>
#include <poll.h>

#include "rig.hpp"

using namespace rig;

namespace {

// A node whose queues are selective, with a counter for each direction.
struct Counted {
    Counted()
        : node({.bind_flags = FI_SELECTIVE_COMPLETION,
                .prepare = [&](fid_domain *domain, fid_ep *ep) {
                    sends = bind(domain, ep, FI_SEND);
                    receives = bind(domain, ep, FI_RECV);
                }})
    {
        node.peer = node.insert(name_of(node.ep));
    }

    ~Counted()
    {
        EXPECT_EQ(fi_close(&sends->fid), -FI_EBUSY);
        node.endpoint.reset();
        EXPECT_EQ(fi_close(&sends->fid), 0);
        EXPECT_EQ(fi_close(&receives->fid), 0);
    }

    static fid_cntr *bind(fid_domain *domain, fid_ep *ep, uint64_t direction)
    {
        fi_cntr_attr attr{};
        attr.wait_obj = FI_WAIT_FD;
        fid_cntr *counter = nullptr;
        must(fi_cntr_open(domain, &attr, &counter, nullptr));
        must(fi_ep_bind(ep, &counter->fid, direction));
        return counter;
    }

    fid_cntr *sends = nullptr, *receives = nullptr;
    Node node;
};

} // namespace

TEST(Counter, CountsWhatIsReportedAndWhatIsNot)
{
    Counted counted;
    auto &[sends, receives, node] = counted;
    Bytes out = pattern(large), in(large);
    for (int i = 0; i < 3; i++)
        must(fi_recv(node.ep, in.data(), large, nullptr, node.peer, context(i)));
    fi_msg reported{nullptr, nullptr, 0, node.peer, context(5), 0};
    must(fi_inject(node.ep, nullptr, 0, node.peer));
    must(fi_sendmsg(node.ep, &reported, FI_COMPLETION));
    must(fi_send(node.ep, out.data(), large, nullptr, node.peer, context(4)));

    EXPECT_EQ(fi_cntr_wait(receives, 3, deadline_ms), 0);
    EXPECT_EQ(fi_cntr_wait(sends, 3, deadline_ms), 0);
    EXPECT_TRUE(in == out);
    EXPECT_EQ(fi_cntr_wait(sends, 4, quiet_ms), -FI_ETIMEDOUT);
    EXPECT_EQ(next(node.tx).op_context, context(5));
    EXPECT_TRUE(stays_quiet(node.tx));
    EXPECT_TRUE(stays_quiet(node.rx));
    EXPECT_EQ(fi_cntr_read(receives), 3);
}

TEST(Counter, AnErrorEndsAWaitAndHasItsEntry)
{
    Counted counted;
    auto &[sends, receives, node] = counted;
    must(fi_recv(node.ep, nullptr, 0, nullptr, node.peer, context(1)));
    must(fi_cancel(&node.ep->fid, context(1)));
    EXPECT_EQ(fi_cntr_wait(receives, 1, deadline_ms), -FI_EAVAIL);
    EXPECT_EQ(fi_cntr_readerr(receives), 1);
    EXPECT_EQ(fi_cntr_read(receives), 0);
    EXPECT_EQ(next(node.rx).op_context, context(1));
}

TEST(Counter, AChangeWakesThreadsAndTheDescriptor)
{
    Counted counted;
    fid_cntr *counter = counted.sends;
    const auto wait = [&] { return fi_cntr_wait(counter, 7, deadline_ms); };
    auto first = std::async(std::launch::async, wait),
         second = std::async(std::launch::async, wait);
    must(fi_cntr_set(counter, 5));
    EXPECT_EQ(first.wait_for(std::chrono::milliseconds(quiet_ms)), std::future_status::timeout);
    must(fi_cntr_add(counter, 2));
    EXPECT_EQ(first.get(), 0);
    EXPECT_EQ(second.get(), 0);

    fid_t handle = &counter->fid;
    pollfd request{.fd = -1, .events = POLLIN, .revents = 0};
    must(fi_control(handle, FI_GETWAIT, &request.fd));
    fi_trywait(counted.node.fabric.get(), &handle, 1);
    EXPECT_EQ(fi_trywait(counted.node.fabric.get(), &handle, 1), 0);
    EXPECT_EQ(poll(&request, 1, 0), 0);
    must(fi_inject(counted.node.ep, nullptr, 0, counted.node.peer));
    EXPECT_EQ(poll(&request, 1, deadline_ms), 1);
    EXPECT_EQ(fi_cntr_read(counter), 8);
}
