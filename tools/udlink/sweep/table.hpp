// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Rows of cells, as spreadsheets save and open them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace udlink::tool::sweep {

struct Row {
    size_t line = 0; // where it ends
    std::vector<std::string> cells;

    // Empty past the last.
    [[nodiscard]] std::string_view cell(size_t column) const
    {
        return column < cells.size() ? cells[column] : std::string_view();
    }
};

// Cells come printable, and without blanks around them. A space as the separator stands for any
// run of blanks.
[[nodiscard]] std::vector<Row> read_table(std::string_view text, char separator);

// One line. What a spreadsheet would run as a formula gets an apostrophe, which read_table() drops.
[[nodiscard]] std::string table_row(const std::vector<std::string> &cells);

} // namespace udlink::tool::sweep
