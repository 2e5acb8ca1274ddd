// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Decides which query goes next, within the limits that protect the fabric.
#pragma once

#include "limits.hpp"
#include "transport.hpp"

#include <deque>
#include <functional>
#include <list>

namespace udlink::tool::sweep {

struct Answer {
    const Mad *mad = nullptr; // the reply, if it is a good one
    Failure failure;          // otherwise
    bool retried = false;     // the first try was lost
    uint16_t status = 0;      // of a refusal
    const Mad *redirection = nullptr;
};

class Scheduler {
public:
    struct Job {
        Query query;
        End agent;           // whose limit it counts against
        bool beyond = false; // that agent only passes it on
        std::function<void(const Answer &)> done;
        unsigned busy_replies = 0;
    };

    Scheduler(Transport &transport, const Limits &limits);

    // The job's callback runs once, from step(), and may add more.
    void add(Job job);
    // Sends what the limits allow and handles what comes back. False once all is done.
    [[nodiscard]] bool step();

    [[nodiscard]] uint64_t sent() const { return next_id_; }
    [[nodiscard]] size_t unfinished() const { return unfinished_; }

private:
    struct Target {
        std::list<Job> waiting;
        unsigned in_flight = 0;
        bool has_turn = false;
        uint64_t answers = 0;
    };

    // SMPs, queries for paths, or those for counters. Its targets take turns.
    struct Lane {
        unsigned in_flight = 0;
        std::map<End, Target> targets;
        std::deque<Target *> turns;
    };

    struct Flight {
        Job job;
        Lane *lane;
        Target *target;
        Clock::time_point sent_at;
        uint64_t answers_before;
    };

    void offer_turn(Lane &lane, Target &target) const;
    void fill(Lane &lane, unsigned window);
    void release(const Flight &flight, bool finished, bool overdue) const;
    [[nodiscard]] Clock::duration release_overdue();
    void enqueue(Job job);
    [[nodiscard]] Clock::duration wake_resting();
    void note_latency(Clock::duration latency);
    void complete(const Reply &reply);
    void finish(const Job &job, const Answer &answer);
    void abandon(Target &target, const Answer &answer);

    Transport &transport_;
    Limits limits_;
    Lane smps_;
    Lane paths_;
    Lane counters_;
    std::map<uint64_t, Flight> flights_;
    std::multimap<Clock::time_point, Job> resting_; // their agents were busy
    std::vector<Reply> replies_;
    uint64_t next_id_ = 0;
    uint64_t first_timely_id_ = 0; // earlier flights are overdue
    size_t unfinished_ = 0;
    Clock::duration usual_latency_{};
};

} // namespace udlink::tool::sweep
