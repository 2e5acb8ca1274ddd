// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The JSON forms, together because their library is slow to compile. Each is one line.
#pragma once

#include "bench.hpp"
#include "check.hpp"
#include "devices.hpp"
#include "ping.hpp"
#include "route.hpp"
#include "serve.hpp"
#include "stat.hpp"

namespace udlink::tool {

[[nodiscard]] std::string to_json(const std::vector<PortReport> &reports, const Holders &holders);
[[nodiscard]] std::string to_json(const std::vector<PortCounters> &ports);
[[nodiscard]] std::string to_json(const ServeReport &report);
[[nodiscard]] std::string to_json(const PingReport &report);
[[nodiscard]] std::string to_json(const BenchReport &report);
[[nodiscard]] std::string to_json(const CheckReport &report);
[[nodiscard]] std::string to_json(const RouteReport &report);

} // namespace udlink::tool
