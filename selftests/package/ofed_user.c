// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Never loaded. It shows which ib_core a module was built for, at a fraction of udlink's cost. */
#include <linux/module.h>
#include <rdma/ib_verbs.h>

void *ofed_user_needs = ib_register_client;

#if defined(STAND_IN_COMPAT) && defined(STAND_IN_TREE)
MODULE_INFO(tree, STAND_IN_TREE);
#endif
MODULE_DESCRIPTION("A stand-in user of ib_core");
MODULE_LICENSE("Dual BSD/GPL");
