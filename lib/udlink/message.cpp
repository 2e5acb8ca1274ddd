// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "message.hpp"

using namespace udlink::detail;

namespace {

// A short payload travels in the entry or its slot.
template <udlink_opcode opcode>
void place_buffer(const udlink_msg &msg, udlink_sqe &entry, std::byte *slot) noexcept
{
    entry.len = msg.len;
    if (opcode == UDLINK_OP_MSG_RECV || msg.len > UDLINK_MSG_SLOT_MAX) {
        entry.buf = reinterpret_cast<uintptr_t>(msg.buffer);
        entry.region = msg.region;
    } else if (msg.len) {
        std::memcpy(msg.len > UDLINK_INLINE_MAX ? static_cast<void *>(slot) : entry.data, msg.data,
                    msg.len);
    }
}

template <udlink_opcode opcode>
int submit(udlink_endpoint *endpoint, const char *doing, const udlink_msg &msg,
           uint32_t flags) noexcept
{
    return endpoint->call(UDLINK_SERVICE_MESSAGE, doing, [&] {
        constexpr bool has_buffer = opcode != UDLINK_OP_MSG_PROBE;
        if (msg.reserved[0] || msg.reserved[1] || (has_buffer && !msg.buffer && msg.len))
            return -EINVAL;
        if (opcode == UDLINK_OP_MSG_SEND && endpoint->submissions.tight()) [[unlikely]]
            if (const int error = ask_for_room(*endpoint, msg.peer))
                return error;

        return endpoint->submissions.submit(opcode, flags, [&](udlink_sqe &entry, std::byte *slot) {
            entry.user_data = msg.user_data;
            entry.tag = msg.tag;
            entry.imm = opcode == UDLINK_OP_MSG_SEND ? msg.imm : msg.ignore;
            entry.target = msg.peer;
            entry.handle = msg.handle;
            if constexpr (has_buffer)
                place_buffer<opcode>(msg, entry, slot);
        });
    });
}

} // namespace

int udlink_msg_local_address(udlink_endpoint *endpoint, udlink_msg_address *address)
{
    return control(endpoint, "cannot get the endpoint's address", UDLINK_IOC_MSG_ADDRESS, address);
}

int udlink_msg_configure(udlink_endpoint *endpoint, udlink_msg_config *config, size_t size)
{
    udlink_msg_config known{};
    if (!copy_from_caller(known, config, size))
        return fail(E2BIG, "a setting is unknown to this libudlink; install a newer one");
    // What came back from one call may be given to the next.
    known.max_msg_size = 0;
    const int error = control(endpoint, "cannot configure messages", UDLINK_IOC_MSG_CONFIG, &known);
    if (!error)
        copy_to_caller(config, size, known);
    return error;
}

int udlink_peer_add(udlink_endpoint *endpoint, const udlink_msg_address *address)
{
    udlink_msg_peer peer{};
    peer.address = *address;
    const int result = control(endpoint, "cannot add the peer", UDLINK_IOC_PEER_ADD, &peer);
    if (result == -ENETUNREACH)
        return fail(ENETUNREACH,
                    "the peer's address and this endpoint's are not both InfiniBand, IPv4 or IPv6; "
                    "make them agree with UDLINK_DEVICE or UDLINK_GID_INDEX");
    return result < 0 ? result : static_cast<int>(peer.peer);
}

int udlink_peer_address(udlink_endpoint *endpoint, uint32_t peer, udlink_msg_address *address)
{
    udlink_msg_peer found{};
    found.peer = peer;
    const int error =
        control(endpoint, "cannot get the peer's address", UDLINK_IOC_PEER_QUERY, &found);
    if (!error)
        *address = found.address;
    return error;
}

int udlink_peer_remove(udlink_endpoint *endpoint, uint32_t peer)
{
    return control(endpoint, "cannot remove the peer", UDLINK_IOC_PEER_REMOVE, &peer);
}

int udlink_region_add(udlink_endpoint *endpoint, void *buffer, size_t len)
{
    udlink_msg_region region{};
    region.buf = reinterpret_cast<uintptr_t>(buffer);
    region.len = len;
    return control(endpoint, "cannot register memory", UDLINK_IOC_REGION_ADD, &region);
}

int udlink_region_remove(udlink_endpoint *endpoint, uint32_t region)
{
    return control(endpoint, "cannot remove the region", UDLINK_IOC_REGION_REMOVE, &region);
}

[[gnu::flatten]] int udlink_msg_send(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    return submit<UDLINK_OP_MSG_SEND>(endpoint, "cannot send a message", *msg, msg->flags);
}

[[gnu::flatten]] int udlink_msg_inject(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    if (msg->len > UDLINK_INJECT_MAX)
        return fail(EMSGSIZE, "cannot inject more than %d bytes; send the message instead",
                    UDLINK_INJECT_MAX);
    return submit<UDLINK_OP_MSG_SEND>(endpoint, "cannot send a message", *msg,
                                      msg->flags | UDLINK_SILENT);
}

int udlink_msg_drain(udlink_endpoint *endpoint, uint32_t peer, int64_t timeout_us)
{
    udlink_msg_drain_args arguments{};
    arguments.peer = peer;
    arguments.timeout_ns = to_timeout_ns(timeout_us);
    return control(endpoint, "not all that was sent is safe", UDLINK_IOC_MSG_DRAIN, &arguments);
}

int udlink_msg_recv(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    return submit<UDLINK_OP_MSG_RECV>(endpoint, "cannot post a receive", *msg, msg->flags);
}

int udlink_msg_probe(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    return submit<UDLINK_OP_MSG_PROBE>(endpoint, "cannot probe", *msg, msg->flags);
}

int udlink_set_handler(udlink_endpoint *endpoint, uint32_t number, udlink_handler_fn *handler,
                       void *context)
{
    return endpoint->call(UDLINK_SERVICE_MESSAGE, "cannot set the handler", [&] {
        if (number >= UDLINK_MSG_MAX_HANDLERS)
            return -EINVAL;
        endpoint->reaper.set_handler(number, handler, context);
        return 0;
    });
}
