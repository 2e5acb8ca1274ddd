// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What 100 endpoints cost once they have carried something and fallen silent.
#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <thread>

#include <udlink.hpp>

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr const char *usage = "usage: bench-idle datagram|mad|message cpu|memory";
constexpr std::size_t endpoints = 100;
constexpr std::array<std::byte, 8> greeting{};

void await_completion(udlink::Endpoint &endpoint)
{
    std::array<udlink::Completion, 1> space;
    if (endpoint.wait(space, 20s).empty() || space[0].status)
        throw std::runtime_error("a greeting did not leave");
}

// Each but the first greets the one before it.
udlink::Endpoint open_and_greet(std::string_view service, std::vector<udlink::Endpoint> &earlier)
{
    if (service == "mad") {
        udlink::MadEndpoint endpoint;
        udlink_agent_attr alternate{};
        alternate.flags = UDLINK_AGENT_ALT_QP;
        (void)endpoint.register_agent(alternate);
        return endpoint;
    }
    if (service == "datagram") {
        udlink::DatagramEndpoint endpoint;
        udlink::Address to{};
        if (!earlier.empty() && !udlink_local_addr(earlier.back().get(), &to) &&
            endpoint.send(to, greeting))
            await_completion(endpoint);
        return endpoint;
    }
    if (service != "message")
        throw std::invalid_argument(usage);
    udlink::MessageEndpoint endpoint;
    udlink::MessageAddress to{};
    if (!earlier.empty() && !udlink_msg_local_address(earlier.back().get(), &to) &&
        endpoint.send(endpoint.add_peer(to), greeting))
        await_completion(endpoint);
    return endpoint;
}

// The whole guest's, so that the driver's queues count too.
double free_mebibytes()
{
    std::ifstream file("/proc/meminfo");
    std::string name;
    double kibibytes = 0;
    while (file >> name >> kibibytes && name != "MemFree:")
        file.ignore(INT32_MAX, '\n');
    return kibibytes / 1024;
}

// Of every task, kernel threads included. The scheduler's own record, since ticks are too coarse.
double seconds_run()
{
    double sum = 0;
    for (const auto &task : std::filesystem::directory_iterator("/proc")) {
        double nanoseconds = 0;
        if (std::isdigit(task.path().filename().c_str()[0]) &&
            task.path().filename() != std::filesystem::read_symlink("/proc/self"))
            std::ifstream(task.path() / "schedstat") >> nanoseconds;
        sum += nanoseconds * 1e-9;
    }
    return sum;
}

double measure(std::string_view service, std::string_view what)
{
    if (what != "cpu" && what != "memory")
        throw std::invalid_argument(usage);

    const double free_before = free_mebibytes();
    std::vector<udlink::Endpoint> all;
    while (all.size() < endpoints)
        all.push_back(open_and_greet(service, all));
    if (what == "memory")
        return (free_before - free_mebibytes()) / endpoints;

    constexpr std::chrono::duration<double> settling = 2s, span = 3s;
    std::this_thread::sleep_for(settling);
    const double before = seconds_run();
    std::this_thread::sleep_for(span);
    return 100 * (seconds_run() - before) / span.count();
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
{
    try {
        if (argc != 3)
            throw std::invalid_argument(bench::usage);
        std::printf("result value=%.3f\n", bench::measure(argv[1], argv[2]));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "bench-idle: %s\n", error.what());
        return 1;
    }
}
