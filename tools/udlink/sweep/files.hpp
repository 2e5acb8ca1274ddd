// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Reading the operator's files and writing the report. Both throw std::runtime_error.
#pragma once

#include <string>
#include <string_view>

namespace udlink::tool::sweep {

[[nodiscard]] std::string read_file(const std::string &path);

// Readers see the old contents or the new, never a part. A device or a pipe is written to.
void replace_file(const std::string &path, std::string_view contents);

} // namespace udlink::tool::sweep
