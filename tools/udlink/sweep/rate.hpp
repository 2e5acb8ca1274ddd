// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Link widths and speeds.
#pragma once

#include <cstdint>
#include <string>

namespace udlink::tool::sweep {

// Sets of widths and of speeds. In both, a higher bit is better, unlike in PortInfo.
struct Rate {
    enum Width : uint8_t { x1 = 1, x2 = 2, x4 = 4, x8 = 8, x12 = 16 };
    enum Speed : uint16_t {
        sdr = 1,
        ddr = 2,
        qdr = 4,
        fdr10 = 8,
        fdr = 16,
        edr = 32,
        hdr = 64,
        ndr = 128,
        xdr = 256
    };

    uint8_t widths = 0;
    uint16_t speeds = 0;

    // One width and one speed, as lanes() and speed_name() give them. What is unknown stays empty.
    [[nodiscard]] static Rate of(unsigned lanes, std::string_view speed_name);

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
