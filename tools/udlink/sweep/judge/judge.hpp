// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// From facts to a verdict. Nothing here does I/O or reads a clock.
#pragma once

#include "sweep/report.hpp"
#include "sweep/site.hpp"

namespace udlink::tool::sweep {

// Runs every judgement. The earlier survey, which may be null, tells new errors from old.
[[nodiscard]] Report judge(Survey survey, const Survey *earlier, const Site &site);

// Hands on what must outlast one sweep: the links that are still lost, what the operator has
// accepted, and the errors that count against a rate.
void remember(Survey &survey, const Survey &earlier, const Thresholds &thresholds);
// Takes the fabric as it is in this survey for the way that it should be.
void accept(Survey &survey);

[[nodiscard]] Changes compare(const Report &before, const Report &after, const Site &site);

} // namespace udlink::tool::sweep
