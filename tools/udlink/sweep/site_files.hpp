// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Parsers of the files that an operator writes. They take a file's bytes and do no I/O.
// A bad line throws std::runtime_error, which names it by its number.
#pragma once

#include "fabric.hpp"

namespace udlink::tool::sweep {

using NameMap = std::map<Guid, std::string>;

// Lines of: GUID "name"
[[nodiscard]] NameMap parse_name_map(std::string_view file);

struct Thresholds {
    // The most that each counter may show. Errors start at 0; the others are not judged.
    std::array<std::optional<uint64_t>, counter_count> limits;

    Thresholds();
    [[nodiscard]] CounterSet exceeded_by(const Counters &counters) const;
};

// Lines of: CounterName=number
[[nodiscard]] Thresholds parse_thresholds(std::string_view file);

struct MKeys {
    std::map<Guid, uint64_t> of_port;
    uint64_t common = 0; // for other ports, and for those whose GUID is not yet known

    [[nodiscard]] uint64_t key_for(Guid port) const;
};

// One key, lines of "port-GUID key" as in OpenSM's guid2mkey, or both. Errors show no key.
[[nodiscard]] MKeys parse_m_keys(std::string_view file);

// Hexadecimal after 0x, or as 16 bare digits with or without colons.
[[nodiscard]] std::optional<Guid> parse_guid(std::string_view word);

} // namespace udlink::tool::sweep
