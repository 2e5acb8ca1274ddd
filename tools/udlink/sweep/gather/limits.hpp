// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

namespace udlink::tool::sweep {

struct Limits {
    double timeout = 1; // seconds, for each try
    unsigned tries = 3;
    unsigned smp_window = 16; // small, since VL15 has no flow control
    unsigned counter_window = 128;
    unsigned node_window = 4;
};

} // namespace udlink::tool::sweep
