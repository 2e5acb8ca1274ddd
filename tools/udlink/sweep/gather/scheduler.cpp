// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A query is overdue once it has waited a tenth of the timeout, and far longer than others have
// had to. It is in nobody's buffers by then, so it leaves its lane's window, and silent nodes wait
// side by side while the sweep goes on. It keeps its place at its own target, which may be slow.
#include "scheduler.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

namespace udlink::tool::sweep {
namespace {

constexpr unsigned overdue_fraction = 10;
// Where everything is slow the queries are queueing, and more of them would make it worse.
constexpr int overdue_latencies = 3;
constexpr int latency_smoothing = 8;
constexpr std::chrono::milliseconds longest_wait{100};
// With pauses that double, and together last as long as the tries for a silent agent.
constexpr unsigned busy_retries = 5;

Answer failed(const Query &query, int error, std::optional<uint16_t> status)
{
    const std::string_view name = name_of(query.attribute);
    Answer answer;

    answer.failure.silent = error == ETIMEDOUT;
    answer.failure.by_lid = !query.is_smp();
    answer.status = status.value_or(0);
    if (answer.failure.silent)
        answer.failure.reason = fmt::format("no answer to {}", name);
    else if (error)
        answer.failure.reason = fmt::format("{} was not sent: {}", name, std::strerror(error));
    else if (status == IB_MAD_STS_BUSY)
        answer.failure.reason = fmt::format("it stayed too busy for {}", name);
    else if (status)
        answer.failure.reason = fmt::format("{} was refused with status {:#06x}", name, *status);
    else
        answer.failure.reason = fmt::format("{} was answered with something else", name);
    return answer;
}

} // namespace

Scheduler::Scheduler(Transport &transport, const Limits &limits)
    : transport_(transport), limits_(limits)
{
}

void Scheduler::add(Job job)
{
    if (!job.query.tries)
        job.query.tries = limits_.tries;
    ++unfinished_;
    enqueue(std::move(job));
}

void Scheduler::enqueue(Job job)
{
    Lane &lane = job.query.is_smp()                              ? smps_
                 : job.query.attribute == Attribute::path_record ? paths_
                                                                 : counters_;
    Target &target = lane.targets[job.agent];

    target.waiting.push_back(std::move(job));
    offer_turn(lane, target);
}

bool Scheduler::step()
{
    if (!unfinished_)
        return false;

    const Clock::duration limit = std::min(release_overdue(), wake_resting());
    fill(smps_, limits_.smp_window);
    // Discovery goes first, so that its timeouts run while counters are read. The administrator,
    // which is slow, and a few counters use the time that its narrow window leaves idle.
    fill(paths_, limits_.counter_window);
    fill(counters_, smps_.turns.empty() ? limits_.counter_window
                                        : std::min(limits_.counter_window, limits_.smp_window));

    replies_.clear();
    transport_.receive(limit, replies_);
    for (const Reply &reply : replies_)
        complete(reply);
    return true;
}

void Scheduler::offer_turn(Lane &lane, Target &target) const
{
    if (target.has_turn || target.waiting.empty() || target.in_flight >= limits_.node_window)
        return;
    target.has_turn = true;
    lane.turns.push_back(&target);
}

void Scheduler::fill(Lane &lane, unsigned window)
{
    const Clock::time_point now = transport_.now();

    while (!lane.turns.empty() && lane.in_flight < window &&
           flights_.size() < transport_.capacity()) {
        Target &target = *lane.turns.front();

        lane.turns.pop_front();
        target.has_turn = false;
        if (target.waiting.empty())
            continue;

        transport_.send(next_id_, target.waiting.front().query);
        flights_.emplace(next_id_++, Flight{std::move(target.waiting.front()), &lane, &target, now,
                                            target.answers});
        target.waiting.pop_front();
        ++target.in_flight;
        ++lane.in_flight;
        offer_turn(lane, target);
    }
}

// Called when a flight becomes overdue, and when it finishes.
void Scheduler::release(const Flight &flight, bool finished, bool overdue) const
{
    const bool first_call = !(finished && overdue);

    if (first_call)
        --flight.lane->in_flight;
    if (flight.job.beyond ? first_call : finished) {
        --flight.target->in_flight;
        offer_turn(*flight.lane, *flight.target);
    }
}

// Returns how long to wait before looking again.
Clock::duration Scheduler::release_overdue()
{
    const Clock::duration patience =
        std::max(std::chrono::ceil<Clock::duration>(Seconds(limits_.timeout / overdue_fraction)),
                 usual_latency_ * overdue_latencies);
    const Clock::time_point cutoff = transport_.now() - patience;

    for (auto next = flights_.lower_bound(first_timely_id_); next != flights_.end(); ++next) {
        if (next->second.sent_at > cutoff)
            return std::min<Clock::duration>(next->second.sent_at - cutoff, longest_wait);
        release(next->second, false, true);
        first_timely_id_ = next->first + 1;
    }
    return longest_wait;
}

// Returns how long to wait before looking again.
Clock::duration Scheduler::wake_resting()
{
    const Clock::time_point now = transport_.now();

    while (!resting_.empty() && resting_.begin()->first <= now)
        enqueue(std::move(resting_.extract(resting_.begin()).mapped()));
    return resting_.empty() ? longest_wait : resting_.begin()->first - now;
}

// A reply that needed a second try tells of loss, not of queues.
void Scheduler::note_latency(Clock::duration latency)
{
    if (latency < Seconds(limits_.timeout))
        usual_latency_ += (latency - usual_latency_) / latency_smoothing;
}

void Scheduler::complete(const Reply &reply)
{
    Flight flight = std::move(flights_.at(reply.id));
    Job &job = flight.job;

    flights_.erase(reply.id);
    release(flight, true, reply.id < first_timely_id_);

    if (reply.error) {
        const Answer answer = failed(job.query, reply.error, std::nullopt);

        finish(job, answer);
        // Nothing has come from there in all that time, so spare the rest their own timeouts.
        if (answer.failure.silent && !job.beyond && flight.target->answers == flight.answers_before)
            abandon(*flight.target, answer);
        return;
    }

    ++flight.target->answers;
    const Clock::duration latency = transport_.now() - flight.sent_at;
    note_latency(latency);
    const std::optional<uint16_t> status = decode_status(job.query, reply.mad);
    if (status == IB_MAD_STS_OK) {
        finish(job, {&reply.mad, {}, latency >= Seconds(limits_.timeout)});
    } else if (status == IB_MAD_STS_BUSY && job.busy_replies < busy_retries) {
        const Seconds pause(limits_.timeout * limits_.tries /
                            (1U << (busy_retries - job.busy_replies++)));

        resting_.emplace(transport_.now() + std::chrono::ceil<Clock::duration>(pause),
                         std::move(job));
    } else {
        Answer answer = failed(job.query, 0, status);

        if (status == IB_MAD_STS_REDIRECT)
            answer.redirection = &reply.mad;
        finish(job, answer);
    }
}

void Scheduler::finish(const Job &job, const Answer &answer)
{
    --unfinished_;
    job.done(answer);
}

// A switch whose agent is silent may still pass queries on, so those stay.
void Scheduler::abandon(Target &target, const Answer &answer)
{
    std::list<Job> jobs;

    jobs.swap(target.waiting);
    for (Job &job : jobs) {
        if (job.beyond)
            target.waiting.push_back(std::move(job));
        else
            finish(job, answer);
    }
}

} // namespace udlink::tool::sweep
