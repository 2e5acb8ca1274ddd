// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The file in which a sweep leaves what the next must know. Its functions throw std::runtime_error.
#pragma once

#include "report.hpp"

namespace udlink::tool::sweep {

// It is locked while this lives, so that a sweep does not write over what the operator accepts.
class StateFile {
public:
    explicit StateFile(std::string path);
    StateFile(const StateFile &) = delete;
    ~StateFile();

    // Nothing if there is no file yet.
    [[nodiscard]] std::optional<Survey> read() const;
    void write(const Report &report) const;

private:
    std::string path_;
    int folder_; // holds the lock, since the file itself is replaced
};

} // namespace udlink::tool::sweep
