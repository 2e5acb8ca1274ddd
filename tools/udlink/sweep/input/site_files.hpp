// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Parsers of the files that an operator writes. They take a file's bytes and do no I/O.
// A bad line throws std::runtime_error, which names it by its number.
#pragma once

#include "sweep/gather/keys.hpp"
#include "sweep/site.hpp"

namespace udlink::tool::sweep {

// Lines of: GUID "name"
[[nodiscard]] NameMap parse_name_map(std::string_view file);

// Lines of CounterName=number, CounterName=number/h or Mute=NODE:PORT. What ibqueryerrors passes
// over in silence is taken as it takes it, with a warning.
[[nodiscard]] Thresholds parse_thresholds(std::string_view file,
                                          std::vector<std::string> &warnings);

// NODE or NODE:PORT.
[[nodiscard]] Mute parse_mute(std::string_view text);

// One key, the lines of OpenSM's guid2mkey, those of its neighbors, or all three. Errors show no
// key.
[[nodiscard]] MKeys parse_m_keys(std::string_view file);

} // namespace udlink::tool::sweep
