// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "sysfs.hpp"

#include <dirent.h>

#include <cstdio>
#include <cstring>
#include <memory>

namespace umad {
namespace {

constexpr unsigned node_type_ca = 1;
constexpr unsigned node_type_router = 3;
constexpr unsigned state_down = 1;
constexpr unsigned state_active = 4;
constexpr unsigned phys_state_disabled = 3;
constexpr unsigned phys_state_link_up = 5;
constexpr unsigned capability_sm_disabled = 1U << 10;

// A folder of attributes, which remembers the first failure to read a required one.
class Folder {
public:
    explicit Folder(std::string path) : path_(std::move(path)) {}

    [[nodiscard]] Folder operator/(const std::string &name) const
    {
        return Folder(path_ + '/' + name);
    }

    [[nodiscard]] int error() const { return error_; }
    [[nodiscard]] std::vector<std::string> entries() const;
    [[nodiscard]] std::optional<std::string> optional_text(const std::string &name) const;
    [[nodiscard]] std::string text(const std::string &name);

    // Reads "0x1f", and the start of "4: ACTIVE" or "100 Gb/sec".
    [[nodiscard]] unsigned number(const std::string &name)
    {
        return std::strtoul(text(name).c_str(), nullptr, 0);
    }

    [[nodiscard]] __be64 guid(const std::string &name) { return gid(name).global.subnet_prefix; }
    [[nodiscard]] umad_gid gid(const std::string &name);

private:
    std::string path_;
    int error_ = 0;
};

std::vector<std::string> Folder::entries() const
{
    const auto close = [](DIR *dir) { closedir(dir); };
    const std::unique_ptr<DIR, decltype(close)> dir(opendir(path_.c_str()));
    std::vector<std::string> names;

    while (const dirent *entry = dir ? readdir(dir.get()) : nullptr)
        if (entry->d_name[0] != '.')
            names.emplace_back(entry->d_name);
    return names;
}

std::optional<std::string> Folder::optional_text(const std::string &name) const
{
    // With "c", glibc makes none of the stream's calls a cancellation point.
    std::FILE *file = std::fopen((path_ + '/' + name).c_str(), "rce");
    char line[128] = "";

    if (!file)
        return std::nullopt;
    const bool failed = !std::fgets(line, sizeof(line), file) && std::ferror(file);
    std::fclose(file);
    if (failed)
        return std::nullopt;
    return std::string(line, std::strcspn(line, "\n"));
}

std::string Folder::text(const std::string &name)
{
    const auto value = optional_text(name);

    if (!value && !error_)
        error_ = errno ? -errno : -EIO;
    return value.value_or("");
}

// Groups of four hex digits between colons. A GUID fills the first half.
umad_gid Folder::gid(const std::string &name)
{
    std::string groups = text(name);
    char *next = groups.data();
    umad_gid value{};

    for (std::size_t i = 0; i < sizeof(value) / sizeof(__be16) && *next; i++) {
        value.raw_be16[i] = htobe16(std::strtoul(next, &next, 16));
        if (*next == ':')
            next++;
    }
    return value;
}

Folder adapter_folder(const std::string &name)
{
    return Folder(SYS_INFINIBAND) / name;
}

Folder port_folder(const std::string &adapter, int number)
{
    return adapter_folder(adapter) / SYS_CA_PORTS_DIR / std::to_string(number);
}

std::vector<int> port_numbers(const std::string &adapter)
{
    std::vector<int> numbers;

    for (const std::string &name : (adapter_folder(adapter) / SYS_CA_PORTS_DIR).entries())
        numbers.push_back(std::atoi(name.c_str()));
    std::sort(numbers.begin(), numbers.end());
    return numbers;
}

std::string link_layer(const Folder &port)
{
    return port.optional_text(SYS_PORT_LINK_LAYER).value_or("IB");
}

int read_pkeys(Folder table, umad_port_t &port)
{
    std::vector<uint16_t> pkeys(table.entries().size());

    for (std::size_t i = 0; i < pkeys.size(); i++)
        pkeys[i] = table.number(std::to_string(i));
    if (pkeys.empty())
        return -EIO;
    port.pkeys = static_cast<uint16_t *>(std::calloc(pkeys.size(), sizeof(uint16_t)));
    if (!port.pkeys)
        return -EIO;
    std::copy(pkeys.begin(), pkeys.end(), port.pkeys);
    port.pkeys_size = pkeys.size();
    return 0;
}

int add_port(const std::string &adapter, int number, umad_ca_t &ca)
{
    if (number >= UMAD_CA_MAX_PORTS)
        return -EIO;
    ca.ports[number] = static_cast<umad_port_t *>(std::calloc(1, sizeof(umad_port_t)));
    if (!ca.ports[number])
        return -ENOMEM;
    ca.numports = number;
    return guarded([&] { return read_port(adapter, number, *ca.ports[number]); });
}

} // namespace

std::vector<std::string> adapter_names()
{
    std::vector<std::string> names = Folder(SYS_INFINIBAND).entries();

    std::erase_if(names, [](const std::string &name) {
        const unsigned type = adapter_folder(name).number(SYS_NODE_TYPE);

        return type < node_type_ca || type > node_type_router;
    });
    return names;
}

std::vector<std::string> sorted_adapter_names()
{
    std::vector<std::string> names = adapter_names();

    std::erase_if(names, [](const std::string &name) { return name.size() >= UMAD_CA_NAME_LEN; });
    std::sort(names.begin(), names.end());
    return names;
}

int read_port(const std::string &adapter, int number, umad_port_t &port)
{
    Folder folder = port_folder(adapter, number);
    const umad_gid gid = folder.gid(SYS_PORT_GID);

    port = {};
    copy_text(port.ca_name, adapter);
    copy_text(port.link_layer, link_layer(folder));
    port.portnum = number;
    port.base_lid = folder.number(SYS_PORT_LID);
    port.lmc = folder.number(SYS_PORT_LMC);
    port.sm_lid = folder.number(SYS_PORT_SMLID);
    port.sm_sl = folder.number(SYS_PORT_SMSL);
    port.state = folder.number(SYS_PORT_STATE);
    port.phys_state = folder.number(SYS_PORT_PHY_STATE);
    port.capmask = htobe32(folder.number(SYS_PORT_CAPMASK));
    port.gid_prefix = gid.global.subnet_prefix;
    port.port_guid = gid.global.interface_id;
    if (folder.error())
        return -EIO;
    // A port whose link is down may have no width, and then no rate.
    port.rate = folder.number(SYS_PORT_RATE);
    return read_pkeys(folder / "pkeys", port);
}

int read_adapter(const std::string &name, umad_ca_t &ca)
{
    Folder folder = adapter_folder(name);

    ca = {};
    copy_text(ca.ca_name, name);
    ca.node_type = folder.number(SYS_NODE_TYPE);
    ca.node_guid = folder.guid(SYS_CA_NODE_GUID);
    ca.system_guid = folder.guid(SYS_CA_SYS_GUID);
    if (folder.error())
        return folder.error();
    copy_text(ca.fw_ver, folder.optional_text(SYS_CA_FW_VERS).value_or(""));
    copy_text(ca.hw_ver, folder.optional_text(SYS_CA_HW_VERS).value_or(""));
    copy_text(ca.ca_type, folder.optional_text(SYS_CA_TYPE).value_or(""));

    for (const int number : port_numbers(name)) {
        if (const int error = add_port(name, number, ca)) {
            umad_release_ca(&ca);
            return error;
        }
    }
    return 0;
}

std::vector<PortSummary> summarise_ports(const std::string &adapter)
{
    std::vector<PortSummary> ports;

    for (const int number : port_numbers(adapter)) {
        Folder folder = port_folder(adapter, number);
        const std::string layer = link_layer(folder);
        const bool infiniband = layer == "InfiniBand" || layer == "IB";
        const unsigned phys_state = folder.number(SYS_PORT_PHY_STATE);
        const unsigned state = folder.number(SYS_PORT_STATE);
        const PortSummary port{
            .number = number,
            .guid = folder.gid(SYS_PORT_GID).global.interface_id,
            .infiniband = infiniband,
            .active = state == state_active,
            .down = state <= state_down,
            .link_up = phys_state == phys_state_link_up,
            .disabled = phys_state == phys_state_disabled,
            .has_smi = infiniband && !(folder.number(SYS_PORT_CAPMASK) & capability_sm_disabled),
        };

        if (!folder.error())
            ports.push_back(port);
    }
    return ports;
}

std::optional<unsigned> umad_index(const std::string &adapter, int number)
{
    const Folder nodes(SYS_INFINIBAND_MAD);
    constexpr std::string_view prefix = "umad";

    for (const std::string &name : nodes.entries()) {
        Folder node = nodes / name;

        if (name.starts_with(prefix) && node.text(SYS_IB_MAD_DEV) == adapter &&
            node.text(SYS_IB_MAD_PORT) == std::to_string(number))
            return std::strtoul(name.c_str() + prefix.size(), nullptr, 10);
    }
    return std::nullopt;
}

} // namespace umad
