// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Queries through a udlink endpoint.
#pragma once

#include "scheduler.hpp"

#include <udlink.hpp>

namespace udlink::tool::sweep {

class MadTransport final : public Transport {
public:
    // Throws if the port has no QP0, or the caller lacks the rights.
    MadTransport(const std::string &device, bool needs_keys, const Limits &limits);

    [[nodiscard]] udlink_port_info port() const { return endpoint_.port(); }

    [[nodiscard]] size_t capacity() const override { return capacity_; }
    [[nodiscard]] Clock::time_point now() const override { return Clock::now(); }
    void send(uint64_t id, const Query &query) override;
    void receive(Clock::duration limit, std::vector<Reply> &replies) override;

private:
    MadEndpoint endpoint_;
    Limits limits_;
    uint32_t smp_agent_;
    uint32_t counter_agent_;
    size_t capacity_;
    uint8_t sl_;
    std::vector<Completion> completions_;
};

} // namespace udlink::tool::sweep
