// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report as a picture for Graphviz.
//
// Thousands of boxes tell nothing. So in a large fabric healthy switches with the same role share
// a box, healthy hosts are a number in their switch's box, and parallel links share a line.
#include "formats.hpp"
#include "sweep/layers.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace udlink::tool::sweep {
namespace {

// Up to this many nodes, nothing is folded.
constexpr size_t small_fabric = 50;
// Past this many problems, the rest are only counted in the boxes and on the lines.
constexpr size_t most_spelled_out = 50;
constexpr size_t longest_line = 64;

constexpr std::string_view good_line = "color=gray60, fontcolor=gray35";
constexpr std::string_view bad_line = "color=red3, fontcolor=red3, penwidth=2.5";
constexpr std::string_view bad_box = "color=red3, fillcolor=mistyrose";
constexpr std::string_view absent_box = "color=red3, style=dashed";

std::string shortened(const std::string &line)
{
    size_t end = longest_line;

    // Not in the middle of a character.
    while (end < line.size() && (line[end] & 0xc0) == 0x80)
        ++end;
    return end < line.size() ? line.substr(0, end) + "..." : line;
}

// Graphviz reads backslash escapes and HTML entities in a label.
std::string label(const std::vector<std::string> &lines)
{
    std::string text;

    for (const std::string &line : lines) {
        const std::string escaped = quoted_text(shortened(line));

        text += text.empty() ? "" : "\\n";
        for (const char c : escaped.substr(1, escaped.size() - 2))
            text += c == '&' ? std::string("&amp;") : std::string(1, c);
    }
    return '"' + text + '"';
}

struct Box {
    unsigned layer = 0;
    std::vector<std::string> names;
    Guid guid = 0; // if it is one node
    bool is_switch = false;
    bool absent = false;
    size_t hosts = 0;
    size_t problems = 0; // that no line shows
};

// The links between two boxes.
struct Bundle {
    size_t links = 0;
    size_t problems = 0;
};

// A link that has a line of its own, for its problems.
struct Mark {
    size_t near = 0;
    size_t far = 0;
    bool present = true;
    std::vector<std::string> lines;
};

class Picture {
public:
    Picture(const Subnet &subnet, const std::vector<Problem> &problems, bool fold);
    [[nodiscard]] std::string text() const;

private:
    void place_nodes(const std::set<Guid> &apart);
    void spell_out(const Problem &problem);
    void count(const Problem &problem);
    [[nodiscard]] size_t box_for(const std::optional<Place> &place, unsigned layer_if_absent);
    [[nodiscard]] std::optional<size_t> folded_box_of(End end) const;
    [[nodiscard]] std::string box_text(size_t index) const;
    [[nodiscard]] std::string line_text(size_t a, size_t b, std::string_view style,
                                        const std::vector<std::string> &lines) const;

