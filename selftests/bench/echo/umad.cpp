// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The exchange on libibumad, be it the stock one or the drop-in.
#include "mad.hpp"

#include <cerrno>

#include <infiniband/umad.h>

namespace bench {
namespace {

class Umad final : public Transport {
public:
    explicit Umad(const Settings &settings)
        : settings_(settings), local_(port_address(settings.device)),
          port_(check(umad_open_port(settings.device.c_str(), 1), "umad_open_port"))
    {
    }

    ~Umad() override { umad_close_port(port_); }

    std::size_t payload_size() const override { return mad::payload_size; }

    Address listen() override
    {
        register_agent(mad::served_methods);
        return local_;
    }

    void answer_some() override
    {
        receive(-1);
        in_.packet.mad_hdr.method = UMAD_METHOD_GET_RESP;
        in_.header.addr.qkey = htobe32(UMAD_QKEY);
        send(in_, 0);
    }

    void connect(const Address &responder) override
    {
        register_agent(0);
        umad_set_addr(&out_, responder.lid, static_cast<int>(responder.qpn), 0, UMAD_QKEY);
        if (responder.lid == 0) {
            out_.header.addr.grh_present = 1;
            out_.header.addr.gid_index = local_.gid_index;
            out_.header.addr.hop_limit = 64;
            std::ranges::copy(responder.gid, out_.header.addr.gid);
        }
    }

    void request(Payload payload) override
    {
        mad::fill_request(out_.packet, ++tid_, payload);
        send(out_, reply_timeout_ms);
    }

    void collect_some(const std::function<void(Payload)> &on_reply) override
    {
        receive(2 * reply_timeout_ms);
        check(-umad_status(&in_), "a request");
        on_reply(mad::reply_payload(in_.packet));
    }

private:
    // Laid out as ib_user_mad, whose flexible array a C++ member may not have.
    struct Buffer {
        struct {
            std::uint32_t agent_id, status, timeout_ms, retries, length;
            ib_mad_addr_t addr;
        } header;
        umad_packet packet;
    };
    static_assert(offsetof(Buffer, packet) == sizeof(ib_user_mad));

    void register_agent(std::uint64_t methods)
    {
        umad_reg_attr attr{};
        attr.mgmt_class = mad::mgmt_class;
        attr.mgmt_class_version = mad::class_version;
        attr.method_mask[0] = methods;
        check(-umad_register2(port_, &attr, &agent_), "umad_register2");
    }

    void send(Buffer &buffer, int timeout_ms)
    {
        check(
            umad_send(port_, static_cast<int>(agent_), &buffer, sizeof(umad_packet), timeout_ms, 0),
            "umad_send");
    }

    // With many in flight a MAD is usually waiting, and trying first saves the poll().
    void receive(int timeout_ms)
    {
        int length = sizeof(umad_packet);
        if (settings_.depth > 1 && umad_recv(port_, &in_, &length, 0) >= 0)
            return;
        length = sizeof(umad_packet);
        check(umad_recv(port_, &in_, &length, timeout_ms), "umad_recv");
    }

    Settings settings_;
    Address local_;
    int port_;
    std::uint32_t agent_ = 0;
    std::uint32_t tid_ = 0;
    Buffer in_{}, out_{};
};

} // namespace

std::unique_ptr<Transport> make_umad(const Settings &settings)
{
    return std::make_unique<Umad>(settings);
}

} // namespace bench
