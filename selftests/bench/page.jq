# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# One of the manual's tables, $table, from bench.json and from page.rows in $list.
# A row that is not in the input, or that failed, is left out or blank.
include "figures";

def kernels: "6.12", "6.1";

def grouped: tostring | until(test("^[0-9]{4}") | not; sub("(?<a>^[0-9]+)(?<b>[0-9]{3})"; "\(.a),\(.b)"));
def count: if . == null then "-" else round | grouped end;
def amount($unit): "\(figure | grouped) \($unit)";
def missed: if .met == false then ", **missed**" else "" end;

def result:
  if . == null then "-"
  elif .beside then
    "\(.udlink | figure | grouped) against \(.peer | figure | grouped) \(.unit): "
    + "**\(.ratio | figure)** (\(.ratio_min | figure) to \(.ratio_max | figure))"
  else .unit as $unit | .udlink | amount($unit) end
  + if .met == false then ", missed" else "" end;

def limit: if .target then "\(.bound) \(.target | grouped)" else "-" end;

map(select(.error == null)) as $all
| def row($name; $kernel): first($all[] | select(.name == $name and .kernel == $kernel)) // null;
  [$list | split("\n")[] | select(test("^[a-z]")) | split(" ")
   | {own: row(.[1]; "6.1").udlink, readme: (.[2] == "readme"), runs: [row(.[0]; kernels)]}
   | . + ([.runs[] | values] | select(. != []) | {any: .[0], rounds: (map(.rounds) | min),
       beside: (map(.beside | values) | if .[0] == .[-1] then .[:1] else . end | join(" / "))})]
  as $rows
| if $table == "timed" then
    (["Work", "Beside", "On 6.12", "On 6.1", "Rounds", "Target", "Own instructions"] | heading),
    ($rows[] | [.any.title, (if .beside == "" then "-" else .beside end), (.runs[] | result),
                (.rounds | tostring), (.any | limit), (.own | count)] | line)
  elif $table == "readme" then
    (["Work", "Beside", "Times as fast, on 6.12", "On 6.1"] | heading),
    ($rows[] | select(.readme and .rounds >= 3)
     | [.any.title, .beside, (.runs[].ratio | if . then . * 10 | round / 10 | tostring else "-" end)]
     | line)
  else
    (["Work", "Count", "Budget"] | heading),
    ($all[] | select(.name | startswith("cost-"))
     | [.title,
        (.udlink | count) + if .beside then ", \(.ratio | figure) times that \(.beside)" else "" end,
        limit + if .beside then " times" else "" end + missed] | line)
  end
