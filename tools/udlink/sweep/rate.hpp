// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Link widths and speeds.
#pragma once

#include <cstdint>
#include <string>

namespace udlink::tool::sweep {

// Sets of widths and of speeds. In both, a higher bit is better, unlike in PortInfo.
struct Rate {
    enum Width : uint8_t { x1 = 1, x2 = 2, x4 = 4, x8 = 8, x12 = 16 };
    enum Speed : uint8_t {
        sdr = 1,
        ddr = 2,
        qdr = 4,
        fdr10 = 8,
        fdr = 16,
        edr = 32,
        hdr = 64,
        ndr = 128
    };
    static constexpr uint8_t extended_speeds = fdr | edr | hdr | ndr;

    uint8_t widths = 0;
    uint8_t speeds = 0;

    // These describe the best of each set, and are 0 or "unknown" for an empty one.
    [[nodiscard]] unsigned lanes() const;
    [[nodiscard]] std::string speed_name() const;
    [[nodiscard]] double bytes_per_second() const;
    [[nodiscard]] std::string text() const;

    // Whether the width or the speed is known to be less than the other's.
    [[nodiscard]] bool is_below(const Rate &other) const;
    [[nodiscard]] Rate shared_with(const Rate &other) const;
};

} // namespace udlink::tool::sweep
