# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
#
# Places and messages for the build and test scripts.

src=$(readlink -f "${BASH_SOURCE[0]%/*}/../..")
build=$(readlink -m "${UDLINK_BUILD:-$src/build}")
cache=$(readlink -m "${UDLINK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/udlink}")
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 2
}

# pause SECONDS: a sleep that starts no process.
pause() {
	[[ ${idle_fd-} ]] || exec {idle_fd}<> <(:)
	read -rt "$1" -u "$idle_fd" || true
}

# read_lists FILE...: the lines that are neither comments nor blank.
read_lists() {
	sed -e 's/^#.*//' -e 's/[[:space:]]#.*//' -e '/^[[:space:]]*$/d' "$@"
}

# install_from_conda PACKAGE: in build/conda/PACKAGE, once.
install_from_conda() {
	local prefix=$build/conda/$1

	[[ ! -e $prefix/.complete ]] || return 0
	command -v micromamba >/dev/null || die "micromamba is needed to get $1 from conda-forge"
	say "installing $1 from conda-forge in $prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$1" >/dev/null &&
		touch "$prefix/.complete"
}
