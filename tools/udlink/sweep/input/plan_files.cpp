// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "plan_files.hpp"

#include "encoding.hpp"
#include "names.hpp"
#include "saved_sweep.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <charconv>

namespace udlink::tool::sweep {
namespace {

constexpr std::string_view blanks = " \t\r\n";

// Calls visit(line, number) for each line, without the blanks around it.
void for_each_line(std::string_view text, const auto &visit)
{
    for (size_t number = 1; !text.empty(); ++number) {
        const size_t length = std::min(text.find_first_of("\r\n"), text.size());
        std::string_view line = text.substr(0, length);

        text.remove_prefix(length);
        text.remove_prefix(text.starts_with("\r\n") ? 2 : !text.empty());
        line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
        visit(line.substr(0, line.find_last_not_of(blanks) + 1), number);
    }
}

// 'Switch 36 "S-0002c90300a1b2c3"' begins a node.
std::optional<NodeType> node_begun_by(std::string_view line)
{
    const std::string head = folded(line.substr(0, line.find('"')));
    const std::string word = head.substr(0, head.find(' '));

    if (line.find('"') == line.npos || word == head ||
        head.find_first_not_of("0123456789", word.size() + 1) != head.npos)
        return std::nullopt;
    if (word == "switch")
        return NodeType::switch_;
    if (word == "ca" || word == "hca")
        return NodeType::adapter;
    return word == "rt" ? std::optional(NodeType::router) : std::nullopt;
}

class TopologyReader {
public:
    Plan read(std::string_view text)
    {
        for_each_line(text, [this](std::string_view line, size_t number) {
            number_ = number;
            if (const auto type = node_begun_by(line))
                read_node(line, *type);
            else if (line.starts_with('['))
                read_port(line);
        });
        return std::move(plan_);
    }

private:
    [[noreturn]] void refuse(std::string_view why) const
    {
        throw std::runtime_error(fmt::format("line {}: {}", number_, why));
    }

    // Takes the first quoted word off the line.
    size_t take_node(std::string_view &line)
    {
        const size_t open = line.find('"');
        const size_t close = line.find('"', open + 1);

        if (close == line.npos)
            refuse("there is no node in quotes; is the file cut short?");

        const std::string id = printable(line.substr(open + 1, close - open - 1));
        const auto [known, added] = nodes_.emplace(id, plan_.nodes.size());

        line.remove_prefix(close + 1);
        if (added)
            plan_.nodes.push_back(
                {id, id.find('-') == 1 ? parse_guid(id.substr(2)).value_or(0) : 0});

        // A description may hold quotes of its own.
        PlannedNode &node = plan_.nodes[known->second];
        const size_t first = line.find('"', line.find('#'));
        if (first != line.npos && line.rfind('"') > first && node.guid)
            node.name = node.description =
                printable(line.substr(first + 1, line.rfind('"') - first - 1));
        return known->second;
    }

    uint8_t port_at(std::string_view text) const
    {
        uint8_t port = 0;

        text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
        if (text.starts_with('['))
            text.remove_prefix(std::from_chars(text.begin() + 1, text.end(), port).ptr -
                               text.begin());
        if (!port || !text.starts_with(']'))
            refuse("a port must be a number from 1 to 255 in brackets");
        return port;
    }

    void read_node(std::string_view line, NodeType type)
    {
        current_ = take_node(line);
        plan_.nodes[*current_].type = type;
    }

    // [1](2c90300a1b2c4) "S-0002c90300d4e5f6"[7] # lid 5 lmc 0 "leaf" lid 2 4xHDR
    void read_port(std::string_view line)
    {
        if (!current_)
            refuse("a port comes before any node");

        const PlannedEnd near{*current_, port_at(line)};
        const size_t node = take_node(line);
        const PlannedEnd far{node, port_at(line)};

        if (const auto known = peers_.find(near); known != peers_.end() && known->second == far)
            return;
        if (!peers_.emplace(near, far).second || !peers_.emplace(far, near).second)
            refuse("an earlier line has another cable in one of these ports");
        plan_.cables.push_back({{near, far}, rate_in(line.substr(line.rfind('"') + 1)), number_});
    }

    static PlannedRate rate_in(std::string_view words)
    {
        for (size_t start = 0; (start = words.find_first_not_of(" \t#", start)) != words.npos;) {
            const size_t end = words.find_first_of(blanks, start);
            const auto planned = parse_rate(words.substr(start, end - start));

            if (planned && planned->rate.widths)
                return *planned;
            start = end;
        }
        return {};
    }

    Plan plan_;
    std::map<std::string, size_t> nodes_;
    std::map<PlannedEnd, PlannedEnd> peers_;
    std::optional<size_t> current_;
    size_t number_ = 0;
};

bool is_topology(std::string_view text)
{
    bool has_node = false, has_port = false;

    for_each_line(text, [&](std::string_view line, size_t) {
        has_node = has_node || node_begun_by(line);
        has_port = has_port || (has_node && line.starts_with('['));
    });
    return has_port;
}

} // namespace

Plan parse_topology(std::string_view text)
{
    return TopologyReader().read(text);
}

Plan parse_plan(std::string_view file, std::optional<Survey> *saved)
{
    if (file.starts_with("PK\3\4") || file.starts_with("\xd0\xcf\x11\xe0"))
        throw std::runtime_error("it is a spreadsheet's own file; save the sheet as CSV");

    const std::string text = to_utf8(file);
    const size_t first = text.find_first_not_of(blanks);

    if (first == text.npos || text[first] != '{')
        return is_topology(text) ? parse_topology(text) : parse_cable_list(text);

    Survey survey = parse_saved_sweep(text);
    Plan plan = plan_of(survey);
    if (saved)
        *saved = std::move(survey);
    return plan;
}

} // namespace udlink::tool::sweep
