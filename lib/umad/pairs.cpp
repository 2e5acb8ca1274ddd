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

// A port in Init is alive: that is where a subnet manager finds its own.
std::optional<int> first_alive(const std::vector<PortSummary> &ports)
{
    const auto port = std::ranges::find(ports, false, &PortSummary::down);

    return port == ports.end() ? std::nullopt : std::optional(port->number);
}

// Only a caller that has named the adapter, and left no choice of port, gets a port that is down.
std::optional<int> port_of(const char *adapter, int number, bool named)
{
    std::vector<PortSummary> ports = summarise_ports(adapter);

    if (number != UMAD_ANY_PORT)
        std::erase_if(ports, [&](const PortSummary &port) { return port.number != number; });
    return named && ports.size() == 1 ? ports.front().number : first_alive(ports);
}

void join(Pair &pair, const std::string &name, const std::vector<PortSummary> &ports)
{
    const bool has_smi = ports.front().has_smi;
    const int preferred = first_alive(ports).value_or(ports.front().number);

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
    const auto port = port_of(half, number, name);
    if (!port)
        return false;
    if (!by_gsi)
        pair.smi_preferred_port = *port;
    if (!std::strcmp(half, pair.gsi_name))
        pair.gsi_preferred_port = *port;
    return true;
}

int find_pair(const char *name, int number, bool needs_smi, void *result)
{
    const auto preferred = name ? std::nullopt : preferred_by_user(number);

    if (preferred) {
        name = preferred->adapter.c_str();
        number = preferred->number;
    }
    for (Pair &pair : all_pairs()) {
        if ((needs_smi && !pair.smi_name[0]) || !pair.gsi_name[0] || !narrow(pair, name, number))
            continue;
        std::memcpy(result, &pair, sizeof(Pair));
        return 0;
    }
    errno = ENODEV;
    return -ENODEV;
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

extern "C" int umad_get_smi_gsi_pair_by_ca_name(const char *devname, uint8_t portnum,
                                                struct umad_ca_pair *ca, unsigned enforce_smi)
{
    if (!ca)
        return -1;
    std::memset(ca, 0, sizeof(Pair));
    return guarded([&] { return find_pair(devname, portnum, enforce_smi, ca); });
}
