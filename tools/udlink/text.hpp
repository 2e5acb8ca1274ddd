// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Text from users or from the fabric, made safe for each kind of output.
#pragma once

#include <string>
#include <string_view>

namespace udlink::tool {

// Valid UTF-8 on one line, for terminals and JSON strings. Bytes that are invalid, that control
// a terminal or that reorder text become \xNN.
[[nodiscard]] std::string printable(std::string_view text);

// The same, in double quotes, with " and \ escaped: a Prometheus label's value or a DOT string.
[[nodiscard]] std::string quoted_text(std::string_view text);

} // namespace udlink::tool
