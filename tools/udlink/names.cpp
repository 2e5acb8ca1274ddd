// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "names.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "host_list.hpp"

namespace udlink::tool {
namespace {

std::string without_domain(const std::string &host)
{
    return host.substr(0, host.find('.'));
}

} // namespace

std::string folded(std::string_view text)
{
    std::string result;
    for (const char letter : text) {
        if (letter != ' ' && letter != '\t')
            result += letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
        else if (!result.empty() && result.back() != ' ')
            result += ' ';
    }
    if (result.ends_with(' '))
        result.pop_back();
    return result;
}

bool is_factory_description(std::string_view description)
{
    constexpr std::string_view marks[] = {"mellanox technologies", "connectx", "infinihost",
                                          "qlogic infiniband", "intel infiniband"};
    const std::string text = folded(description);
    const std::string host = without_domain(text.substr(0, text.find(' ')));
    return host.empty() || host == "localhost" || host == "(none)" ||
           std::ranges::any_of(marks, [&](auto mark) { return text.find(mark) != text.npos; });
}

std::string host_name(std::string_view description, bool is_switch)
{
    if (is_factory_description(description))
        return "";
    description.remove_prefix(description.find_first_not_of(' '));
    if (!is_switch)
        return std::string(description.substr(0, description.find(' ')));
    if (!description.starts_with("MF0;"))
        return "";
    description.remove_prefix(description.find(';') + 1);
    return std::string(description.substr(0, description.find(':')));
}

std::optional<uint64_t> parse_guid(std::string_view text)
{
    constexpr size_t full_length = 16;
    std::string hex = folded(text);
    const bool marked = hex.starts_with("0x");
    if (marked)
        hex.erase(0, 2);
    else if (hex.size() == full_length + 3 && hex[4] == ':' && hex[9] == ':' && hex[14] == ':')
        std::erase(hex, ':');

    uint64_t guid = 0;
    const char *end = hex.data() + hex.size();
    const auto result = std::from_chars(hex.data(), end, guid, 16);
    if (result.ec != std::errc() || result.ptr != end || (!marked && hex.size() != full_length))
        return std::nullopt;
    return guid;
}

void Directory::add(const Entry &entry)
{
    if (!entries_.emplace(entry.guid, entry).second)
        return;
    by_guid_[entry.guid] = entry.guid;
    for (const std::string &text : std::set{entry.name, entry.description}) {
        by_text_[exact].emplace(text, entry.guid);
        by_text_[any_case].emplace(folded(text), entry.guid);
        const std::string name = folded(host_name(text, entry.is_switch));
        by_text_[host].emplace(name, entry.guid);
        by_text_[short_host].emplace(without_domain(name), entry.guid);
        if (!entry.is_switch && name != without_domain(name))
            by_text_[short_host].emplace(without_domain(name) + folded(text).substr(name.size()),
                                         entry.guid);
    }
}

void Directory::add_port(uint64_t node, uint64_t port_guid)
{
    if (port_guid)
        by_guid_.emplace(port_guid, node);
}

std::vector<uint64_t> Directory::find(std::string_view text) const
{
    if (const auto guid = parse_guid(text); guid && by_guid_.contains(*guid))
        return {by_guid_.at(*guid)};

    const std::string plain = folded(text);
    // A full name fits a host that gives none of its domain, but not one of another domain.
    const std::pair<Fit, std::string> tries[] = {{exact, std::string(text)},
                                                 {any_case, plain},
                                                 {host, plain},
                                                 {short_host, plain},
                                                 {host, without_domain(plain)}};
    std::set<uint64_t> found;
    for (const auto &[fit, key] : tries) {
        if (!found.empty() || key.empty())
            break;
        for (auto [each, end] = by_text_[fit].equal_range(key); each != end; ++each)
            found.insert(each->second);
    }
    std::vector<uint64_t> nodes(found.begin(), found.end());
    std::ranges::stable_sort(nodes, natural_less, [&](uint64_t guid) -> const std::string & {
        return entries_.at(guid).name;
    });
    return nodes;
}

bool Directory::are_one_host(const std::vector<uint64_t> &nodes) const
{
    std::set<std::string> hosts, names;
    for (const uint64_t guid : nodes) {
        const Entry &entry = entries_.at(guid);
        if (entry.is_switch || !names.insert(entry.name).second)
            return false;
        hosts.insert(folded(host_name(entry.name, false)));
    }
    return hosts.size() == 1;
}

uint64_t Directory::find_one(std::string_view text) const
{
    const std::vector<uint64_t> nodes = find(text);
    if (nodes.empty())
        throw std::runtime_error(fmt::format(
            "no node of the subnet has the name or GUID '{}'; 'udlink sweep --format csv' lists "
            "them",
            text));
    if (nodes.size() > 1 && !are_one_host(nodes))
        throw std::runtime_error(ambiguity(text, nodes) + "; give a whole description or a GUID");
    return nodes.front();
}

std::string Directory::ambiguity(std::string_view text, const std::vector<uint64_t> &nodes) const
{
    constexpr size_t most_shown = 3;
    std::string choices;
    for (size_t i = 0; i < std::min(nodes.size(), most_shown); i++)
        choices +=
            fmt::format("{}\"{}\" ({:#018x})", i ? ", " : "", entries_.at(nodes[i]).name, nodes[i]);
    return fmt::format("'{}' is ambiguous: it fits {} nodes, {}{}", text, nodes.size(), choices,
                       nodes.size() > most_shown ? " and more" : "");
}

} // namespace udlink::tool
