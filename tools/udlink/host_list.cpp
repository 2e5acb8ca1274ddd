// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "host_list.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

namespace udlink::tool {
namespace {

using Names = std::vector<std::string>;

constexpr const char *digits = "0123456789";

std::optional<uint32_t> number_in(std::string_view text)
{
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

void check_length(size_t names)
{
    if (names > longest_host_list)
        throw std::runtime_error(
            fmt::format("there are more than {} targets; give fewer", longest_host_list));
}

[[noreturn]] void refuse(std::string_view list)
{
    throw std::runtime_error(
        fmt::format("'{:.80}' is no host list; write it like node[001-512,600]", list));
}

// At the commas outside brackets.
Names split_list(std::string_view list)
{
    Names parts(1);
    bool inside = false;
    for (size_t i = 0; i < list.size(); i++) {
        inside = list[i] == '[' || (inside && list[i] != ']');
        if (list[i] != ',' || inside) {
            parts.back() += list[i];
            continue;
        }
        const size_t next = list.find_first_of(",=", i + 1);
        if (next != list.npos && list[next] == '=')
            parts.back() += ',';
        else
            parts.emplace_back();
    }
    return parts;
}

// What stands between two brackets.
Names expand_ranges(std::string_view ranges, std::string_view list)
{
    Names numbers;
    for (const std::string &range : split_list(ranges)) {
        const size_t dash = range.find('-');
        const std::string from = range.substr(0, dash);
        const auto first = number_in(from);
        const auto last = dash == range.npos ? first : number_in(range.substr(dash + 1));
        if (!first || !last || *last < *first)
            refuse(list);
        check_length(numbers.size() + (*last - *first) + 1);
        for (uint64_t number = *first; number <= *last; number++)
            numbers.push_back(fmt::format("{:0{}}", number, from.size()));
    }
    return numbers;
}

Names expand_pattern(std::string_view pattern)
{
    Names names(1);
    for (std::string_view rest = pattern; !rest.empty();) {
        const size_t open = rest.find('['), close = rest.find(']');
        if (close < open || (open != rest.npos && close == rest.npos))
            refuse(pattern);
        const Names endings = open == rest.npos
                                  ? Names(1)
                                  : expand_ranges(rest.substr(open + 1, close - open - 1), pattern);
        check_length(names.size() * endings.size());
        Names longer;
        for (const std::string &name : names)
            for (const std::string &ending : endings)
                longer.push_back(fmt::format("{}{}{}", name, rest.substr(0, open), ending));
        names = std::move(longer);
        rest.remove_prefix(open == rest.npos ? rest.size() : close + 1);
    }
    return names;
}

// A name, parted before the digits that end it.
struct Numbered {
    std::string_view stem;
    std::string_view ending;
    std::optional<uint32_t> number;

    explicit Numbered(std::string_view name)
        : stem(name.substr(0, name.find_last_not_of(digits) + 1)), ending(name.substr(stem.size())),
          number(number_in(ending))
    {
    }
};

} // namespace

Names expand_host_lists(const Names &lists)
{
    Names names;
    std::set<std::string> seen;
    for (const std::string &list : lists)
        for (const std::string &pattern : split_list(list))
            for (std::string &name : expand_pattern(pattern)) {
                if (!name.empty() && seen.insert(name).second)
                    names.push_back(std::move(name));
                check_length(names.size());
            }
    return names;
}

std::string to_host_list(Names names)
{
    std::ranges::sort(names, natural_less);
    const std::vector<Numbered> parted(names.begin(), names.end());
    std::string list;
    for (size_t first = 0, end; first < names.size(); first = end) {
        std::string ranges;
        const auto belongs = [&](size_t i) {
            return i < names.size() && parted[i].number && parted[i].stem == parted[first].stem;
        };
        for (end = first; belongs(end);) {
            const Numbered &from = parted[end++];
            uint64_t last = *from.number;
            while (belongs(end) &&
                   parted[end].ending == fmt::format("{:0{}}", last + 1, from.ending.size()))
                last++, end++;
            ranges += fmt::format("{}{}", ranges.empty() ? "" : ",", from.ending);
            if (last != *from.number)
                ranges += fmt::format("-{}", parted[end - 1].ending);
        }
        end = std::max(end, first + 1);
        list += first ? "," : "";
        list += end == first + 1 ? names[first] : fmt::format("{}[{}]", parted[first].stem, ranges);
    }
    return list;
}

bool natural_less(const std::string &a, const std::string &b) noexcept
{
    return strverscmp(a.c_str(), b.c_str()) < 0;
}

} // namespace udlink::tool
