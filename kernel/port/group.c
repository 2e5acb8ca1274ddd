// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Joining an IP group takes the RTNL, so whoever holds an endpoint's lock never waits for the work. */
#include <linux/if_infiniband.h>
#include <linux/igmp.h>
#include <linux/net.h>
#include <linux/wait_bit.h>
#include <net/ip.h>
#include <rdma/ib_sa.h>

#include "port/port.h"

#define UDLINK_FIRST_REJOIN_MS	100U
#define UDLINK_LAST_REJOIN_MS	3200U
#define UDLINK_FULL_MEMBER	BIT(0)
#define UDLINK_SEND_ONLY_MEMBER	BIT(2)

struct udlink_group {
	struct udlink_port *port;
	struct net *net;
	struct udlink_addr wanted;	/* with the MGID, the Q_Key and the partition */
	s16 gid_index;
	bool send_only;
	struct delayed_work work;

	/* The work's. */
	struct ib_sa_multicast *member;
	struct socket *socket;
	struct net *socket_net;
	int ifindex;

	spinlock_t lock;		/* protects the rest, and queueing the work */
	struct udlink_group_user *user;	/* NULL once it has left */
	struct udlink_addr addr;
	int status;
	unsigned int delay_ms;
};

static struct ib_sa_client udlink_sa_client;
static atomic_t udlink_nr_groups;

/* After a failure it tries again, ever more slowly. */
static void udlink_group_report(struct udlink_group *group, int status, const struct udlink_addr *addr)
{
	unsigned long flags;

	spin_lock_irqsave(&group->lock, flags);
	group->status = status;
	if (status) {
		group->delay_ms = clamp(2 * group->delay_ms, UDLINK_FIRST_REJOIN_MS, UDLINK_LAST_REJOIN_MS);
	} else {
		group->delay_ms = 0;
		group->addr = *addr;
	}
	if (group->user && status)
		queue_delayed_work(udlink_wq, &group->work, msecs_to_jiffies(group->delay_ms));
	if (group->user)
		group->user->changed(group->user);
	spin_unlock_irqrestore(&group->lock, flags);
}

/* Also with -ENETRESET, when the port has gone down or the manager has forgotten its members. */
static int udlink_group_answered(int status, struct ib_sa_multicast *member)
{
	struct udlink_group *group = member->context;
	const struct ib_sa_mcmember_rec *record = &member->rec;
	struct udlink_addr addr = group->wanted;

	addr.lid = be16_to_cpu(record->mlid);
	addr.sl = record->sl;
	addr.rate = record->rate;
	addr.flow_label = be32_to_cpu(record->flow_label);
	addr.traffic_class = record->traffic_class;
	addr.hop_limit = record->hop_limit;
	/* ib_sa's words for a refusal, and for a port that knows no manager. */
	udlink_group_report(group, status == -EINVAL ? -ECONNREFUSED :
				   status == -EAGAIN ? -EHOSTUNREACH : status, &addr);
	return 0;
}

static int udlink_group_ask_manager(struct udlink_group *group)
	__must_hold(&group->port->state_lock)
{
	const struct udlink_addr *wanted = &group->wanted;
	struct ib_sa_mcmember_rec record = {
		.qkey = cpu_to_be32(wanted->qkey),
		.pkey = cpu_to_be16(wanted->pkey),
		.sl = wanted->sl,
		.flow_label = cpu_to_be32(wanted->flow_label),
		.traffic_class = wanted->traffic_class,
		.join_state = group->send_only ? UDLINK_SEND_ONLY_MEMBER : UDLINK_FULL_MEMBER,
	};
	ib_sa_comp_mask mask = IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
			       IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_QKEY |
			       IB_SA_MCMEMBER_REC_JOIN_STATE;
	struct udlink_port *port = group->port;
	struct ib_sa_multicast *member;
	int err = rdma_query_gid(port->ibdev, port->num, 0, &record.port_gid);

	if (err)
		return err;
	memcpy(&record.mgid, wanted->gid, sizeof(record.mgid));
	/* With these the manager can make the group. */
	if (!group->send_only)
		mask |= IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL |
			IB_SA_MCMEMBER_REC_TRAFFIC_CLASS;

	member = ib_sa_join_multicast(&udlink_sa_client, port->ibdev, port->num, &record, mask,
				      GFP_KERNEL, udlink_group_answered, group);
	if (!IS_ERR(member))
		group->member = member;
	return PTR_ERR_OR_ZERO(member);
}

