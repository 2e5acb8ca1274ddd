// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pinger.hpp"

#include <array>
#include <cstring>
#include <utility>

#include <fmt/format.h>
#include <poll.h>

#include "echo.hpp"

namespace udlink::tool {
namespace {

// Replies that come all at once would overrun the receive queue. So only this many pings are new
// at a time, and one to a silent target soon stops counting.
constexpr size_t most_new = 64;
constexpr auto new_for = std::chrono::milliseconds(20);
constexpr size_t most_under_way = 4096;
// A signal may come just before a wait begins.
constexpr auto longest_wait = std::chrono::milliseconds(500);

using Completions = std::array<Completion, most_new>;

constexpr const char *check_target = "check the address and that the target's port is up";
constexpr const char *check_server = "check that 'udlink serve' runs there, and copy the address "
                                     "that it printed last";

// A ping that failed with this errno. The remedy is for the case that nobody answered.
Outcome failure(int error, const char *remedy, const Completion *done = nullptr)
{
    switch (error) {
    case ETIMEDOUT:
        return {Outcome::lost, fmt::format("no reply; {}", remedy)};
    case ENETUNREACH:
        return {Outcome::lost, "no route to the target; check the address and 'ip route'"};
    case EHOSTUNREACH:
        return {Outcome::lost, fmt::format("the target is unreachable; {}", check_target)};
    case ENETDOWN:
        return {Outcome::lost, "the local port is down; bring it up"};
    case EADDRNOTAVAIL:
        return {Outcome::lost, "no source GID fits the target; give the port an address of that "
                               "family, or correct UDLINK_GID_INDEX"};
    case ECONNRESET:
    case ECONNREFUSED:
        return {Outcome::hopeless, fmt::format("the server has ended; {}", check_server)};
    case EDESTADDRREQ:
        return {Outcome::hopeless, "a virtual function cannot send to a LID alone; give a GID"};
    case EPROTONOSUPPORT:
        return {Outcome::hopeless, "the target has another version of udlink, or this adapter "
                                   "takes replies to MADs only over IPv6"};
    case ENOKEY:
        return {Outcome::hopeless, "the target is in another partition; set UDLINK_PKEY to it"};
    case EPERM:
        return {Outcome::hopeless, "no right to send to that QP or with that Q_Key; give the "
                                   "address that 'udlink serve' prints"};
    case ENODEV:
        return {Outcome::hopeless, "the local port is gone; see 'udlink devices'"};
    default:
        break;
    }
    if (done && done->flags & UDLINK_CQE_WC_ERROR)
        return {Outcome::lost, fmt::format("the adapter failed the send with status {} and vendor "
                                           "code {:#x}; {}",
                                           done->wc_status, done->vendor_err, check_target)};
    return {Outcome::lost, fmt::format("{}; {}", std::strerror(error), remedy)};
}

// The number, then bytes that depend on it and on their place.
void fill_pattern(std::span<std::byte> buffer, uint64_t number) noexcept
{
    uint64_t word = number;
    for (size_t offset = 0; offset < buffer.size(); offset += sizeof(word)) {
        std::memcpy(&buffer[offset], &word, std::min(sizeof(word), buffer.size() - offset));
        word = word * 6364136223846793005U + 1442695040888963407U;
    }
}

Outcome compare(Bytes sent, Bytes echoed, size_t full_len, Clock::duration round_trip)
{
    constexpr const char *remedy = "check the error counters along the path, and that the target "
                                   "is 'udlink serve'";
    if (full_len != sent.size())
        return {Outcome::corrupted,
                fmt::format("the reply has {} bytes, not {}; {}", full_len, sent.size(), remedy)};
    const size_t same = std::ranges::mismatch(sent, echoed).in1 - sent.begin();
    if (same != sent.size())
        return {Outcome::corrupted, fmt::format("byte {} of the reply is wrong; {}", same, remedy)};
    return {Outcome::answered, "", round_trip};
}

MadOptions one_try(const PingOptions &options, uint64_t id)
{
    return {.timeout = std::chrono::ceil<std::chrono::milliseconds>(Seconds(options.timeout)),
            .flags = UDLINK_MORE,
            .user_data = id};
}

// An address of the target's QP1, also if the target names another QP.
Address management_address(const Target &target)
{
    Address address = target.address;
    address.qpn = 0;
    address.qkey = 0;
    return address;
}

void accept_or_throw(bool accepted)
{
    if (!accepted)
        throw Error(EAGAIN, "the endpoint is full");
}

void require_packet_addresses(const std::vector<Target> &targets)
{
    for (const Target &target : targets)
        if (target.name.starts_with("msg:"))
            throw Error(EINVAL, "a message address needs --mode msg; or give all that 'udlink "
                                "serve' printed");
}

class MadPinger final : public Pinger {
public:
    MadPinger(const PingOptions &options, std::vector<Target> targets)
        : Pinger(options, std::move(targets)), endpoint_(options_for(options.device)),
          agent_(endpoint_.register_agent()), window_(endpoint_.window(most_under_way))
    {
        if (options.size > UDLINK_MAD_SIZE)
            throw Error(EMSGSIZE, "a MAD always has 256 bytes; for more, use --mode dgram or msg");
        require_packet_addresses(targets_);
        // Every node has this attribute or refuses it, and query rights are enough to ask.
        request_.mad_hdr = get_header(UMAD_CLASS_PERF_MGMT, UMAD_ATTR_CLASS_PORT_INFO);
    }

