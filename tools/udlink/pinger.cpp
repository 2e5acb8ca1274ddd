// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pinger.hpp"

#include <array>
#include <cstring>

#include <fmt/core.h>

#include "echo.hpp"

namespace udlink::tool {
namespace {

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

// The sequence number, then bytes that depend on it and on their place.
void fill_pattern(std::span<std::byte> buffer, uint64_t sequence) noexcept
{
    uint64_t word = sequence;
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

MadOptions one_try(const PingOptions &options)
{
    return {.timeout = std::chrono::ceil<std::chrono::milliseconds>(Seconds(options.timeout))};
}

std::string packet_part(const std::string &target)
{
    return target.substr(0, target.find(address_separator));
}

// An address of the target's QP1, also if the target names another QP.
Address management_address(const MadEndpoint &endpoint, const std::string &target)
{
    Address address = endpoint.resolve(packet_part(target));
    address.qpn = 0;
    address.qkey = 0;
    return address;
}

MadEndpoint open_for_discovery(const PortInfo &port)
{
    const std::string device = fmt::format("{}:{}", port.ibdev, port.port);
    Options options = options_for(device);
    options.flags = UDLINK_OPEN_FULL_RIGHTS;
    try {
        return MadEndpoint(options);
    } catch (const Error &error) {
        throw Error(error.code().value(),
                    fmt::format("give the whole address that 'udlink serve' prints, since asking "
                                "the target for it needs management rights: {}",
                                error.what()));
    }
}

// Asks a node where its server is. Until it has answered, every ping begins with this.
class Discovery {
public:
    Discovery(const PingOptions &options, const PortInfo &port)
        : try_(one_try(options)), endpoint_(open_for_discovery(port)),
          agent_(endpoint_.register_agent()), node_(management_address(endpoint_, options.target))
    {
    }

    [[nodiscard]] std::optional<EchoServer> ask(Outcome &why_not)
    {
        umad_vendor_packet reply{};
        try {
            endpoint_.call(agent_, node_, bytes_of(discovery_request()), space_of(reply), try_);
        } catch (const Error &error) {
            why_not = failure(error.code().value(), check_target);
            return std::nullopt;
        }
        why_not = {Outcome::lost,
                   "the target answers, but no server announces itself there; run "
                   "'udlink serve' on it as root, or give the address that it prints"};
        return read_discovery(reply);
    }

private:
    MadOptions try_;
    MadEndpoint endpoint_;
    uint32_t agent_;
    Address node_;
};

class MadPinger final : public Pinger {
public:
    explicit MadPinger(const PingOptions &options)
        : try_(one_try(options)), burst_(options.burst), endpoint_(options_for(options.device))
    {
        try_.flags = UDLINK_MORE;
        if (options.size > UDLINK_MAD_SIZE)
            throw Error(EMSGSIZE, "a MAD always has 256 bytes; for more, use --mode dgram or msg");
        require_active(port());
        agent_ = endpoint_.register_agent();
        to_ = management_address(endpoint_, options.target);
        // Every node has this attribute or refuses it, and query rights are enough to ask.
        request_.mad_hdr = get_header(UMAD_CLASS_PERF_MGMT, UMAD_ATTR_CLASS_PORT_INFO);
    }

    PortInfo port() const override { return endpoint_.port(); }
    size_t size() const override { return UDLINK_MAD_SIZE; }

    // A reply with any status shows that the node is there.
    Outcome ping(uint64_t) override
    {
        const auto start = Clock::now();
        int error = 0;
        try {
            uint32_t asked = 0;
            while (asked < burst_ && endpoint_.send(agent_, to_, bytes_of(request_), try_))
                asked++;
            error = await_replies(asked, asked < burst_ ? EAGAIN : 0);
        } catch (const Error &refusal) {
            error = refusal.code().value();
        }
        if (error)
            return failure(error, check_target);
        return {Outcome::answered, "", Clock::now() - start};
    }

private:
    // Returns the last errno among them, or else the one given.
    int await_replies(uint32_t count, int error)
    {
        std::array<Completion, 16> space;
        while (count) {
            if (interrupted())
                return EINTR;
            for (const Completion &done : endpoint_.wait(space)) {
                count -= done.type == UDLINK_OP_MAD_SEND;
                error = done.status ? -done.status : error;
            }
        }
        return error;
    }

    MadOptions try_;
    uint32_t burst_;
    MadEndpoint endpoint_;
    uint32_t agent_ = 0;
    Address to_{};
    umad_packet request_{};
};

// The two modes that need a server, and may have to find it first.
class EchoPinger : public Pinger {
public:
    size_t size() const override { return options_.size; }

    Outcome ping(uint64_t sequence) final
    {
        if (discovery_) {
            Outcome why_not{};
            const std::optional<EchoServer> server = discovery_->ask(why_not);
            if (!server)
                return why_not;
            aim_at(*server);
            discovery_.reset();
        }
        try {
            return exchange(sequence);
        } catch (const Error &error) {
            return failure(error.code().value(), check_server);
        }
    }

protected:
    explicit EchoPinger(const PingOptions &options) : options_(options) {}

    virtual void aim_at(const EchoServer &server) = 0;
    virtual Outcome exchange(uint64_t sequence) = 0;

    // Hands each completion to judge(), with the time so far, until that gives an outcome.
    template <typename Judge>
    Outcome await(Endpoint &endpoint, Clock::time_point start, const Judge &judge)
    {
        const auto deadline = after(start, options_.timeout);
        std::array<Completion, 8> space;
        for (auto now = start; now < deadline && !interrupted();) {
            const std::span<Completion> ready = endpoint.wait(space, deadline - now);
            now = Clock::now();
            for (const Completion &done : ready)
                if (std::optional<Outcome> outcome = judge(done, now - start))
                    return *outcome;
        }
        return failure(ETIMEDOUT, check_server);
    }

    const PingOptions &options_;
    std::optional<Discovery> discovery_;
    std::vector<std::byte> sent_;
};

class DatagramPinger final : public EchoPinger {
public:
    explicit DatagramPinger(const PingOptions &options)
        : EchoPinger(options), endpoint_(options_for(options.device))
    {
        const PortInfo local = port();
        require_active(local);
        if (options.size > local.mtu)
            throw Error(EMSGSIZE,
                        fmt::format("{} bytes are over the MTU of {}; give -s {} or less, "
                                    "or use --mode msg",
                                    options.size, port_name(local), local.mtu));
        sent_.resize(options.size);
        to_ = endpoint_.resolve(packet_part(options.target));
        if (!to_.qpn)
            discovery_.emplace(options, local);
    }

    PortInfo port() const override { return endpoint_.port(); }

private:
    void aim_at(const EchoServer &server) override
    {
        to_.qpn = server.qpn;
        to_.qkey = server.qkey;
    }

    // Whether a datagram answers an earlier ping.
    [[nodiscard]] bool is_late(Bytes echoed, uint64_t sequence) const noexcept
    {
        uint64_t number = 0;
        const size_t length = std::min(sizeof(number), sent_.size());
        if (!length || echoed.size() != sent_.size())
            return false;
        std::memcpy(&number, echoed.data(), length);
        return number < sequence && std::memcmp(echoed.data(), sent_.data(), length) != 0;
    }

    Outcome exchange(uint64_t sequence) override
    {
        fill_pattern(sent_, sequence);
        const auto start = Clock::now();
        if (!endpoint_.send(to_, sent_, UDLINK_SILENT | UDLINK_MORE))
            return failure(EAGAIN, check_target);
        return await(endpoint_, start,
                     [&](const Completion &done, Clock::duration time) -> std::optional<Outcome> {
                         if (done.status)
                             return failure(-done.status, check_server, &done);
                         if (done.type != UDLINK_CQE_DGRAM || done.peer.qpn != to_.qpn ||
                             is_late(payload(done), sequence))
                             return std::nullopt;
                         return compare(sent_, payload(done), done.full_len, time);
                     });
    }

    DatagramEndpoint endpoint_;
    Address to_{};
};

class MessagePinger final : public EchoPinger {
public:
    explicit MessagePinger(const PingOptions &options)
        : EchoPinger(options), endpoint_(options_for(options.device))
    {
        require_active(port());
        const uint64_t limit = endpoint_.configure().max_msg_size;
        if (options.size > limit)
            throw Error(EMSGSIZE,
                        fmt::format("a message has at most {} bytes; give a lower -s", limit));
        sent_.resize(options.size * options.burst);
        echoed_.resize(sent_.size());

        const std::string &target = options.target;
        const size_t separator = target.find(address_separator);
        if (separator != std::string::npos)
            add_server(parse_message_address(target.substr(separator + 1)));
        else if (target.starts_with("msg:"))
            add_server(parse_message_address(target));
        else
            discovery_.emplace(options, port());
    }

    PortInfo port() const override { return endpoint_.port(); }

private:
    void aim_at(const EchoServer &server) override { add_server(server.messages); }

    void add_server(const MessageAddress &address)
    {
        const int peer = udlink_peer_add(endpoint_.get(), &address);
        if (peer == -ENETUNREACH)
            check(peer);
        if (peer < 0)
            throw Error(-peer, fmt::format("cannot use the server's message address ({}); copy it "
                                           "whole, from the same version of udlink",
                                           std::strerror(-peer)));
        server_ = address;
        peer_ = peer;
    }

    static Outcome too_long(uint64_t limit)
    {
        return {Outcome::hopeless,
                fmt::format("the server takes at most {} bytes; give a lower -s, "
                            "or start it with a higher --max-size",
                            limit)};
    }

    [[nodiscard]] std::span<std::byte> piece(std::span<std::byte> burst, uint64_t index) const
    {
        return burst.subspan(index * options_.size, options_.size);
    }

    Outcome exchange(uint64_t sequence) override
    {
        // Only closing is sure to take back the buffers of a ping that was given up.
        if (under_way_) {
            endpoint_ = MessageEndpoint(options_for(options_.device));
            add_server(server_);
        }
        fill_pattern(sent_, sequence);
        fill_pattern(echoed_, ~sequence);
        under_way_ = 2 * options_.burst;
        const auto start = Clock::now();
        for (uint64_t i = 0; i < options_.burst; i++) {
            const MessageOptions both = {
                .tag = sequence * options_.burst + i, .flags = UDLINK_MORE, .user_data = i};
            if (!endpoint_.receive(peer_, piece(echoed_, i), both) ||
                !endpoint_.send(peer_, piece(sent_, i), both))
                return failure(EAGAIN, check_server);
        }

        Outcome outcome = {Outcome::answered, ""};
        return await(endpoint_, start,
                     [&](const Completion &done, Clock::duration time) -> std::optional<Outcome> {
                         if (done.type != UDLINK_OP_MSG_SEND && done.type != UDLINK_OP_MSG_RECV)
                             return std::nullopt;
                         under_way_--;
                         if (done.status && done.status != -EMSGSIZE)
                             return failure(-done.status, check_server, &done);
                         if (done.type == UDLINK_OP_MSG_RECV && outcome.kind == Outcome::answered)
                             outcome = done.flags & UDLINK_CQE_IMM
                                           ? too_long(done.imm)
                                           : compare(piece(sent_, done.user_data), payload(done),
                                                     done.full_len, time);
                         return under_way_ ? std::nullopt : std::optional(outcome);
                     });
    }

    std::vector<std::byte> echoed_; // outlives the endpoint, which writes to it
    MessageEndpoint endpoint_;
    MessageAddress server_{};
    uint32_t peer_ = 0;
    uint32_t under_way_ = 0;
};

} // namespace

std::unique_ptr<Pinger> make_pinger(const PingOptions &options)
{
    if (options.mode == "dgram")
        return std::make_unique<DatagramPinger>(options);
    if (options.mode == "msg")
        return std::make_unique<MessagePinger>(options);
    return std::make_unique<MadPinger>(options);
}

} // namespace udlink::tool
