#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make install" and "make uninstall" in a scratch folder, and what they install.
# shellcheck disable=SC2317
. "$(dirname "$0")/../runner/tap.sh"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
prefix=$work/prefix
examples=$prefix/share/doc/udlink/examples
unset LD_LIBRARY_PATH MAKEFLAGS

# Without headers no module is built; the package suite installs one.
make_here() {
	make -s -C "$UDLINK_SRC" -o user -o module KDIR=/nonexistent "$@"
}

tree() {
	find "$1" -mindepth 1 -printf '%P\n' | sort
}

mkdir -p "$prefix/bin" "$prefix/share/man"
echo other >"$prefix/bin/other"
before=$(tree "$prefix")
check "make install-user installs under PREFIX" make_here install-user PREFIX="$prefix"
PATH=$prefix/bin:$PATH
libdir=$(dirname "$(find "$prefix" -name libudlink.so)")
export PKG_CONFIG_PATH=$libdir/pkgconfig

version=$(pkg-config --modversion udlink)
check_equal "the tool, pkg-config and DKMS have one version" "udlink $version 1" \
	"$(udlink --version) $(grep -cxF "PACKAGE_VERSION=\"$version\"" "$UDLINK_SRC/dkms.conf")"
check_equal "the tool, the drop-in and the provider find the installed library" 3 \
	"$(ldd "$prefix/bin/udlink" "$libdir"/{udlink/libibumad.so.3,libfabric/libudlink-fi.so} |
		grep -c "libudlink.so.1 => $prefix/")"
check "udlink run selects the installed drop-in" \
	grep -q "libibumad.so.3 => $libdir/udlink/" < <(udlink run -- ldd "$prefix/bin/udlink")
read -ra flags < <(pkg-config --cflags --libs udlink)
check "the C example builds through pkg-config" cc -Wall -Werror "$examples/first.c" "${flags[@]}" -o "$work/first"
check "CMake finds the package" cmake --log-level=ERROR -G Ninja -S "$examples" -B "$work/cmake" -DCMAKE_PREFIX_PATH="$prefix"
check "and builds both examples" cmake --build "$work/cmake"
check_equal "systemd accepts the unit" "" \
	"$(systemd-analyze verify --man=no "$prefix/lib/systemd/system/udlink-sweep.service" 2>&1 | grep udlink)"

# undocumented PAGE WORD...: the words that the man page lacks.
undocumented() {
	local text word

	text=$(sed 's/\\-/-/g' "$prefix/share/man/$1")
	for word in "${@:2}"; do
		grep -qw -- "$word" <<<"$text" || echo "$word"
	done
}

# completions WORD...: for the last of them.
completions() {
	local COMP_WORDS=(udlink "$@") COMP_CWORD=$# COMPREPLY=()

	_udlink udlink "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

# shellcheck source=/dev/null
. "$prefix/share/bash-completion/completions/udlink"
check_equal "bash completes commands" "stat serve sweep" "$(completions s)"
check_equal "options" "--timeout --tries" "$(completions sweep --t | sed 's/--thresholds //')"
check_equal "and choices" "mad msg" "$(completions ping -m m)"
check_equal "of counters too" "errors" "$(completions sweep --counters e)"

check "the man pages are well formed" mandoc -Tlint -Wwarning "$prefix"/share/man/*/*
read -ra words < <(for command in $(completions ''); do
	echo "$command"
	[[ $command == -* ]] || completions "$command" --
done | xargs)
check_equal "udlink(1) has all ${#words[@]} commands and options" "" "$(undocumented man1/udlink.1 "${words[@]}")"
mapfile -t words < <(nm -D --defined-only "$libdir/libudlink.so" | grep -o 'udlink_[a-z_]*')
check_equal "libudlink(3) has all ${#words[@]} calls" "" "$(undocumented man3/libudlink.3 "${words[@]}")"

check "a second install succeeds" make_here install-user PREFIX="$prefix"
check "make uninstall succeeds" make_here uninstall PREFIX="$prefix"
check_equal "and leaves what was there before" "$before" "$(tree "$prefix")"
check_fails "a second says that nothing is installed" 'nothing is installed under' make_here uninstall PREFIX="$prefix"
check_fails "a relative PREFIX is refused" 'must be an absolute path' make_here install-user PREFIX=here

root="$work/a root"
check "make install takes a DESTDIR" make_here install DESTDIR="$root" PREFIX=/opt/udlink
check_equal "which no installed file names" "" "$(grep -rlF "$work" "$root")"
check_equal "the provider is linked from libfabric's own folder" \
	"/opt/udlink/${libdir#"$prefix"/}/libfabric/libudlink-fi.so" \
	"$(readlink "$root$(pkg-config --variable=libdir libfabric)/libfabric/libudlink-fi.so")"
make_here uninstall DESTDIR="$root" PREFIX=/opt/udlink
check_equal "make uninstall empties it" "" "$(tree "$root")"
tap_end
