// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace bench {

using Buffer = std::span<std::byte>;

// Tagged messages to and from one peer, through one library. Failures are thrown.
class Channel {
public:
    virtual ~Channel() = default;

    [[nodiscard]] virtual std::string address() = 0;
    virtual void connect(const std::string &address) = 0;
    // For a channel that can connect more than once: sends go to that peer, counted from 0.
    virtual void aim(std::size_t /* peer */) {}
    // All buffers will lie here, and the library may register it.
    virtual void prepare(Buffer /* memory */) {}

    // The batched channel leaves the operation queued until the next progress().
    virtual void send(Buffer data, std::uint64_t tag) = 0;
    virtual void receive(Buffer space, std::uint64_t tag) = 0;
    // May sleep until something happens, if the channel was made to.
    virtual void progress() = 0;

    // An end in the same thread, which a full channel may be waiting for.
    Channel *neighbour = nullptr;

    // Sends whose buffers are still in use, and receives that have completed.
    std::uint64_t sending = 0;
    std::uint64_t received = 0;
};

enum class Waiting { spin, sleep };

[[nodiscard]] std::unique_ptr<Channel> make_batched_channel(Waiting waiting);
[[nodiscard]] std::unique_ptr<Channel> make_ucx_channel(Waiting waiting);
[[nodiscard]] std::unique_ptr<Channel> make_fabric_channel(const char *provider, Waiting waiting);

} // namespace bench
