// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bench-access PROVIDER put|get|add BYTES
//
// One turn of one-sided operations, each of which completes at its target. That spins on its
// queue, as rxd needs. Up to 4 KiB it times one at a time, and else four in flight.
#include <algorithm>
#include <cstdio>
#include <vector>

#include <rdma/fi_atomic.h>
#include <unistd.h>

#include "fabric_endpoint.hpp"
#include "meter.hpp"
#include "partner.hpp"

namespace bench {
namespace {

class Accesses : public FabricEndpoint {
public:
    Accesses(const char *provider, std::size_t size, const Partner &partner)
        : FabricEndpoint(provider, FI_RMA | FI_ATOMIC, FI_WAIT_NONE), size_(size),
          memory_(size / sizeof(std::uint64_t), partner.leads() ? 1 : 2)
    {
        fid_mr *region = nullptr;
        check(fi_mr_reg(domain, memory_.data(), size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0,
                        &region, nullptr));
        const bool by_address = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
        const auto exchange = [&](std::uint64_t own) {
            return std::stoull(partner.exchange(std::to_string(own)));
        };
        peer_ = insert(partner.exchange(name()));
        remote_ = {exchange(by_address ? reinterpret_cast<uintptr_t>(memory_.data()) : 0), size,
                   exchange(fi_mr_key(region))};
    }

    void run(const std::string &operation, int count)
    {
        for (int i = 0; i < count; i++) {
            while (start(operation) == -FI_EAGAIN)
                reap();
            pending_++;
        }
        while (pending_)
            reap();
    }

    void reap()
    {
        fi_cq_tagged_entry entry;
        if (const ssize_t count = fi_cq_read(queue, &entry, 1); count != -FI_EAGAIN)
            pending_ -= check(count);
    }

    // What the target holds in the end shows that every operation happened.
    void verify(const std::string &operation)
    {
        const std::uint64_t wanted = operation == "put" ? 1 : 2 + additions_;
        std::ranges::fill(memory_, 0);
        run("get", 1);
        if (std::ranges::count(memory_, wanted) != std::ssize(memory_))
            throw std::runtime_error("the target's memory is wrong");
    }

private:
    ssize_t start(const std::string &operation)
    {
        static constexpr std::uint64_t one = 1;
        const iovec local{memory_.data(), size_};
        const fi_msg_rma message{&local, nullptr, 1, peer_, &remote_, 1, nullptr, 0};
        const ssize_t result =
            operation == "put" ? fi_writemsg(endpoint, &message, FI_DELIVERY_COMPLETE)
            : operation == "get"
                ? fi_readmsg(endpoint, &message, 0)
                : fi_fetch_atomic(endpoint, &one, 1, nullptr, memory_.data(), nullptr, peer_,
                                  remote_.addr, remote_.key, FI_UINT64, FI_SUM, nullptr);
        additions_ += !result && operation == "add";
        return result == -FI_EAGAIN ? result : check(result);
    }

    std::size_t size_;
    std::vector<std::uint64_t> memory_;
    fi_addr_t peer_ = FI_ADDR_UNSPEC;
    fi_rma_iov remote_{};
    ssize_t pending_ = 0;
    std::uint64_t additions_ = 0;
};

[[noreturn]] void run(const char *provider, const std::string &operation, std::size_t size)
{
    const int window = size <= 4096 ? 1 : 4;
    Partner partner;
    Accesses accesses(provider, size, partner);
    partner.exit_with_it();
    while (!partner.leads())
        accesses.reap();

    Meter meter(window == 1 ? 200 : 2);
    while (!meter.done()) {
        const auto began = Clock::now();
        accesses.run(operation, window);
        meter.record(began);
    }
    accesses.verify(operation);
    window == 1 ? meter.print_latency() : meter.print_rate(window, size / 1e6);
    std::fflush(stdout);
    _exit(0);
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
try {
    if (argc != 4)
        throw std::runtime_error("give PROVIDER put|get|add BYTES");
    bench::run(argv[1], argv[2], std::stoul(argv[3]));
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-access: %s\n", error.what());
    return 1;
}
