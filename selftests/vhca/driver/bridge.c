// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* /dev/vhca, through which one process at a time plays the rest of the fabric. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "vhca.h"

#define VHCA_ASK_TIMEOUT	(30 * HZ)

struct vhca_queued_msg {
	struct list_head link;
	struct vhca_msg msg;
};

/* A caller of vhca_bridge_ask(). It lives on that caller's stack. */
struct vhca_question {
	struct list_head link;
	u32 cookie;
	struct ib_mad *reply;
	int err;
	struct completion answered;
};

static struct {
	spinlock_t lock;	/* nests inside the ports' locks */
	bool attached;
	struct list_head urgent;	/* overtakes packets, and keeps its order */
	struct list_head packets;
	unsigned int count;
	struct list_head questions;
	u32 last_cookie;
	wait_queue_head_t readable;
} bridge = {
	.lock = __SPIN_LOCK_UNLOCKED(bridge.lock),
	.urgent = LIST_HEAD_INIT(bridge.urgent),
	.packets = LIST_HEAD_INIT(bridge.packets),
	.questions = LIST_HEAD_INIT(bridge.questions),
	.readable = __WAIT_QUEUE_HEAD_INITIALIZER(bridge.readable),
};

static int vhca_bridge_queue(struct vhca_port *port, struct vhca_msg *msg)
{
	struct vhca_queued_msg *entry = kmalloc(sizeof(*entry), GFP_ATOMIC | __GFP_NOWARN);
	bool urgent = msg->type != VHCA_MSG_PACKET;
	unsigned long flags;
	int err = 0;

	msg->adapter = port->index;
	spin_lock_irqsave(&bridge.lock, flags);
	if (!bridge.attached) {
		err = -ENOLINK;
	} else if (!entry || (!urgent && bridge.count >= VHCA_MAX_QUEUED)) {
		vhca_count(port, VHCA_QUEUE_OVERFLOWS);
		err = -ENOBUFS;
	} else {
		entry->msg = *msg;
		list_add_tail(&entry->link, urgent ? &bridge.urgent : &bridge.packets);
		if (!bridge.count++)
			wake_up_interruptible(&bridge.readable);
	}
	spin_unlock_irqrestore(&bridge.lock, flags);
	if (err)
		kfree(entry);
	return err;
}

/* ibsim holds every node's subnet and performance agents, and knows the cabling. */
bool vhca_bridge_wants(const struct vhca_packet *packet)
{
	const struct ib_mad_hdr *hdr = (const void *)packet->payload;
	const struct vhca_header *header = &packet->header;
	bool query;

	if (!vhca_qpn_is_special(header->dqpn) || header->length != VHCA_MAD_SIZE || header->is_roce)
		return false;
	query = hdr->method == IB_MGMT_METHOD_GET || hdr->method == IB_MGMT_METHOD_SET;
	if (header->dqpn)
		return query && hdr->mgmt_class == IB_MGMT_CLASS_PERF_MGMT &&
		       header->qkey == IB_QP1_QKEY;
	return hdr->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
	       (query && hdr->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED);
}

void vhca_bridge_send(struct vhca_port *port, const struct vhca_packet *packet)
{
	struct vhca_msg msg = { .type = VHCA_MSG_PACKET, .packet.header = packet->header };

	memcpy(msg.packet.mad, packet->payload, VHCA_MAD_SIZE);
	if (vhca_bridge_queue(port, &msg) == -ENOLINK)
		vhca_count(port, VHCA_TX_NO_ROUTE);
}

void vhca_bridge_send_config(struct vhca_port *port)
{
	struct vhca_msg msg = { .type = VHCA_MSG_CONFIG, .config = port->config };

	lockdep_assert_held(&port->lock);
	vhca_bridge_queue(port, &msg);
}

/* Has the adapter's own node answer @request. Sleeps, as a firmware command does. */
int vhca_bridge_ask(struct vhca_port *port, const struct ib_mad *request, bool ignore_mkey,
		    struct ib_mad *reply)
{
	struct vhca_question question = { .reply = reply, .err = -ETIMEDOUT };
	struct vhca_msg msg = { .type = VHCA_MSG_LOCAL, .packet.ignore_mkey = ignore_mkey };
	int err;

	init_completion(&question.answered);
	spin_lock_irq(&bridge.lock);
	question.cookie = ++bridge.last_cookie;
	list_add_tail(&question.link, &bridge.questions);
	spin_unlock_irq(&bridge.lock);

	msg.cookie = question.cookie;
	memcpy(msg.packet.mad, request, VHCA_MAD_SIZE);
	err = vhca_bridge_queue(port, &msg);
	if (!err)
		wait_for_completion_timeout(&question.answered, VHCA_ASK_TIMEOUT);

	spin_lock_irq(&bridge.lock);
	list_del(&question.link);
	spin_unlock_irq(&bridge.lock);
	return err ?: question.err;
}

static void vhca_bridge_answer(const struct vhca_msg *msg)
{
	struct vhca_question *question;

	spin_lock_irq(&bridge.lock);
	list_for_each_entry(question, &bridge.questions, link) {
		if (question->cookie != msg->cookie)
			continue;
		memcpy(question->reply, msg->packet.mad, VHCA_MAD_SIZE);
		question->err = 0;
		complete(&question->answered);
	}
	spin_unlock_irq(&bridge.lock);
}

