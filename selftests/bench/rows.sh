# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
#
# Reads rows/*.sh, on the host and in guests. Row NAME's setting KEY is ${spec[NAME.KEY]}.
#
# A row is a call of row() in such a file, which may also define functions for its commands.
# A rows/*.cmake file builds programs, which can use meter.hpp. page.rows has the manual's rows.
#
#   title, unit        higher is better if the unit ends in /s; better=lower|higher overrides that
#   udlink, peer:NAME  the command for one turn; there may be any number of peers
#   target             >=N or <=N
#   icount=yes         count instructions too, with BENCH_CLOCK=instructions; for programs that sleep
#   icount=only        the value is a count, taken in the counting guest; see instructions.hpp
#   bed, nodes, vm     roce, ib, or host (no module, no peer); guests; options for selftests/vm/run
#   setup, teardown    commands before the first turn and after the last
#   build, conda       more folders or CMake targets; a conda-forge package for build/conda/
#   rounds, timeout    the most rounds, for a slow row; seconds for a timed turn (120)
#
# Commands run on every node. On node 1 a turn prints one line, of which only the value is required:
#
#   result value=412.5 p50=412.5 p99=903.1 ops=1200 seconds=0.5 cpu=0.61
#
# p50 and p99 are in microseconds. The operations took those seconds, and so much processor time.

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
