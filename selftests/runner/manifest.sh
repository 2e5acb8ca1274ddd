# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034,SC2154
#
# Reads the "tests" files into jobs. A job is one test on one bed and kernel,
# and these arrays describe it. Documentation/testing.md gives the format.

job_name=() job_boot=() job_kind=() job_limit=() job_load=() job_topology=() job_command=()
job_suite=() job_conda=()

is_listed() {
	[[ ,$2, == *,"$1",* ]]
}

# parse_settings WHERE WORD...: fill in $setting.
parse_settings() {
	local where=$1 word kernel='(6\.1|6\.12|debug)' valid

	valid="^(bed=host|bed=(roce|ib)(,(roce|ib))?|nodes=[1-9]|(also|only)=$kernel(,$kernel)*"
	valid+="|kind=(tap|gtest|kunit|exit)|timeout=[1-9][0-9]*|load=no|(topology|suite|vm|conda)=.+)$"
	setting=([bed]=roce [nodes]=1 [kind]=tap [timeout]=120 [load]=yes
		[also]='' [only]='' [topology]='' [suite]='' [vm]='' [conda]='')
	for word in "${@:2}"; do
		[[ $word =~ $valid ]] || die "$where: bad setting '$word'"
		if [[ $word == vm=* ]]; then
			setting[vm]+=" ${word#*=}"
		else
			setting[${word%%=*}]=${word#*=}
		fi
	done
	[[ ${setting[kind]} != kunit ]] || setting[only]=debug
	[[ ! ${setting[conda]} ]] || command -v micromamba >/dev/null || setting[suite]=mpi
}

# is_due KERNEL: whether this run wants the test in $setting on KERNEL.
is_due() {
	[[ ! $only_kernel || $only_kernel == "$1" ]] || return
	[[ ! $only_host || ${setting[bed]} == host ]] || return
	if [[ ${setting[bed]} == host ]]; then
		[[ $1 == 6.12 ]]
	elif [[ ${setting[only]} ]]; then
		is_listed "$1" "${setting[only]}"
	else
		[[ $only_kernel || $everywhere ]] || is_listed "$1" "6.12,${setting[also]}"
	fi
}

# suite_on KERNEL: "make test" leaves the other kernels to "make test-rest".
suite_on() {
	job_in=${setting[suite]}
	[[ $job_in || $1 == 6.12 ]] || job_in=rest
}

# is_chosen FOLDER/NAME: a test that is named in full runs whatever its suite.
is_chosen() {
	local pattern in_suite=

	[[ ${setting[suite]:-rest} != "${suite:-rest}" && ! $list ]] || in_suite=1
	[[ ${patterns[*]} || ! $in_suite ]] || return 0
	for pattern in "${patterns[@]}"; do
		# shellcheck disable=SC2053 # Patterns may hold wildcards.
		if [[ $1 == "$pattern" ]] || [[ $in_suite && ($1 == $pattern || $1 == $pattern/*) ]]; then
			matched+=(["$pattern"]=1)
			return 0
		fi
	done
	return 1
}

# add_job NAME COMMAND KERNEL BED
add_job() {
	local kind=${setting[kind]} command=$2 limit=${setting[timeout]}

	[[ $kind != kunit ]] || kind=tap command="selftests/runner/kunit $command"
	[[ $3 != debug ]] || limit=$((limit * 3))
	if [[ $4 == host ]]; then
		job_boot+=("host host 1")
	else
		job_boot+=("$3 $4 ${setting[nodes]}${setting[vm]}")
	fi
	job_name+=("$1") job_kind+=("$kind") job_limit+=("$limit") job_command+=("$command")
	job_load+=("${setting[load]}") job_topology+=("${setting[topology]}")
	job_suite+=("$job_in") job_conda+=("${setting[conda]}")
}

# read_manifest FILE
read_manifest() {
	local folder=${1%/tests} line words name kernel bed job_in
	local -A setting

	while IFS= read -r line || [[ $line ]]; do
		[[ ! $line =~ ^[[:space:]]*(#|$) ]] || continue
		[[ $line =~ [[:space:]]--[[:space:]]+(.+) ]] || die "$1: no ' -- COMMAND' in: $line"
		local command=${BASH_REMATCH[1]}
		read -ra words <<<"${line%%[[:space:]]--[[:space:]]*}"
		name=${folder##*/}/${words[0]}
		parse_settings "$1: ${words[0]}" "${words[@]:1}"
		is_chosen "$name" || continue
		for kernel in ${only_kernel:-6.12 debug 6.1}; do
			is_due "$kernel" || continue
			suite_on "$kernel"
			# A choice of tests or kernels holds across the two.
			[[ $job_in == "$suite" || ${patterns[*]}$only_kernel$everywhere$list ]] || continue
			for bed in ${setting[bed]//,/ }; do
				add_job "$name" "$command" "$kernel" "$bed"
			done
		done
	done <"$1"
}
