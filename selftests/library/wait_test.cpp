// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Waiting, and endpoints among threads, signals and child processes.
#include <array>
#include <csignal>

#include <poll.h>
#include <sys/wait.h>

#include "rig.hpp"

namespace udlink::test {
namespace {

struct Waits : testing::Test {
    DatagramEndpoint endpoint{without_events()};
    Completion done{};

    ~Waits() override { std::signal(SIGUSR1, SIG_DFL); }

    [[nodiscard]] bool is_readable() const
    {
        pollfd entry = {endpoint.fd(), POLLIN, 0};
        return poll(&entry, 1, 0) == 1;
    }
};

TEST_F(Waits, an_empty_one_lasts_its_time)
{
    const auto start = std::chrono::steady_clock::now();
    EXPECT_TRUE(endpoint.wait({&done, 1}, 30ms).empty());
    EXPECT_GE(std::chrono::steady_clock::now() - start, 30ms);
    EXPECT_TRUE(endpoint.wait({&done, 1}, -1s).empty());
}

TEST_F(Waits, one_system_call_sends_a_batch_and_waits_for_all_of_it)
{
    constexpr size_t batch = 20;
    const Address to = endpoint.address();
    for (size_t i = 0; i < batch; i++)
        ASSERT_TRUE(endpoint.send(to, {}, UDLINK_MORE | UDLINK_SILENT));
    std::array<Completion, batch> space;
    EXPECT_EQ(batch, endpoint.wait(space, patience, batch).size());
    EXPECT_EQ(1U, value_of(endpoint.counters(), "enters"));
}

TEST_F(Waits, a_batch_that_stays_short_comes_when_the_time_is_up)
{
    endpoint.wake();
    ASSERT_TRUE(is_readable());
    std::array<Completion, 2> space;
    EXPECT_EQ(1U, endpoint.wait(space, 10ms, 2).size());
    for (const size_t min : {0, 3})
        EXPECT_TRUE(fails(udlink_wait_batch(endpoint.get(), space.data(), min, 2, 0), EINVAL,
                          "give 1 to 2"));
}

TEST(ProgressThread, while_it_is_awake_nothing_takes_a_system_call)
{
    const Tunable never_idle("thread_idle_us", -1), cap("poll_max_us", 10'000'000);
    Options options = without_events();
    options.flags |= UDLINK_OPEN_THREAD;
    options.poll_us = 10'000'000;
    DatagramEndpoint endpoint(options);
    const Address to = endpoint.address();
    const auto enters_of_a_round_trip = [&] {
        const uint64_t before = value_of(endpoint.counters(), "enters");
        Completion none;
        EXPECT_TRUE(endpoint.poll({&none, 1}).empty());
        EXPECT_TRUE(endpoint.send(to, {}, UDLINK_SILENT));
        Completion done{};
        EXPECT_TRUE(eventually([&] { return !endpoint.poll({&done, 1}).empty(); }));
        EXPECT_EQ(UDLINK_CQE_DGRAM, done.type);
        return value_of(endpoint.counters(), "enters") - before;
    };
    // The first may have to wake it.
    ASSERT_TRUE(eventually([&] { return !enters_of_a_round_trip(); }));
    for (int i = 0; i < 10; i++)
        EXPECT_EQ(0U, enters_of_a_round_trip());
}

TEST_F(Waits, another_thread_can_wake_one_but_not_join_it)
{
    Caller caller = waiter(endpoint, done);
    ASSERT_TRUE(caller.sleeps());
    Completion other;
    EXPECT_TRUE(fails(udlink_poll(endpoint.get(), &other, 1), EBUSY, "cannot reap"));
    endpoint.wake();
    EXPECT_EQ(1, caller.result());
    EXPECT_EQ(UDLINK_EVENT_WAKE, done.event);
}

TEST_F(Waits, a_signal_ends_one_even_with_sa_restart)
{
    std::signal(SIGUSR1, [](int) {});
    Caller caller = waiter(endpoint, done);
    ASSERT_TRUE(caller.sleeps());
    pthread_kill(caller.handle(), SIGUSR1);
    EXPECT_EQ(-EINTR, caller.result());
}

TEST(ProgressThread, a_signal_ends_a_wait_that_polls)
{
    const Tunable never_idle("thread_idle_us", -1), cap("poll_max_us", 10'000'000);
    Options options = without_events();
    options.flags |= UDLINK_OPEN_THREAD;
    options.poll_us = 10'000'000;
    DatagramEndpoint endpoint(options);
    Completion done;
    ASSERT_TRUE(endpoint.send(endpoint.address(), {}, UDLINK_SILENT));
    ASSERT_EQ(UDLINK_CQE_DGRAM, next(endpoint).type);

    // One signal, long after the wait began and long before its poll time is over.
    std::signal(SIGALRM, [](int) {});
    ualarm(500'000, 0);
    EXPECT_EQ(-EINTR, udlink_wait(endpoint.get(), &done, 1, 5'000'000));
    std::signal(SIGALRM, SIG_DFL);
}

TEST(StoppedProcess, its_wait_keeps_its_deadline)
{
    const pid_t child = fork();
    if (!child) {
        DatagramEndpoint endpoint(without_events());
        Completion done;
        std::raise(SIGSTOP);
        _exit(udlink_wait(endpoint.get(), &done, 1, 1'000'000));
    }
    int status = 0;
    ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));

