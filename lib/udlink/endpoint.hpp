// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the opaque handle of the C interface holds.
#pragma once

#include "reaper.hpp"
#include "submission_queue.hpp"

struct udlink_endpoint {
    udlink_endpoint(udlink::detail::Descriptor &&own, udlink::detail::Mapping &&rings,
                    udlink::detail::Mapping &&mark, const udlink_setup &granted,
                    const udlink_options &options);

    // False in a forked child, which has no rings.
    [[nodiscard]] bool is_ours() const noexcept { return *owner_mark.at<bool>(0); }

    [[nodiscard]] int expect(udlink_service service) const noexcept
    {
        if (!is_ours())
            return -EPERM;
        return setup.service == service ? 0 : -EOPNOTSUPP;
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
