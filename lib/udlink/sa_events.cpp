// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Subscriptions to subnet events.
//
// The manager sends its reports to the QP that subscribed. Each subscription uses its endpoint's
// own QP, because only one agent on a port could take reports at QP1.
//
// A new or restarted manager knows no subscribers. So any port event that may mean one starts a
// new round of requests, and a round that fails is repeated after a pause, without end.
// Each round also leaves the module with the requests that unsubscribe, in case the process dies.
#include <array>
#include <chrono>
#include <deque>
#include <optional>
#include <string_view>
#include <tuple>

#include <infiniband/umad_sm.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "error.hpp"
#include "sa_channel.hpp"
#include "system.hpp"

namespace udlink::detail {
namespace {

using Clock = std::chrono::steady_clock;

struct Trap {
    uint32_t event;
    uint16_t number;
};

constexpr Trap traps[] = {
    {UDLINK_SA_PORT_IN_SERVICE, UMAD_SM_GID_IN_SERVICE_TRAP},
    {UDLINK_SA_PORT_OUT_OF_SERVICE, UMAD_SM_GID_OUT_OF_SERVICE_TRAP},
    {UDLINK_SA_CAPABILITY_CHANGE, UMAD_SM_LOCAL_CHANGES_TRAP},
};
constexpr uint32_t known_events =
    UDLINK_SA_PORT_IN_SERVICE | UDLINK_SA_PORT_OUT_OF_SERVICE | UDLINK_SA_CAPABILITY_CHANGE;

constexpr timespec pause{.tv_sec = 1, .tv_nsec = 0}, at_once{.tv_sec = 0, .tv_nsec = 1};
// As many as the endpoint can queue, so a reader that lags sees no report twice.
constexpr size_t remembered_reports = 4096;
constexpr uint32_t response_time = 18; // 4.096 us times 2 to this power: about a second

struct InformInfo {
    uint8_t gid[16];
    __be16 first_lid;
    __be16 last_lid;
    __be16 reserved;
    uint8_t is_generic;
    uint8_t subscribe;
    __be16 type;
    __be16 trap_number;
    __be32 qpn_and_response_time;
    __be32 producer_type;
};
static_assert(sizeof(InformInfo) == 36);

struct Notice {
    struct [[gnu::packed]] CapabilityChange {
        __be16 reserved0;
        __be16 lid;
        __be16 reserved1;
        __be32 capability_mask;
    };
    struct ServiceChange {
        uint8_t reserved[6];
        uint8_t gid[16];
    };

    __be32 kind; // the top bit: generic, not a vendor's
    __be16 trap_number;
    __be16 issuer_lid;
    __be16 count;
    union {
        CapabilityChange capability;
        ServiceChange service;
        uint8_t details[54];
    };
    uint8_t issuer_gid[16];
};
static_assert(sizeof(Notice) == sizeof(udlink_sa_event::notice));

umad_sa_packet make_inform_request(uint16_t trap_number, uint32_t qpn, bool subscribe) noexcept
{
    // All ones stand for any.
    InformInfo info{};
    info.first_lid = 0xffff;
    info.is_generic = 1;
    info.subscribe = subscribe;
    info.type = 0xffff;
    info.trap_number = htobe16(trap_number);
    info.qpn_and_response_time = htobe32(qpn << 8 | response_time);
    info.producer_type = htobe32(0xffffff);

    umad_sa_packet request = make_sa_request(UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO);
    std::memcpy(request.data, &info, sizeof(info));
    return request;
}

std::optional<udlink_sa_event> read_notice(const umad_sa_packet &report) noexcept
{
    Notice notice;
    std::memcpy(&notice, report.data, sizeof(notice));
    const auto *trap = std::ranges::find(traps, be16toh(notice.trap_number), &Trap::number);
    if (!(be32toh(notice.kind) >> 31) || trap == std::end(traps))
        return std::nullopt;

    udlink_sa_event event{};
    event.type = trap->event;
    std::memcpy(event.notice, &notice, sizeof(notice));
    if (event.type == UDLINK_SA_CAPABILITY_CHANGE) {
        std::memcpy(event.gid, notice.issuer_gid, sizeof(event.gid));
        event.lid = be16toh(notice.capability.lid);
        event.capability_mask = be32toh(notice.capability.capability_mask);
    } else {
        std::memcpy(event.gid, notice.service.gid, sizeof(event.gid));
    }
    return event;
}

bool may_mean_new_manager(uint32_t event) noexcept
{
    return event == UDLINK_EVENT_SM_CHANGE || event == UDLINK_EVENT_PORT_UP ||
           event == UDLINK_EVENT_ADDRESS_CHANGE || event == UDLINK_EVENT_PKEY_CHANGE;
}

} // namespace

class Subscriber {
public:
    [[nodiscard]] int begin(const char *device, uint32_t events);
    void end() noexcept;
    [[nodiscard]] int wait(udlink_sa_event &event, int64_t timeout_us);
    [[nodiscard]] int fd() const noexcept { return work_.get(); }

private:
    [[nodiscard]] int make_descriptors() noexcept;
    [[nodiscard]] int send_round(bool subscribe) noexcept;
    [[nodiscard]] int finish_round() noexcept;
    [[nodiscard]] bool is_of_this_round(const udlink_completion &completion) const noexcept;
    void renew() noexcept;
    void call_again(timespec delay) noexcept;
    [[nodiscard]] uint64_t reports_dropped() const noexcept;
    [[nodiscard]] udlink_sa_event renewed() const noexcept;
    [[nodiscard]] std::optional<udlink_sa_event> handle(const udlink_completion &completion);
    [[nodiscard]] std::optional<udlink_sa_event> take_answer(const udlink_completion &answer);
    [[nodiscard]] std::optional<udlink_sa_event> take_report(const udlink_completion &arrival);

