// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Reading the operator's files and writing the report. All throw std::runtime_error.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace udlink::tool::sweep {

[[nodiscard]] std::string read_file(const std::string &path);

// What parse() makes of the file's bytes. Its errors get the path in front.
template <typename Parse>
[[nodiscard]] auto load(const std::string &path, Parse parse)
{
    const std::string contents = read_file(path);

    try {
        return parse(contents);
    } catch (const std::runtime_error &error) {
        throw std::runtime_error(path + ": " + error.what());
    }
}

// Readers see the old contents or the new, never a part. A device or a pipe is written to.
void replace_file(const std::string &path, std::string_view contents);

} // namespace udlink::tool::sweep
