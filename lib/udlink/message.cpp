// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "endpoint.hpp"

using namespace udlink::detail;

namespace {

// In order with what is queued, which may name the peer or the region.
int control(udlink_endpoint *endpoint, unsigned long request, const void *argument) noexcept
{
    if (const int error = endpoint->expect(UDLINK_SERVICE_MESSAGE))
        return error;
    endpoint->submissions.drain();
    return endpoint->descriptor.control(request, argument);
}

int begin_entry(udlink_endpoint *endpoint, udlink_opcode opcode, const udlink_msg &msg,
                udlink_sqe &entry) noexcept
{
    if (const int error = endpoint->expect(UDLINK_SERVICE_MESSAGE))
        return error;
    if (msg.reserved[0] || msg.reserved[1] ||
        (opcode != UDLINK_OP_MSG_PROBE && msg.len && !msg.buffer))
        return -EINVAL;
    entry.opcode = opcode;
    entry.flags = entry_flags(msg.flags);
    entry.user_data = msg.user_data;
    entry.tag = msg.tag;
    entry.imm = opcode == UDLINK_OP_MSG_SEND ? msg.imm : msg.ignore;
    entry.target = msg.peer;
    entry.handle = msg.handle;
    return 0;
}

void point_at_buffer(const udlink_msg &msg, udlink_sqe &entry) noexcept
{
    entry.len = msg.len;
    entry.buf = reinterpret_cast<uintptr_t>(msg.buffer);
    entry.region = msg.region;
}

} // namespace

int udlink_msg_address(udlink_endpoint *endpoint, struct udlink_msg_address *address)
{
    return control(endpoint, UDLINK_IOC_MSG_ADDRESS, address);
}

int udlink_msg_configure(udlink_endpoint *endpoint, udlink_msg_config *config, size_t size)
{
    udlink_msg_config known{};
    if (!copy_from_caller(known, config, size))
        return -E2BIG;
    // What came back from one call may be given to the next.
    known.max_msg_size = 0;
    const int error = control(endpoint, UDLINK_IOC_MSG_CONFIG, &known);
    if (!error)
        copy_to_caller(config, size, known);
    return error;
}

int udlink_peer_add(udlink_endpoint *endpoint, const struct udlink_msg_address *address)
{
    udlink_msg_peer peer{};
    peer.address = *address;
    const int result = control(endpoint, UDLINK_IOC_PEER_ADD, &peer);
    return result < 0 ? result : static_cast<int>(peer.peer);
}

int udlink_peer_address(udlink_endpoint *endpoint, uint32_t peer,
                        struct udlink_msg_address *address)
{
    udlink_msg_peer found{};
    found.peer = peer;
    const int error = control(endpoint, UDLINK_IOC_PEER_QUERY, &found);
    if (!error)
        *address = found.address;
    return error;
}

int udlink_peer_remove(udlink_endpoint *endpoint, uint32_t peer)
{
    return control(endpoint, UDLINK_IOC_PEER_REMOVE, &peer);
}

int udlink_region_add(udlink_endpoint *endpoint, void *buffer, size_t len)
{
    udlink_msg_region region{};
    region.buf = reinterpret_cast<uintptr_t>(buffer);
    region.len = len;
    return control(endpoint, UDLINK_IOC_REGION_ADD, &region);
}

int udlink_region_remove(udlink_endpoint *endpoint, uint32_t region)
{
    return control(endpoint, UDLINK_IOC_REGION_REMOVE, &region);
}

int udlink_msg_send(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    udlink_sqe entry{};
    if (const int error = begin_entry(endpoint, UDLINK_OP_MSG_SEND, *msg, entry))
        return error;
    entry.len = msg->len;
    size_t in_slot = 0;
    if (msg->len > UDLINK_MSG_SLOT_MAX)
        point_at_buffer(*msg, entry);
    else if (msg->len > UDLINK_INLINE_MAX)
        in_slot = msg->len;
    else if (msg->len)
        std::memcpy(entry.data, msg->buffer, msg->len);
    return endpoint->submissions.submit(entry, msg->buffer, in_slot, msg->flags);
}

int udlink_msg_inject(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    if (msg->len > UDLINK_INJECT_MAX)
        return -EMSGSIZE;
    udlink_msg silent = *msg;
    silent.flags |= UDLINK_SILENT;
    return udlink_msg_send(endpoint, &silent);
}

int udlink_msg_recv(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    udlink_sqe entry{};
    if (const int error = begin_entry(endpoint, UDLINK_OP_MSG_RECV, *msg, entry))
        return error;
    point_at_buffer(*msg, entry);
    return endpoint->submissions.submit(entry, nullptr, 0, msg->flags);
}

int udlink_msg_probe(udlink_endpoint *endpoint, const udlink_msg *msg)
{
    udlink_sqe entry{};
    if (const int error = begin_entry(endpoint, UDLINK_OP_MSG_PROBE, *msg, entry))
        return error;
    return endpoint->submissions.submit(entry, nullptr, 0, msg->flags);
}

int udlink_set_handler(udlink_endpoint *endpoint, uint32_t number, udlink_handler_fn *handler,
                       void *context)
{
    if (const int error = endpoint->expect(UDLINK_SERVICE_MESSAGE))
        return error;
    if (number >= UDLINK_MSG_MAX_HANDLERS)
        return -EINVAL;
    endpoint->reaper.set_handler(number, handler, context);
    return 0;
}
