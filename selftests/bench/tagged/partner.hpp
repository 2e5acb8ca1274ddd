// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <string>

namespace bench {

// The benchmark's other process: a child on one node, or the same program on node 2.
// A socket between them carries the addresses, and its end ends both.
class Partner {
public:
    Partner();

    // The leader measures, and the other answers until the leader has gone.
    [[nodiscard]] bool leads() const { return leads_; }
    [[nodiscard]] std::string exchange(const std::string &address) const;
    void exit_with_it() const;

private:
    int socket_ = -1;
    bool leads_ = false;
};

} // namespace bench
