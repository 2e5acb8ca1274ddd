// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "message.hpp"

using namespace udlink::detail;

namespace {

// `parts` are the arrays that make up its payload, if that is short.
int submit(udlink_endpoint *endpoint, const char *doing, udlink_opcode opcode,
           const udlink_access &access, std::initializer_list<const void *> parts,
           const void *buffer) noexcept
{
    const size_t len = access.len * std::max<size_t>(parts.size(), 1);
    const auto fill = [&](udlink_sqe &entry, std::byte *slot) {
        entry.user_data = access.user_data;
        entry.len = len;
        entry.buf = reinterpret_cast<uintptr_t>(buffer);
        entry.tag = access.key;
        entry.offset = access.offset;
        entry.imm = access.imm;
        entry.target = access.peer;
        entry.atomic_op = access.op;
        entry.atomic_type = access.type;
        std::byte *to = len > UDLINK_INLINE_MAX ? slot : reinterpret_cast<std::byte *>(entry.data);
        for (const void *part : parts)
            to = std::copy_n(static_cast<const std::byte *>(part), access.len, to);
    };
    return endpoint->call(UDLINK_SERVICE_MESSAGE, doing, [&] {
        const bool lacks_buffer = (!parts.size() && !buffer) || std::ranges::count(parts, nullptr);
        if (access.reserved[0] || access.reserved[1] || (access.len && lacks_buffer) ||
            access.op > UDLINK_ATOMIC_MSWAP || access.type > UDLINK_ATOMIC_DOUBLE)
            return -EINVAL;
        if (opcode == UDLINK_OP_ATOMIC && std::max(len, access.len) > UDLINK_ACCESS_SHORT)
            return -EMSGSIZE;
        if (endpoint->submissions.tight())
            if (const int error = ask_for_room(*endpoint, access.peer))
                return error;
        return endpoint->submissions.submit(opcode, access.flags, fill);
    });
}

} // namespace

int udlink_expose(udlink_endpoint *endpoint, udlink_exposure *exposure, size_t size)
{
    udlink_exposure known{};
    if (!copy_from_caller(known, exposure, size))
        return fail(E2BIG, "a field is unknown to this libudlink; install a newer one");
    const int error = control(endpoint, "cannot expose memory", UDLINK_IOC_EXPOSE, &known);
    if (!error)
        copy_to_caller(exposure, size, known);
    return error;
}

int udlink_revoke(udlink_endpoint *endpoint, uint64_t key)
{
    return control(endpoint, "cannot revoke the key", UDLINK_IOC_REVOKE, &key);
}

int udlink_put(udlink_endpoint *endpoint, const udlink_access *access)
{
    constexpr const char *doing = "cannot start a put";
    if (access->len > UDLINK_ACCESS_SHORT)
        return submit(endpoint, doing, UDLINK_OP_PUT, *access, {}, access->data);
    return submit(endpoint, doing, UDLINK_OP_PUT, *access, {access->data}, nullptr);
}

int udlink_get(udlink_endpoint *endpoint, const udlink_access *access)
{
    return submit(endpoint, "cannot start a get", UDLINK_OP_GET, *access, {}, access->result);
}

int udlink_atomic(udlink_endpoint *endpoint, const udlink_access *access)
{
    const auto with = [&](std::initializer_list<const void *> parts) {
        return submit(endpoint, "cannot start an atomic", UDLINK_OP_ATOMIC, *access, parts,
                      access->result);
    };
    if (access->op == UDLINK_ATOMIC_READ)
        return with({});
    return access->op < UDLINK_ATOMIC_CSWAP ? with({access->data})
                                            : with({access->data, access->compare});
}
