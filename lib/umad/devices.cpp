// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// The calls that list and describe adapters and ports.
#include "choice.hpp"
#include "sysfs.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <utility>

using namespace umad;

namespace {

// The name follows the node in one allocation, which umad_free_ca_device_list() frees.
umad_device_node *new_device_node(const std::string &name, umad_device_node *next)
{
    auto *node =
        static_cast<umad_device_node *>(std::calloc(1, sizeof(umad_device_node) + name.size() + 1));

    if (!node) {
        umad_free_ca_device_list(next);
        throw std::bad_alloc();
    }
    auto *text = reinterpret_cast<char *>(node + 1);
    name.copy(text, name.size());
    *node = {.next = next, .ca_name = text};
    return node;
}

} // namespace

int umad_init()
{
    return 0;
}

int umad_done()
{
    return 0;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
    return guarded([&] {
        int count = 0;

        for (const std::string &name : sorted_adapter_names())
            if (count < max)
                copy_text(cas[count++], name);
        return count;
    });
}

umad_device_node *umad_get_ca_device_list()
{
    try {
        const std::vector<std::string> names = adapter_names();
        umad_device_node *head = nullptr;

        for (auto name = names.rbegin(); name != names.rend(); ++name)
            head = new_device_node(*name, head);
        // This is how callers tell an empty list from a failure.
        errno = 0;
        return head;
    } catch (const std::bad_alloc &) {
        errno = ENOMEM;
        return nullptr;
    }
}

void umad_free_ca_device_list(umad_device_node *head)
{
    while (head)
        std::free(std::exchange(head, head->next));
}

// Errors are positive here. A size of 0 stands for the list's length.
int umad_sort_ca_device_list(umad_device_node **head, size_t size)
{
    return -guarded([&] {
        std::vector<umad_device_node *> nodes;

        for (umad_device_node *node = *head; node; node = node->next)
            nodes.push_back(node);
        if ((size ? size : nodes.size()) < 2)
            return 0;
        if (size && size != nodes.size())
            return -EINVAL;

        std::sort(nodes.begin(), nodes.end(), [](const auto *a, const auto *b) {
            return std::strcmp(a->ca_name, b->ca_name) > 0;
        });
        *head = nullptr;
        for (umad_device_node *node : nodes)
            node->next = std::exchange(*head, node);
        return 0;
    });
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    return guarded([&] {
        const auto name = choose_adapter(ca_name);

        return name ? read_adapter(*name, *ca) : -ENODEV;
    });
}

int umad_release_ca(umad_ca_t *ca)
{
    if (!ca)
        return -ENODEV;
    for (umad_port_t *&port : ca->ports) {
        umad_release_port(port);
        std::free(std::exchange(port, nullptr));
    }
    return 0;
}

int umad_get_port(const char *ca_name, int portnum, umad_port_t *port)
{
    return guarded([&] {
        const auto choice = choose_port(ca_name, portnum);

        return choice ? read_port(choice->adapter, choice->number, *port) : -ENODEV;
    });
}

int umad_release_port(umad_port_t *port)
{
    if (!port)
        return -ENODEV;
    std::free(std::exchange(port->pkeys, nullptr));
    port->pkeys_size = 0;
    return 0;
}

// The array is indexed by port number, so an adapter's starts with a zero.
int umad_get_ca_portguids(const char *ca_name, __be64 *portguids, int max)
{
    return guarded([&] {
        const auto name = choose_adapter(ca_name);

        if (!name)
            return -ENODEV;
        const std::vector<PortSummary> ports = summarise_ports(*name);
        if (ports.empty())
            return -1;
        if (!portguids)
            return 0;
        const int count = ports.back().number + 1;
        if (count > max)
            return -ENOMEM;
        std::fill_n(portguids, count, 0);
        for (const PortSummary &port : ports)
            portguids[port.number] = port.guid;
        return count;
    });
}

// Subnet managers open this path themselves, so it has to be ib_umad's.
int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
    return guarded([&] {
        const auto choice = choose_port(ca_name, portnum);

        if (!choice)
            return -ENODEV;
        const auto index = umad_index(choice->adapter, choice->number);
        if (index) {
            std::snprintf(path, std::max(max, 0), "/dev/infiniband/issm%u", *index);
            return 0;
        }
        if (access(SYS_INFINIBAND_MAD, F_OK))
            warn("umad_get_issm_path", "the issm device belongs to ib_umad: modprobe ib_umad");
        return -EINVAL;
    });
}
