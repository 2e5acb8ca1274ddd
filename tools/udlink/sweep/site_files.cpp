// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "site_files.hpp"

#include "../text.hpp"
#include "encoding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace udlink::tool::sweep {
namespace {

constexpr std::string_view blanks = " \t";
constexpr size_t guid_digits = 16;

struct BadLine : std::runtime_error {
    using std::runtime_error::runtime_error;
};

std::string_view trim(std::string_view text)
{
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view without_comment(std::string_view text)
{
    return trim(text.substr(0, text.find('#')));
}

// Cuts off and returns what comes before the first of the separators.
std::string_view take_until(std::string_view &text, std::string_view separators)
{
    const std::string_view head = text.substr(0, text.find_first_of(separators));

    text = trim(text.substr(head.size()));
    return trim(head);
}

std::string excerpt(std::string_view text)
{
    constexpr size_t longest = 60;

    return quoted_text(text.substr(0, longest));
}

// Undoes what editors and mail programs do to line ends, spaces and quotes.
std::string plain_text(std::string_view file)
{
    constexpr std::pair<std::string_view, std::string_view> substitutes[] = {
        {"\r\n", "\n"},   {"\r", "\n"},     {"\u00A0", " "},
        {"\u201C", "\""}, {"\u201D", "\""}, {"\x1a", ""},
    };
    const std::string text = to_utf8(file);
    std::string plain;

    for (std::string_view rest = text; !rest.empty();) {
        const auto *const found = std::ranges::find_if(
            substitutes, [&](const auto &pair) { return rest.starts_with(pair.first); });
        const bool same = found == std::end(substitutes);

        plain += same ? rest.substr(0, 1) : found->second;
        rest.remove_prefix(same ? 1 : found->first.size());
    }
    return plain;
}

template <typename Parse>
void for_each_line(std::string_view file, Parse parse)
{
    const std::string text = plain_text(file);

    for (size_t start = 0, number = 1; start < text.size(); ++number) {
        const size_t end = std::min(text.find('\n', start), text.size());
        const std::string_view line = trim(std::string_view(text).substr(start, end - start));

        start = end + 1;
        try {
            if (!without_comment(line).empty())
                parse(line);
        } catch (const BadLine &error) {
            throw std::runtime_error(fmt::format("line {}: {}", number, error.what()));
        }
    }
}

std::optional<uint64_t> parse_digits(std::string_view digits, int base)
{
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);

    if (error != std::errc() || end != digits.end())
        return std::nullopt;
    return value;
}

bool has_hex_prefix(std::string_view word)
{
    return word.starts_with("0x") || word.starts_with("0X");
}

std::optional<uint64_t> parse_number(std::string_view word)
{
    return has_hex_prefix(word) ? parse_digits(word.substr(2), 16) : parse_digits(word, 10);
}

std::string_view parse_name(std::string_view text)
{
    if (!text.starts_with('"'))
        return without_comment(text);

    // The closing quote is the first with only a comment after it, so a name may hold others.
    for (size_t end = text.find('"', 1); end != text.npos; end = text.find('"', end + 1)) {
        const size_t next = text.find_first_not_of(blanks, end + 1);

        if (next == text.npos || text[next] == '#')
            return text.substr(1, end - 1);
    }
    throw BadLine("the name must end with a quote, and only a comment may follow");
}

size_t find_counter(std::string_view name)
{
    const auto same_letter = [](unsigned char a, unsigned char b) {
        return std::tolower(a) == std::tolower(b);
    };
    std::string known;

    for (size_t i = 0; i < counter_count; ++i) {
        if (counter_kinds[i].is_traffic())
            continue;
        if (std::ranges::equal(name, counter_kinds[i].name(), same_letter))
            return i;
        known += fmt::format(" {}", counter_kinds[i].name());
    }
    throw BadLine(fmt::format("{} is not one of the error counters:{}", excerpt(name), known));
}

uint64_t parse_key(std::string_view word)
{
    // Bare digits with a leading zero could be meant in any of three bases.
    const bool ambiguous = word.size() > 1 && word.starts_with('0') && !has_hex_prefix(word);
    const std::optional<uint64_t> key = parse_number(word);

    if (!key || ambiguous)
        throw BadLine("expected a 64-bit key such as 0x1234, alone or after a port's GUID");
    return *key;
}

uint64_t commonest_key(const std::map<Guid, uint64_t> &keys)
{
    std::map<uint64_t, size_t> uses;

    for (const auto &[port, key] : keys)
        ++uses[key];
    return std::ranges::max_element(uses, {}, [](const auto &use) { return use.second; })->first;
}

} // namespace

std::optional<Guid> parse_guid(std::string_view word)
{
    if (has_hex_prefix(word))
        return parse_number(word);

    std::string digits(word);
    std::erase(digits, ':');
    return digits.size() == guid_digits ? parse_digits(digits, 16) : std::nullopt;
}

NameMap parse_name_map(std::string_view file)
{
    NameMap names;

    for_each_line(file, [&](std::string_view line) {
        const std::string_view word = take_until(line, " \t\"");
        const std::optional<Guid> guid = parse_guid(word);
        if (!guid)
            throw BadLine(
                fmt::format("{} is not a GUID such as 0x0002c90300a1b2c3", excerpt(word)));

        const std::string_view name = parse_name(line);
        if (name.empty())
            throw BadLine("a name must follow the GUID");
        // As in infiniband-diags, the first line for a GUID counts.
        names.emplace(*guid, printable(name));
    });
    return names;
}

Thresholds::Thresholds()
{
    for (size_t i = 0; i < counter_count; ++i)
        if (counter_kinds[i].measures == Measures::errors)
            limits[i] = 0;
}

CounterSet Thresholds::exceeded_by(const Counters &counters) const
{
    CounterSet exceeded;

    // A saturated counter may stand for any number.
    for (size_t i = 0; i < counter_count; ++i)
        if (const std::optional<uint64_t> &limit = limits[i])
            exceeded[i] = counters.values[i] > *limit || counters.saturated[i];
    return exceeded;
}

Thresholds parse_thresholds(std::string_view file)
{
    Thresholds thresholds;

    for_each_line(file, [&](std::string_view line) {
        const std::string_view name = take_until(line, "=");
        if (line.empty())
            throw BadLine("expected a line such as SymbolErrorCounter=10");

        const size_t counter = find_counter(name);
        const std::string_view word = without_comment(line.substr(1));
        thresholds.limits[counter] = parse_number(word);
        if (!thresholds.limits[counter])
            throw BadLine(fmt::format("{} is not a whole number such as 1000", excerpt(word)));
    });
    return thresholds;
}

uint64_t MKeys::key_for(Guid port) const
{
    const auto found = of_port.find(port);

    return found == of_port.end() ? common : found->second;
}

MKeys parse_m_keys(std::string_view file)
{
    std::optional<uint64_t> common;
    MKeys keys;

    for_each_line(file, [&](std::string_view line) {
        line = without_comment(line);
        const std::string_view first = take_until(line, blanks);

        if (line.empty()) {
            const uint64_t key = parse_key(first);
            if (common.value_or(key) != key)
                throw BadLine("only one key may stand without a GUID");
            common = key;
        } else if (const std::optional<Guid> port = parse_guid(first)) {
            keys.of_port[*port] = parse_key(line);
        } else {
            throw BadLine("expected a port's GUID such as 0x0002c90300a1b2c3 before the key");
        }
    });
    if (!common && keys.of_port.empty())
        throw std::runtime_error("it holds no key");
    keys.common = common ? *common : commonest_key(keys.of_port);
    return keys;
}

} // namespace udlink::tool::sweep
