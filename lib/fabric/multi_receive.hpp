// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <deque>

#include <udlink.h>

#include "completion_queue.hpp"
#include "operations.hpp"

namespace udlink::fabric {

// FI_MULTI_RECV. The module gives a receive one message, so what is left of the buffer is
// posted again after each. Later untagged receives wait here meanwhile, to keep their order.
// The endpoint's reaping lock guards it.
class MultiReceives {
public:
    struct Receive {
        udlink_msg message; // as it is to be posted; for a shared buffer, what is left of it
        void *context;
        bool shared; // takes many messages
        bool report;
        size_t min_left; // a shared buffer with less room is released
        bool cancelled = false;
    };

    MultiReceives(udlink_endpoint *endpoint, size_t most) : endpoint_(endpoint), most_(most) {}

    [[nodiscard]] bool empty() const { return receives_.empty(); }
    [[nodiscard]] int add(const Receive &receive);
    // Posts those whose turn has come. For one that ends without reaching the module, because it
    // was cancelled or refused, it returns the completion that the module would have given.
    [[nodiscard]] std::optional<udlink_completion> post();
    [[nodiscard]] std::optional<udlink_completion> cancel(void *context);

    // Fills in the completion of a message in the first buffer. Returns whether to report it.
    [[nodiscard]] bool complete(Completion &completion);

private:
    udlink_endpoint *endpoint_;
    const size_t most_;
    std::deque<Receive> receives_;
    bool posted_ = false; // the first is with the module
};

} // namespace udlink::fabric
