// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Some adapters appear as two devices that share their port GUIDs: one has QP0, and the other
// QP1. An ordinary adapter is both halves of its pair.
#include "choice.hpp"
#include "sysfs.hpp"

#include <cstring>

using namespace umad;

namespace {

// Laid out as struct umad_ca_pair, which the headers of older rdma-core releases lack.
struct Pair {
    char smi_name[UMAD_CA_NAME_LEN];
    uint32_t smi_preferred_port;
    char gsi_name[UMAD_CA_NAME_LEN];
    uint32_t gsi_preferred_port;
};

// The first active port, else the first. A number other than UMAD_ANY_PORT admits only itself.
std::optional<int> preferred_port(const std::vector<PortSummary> &ports, int number)
{
    std::optional<int> first;

    for (const PortSummary &port : ports) {
        if (number != UMAD_ANY_PORT && port.number != number)
            continue;
        if (port.active)
            return port.number;
        first = first.value_or(port.number);
    }
    return first;
}

void join(Pair &pair, const std::string &name, const std::vector<PortSummary> &ports)
{
    const bool has_smi = ports.front().has_smi;
    const int preferred = preferred_port(ports, UMAD_ANY_PORT).value_or(0);

    if (has_smi) {
        copy_text(pair.smi_name, name);
        pair.smi_preferred_port = preferred;
    }
    if (!has_smi || !pair.gsi_name[0]) {
        copy_text(pair.gsi_name, name);
        pair.gsi_preferred_port = preferred;
    }
}

std::vector<Pair> all_pairs()
{
    std::vector<Pair> pairs;
    std::vector<__be64> guids;

    for (const std::string &name : sorted_adapter_names()) {
        const std::vector<PortSummary> ports = summarise_ports(name);

        if (ports.empty())
            continue;
        const __be64 guid = ports.front().guid;
        const auto known = guid ? std::find(guids.begin(), guids.end(), guid) : guids.end();
        const std::size_t index = known - guids.begin();
        if (known == guids.end()) {
            guids.push_back(guid);
            pairs.emplace_back();
        }
        join(pairs[index], name, ports);
    }
    return pairs;
}

// Narrows the pair to a port of the device named, or of its SMI half. False if it has none.
bool narrow(Pair &pair, const char *name, int number)
{
    const bool by_gsi = name ? std::strcmp(name, pair.smi_name) != 0 : !pair.smi_name[0];
    const char *half = by_gsi ? pair.gsi_name : pair.smi_name;

    if (name && std::strcmp(name, half) != 0)
        return false;
    const auto port = preferred_port(summarise_ports(half), number);
    if (!port)
        return false;
    if (!by_gsi)
        pair.smi_preferred_port = *port;
    if (!std::strcmp(half, pair.gsi_name))
        pair.gsi_preferred_port = *port;
    return true;
}

bool is_active(const Pair &pair)
{
    const std::vector<PortSummary> ports = summarise_ports(pair.gsi_name);

    return std::any_of(ports.begin(), ports.end(), [&](const PortSummary &port) {
        return port.infiniband && port.active && port.number == int(pair.gsi_preferred_port);
    });
}

int find_pair(const char *name, int number, bool needs_smi, void *result)
{
    const auto preferred = name ? std::nullopt : preferred_by_user(number);
    std::optional<Pair> best;

    if (preferred) {
        name = preferred->adapter.c_str();
        number = preferred->number;
    }
    for (Pair &pair : all_pairs()) {
        if ((needs_smi && !pair.smi_name[0]) || !narrow(pair, name, number))
            continue;
        if (!best || (!is_active(*best) && is_active(pair)))
            best = pair;
    }
    if (!best)
        return 1;
    std::memcpy(result, &*best, sizeof(Pair));
    return 0;
}

} // namespace

extern "C" int umad_get_smi_gsi_pairs(struct umad_ca_pair *cas, size_t max)
{
    const int count = guarded([&] {
        std::vector<Pair> pairs = all_pairs();
        const std::size_t filled = std::min(pairs.size(), max);

        pairs.resize(max);
        std::copy(pairs.begin(), pairs.end(), reinterpret_cast<Pair *>(cas));
        return static_cast<int>(filled);
    });

    return std::max(count, -1);
}

// Returns 1 when nothing matches.
extern "C" int umad_get_smi_gsi_pair_by_ca_name(const char *devname, uint8_t portnum,
                                                struct umad_ca_pair *ca, unsigned enforce_smi)
{
    if (!ca)
        return -1;
    return std::max(guarded([&] { return find_pair(devname, portnum, enforce_smi, ca); }), -1);
}
