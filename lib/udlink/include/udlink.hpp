// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// libudlink for C++20. udlink.h states the rules for buffers and threads.
//
// Failures throw udlink::Error, except for what a busy program meets all the time: a submitting
// call returns false when the endpoint is full, and a wait returns nothing after a signal.
#pragma once

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

#include <udlink.h>

namespace udlink {

using Address = udlink_addr;
using Bytes = std::span<const std::byte>;
using Completion = udlink_completion;
using Counter = udlink_counter;
using MessageAddress = udlink_msg_address;
using PortInfo = udlink_port_info;

class Error : public std::runtime_error {
public:
    Error(int error, const std::string &what) : std::runtime_error(what), error_(error) {}
    [[nodiscard]] std::error_code code() const noexcept
    {
        return {error_, std::generic_category()};
    }

private:
    int error_;
};

// Throws for a negative result of a C call.
template <typename Result>
Result check(Result result)
{
    if (result < 0)
        throw Error(static_cast<int>(-result), udlink_last_error());
    return result;
}

// An object such as a MAD, or the elements of an array, string or vector, as data to send.
template <typename T>
[[nodiscard]] Bytes bytes_of(const T &data) noexcept
{
    if constexpr (requires { std::span(data); }) {
        return std::as_bytes(std::span(data));
    } else {
        static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
        return std::as_bytes(std::span(&data, 1));
    }
}

// The same, as space to receive in.
template <typename T>
[[nodiscard]] std::span<std::byte> space_of(T &space) noexcept
{
    if constexpr (requires { std::span(space); })
        return std::as_writable_bytes(std::span(space));
    else
        return {reinterpret_cast<std::byte *>(&space), bytes_of(space).size()};
}

namespace detail {

// For calls that fill an array and return how many entries exist.
template <typename T, typename Fill>
std::vector<T> collect(const Fill &fill)
{
    std::vector<T> all(64);
    for (;;) {
        const size_t room = all.size();
        all.resize(fill(all.data(), room));
        if (all.size() <= room)
            return all;
    }
}

inline bool accepted(int result)
{
    return result != -EAGAIN && check(result) >= 0;
}

} // namespace detail

[[nodiscard]] inline std::vector<PortInfo> ports()
{
    return detail::collect<PortInfo>(
        [](PortInfo *all, size_t max) { return check(udlink_list_ports(all, max)); });
}

[[nodiscard]] inline PortInfo find_port(const char *device = nullptr)
{
    PortInfo port;
    check(udlink_find_port(device, &port));
    return port;
}

[[nodiscard]] inline std::vector<Counter> counters(const PortInfo &port)
{
    return detail::collect<Counter>(
        [&](Counter *all, size_t max) { return check(udlink_port_counters(&port, all, max)); });
}

[[nodiscard]] inline std::string to_string(const Address &address)
{
    char text[UDLINK_ADDR_TEXT_MAX];
    check(udlink_addr_format(&address, text, sizeof(text)));
    return text;
}

[[nodiscard]] inline std::string to_string(const MessageAddress &address)
{
    char text[UDLINK_ADDR_TEXT_MAX];
    check(udlink_msg_address_format(&address, text, sizeof(text)));
    return text;
}

[[nodiscard]] inline MessageAddress parse_message_address(const std::string &text)
{
    MessageAddress address;
    check(udlink_msg_address_parse(text.c_str(), &address));
    return address;
}

// What arrived; empty for a completion that brings nothing.
[[nodiscard]] inline Bytes payload(const Completion &completion) noexcept
{
    return {static_cast<const std::byte *>(completion.data), completion.data ? completion.len : 0};
}

struct Options : udlink_options {
    Options() noexcept : udlink_options() { udlink_options_init(this, sizeof(udlink_options)); }
};

// What all three services have. It can be moved, but not copied.
class Endpoint {
public:
    explicit Endpoint(udlink_service service, const Options &options = {})
    {
        udlink_endpoint *opened = nullptr;
        check(udlink_open(service, &options, &opened));
        handle_.reset(opened);
    }

    [[nodiscard]] udlink_endpoint *get() const noexcept { return handle_.get(); }
    [[nodiscard]] int fd() const { return check(udlink_fd(get())); }

    [[nodiscard]] udlink_endpoint_info info() const
    {
        udlink_endpoint_info info;
        check(udlink_query(get(), &info, sizeof(info)));
        return info;
    }

