// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "client.hpp"

#include <bit>
#include <stdexcept>

namespace vhca {
namespace {

constexpr uint32_t control_magic = 0xdeadbeef;
constexpr size_t batch_size = 64;

struct ConnectData {
    uint32_t id; // the slot, in the reply
    uint32_t qpn;
    uint32_t is_sm;
    char node[32];
    uint8_t padding[20];
};

class Batch {
public:
    explicit Batch(std::span<SimPacket> packets) : size(std::min(packets.size(), batch_size))
    {
        for (size_t i = 0; i < size; ++i) {
            vectors_[i] = {&packets[i], sizeof(SimPacket)};
            headers[i] = {};
            headers[i].msg_hdr.msg_iov = &vectors_[i];
            headers[i].msg_hdr.msg_iovlen = 1;
        }
    }

    size_t size;
    mmsghdr headers[batch_size];

private:
    iovec vectors_[batch_size];
};

} // namespace

Client::Client(const Simulator &simulator, std::string node, bool listens)
    : simulator_(simulator), node_(std::move(node))
{
    static uint32_t last_id;
    ConnectData hello{.id = ++last_id, .qpn = 0, .is_sm = listens, .node = {}, .padding = {}};

    node_.copy(hello.node, sizeof(hello.node) - 1);
    control_.bind(simulator.socket_name("ctl" + std::to_string(hello.id)));
    data_.bind(simulator.socket_name("in" + std::to_string(hello.id)));
    control_.connect(simulator.socket_name("ctl"));
    slot_ =
        std::bit_cast<ConnectData>(control(Request::connect, std::bit_cast<Attribute>(hello))).id;
    data_.connect(simulator.socket_name("out" + std::to_string(slot_)));
}

Attribute Client::control(Request request, const Attribute &data) const
{
    struct {
        uint32_t magic;
        uint32_t slot;
        Request request;
        uint32_t length;
        Attribute data;
    } message{control_magic, slot_, request, sizeof(data), data};

    check(write(control_.get(), &message, sizeof(message)), "request to ibsim");
    check(read(control_.get(), &message, sizeof(message)), "reply from ibsim");
    if (message.request == Request::error)
        throw std::runtime_error("ibsim refused a request for node " + node_);
    return message.data;
}

void Client::set_is_sm(bool is_sm) const
{
    if (is_sm) {
        control(Request::set_is_sm, {1});
        return;
    }
    // The client that clears the bit stops listening, so a passing one does it.
    const Client passing(simulator_, node_, false);
    passing.control(Request::set_is_sm, {0});
    passing.control(Request::disconnect);
}

void Client::send(std::span<SimPacket> packets) const
{
    while (!packets.empty()) {
        Batch batch(packets);
        packets = packets.subspan(check(sendmmsg(fd(), batch.headers, batch.size, 0), "send"));
    }
}

void Client::receive(std::vector<SimPacket> &packets) const
{
    SimPacket buffers[batch_size];
    Batch batch(buffers);
    const int count = recvmmsg(fd(), batch.headers, batch.size, MSG_DONTWAIT, nullptr);

    if (count >= 0 || errno != EAGAIN)
        packets.insert(packets.end(), buffers, buffers + check(count, "receive"));
}

} // namespace vhca
