// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ports.hpp"

#include <cstring>
#include <memory>
#include <tuple>

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "error.hpp"
#include "settings.hpp"
#include "text.hpp"

namespace udlink::detail {
namespace {

constexpr uint32_t any_right = UDLINK_MAY_SEND | UDLINK_MAY_QUERY | UDLINK_MAY_MANAGE;
constexpr const char *class_folder = "/sys/class/udlink";

bool module_is_absent() noexcept
{
    return access(class_folder, F_OK) && errno == ENOENT && !access("/sys/class/net", F_OK);
}

// The first line of a sysfs file; empty if its port has just gone.
std::string read_line(const std::string &path)
{
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    char text[128];
    const ssize_t length = file ? read(file.get(), text, sizeof(text)) : 0;
    const std::string_view all(text, std::max<ssize_t>(length, 0));
    return std::string(all.substr(0, all.find('\n')));
}

Node describe_node(const std::string &kind, uint32_t index)
{
    const std::string name = kind + std::to_string(index);
    const std::string number = read_line("/sys/class/" + kind + "/" + name + "/dev");
    const std::string_view text = number;
    const size_t colon = text.find(':');
    return {"/dev/infiniband/" + name,
            makedev(parse_number(text.substr(0, colon), UINT32_MAX).value_or(0),
                    parse_number(text.substr(colon + 1), UINT32_MAX).value_or(0))};
}

// Keeps the ports that the module serves. Netlink cannot name their nodes, since the kernel
// keeps that interface to modules in its own tree.
std::vector<Port> with_nodes(const std::vector<Port> &ports)
{
    constexpr std::string_view prefix = "udlink";
    std::vector<Port> served;
    const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(class_folder), closedir);
    while (const dirent *entry = folder ? readdir(folder.get()) : nullptr) {
        const std::string_view name = entry->d_name;
        const auto index = name.starts_with(prefix)
                               ? parse_number(name.substr(prefix.size()), UINT32_MAX)
                               : std::nullopt;
        if (!index)
            continue;
        const std::string path = std::string(class_folder) + "/" + entry->d_name;
        const std::string device = read_line(path + "/ibdev");
        const auto number = parse_number(read_line(path + "/port"), UINT32_MAX);
        const auto found = std::ranges::find_if(ports, [&](const Port &port) {
            return device == port.info.ibdev && number == port.info.port;
        });
        if (found == ports.end())
            continue;
        served.push_back(
            {found->info, describe_node("udlink", *index), describe_node("udlink_mad", *index)});
        served.back().info.index = *index;
    }
    return served;
}

// The number is compared because a container's node can outlive the port that it was made for.
int try_node(const Node &node, int mode, Descriptor &descriptor) noexcept
{
    struct stat status;
    if (stat(node.path.c_str(), &status))
        return -errno;
    if (!S_ISCHR(status.st_mode) || status.st_rdev != node.number)
        return -ESTALE;
    const int fd = open(node.path.c_str(), mode | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    descriptor = Descriptor(fd);
    return 0;
}

struct Candidate {
    Port port;
    uint32_t rights = 0;
};

// Finds the caller's rights by trying them, and completes the info through any node that opens.
Candidate examine(Port port) noexcept
{
    Descriptor node;
    uint32_t rights = 0;
    if (!try_node(port.mad, O_RDWR, node))
        rights |= UDLINK_MAY_MANAGE | UDLINK_MAY_QUERY;
    else if (!try_node(port.mad, O_RDONLY, node))
        rights |= UDLINK_MAY_QUERY;
    if (!try_node(port.data, O_RDWR, node))
        rights |= UDLINK_MAY_SEND;

    udlink_port_info info{};
    if (node && !node.control(UDLINK_IOC_QUERY_PORT, &info))
        port.info = info;
    return {std::move(port), rights};
}

// Lower is better. A port that waits for a subnet manager comes before one that is down.
auto rank(const Candidate &candidate, uint32_t rights) noexcept
{
    const udlink_port_info &info = candidate.port.info;
    return std::tuple(!(candidate.rights & rights), !(info.flags & UDLINK_PORT_ACTIVE),
                      info.state <= 1, info.flags & UDLINK_PORT_NO_UD,
                      info.link_layer != UDLINK_LINK_INFINIBAND, info.index);
}

int survey(uint32_t rights, std::vector<Candidate> &candidates)
{
    if (module_is_absent())
        return fail(ENODEV, "the udlink module is not loaded; load it with 'modprobe udlink' or "
                            "'insmod udlink.ko'");
    std::vector<Port> ports;
    if (const int error = read_netlink_ports(ports))
        return error;
    for (Port &port : with_nodes(ports))
        candidates.push_back(examine(std::move(port)));
    std::ranges::sort(candidates, {}, [&](const Candidate &each) { return rank(each, rights); });
    return 0;
}

std::string name_of(const udlink_port_info &info)
{
    return std::string(info.ibdev) + ":" + std::to_string(info.port);
}

int no_such_port(std::string_view device, const std::vector<Candidate> &candidates)
{
    std::string names;
    for (const Candidate &candidate : candidates)
        names += (names.empty() ? "" : ", ") + name_of(candidate.port.info);
    return fail(ENODEV, "udlink has no port '%.80s'; choose DEVICE[:PORT] from %s",
                std::string(device).c_str(), names.c_str());
}

bool is_gauge(std::string_view name) noexcept
{
    constexpr std::string_view gauges[] = {"cqs",       "dest_cached",  "dest_in_use", "endpoints",
                                           "lingering", "memory_bytes", "peers",       "pool_free",
                                           "qps",       "rc_qps"};
    return std::ranges::find(gauges, name) != std::end(gauges);
}

int read_counter(int folder, const char *name, udlink_counter &counter) noexcept
{
    const Descriptor file(openat(folder, name, O_RDONLY | O_CLOEXEC));
    char text[32];
    const ssize_t length = file ? read(file.get(), text, sizeof(text)) : -1;
    if (length < 0)
        return fail(errno, "cannot read the counter %s: %s", name, error_text(errno));

    const std::string_view line(text, length);
    const auto value = parse_number(line.substr(0, line.find('\n')), UINT64_MAX);
    if (!value)
        return fail(EPROTO, "the counter %s is not a number", name);
    std::string_view(name).copy(counter.name, sizeof(counter.name) - 1);
    counter.value = *value;
    counter.flags = is_gauge(name) ? UDLINK_COUNTER_GAUGE : 0;
    return 0;
}

int read_counters(uint32_t index, std::vector<udlink_counter> &counters)
{
    const std::string path = class_folder + ("/udlink" + std::to_string(index)) + "/counters";
    const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(path.c_str()), closedir);
    if (!folder)
        return fail(errno == ENOENT ? ENODEV : errno,
                    "cannot read %s: %s; check that the port still exists and /sys is mounted",
                    path.c_str(), error_text(errno));

    while (const dirent *entry = readdir(folder.get())) {
        if (entry->d_name[0] == '.')
            continue;
        if (const int error =
                read_counter(dirfd(folder.get()), entry->d_name, counters.emplace_back()))
            return error;
    }
    std::ranges::sort(counters, {},
                      [](const udlink_counter &each) { return std::string_view(each.name); });
    return 0;
}

} // namespace

