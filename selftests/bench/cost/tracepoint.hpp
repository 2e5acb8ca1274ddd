// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

enum class Scope { this_thread, whole_system };

// Counts the hits of kernel tracepoints.
class Tracepoints {
public:
    // A name is a folder of tracefs's events/, and the filter is in its language.
    Tracepoints(Scope scope, const std::vector<std::string> &names, const std::string &filter = "");
    ~Tracepoints();
    Tracepoints(const Tracepoints &) = delete;
    Tracepoints &operator=(const Tracepoints &) = delete;

    // For this thread it is one system call.
    [[nodiscard]] std::uint64_t hits() const;

private:
    std::vector<int> events_;
};

// A filter that keeps the allocations which a loaded module's own code asks for.
[[nodiscard]] std::string called_from_module(const std::string &module);

} // namespace bench
