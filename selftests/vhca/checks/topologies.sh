#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Dumps load as they are, or are refused with the line and the reason.
. "$(dirname "$0")/common.sh"

here=$UDLINK_SRC/selftests/vhca
dump=$here/checks/modern.net

load() {
	"$here/fabric-down" && "$here/fabric-up" "$1"
}

# facts: of a dump on the input, all but its LIDs and its comments. This ibnetdiscover has no XDR.
facts() {
	sed -E '/^#|^$/d; s/ (lid|lmc) [0-9]+//g; s/[[:space:]]+/ /g; s/XDR/NDR/' | sort
}

# refuses NAME SED-SCRIPT PATTERN
refuses() {
	sed "$2" "$dump" >/tmp/bad.net
	check_fails "$1 is refused" "$3" load /tmp/bad.net
}

{ printf '\xef\xbb\xbf' && sed '/^#/d; /^$/d; s/^/ /; s/$/\r/' "$dump"; } >/tmp/saved.net
check "a dump loads, with a byte order mark, indents and CRLF" load /tmp/saved.net
check "OpenSM configures it" vhca configure
check "ibnetdiscover prints the same" diff <(facts <"$dump") <(ibnetdiscover -C vhca0 -t 5000 | facts)
check_equal "the first adapter is the first host on a port 1" 0x0002c90300000b00 "$(vhca guid vhca0)"
check "and has its rate" has vhca0 rate NDR
check "an XDR link has its bits" says $'^ *([0-9a-f]{4} ){4}29' \
	sh -c 'smpdump -C vhca0 -D 0,1 0x15 5 | sed -n 4p'
ibnetdiscover -C vhca0 -t 5000 --grouping --full >/tmp/grouped.net
check "a grouped and full dump loads" load /tmp/grouped.net

refuses "an unknown rate" '0,/4xNDR/s//4xGDR/' 'line [0-9]+ of the topology: unknown rate 4xGDR'
refuses "a link with two rates" '0,/4xNDR/s//4xHDR/' 'line [0-9]+ .* another rate'
refuses "a link with one end" '0,/^\[1\]/{/^\[1\]/d}' 'line [0-9]+ .* does not have this link'
refuses "a second node with a GUID" 's/caguid=0x2c90300000c00/caguid=0x2c90300000b00/' "line [0-9]+ .* another node's"
refuses "a line of something else" '1i include "other"' 'line 1 '
iconv -t UTF-16 "$dump" >/tmp/bad.net
check_fails "UTF-16 is refused" 'line 1 .* not UTF-8' load /tmp/bad.net
vhca-fattree 3 >/tmp/bad.net
check_fails "too few hosts are refused" 'has 3 hosts' load /tmp/bad.net

load "$dump"
vhca set vhca0 link_down 1
check_fails "OpenSM is not left to wait for a port that is down" 'is down' vhca configure
tap_end
