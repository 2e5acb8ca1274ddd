// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// libfabric objects for tests, opened through libfabric itself.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <vector>

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

namespace rig {

inline constexpr uint32_t api = FI_VERSION(1, 17);
inline constexpr int deadline_ms = 60'000;
inline constexpr int quiet_ms = 100;
// Long enough to go by rendezvous.
inline constexpr size_t large = 200'000;

using Bytes = std::vector<uint8_t>;
using Name = std::array<uint8_t, FI_NAME_MAX>;

struct FreeInfo {
    void operator()(fi_info *info) const { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

// Closing must succeed.
struct Close {
    void operator()(auto *handle) const { close(&handle->fid); }
    static void close(fid_t handle);
};
template <class Handle>
using Owned = std::unique_ptr<Handle, Close>;

// Throws if the result is negative.
void must(ssize_t result);

using Wish = std::function<void(fi_info &)>;
// What udlink offers for the hints that `wish` fills in, or null.
Info offer(const Wish &wish = [](fi_info &) {});

Bytes pattern(size_t length, unsigned seed = 0);
// A context that is only compared.
void *context(size_t number);

struct Settings {
    uint64_t caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE;
    uint64_t bind_flags = 0;
    fi_cq_format format = FI_CQ_FORMAT_TAGGED;
    fi_wait_obj wait = FI_WAIT_FD;
    fi_av_type av_type = FI_AV_TABLE;
    Wish wish = [](fi_info &) {};
    // Binds more to an endpoint before it is enabled.
    std::function<void(fid_domain *, fid_ep *)> prepare = [](fid_domain *, fid_ep *) {};
};

// An enabled endpoint with everything that it needs.
struct Node {
    explicit Node(const Settings &settings = {});

    // Another endpoint on the same queues and vector.
    Owned<fid_ep> open_endpoint(const Settings &settings = {}) const;
    fi_addr_t insert(const Name &name) const;

    Info info;
    Owned<fid_fabric> fabric;
    Owned<fid_domain> domain;
    Owned<fid_av> av;
    Owned<fid_cq> tx, rx;
    Owned<fid_ep> endpoint;
    fid_ep *ep = nullptr;
    fi_addr_t peer = FI_ADDR_NOTAVAIL;
};

Name name_of(fid_ep *endpoint);

struct Pair {
    explicit Pair(const Settings &settings = {}) : Pair(settings, settings) {}
    Pair(const Settings &of_a, const Settings &of_b);

    Node a, b;
};

struct Entry : fi_cq_err_entry {
    fi_addr_t source;
};

// Waits for a success or a failure. The queue has the tagged format.
Entry next(const Owned<fid_cq> &queue);
bool stays_quiet(const Owned<fid_cq> &queue);

// Sets an environment variable for as long as it lives.
class Variable {
public:
    Variable(const char *name, const char *value) : name_(name) { setenv(name, value, 1); }
    Variable(const Variable &) = delete;
    ~Variable() { unsetenv(name_); }

private:
    const char *name_;
};

} // namespace rig