    [[nodiscard]] PortInfo port(uint32_t rail = 0) const
    {
        PortInfo port;
        check(udlink_query_port(get(), rail, &port));
        return port;
    }

    [[nodiscard]] std::vector<Counter> counters(uint32_t rail = UDLINK_ALL_RAILS) const
    {
        return detail::collect<Counter>([&](Counter *all, size_t max) {
            return check(udlink_counters(get(), rail, all, max));
        });
    }

    void set_poll(std::chrono::microseconds time)
    {
        const auto count = static_cast<uint64_t>(time.count());
        check(udlink_set_poll(get(), static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX))));
    }

    // These return the part of the space that they filled.
    [[nodiscard]] std::span<Completion> poll(std::span<Completion> space) { return reap(space, 0); }
    [[nodiscard]] std::span<Completion> wait(std::span<Completion> space)
    {
        return reap(space, -1);
    }

    // Waits for min completions. A time that has passed does not block.
    template <typename Rep, typename Period>
    [[nodiscard]] std::span<Completion>
    wait(std::span<Completion> space, std::chrono::duration<Rep, Period> timeout, size_t min = 1)
    {
        if (std::chrono::duration<double>(timeout) > std::chrono::years(100))
            return reap(space, -1, min);
        const int64_t count = std::chrono::ceil<std::chrono::microseconds>(timeout).count();
        return reap(space, std::max<int64_t>(count, 0), min);
    }

    void wake() { check(udlink_wake(get())); }
    void flush() { check(udlink_flush(get())); }

    [[nodiscard]] bool cancel(uint64_t target, uint32_t flags = 0, uint64_t user_data = 0)
    {
        return detail::accepted(udlink_cancel(get(), target, flags, user_data));
    }

private:
    struct Close {
        void operator()(udlink_endpoint *endpoint) const noexcept { udlink_close(endpoint); }
    };

    std::span<Completion> reap(std::span<Completion> space, int64_t timeout_us, size_t min = 1)
    {
        const int count = udlink_wait_batch(get(), space.data(), min, space.size(), timeout_us);
        return space.first(count == -EINTR ? 0 : check(count));
    }

    std::unique_ptr<udlink_endpoint, Close> handle_;
};

// What datagrams and MADs share: each packet has an address.
class PacketEndpoint : public Endpoint {
public:
    [[nodiscard]] Address resolve(const std::string &target) const
    {
        Address address;
        check(udlink_resolve(get(), target.c_str(), &address));
        return address;
    }

    [[nodiscard]] Address address() const
    {
        Address address;
        check(udlink_local_addr(get(), &address));
        return address;
    }

    [[nodiscard]] std::optional<Completion> peek()
    {
        Completion next;
        return check(udlink_peek(get(), &next)) ? std::optional(next) : std::nullopt;
    }

    [[nodiscard]] bool reply(const Completion &received, Bytes data, uint32_t flags = 0,
                             uint64_t user_data = 0)
    {
        return detail::accepted(
            udlink_reply(get(), &received, data.data(), data.size(), flags, user_data));
    }

protected:
    PacketEndpoint(udlink_service service, const Options &options) : Endpoint(service, options) {}
};

class DatagramEndpoint : public PacketEndpoint {
public:
    explicit DatagramEndpoint(const Options &options = {})
        : PacketEndpoint(UDLINK_SERVICE_DATAGRAM, options)
    {
    }

    [[nodiscard]] bool send(const Address &to, Bytes data, uint32_t flags = 0,
                            uint64_t user_data = 0)
    {
        return detail::accepted(
            udlink_dgram_send(get(), &to, data.data(), data.size(), flags, user_data));
    }

    struct Group {
        uint32_t number; // the handle of what comes through it
        Address address;
    };

    [[nodiscard]] Group join(const std::string &name, uint32_t flags = 0)
    {
        Group group{};
        group.number = check(udlink_group_join(get(), name.c_str(), flags, &group.address));
        return group;
    }

    void leave(const Group &group) { check(udlink_group_leave(get(), group.number)); }
};

struct MadOptions {
    std::chrono::milliseconds timeout{0}; // for each try; max() is UDLINK_MAD_FOREVER
    uint32_t retries = 0;
    uint32_t flags = 0;
    uint64_t user_data = 0;
};

class MadEndpoint : public PacketEndpoint {
public:
    explicit MadEndpoint(const Options &options = {}) : PacketEndpoint(UDLINK_SERVICE_MAD, options)
    {
    }

