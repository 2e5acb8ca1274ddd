// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An operation's context is its user_data, so that most need no state here. These do.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include <rdma/fabric.h>

#include "lock.hpp"

namespace udlink::fabric {

// The upper half of a user_data that is no context. No pointer starts like these.
enum class Mark : uint32_t {
    unowned = 0xfffe7560,  // a send with no context and no completion; below it, the peer
    recorded = 0xfffe7561, // below it, the number of an Operation
    multi_receive = 0xfffe7562,
};

constexpr uint64_t marked(Mark mark, uint32_t value = 0)
{
    return uint64_t{static_cast<uint32_t>(mark)} << 32 | value;
}

constexpr Mark mark_of(uint64_t user_data)
{
    return static_cast<Mark>(user_data >> 32);
}

constexpr bool is_marked(uint64_t user_data)
{
    return user_data >> 34 == marked(Mark::unowned) >> 34;
}

// Between a claim and its receive, the native handle lies in the application's fi_context.
inline void store_claim(void *context, uint32_t handle)
{
    std::memcpy(static_cast<fi_context *>(context)->internal, &handle, sizeof(handle));
}

inline uint32_t load_claim(const void *context)
{
    uint32_t handle = 0;
    std::memcpy(&handle, static_cast<const fi_context *>(context)->internal, sizeof(handle));
    return handle;
}

// An operation on several buffers, or one that is counted and not reported.
struct Operation {
    void *context;
    bool report;
    uint32_t peer;
    std::vector<iovec> pieces{};   // the buffers, if there are several
    std::vector<std::byte> copy{}; // and the one that the module uses in their place

    void use_copy_of(std::span<const iovec> buffers);
    void gather();
    void scatter(size_t length) const;
};

class Operations {
public:
    explicit Operations(bool threaded) : lock_(threaded) {}

    // Returns its user_data. The copy stays where it is.
    [[nodiscard]] uint64_t add(Operation operation);
    Operation take(uint64_t user_data);
    [[nodiscard]] std::optional<uint64_t> find(void *context);

private:
    Lock lock_;
    uint32_t last_ = 0;
    std::unordered_map<uint64_t, Operation> operations_;
    std::set<std::pair<void *, uint64_t>> by_context_;
};

} // namespace udlink::fabric
