// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The exchange on libudlink, as MADs or as datagrams.
#include "mad.hpp"

#include <cstring>

#include <udlink.h>

namespace bench {
namespace {

// Sends are queued, and the next wait hands them over.
class Udlink : public Transport {
public:
    Udlink(udlink_service service, const Settings &settings) : local_(port_address(settings.device))
    {
        udlink_options options;
        udlink_options_init(&options, sizeof(options));
        options.device = settings.device.c_str();
        options.poll_us = static_cast<std::int32_t>(settings.poll_us);
        if (local_.lid == 0)
            options.gid_index = local_.gid_index;
        if (udlink_open(service, &options, &endpoint_) < 0)
            throw std::runtime_error(udlink_last_error());
    }

    ~Udlink() override { udlink_close(endpoint_); }

    void connect(const Address &responder) override
    {
        peer_.lid = responder.lid;
        peer_.qpn = responder.qpn;
        if (responder.lid == 0) {
            peer_.flags = UDLINK_ADDR_GRH;
            std::ranges::copy(responder.gid, peer_.gid);
        }
    }

protected:
    Address own_qp()
    {
        udlink_addr addr{};
        check(udlink_local_addr(endpoint_, &addr), "udlink_local_addr");
        Address address = local_;
        address.qpn = addr.qpn;
        return address;
    }

    template <typename Handler>
    void for_each_arrival(std::int64_t timeout_ms, Handler handle)
    {
        int count = udlink_wait(endpoint_, batch_.data(), batch_.size(), timeout_ms * 1000);
        check(count ? count : -ETIMEDOUT, "udlink_wait");
        for (const auto &completion : std::span(batch_).first(count)) {
            check(completion.status, "a completion");
            if (completion.type != UDLINK_CQE_EVENT)
                handle(completion);
        }
    }

    void reply(const udlink_completion &request, const void *data)
    {
        check(udlink_reply(endpoint_, &request, data, request.len, UDLINK_MORE | UDLINK_SILENT, 0),
              "udlink_reply");
    }

    Address local_;
    udlink_endpoint *endpoint_ = nullptr;
    udlink_addr peer_{};

private:
    std::array<udlink_completion, 64> batch_{};
};

class Mads final : public Udlink {
public:
    Mads(const Settings &settings, Lane lane) : Udlink(UDLINK_SERVICE_MAD, settings), lane_(lane) {}

    std::size_t payload_size() const override { return mad::payload_size; }

    Address listen() override
    {
        register_agent(mad::served_methods);
        return lane_ == Lane::alternate_qp ? own_qp() : local_;
    }

    void answer_some() override
    {
        for_each_arrival(-1, [this](const udlink_completion &request) {
            umad_packet packet;
            std::memcpy(&packet, request.data, sizeof(packet));
            packet.mad_hdr.method = UMAD_METHOD_GET_RESP;
            reply(request, &packet);
        });
    }

    void connect(const Address &responder) override
    {
        register_agent(0);
        Udlink::connect(responder);
    }

    void request(Payload payload) override
    {
        umad_packet packet;
        mad::fill_request(packet, 0, payload);

        udlink_mad request{};
        request.to = &peer_;
        request.data = &packet;
        request.len = sizeof(packet);
        request.agent = agent_;
        request.timeout_ms = reply_timeout_ms;
        request.flags = UDLINK_MORE;
        check(udlink_mad_send(endpoint_, &request), "udlink_mad_send");
    }

    void collect_some(const std::function<void(Payload)> &on_reply) override
    {
        for_each_arrival(2 * reply_timeout_ms, [&](const udlink_completion &reply) {
            on_reply(mad::reply_payload(*static_cast<const umad_packet *>(reply.data)));
        });
    }

private:
    void register_agent(std::uint64_t methods)
    {
        udlink_agent_attr attr{};
        attr.methods[0] = methods;
        attr.flags = lane_ == Lane::alternate_qp ? UDLINK_AGENT_ALT_QP : 0;
        attr.mgmt_class = mad::mgmt_class;
        attr.class_version = mad::class_version;
        agent_ = check(udlink_agent_register(endpoint_, &attr), "udlink_agent_register");
    }

    Lane lane_;
    std::uint32_t agent_ = 0;
};

class Datagrams final : public Udlink {
public:
    explicit Datagrams(const Settings &settings) : Udlink(UDLINK_SERVICE_DATAGRAM, settings) {}

    std::size_t payload_size() const override { return 64; }

    Address listen() override { return own_qp(); }

    void answer_some() override
    {
        for_each_arrival(
            -1, [this](const udlink_completion &request) { reply(request, request.data); });
    }

    void request(Payload payload) override
    {
        check(udlink_dgram_send(endpoint_, &peer_, payload.data(), payload.size(),
                                UDLINK_MORE | UDLINK_SILENT, 0),
              "udlink_dgram_send");
    }

    void collect_some(const std::function<void(Payload)> &on_reply) override
    {
        for_each_arrival(reply_timeout_ms, [&](const udlink_completion &reply) {
            on_reply({static_cast<const std::byte *>(reply.data), reply.len});
        });
    }
};

} // namespace

std::unique_ptr<Transport> make_udlink_mad(const Settings &settings, Lane lane)
{
    return std::make_unique<Mads>(settings, lane);
}

std::unique_ptr<Transport> make_udlink_datagram(const Settings &settings)
{
    return std::make_unique<Datagrams>(settings);
}

} // namespace bench
