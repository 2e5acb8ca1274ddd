// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Subnet administration for C++20. udlink_sa.h states the rules; failures throw udlink::Error.
#pragma once

#include <udlink.hpp>
#include <udlink_sa.h>

namespace udlink {

using Path = udlink_path;
using SubnetEvent = udlink_sa_event;

namespace detail {

template <auto release>
struct Release {
    void operator()(auto *handle) const noexcept { release(handle); }
};

} // namespace detail

// The records of a query, each as on the wire.
class Table {
public:
    explicit Table(udlink_sa_table *owned) noexcept : table_(owned) {}

    [[nodiscard]] size_t size() const noexcept { return table_->count; }
    [[nodiscard]] Bytes operator[](size_t index) const noexcept
    {
        const auto *records = static_cast<const std::byte *>(table_->records);
        return {records + index * table_->stride, table_->stride};
    }

private:
    std::unique_ptr<udlink_sa_table, detail::Release<udlink_sa_table_free>> table_;
};

class SubnetAdministrator {
public:
    explicit SubnetAdministrator(const char *device = nullptr)
    {
        udlink_sa *opened = nullptr;
        check(udlink_sa_open(device, &opened));
        handle_.reset(opened);
    }

    [[nodiscard]] udlink_sa *get() const noexcept { return handle_.get(); }

    void set_timeout(std::chrono::milliseconds each_try, uint32_t retries)
    {
        const auto count = std::clamp<int64_t>(each_try.count(), 0, UDLINK_MAD_FOREVER);
        check(udlink_sa_set_timeout(get(), static_cast<uint32_t>(count), retries));
    }

    [[nodiscard]] Path path(std::span<const uint8_t, 16> gid, uint16_t pkey = 0)
    {
        Path found;
        check(udlink_sa_path(get(), gid.data(), pkey, &found));
        return found;
    }

    [[nodiscard]] Table table(const udlink_sa_query &query)
    {
        udlink_sa_table *found = nullptr;
        check(udlink_sa_get_table(get(), &query, &found));
        return Table(found);
    }

    [[nodiscard]] Table table(uint16_t attribute, uint64_t component_mask = 0, Bytes match = {})
    {
        udlink_sa_query query{};
        query.attribute = attribute;
        query.component_mask = component_mask;
        query.match = match.data();
        query.match_len = match.size();
        return table(query);
    }

private:
    std::unique_ptr<udlink_sa, detail::Release<udlink_sa_close>> handle_;
};

class Subscription {
public:
    explicit Subscription(uint32_t events, const char *device = nullptr)
    {
        udlink_subscription *begun = nullptr;
        check(udlink_sa_subscribe(device, events, &begun));
        handle_.reset(begun);
    }

    [[nodiscard]] udlink_subscription *get() const noexcept { return handle_.get(); }
    [[nodiscard]] int fd() const noexcept { return udlink_subscription_fd(get()); }

    // Both return nothing after a signal. A time that has passed does not block.
    [[nodiscard]] std::optional<SubnetEvent> wait() { return next(-1); }
    [[nodiscard]] std::optional<SubnetEvent> wait(std::chrono::microseconds timeout)
    {
        return next(std::max<int64_t>(timeout.count(), 0));
    }

private:
    std::optional<SubnetEvent> next(int64_t timeout_us)
    {
        SubnetEvent event;
        const int count = udlink_subscription_wait(get(), &event, timeout_us);
        if (count == -EINTR || !check(count))
            return std::nullopt;
        return event;
    }

    std::unique_ptr<udlink_subscription, detail::Release<udlink_sa_unsubscribe>> handle_;
};

} // namespace udlink
