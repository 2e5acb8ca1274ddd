// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdexcept>

#include <poll.h>
#include <ucp/api/ucp.h>

#include "channel.hpp"

namespace bench {
namespace {

void check(ucs_status_t status)
{
    if (status != UCS_OK)
        throw std::runtime_error(std::string("UCX: ") + ucs_status_string(status));
}

// The transport comes from UCX_TLS. Nothing is closed, since the process ends with its turn.
class UcxChannel final : public Channel {
public:
    explicit UcxChannel(Waiting waiting) : waiting_(waiting)
    {
        ucp_params_t params{};
        params.field_mask = UCP_PARAM_FIELD_FEATURES;
        params.features = UCP_FEATURE_TAG | (waiting == Waiting::sleep ? UCP_FEATURE_WAKEUP : 0);
        check(ucp_init(&params, nullptr, &context_));

        ucp_worker_params_t worker{};
        worker.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
        worker.thread_mode = UCS_THREAD_MODE_SINGLE;
        check(ucp_worker_create(context_, &worker, &worker_));

        on_sent_.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
        on_sent_.user_data = this;
        on_received_ = on_sent_;
        on_sent_.cb.send = [](void *request, ucs_status_t status, void *self) {
            static_cast<UcxChannel *>(self)->finish(request, status).sending--;
        };
        on_received_.cb.recv = [](void *request, ucs_status_t status, const ucp_tag_recv_info_t *,
                                  void *self) {
            static_cast<UcxChannel *>(self)->finish(request, status).received++;
        };
    }

    std::string address() override
    {
        ucp_address_t *address = nullptr;
        size_t size = 0;
        check(ucp_worker_get_address(worker_, &address, &size));
        return {reinterpret_cast<char *>(address), size};
    }

    void connect(const std::string &address) override
    {
        ucp_ep_params_t params{};
        params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
        params.address = reinterpret_cast<const ucp_address_t *>(address.data());
        check(ucp_ep_create(worker_, &params, &peer_));
    }

    // The registration cache then has it for every transfer.
    void prepare(Buffer memory) override
    {
        ucp_mem_map_params_t params{};
        params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
        params.address = memory.data();
        params.length = memory.size();
        ucp_mem_h handle = nullptr;
        check(ucp_mem_map(context_, &params, &handle));
    }

    void send(Buffer data, std::uint64_t tag) override
    {
        sending += is_pending(ucp_tag_send_nbx(peer_, data.data(), data.size(), tag, &on_sent_));
    }

    void receive(Buffer space, std::uint64_t tag) override
    {
        if (!is_pending(
                ucp_tag_recv_nbx(worker_, space.data(), space.size(), tag, ~0ULL, &on_received_)))
            received++;
    }

    void progress() override
    {
        if (!ucp_worker_progress(worker_) && waiting_ == Waiting::sleep)
            sleep();
        check(failure_);
    }

private:
    // With a limit, since ucp_worker_wait() over UD now and then never returns.
    void sleep()
    {
        constexpr int longest_ms = 100;
        pollfd events = {.fd = -1, .events = POLLIN, .revents = 0};
        check(ucp_worker_get_efd(worker_, &events.fd));
        const ucs_status_t armed = ucp_worker_arm(worker_);
        if (armed == UCS_ERR_BUSY)
            return;
        check(armed);
        poll(&events, 1, longest_ms);
    }

    static bool is_pending(ucs_status_ptr_t request)
    {
        if (UCS_PTR_IS_ERR(request))
            check(UCS_PTR_STATUS(request));
        return request;
    }

    Channel &finish(void *request, ucs_status_t status)
    {
        if (status != UCS_OK)
            failure_ = status;
        ucp_request_free(request);
        return *this;
    }

    Waiting waiting_;
    ucp_context_h context_ = nullptr;
    ucp_worker_h worker_ = nullptr;
    ucp_ep_h peer_ = nullptr;
    ucp_request_param_t on_sent_{}, on_received_{};
    ucs_status_t failure_ = UCS_OK;
};

} // namespace

std::unique_ptr<Channel> make_ucx_channel(Waiting waiting)
{
    return std::make_unique<UcxChannel>(waiting);
}

} // namespace bench
