// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// libudlink itself, with one system call for all that is queued. MPI cannot work this way.
#include <array>

#include <udlink.hpp>

#include "channel.hpp"

namespace bench {
namespace {

udlink::Options options_for(Waiting waiting)
{
    udlink::Options options;
    options.poll_us = waiting == Waiting::spin ? 1'000'000 : 0;
    return options;
}

class UdlinkChannel final : public Channel {
public:
    explicit UdlinkChannel(Waiting waiting) : endpoint_(options_for(waiting)) {}

    std::string address() override { return udlink::to_string(endpoint_.address()); }

    void connect(const std::string &address) override
    {
        peer_ = endpoint_.add_peer(udlink::parse_message_address(address));
    }

    void send(Buffer data, std::uint64_t tag) override
    {
        bool copied = data.size() <= UDLINK_INJECT_MAX;
        sending += !copied;
        submit(copied ? udlink_msg_inject : udlink_msg_send, data, tag);
    }

    void receive(Buffer space, std::uint64_t tag) override { submit(udlink_msg_recv, space, tag); }

    void progress() override
    {
        for (const udlink::Completion &completion : endpoint_.wait(completions_)) {
            if (completion.status)
                throw std::system_error(-completion.status, std::generic_category());
            sending -= completion.type == UDLINK_OP_MSG_SEND;
            received += completion.type == UDLINK_OP_MSG_RECV;
        }
    }

private:
    void submit(decltype(udlink_msg_send) *call, Buffer buffer, std::uint64_t tag)
    {
        udlink_msg message{};
        message.buffer = buffer.data();
        message.len = buffer.size();
        message.tag = tag;
        message.peer = peer_;
        message.flags = UDLINK_MORE;
        udlink::check(call(endpoint_.get(), &message));
    }

    udlink::MessageEndpoint endpoint_;
    std::uint32_t peer_ = 0;
    std::array<udlink::Completion, 128> completions_;
};

} // namespace

std::unique_ptr<Channel> make_batched_channel(Waiting waiting)
{
    return std::make_unique<UdlinkChannel>(waiting);
}

} // namespace bench
