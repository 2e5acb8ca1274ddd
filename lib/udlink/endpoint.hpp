// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the opaque handle of the C interface holds.
#pragma once

#include "error.hpp"
#include "reaper.hpp"
#include "submission_queue.hpp"

struct udlink_endpoint {
    udlink_endpoint(udlink::detail::Descriptor &&own, udlink::detail::Mapping &&rings,
                    udlink::detail::Mapping &&mark, const udlink_setup &granted,
                    const udlink_options &options, uint32_t poll_max_us);

    // False in a forked child, which has no rings.
    [[nodiscard]] bool is_ours() const noexcept { return *owner_mark.at<bool>(0); }

    // A public call: runs the body if the endpoint is this process's, and notes any failure.
    template <typename Body>
    [[nodiscard, gnu::always_inline]] auto call(const char *doing, const Body &body) const
        -> decltype(body())
    {
        if (!is_ours()) [[unlikely]]
            return udlink::detail::fail(
                EPERM, "%s: the endpoint belongs to a parent process; open one after fork()",
                doing);
        return udlink::detail::noted(doing, body());
    }

    // The same, for a call that only one service has.
    template <typename Body>
    [[nodiscard, gnu::always_inline]] auto call(udlink_service service, const char *doing,
                                                const Body &body) const
    {
        return call(doing, [&] { return setup.service == service ? body() : -EOPNOTSUPP; });
    }

    const udlink::detail::Descriptor descriptor;
    udlink::detail::Mapping mapping;
    const udlink::detail::Mapping owner_mark; // a page that fork() wipes
    const udlink_setup setup;
    const uint8_t sl;
    const uint8_t traffic_class;
    // False while every send was a MAD request, whose reply a closing caller does not want.
    std::atomic<bool> lingers;
    udlink::detail::SubmissionQueue submissions;
    udlink::detail::Reaper reaper;
};