static void udlink_group_close_socket(struct udlink_group *group)
{
	if (!group->socket)
		return;
	sock_release(group->socket);
	put_net(group->socket_net);
	group->socket = NULL;
}

/* The IP stack then reports the group to the switches, and has the interface take its frames. */
static int udlink_group_open_socket(struct udlink_group *group, struct net *net, int ifindex)
{
	struct ipv6_mreq ipv6 = { .ipv6mr_ifindex = ifindex };
	bool is_ipv4 = udlink_gid_is_ipv4(group->wanted.gid);
	struct ip_mreqn ipv4 = { .imr_ifindex = ifindex };
	struct socket *socket;
	int err;

	if (group->socket && group->ifindex == ifindex && net_eq(group->socket_net, net))
		return 0;
	udlink_group_close_socket(group);
	err = sock_create_kern(net, is_ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return err;
	group->socket = socket;
	group->socket_net = get_net(net);
	group->ifindex = ifindex;

	memcpy(&ipv6.ipv6mr_multiaddr, group->wanted.gid, sizeof(ipv6.ipv6mr_multiaddr));
	ipv4.imr_multiaddr.s_addr = ipv6.ipv6mr_multiaddr.s6_addr32[3];
	if (is_ipv4)
		err = socket->ops->setsockopt(socket, SOL_IP, IP_ADD_MEMBERSHIP, KERNEL_SOCKPTR(&ipv4),
					      sizeof(ipv4));
	else
		err = socket->ops->setsockopt(socket, SOL_IPV6, IPV6_ADD_MEMBERSHIP,
					      KERNEL_SOCKPTR(&ipv6), sizeof(ipv6));
	if (err)
		udlink_group_close_socket(group);
	return err;
}

/* The group is joined on the interface of the source GID. */
static int udlink_group_join_ip(struct udlink_group *group)
	__must_hold(&group->port->state_lock)
{
	const union ib_gid *mgid = (const union ib_gid *)group->wanted.gid;
	struct udlink_addr addr = group->wanted;
	const struct ib_gid_attr *source;
	struct net_device *ndev;
	struct net *net = NULL;
	int ifindex = 0, err;

	source = group->gid_index < 0 ? udlink_gid_towards(group->port, group->net, mgid, mgid) :
					udlink_gid_at(group->port, group->gid_index);
	if (IS_ERR(source))
		return PTR_ERR(source);
	addr.gid_index = source->index;
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(source);
	if (!IS_ERR(ndev) && udlink_gid_is_ipv4(&source->gid) == udlink_gid_is_ipv4(mgid)) {
		net = maybe_get_net(dev_net(ndev));
		ifindex = ndev->ifindex;
	}
	rcu_read_unlock();
	rdma_put_gid_attr(source);
	if (!net)
		return -EADDRNOTAVAIL;

	err = group->send_only ? 0 : udlink_group_open_socket(group, net, ifindex);
	put_net(net);
	if (!err)
		udlink_group_report(group, 0, &addr);
	return err;
}

static void udlink_group_free(struct udlink_group *group)
{
	/* Leaving may have queued the work once more, while it ran. */
	cancel_delayed_work(&group->work);
	udlink_group_close_socket(group);
	udlink_port_put(group->port);
	put_net(group->net);
	kfree(group);
	if (atomic_dec_and_test(&udlink_nr_groups))
		wake_up_var(&udlink_nr_groups);
}

static void udlink_group_work(struct work_struct *work)
{
	struct udlink_group *group = container_of(to_delayed_work(work), struct udlink_group, work);
	struct udlink_port *port = group->port;
	bool left;
	int err;

	if (group->member)
		ib_sa_free_multicast(group->member);
	group->member = NULL;

	spin_lock_irq(&group->lock);
	left = !group->user;
	spin_unlock_irq(&group->lock);
	if (left) {
		udlink_group_free(group);
		return;
	}

	mutex_lock(&port->state_lock);
	err = port->gone ? -ENODEV : port->roce ? udlink_group_join_ip(group) :
	      port->active ? udlink_group_ask_manager(group) : -ENETDOWN;
	mutex_unlock(&port->state_lock);
	if (err)
		udlink_group_report(group, err, NULL);
}

/* As the RDMA connection manager does for UDP ports, so that its programs meet ours. */
static void udlink_group_map_ipv4(struct udlink_addr *addr)
{
	u8 link_layer[INFINIBAND_ALEN] = { [5] = 0x12, [8] = addr->pkey >> 8 | 0x80, [9] = addr->pkey };
	u8 mapped[INFINIBAND_ALEN];
	__be32 ip;

	memcpy(&ip, addr->gid + 12, sizeof(ip));
	ip_ib_mc_map(ip, link_layer, mapped);
	mapped[7] = 0x01;
	memcpy(addr->gid, mapped + 4, sizeof(addr->gid));
}

struct udlink_group *udlink_group_join(struct udlink_rail *rail, const struct udlink_addr *addr,
				       u32 qkey, bool send_only, struct udlink_group_user *user)
{
	struct udlink_group *group;

	if (!udlink_gid_is_multicast(addr->gid) || addr->sl > UDLINK_MAX_SL ||
	    addr->flow_label > IB_GRH_FLOWLABEL_MASK)
		return ERR_PTR(-EINVAL);
	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return ERR_PTR(-ENOMEM);

	group->wanted = (struct udlink_addr) {
		.qpn = IB_MULTICAST_QPN,
		.qkey = qkey,
		.flow_label = addr->flow_label,
		.flags = UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX,
		.pkey = rail->pkey,
		.sl = addr->sl,
		.traffic_class = addr->traffic_class,
		.hop_limit = addr->hop_limit,
	};
	memcpy(group->wanted.gid, addr->gid, sizeof(addr->gid));
	if (!rail->port->roce && udlink_gid_is_ipv4(addr->gid))
		udlink_group_map_ipv4(&group->wanted);

	atomic_inc(&udlink_nr_groups);
	group->port = udlink_port_get(rail->port);
	group->net = get_net(rail->net);
	group->gid_index = rail->gid_index;
	group->send_only = send_only;
	group->user = user;
	group->status = -EINPROGRESS;
	spin_lock_init(&group->lock);
	INIT_DELAYED_WORK(&group->work, udlink_group_work);
	queue_delayed_work(udlink_wq, &group->work, 0);
	return group;
}

int udlink_group_state(struct udlink_group *group, struct udlink_addr *addr)
{
	int status;

	spin_lock_irq(&group->lock);
	status = group->status;
	if (!status)
		*addr = group->addr;
	spin_unlock_irq(&group->lock);
	return status;
}

/* On RoCE the source may have another index now. ib_sa itself says when a join is lost. */
void udlink_group_refresh(struct udlink_group *group)
{
	spin_lock_irq(&group->lock);
	if (group->port->roce || (group->status && group->status != -EINPROGRESS))
		mod_delayed_work(udlink_wq, &group->work, 0);
	spin_unlock_irq(&group->lock);
}

void udlink_group_leave(struct udlink_group *group)
{
	spin_lock_irq(&group->lock);
	group->user = NULL;
	mod_delayed_work(udlink_wq, &group->work, 0);
	spin_unlock_irq(&group->lock);
}

void udlink_groups_init(void)
{
	ib_sa_register_client(&udlink_sa_client);
}

void udlink_groups_exit(void)
{
	wait_var_event(&udlink_nr_groups, !atomic_read(&udlink_nr_groups));
	ib_sa_unregister_client(&udlink_sa_client);
}
