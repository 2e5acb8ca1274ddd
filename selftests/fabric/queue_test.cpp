// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Completion queues: formats, waiting, sharing and threads.
#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <future>
#include <string>

#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include "rig.hpp"

using namespace rig;
using namespace std::chrono_literals;

namespace {

void post(const Node &node, void *context)
{
    must(fi_recv(node.ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, context));
}

bool is_readable(const Owned<fid_cq> &queue, int timeout_ms)
{
    pollfd request{.fd = -1, .events = POLLIN, .revents = 0};
    must(fi_control(&queue->fid, FI_GETWAIT, &request.fd));
    return poll(&request, 1, timeout_ms) == 1;
}

int try_wait(const Node &node)
{
    fid_t queue = &node.rx->fid;
    return fi_trywait(node.fabric.get(), &queue, 1);
}

bool is_asleep(pid_t thread)
{
    std::ifstream file("/proc/self/task/" + std::to_string(thread) + "/stat");
    std::string line;
    return std::getline(file, line) && line.find(") S ") != std::string::npos;
}

std::future<ssize_t> blocked_reader(const Owned<fid_cq> &queue)
{
    std::atomic<pid_t> thread = 0;
    auto reader = std::async(std::launch::async, [&queue, &thread] {
        fi_cq_tagged_entry entry;
        thread = gettid();
        return fi_cq_sread(queue.get(), &entry, 1, nullptr, -1);
    });
    // A signal that wakes other readers is not kept for one that has yet to begin.
    while (!is_asleep(thread) && reader.wait_for(5ms) == std::future_status::timeout) {
    }
    EXPECT_EQ(reader.wait_for(300ms), std::future_status::timeout);
    return reader;
}

} // namespace

TEST(Queue, EachFormatFillsEntriesOfItsOwnSize)
{
    const std::pair<fi_cq_format, size_t> formats[] = {
        {FI_CQ_FORMAT_CONTEXT, sizeof(fi_cq_entry)},
        {FI_CQ_FORMAT_MSG, sizeof(fi_cq_msg_entry)},
        {FI_CQ_FORMAT_DATA, sizeof(fi_cq_data_entry)},
        {FI_CQ_FORMAT_TAGGED, sizeof(fi_cq_tagged_entry)},
    };
    for (auto [format, size] : formats) {
        Node node({.format = format, .wait = FI_WAIT_NONE});
        fi_addr_t self = node.insert(name_of(node.ep));
        char bytes[3] = {};
        for (int i = 0; i < 2; i++) {
            must(fi_trecv(node.ep, bytes, 3, nullptr, self, 5, 0, context(i)));
            must(fi_tinjectdata(node.ep, "abc", 3, 7, self, 5));
        }

        Bytes entries(2 * size + 1, 0xee);
        for (size_t count = 0; count < 2;) {
            ssize_t result = fi_cq_read(node.rx.get(), &entries[count * size], 2 - count);
            count += result == -FI_EAGAIN ? 0 : (must(result), result);
        }
        const fi_cq_tagged_entry second{
            context(1), FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA, 3, nullptr, 7, 5};
        EXPECT_EQ(std::memcmp(&entries[size], &second, size), 0) << "format " << format;
        EXPECT_EQ(entries.back(), 0xee);
        EXPECT_EQ(fi_cq_sread(node.rx.get(), entries.data(), 1, nullptr, 0), -FI_EINVAL);
    }
}

TEST(Queue, ABlockingReadEndsWithItsTimeOrACompletion)
{
    Pair pair({.wait = FI_WAIT_UNSPEC});
    auto start = std::chrono::steady_clock::now();
    EXPECT_TRUE(stays_quiet(pair.b.rx));
    EXPECT_GE(std::chrono::steady_clock::now() - start, quiet_ms * 1ms);

    post(pair.b, nullptr);
    auto reader = blocked_reader(pair.b.rx);
    must(fi_inject(pair.a.ep, nullptr, 0, pair.a.peer));
    EXPECT_EQ(reader.get(), 1);
}

TEST(Queue, ASignalWakesEveryReaderOrElseTheNext)
{
    Node node;
    auto first = blocked_reader(node.rx), second = blocked_reader(node.rx);
    must(fi_cq_signal(node.rx.get()));
    EXPECT_EQ(first.get(), -FI_EAGAIN);
    EXPECT_EQ(second.get(), -FI_EAGAIN);
    EXPECT_FALSE(is_readable(node.rx, 0));

    must(fi_cq_signal(node.rx.get()));
    EXPECT_TRUE(is_readable(node.rx, 0));
    fi_cq_tagged_entry entry;
    EXPECT_EQ(fi_cq_sread(node.rx.get(), &entry, 1, nullptr, -1), -FI_EAGAIN);
    EXPECT_FALSE(is_readable(node.rx, 0));
}

