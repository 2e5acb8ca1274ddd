// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bench-tagged [-s] [-d DEPTH] LIBRARY latency|rate|bandwidth BYTES
//
// One turn of tagged messages between two processes. LIBRARY is the name of a libfabric
// provider, "ucx", or "batched" for libudlink with many operations in each call. Every payload is
// checked.
//
//   -s        sleep while waiting, in place of spinning
//   -d DEPTH  first queue that many receives, and messages, that nothing will match
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

#include <unistd.h>

#include "channel.hpp"
#include "meter.hpp"
#include "partner.hpp"

namespace bench {
namespace {

// Every message has a tag of its own. These bits tell the kinds apart.
constexpr std::uint64_t reply_tag = 1ULL << 60, idle_receive_tag = 2ULL << 60,
                        idle_message_tag = 3ULL << 60, filler_tag = 4ULL << 60;

class Exchange {
public:
    Exchange(Channel &channel, std::size_t size, std::size_t window)
        : channel_(channel), size_(size), window_(window),
          memory_(shifts * shift + size + window * size)
    {
        // A prime period, so that a misplaced page shows.
        const std::size_t period = std::min<std::size_t>(65521, shifts * shift + size);
        std::generate_n(memory_.begin(), period, [random = std::minstd_rand()]() mutable {
            return static_cast<std::byte>(random() >> 8);
        });
        for (std::size_t at = period; at < shifts * shift + size; at += period)
            std::memcpy(&memory_[at], memory_.data(), std::min(period, memory_.size() - at));
        channel.prepare(memory_);
    }

    // Round trips. Each side posts its receive while its message is on the way.
    void ping(Meter &meter)
    {
        for (std::uint64_t n = 0; !meter.done(); n++) {
            auto began = Clock::now();
            channel_.send(payload(n), n);
            channel_.receive(slot(n), n | reply_tag);
            await(1);
            verify(n);
            meter.record(began);
        }
    }

    [[noreturn]] void pong()
    {
        for (std::uint64_t n = 0;; n++) {
            channel_.receive(slot(n), n);
            await(1);
            verify(n);
            channel_.send(payload(n), n | reply_tag);
        }
    }

    // Windows of messages. The receiver asks for each once it has posted the receives.
    void stream(Meter &meter)
    {
        await_word(reply_tag);
        for (std::uint64_t first = 0; !meter.done(); first += window_) {
            auto began = Clock::now();
            for (std::uint64_t n = first; n < first + window_; n++)
                channel_.send(payload(n), n);
            await_word(reply_tag);
            meter.record(began);
        }
    }

    [[noreturn]] void drain()
    {
        for (std::uint64_t first = 0;; first += window_) {
            for (std::uint64_t n = first; n < first + window_; n++)
                channel_.receive(slot(n), n);
            channel_.send({}, reply_tag);
            await(window_);
            for (std::uint64_t n = first; n < first + window_; n++)
                verify(n);
        }
    }

    // Leaves the other side with `depth` unexpected messages and as many idle receives.
    void fill_queues(bool leads, std::uint64_t depth)
    {
        constexpr std::uint64_t batch = 1000;
        for (std::uint64_t n = 0; n < depth; n++) {
            if (leads)
                channel_.send({}, n | idle_message_tag);
            else
                channel_.receive({}, n | idle_receive_tag);
            if (n % batch == 0 && leads)
                await_word(filler_tag);
            else if (n % batch == 0)
                channel_.send({}, filler_tag);
        }
    }

private:
    static constexpr std::size_t shift = 8, shifts = 509;

    // Successive messages differ in every word, at no cost to the sender.
    Buffer payload(std::uint64_t n) { return {&memory_[n % shifts * shift], size_}; }
    Buffer slot(std::uint64_t n)
    {
        return {&memory_[shifts * shift + (1 + n % window_) * size_], size_};
    }

    void verify(std::uint64_t n)
    {
        if (std::memcmp(slot(n).data(), payload(n).data(), size_) != 0)
            throw std::runtime_error("message " + std::to_string(n) + " is damaged");
    }

    void await(std::uint64_t receives)
    {
        awaited_ += receives;
        while (channel_.received < awaited_ || channel_.sending)
            channel_.progress();
    }

    void await_word(std::uint64_t tag)
    {
        channel_.receive({}, tag);
        await(1);
    }

    Channel &channel_;
    std::size_t size_, window_;
    std::vector<std::byte> memory_;
    std::uint64_t awaited_ = 0;
};

struct Arguments {
    Waiting waiting = Waiting::spin;
    std::uint64_t depth = 0;
    std::string library, test;
    std::size_t size = 0;
};

Arguments parse(int argc, char **argv)
{
    Arguments arguments;
    for (int option = 0; (option = getopt(argc, argv, "sd:")) != -1;) {
        if (option == 's')
            arguments.waiting = Waiting::sleep;
        else if (option == 'd')
            arguments.depth = std::stoul(optarg);
        else
            throw std::runtime_error("unknown option");
    }
    if (argc - optind != 3)
        throw std::runtime_error("give [-s] [-d DEPTH] LIBRARY latency|rate|bandwidth BYTES");
    arguments.library = argv[optind];
    arguments.test = argv[optind + 1];
    arguments.size = std::stoul(argv[optind + 2]);
    if (arguments.test != "latency" && arguments.test != "rate" && arguments.test != "bandwidth")
        throw std::runtime_error("unknown test " + arguments.test);
    return arguments;
}

std::unique_ptr<Channel> make_channel(const Arguments &arguments)
{
    if (arguments.library == "batched")
        return make_batched_channel(arguments.waiting);
    if (arguments.library == "ucx")
        return make_ucx_channel(arguments.waiting);
    return make_fabric_channel(arguments.library.c_str(), arguments.waiting);
}

[[noreturn]] void run(const Arguments &arguments)
{
    const bool latency = arguments.test == "latency", rate = arguments.test == "rate";
    const std::size_t window = latency || arguments.size > 16 << 20 ? 1 : rate ? 64 : 4;

    Partner partner;
    std::unique_ptr<Channel> channel = make_channel(arguments);
    Exchange exchange(*channel, arguments.size, window);
    channel->connect(partner.exchange(channel->address()));
    partner.exit_with_it();
    exchange.fill_queues(partner.leads(), arguments.depth);
    if (!partner.leads())
        latency ? exchange.pong() : exchange.drain();

    Meter meter(latency ? 200 : rate ? 10 : 2);
    if (latency) {
        exchange.ping(meter);
        meter.print_latency();
    } else {
        exchange.stream(meter);
        meter.print_rate(window, rate ? 1 : arguments.size / 1e6);
    }
    // Closing would only wait for a partner that never stops.
    std::fflush(stdout);
    _exit(0);
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
try {
    bench::run(bench::parse(argc, argv));
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-tagged: %s\n", error.what());
    return 1;
}
