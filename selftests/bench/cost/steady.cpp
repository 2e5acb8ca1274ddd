// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Counts the system calls or allocations of steady traffic, 64 in flight between two endpoints.
#include "tracepoint.hpp"

#include <array>
#include <cstdio>
#include <functional>
#include <numeric>

#include <udlink.hpp>

namespace bench {
namespace {

constexpr const char *usage =
    "usage: bench-steady datagram|message calls|calls-with-thread|allocations";
constexpr std::size_t in_flight = 64;
constexpr int warm_up_windows = 100, counted_windows = 100;
constexpr std::uint32_t send_flags = UDLINK_MORE | UDLINK_SILENT;
constexpr std::int64_t patience_us = 20'000'000;

using udlink::bytes_of;
using Words = std::array<std::uint64_t, in_flight>;

void require(bool held, const char *otherwise)
{
    if (!held)
        throw std::runtime_error(otherwise);
}

// Carries a window of words from one endpoint to the other.
class Carrier {
public:
    virtual ~Carrier() = default;

    void carry(const Words &words)
    {
        submit(words);
        receiver().flush();
        sender().flush();

        std::array<udlink::Completion, in_flight> space;
        for (std::size_t arrived = 0; arrived < in_flight;) {
            for (const udlink::Completion &done : reap(space, in_flight - arrived))
                require(!done.status &&
                            std::ranges::equal(udlink::payload(done), bytes_of(words[arrived++])),
                        "something else arrived");
        }
    }

    virtual udlink::Endpoint &sender() = 0;
    virtual udlink::Endpoint &receiver() = 0;

protected:
    explicit Carrier(const udlink::Options &options) : spins_(options.flags & UDLINK_OPEN_THREAD) {}

private:
    virtual void submit(const Words &words) = 0;

    std::span<udlink::Completion> reap(std::span<udlink::Completion> space, std::size_t wanted)
    {
        if (spins_)
            return receiver().poll(space);
        const int count = udlink::check(
            udlink_wait_batch(receiver().get(), space.data(), wanted, space.size(), patience_us));
        require(count, "a packet was lost");
        return space.first(count);
    }

    bool spins_;
};

class Datagrams final : public Carrier {
public:
    explicit Datagrams(const udlink::Options &options)
        : Carrier(options), sender_(options), receiver_(options), to_(receiver_.address())
    {
    }

    udlink::Endpoint &sender() override { return sender_; }
    udlink::Endpoint &receiver() override { return receiver_; }

private:
    void submit(const Words &words) override
    {
        for (const std::uint64_t &word : words)
            require(sender_.send(to_, bytes_of(word), send_flags), "the sender is full");
    }

    udlink::DatagramEndpoint sender_, receiver_;
    udlink::Address to_;
};

class Messages final : public Carrier {
public:
    explicit Messages(const udlink::Options &options)
        : Carrier(options), sender_(options), receiver_(options),
          to_(sender_.add_peer(receiver_.address()))
    {
    }

    udlink::Endpoint &sender() override { return sender_; }
    udlink::Endpoint &receiver() override { return receiver_; }

private:
    void submit(const Words &words) override
    {
        for (std::size_t i = 0; i < in_flight; i++)
            require(receiver_.receive(UDLINK_PEER_ANY, udlink::space_of(landing_[i]),
                                      {.tag = i, .flags = UDLINK_MORE}) &&
                        sender_.send(to_, bytes_of(words[i]), {.tag = i, .flags = send_flags}),
                    "an endpoint is full");
    }

    Words landing_{};
    udlink::MessageEndpoint sender_, receiver_;
    std::uint32_t to_;
};

// The tracepoints name kvmalloc() as the caller of these, not the module.
std::uint64_t protocol_allocations(udlink::Endpoint &endpoint)
{
    for (const udlink::Counter &counter : endpoint.counters())
        if (std::string_view(counter.name) == "msg_allocations")
            return counter.value;
    throw std::runtime_error("there is no counter msg_allocations");
}

// How far count() moves for each message, less what reading it costs.
double per_message(Carrier &carrier, const std::function<std::uint64_t()> &count,
                   std::uint64_t own_cost)
{
    Words words;
    std::uint64_t before = 0;
    for (int window = -warm_up_windows; window < counted_windows; window++) {
        if (!window)
            before = count();
        std::iota(words.begin(), words.end(), (window + warm_up_windows) * in_flight);
        carrier.carry(words);
    }
    return static_cast<double>(count() - before - own_cost) / (counted_windows * in_flight);
}

double measure(std::string_view service, std::string_view what)
{
    require(service == "datagram" || service == "message", usage);
    udlink::Options options;
    options.flags = UDLINK_OPEN_NO_EVENTS | (what == "calls-with-thread" ? UDLINK_OPEN_THREAD : 0);
    std::unique_ptr<Carrier> carrier;
    if (service == "datagram")
        carrier = std::make_unique<Datagrams>(options);
    else
        carrier = std::make_unique<Messages>(options);

    if (what == "allocations") {
        const Tracepoints slab(Scope::whole_system, {"kmem/kmalloc", "kmem/kmem_cache_alloc"},
                               called_from_module("udlink"));
        const auto count = [&] {
            return slab.hits() + protocol_allocations(carrier->sender()) +
                   protocol_allocations(carrier->receiver());
        };
        return per_message(*carrier, count, 0);
    }

    require(what == "calls" || what == "calls-with-thread", usage);
    const Tracepoints calls(Scope::this_thread, {"raw_syscalls/sys_enter"});
    return per_message(
        *carrier, [&] { return calls.hits(); }, 1);
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
{
    try {
        bench::require(argc == 3, bench::usage);
        std::printf("result value=%.4f\n", bench::measure(argv[1], argv[2]));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "bench-steady: %s\n", error.what());
        return 1;
    }
}
