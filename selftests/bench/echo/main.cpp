// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Measures requests and their echoes between two processes.
#include "echo.hpp"
#include "meter.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <vector>

#include <getopt.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace bench {

int check(int result, const char *what)
{
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), what);
    return result;
}

namespace {

constexpr const char *usage =
    "usage: bench-echo [-n IN-FLIGHT] [-p POLL-US] [-d DEVICE] [-r RESPONDER'S-DEVICE] REQUESTER "
    "RESPONDER\n"
    "Each end is umad, mad, mad-alt or datagram. The result is a round trip's time with one in "
    "flight, and otherwise a rate.";

std::unique_ptr<Transport> make_transport(std::string_view kind, const Settings &settings)
{
    if (kind == "umad")
        return make_umad(settings);
    if (kind == "mad")
        return make_udlink_mad(settings, Lane::agents);
    if (kind == "mad-alt")
        return make_udlink_mad(settings, Lane::alternate_qp);
    if (kind == "datagram")
        return make_udlink_datagram(settings);
    throw std::invalid_argument(usage);
}

// A child process that answers until this object is destroyed.
class Responder {
public:
    Responder(std::string_view kind, const Settings &settings)
    {
        int ends[2];
        check(pipe(ends) ? -errno : 0, "pipe");
        pid_ = fork();
        check(pid_ < 0 ? -errno : 0, "fork");
        if (pid_ == 0)
            serve(kind, settings, ends[1]);

        close(ends[1]);
        bool started = read(ends[0], &address_, sizeof(address_)) == sizeof(address_);
        close(ends[0]);
        if (!started)
            throw std::runtime_error("the responder did not start");
    }

    Responder(const Responder &) = delete;
    Responder &operator=(const Responder &) = delete;

    ~Responder()
    {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }

    [[nodiscard]] const Address &address() const { return address_; }

private:
    [[noreturn]] static void serve(std::string_view kind, const Settings &settings, int parent)
    {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        auto transport = make_transport(kind, settings);
        Address address = transport->listen();
        check(write(parent, &address, sizeof(address)) < 0 ? -errno : 0, "write");
        for (;;)
            transport->answer_some();
    }

    pid_t pid_;
    Address address_;
};

// Keeps requests in flight, and checks that each comes back once and unchanged.
class Requester {
public:
    Requester(Transport &transport, unsigned depth)
        : transport_(transport), slots_(depth, Slot(transport.payload_size()))
    {
    }

    void run(Meter &meter)
    {
        const std::function on_reply = [&](Payload reply) {
            std::uint32_t slot = verify(reply);
            meter.record(slots_[slot].began);
            if (meter.done())
                in_flight_--;
            else
                send(slot);
        };

        for (; in_flight_ < slots_.size(); in_flight_++)
            send(in_flight_);
        while (in_flight_ > 0)
            transport_.collect_some(on_reply);
    }

private:
    struct Stamp {
        std::uint32_t slot, serial;
    };

    struct Slot {
        explicit Slot(std::size_t size) : payload(size) {}

        std::vector<std::byte> payload;
        Clock::time_point began;
    };

    void send(std::uint32_t slot)
    {
        auto &payload = slots_[slot].payload;
        Stamp stamp{slot, ++serial_};
        std::memset(payload.data(), static_cast<int>(serial_), payload.size());
        std::memcpy(payload.data(), &stamp, sizeof(stamp));
        slots_[slot].began = Clock::now();
        transport_.request(payload);
    }

    [[nodiscard]] std::uint32_t verify(Payload reply) const
    {
        Stamp stamp{};
        std::memcpy(&stamp, reply.data(), std::min(sizeof(stamp), reply.size()));
        if (stamp.slot >= slots_.size() || reply.size() != transport_.payload_size() ||
            std::memcmp(reply.data(), slots_[stamp.slot].payload.data(), reply.size()) != 0)
            throw std::runtime_error("a reply differs from its request");
        return stamp.slot;
    }

    Transport &transport_;
    std::vector<Slot> slots_;
    std::uint32_t in_flight_ = 0;
    std::uint32_t serial_ = 0;
};

void run(int argc, char **argv)
{
    Settings near;
    std::string far_device;

    for (int option; (option = getopt(argc, argv, "n:p:d:r:")) != -1;) {
        if (option == 'n')
            near.depth = std::stoul(optarg);
        else if (option == 'p')
            near.poll_us = std::stoul(optarg);
        else if (option == 'd')
            near.device = optarg;
        else if (option == 'r')
            far_device = optarg;
        else
            throw std::invalid_argument(usage);
    }
    if (argc - optind != 2 || near.depth == 0)
        throw std::invalid_argument(usage);

    Settings far = near;
    if (!far_device.empty())
        far.device = far_device;
    Responder responder(argv[optind + 1], far);
    auto transport = make_transport(argv[optind], near);
    transport->connect(responder.address());

    Meter meter(std::max(near.depth, near.depth == 1 ? 200U : 1024U));
    Requester(*transport, near.depth).run(meter);
    if (near.depth == 1)
        meter.print_latency();
    else
        meter.print_rate();
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
{
    try {
        bench::run(argc, argv);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "bench-echo: %s\n", error.what());
        return 1;
    }
}
