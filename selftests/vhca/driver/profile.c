// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the drivers in Linux 6.12's drivers/infiniband/hw/ do, where it matters to a UD or RC user. */
#include "vhca.h"

#define VHCA_IB		RDMA_CORE_PORT_IBA_IB
#define VHCA_ROCE	RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP

static const struct vhca_profile vhca_profiles[] = {
	{ "plain", RDMA_DRIVER_UNKNOWN, VHCA_IB },
	/* mlx5_ib_arm_cq() leaves what is queued to the hardware, which interrupts. */
	{ "mlx5", RDMA_DRIVER_MLX5, VHCA_IB, .real = true, .always_arms = true },
	/* get_core_cap_flags(), with grh_required */
	{ "mlx5-vf", RDMA_DRIVER_MLX5, VHCA_IB | RDMA_CORE_CAP_IB_GRH_REQUIRED,
	  .real = true, .always_arms = true },
#ifdef VHCA_HAVE_SMI_DEVICES
	/* get_core_cap_flags(), with num_plane; mlx5_ib_add_sub_dev() */
	{ "mlx5-planes", RDMA_DRIVER_MLX5, VHCA_IB & ~RDMA_CORE_CAP_IB_SMI,
	  .real = true, .always_arms = true, .planes = true },
#endif
	/*
	 * bnxt_re_process_res_ud_wc(), bnxt_re_req_notify_cq(). bnxt_re_modify_qp() sets the MTU
	 * at RTR. bnxt_qplib_clean_qp() rewinds the hardware's ring, and not its own.
	 */
	{ "bnxt_re", RDMA_DRIVER_BNXT_RE, VHCA_ROCE, .real = true, .grh_flag_on_qp1 = true,
	  .keeps_first_mtu = true, .reset_is_unsafe = true },
	/*
	 * irdma_modify_qp_roce() takes RESET for ERR, and then refuses INIT.
	 * irdma_generate_flush_completions() may run after that.
	 * irdma_roce_fill_and_set_qpctx_info() sets the MTU once.
	 * irdma_post_send() fences an invalidation only if it is asked to.
	 */
	{ "irdma", RDMA_DRIVER_IRDMA, VHCA_ROCE, .real = true, .stays_in_error = true,
	  .reset_is_unsafe = true, .keeps_first_mtu = true, .needs_fence = true },
	/* No driver's: one that refuses a reset, and that its users do not know by name. */
	{ "stubborn", RDMA_DRIVER_UNKNOWN, VHCA_ROCE, .real = true, .stays_in_error = true },
	/* set_rc_opcode() in hns_roce_hw_v2.c */
	{ "hns", RDMA_DRIVER_HNS, VHCA_ROCE, .real = true, .always_arms = true, .no_invalidate = true },
	/* qedr_check_qp_attrs() */
	{ "qedr", RDMA_DRIVER_QEDR, VHCA_ROCE, .real = true, .always_arms = true, .no_ud = true },
};

const struct vhca_profile *vhca_profile_find(const char *name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(vhca_profiles); i++)
		if (!name || sysfs_streq(name, vhca_profiles[i].name))
			return &vhca_profiles[i];
	return NULL;
}
