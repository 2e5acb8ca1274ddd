// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the library's tests share. Suites named Host* need no module, and InfiniBand* need vhca.
#pragma once

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <infiniband/umad_types.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <udlink.hpp>

namespace udlink::test {

using namespace std::chrono_literals;

// How long anything that must happen may take in a slow guest.
constexpr auto patience = 60s;
constexpr const char *own_ipv6 = "2001:db8::1";

class Variable {
public:
    Variable(const char *name, const std::string &value) : name_(name)
    {
        setenv(name, value.c_str(), 1);
    }
    ~Variable() { unsetenv(name_); }
    Variable(const Variable &) = delete;

private:
    const char *name_;
};

// Whether a C call returned this errno, and left a text with these words.
inline testing::AssertionResult fails(ssize_t result, int error, std::string_view words)
{
    const std::string_view text = udlink_last_error();
    if (result == -error && text.find(words) != std::string_view::npos)
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it returned " << result << ": " << text;
}

inline int try_open(udlink_service service, const udlink_options *options = nullptr)
{
    udlink_endpoint *endpoint = nullptr;
    const int result = udlink_open(service, options, &endpoint);
    udlink_close(endpoint);
    return result;
}

template <typename Condition>
[[nodiscard]] bool eventually(const Condition &condition)
{
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            return false;
        std::this_thread::sleep_for(2ms);
    }
    return true;
}

// The next completion that is no port event.
inline Completion next(Endpoint &endpoint)
{
    Completion done;
    do {
        if (endpoint.wait({&done, 1}, patience).empty())
            throw std::runtime_error("no completion came");
    } while (done.type == UDLINK_CQE_EVENT && done.event != UDLINK_EVENT_WAKE);
    return done;
}

inline uint64_t value_of(const std::vector<Counter> &counters, std::string_view name)
{
    for (const Counter &counter : counters)
        if (counter.name == name)
            return counter.value;
    throw std::runtime_error("no counter " + std::string(name));
}

inline std::string first_line(const std::string &path)
{
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
}

class Tunable {
public:
    Tunable(const std::string &name, int value)
        : path_("/sys/class/udlink/udlink0/" + name), before_(first_line(path_))
    {
        std::ofstream(path_) << value;
    }
    ~Tunable() { std::ofstream(path_) << before_; }
    Tunable(const Tunable &) = delete;

private:
    std::string path_;
    std::string before_;
};

inline std::string text_of(const Completion &done)
{
    return {static_cast<const char *>(done.data), payload(done).size()};
}

// Text that depends on both the seed and the place.
inline std::string pattern(size_t size, uint32_t seed = 1)
{
    std::string text(size, '\0');
    for (char &byte : text)
        byte = static_cast<char>((seed = seed * 1664525 + 1013904223) >> 24);
    return text;
}

inline umad_packet get_request(uint8_t mgmt_class = UMAD_CLASS_PERF_MGMT)
{
    umad_packet mad{};
    mad.mad_hdr.base_version = UMAD_BASE_VERSION;
    mad.mad_hdr.mgmt_class = mgmt_class;
    mad.mad_hdr.class_version = 1;
    mad.mad_hdr.method = UMAD_METHOD_GET;
    mad.mad_hdr.attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO);
    return mad;
}

// A class that nothing else serves.
constexpr uint8_t test_class = 0x09;
constexpr udlink_agent_attr test_server = {.methods = {1U << UMAD_METHOD_GET},
                                           .flags = 0,
                                           .oui = 0,
                                           .mgmt_class = test_class,
                                           .class_version = 1,
                                           .reserved = {}};

// A thread that makes one blocking call.
class Caller {
public:
    template <typename Call>
    explicit Caller(Call call)
        : thread_([this, call] {
              tid_ = gettid();
              result_ = call();
          })
    {
    }

    // Whether it came to sleep in an ioctl.
    [[nodiscard]] bool sleeps() const
    {
        return eventually([&] {
            const std::string task = "/proc/self/task/" + std::to_string(tid_);
            return first_line(task + "/stat").find(") S ") != std::string::npos &&
                   first_line(task + "/syscall").starts_with(std::to_string(SYS_ioctl) + " ");
        });
    }

    [[nodiscard]] pthread_t handle() { return thread_.native_handle(); }

    ssize_t result()
    {
        thread_.join();
        return result_;
    }

private:
    std::atomic<pid_t> tid_ = 0;
    ssize_t result_ = 0;
    std::jthread thread_;
};

// Waits for a single completion.
inline Caller waiter(Endpoint &endpoint, Completion &done)
{
    return Caller([&] {
        return udlink_wait(endpoint.get(), &done, 1, std::chrono::microseconds(patience).count());
    });
}

inline Options without_events()
{
    Options options;
    options.flags = UDLINK_OPEN_NO_EVENTS;
    return options;
}

} // namespace udlink::test
