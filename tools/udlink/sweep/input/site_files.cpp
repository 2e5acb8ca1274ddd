// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "site_files.hpp"

#include "encoding.hpp"
#include "names.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace udlink::tool::sweep {
namespace {

constexpr std::string_view blanks = " \t\v\f";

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
        {"\r\n", "\n"},   {"\r", "\n"}, {"\u00A0", " "}, {"\u201C", "\""},
        {"\u201D", "\""}, {"\x1a", ""}, {"\uFEFF", ""},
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
                parse(line, number);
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

// As C reads a number: in any of three bases, up to what does not belong to it, which is left.
std::optional<uint64_t> take_c_number(std::string_view &text)
{
    const std::string copy(text);
    char *end = nullptr;
    const uint64_t value = std::strtoull(copy.c_str(), &end, 0);

    text.remove_prefix(end - copy.c_str());
    return end == copy.c_str() ? std::nullopt : std::optional(value);
}

// Whatever follows the name is a remark.
std::string_view parse_name(std::string_view text)
{
    if (text.starts_with('"'))
        return text.substr(1, text.find('"', 1) - 1);
    return trim(text.substr(0, text.find_first_of("\"#")));
}

bool same_word(std::string_view a, std::string_view b)
{
    return std::ranges::equal(
        a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::optional<size_t> find_counter(std::string_view name)
{
    for (size_t i = 0; i < counter_count; ++i)
        if (!counter_kinds[i].is_traffic() && same_word(name, counter_kinds[i].name()))
            return i;
    return std::nullopt;
}

std::optional<RateLimit> parse_rate_limit(std::string_view text)
{
    constexpr std::pair<std::string_view, double> units[] = {
        {"s", 1},       {"sec", 1},  {"second", 1},  {"m", 60},    {"min", 60},
        {"minute", 60}, {"h", 3600}, {"hour", 3600}, {"d", 86400}, {"day", 86400},
    };
    const std::string_view number = take_until(text, "/");
    double count = -1;

    if (text.empty() || std::from_chars(number.begin(), number.end(), count).ptr != number.end() ||
        !(count >= 0 && count < UINT32_MAX))
        return std::nullopt;
    for (const auto &[unit, seconds] : units)
        if (same_word(trim(text.substr(1)), unit))
            return RateLimit{count, Seconds(seconds)};
    return std::nullopt;
}

// GUID:NUMBER
std::optional<std::pair<Guid, uint8_t>> parse_port(std::string_view word)
{
    const size_t colon = word.rfind(':');
    if (colon == word.npos)
        return std::nullopt;

    const std::optional<Guid> guid = parse_guid(word.substr(0, colon));
    const std::optional<uint64_t> number = parse_number(word.substr(colon + 1));
    if (!guid || !number || *number >= no_port)
        return std::nullopt;
    return std::pair(*guid, uint8_t(*number));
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

} // namespace

NameMap parse_name_map(std::string_view file)
{
    NameMap names;

    for_each_line(file, [&](std::string_view line, size_t) {
        const std::string_view word = take_until(line, " \t\v\f\"#");
        std::string_view rest = word;
        std::optional<Guid> guid = parse_guid(word);

        if (const std::optional<Guid> number = take_c_number(rest); !guid && rest.empty())
            guid = number;
        if (!guid)
            throw BadLine(
                fmt::format("{} is not a GUID such as 0x0002c90300a1b2c3", excerpt(word)));
        // As in infiniband-diags, the first line that gives a GUID a name counts.
        if (const std::string_view name = parse_name(line); !name.empty())
            names.emplace(*guid, printable(name));
    });
    return names;
}

Mute parse_mute(std::string_view text)
{
    const size_t colon = text.rfind(':');
    Mute mute;

    if (colon != text.npos && !parse_guid(text))
        if (const auto port = parse_digits(trim(text.substr(colon + 1)), 10);
            port && *port < no_port) {
            mute.port = *port;
            text = trim(text.substr(0, colon));
        }
    if (const std::optional<Guid> guid = parse_guid(text))
        mute.node = guid_text(*guid);
    else
        mute.node = printable(text.starts_with('"') ? parse_name(text) : text);
    return mute;
}

Thresholds parse_thresholds(std::string_view file, std::vector<std::string> &warnings)
{
    Thresholds thresholds;
    CounterSet has_total;

    for_each_line(file, [&](std::string_view line, size_t number) {
        const std::string_view name = take_until(line, "=");
        if (line.empty())
            throw BadLine("expected a line such as SymbolErrorCounter=10");

        const std::string_view value = without_comment(line.substr(1));
        const std::optional<size_t> counter = find_counter(name);
        if (same_word(name, "Mute")) {
            thresholds.mutes.push_back(parse_mute(value));
        } else if (!counter) {
            warnings.push_back(fmt::format("line {}: {} is no error counter, and is passed over",
                                           number, excerpt(name)));
        } else if (const std::optional<RateLimit> rate = parse_rate_limit(value)) {
            thresholds.rates[*counter] = rate;
            if (!has_total[*counter])
                thresholds.totals[*counter].reset();
        } else {
            std::string_view rest = value;
            const uint64_t total = take_c_number(rest).value_or(0);

            if (parse_number(value) != total)
                warnings.push_back(
                    fmt::format("line {}: {} is read as {}", number, excerpt(value), total));
            thresholds.totals[*counter] = total;
            has_total[*counter] = true;
        }
    });
    return thresholds;
}

MKeys parse_m_keys(std::string_view file)
{
    MKeys keys;

    for_each_line(file, [&](std::string_view line, size_t) {
        line = without_comment(line);
        const std::string_view first = take_until(line, blanks);
        const auto near = parse_port(first);
        const auto far = parse_port(line);

        if (line.empty()) {
            const uint64_t key = parse_key(first);
            if (keys.common.value_or(key) != key)
                throw BadLine("only one key may stand without a GUID");
            keys.common = key;
        } else if (near && far) {
            keys.neighbours[*near] = far->first;
        } else if (const std::optional<Guid> port = parse_guid(first)) {
            keys.of_port[*port] = parse_key(line);
        } else {
            throw BadLine("expected a port's GUID such as 0x0002c90300a1b2c3 before the key");
        }
    });
    return keys;
}

} // namespace udlink::tool::sweep
