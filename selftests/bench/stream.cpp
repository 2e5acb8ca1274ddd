// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bench-stream COUNT SENDER-RAILS RECEIVER-RAILS
//
// A steady stream of 1 MiB messages between two threads that sleep while they wait.
// Like perftest it does not touch the data while the clock runs; the last of it is
// checked afterwards.
#include <algorithm>
#include <array>
#include <cstdio>
#include <future>
#include <random>
#include <stdexcept>
#include <system_error>

#include <udlink.hpp>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t size = 1 << 20, in_flight = 4, shift = 8;
// Enough to open an RC channel and to measure each rail.
constexpr std::uint64_t warm_up = 8;

udlink::MessageEndpoint open_on(const char *rails)
{
    udlink::Options options;
    options.rails = rails;
    options.poll_us = 0;
    return udlink::MessageEndpoint(options);
}

// Keeps operations under way until `count` are done. Returns the time after the warm-up.
template <typename Start>
std::chrono::duration<double> pump(udlink::MessageEndpoint &endpoint, std::uint64_t count,
                                   Start start)
{
    std::array<udlink::Completion, in_flight> completions;
    Clock::time_point warm;
    for (std::uint64_t started = 0, done = 0; done < count;) {
        for (; started < std::min(count, done + in_flight); started++)
            if (!start(started))
                throw std::runtime_error("the submission ring is full");
        for (const udlink::Completion &completion : endpoint.wait(completions)) {
            if (completion.status)
                throw std::system_error(-completion.status, std::generic_category());
            if (completion.type != UDLINK_CQE_EVENT && ++done == warm_up)
                warm = Clock::now();
        }
    }
    return Clock::now() - warm;
}

void run(std::uint64_t measured, const char *sender_rails, const char *receiver_rails)
{
    const std::uint64_t count = warm_up + measured;
    std::vector<std::byte> source(size + count * shift), space(in_flight * size);
    std::ranges::generate(source, [random = std::minstd_rand()]() mutable {
        return static_cast<std::byte>(random() >> 8);
    });
    auto payload = [&](std::uint64_t n) { return std::span(source).subspan(n * shift, size); };
    auto slot = [&](std::uint64_t n) {
        return std::span(space).subspan(n % in_flight * size, size);
    };

    udlink::MessageEndpoint sender = open_on(sender_rails), receiver = open_on(receiver_rails);
    const std::uint32_t peer = sender.add_peer(receiver.address());
    auto sending = std::async(std::launch::async, [&] {
        pump(sender, count, [&](std::uint64_t n) { return sender.send(peer, payload(n)); });
    });
    const double seconds = pump(receiver, count, [&](std::uint64_t n) {
                               return receiver.receive(UDLINK_PEER_ANY, slot(n));
                           }).count();
    sending.get();

    for (std::uint64_t n = count - in_flight; n < count; n++)
        if (!std::ranges::equal(slot(n), payload(n)))
            throw std::runtime_error("message " + std::to_string(n) + " is damaged");
    std::printf("result value=%.3f ops=%lu seconds=%.3f\n",
                static_cast<double>(measured * size) / seconds / 1e6, measured, seconds);
}

} // namespace

int main(int argc, char **argv)
try {
    if (argc != 4)
        throw std::runtime_error("give COUNT SENDER-RAILS RECEIVER-RAILS");
    run(std::stoul(argv[1]), argv[2], argv[3]);
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-stream: %s\n", error.what());
    return 1;
}