    SaChannel channel_;
    Descriptor timer_;
    Descriptor work_; // an epoll set of the endpoint and the timer
    uint32_t wanted_ = 0;
    uint32_t unconfirmed_ = 0;
    uint32_t round_ = 0; // a request's user_data is its round, above its event
    uint64_t drops_told_ = 0;
    std::deque<__be64> recent_tids_;
};

int Subscriber::begin(const char *device, uint32_t events)
{
    if (!events || events & ~known_events)
        return fail(EINVAL, "the events are %#x; give one or more of %#x", events, known_events);
    udlink_agent_attr agent{};
    agent.flags = UDLINK_AGENT_ALT_QP;
    agent.methods[0] = 1U << UMAD_METHOD_REPORT;
    if (const int error = channel_.open(device, agent))
        return error;
    if (const int error = make_descriptors())
        return error;

    wanted_ = unconfirmed_ = events;
    const int error = send_round(true);
    return error ? error : finish_round();
}

void Subscriber::end() noexcept
{
    channel_.retries = 0;
    unconfirmed_ = std::exchange(wanted_, 0);
    if (unconfirmed_ && !send_round(false))
        std::ignore = finish_round();
}

int Subscriber::make_descriptors() noexcept
{
    timer_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    work_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    epoll_event readable{.events = EPOLLIN, .data = {}};
    if (!timer_ || !work_ || epoll_ctl(fd(), EPOLL_CTL_ADD, timer_.get(), &readable) ||
        epoll_ctl(fd(), EPOLL_CTL_ADD, udlink_fd(channel_.endpoint()), &readable))
        return fail(errno, "cannot make a subscription's descriptors: %s", error_text(errno));
    return 0;
}

int Subscriber::send_round(bool subscribe) noexcept
{
    round_++;
    if (const int error = channel_.refresh())
        return error;
    for (const Trap &trap : traps) {
        if (!(unconfirmed_ & trap.event))
            continue;
        const auto request = [&](bool joins) {
            return make_inform_request(trap.number, channel_.port().qpn, joins);
        };
        // The last round's may be addressed to another manager.
        int error = udlink_cancel(channel_.endpoint(), trap.event, UDLINK_MORE | UDLINK_SILENT, 0);
        if (!error && subscribe)
            error = channel_.send_at_close(request(false), trap.event);
        if (!error)
            error = channel_.send(request(subscribe), uint64_t{round_} << 32 | trap.event);
        if (error)
            return error;
    }
    return 0;
}

bool Subscriber::is_of_this_round(const udlink_completion &completion) const noexcept
{
    return completion.type == UDLINK_OP_MAD_SEND && completion.user_data >> 32 == round_;
}

// For the first round and the last, whose caller waits and wants no events.
int Subscriber::finish_round() noexcept
{
    while (unconfirmed_) {
        udlink_completion completion;
        const int count = udlink_wait(channel_.endpoint(), &completion, 1, -1);
        if (count < 0 && count != -EINTR)
            return fail(-count, "cannot wait for the subnet administrator: %s", error_text(-count));
        if (count <= 0)
            continue;
        if (is_of_this_round(completion)) {
            if (const int error = channel_.outcome(completion))
                return error;
            unconfirmed_ &= ~static_cast<uint32_t>(completion.user_data);
        } else if (wanted_ && may_mean_new_manager(completion.event)) {
            unconfirmed_ = wanted_;
            if (const int error = send_round(true))
                return error;
        }
    }
    return 0;
}

void Subscriber::renew() noexcept
{
    if (send_round(true))
        call_again(pause);
}

void Subscriber::call_again(timespec delay) noexcept
{
    const itimerspec once{.it_interval = {}, .it_value = delay};
    timerfd_settime(timer_.get(), 0, &once, nullptr);
}

uint64_t Subscriber::reports_dropped() const noexcept
{
    std::array<udlink_counter, 256> counters{};
    udlink_counters(channel_.endpoint(), 0, counters.data(), counters.size());
    const auto found =
        std::ranges::find(counters, std::string_view("rx_dropped"), &udlink_counter::name);
    return found == counters.end() ? drops_told_ : found->value;
}

udlink_sa_event Subscriber::renewed() const noexcept
{
    udlink_sa_event event{};
    event.type = UDLINK_SA_RENEWED;
    event.lid = channel_.port().sm_lid;
    return event;
}

std::optional<udlink_sa_event> Subscriber::take_answer(const udlink_completion &answer)
{
    if (channel_.outcome(answer)) {
        call_again(pause);
        return std::nullopt;
    }
    unconfirmed_ &= ~static_cast<uint32_t>(answer.user_data);
    if (unconfirmed_)
        return std::nullopt;
    return renewed();
}

std::optional<udlink_sa_event> Subscriber::take_report(const udlink_completion &arrival)
{
    umad_sa_packet report = sa_packet_of(arrival);
    if (arrival.peer.lid != channel_.port().sm_lid ||
        report.mad_hdr.attr_id != htobe16(UMAD_ATTR_NOTICE))
        return std::nullopt;
    // The manager repeats a report until an answer reaches it, so a lost one is made up for.
    report.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
    udlink_reply(channel_.endpoint(), &arrival, &report, sizeof(report), UDLINK_SILENT, 0);

    if (std::ranges::count(recent_tids_, report.mad_hdr.tid))
        return std::nullopt;
    if (recent_tids_.size() == remembered_reports)
        recent_tids_.pop_front();
    recent_tids_.push_back(report.mad_hdr.tid);
    const auto event = read_notice(report);
    return event && event->type & wanted_ ? event : std::nullopt;
}

std::optional<udlink_sa_event> Subscriber::handle(const udlink_completion &completion)
{
    if (completion.type == UDLINK_CQE_MAD)
        return take_report(completion);
    if (is_of_this_round(completion))
        return take_answer(completion);
    if (may_mean_new_manager(completion.event)) {
        // Another manager may use the same TIDs.
        recent_tids_.clear();
        unconfirmed_ = wanted_;
        renew();
    }
    return std::nullopt;
}

int Subscriber::wait(udlink_sa_event &event, int64_t timeout_us)
{
    const auto start = Clock::now();
    for (;;) {
        uint64_t expiries;
        if (read(timer_.get(), &expiries, sizeof(expiries)) > 0 && unconfirmed_)
            renew();

        udlink_completion completion;
        int count;
        while ((count = udlink_poll(channel_.endpoint(), &completion, 1)) > 0) {
            if (const auto found = handle(completion)) {
                // If that was the last one, nothing else would bring an event loop back.
                if (!udlink_ready(channel_.endpoint()) && reports_dropped() != drops_told_)
                    call_again(at_once);
                event = *found;
                return 1;
            }
        }
        if (count < 0)
            return fail(-count, "the subscription has ended: %s", error_text(-count));
        // After the reports that came before the gap, since the reader then asks afresh.
        // A round that is under way will end in the same event.
        const uint64_t drops = reports_dropped();
        if (drops != std::exchange(drops_told_, drops) && !unconfirmed_) {
            event = renewed();
            return 1;
        }

        const int64_t left_us = timeout_us - (Clock::now() - start) / std::chrono::microseconds(1);
        if (timeout_us >= 0 && left_us <= 0)
            return 0;
        const timespec left{.tv_sec = left_us / 1000000, .tv_nsec = left_us % 1000000 * 1000};
        pollfd watch{.fd = fd(), .events = POLLIN, .revents = 0};
        if (ppoll(&watch, 1, timeout_us < 0 ? nullptr : &left, nullptr) < 0)
            return fail(errno, "the wait for a subnet event ended: %s", error_text(errno));
    }
}

} // namespace udlink::detail

using namespace udlink::detail;

struct udlink_subscription : Subscriber {};

int udlink_sa_subscribe(const char *device, uint32_t events, udlink_subscription **subscription)
{
    *subscription = nullptr;
    return slow_call([&] {
        auto begun = std::make_unique<udlink_subscription>();
        const int error = begun->begin(device, events);
        if (!error)
            *subscription = begun.release();
        return error;
    });
}

void udlink_sa_unsubscribe(udlink_subscription *subscription)
{
    if (!subscription)
        return;
    const CancellationOff guard;
    subscription->end();
    delete subscription;
}

int udlink_subscription_wait(udlink_subscription *subscription, udlink_sa_event *event,
                             int64_t timeout_us)
{
    return slow_call([&] { return subscription->wait(*event, timeout_us); });
}

int udlink_subscription_fd(const udlink_subscription *subscription)
{
    return subscription->fd();
}