static struct vhca_queued_msg *vhca_bridge_pop(void)
{
	struct vhca_queued_msg *entry;

	spin_lock_irq(&bridge.lock);
	entry = list_first_entry_or_null(list_empty(&bridge.urgent) ? &bridge.packets :
								      &bridge.urgent,
					 struct vhca_queued_msg, link);
	if (entry) {
		list_del(&entry->link);
		bridge.count--;
	}
	spin_unlock_irq(&bridge.lock);
	return entry;
}

/* Never blocks: the bridge polls. */
static ssize_t vhca_bridge_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct vhca_queued_msg *entry;
	size_t done;
	bool fault;

	if (size < sizeof(entry->msg))
		return -EINVAL;
	for (done = 0; size - done >= sizeof(entry->msg); done += sizeof(entry->msg)) {
		entry = vhca_bridge_pop();
		if (!entry)
			break;
		fault = copy_to_user(buf + done, &entry->msg, sizeof(entry->msg));
		kfree(entry);
		if (fault)
			return -EFAULT;
	}
	return done ? (ssize_t)done : -EAGAIN;
}

static int vhca_bridge_handle(const struct vhca_msg *msg)
{
	struct vhca_packet *packet;
	struct vhca_port *port;

	if (msg->adapter >= VHCA_ADAPTERS)
		return -EINVAL;
	port = &vhca_ports[msg->adapter];

	switch (msg->type) {
	case VHCA_MSG_PACKET:
		if (msg->packet.header.length != VHCA_MAD_SIZE)
			return -EINVAL;
		packet = vhca_packet_alloc(&msg->packet.header, msg->packet.mad, GFP_KERNEL);
		if (packet)
			vhca_link_inject(port, packet);
		else
			vhca_count(port, VHCA_QUEUE_OVERFLOWS);
		return 0;
	case VHCA_MSG_LOCAL:
		vhca_bridge_answer(msg);
		return 0;
	case VHCA_MSG_STATE:
		if (msg->state.lmc > 7 || msg->state.state > IB_PORT_ACTIVE)
			return -EINVAL;
		vhca_port_update(port, &msg->state);
		return 0;
	default:
		return -EINVAL;
	}
}

static ssize_t vhca_bridge_write(struct file *file, const char __user *buf, size_t size,
				 loff_t *pos)
{
	struct vhca_port *port;
	struct vhca_msg msg;
	size_t done;
	int err = 0;

	if (size % sizeof(msg))
		return -EINVAL;
	for (done = 0; done < size && !err; done += sizeof(msg))
		err = copy_from_user(&msg, buf + done, sizeof(msg)) ? -EFAULT :
								      vhca_bridge_handle(&msg);
	vhca_for_each_port(port)
		if (!list_empty_careful(&port->inbound))
			vhca_kick(port);
	return err ? err : (ssize_t)size;
}

static __poll_t vhca_bridge_poll(struct file *file, poll_table *wait)
{
	__poll_t ready;

	poll_wait(file, &bridge.readable, wait);
	spin_lock_irq(&bridge.lock);
	ready = bridge.count ? EPOLLIN | EPOLLRDNORM : 0;
	spin_unlock_irq(&bridge.lock);
	return ready;
}

static int vhca_bridge_open(struct inode *inode, struct file *file)
{
	struct vhca_port *port;
	bool taken;

	spin_lock_irq(&bridge.lock);
	taken = bridge.attached;
	bridge.attached = true;
	spin_unlock_irq(&bridge.lock);
	if (taken)
		return -EBUSY;

	vhca_for_each_port(port) {
		spin_lock_irq(&port->lock);
		vhca_bridge_send_config(port);
		spin_unlock_irq(&port->lock);
	}
	return stream_open(inode, file);
}

static int vhca_bridge_release(struct inode *inode, struct file *file)
{
	struct vhca_queued_msg *entry, *next;
	struct vhca_question *question;
	LIST_HEAD(unread);

	spin_lock_irq(&bridge.lock);
	bridge.attached = false;
	list_splice_init(&bridge.urgent, &unread);
	list_splice_init(&bridge.packets, &unread);
	bridge.count = 0;
	list_for_each_entry(question, &bridge.questions, link)
		complete(&question->answered);
	spin_unlock_irq(&bridge.lock);

	list_for_each_entry_safe(entry, next, &unread, link)
		kfree(entry);
	return 0;
}

static const struct file_operations vhca_bridge_fops = {
	.owner = THIS_MODULE,
	.open = vhca_bridge_open,
	.release = vhca_bridge_release,
	.read = vhca_bridge_read,
	.write = vhca_bridge_write,
	.poll = vhca_bridge_poll,
};

static struct miscdevice vhca_bridge_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "vhca",
	.fops = &vhca_bridge_fops,
};

int vhca_bridge_init(void)
{
	return misc_register(&vhca_bridge_device);
}

void vhca_bridge_exit(void)
{
	misc_deregister(&vhca_bridge_device);
}
