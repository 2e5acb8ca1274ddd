// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "inquiry.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// Each pass can find lossy cables that those of the pass before had hidden.
constexpr unsigned most_passes = 3;

bool lost_smps_for_good(const Subnet &subnet)
{
    return std::ranges::any_of(subnet.failures, [](const auto &entry) {
        return entry.second.silent && !entry.second.by_lid;
    });
}

} // namespace

Subnet gather(Transport &transport, LocalPort local, const GatherOptions &options)
{
    const Clock::time_point began = transport.now();
    LossyLinks lossy;
    uint64_t queries = 0;

    for (unsigned pass = 1;; ++pass) {
        Inquiry inquiry(transport, local, options, began);
        Subnet &subnet = inquiry.subnet;
        const size_t known = lossy.size();

        walk(inquiry, lossy);
        test_cables(inquiry, lossy);
        if (lossy.size() > known && pass < most_passes && lost_smps_for_good(subnet)) {
            queries += inquiry.scheduler.sent();
            continue;
        }

        for (const auto &[end, link] : lossy)
            if (const Port *port = subnet.find_port(end); port && port->peer == link.far)
                subnet.port(end).loss = link.loss;
        if (const auto map = options.read_routes ? settle_tables(inquiry) : std::nullopt)
            read_lanes(inquiry, *map);
        subnet.queries = queries + inquiry.scheduler.sent();
        subnet.duration = transport.now() - began;
        return std::move(subnet);
    }
}

} // namespace udlink::tool::sweep
