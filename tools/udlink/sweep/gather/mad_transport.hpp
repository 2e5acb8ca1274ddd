// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Queries through a udlink endpoint.
#pragma once

#include "scheduler.hpp"

#include <udlink.hpp>

namespace udlink::tool::sweep {

class MadTransport final : public Transport {
public:
    // Throws if the caller lacks the rights, or has no keys and the subnet wants them.
    MadTransport(const udlink_port_info &port, bool has_keys, const Limits &limits);

    [[nodiscard]] size_t capacity() const override { return capacity_; }
    [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
    void send(uint64_t id, const Query &query) override;
    void receive(Clock::duration limit, std::vector<Reply> &replies) override;

private:
    MadEndpoint endpoint_;
    Limits limits_;
    uint32_t smp_agent_;
    uint32_t general_agent_;
    size_t capacity_;
    std::vector<Completion> completions_;
};

} // namespace udlink::tool::sweep
