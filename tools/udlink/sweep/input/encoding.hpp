// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <string>
#include <string_view>

namespace udlink::tool::sweep {

// A file as UTF-8 with no byte order mark. It may also be UTF-16 with one, or Windows-1252.
[[nodiscard]] std::string to_utf8(std::string_view file);

} // namespace udlink::tool::sweep
