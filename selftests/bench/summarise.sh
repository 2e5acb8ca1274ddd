#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The arithmetic between a benchmark's samples and its verdict.
here=$(dirname "$0")
. "$here/../runner/tap.sh"

# summary UNIT TARGET FIELDS SIDE:VALUES...: FIELDS of a row of three rounds.
summary() {
	local side peers='' value round

	for side in "${@:5}"; do
		peers+=peer:${side%:*}$'\n'
	done
	for side in "${@:4}"; do
		[[ $side == udlink:* ]] || side=peer:$side
		round=0
		for value in ${side##*:}; do
			printf '6.12\ttime\trow\t%s\t%d\tvalue=%s\n' "${side%:*}" $((++round)) "$value"
		done
	done | jq -nR -f "$here/summarise.jq" --argjson rows "$(jq -n --arg unit "$1" --arg target "$2" \
		--arg peers "$peers" '[$ARGS.named + {name: "row", kernel: "6.12", rounds: 3}]')" |
		jq -c ".[0] | [$3]"
}

check_equal "a time's ratio is the median of the rounds' speed-ups" "[20,40,3,2,4,true]" \
	"$(summary us '>=3' .udlink,.peer,.ratio,.ratio_min,.ratio_max,.met 'udlink:10 20 30' 'a:40 40 90')"
check_equal "a rate's ratio is udlink's over the peer's" "[2,false]" \
	"$(summary MB/s '>=2.5' .ratio,.met 'udlink:20 20 20' 'a:10 10 10')"
check_equal "an upper bound is on udlink's cost" "[1.5,false]" \
	"$(summary us '<=1.25' .ratio,.met 'udlink:15 15 15' 'a:10 10 10')"
check_equal "the best peer is the one compared" '["b",0.5]' \
	"$(summary us '>=1' .beside,.ratio 'udlink:10 10 10' 'a:50 50 50' 'b:5 5 5')"
check_equal "with no peer the target bounds the value" "[null,true]" \
	"$(summary calls '<=0.1' .ratio,.met 'udlink:0 0.05 1')"
check_equal "with no target there is no verdict" "[2,null]" \
	"$(summary us '' .ratio,.met 'udlink:1 1 1' 'a:2 2 2')"
check_equal "a peer that fails is no win" '[false,"failed: b"]' \
	"$(summary us '>=1' .met,.error 'udlink:1 1 1' 'a:2 2 2' 'b:')"
tap_end
