// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the libFuzzer targets check, beyond what the sanitizers do.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

inline void require(bool holds, const char *claim)
{
    if (holds)
        return;
    std::fprintf(stderr, "not true: %s\n", claim);
    std::abort();
}
