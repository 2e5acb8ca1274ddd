// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How queries reach a fabric.
#pragma once

#include "wire.hpp"

namespace udlink::tool::sweep {

struct Reply {
    uint64_t id = 0;
    int error = 0; // an errno; ETIMEDOUT after the last try
    Mad mad{};
};

class Transport {
public:
    virtual ~Transport() = default;

    // How many queries can be on the wire.
    [[nodiscard]] virtual size_t capacity() const = 0;
    [[nodiscard]] virtual Clock::time_point now() const = 0;

    // Each query gets exactly one reply. It may not leave before the next receive().
    virtual void send(uint64_t id, const Query &query) = 0;
    // Appends replies. It may bring none, and need not wait for all of the time.
    virtual void receive(Clock::duration limit, std::vector<Reply> &replies) = 0;
};

} // namespace udlink::tool::sweep
