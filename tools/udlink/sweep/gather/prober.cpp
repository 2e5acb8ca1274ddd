// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "prober.hpp"

#include <fmt/format.h>

#include <utility>

namespace udlink::tool::sweep {
namespace {

constexpr unsigned most_wrong_guesses = 16;
constexpr size_t most_guesses_at_a_port = 4;

} // namespace

Prober::Prober(Inquiry &inquiry, Handler handler)
    : inquiry_(inquiry), handler_(std::move(handler)), keys_(inquiry.options.keys.by_likelihood()),
      guesses_left_(most_wrong_guesses)
{
}

std::optional<uint64_t> Prober::known_key(End from) const
{
    if (keys_.size() == 1)
        return keys_.front();

    const MKeys &keys = inquiry_.options.keys;
    const Guid near = inquiry_.subnet.port(inquiry_.agent_of(from).end).guid;
    const auto far = keys.neighbours.find({near, from.port});
    return far == keys.neighbours.end() ? std::nullopt : keys.key_of(far->second);
}

void Prober::add(Probe probe)
{
    if (const std::optional<uint64_t> key = known_key(probe.from)) {
        probe.m_key = *key;
        return send(probe, probe.tries, [this, probe](const Answer &answer) {
            if (answer.retried || answer.failure.silent)
                inquiry_.lost_probes.insert(probe.from);
            handler_(probe, answer);
        });
    }
    waiting_.push_back(std::move(probe));
    guess();
}

void Prober::send(const Probe &probe, unsigned tries, std::function<void(const Answer &)> done)
{
    inquiry_.scheduler.add({.query = {.m_key = probe.m_key, .route = probe.route, .tries = tries},
                            .agent = inquiry_.agent_of(probe.from).end,
                            .beyond = true,
                            .done = std::move(done)});
}

// A guess is paid for when it leaves, and refunded if it was right.
void Prober::guess()
{
    for (; guesses_left_ && !waiting_.empty(); waiting_.pop_front()) {
        Probe &probe = waiting_.front();

        --guesses_left_;
        probe.m_key = keys_[probe.guesses++];
        send(probe, 1, [this, probe](const Answer &answer) {
            guesses_left_ += !answer.failure.silent;
            if (!answer.failure.silent) {
                handler_(probe, answer);
            } else if (probe.guesses < std::min(keys_.size(), most_guesses_at_a_port)) {
                waiting_.push_front(probe);
            } else {
                Answer last = answer;

                last.failure.reason += fmt::format(" with {} of the keys", probe.guesses);
                handler_(probe, last);
            }
            guess();
        });
    }
}

void Prober::give_up()
{
    for (const Probe &probe : std::exchange(waiting_, {})) {
        if (inquiry_.subnet.port(probe.from).peer)
            continue;

        Answer answer;
        answer.failure.silent = true;
        answer.failure.reason = "its M_Key is unknown, and too many guesses have been wrong; put "
                                "OpenSM's file \"neighbors\" beside the keys";
        handler_(probe, answer);
    }
}

} // namespace udlink::tool::sweep
