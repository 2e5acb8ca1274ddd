# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Turns the samples of the input, and the descriptions in $rows, into bench.json: an array
# with an object for each row and kernel. A field that does not apply is null.
#
#   name, title, kernel, unit, rounds   what was measured
#   udlink, peer, beside                the medians, in unit, and the name of the peer compared
#   ratio, ratio_min, ratio_max         the median and range of the rounds' ratios
#   target, bound, met                  "at least" or "at most"; with no peer it bounds udlink itself
#   sides                               for udlink and each peer: value, samples, p50, p99,
#                                       cpu_us_per_op, cpu_s_per_turn and instructions_per_op
#   error                               the sides that failed

def median:
  map(numbers) | sort
  | if length == 0 then null else (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 end;

def divide(a; b): if a == null or b == null or b == 0 then null else a / b end;

def parse_sample:
  split("\t") as [$kernel, $clock, $name, $side, $round, $words]
  | [$words // "" | scan("([a-z_0-9]+)=([-+.e0-9]+)(?: |$)") | {(.[0]): (.[1] | tonumber)}]
  | add + {$kernel, $clock, $name, $side, $round};

# A program's own figure covers its timed part; the harness sees the whole turn.
def cpu_per_op: divide(.cpu // .turn_cpu; divide(.ops; 1e6));

# With -icount shift=0, a nanosecond is an instruction.
def instructions($unit):
  if .seconds and .ops then divide(.seconds * 1e9; .ops)
  elif $unit == "us" then .value * 1e3
  else divide(1e9; .value) end;

def details: {
  p50: map(.p50) | median,
  p99: map(.p99) | median,
  cpu_us_per_op: map(cpu_per_op) | median,
  cpu_s_per_turn: map(.turn_cpu) | median,
  samples: map(.value)
};

def summarise($samples):
  . as $row
  | (.clock // "time") as $main
  | def turns($clock; $side): $samples | map(select(.clock == $clock and .side == $side));
    def typical($side): turns($main; $side) | map(.value) | median;
    def counted($side):
      if $main == "time" then turns("instructions"; $side) | map(instructions($row.unit)) | median
      else null end;
    def incomplete($side):
      (turns($main; $side) | length) != $row.rounds
      or ($row.icount_rounds and (turns("instructions"; $side) | length) != $row.icount_rounds);

  (.better == "higher" or (.better != "lower" and (.unit | endswith("/s")))) as $higher
  | (.target | startswith("<")) as $at_most
  | (.target[2:] | if . == "" then null else tonumber end) as $target
  | (.peers | split("\n") | map(select(. != ""))) as $peers
  | ($peers | map(select(typical(.))) | if $higher then max_by(typical(.)) else min_by(typical(.)) end)
    as $peer
  | [turns($main; "udlink")[] as $ours | turns($main; $peer)[] | select(.round == $ours.round)
     | if $higher != $at_most then divide($ours.value; .value) else divide(.value; $ours.value) end]
    as $ratios
  | (["udlink"] + $peers | map(select(incomplete(.)) | ltrimstr("peer:"))) as $failed
  | (if $peers == [] then typical("udlink") else $ratios | median end) as $figure
  | {
      name, title, kernel, unit, rounds,
      udlink: typical("udlink"),
      peer: typical($peer),
      beside: ($peer | if . then ltrimstr("peer:") else . end),
      ratio: ($ratios | median),
      ratio_min: ($ratios | min),
      ratio_max: ($ratios | max),
      target: $target,
      bound: (if $at_most then "at most" else "at least" end),
      met: (if $target == null then null
            elif $figure == null or $failed != [] then false
            elif $at_most then $figure <= $target
            else $figure >= $target end),
      sides: (["udlink"] + $peers | map({(ltrimstr("peer:")):
        ({value: typical(.), instructions_per_op: counted(.)} + (turns($main; .) | details))}) | add),
      error: (if $failed == [] then null else "failed: " + ($failed | join(", ")) end)
    };

[inputs | parse_sample | select(.value)] as $samples
| $rows
| map(. as $row | summarise($samples | map(select(.name == $row.name and .kernel == $row.kernel))))
