// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "multi_receive.hpp"

#include <algorithm>

namespace udlink::fabric {
namespace {

constexpr uint64_t shared_user_data = marked(Mark::multi_receive);

udlink_completion failure(uint64_t user_data, int error)
{
    udlink_completion completion{};
    completion.user_data = user_data;
    completion.status = error;
    completion.type = UDLINK_OP_MSG_RECV;
    completion.flags = UDLINK_CQE_UNTAGGED;
    completion.source = UDLINK_PEER_ANY;
    return completion;
}

} // namespace

int MultiReceives::add(const Receive &receive)
{
    if (receives_.size() >= most_)
        return -FI_EAGAIN;
    receives_.push_back(receive);
    return 0;
}

std::optional<udlink_completion> MultiReceives::post()
{
    while (!posted_ && !receives_.empty()) {
        const Receive &first = receives_.front();
        udlink_msg message = first.message;
        if (first.shared)
            message.user_data = shared_user_data;

        int error = first.cancelled ? -ECANCELED : udlink_msg_recv(endpoint_, &message);
        if (error == -EAGAIN)
            break;
        if (first.shared)
            posted_ = true;
        else
            receives_.pop_front();
        if (error)
            return failure(message.user_data, error);
    }
    return std::nullopt;
}

std::optional<udlink_completion> MultiReceives::cancel(void *context)
{
    auto found = std::ranges::find(receives_, context, &Receive::context);
    if (found == receives_.end())
        return std::nullopt;
    if (found == receives_.begin() && posted_) {
        // If a message has just taken it, post() ends what is left.
        found->cancelled = true;
        udlink_cancel(endpoint_, shared_user_data, UDLINK_SILENT, 0);
        return std::nullopt;
    }
    const uint64_t user_data = found->message.user_data;
    receives_.erase(found);
    return failure(user_data, -ECANCELED);
}

bool MultiReceives::complete(Completion &completion)
{
    Receive &first = receives_.front();
    udlink_msg &left = first.message;
    completion.entry.op_context = first.context;
    completion.entry.buf = left.buffer;
    left.buffer = static_cast<char *>(left.buffer) + completion.entry.len;
    left.len -= completion.entry.len;
    posted_ = false;
    if (!completion.error && left.len && left.len >= first.min_left)
        return first.report;

    completion.entry.flags |= FI_MULTI_RECV;
    receives_.pop_front();
    return true;
}

} // namespace udlink::fabric
