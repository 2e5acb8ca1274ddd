# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# A stand-in for OFED's tree: the same layout, and the kernel's own ib_core under other
# symbol versions. No real OFED is involved.

# stand_in FOLDER KDIR VERSION: every symbol gets this VERSION, such as 0x0fed0001.
stand_in() {
	mkdir -p "$1"/include/{linux,rdma}
	sed -En "s|^0x\w+(\s\w+\s)(drivers/infiniband/core/ib_core)|$3\1/ofed/\2|p" "$2/Module.symvers" >"$1/Module.symvers"
	printf '#define STAND_IN_TREE "%s"\n#include_next <rdma/ib_verbs.h>\n' "$3" >"$1/include/rdma/ib_verbs.h"
	printf '#define STAND_IN_COMPAT\n#include <linux/module.h>\n' >"$1/include/linux/compat-2.6.h"
}

# wanted_version MODULE: that of ib_core.
wanted_version() {
	/sbin/modprobe --dump-modversions "$1" | awk '$2 == "ib_register_client" { print $1 }'
}