    const std::vector<Problem> &problems_;
    const Subnet &fabric_;
    std::vector<Box> boxes_;
    std::map<Guid, size_t> box_of_;
    std::map<std::pair<size_t, size_t>, Bundle> bundles_;
    std::set<End> marked_;
    std::map<std::pair<End, End>, Mark> marks_;
    size_t spelled_out_;
};

Picture::Picture(const Subnet &subnet, const std::vector<Problem> &problems, bool fold)
    : problems_(problems), fabric_(subnet)
{
    std::set<Guid> apart;

    fold = fold && fabric_.nodes.size() > small_fabric;
    spelled_out_ = fold ? std::min(problems.size(), most_spelled_out) : problems.size();
    for (const auto &[guid, node] : fabric_.nodes)
        if (!fold && !node.is_aggregation_node())
            apart.insert(guid);
    for (size_t i = 0; i < spelled_out_; ++i)
        apart.insert({problems[i].at.node, problems[i].far.value_or(problems[i].at).node});
    if (!fabric_.nodes.empty())
        place_nodes(apart);

    for (size_t i = 0; i < problems.size(); ++i)
        i < spelled_out_ ? spell_out(problems[i]) : count(problems[i]);

    for (const auto &[a, b] : fabric_.links()) {
        const auto first = folded_box_of(a);
        const auto second = folded_box_of(b);

        if (!first || !second || marked_.contains(a) || marked_.contains(b))
            continue;
        if (box_of_.contains(a.node) && box_of_.contains(b.node))
            ++bundles_[std::minmax(*first, *second)].links;
        else if (!fabric_.nodes.at(a.node).is_aggregation_node() &&
                 !fabric_.nodes.at(b.node).is_aggregation_node())
            ++boxes_[*first].hosts;
    }
}

void Picture::place_nodes(const std::set<Guid> &apart)
{
    std::map<size_t, size_t> box_of_group;

    for (const auto &[guid, position] : find_layers(fabric_)) {
        const Node &node = fabric_.nodes.at(guid);
        size_t index = boxes_.size();

        if (!apart.contains(guid) && !node.is_switch())
            continue;
        if (!apart.contains(guid))
            index = box_of_group.emplace(position.group, index).first->second;
        if (index == boxes_.size())
            boxes_.push_back({position.layer, {}, guid, node.is_switch()});
        boxes_[index].names.push_back(node.name);
        box_of_[guid] = index;
    }
}

size_t Picture::box_for(const std::optional<Place> &place, unsigned layer_if_absent)
{
    if (place && box_of_.contains(place->node))
        return box_of_.at(place->node);
    if (place && place->node)
        box_of_[place->node] = boxes_.size();
    boxes_.push_back({.layer = layer_if_absent,
                      .names = {place ? place->name : "unknown node"},
                      .guid = place ? place->node : 0,
                      .absent = true});
    return boxes_.size() - 1;
}

// A host that has no box is counted in its switch's.
std::optional<size_t> Picture::folded_box_of(End end) const
{
    const Port *port = fabric_.find_port(end);
    auto found = box_of_.find(end.node);

    if (found == box_of_.end() && port && port->peer)
        found = box_of_.find(port->peer->node);
    return found == box_of_.end() ? std::nullopt : std::optional(found->second);
}

void Picture::spell_out(const Problem &problem)
{
    const size_t near = box_for(problem.at, 1);

    if (!problem.at.port) {
        ++boxes_[near].problems;
        return;
    }

    const End far_end = problem.far.value_or(problem.at);
    Mark &mark = marks_[std::minmax<End>(problem.at, far_end)];

    if (mark.lines.empty()) {
        mark.near = near;
        mark.far = box_for(problem.far, std::max(boxes_[near].layer, 1U) - 1);
    }
    if (problem.kind == ProblemKind::missing || problem.beyond)
        mark.present = false;
    else
        marked_.insert(problem.at);
    mark.lines.push_back(
        fmt::format("{}: {} port {}", name_of(problem.kind), problem.at.name, problem.at.port));
    mark.lines.push_back(problem.detail);
    mark.lines.push_back(problem.next);
}

void Picture::count(const Problem &problem)
{
    const auto near = folded_box_of(problem.at);
    const auto far = problem.far ? folded_box_of(*problem.far) : std::nullopt;

    if (near && far && near != far)
        ++bundles_[std::minmax(*near, *far)].problems;
    else if (near)
        ++boxes_[*near].problems;
}

std::string Picture::box_text(size_t index) const
{
    const Box &box = boxes_[index];
    const auto [first, last] = std::ranges::minmax(box.names, [](const auto &a, const auto &b) {
        return strverscmp(a.c_str(), b.c_str()) < 0;
    });
    const bool group = box.names.size() > 1;
    std::vector<std::string> lines{first};
    std::string_view style = box.is_switch ? "fillcolor=lightsteelblue1" : "fillcolor=gray95";

    if (group)
        lines = {count_of(box.names.size(), "switch", "switches"), first + " ... " + last};
    else if (box.guid)
        lines.push_back(guid_text(box.guid));
    if (box.hosts)
        lines.push_back(count_of(box.hosts, "host link", "host links"));
    if (box.problems) {
        lines.push_back(count_of(box.problems, "problem", "problems"));
        style = bad_box;
    }
    return fmt::format("    n{} [label={}, shape={}, {}];\n", index, label(lines),
                       group ? "box3d" : "box", box.absent ? absent_box : style);
}

// Each line runs from the higher layer to the lower, which puts the layers in order. One within
// a layer sets its boxes apart too: Graphviz would print the labels of such lines over each other.
std::string Picture::line_text(size_t a, size_t b, std::string_view style,
                               const std::vector<std::string> &lines) const
{
    if (std::pair(boxes_[a].layer, b) < std::pair(boxes_[b].layer, a))
        std::swap(a, b);
    return fmt::format("    n{} -- n{} [{}{}];\n", a, b, style,
                       lines.empty() ? "" : ", label=" + label(lines));
}

std::string Picture::text() const
{
    std::vector<std::string> title{fmt::format("{}: {}, {}, {}", fabric_.name,
                                               count_of(fabric_.nodes.size(), "node", "nodes"),
                                               count_of(Summary(fabric_).links, "link", "links"),
                                               count_of(problems_.size(), "problem", "problems"))};
    if (spelled_out_ < problems_.size())
        title.push_back(fmt::format("The first {} problems are drawn in full", spelled_out_));

    std::string text = fmt::format(
        "graph fabric {{\n"
        "    graph [label={}, labelloc=t, rankdir=LR, ranksep=1.2, fontname=sans, fontsize=20];\n"
        "    node [style=filled, fontname=sans, fontsize=12];\n"
        "    edge [fontname=sans, fontsize=11];\n",
        label(title));
    for (size_t index = 0; index < boxes_.size(); ++index)
        text += box_text(index);
    for (const auto &[ends, bundle] : bundles_) {
        std::vector<std::string> lines;

        if (bundle.links > 1)
            lines.push_back(count_of(bundle.links, "link", "links"));
        if (bundle.problems)
            lines.push_back(count_of(bundle.problems, "problem", "problems"));
        text += line_text(ends.first, ends.second, bundle.problems ? bad_line : good_line, lines);
    }
    for (const auto &[ends, mark] : marks_)
        text +=
            line_text(mark.near, mark.far,
                      std::string(bad_line) + (mark.present ? "" : ", style=dashed"), mark.lines);
    return text + "}\n";
}

} // namespace

std::string format_dot(const Report &report, bool fold)
{
    std::string text;

    for (const Subnet &subnet : report.survey.subnets)
        text += Picture(subnet, items_of(subnet, report.problems), fold).text();
    return text;
}

} // namespace udlink::tool::sweep