    PortInfo port() const override { return endpoint_.port(); }
    size_t size() const override { return UDLINK_MAD_SIZE; }

private:
    size_t capacity() const override { return window_; }

    void launch(uint64_t id, Flight &flight) override
    {
        const Address to = management_address(targets_[flight.ping.target]);
        for (; flight.under_way < options_.burst; flight.under_way++)
            accept_or_throw(endpoint_.send(agent_, to, bytes_of(request_), one_try(options_, id)));
    }

    // A reply with any status shows that the node is there.
    void reap(Clock::duration limit) override
    {
        const std::span<Completion> ready = endpoint_.wait(space_, limit);
        const auto now = Clock::now();
        for (const Completion &done : ready) {
            Flight *flight = done.type == UDLINK_OP_MAD_SEND ? find(done.user_data) : nullptr;
            if (flight && done.status)
                finish(done.user_data, failure(-done.status, check_target));
            else if (flight && !--flight->under_way)
                finish(done.user_data, {Outcome::answered, "", now - flight->start});
        }
    }

    MadEndpoint endpoint_;
    uint32_t agent_;
    uint32_t window_;
    umad_packet request_{};
    Completions space_;
};

// The two modes that need a server. Until a target has said where its server is, every ping to it
// begins with that question.
class EchoPinger : public Pinger {
protected:
    using Pinger::Pinger;

    [[nodiscard]] virtual Endpoint &endpoint() = 0;
    [[nodiscard]] virtual bool knows_server(const Target &target) const = 0;
    // Returns when it began, which is after the buffers were filled.
    virtual Clock::time_point exchange(uint64_t id, Flight &flight) = 0;
    virtual void handle(const Completion &done, Clock::time_point now) = 0;

    void prepare_discovery()
    {
        if (std::ranges::all_of(targets_, [&](const Target &target) {
                return !target.error.empty() || knows_server(target);
            }))
            return;
        const std::string device = device_of(port());
        Options options = options_for(device);
        options.flags = UDLINK_OPEN_FULL_RIGHTS;
        try {
            discovery_.emplace(options);
        } catch (const Error &error) {
            throw Error(error.code().value(),
                        fmt::format("give the whole address that 'udlink serve' prints, since "
                                    "asking the target for it needs management rights: {}",
                                    error.what()));
        }
        agent_ = discovery_->register_agent();
        discovery_->window(most_under_way);
    }

private:
    void launch(uint64_t id, Flight &flight) final
    {
        const Target &target = targets_[flight.ping.target];
        if (knows_server(target)) {
            flight.start = exchange(id, flight);
            flight.deadline = after(flight.start, options_.timeout);
            return;
        }
        accept_or_throw(discovery_->send(agent_, management_address(target),
                                         bytes_of(discovery_request()), one_try(options_, id)));
        questions_++;
    }