// After an upgrade the old module stays loaded, and would refuse our calls one by one.
int check_module_version()
{
    constexpr const char *oldest = "0.2.0";
    const std::string loaded = read_line("/sys/module/udlink/version");
    if (loaded.empty() || strverscmp(loaded.c_str(), oldest) >= 0)
        return 0;
    return fail(EPROTONOSUPPORT,
                "the loaded module is udlink %s, and this library needs %s; once its users have "
                "ended, run 'modprobe -r udlink && modprobe udlink'",
                loaded.c_str(), oldest);
}

int choose_port(std::string_view device, uint32_t rights, Port &port)
{
    std::vector<Candidate> candidates;
    if (const int error = survey(rights, candidates))
        return error;
    if (candidates.empty())
        return fail(ENODEV, "udlink serves no InfiniBand or RoCE port; check 'rdma link' and the "
                            "module's devices= parameter");

    for (Candidate &candidate : candidates) {
        const udlink_port_info &info = candidate.port.info;
        if (device.empty() || device == info.ibdev || device == name_of(info)) {
            port = std::move(candidate.port);
            return 0;
        }
    }
    return no_such_port(device, candidates);
}

int open_node(const Port &port, const Node &node, int mode, Descriptor &descriptor)
{
    const int error = -try_node(node, mode, descriptor);
    if (!error)
        return 0;

    const std::string name = name_of(port.info);
    const char *path = node.path.c_str();
    switch (error) {
    case ENOENT:
        return fail(error,
                    "%s, the device node of %s, is missing; in a container, pass that node in or "
                    "choose another port",
                    path, name.c_str());
    case ESTALE:
        return fail(error, "%s is not the present device node of %s; create it or pass it in again",
                    path, name.c_str());
    case EACCES:
    case EPERM:
        return fail(EACCES,
                    "no permission to open %s, the device node of %s; run as root or ask for %s "
                    "access to it",
                    path, name.c_str(), mode == O_RDWR ? "read and write" : "read");
    default:
        return fail(error, "cannot open %s, the device node of %s: %s", path, name.c_str(),
                    error_text(error));
    }
}

} // namespace udlink::detail

using namespace udlink::detail;

int udlink_list_ports(udlink_port_info *ports, size_t max)
{
    return slow_call([&] {
        std::vector<Candidate> candidates;
        if (const int error = survey(any_right, candidates))
            return error;
        for (size_t i = 0; i < std::min(max, candidates.size()); i++)
            ports[i] = candidates[i].port.info;
        return static_cast<int>(candidates.size());
    });
}

int udlink_find_port(const char *device, udlink_port_info *port)
{
    return slow_call([&] {
        Port found;
        const int error = choose_port(device_or_default(device), any_right, found);
        if (!error)
            *port = found.info;
        return error;
    });
}

int udlink_port_rights(const udlink_port_info *port)
{
    return slow_call([&] {
        std::vector<Candidate> candidates;
        if (const int error = survey(any_right, candidates))
            return error;
        for (const Candidate &candidate : candidates)
            if (candidate.port.info.index == port->index)
                return static_cast<int>(candidate.rights);
        return no_such_port(name_of(*port), candidates);
    });
}

int udlink_port_counters(const udlink_port_info *port, udlink_counter *counters, size_t max)
{
    return slow_call([&] {
        std::vector<udlink_counter> all;
        if (const int error = read_counters(port->index, all))
            return error;
        std::copy_n(all.begin(), std::min(max, all.size()), counters);
        return static_cast<int>(all.size());
    });
}
