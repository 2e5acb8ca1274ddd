// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The fabric as Slurm's topology.conf.
//
// Slurm's time to place a job grows with the switches, and it looks only at which hosts lie below
// each. So a host is under one leaf however many rails it has, and switches with the same children
// are one line.
#include "formats.hpp"
#include "host_list.hpp"
#include "names.hpp"
#include "sweep/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

using Names = std::set<std::string>;

// Anything else means something to Slurm's parser, or to a host list.
bool is_plain(std::string_view name)
{
    return !name.empty() && std::ranges::all_of(name, [](uint8_t letter) {
        return (letter < 0x80 && std::isalnum(letter)) || letter == '-' || letter == '_';
    });
}

std::string slurm_name(const Node &node)
{
    std::string name = host_name(node.name, node.is_switch());

    if (node.is_switch() && name.empty() && !is_factory_description(node.name))
        name = node.name;
    name = name.substr(0, name.find('.'));
    std::ranges::replace(name, ' ', '-');
    return is_plain(name) ? name : "";
}

std::string list_of(const Names &names)
{
    return to_host_list({names.begin(), names.end()});
}

class Tree {
public:
    explicit Tree(const Survey &survey)
    {
        for (const Subnet &subnet : survey.subnets)
            read(subnet);
    }

    std::string text()
    {
        assign_hosts();

        std::vector<Switch *> order;
        for (auto &[guid, each] : switches_)
            order.push_back(&each);
        std::ranges::stable_sort(order, [](const Switch *a, const Switch *b) {
            return a->layer != b->layer ? a->layer < b->layer : natural_less(a->name, b->name);
        });
        for (Switch *each : order)
            write(*each);
        // Slurm runs no job across switches that have none above them.
        if (tops_.size() > 1)
            add_line("fabric", "Switches", tops_);
        if (unnamed_)
            text_ += fmt::format("# Left out: {} with no host name for a description.\n",
                                 count_of(unnamed_, "adapter", "adapters"));
        return std::move(text_);
    }

private:
    struct Switch {
        std::string name;
        unsigned layer = 0;
        Names hosts{};
        std::set<Guid> below{};
        std::string line{}; // the name of the line that stands for it, if any does
    };

    void read(const Subnet &subnet)
    {
        const Positions positions = find_layers(subnet);

        for (const auto &[guid, node] : subnet.nodes) {
            unnamed_ += is_host(node) && slurm_name(node).empty();
            if (!node.is_switch())
                continue;

            Switch &each = switches_[guid] = {slurm_name(node), positions.at(guid).layer};
            ++namesakes_[each.name];
            for (const Port &port : node.ports) {
                const Node *peer = port.peer ? &subnet.nodes.at(port.peer->node) : nullptr;

                if (peer && is_host(*peer))
                    each.hosts.insert(slurm_name(*peer));
                else if (peer && peer->is_switch() && positions.at(peer->guid).layer < each.layer)
                    each.below.insert(peer->guid);
            }
            each.hosts.erase("");
        }
    }

    // The fullest leaves choose first, so hosts that share their rails stay together.
    void assign_hosts()
    {
        std::vector<Switch *> order;
        Names placed;

        for (auto &[guid, each] : switches_) {
            if (each.name.empty() || namesakes_.at(each.name) > 1)
                each.name = fmt::format("{:x}-{}", guid, each.name.empty() ? "switch" : each.name);
            order.push_back(&each);
        }
        std::ranges::stable_sort(order, [](const Switch *a, const Switch *b) {
            return a->hosts.size() != b->hosts.size() ? a->hosts.size() > b->hosts.size()
                                                      : natural_less(a->name, b->name);
        });
        for (Switch *each : order)
            std::erase_if(each->hosts,
                          [&](const auto &host) { return !placed.insert(host).second; });
    }

    std::string add_line(std::string name, std::string_view key, Names children)
    {
        while (!written_.insert(name).second)
            name += '_';
        text_ += fmt::format("SwitchName={} {}={}\n", name, key, list_of(children));
        if (key == "Switches")
            for (const std::string &child : children)
                tops_.erase(child);
        tops_.insert(name);
        return name;
    }

    // A line has hosts or switches, and never both.
    void write(Switch &each)
    {
        Names children;

        for (const Guid guid : each.below)
            children.insert(switches_.at(guid).line);
        children.erase("");
        if (!each.hosts.empty())
            children.insert(
                add_line(each.name + (children.empty() ? "" : "-hosts"), "Nodes", each.hosts));
        if (children.size() == 1)
            each.line = *children.begin();
        if (children.size() < 2)
            return;

        std::string &line = lines_[children];
        if (line.empty())
            line = add_line(each.name, "Switches", children);
        each.line = line;
    }

    std::map<Guid, Switch> switches_;
    std::map<std::string, size_t> namesakes_;
    std::map<Names, std::string> lines_; // by their children
    Names written_;
    Names tops_;
    size_t unnamed_ = 0;
    std::string text_;
};

} // namespace

std::string format_slurm(const Report &report)
{
    std::string text = fmt::format("# For TopologyPlugin=topology/tree, from udlink sweep at {}.\n",
                                   start_time(report));

    if (!report.problems.empty())
        text += fmt::format("# That sweep found {}, so hosts may be missing here.\n",
                            count_of(report.problems.size(), "problem", "problems"));
    return text + Tree(report.survey).text();
}

} // namespace udlink::tool::sweep
