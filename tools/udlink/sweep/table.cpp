// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "table.hpp"

#include "text.hpp"

#include <csv.h>

#include <memory>
#include <new>

namespace udlink::tool::sweep {
namespace {

// Where semicolons part the cells, a spreadsheet begins a new one after each, in quotes or not.
bool begins_formula(std::string_view cell, size_t at, std::string_view rest)
{
    const size_t first = rest.find_first_not_of(" \"");

    return (!at || cell[at - 1] == ';') && first != rest.npos &&
           std::string_view("=+-@").find(rest[first]) != rest.npos;
}

std::string tidied(std::string_view cell)
{
    std::string text;

    for (size_t at = 0; at < cell.size(); ++at) {
        if (cell.substr(at).starts_with("\u00a0"))
            text += ' ', ++at;
        else if (cell[at] == '\n' || cell[at] == '\r' || cell[at] == '\t')
            text += ' ';
        else if (cell[at] != '\'' || !begins_formula(cell, at, cell.substr(at + 1)))
            text += cell[at];
    }
    text.erase(text.find_last_not_of(' ') + 1);
    return printable(text.erase(0, text.find_first_not_of(' ')));
}

struct Reading {
    bool by_blanks;
    std::vector<Row> rows{1};
    size_t line = 1;
};

void take_cell(void *bytes, size_t size, void *context)
{
    auto &reading = *static_cast<Reading *>(context);

    if (size || !reading.by_blanks)
        reading.rows.back().cells.push_back(tidied({static_cast<char *>(bytes), size}));
}

void end_row(int, void *context)
{
    auto &reading = *static_cast<Reading *>(context);

    reading.rows.back().line = reading.line;
    reading.rows.emplace_back();
}

} // namespace

std::vector<Row> read_table(std::string_view text, char separator)
{
    Reading reading{separator == ' '};
    csv_parser parser;

    csv_init(&parser, 0);
    const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
    csv_set_delim(&parser, separator);

    // Line by line, since the library does not count them.
    for (; !text.empty(); ++reading.line) {
        size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;

        length += text.substr(length - 1).starts_with("\r\n");
        std::string line(text.substr(0, length));
        for (char &letter : line)
            letter = reading.by_blanks && letter == '\t' ? ' ' : letter;
        if (csv_parse(&parser, line.data(), length, take_cell, end_row, &reading) != length)
            throw std::bad_alloc();
        text.remove_prefix(length);
    }
    --reading.line;
    csv_fini(&parser, take_cell, end_row, &reading);
    reading.rows.pop_back();
    return std::move(reading.rows);
}

std::string table_row(const std::vector<std::string> &cells)
{
    std::string row;

    for (const std::string &cell : cells) {
        std::string safe;

        for (size_t at = 0; at < cell.size(); ++at) {
            if (begins_formula(cell, at, std::string_view(cell).substr(at)))
                safe += '\'';
            safe += cell[at];
        }

        std::string quoted(csv_write(nullptr, 0, safe.data(), safe.size()), '\0');
        csv_write(quoted.data(), quoted.size(), safe.data(), safe.size());
        row += &cell == cells.data() ? "" : ",";
        row += safe.find_first_of(",;\"") == safe.npos ? safe : quoted;
    }
    return row + '\n';
}

} // namespace udlink::tool::sweep