    // The default agent serves nothing, and asks through QP1.
    [[nodiscard]] uint32_t register_agent(const udlink_agent_attr &attr = {})
    {
        return check(udlink_agent_register(get(), &attr));
    }

    void unregister_agent(uint32_t agent) { check(udlink_agent_unregister(get(), agent)); }

    uint32_t window(uint32_t requests = 0) { return check(udlink_mad_window(get(), requests)); }

    [[nodiscard]] bool send(uint32_t agent, const Address &to, Bytes data,
                            const MadOptions &options = {})
    {
        const udlink_mad mad = describe(agent, to, data, options);
        return detail::accepted(udlink_mad_send(get(), &mad));
    }

    // Returns the part of the space that the reply filled.
    std::span<std::byte> call(uint32_t agent, const Address &to, Bytes request,
                              std::span<std::byte> space, const MadOptions &options = {})
    {
        const udlink_mad mad = describe(agent, to, request, options);
        return space.first(check(udlink_mad_call(get(), &mad, space.data(), space.size())));
    }

    [[nodiscard]] std::vector<std::byte> fetch(const Completion &completion)
    {
        std::vector<std::byte> mad(std::max(completion.len, completion.full_len));
        mad.resize(check(udlink_mad_fetch(get(), &completion, mad.data(), mad.size())));
        return mad;
    }

private:
    static udlink_mad describe(uint32_t agent, const Address &to, Bytes data,
                               const MadOptions &options) noexcept
    {
        const auto timeout = std::clamp<int64_t>(options.timeout.count(), 0, UDLINK_MAD_FOREVER);
        return {.to = &to,
                .data = data.data(),
                .len = data.size(),
                .user_data = options.user_data,
                .agent = agent,
                .timeout_ms = static_cast<uint32_t>(timeout),
                .retries = options.retries,
                .flags = options.flags,
                .reserved = {}};
    }
};

// As in struct udlink_msg.
struct MessageOptions {
    uint64_t tag = 0;
    uint64_t ignore = 0;
    uint64_t imm = 0;
    uint32_t flags = 0;
    uint32_t region = 0;
    uint32_t handle = 0;
    uint64_t user_data = 0;
};

// Registered memory. It must not outlive its endpoint or its buffer.
class Region {
public:
    Region(const Endpoint &endpoint, std::span<std::byte> buffer)
        : owner_(endpoint.get(), Remove{static_cast<uint32_t>(check(udlink_region_add(
                                     endpoint.get(), buffer.data(), buffer.size())))})
    {
    }

    [[nodiscard]] uint32_t number() const noexcept { return owner_.get_deleter().number; }

private:
    struct Remove {
        uint32_t number;
        void operator()(udlink_endpoint *endpoint) const noexcept
        {
            udlink_region_remove(endpoint, number);
        }
    };

    std::unique_ptr<udlink_endpoint, Remove> owner_;
};

// Memory that peers may access until this is destroyed. It must not outlive its endpoint.
class Exposure {
public:
    Exposure(const Endpoint &endpoint, std::span<std::byte> memory,
             uint32_t rights = UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE)
    {
        udlink_exposure exposure{};
        exposure.buf = reinterpret_cast<uintptr_t>(memory.data());
        exposure.len = memory.size();
        exposure.rights = rights;
        check(udlink_expose(endpoint.get(), &exposure, sizeof(exposure)));
        owner_ = {endpoint.get(), Revoke{exposure.key}};
    }

    [[nodiscard]] uint64_t key() const noexcept { return owner_.get_deleter().key; }

private:
    struct Revoke {
        uint64_t key;
        void operator()(udlink_endpoint *endpoint) const noexcept { udlink_revoke(endpoint, key); }
    };

    std::unique_ptr<udlink_endpoint, Revoke> owner_{nullptr, Revoke{0}};
};

// A place in a peer's exposure.
struct Remote {
    uint32_t peer;
    uint64_t key;
    uint64_t offset = 0;
};

// As in struct udlink_access.
struct AccessOptions {
    uint64_t imm = 0;
    uint32_t flags = 0;
    uint64_t user_data = 0;
};

class MessageEndpoint : public Endpoint {
public:
    explicit MessageEndpoint(const Options &options = {})
        : Endpoint(UDLINK_SERVICE_MESSAGE, options)
    {
    }

    [[nodiscard]] MessageAddress address() const
    {
        MessageAddress address;
        check(udlink_msg_local_address(get(), &address));
        return address;
    }

    udlink_msg_config configure(udlink_msg_config changes = {})
    {
        check(udlink_msg_configure(get(), &changes, sizeof(changes)));
        return changes;
    }

