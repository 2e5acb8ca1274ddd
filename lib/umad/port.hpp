// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// An open port: a MAD endpoint that behaves like a descriptor of ib_umad.
#pragma once

#include "common.hpp"
#include "shared_mutex.hpp"

#include <udlink.h>

#include <memory>
#include <mutex>

namespace umad {

struct EndpointCloser {
    void operator()(udlink_endpoint *endpoint) const { udlink_close(endpoint); }
};
using Endpoint = std::unique_ptr<udlink_endpoint, EndpointCloser>;

// Any thread may make any call, also in a forked child. Results are ib_umad's negative errnos.
// Nothing is held back here: what has not been received is still on the ring, for poll() to see.
class Port {
public:
    explicit Port(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

    [[nodiscard]] int fd() const { return udlink_fd(endpoint_.get()); }

    [[nodiscard]] int add_agent(const udlink_agent_attr &attr);
    [[nodiscard]] int remove_agent(uint32_t agent);

    [[nodiscard]] int send(const ib_user_mad &mad, int length);

    // Returns the agent, or -EAGAIN. The room in length becomes the MAD's length, also at -ENOSPC.
    [[nodiscard]] int receive(ib_user_mad &mad, int &length);

    // 1 if there is something to receive, else 0.
    [[nodiscard]] int ready();

    // Sleeps until there may be. A cancellation point.
    [[nodiscard]] int await(int64_t timeout_us);

private:
    int peek(udlink_completion &completion);
    void consume();

    Endpoint endpoint_;
    SharedMutex reaping_; // never held across a wait or a cancellation point
};

// The port behind an id, or null. It outlives umad_close_port() while a call still uses it.
[[nodiscard]] std::shared_ptr<Port> find_port(int id);

// The errno for an id that is no port: what a call on that descriptor would give.
[[nodiscard]] int not_a_port(int id);

} // namespace umad
