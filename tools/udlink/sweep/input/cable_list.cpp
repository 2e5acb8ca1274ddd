// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A plan as a spreadsheet holds it, with a row for each cable.
//
// Only rows that cannot be a cable are passed over. Should one have been meant as a cable after
// all, the sweep reports that cable as unplanned.
#include "names.hpp"
#include "plan_files.hpp"
#include "sweep/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace udlink::tool::sweep {
namespace {

constexpr size_t nowhere = SIZE_MAX;
constexpr const char *digits = "0123456789";

using Words = std::initializer_list<std::string_view>;

struct Columns {
    struct Side {
        size_t name = nowhere;
        size_t port = nowhere;
        size_t guid = nowhere;
    };

    std::array<Side, 2> sides;
    size_t rate = nowhere;
    const Row *header = nullptr;
};

struct PortCell {
    uint8_t number = 0;  // 0: any
    std::string adapter; // such as mlx5_0, which follows the host's name in a description
};

bool starts_with_any(std::string_view text, Words words)
{
    return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

bool mentions(std::string_view text, Words words)
{
    return std::ranges::any_of(words, [&](auto word) { return text.find(word) != text.npos; });
}

// "5", "05", "5.0", "P5", "port 5" or "[5]"; or "mlx5_0", "HCA-1" or "mlx5_0/2".
std::optional<PortCell> parse_port(std::string_view cell)
{
    std::string text = folded(cell);
    PortCell port;

    std::erase_if(text, [](char letter) { return mentions({&letter, 1}, {" ", "[", "]", "#"}); });
    if (starts_with_any(text, {"mlx4_", "mlx5_", "hca-", "ibp", "hfi1_", "qib"})) {
        const size_t end = text.find_first_of("/:");

        port.adapter = text.substr(0, end);
        if (end == text.npos)
            return port;
        text.erase(0, end + 1);
    }

    const size_t start = text.starts_with("port") ? 4 : text.starts_with('p');
    const char *const end = text.data() + text.size();
    const std::string_view rest(std::from_chars(text.data() + start, end, port.number).ptr, end);
    const bool whole = rest.empty() || (starts_with_any(rest, {".0", ",0"}) &&
                                        rest.find_first_not_of('0', 1) == rest.npos);
    return port.number && whole ? std::optional(port) : std::nullopt;
}

bool is_name(std::string_view cell)
{
    return !cell.empty() && (cell.find_first_not_of(digits) != cell.npos || parse_guid(cell));
}

bool is_comment(const Row &row)
{
    return row.cell(0).starts_with('#');
}

std::vector<size_t> columns_where(const Row &row, const auto &fits)
{
    std::vector<size_t> found;

    for (size_t column = 0; column < row.cells.size(); ++column)
        if (fits(folded(row.cells[column])))
            found.push_back(column);
    return found;
}

// The columns that head a name: the plainest kind of heading of which there are two.
std::vector<size_t> name_columns(const Row &row, const std::vector<size_t> &ports)
{
    const Words plain = {"name"};
    const Words things = {"name", "node", "host", "switch", "device", "system", "server"};
    const Words ends = {"name", "node",   "host", "switch", "device", "system", "server", "from",
                        "to",   "source", "dest", "src",    "dst",    "peer",   "end"};

    for (const Words words : {plain, things, ends}) {
        std::vector<size_t> found = columns_where(row, [&](const std::string &title) {
            return mentions(title, words) &&
                   !mentions(title, {"port", "guid", "lid", "rack", "type", "cable", "vendor"});
        });
        if (found.size() == 2)
            return found;
    }
    return {ports[0] - 1, ports[1] - 1};
}

std::optional<Columns> columns_by_header(const Row &row)
{
    const std::vector<size_t> ports = columns_where(row, [](const std::string &title) {
        return mentions(title, {"port", "interface"}) &&
               !mentions(title, {"guid", "type", "speed", "report", "export", "support"});
    });
    // A title may speak of ports too, and a cable's may be "Port 1" and "Port 2".
    if (ports.size() != 2 || columns_where(row, is_name).size() < 4 ||
        (parse_port(row.cell(ports[0])) && parse_port(row.cell(ports[1]))))
        return std::nullopt;

    const std::vector<size_t> names = name_columns(row, ports);
    const std::vector<size_t> guids =
        columns_where(row, [](const std::string &title) { return mentions(title, {"guid"}); });
    const std::vector<size_t> rates = columns_where(row, [](const std::string &title) {
        return mentions(title, {"speed", "rate"}) && !mentions(title, {"generate"});
    });
    Columns columns{{}, rates.empty() ? nowhere : rates.front(), &row};

    for (size_t side = 0; side < 2; ++side)
        columns.sides[side] = {names[side], ports[side], guids.size() == 2 ? guids[side] : nowhere};
    return columns;
}

// Where a name is followed by a port, in at least half as many rows as anywhere.
std::vector<size_t> pairs_in(const std::vector<Row> &rows)
{
    std::map<size_t, size_t> counts;
    std::vector<size_t> found;
    size_t most = 0;

    for (const Row &row : rows)
        for (size_t column = 0; column < row.cells.size() && !is_comment(row); ++column)
            if (is_name(row.cell(column)) && !parse_port(row.cell(column)) &&
                parse_port(row.cell(column + 1)))
                most = std::max(most, ++counts[column]);
    for (const auto &[column, count] : counts)
        if (2 * count >= most)
            found.push_back(column);
    return found;
}

std::optional<Columns> find_columns(const std::vector<Row> &rows)
{
    for (const Row &row : rows)
        if (const auto columns = columns_by_header(row))
            return columns;

    const std::vector<size_t> pairs = pairs_in(rows);
    if (pairs.size() > 2)
        throw std::runtime_error("more than two columns could be ports; add a header such as "
                                 "'name,port,peer name,peer port'");
    if (pairs.size() < 2)
        return std::nullopt;

    // With no header to say so, a fifth column is a rate only if it reads as one.
    Columns columns{{{{pairs[0], pairs[0] + 1}, {pairs[1], pairs[1] + 1}}}};
    if (std::ranges::any_of(rows, [&](const Row &row) {
            return is_name(row.cell(pairs[1] + 2)) && parse_rate(row.cell(pairs[1] + 2));
        }))
        columns.rate = pairs[1] + 2;
    return columns;
}

class CableReader {
public:
    explicit CableReader(const Columns &columns) : columns_(columns) {}

    Plan read(const std::vector<Row> &rows)
    {
        for (const Row &row : rows)
            if (is_cable(row))
                add(row);
        return std::move(plan_);
    }

private:
    [[nodiscard]] bool is_cable(const Row &row)
    {
        const auto &[a, b] = columns_.sides;
        const std::array ports{row.cell(a.port), row.cell(b.port)};

        // A heading, a total or a spare port has one end at most.
        if (is_comment(row) || std::ranges::any_of(columns_.sides, [&](const auto &side) {
                return row.cell(side.name).empty() && row.cell(side.port).empty();
            }))
            return false;
        if (parse_port(ports[0]) && parse_port(ports[1]))
            return true;
        // A header, which may come again on each page, or a title above it.
        const bool above = columns_.header ? &row <= columns_.header
                                           : plan_.cables.empty() && !parse_port(ports[0]) &&
                                                 !parse_port(ports[1]);
        if (above)
            headings_.emplace(ports[0], ports[1]);
        return !headings_.contains({ports[0], ports[1]});
    }

    PlannedEnd end_in(const Row &row, const Columns::Side &side)
    {
        const std::string_view cell = row.cell(side.port);
        const std::optional<PortCell> port = cell.empty() ? PortCell() : parse_port(cell);
        const Guid guid = parse_guid(row.cell(side.guid)).value_or(0);
        std::string name(row.cell(side.name));

        if (name.empty() && !guid)
            throw std::runtime_error(fmt::format(
                "line {}: port '{}' has no name beside it; give the name in every row, and merge "
                "no cells",
                row.line, cell));
        if (!port)
            throw std::runtime_error(fmt::format("line {}: '{}' is no port; give its number from 1 "
                                                 "to 255, as ibnetdiscover shows it",
                                                 row.line, cell));
        if (!port->adapter.empty())
            name += ' ' + port->adapter;

        const auto [known, added] =
            nodes_.emplace(guid ? guid_text(guid) : folded(name), plan_.nodes.size());
        if (added)
            plan_.nodes.push_back({name, guid});
        return {known->second, port->number};
    }

    void add(const Row &row)
    {
        const std::array ends{end_in(row, columns_.sides[0]), end_in(row, columns_.sides[1])};
        const std::string_view cell = row.cell(columns_.rate);
        const std::optional<PlannedRate> rate = cell.empty() ? PlannedRate() : parse_rate(cell);

        if (!rate)
            throw std::runtime_error(
                fmt::format("line {}: '{}' is no speed; write it like HDR, 4xHDR, HDR100 or 200G",
                            row.line, cell));
        // A list may give each cable from both of its ends.
        if (seen_.insert(std::minmax(ends[0], ends[1])).second || (!ends[0].port && !ends[1].port))
            plan_.cables.push_back({ends, *rate, row.line});
    }

    const Columns &columns_;
    Plan plan_;
    std::map<std::string, size_t> nodes_;
    std::set<std::pair<PlannedEnd, PlannedEnd>> seen_;
    std::set<std::pair<std::string_view, std::string_view>> headings_;
};

size_t count_cables(const std::vector<Row> &rows, const Columns &columns)
{
    return std::ranges::count_if(rows, [&](const Row &row) {
        return parse_port(row.cell(columns.sides[0].port)) ||
               parse_port(row.cell(columns.sides[1].port));
    });
}

} // namespace

Plan parse_cable_list(std::string_view text)
{
    std::vector<Row> best;
    std::optional<Columns> best_columns;

    for (const char separator : {',', ';', '\t', '|', ' '}) {
        if (text.find(separator) == text.npos || (separator == ' ' && best_columns))
            continue;

        std::vector<Row> rows = read_table(text, separator);
        const std::optional<Columns> columns = find_columns(rows);
        const size_t most = best_columns ? count_cables(best, *best_columns) : 0;

        if (columns && count_cables(rows, *columns) > most) {
            best = std::move(rows);
            best_columns = columns;
        }
    }

    Plan plan = best_columns ? CableReader(*best_columns).read(best) : Plan();
    if (plan.cables.empty())
        throw std::runtime_error(
            "it has no cables; give a row of name, port, name, port for each (under a header, if "
            "a host's port is left empty), or the output of ibnetdiscover or of 'udlink sweep "
            "--json'");
    return plan;
}

} // namespace udlink::tool::sweep
