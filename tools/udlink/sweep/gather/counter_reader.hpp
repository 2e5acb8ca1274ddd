// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Reads each agent's counters by LID, on the service level of the path to it.
#pragma once

#include "inquiry.hpp"

namespace udlink::tool::sweep {

class CounterReader {
public:
    explicit CounterReader(Inquiry &inquiry) : inquiry_(inquiry) {}

    // The agent has a LID, and it is known whether its port 0 has counters.
    void add(Agent &agent);
    // Agents wait for this: by now it is known whether there is an administrator to ask for paths.
    void start();
    // Notes in the subnet what could be read only in part.
    void note_gaps() const;

private:
    struct Reading {
        Agent &agent;
        Destination to;
        CounterPlan plan{};
        bool plan_is_presumed = false;
    };
    using Handler = void (CounterReader::*)(Reading &, uint8_t port, const Answer &);

    void find_path(Reading &reading);
    void ask(Reading &reading, Attribute attribute, uint8_t port, Handler handler,
             unsigned redirections = 0);
    void on_class_port_info(Reading &reading, uint8_t port, const Answer &answer);
    template <bool wide>
    void read(Reading &reading);
    template <bool wide>
    void read_each_port(Reading &reading);
    template <bool wide>
    void on_sums(Reading &reading, uint8_t, const Answer &answer);
    template <bool wide>
    void on_counters(Reading &reading, uint8_t port, const Answer &answer);

    Inquiry &inquiry_;
    std::deque<Reading> readings_;
    bool started_ = false;
    std::set<End> without_traffic_;
};

} // namespace udlink::tool::sweep
