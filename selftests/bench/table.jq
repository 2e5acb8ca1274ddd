# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Two Markdown tables from bench.json: the results, and what lies behind them.

include "figures";

def both(f): [.sides.udlink, .sides[.beside // empty] | f | figure] | join(" / ");

map(select(.name | startswith("size-") | not)) |
# A row's kernels stand together.
(map(.name) as $names | sort_by(.name as $name | $names | index([$name]))) |
(["Work", "Kernel", "Rounds", "udlink", "Beside", "Ratio (range)", "Target", "Met"] | heading),
(.[] | .unit as $unit | [
  .title, .kernel, (.rounds | tostring), (.udlink | with_unit($unit)),
  (if .beside then "\(.beside): \(.peer | with_unit($unit))" else "-" end),
  (if .ratio then "\(.ratio | figure) (\(.ratio_min | figure) to \(.ratio_max | figure))" else "-" end),
  (if .target then "\(.bound) \(.target)" else "-" end),
  (.error // if .met == null then "-" elif .met then "yes" else "no" end)
] | line),
"",
"Each cell below is udlink / its peer.",
"",
(["Row", "Kernel", "p50 (us)", "p99 (us)", "CPU per operation (us)", "Instructions per operation"]
 | heading),
(.[] | select(.sides.udlink.p50) | [.name, .kernel, both(.p50), both(.p99), both(.cpu_us_per_op), both(.instructions_per_op)] | line)