    // A wait that began anew each time would never end.
    EXPECT_TRUE(eventually([&] {
        kill(child, SIGCONT);
        std::this_thread::sleep_for(50ms);
        kill(child, SIGSTOP);
        return waitpid(child, &status, WUNTRACED) == child && WIFEXITED(status);
    }));
    EXPECT_EQ(0, status);
    if (!WIFEXITED(status))
        kill(child, SIGKILL);
}

TEST_F(Waits, what_is_queued_to_go_soon_goes_with_no_further_call)
{
    const Address to = endpoint.address();
    const auto spares_the_call = [&] {
        for (int i = 0; i < 3; i++)
            EXPECT_TRUE(endpoint.poll({&done, 1}).empty());
        const int sent =
            udlink_dgram_send(endpoint.get(), &to, "", 1, UDLINK_SOON | UDLINK_SILENT, 0);
        EXPECT_EQ(0, sent);
        EXPECT_TRUE(eventually([&] { return udlink_ready(endpoint.get()) == 1; }));
        EXPECT_EQ(1U, endpoint.poll({&done, 1}).size());
    };
    // Three polls make three calls. On a slow machine the send may need its own.
    EXPECT_TRUE(eventually([&] {
        const uint64_t before = value_of(endpoint.counters(), "enters");
        spares_the_call();
        return value_of(endpoint.counters(), "enters") - before == 3;
    }));
}

TEST_F(Waits, a_signal_handler_can_wake_the_next)
{
    static udlink_endpoint *to_wake;
    to_wake = endpoint.get();
    std::signal(SIGUSR1, [](int) { udlink_wake(to_wake); });
    std::raise(SIGUSR1);
    EXPECT_EQ(UDLINK_EVENT_WAKE, next(endpoint).event);
}

TEST_F(Waits, the_descriptor_is_readable_until_all_is_reaped)
{
    EXPECT_FALSE(is_readable());
    ASSERT_TRUE(endpoint.send(endpoint.address(), {}));
    for (int left = 2; left; left--) {
        ASSERT_TRUE(eventually([&] { return is_readable(); }));
        EXPECT_TRUE(is_readable());
        EXPECT_EQ(1U, endpoint.poll({&done, 1}).size());
    }
    EXPECT_FALSE(is_readable());
}

TEST_F(Waits, awaiting_reaps_nothing_and_can_be_cancelled)
{
    EXPECT_EQ(0, udlink_await(endpoint.get(), 1000));
    Caller cancelled([&] { return udlink_await(endpoint.get(), -1); });
    ASSERT_TRUE(cancelled.sleeps());
    pthread_cancel(cancelled.handle());
    EXPECT_EQ(0, cancelled.result());

    endpoint.wake();
    EXPECT_EQ(1, udlink_await(endpoint.get(), -1));
    EXPECT_EQ(UDLINK_EVENT_WAKE, next(endpoint).event);
}

TEST_F(Waits, a_forked_child_is_refused_and_harms_nothing)
{
    const Address to = endpoint.address();
    const pid_t child = fork();
    if (!child) {
        const bool refused =
            fails(udlink_poll(endpoint.get(), &done, 1), EPERM, "open one after fork()") &&
            udlink_dgram_send(endpoint.get(), &to, nullptr, 0, 0, 0) == -EPERM &&
            udlink_wake(endpoint.get()) == -EPERM;
        udlink_close(endpoint.get());
        _exit(!refused);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(0, status);
    ASSERT_TRUE(endpoint.send(to, {}, UDLINK_SILENT));
    EXPECT_EQ(UDLINK_CQE_DGRAM, next(endpoint).type);
}

struct Threads : testing::TestWithParam<uint32_t> {};

TEST_P(Threads, several_submit_while_one_waits)
{
    constexpr uint64_t threads = 4, each = 250;
    Options options = without_events();
    options.flags |= GetParam();
    options.sq_entries = 8;
    options.max_sends = 32;
    MadEndpoint endpoint(options);
    const uint32_t agent = endpoint.register_agent();
    const Address to = endpoint.resolve(own_ipv6);

    std::vector<std::jthread> submitters;
    submitters.reserve(threads);
    for (uint64_t first = 0; first < threads * each; first += each)
        submitters.emplace_back([&, first](const std::stop_token &stop) {
            for (uint64_t i = first; i < first + each && !stop.stop_requested();) {
                if (endpoint.send(agent, to, bytes_of(get_request()),
                                  {.timeout = patience, .user_data = i}))
                    i++;
                else
                    std::this_thread::sleep_for(1ms);
            }
        });

    std::vector<bool> seen(threads * each);
    for (size_t count = 0; count < seen.size(); count++) {
        const Completion done = next(endpoint);
        ASSERT_EQ(0, done.status);
        ASSERT_FALSE(seen.at(done.user_data));
        seen[done.user_data] = true;
    }
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutTheProgressThread, Threads,
                         testing::Values(0, UDLINK_OPEN_THREAD));

TEST(InfiniBandEvents, a_wait_hears_of_the_port_and_then_of_its_removal)
{
    Options options;
    options.device = "vhca3";
    DatagramEndpoint endpoint(options);
    const auto hears = [&](const std::string &file, int value, udlink_event event) {
        std::ofstream("/sys/kernel/debug/vhca/vhca3/" + file) << value;
        Completion done;
        while (!endpoint.wait({&done, 1}, patience).empty())
            if (done.event == event)
                return true;
        return false;
    };
    EXPECT_TRUE(hears("link_down", 1, UDLINK_EVENT_PORT_DOWN));
    EXPECT_TRUE(hears("link_down", 0, UDLINK_EVENT_PORT_UP));
    EXPECT_TRUE(hears("present", 0, UDLINK_EVENT_DEVICE_GONE));
    Completion done;
    EXPECT_TRUE(fails(udlink_wait(endpoint.get(), &done, 1, -1), ENODEV, "device is gone"));
}

} // namespace
} // namespace udlink::test
