// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <optional>

#include <rdma/fi_endpoint.h>

#include "completion_queue.hpp"
#include "counter.hpp"
#include "event_queue.hpp"
#include "multi_receive.hpp"
#include "operations.hpp"
#include "peer_map.hpp"
#include "provider.hpp"
#include "service.hpp"
#include "shared_context.hpp"

namespace udlink::fabric {

// What every form of send and receive comes down to.
struct Transfer {
    uint64_t kind = 0; // FI_MSG or FI_TAGGED
    iovec buffer{};
    std::span<const iovec> pieces{}; // in its place, if there are several
    fi_addr_t address = FI_ADDR_UNSPEC;
    uint64_t tag = 0;
    uint64_t ignore = 0;
    uint64_t data = 0;
    void *context = nullptr;
    uint64_t flags = 0;
};

// And every form of RMA and atomic.
struct Access {
    uint64_t kind = 0; // FI_RMA or FI_ATOMIC, with FI_READ if it has a result and else FI_WRITE
    std::span<const iovec> source{};
    std::span<const iovec> compare{};
    std::span<const iovec> result{};
    fi_addr_t address = FI_ADDR_UNSPEC;
    uint64_t offset = 0;
    uint64_t key = 0;
    size_t room = SIZE_MAX; // at the target
    uint64_t data = 0;
    void *context = nullptr;
    uint64_t flags = 0;
    bool reportable = true;
    uint32_t op = 0; // libudlink's
    uint32_t type = 0;
};

// A native message endpoint.
class Endpoint final : public Object<fid_ep>, private Source {
public:
    Endpoint(Domain &domain, const fi_info &info, void *context);
    ~Endpoint();

    int bind(fid_t other, uint64_t flags);
    int control(int command, void *argument);
    int get_name(void *address, size_t *size);
    int get_option(int level, int name, void *value, size_t *size);
    int set_option(int level, int name, const void *value, size_t size);

    [[nodiscard]] uint64_t send_flags() const { return tx_.op_flags.load(relaxed); }
    [[nodiscard]] uint64_t receive_flags() const { return rx_.op_flags.load(relaxed); }
    // The first three are in transfer.hpp, so that each form of call keeps only what it needs.
    inline ssize_t send(const Transfer &transfer);
    inline ssize_t inject(const Transfer &transfer);
    inline ssize_t receive(const Transfer &transfer);
    ssize_t access(const Access &access);
    ssize_t cancel(void *context);

private:
    static constexpr auto relaxed = std::memory_order_relaxed;

    struct Direction {
        uint64_t capability;    // FI_SEND or FI_RECV
        uint64_t allowed_flags; // in op_flags
        std::atomic<uint64_t> op_flags;
        uint64_t kinds = 0; // that it may start; none until the endpoint is enabled
        Use<CompletionQueue> queue{};
        Use<Counter> counter{};
        bool selective = false;

        [[nodiscard]] bool reports(uint64_t flags) const
        {
            return !selective || (flags & FI_COMPLETION);
        }
    };

    // endpoint.cpp
    int bind_queue(CompletionQueue &queue, uint64_t flags);
    int bind_counter(Counter &counter, uint64_t flags);
    int enable();
    int access_op_flags(int command, uint64_t &flags);
    [[nodiscard]] std::array<std::pair<uint64_t, Use<Counter> *>, 4> counters();
    [[nodiscard]] std::vector<Sources *> readers();
    [[nodiscard]] int fd() const override { return udlink_fd(native_.get()); }
    [[nodiscard]] int await(int64_t us) override { return udlink_await(native_.get(), us); }
    void wake() override { udlink_wake(native_.get()); }
    [[nodiscard]] uint32_t poll_us() const override;

    // transfer.hpp and transfer.cpp
    [[nodiscard]] inline int admit(const Direction &direction, uint64_t kind);
    inline ssize_t start_send(const Transfer &transfer, bool report);
    ssize_t send_recorded(udlink_msg &message, std::span<const iovec> pieces, bool injects);
    ssize_t receive_specially(udlink_msg &message, std::span<const iovec> pieces, uint64_t flags);
    ssize_t probe(udlink_msg &message, uint64_t flags);
    ssize_t post_untagged(const udlink_msg &message, void *context, uint64_t flags);
    void record(udlink_msg &message, std::span<const iovec> pieces, bool gathers);

    // access.cpp; under reaping_
    void finish_access(const udlink_completion &native, Reading &reading);
    void tell_written(const udlink_completion &native, Reading &reading);

    // reap.cpp; all under reaping_
    void reap(Reading &reading) override;
    inline Completion translate(const udlink_completion &native);
    void finish(const udlink_completion &native, Reading &reading);
    void post_waiting(Reading &reading);
    void report_loss(uint32_t peer, int error, uint64_t kind);
    void end(int error);

    Use<Domain> domain_;
    const uint64_t caps_;
    const bool uses_addresses_;
    const Address source_;
    Operations operations_; // outlives native_, which may be using its copies
    Native native_;
    std::optional<PeerMap> peers_;
    Use<EventQueue> events_;
    Use<SharedContext> shared_context_;
    Direction tx_;
    Direction rx_;
    Use<Counter> read_counter_;
    Use<Counter> write_counter_;
    std::optional<Listener> listener_;
    bool enabled_ = false;
    std::atomic<size_t> min_multi_receive_ = UDLINK_INJECT_MAX;

    Lock reaping_; // the library lets one thread reap at a time
    bool ended_ = false;
    std::atomic<bool> had_news_ = false; // the last call reaped something, and none has followed
    MultiReceives multi_receives_;
};

} // namespace udlink::fabric