TEST(Queue, TheOnlyThreadOfADomainSleepsUntilASignalOrACompletion)
{
    Pair pair({.wish = [](fi_info &hints) { hints.domain_attr->threading = FI_THREAD_DOMAIN; }});
    auto reader = blocked_reader(pair.b.rx);
    must(fi_cq_signal(pair.b.rx.get()));
    EXPECT_EQ(reader.get(), -FI_EAGAIN);

    post(pair.b, nullptr);
    reader = blocked_reader(pair.b.rx);
    must(fi_inject(pair.a.ep, nullptr, 0, pair.a.peer));
    EXPECT_EQ(reader.get(), 1);
}

TEST(Queue, TheDescriptorIsReadableWhileACompletionWaits)
{
    Pair pair;
    auto &[a, b] = pair;
    post(b, context(1));
    EXPECT_EQ(try_wait(b), 0);
    EXPECT_FALSE(is_readable(b.rx, 0));

    must(fi_inject(a.ep, nullptr, 0, a.peer));
    EXPECT_TRUE(is_readable(b.rx, deadline_ms));
    // Reading the other queue takes the completion off the ring that both share.
    EXPECT_TRUE(stays_quiet(b.tx));
    EXPECT_TRUE(is_readable(b.rx, 0));
    EXPECT_EQ(try_wait(b), -FI_EAGAIN);

    EXPECT_EQ(next(b.rx).op_context, context(1));
    EXPECT_EQ(try_wait(b), 0);
    EXPECT_FALSE(is_readable(b.rx, 0));
}

TEST(Queue, AnUnreadQueuePushesBackAndLosesNothing)
{
    Node node({.wait = FI_WAIT_NONE});
    fi_msg_tagged peek{};
    peek.addr = FI_ADDR_UNSPEC;
    size_t accepted = 0;
    while (fi_trecvmsg(node.ep, &peek, FI_PEEK | FI_MORE) == 0) {
        ASSERT_LT(accepted, 100'000);
        if (++accepted % 32 == 0)
            fi_cq_read(node.tx.get(), nullptr, 0);
    }

    fi_cq_err_entry failure{};
    while (fi_cq_readerr(node.rx.get(), &failure, 0) == 1)
        accepted--;
    EXPECT_EQ(accepted, 0);
    EXPECT_EQ(fi_trecvmsg(node.ep, &peek, FI_PEEK), 0);
}

TEST(Queue, ErrorsKeepTheirPlaceAmongSuccessesHoweverFewAreRead)
{
    for (fi_threading threading : {FI_THREAD_SAFE, FI_THREAD_DOMAIN}) {
        Pair pair({.wish = [&](fi_info &hints) { hints.domain_attr->threading = threading; }});
        constexpr size_t count = 100;
        for (size_t n = 0; n < count; n++)
            post(pair.b, context(n));
        for (size_t n = 0; n < count; n++)
            must(fi_inject(pair.a.ep, "x", n % 7 == 3, pair.a.peer));
        for (size_t n = 0; n < count; n++) {
            Entry got = next(pair.b.rx);
            ASSERT_EQ(got.op_context, context(n));
            ASSERT_EQ(got.err, n % 7 == 3 ? FI_ETRUNC : 0);
        }
    }
}

TEST(Queue, ThreadsShareEndpointsAndQueues)
{
    constexpr size_t threads = 4, each = 250;
    Node node;
    Owned<fid_ep> second = node.open_endpoint();
    fid_ep *endpoints[] = {node.ep, second.get()};
    const fi_addr_t addresses[] = {node.insert(name_of(node.ep)),
                                   node.insert(name_of(second.get()))};
    std::vector<uint64_t> inbox(threads * each);
    std::vector<std::atomic<int>> completions(inbox.size());

    auto work = [&](size_t thread) {
        for (uint64_t n = thread * each; n < (thread + 1) * each; n++) {
            must(fi_trecv(endpoints[n % 2], &inbox[n], 8, nullptr, FI_ADDR_UNSPEC, n, 0,
                          &completions[n]));
            must(fi_tsend(endpoints[thread % 2], &n, 8, nullptr, addresses[n % 2], n,
                          &completions[n]));
            for (const Owned<fid_cq> *queue : {&node.tx, &node.rx})
                ++*static_cast<std::atomic<int> *>(next(*queue).op_context);
        }
    };
    std::vector<std::future<void>> workers;
    for (size_t thread = 0; thread < threads; thread++)
        workers.push_back(std::async(std::launch::async, work, thread));
    for (auto &worker : workers)
        worker.get();

    for (size_t n = 0; n < inbox.size(); n++) {
        ASSERT_EQ(inbox[n], n);
        ASSERT_EQ(completions[n], 2);
    }
}
