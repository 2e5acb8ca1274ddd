// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report for a spreadsheet: a row for each cable, and for each problem that is on none. It
// reads back as a plan.
#include "formats.hpp"
#include "sweep/table.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

struct Side {
    std::string name, port, guid, lid, errors;

    Side(const Subnet &subnet, const std::optional<Place> &place)
    {
        if (!place)
            return;
        name = place->name;
        port = place->port ? std::to_string(place->port) : "";
        guid = place->node ? guid_text(place->node) : "";

        const Port *found = subnet.find_port(*place);
        if (!found)
            return;
        if (const auto &info =
                subnet.port({place->node, subnet.nodes.at(place->node).end_port(place->port)}).info)
            lid = std::to_string(info->lid);
        if (found->counters.present.any())
            errors = std::to_string(total_errors(found->counters));
    }

    static uint64_t total_errors(const Counters &counters)
    {
        uint64_t total = 0;

        for (size_t i = 0; i < counter_count; ++i)
            if (counters.present[i] && counter_kinds[i].measures == Measures::errors)
                total += std::min(counters.values[i], UINT64_MAX - total);
        return total;
    }
};

struct Cable {
    Place a;
    std::optional<Place> b;
    std::string speed{}, state{}, kinds{}, details{};

    void add(const Problem &problem)
    {
        kinds += (kinds.empty() ? "" : " ") + std::string(name_of(problem.kind));
        details += (details.empty() ? "" : " ") + problem.detail + ". " + problem.next;
    }
};

// A host comes before its switch, and otherwise the first by name.
std::vector<Cable> cables_of(const Subnet &subnet, const std::vector<Problem> &problems)
{
    const auto is_switch = [&](End end) { return subnet.nodes.at(end.node).is_switch(); };
    std::vector<Cable> cables;
    std::map<End, size_t> index;

    for (const Link &link : subnet.links()) {
        const LinkStatus status(subnet, link);
        Place a = subnet.place(link.a), b = subnet.place(link.b);

        if (is_switch(a) == is_switch(b) ? comes_before(b, a) : is_switch(a))
            std::swap(a, b);
        index[a] = index[b] = cables.size();
        cables.push_back({a, b,
                          status.active.widths && status.active.speeds ? status.active.text() : "",
                          std::string(status.state ? name_of(*status.state) : "")});
    }
    for (const Problem &problem : problems) {
        if (problem.subnet != subnet.name)
            continue;

        const auto found = index.find(problem.at);
        if (found != index.end() &&
            (!problem.far || End(*problem.far) == subnet.port(problem.at).peer))
            cables[found->second].add(problem);
        else
            cables.emplace_back(Cable{problem.at, problem.far}).add(problem);
    }
    std::ranges::stable_sort(cables, comes_before, &Cable::a);
    return cables;
}

} // namespace

std::string format_csv(const Report &report)
{
    std::string text =
        table_row({"name", "port", "peer_name", "peer_port", "speed", "state", "guid", "peer_guid",
                   "lid", "peer_lid", "errors", "peer_errors", "subnet", "problems", "details"});

    for (const Subnet &subnet : report.survey.subnets) {
        for (const Cable &cable : cables_of(subnet, report.problems)) {
            const Side a(subnet, cable.a), b(subnet, cable.b);

            text += table_row({a.name, a.port, b.name, b.port, cable.speed, cable.state, a.guid,
                               b.guid, a.lid, b.lid, a.errors, b.errors, subnet.name, cable.kinds,
                               cable.details});
        }
    }
    return text;
}

} // namespace udlink::tool::sweep
