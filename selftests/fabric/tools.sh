#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The provider under libfabric's own programs.
. "$(dirname "$0")/../runner/tap.sh"

# offered [VARIABLE=VALUE...]
offered() {
	env FI_PROVIDER=udlink FI_LOG_LEVEL=warn "$@" fi_info -p udlink
}

domains() {
	"$@" | awk '$1 == "domain:" { print $2 }'
}

is_listening() {
	grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp{,6}
}

# pingpong MODE PORT: every size, with the data checked.
pingpong() {
	local command=(timeout 200 fi_pingpong -p udlink -e rdm -c -m "$1" -S all -I 2) server

	"${command[@]}" -B "$2" >/dev/null &
	server=$!
	wait_for 60 is_listening "$2" && "${command[@]}" -P "$2" 127.0.0.1 >/tmp/pingpong &&
		wait "$server" && grep -q '^0 ' /tmp/pingpong && grep -q '^6m ' /tmp/pingpong
}

# opened_with VARIABLE=VALUE: settings are read when an endpoint opens.
opened_with() {
	env FI_LOG_LEVEL=warn "$1" provider_test --gtest_filter=Objects.NothingClosesWhileInUse
}

check_equal "udlink run makes the provider findable" rxe0:1 \
	"$(domains env -u FI_PROVIDER_PATH udlink run -- fi_info -p udlink)"
check_equal "a program that does not ask for udlink is not offered it" "" "$(fi_info | grep udlink)"
check_equal "under udlink run it is, and the others stay" "tcp udlink" \
	"$(udlink run -- fi_info | sed -nE 's/^provider: (tcp|udlink)$/\1/p' | sort -u | xargs)"
check_equal "udlink run leaves alone what the user has set" "ob1 @$UDLINK_BUILD/lib/libfabric:/theirs" \
	"$(OMPI_MCA_pml=ob1 FI_PROVIDER_PATH=@/theirs udlink run -- printenv OMPI_MCA_pml FI_PROVIDER_PATH | xargs)"
check_equal "a script gets the settings for the mpirun on its path" sm,pt2pt "$(udlink run -- printenv OMPI_MCA_osc)"
check_equal "fi_info -e shows the settings" 5 "$(fi_info -e | grep -c '^# FI_UDLINK_')"
check_equal "UDLINK_RAILS gives one domain" rxe0:1 "$(domains offered UDLINK_RAILS=rxe0)"
check_fails "UDLINK_DEVICE is honoured" 'udlink.*mlx5_9' offered UDLINK_DEVICE=mlx5_9
check_fails "a bad UDLINK_ variable is named" "UDLINK_SL is '99'" opened_with UDLINK_SL=99
check_fails "a bad setting is refused" 'refuses the FI_UDLINK_' opened_with FI_UDLINK_EAGER_MAX=999999999

check "fi_pingpong passes in msg mode" pingpong msg 47592
check "fi_pingpong passes in tagged mode" pingpong tagged 47593

rdma link delete rxe0
check_fails "with no port the provider is absent, and says why" 'udlink.*(port|device)' offered
wait_for 30 rmmod udlink
check_fails "with no module likewise" 'udlink.*not loaded' offered
tap_end
