// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <mutex>
#include <optional>

#include <rdma/fi_endpoint.h>

#include "address_vector.hpp"
#include "completion_queue.hpp"
#include "event_queue.hpp"
#include "provider.hpp"

namespace udlink::fabric {

// What every form of send and receive comes down to.
struct Transfer {
    uint64_t kind = 0; // FI_MSG or FI_TAGGED
    iovec buffer{};
    void *descriptor = nullptr;
    fi_addr_t address = FI_ADDR_UNSPEC;
    uint64_t tag = 0;
    uint64_t ignore = 0;
    uint64_t data = 0;
    void *context = nullptr;
    uint64_t flags = 0;
};

// A native message endpoint. An operation's context is its user_data, so
// nothing is kept here for an operation under way.
class Endpoint : public Object<fid_ep> {
public:
    Endpoint(Domain &domain, const fi_info &info, void *context);
    ~Endpoint();

    int bind(fid_t other, uint64_t flags);
    int control(int command, void *argument);
    int get_name(void *address, size_t *size);

    // Any thread may make the calls below, once the endpoint is enabled.
    [[nodiscard]] uint64_t send_flags() const { return tx_.op_flags; }
    [[nodiscard]] uint64_t receive_flags() const { return rx_.op_flags; }
    ssize_t send(const Transfer &transfer);
    ssize_t inject(const Transfer &transfer);
    ssize_t receive(const Transfer &transfer);
    ssize_t cancel(void *context);

    // Moves a batch of completions to their queues, for a thread that is reading `reader`.
    void reap(const CompletionQueue &reader);
    [[nodiscard]] int fd() const { return udlink_fd(native_.get()); }
    [[nodiscard]] uint32_t poll_us() const;

private:
    struct Direction {
        uint64_t capability;    // FI_SEND or FI_RECV
        uint64_t allowed_flags; // in op_flags
        std::atomic<uint64_t> op_flags;
        Use<CompletionQueue> queue{};
        bool selective = false;

        [[nodiscard]] bool reports(uint64_t flags) const
        {
            return !selective || (flags & FI_COMPLETION);
        }
    };

    int bind_queue(CompletionQueue &queue, uint64_t flags);
    int enable();
    int access_op_flags(int command, uint64_t &flags);

    int prepare(const Direction &direction, const Transfer &transfer, udlink_msg &message);
    ssize_t start_send(const Transfer &transfer, bool report);
    Completion translate(const udlink_completion &native);
    void end(int error);

    Use<Domain> domain_;
    const uint64_t caps_;
    Native native_;
    std::optional<PeerMap> peers_;
    Use<EventQueue> events_;
    Direction tx_;
    Direction rx_;
    bool enabled_ = false;

    std::mutex reaping_; // the library lets one thread reap at a time
    bool ended_ = false; // under reaping_
};

} // namespace udlink::fabric