    void reap(Clock::duration limit) final
    {
        if (questions_) {
            endpoint().flush();
            discovery_->flush();
            pollfd both[] = {{endpoint().fd(), POLLIN, 0}, {discovery_->fd(), POLLIN, 0}};
            poll(both, std::size(both),
                 std::chrono::ceil<std::chrono::milliseconds>(limit).count());
            for (const Completion &done : discovery_->poll(space_))
                if (done.type == UDLINK_OP_MAD_SEND)
                    take_answer(done);
            limit = {};
        }
        const std::span<Completion> ready = endpoint().wait(space_, limit);
        const auto now = Clock::now();
        for (const Completion &done : ready)
            handle(done, now);
    }

    void take_answer(const Completion &done)
    {
        questions_--;
        if (done.status)
            return finish(done.user_data, failure(-done.status, check_target));

        umad_vendor_packet reply{};
        std::memcpy(&reply, done.data, std::min(sizeof(reply), done.len));
        const std::optional<EchoServer> server = read_discovery(reply);
        if (!server)
            return finish(done.user_data,
                          {Outcome::lost, "the target answers, but no server announces itself "
                                          "there; run 'udlink serve' on it as root, or give the "
                                          "address that it prints"});
        const Ping ping = flights_.extract(done.user_data).mapped().ping;
        Target &target = targets_[ping.target];
        target.address.qpn = server->qpn;
        target.address.qkey = server->qkey;
        target.messages = server->messages;
        send(ping);
    }

    std::optional<MadEndpoint> discovery_;
    uint32_t agent_ = 0;
    size_t questions_ = 0;
    Completions space_;
};

class DatagramPinger final : public EchoPinger {
public:
    DatagramPinger(const PingOptions &options, std::vector<Target> targets)
        : EchoPinger(options, std::move(targets)), endpoint_(options_for(options.device))
    {
        const PortInfo local = port();
        if (options.size > local.mtu)
            throw Error(EMSGSIZE,
                        fmt::format("{} bytes are over the MTU of {}; give -s {} or less, "
                                    "or use --mode msg",
                                    options.size, port_name(local), local.mtu));
        require_packet_addresses(targets_);
        for (Target &target : targets_)
            if (target.is_group)
                target.address = endpoint_.join(target.name, UDLINK_GROUP_SEND_ONLY).address;
        prepare_discovery();
    }

    PortInfo port() const override { return endpoint_.port(); }

private:
    size_t capacity() const override { return most_under_way; }
    Endpoint &endpoint() override { return endpoint_; }
    bool knows_server(const Target &target) const override { return target.address.qpn; }

    [[nodiscard]] Bytes contents(uint64_t id, const Flight &flight)
    {
        buffer_.resize(flight.ping.size);
        fill_pattern(buffer_, id);
        return buffer_;
    }

    Clock::time_point exchange(uint64_t id, Flight &flight) override
    {
        const Bytes data = contents(id, flight);
        const auto start = Clock::now();
        flight.under_way = 1;
        accept_or_throw(endpoint_.send(targets_[flight.ping.target].address, data,
                                       UDLINK_SILENT | UDLINK_MORE, id));
        return start;
    }

    [[nodiscard]] bool may_answer(const Completion &done, const Flight &flight) const
    {
        const Target &target = targets_[flight.ping.target];
        const Address &to = target.address;
        const bool same_port =
            to.lid ? done.peer.lid == to.lid : std::ranges::equal(done.peer.gid, to.gid);
        return flight.under_way && (target.is_group || (same_port && done.peer.qpn == to.qpn));
    }

