#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The command line, and "udlink run". Neither needs the module.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

# refused PATTERN ARGUMENT...
refused() {
	check_run "udlink ${*:2} is refused" 2 "^udlink: .*$1.*; see 'udlink ([a-z]+ )?--help'$" udlink "${@:2}"
}

check_run "--version gives one" 0 '^udlink [0-9]+\.[0-9]+\.[0-9]+$' udlink --version
check_run "no command gives the usage" 2 'udlink .OPTIONS' udlink
for command in devices stat serve ping bench sweep route run; do
	check_run "$command has help" 0 "udlink $command .OPTIONS.*--device" udlink $command --help
done

refused 'not expected: what' what
refused 'TARGET is required' ping
refused 'not expected: ' bench a b
refused "'101' is not a number from 0 to 100" ping --max-loss 101 a
for list in 'a[2-1]' 'a[1' 'a]' 'a[]' 'a[x]' 'a[1-2-3]' 'a[[1]]'; do
	check_run "$list is no host list" 2 'is no host list; write it like' udlink ping "$list"
done
check_run "a host list has a bound" 2 'more than 100000 targets' udlink ping 'a[0-99999][0-4294967295]'
refused 'tcp not in' ping --mode tcp a
for count in -1 1.5 0x10 '' 4294967296; do
	refused "'$count' is not a number from 0 to 4294967295" ping -c "$count" a
done
refused "'nan' is not a number" ping -i nan a
refused "'0' is not a number from 0.001" ping -W 0 a
refused "'0' is not a number from 1" serve --max-size 0
refused 'requires --watch' stat -c 2
refused 'excludes' stat --json --format prometheus
refused 'give the command after --' run true
refused 'give the command after --' run --
check_run "an argument cannot steer the terminal" 2 '\\x1b\[2J' udlink $'\e[2J'

check_run "run passes arguments as they are" 0 '^<\[a,b\]><><-d><a b>$' \
	udlink run -- printf '<%s>' '[a,b]' '' -d 'a b'
check_run "run passes the status" 7 '^$' udlink run -- sh -c 'exit 7'
check_run "run passes the device" 0 '^mlx5_1:2$' udlink run -d mlx5_1:2 -- printenv UDLINK_DEVICE
check_run "run puts the drop-in first" 0 '^/[^:]*/lib/udlink:/before$' \
	env LD_LIBRARY_PATH=/before udlink run -- printenv LD_LIBRARY_PATH
check_run "run adds no empty folder" 0 '^/[^:]*/lib/libfabric$' \
	env FI_PROVIDER_PATH= udlink run -- printenv FI_PROVIDER_PATH
check_run "run explains a missing command" 127 "cannot run 'absent'.*check its name and PATH" \
	udlink run -- absent
check_run "run explains a file that is no program" 126 'check that it is an executable' \
	udlink run -- /dev/null

alone=$(mktemp -d)
trap 'rm -r "$alone"' EXIT
mkdir "$alone/bin"
cp "$(command -v udlink)" "$alone/bin"
check_run "run refuses to go on without the drop-in" 2 'libibumad.so.3 is missing; build or install' \
	env LD_LIBRARY_PATH="$UDLINK_BUILD/lib" "$alone/bin/udlink" run -- true
tap_end
