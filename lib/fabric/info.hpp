// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// fi_getinfo(): what the provider offers, and whether that is what was asked for.
#pragma once

#include <rdma/fabric.h>

namespace udlink::fabric {

inline constexpr uint64_t completion_levels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
// What an endpoint's default flags may hold.
inline constexpr uint64_t send_op_flags = FI_COMPLETION | FI_INJECT | completion_levels;
inline constexpr uint64_t receive_op_flags = FI_COMPLETION | FI_MULTI_RECV;

inline constexpr uint64_t message_kinds = FI_MSG | FI_TAGGED;
inline constexpr uint64_t access_kinds = FI_RMA | FI_ATOMIC;

inline constexpr size_t iov_limit = 8;

// Whether the provider can give all that `wanted` asks for, on some port. Logs what it cannot.
[[nodiscard]] bool can_meet(const fi_info &wanted);

// The capabilities of an endpoint that asks for `wanted`.
[[nodiscard]] uint64_t granted_caps(uint64_t wanted);

// Whether peers name exposed memory by its address.
[[nodiscard]] bool uses_addresses(const fi_info &info);

int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
             const fi_info *hints, fi_info **list) noexcept;

} // namespace udlink::fabric
