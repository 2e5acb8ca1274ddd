// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The cabling, against the plan.
#include "judgements.hpp"

namespace udlink::tool::sweep {

void judge_plan(const Evidence &evidence, Findings &findings)
{
    explain_absence(evidence.survey, evidence.site.plan.links, findings);
}

} // namespace udlink::tool::sweep