    // A datagram begins with as much of its ping's number as fits.
    void handle(const Completion &done, Clock::time_point now) override
    {
        if (done.status)
            return finish(done.user_data, failure(-done.status, check_server, &done));
        if (done.type != UDLINK_CQE_DGRAM)
            return;

        uint64_t number = 0;
        const size_t length = std::min(sizeof(number), done.len);
        std::copy_n(payload(done).begin(), length, space_of(number).begin());
        auto flight = std::ranges::find_if(flights_, [&](const auto &each) {
            return !std::memcmp(&each.first, &number, length) && may_answer(done, each.second);
        });
        // One that answers no ping under way is late, or else its number was damaged.
        if (flight == flights_.end() && number > last_id_)
            flight = std::ranges::find_if(
                flights_, [&](const auto &each) { return may_answer(done, each.second); });
        if (flight != flights_.end())
            finish(flight->first, compare(contents(flight->first, flight->second), payload(done),
                                          done.full_len, now - flight->second.start));
    }

    DatagramEndpoint endpoint_;
    std::vector<std::byte> buffer_;
};

class MessagePinger final : public EchoPinger {
public:
    MessagePinger(const PingOptions &options, std::vector<Target> targets)
        : EchoPinger(options, std::move(targets)), endpoint_(options_for(options.device))
    {
        const uint64_t limit = endpoint_.configure().max_msg_size;
        if (options.size > limit)
            throw Error(EMSGSIZE,
                        fmt::format("a message has at most {} bytes; give a lower -s", limit));
        sent_.resize(options.size * options.burst);
        fill_pattern(sent_, 1);
        for (const Target &target : targets_)
            if (target.messages)
                peer_of(target);
        prepare_discovery();
    }

    PortInfo port() const override { return endpoint_.port(); }

private:
    // It stays until its receives have completed, which may be long after its ping was given up.
    struct Echo {
        std::vector<std::byte> bytes;
        uint32_t receives;
    };

    static constexpr size_t most_echo_bytes = 256 << 20;

    size_t capacity() const override
    {
        const size_t echoes = std::clamp<size_t>(most_echo_bytes / (sent_.size() + 1), 1, 1024);
        const size_t given_up = echoes_.size() - std::min(echoes_.size(), flights_.size());
        return echoes > given_up ? echoes - given_up : 1;
    }

    Endpoint &endpoint() override { return endpoint_; }
    bool knows_server(const Target &target) const override { return target.messages.has_value(); }

    uint32_t peer_of(const Target &target)
    {
        if (const auto known = peers_.find(&target); known != peers_.end())
            return known->second;
        const int peer = udlink_peer_add(endpoint_.get(), &*target.messages);
        if (peer == -ENETUNREACH)
            check(peer);
        if (peer < 0)
            throw Error(-peer, fmt::format("cannot use the server's message address ({}); copy it "
                                           "whole, from the same version of udlink",
                                           std::strerror(-peer)));
        return peers_[&target] = peer;
    }

    static Outcome too_long(uint64_t limit)
    {
        return {Outcome::hopeless,
                fmt::format("the server takes at most {} bytes; give a lower -s, "
                            "or start it with a higher --max-size",
                            limit)};
    }

    [[nodiscard]] std::span<std::byte> piece(std::span<std::byte> burst, uint64_t tag) const
    {
        return burst.subspan(tag % options_.burst * options_.size, options_.size);
    }

    Clock::time_point exchange(uint64_t id, Flight &flight) override
    {
        // Only closing is sure to take back the buffers of pings that were given up.
        if (flights_.size() == 1 && !echoes_.empty() && (targets_.size() == 1 || capacity() == 1)) {
            endpoint_ = MessageEndpoint(options_for(options_.device));
            echoes_.clear();
            peers_.clear();
        }
        const uint32_t peer = peer_of(targets_[flight.ping.target]);
        Echo &echo = echoes_[id] = {std::move(spare_), 0};
        echo.bytes.assign(sent_.size(), {});

        const auto start = Clock::now();
        flight.under_way = 2 * options_.burst;
        for (uint64_t tag = id * options_.burst; echo.receives < options_.burst; tag++) {
            const MessageOptions both = {.tag = tag, .flags = UDLINK_MORE, .user_data = tag};
            accept_or_throw(endpoint_.receive(peer, piece(echo.bytes, tag), both));
            echo.receives++;
            accept_or_throw(endpoint_.send(peer, piece(sent_, tag), both));
        }
        return start;
    }

