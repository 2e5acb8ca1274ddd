// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Lists of names as Slurm and pdsh write them: node[001-512,600],login[1-2].
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace udlink::tool {

inline constexpr size_t longest_host_list = 100000;

// In order, each name once. A comma that brings a field of an address, as in ",qpn=7", parts
// nothing. Throws std::runtime_error.
[[nodiscard]] std::vector<std::string> expand_host_lists(const std::vector<std::string> &lists);

[[nodiscard]] std::string to_host_list(std::vector<std::string> names);

// The order in which node9 comes before node10.
[[nodiscard]] bool natural_less(const std::string &a, const std::string &b) noexcept;

} // namespace udlink::tool