    [[nodiscard]] uint32_t add_peer(const MessageAddress &address)
    {
        return check(udlink_peer_add(get(), &address));
    }

    [[nodiscard]] MessageAddress peer_address(uint32_t peer) const
    {
        MessageAddress address;
        check(udlink_peer_address(get(), peer, &address));
        return address;
    }

    void remove_peer(uint32_t peer) { check(udlink_peer_remove(get(), peer)); }

    [[nodiscard]] bool send(uint32_t peer, Bytes data, const MessageOptions &options = {})
    {
        return submit(udlink_msg_send, peer, data, options);
    }

    [[nodiscard]] bool inject(uint32_t peer, Bytes data, const MessageOptions &options = {})
    {
        return submit(udlink_msg_inject, peer, data, options);
    }

    // Whether all that was sent became safe with its receiver in time. A loss throws.
    [[nodiscard]] bool drain(uint32_t peer = UDLINK_PEER_ANY,
                             std::chrono::microseconds timeout = std::chrono::microseconds::max())
    {
        const int result = udlink_msg_drain(get(), peer, std::max<int64_t>(timeout.count(), 0));
        return result != -ETIME && check(result) == 0;
    }

    [[nodiscard]] bool receive(uint32_t peer, std::span<std::byte> space,
                               const MessageOptions &options = {})
    {
        return submit(udlink_msg_recv, peer, space, options);
    }

    [[nodiscard]] bool probe(uint32_t peer, const MessageOptions &options = {})
    {
        return submit(udlink_msg_probe, peer, {}, options);
    }

    [[nodiscard]] bool put(const Remote &to, Bytes data, const AccessOptions &options = {})
    {
        udlink_access access = describe(to, data.size(), options);
        access.data = data.data();
        return detail::accepted(udlink_put(get(), &access));
    }

    using Endpoint::get;
    [[nodiscard]] bool get(const Remote &from, std::span<std::byte> space,
                           const AccessOptions &options = {})
    {
        udlink_access access = describe(from, space.size(), options);
        access.result = space.data();
        return detail::accepted(udlink_get(get(), &access));
    }

    // On one number. Its old value goes to *old, unless that is null.
    template <typename T>
    [[nodiscard]] bool
    atomic(const Remote &at, udlink_atomic_op op, T operand, std::type_identity_t<T> *old = nullptr,
           std::type_identity_t<T> compare = {}, const AccessOptions &options = {})
    {
        static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(uint64_t));
        udlink_access access = describe(at, sizeof(T), options);
        access.data = &operand;
        access.compare = &compare;
        access.result = old;
        access.op = op;
        access.type = std::is_floating_point_v<T>
                          ? UDLINK_ATOMIC_FLOAT + (sizeof(T) == sizeof(double))
                          : 2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>;
        return detail::accepted(udlink_atomic(get(), &access));
    }

    // The handler is called with the completion. It is not copied, and it must not throw.
    template <typename Handler>
    void set_handler(uint32_t number, Handler &handler)
    {
        const auto run = [](udlink_endpoint *, const Completion *message, void *context) noexcept {
            (*static_cast<Handler *>(context))(*message);
        };
        check(udlink_set_handler(get(), number, run,
                                 const_cast<std::remove_const_t<Handler> *>(&handler)));
    }

    void clear_handler(uint32_t number)
    {
        check(udlink_set_handler(get(), number, nullptr, nullptr));
    }

private:
    static udlink_access describe(const Remote &remote, size_t len,
                                  const AccessOptions &options) noexcept
    {
        udlink_access access{};
        access.len = len;
        access.key = remote.key;
        access.offset = remote.offset;
        access.imm = options.imm;
        access.user_data = options.user_data;
        access.peer = remote.peer;
        access.flags = options.flags;
        return access;
    }

    bool submit(int (*call)(udlink_endpoint *, const udlink_msg *), uint32_t peer, Bytes buffer,
                const MessageOptions &options)
    {
        const udlink_msg msg = {.buffer = const_cast<std::byte *>(buffer.data()),
                                .len = buffer.size(),
                                .tag = options.tag,
                                .ignore = options.ignore,
                                .imm = options.imm,
                                .user_data = options.user_data,
                                .peer = peer,
                                .flags = options.flags,
                                .region = options.region,
                                .handle = options.handle,
                                .reserved = {}};
        return detail::accepted(call(get(), &msg));
    }
};

} // namespace udlink