    void handle(const Completion &done, Clock::time_point now) override
    {
        if (done.type != UDLINK_OP_MSG_SEND && done.type != UDLINK_OP_MSG_RECV)
            return;
        const uint64_t id = done.user_data / options_.burst;
        if (Flight *flight = find(id))
            judge(id, *flight, done, now - flight->start);
        if (const auto echo = echoes_.find(id);
            done.type == UDLINK_OP_MSG_RECV && echo != echoes_.end() && !--echo->second.receives)
            spare_ = std::move(echoes_.extract(echo).mapped().bytes);
    }

    void judge(uint64_t id, Flight &flight, const Completion &done, Clock::duration time)
    {
        if (done.status && done.status != -EMSGSIZE)
            return finish(id, failure(-done.status, check_server, &done));
        if (done.type == UDLINK_OP_MSG_RECV && flight.outcome.kind == Outcome::answered)
            flight.outcome =
                done.flags & UDLINK_CQE_IMM
                    ? too_long(done.imm)
                    : compare(piece(sent_, done.user_data), payload(done), done.full_len, time);
        if (!--flight.under_way)
            finish(id, flight.outcome);
    }

    // These outlive the endpoint, which uses them.
    std::vector<std::byte> sent_;
    std::vector<std::byte> spare_;
    std::map<uint64_t, Echo> echoes_;

    MessageEndpoint endpoint_;
    std::map<const Target *, uint32_t> peers_;
};

} // namespace

Clock::time_point Pinger::next_turn() const
{
    if (flights_.size() < most_new)
        return {};
    return std::next(flights_.rbegin(), most_new - 1)->second.start + new_for;
}

bool Pinger::has_room() const
{
    return flights_.size() < capacity() && next_turn() <= Clock::now();
}

void Pinger::send(const Ping &ping)
{
    const uint64_t id = ++last_id_;
    Flight &flight = flights_[id] = {.ping = ping, .start = Clock::now()};
    if (const std::string &error = targets_[ping.target].error; !error.empty())
        return finish(id, {Outcome::hopeless, error});
    try {
        launch(id, flight);
    } catch (const Error &error) {
        finish(id, failure(error.code().value(), check_target));
    }
}

Pinger::Outcomes Pinger::receive(Clock::time_point until)
{
    const auto now = Clock::now();
    until = std::min(until, outcomes_.empty() ? now + longest_wait : now);
    if (const auto turn = next_turn(); turn > now)
        until = std::min(until, turn);
    for (const auto &[id, flight] : flights_)
        until = std::min(until, flight.deadline);

    try {
        reap(std::max(until - now, Clock::duration()));
    } catch (const Error &error) {
        while (!flights_.empty())
            finish(flights_.begin()->first, failure(error.code().value(), check_target));
    }
    // A reply that is waiting to be reaped is not late.
    if (outcomes_.empty())
        for (auto next = flights_.begin(); next != flights_.end();)
            if (const auto &[id, flight] = *next++; flight.deadline <= now)
                finish(id, failure(ETIMEDOUT, check_server));
    return std::exchange(outcomes_, {});
}

Pinger::Flight *Pinger::find(uint64_t id)
{
    const auto found = flights_.find(id);
    return found == flights_.end() ? nullptr : &found->second;
}

void Pinger::finish(uint64_t id, Outcome outcome)
{
    if (const auto flight = flights_.extract(id))
        outcomes_.emplace_back(flight.mapped().ping, std::move(outcome));
}

std::unique_ptr<Pinger> make_pinger(const PingOptions &options, std::vector<Target> targets)
{
    if (options.mode == "dgram")
        return std::make_unique<DatagramPinger>(options, std::move(targets));
    if (std::ranges::any_of(targets, &Target::is_group))
        throw Error(EINVAL, "a multicast group needs --mode dgram");
    if (options.mode == "msg")
        return std::make_unique<MessagePinger>(options, std::move(targets));
    return std::make_unique<MadPinger>(options, std::move(targets));
}

} // namespace udlink::tool
