# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What the Markdown tables share.

# Three significant digits.
def figure:
  if . == null then "-"
  elif . <= 0 then tostring
  else (log10 | floor - 2) as $power
    | if $power >= 0 then (. / pow(10; $power) | round) * pow(10; $power)
      else (. * pow(10; -$power) | round) / pow(10; -$power) end
    | tostring
  end;

def line: "| " + (map(gsub("\\|"; "\\|")) | join(" | ")) + " |";
def heading: line, (map("---") | line);

def with_unit($unit): if . == null then "-" else "\(figure) \($unit)" end;
