# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
#
# Reads rows/*.sh, on the host and in guests. Documentation/performance.md
# gives the format. Row NAME's setting KEY is ${spec[NAME.KEY]}.

rows=()
declare -A spec=()

# row NAME KEY=VALUE...
row() {
	local name=$1 word valid

	valid='^((title|unit|udlink|setup|teardown|build|conda|vm|peer:[^=]+)=.+|target=[<>]=[0-9.]+'
	valid+='|better=(lower|higher)|bed=(roce|ib|host)|nodes=[1-9]|icount=(yes|only)|timeout=[0-9]+|rounds=[1-9])$'
	[[ $name =~ ^[[:alnum:]-]+$ && ! ${spec[$name.file]-} ]] || die "$row_file: bad or repeated name '$name'"
	rows+=("$name")
	for word in file="$row_file" bed=roce nodes=1 timeout=120 \
		{title,unit,udlink,target,better,icount,setup,teardown,build,conda,vm,rounds,peers}=; do
		spec+=(["$name.${word%%=*}"]="${word#*=}")
	done
	for word in "${@:2}"; do
		[[ $word =~ $valid ]] || die "$row_file: $name: bad setting '$word'"
		spec+=(["$name.${word%%=*}"]="${word#*=}")
		[[ $word != peer:* ]] || spec+=(["$name.peers"]="${spec[$name.peers]}${word%%=*}"$'\n')
	done
	[[ ${spec[$name.title]} && ${spec[$name.unit]} && ${spec[$name.udlink]} ]] ||
		die "$row_file: $name needs title=, unit= and udlink="
}

# row_rounds NAME ROUNDS: how many of a run's rounds the row takes part in.
row_rounds() {
	local most=${spec[$1.rounds]:-$2}

	echo $((most < $2 ? most : $2))
}

for row_file in "${BENCH_ROWS:-$src/selftests/bench/rows}"/*.sh; do
	# shellcheck source=/dev/null
	. "$row_file"
done
