// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Counting instructions, in a guest that has cost/plugin.cpp.
#pragma once

#include <string_view>

namespace bench {

// In the shared folder: a line for each page, with its address and its count.
inline constexpr const char *counts_file = "/instructions";
// The bytes of mark()'s no-op, which no compiler emits.
inline constexpr std::string_view mark_code = "\x0f\x1f\x84\x3f"
                                              "udlk";

inline void mark()
{
    asm volatile("nopl 0x6b6c6475(%%rdi,%%rdi,1)" ::: "memory");
}

struct Instructions {
    double own = 0; // in udlink.ko and in user space: what a real adapter would leave
    double total = 0;
};

// Whether this boot counts them.
[[nodiscard]] bool counts_instructions();
// What the whole guest executed between the last two marks, for each of so many operations.
[[nodiscard]] Instructions read_instructions(double operations);

} // namespace bench
