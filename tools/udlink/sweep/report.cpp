// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "report.hpp"

#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace udlink::tool::sweep {

void Summary::add(const Subnet &subnet)
{
    nodes += subnet.nodes.size();
    queries += subnet.queries;
    duration += subnet.duration;
    for (const auto &[guid, node] : subnet.nodes) {
        switches += node.type == NodeType::switch_;
        adapters += node.type == NodeType::adapter;
        routers += node.type == NodeType::router;
    }
    subnet.for_each_port([this](const Node &, End end, const Port &port) {
        links += port.peer && end <= *port.peer;
        ports_read += port.counters.present.any();
        if (end.port && port.info && port.is_unused())
            ++(port.info->physical == PhysicalState::disabled ? ports_disabled : ports_uncabled);
    });
}

std::string count_of(size_t count, std::string_view one, std::string_view many)
{
    return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string place_text(const Place &place)
{
    const std::string node =
        place.node ? fmt::format("{} ({})", quoted_text(place.name), guid_text(place.node))
                   : quoted_text(place.name);

    return place.port ? fmt::format("{} port {}", node, place.port) : node;
}

std::string names_text(std::vector<Place> places)
{
    const size_t shown = std::min<size_t>(places.size(), 4);
    std::string text;

    std::partial_sort(places.begin(), places.begin() + shown, places.end(), comes_before);
    for (size_t i = 0; i < shown; ++i) {
        text += i ? ", " : "";
        text += places[i].name.empty() ? guid_text(places[i].node) : quoted_text(places[i].name);
    }
    return shown < places.size() ? fmt::format("{} and {} more", text, places.size() - shown)
                                 : text;
}

bool comes_before(const Place &a, const Place &b)
{
    const int order = strverscmp(a.name.c_str(), b.name.c_str());

    return order ? order < 0 : End(a) < End(b);
}

} // namespace udlink::tool::sweep
