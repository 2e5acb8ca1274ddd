// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "domain.hpp"
#include "sources.hpp"

namespace udlink::fabric {

// Counts completions as they are reaped, which reading it or waiting for it does.
class Counter : public Object<fid_cntr> {
public:
    Counter(Domain &domain, const fi_cntr_attr &attr, void *context);

    static bool is_one(const ::fid *handle);
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

    void count(bool failed) { failed ? add_errors(1) : add(1); }

    uint64_t read();
    uint64_t read_errors();
    int add(uint64_t value);
    int add_errors(uint64_t value);
    int set(uint64_t value);
    int set_errors(uint64_t value);
    int wait(uint64_t threshold, int timeout_ms);
    int try_wait();
    int control(int command, void *argument) { return sources.control(command, argument); }

    Sources sources;

private:
    void reap();
    int announce();

    Use<Domain> domain_;
    std::atomic<uint64_t> successes_ = 0;
    std::atomic<uint64_t> errors_ = 0;
};

} // namespace udlink::fabric
