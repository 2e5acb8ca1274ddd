// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

// Counts the hits of kernel tracepoints, on every processor.
class Tracepoints {
public:
    // A name is a folder of tracefs's events/, and the filter is in its language.
    explicit Tracepoints(const std::vector<std::string> &names, const std::string &filter = "");
    ~Tracepoints();
    Tracepoints(const Tracepoints &) = delete;
    Tracepoints &operator=(const Tracepoints &) = delete;

    // Makes reads() system calls itself.
    [[nodiscard]] std::uint64_t hits() const;
    [[nodiscard]] std::uint64_t reads() const { return events_.size(); }

private:
    std::vector<int> events_;
};

// A filter that keeps the allocations which a loaded module's own code asks for.
[[nodiscard]] std::string called_from_module(const std::string &module);

} // namespace bench
