/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Lists with the kernel's names. A deleted entry is cleared, to fault on use. */
#ifndef SIM_SHIM_LIST_H
#define SIM_SHIM_LIST_H

/* The entries that loops have visited, which is what a search costs. */
extern u64 sim_steps;

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD(name)	struct list_head name = { &name, &name }

static inline void list_join(struct list_head *left, struct list_head *right)
{
	left->next = right;
	right->prev = left;
}

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	list_join(head, head);
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline bool list_is_first(const struct list_head *entry, const struct list_head *head)
{
	return head->next == entry;
}

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	list_join(head->prev, entry);
	list_join(entry, head);
}

static inline void list_del(struct list_head *entry)
{
	list_join(entry->prev, entry->next);
	*entry = (struct list_head){};
}

static inline void list_del_init(struct list_head *entry)
{
	list_del(entry);
	INIT_LIST_HEAD(entry);
}

static inline void list_move_tail(struct list_head *entry, struct list_head *head)
{
	list_del(entry);
	list_add_tail(entry, head);
}

static inline void list_splice_tail(struct list_head *list, struct list_head *head)
{
	if (list_empty(list))
		return;
	list_join(head->prev, list->next);
	list_join(list->prev, head);
}

static inline void list_splice_tail_init(struct list_head *list, struct list_head *head)
{
	list_splice_tail(list, head);
	INIT_LIST_HEAD(list);
}

static inline void list_splice_init(struct list_head *list, struct list_head *head)
{
	list_splice_tail_init(list, head->next);
}

static inline void list_splice(struct list_head *list, struct list_head *head)
{
	list_splice_tail(list, head->next);
}

static inline void list_cut_before(struct list_head *list, struct list_head *head,
				   struct list_head *entry)
{
	INIT_LIST_HEAD(list);
	if (head->next == entry)
		return;
	list_join(entry->prev, list);
	list_join(list, head->next);
	list_join(head, entry);
}

#define list_first_entry(head, type, member)	container_of((head)->next, type, member)
#define list_next_entry(at, member) \
	(sim_steps++, list_first_entry(&(at)->member, typeof(*(at)), member))
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : list_first_entry(head, type, member))

#define list_for_each_entry(at, head, member)					\
	for (struct list_head *link_ = (head)->next;				\
	     link_ != (head) && (at = container_of(link_, typeof(*at), member));	\
	     link_ = link_->next, sim_steps++)

#define list_for_each_entry_safe(at, after, head, member)			\
	for (at = list_first_entry(head, typeof(*at), member);			\
	     &at->member != (head) && (after = list_next_entry(at, member));	\
	     at = after)

struct hlist_node {
	struct hlist_node *next, **link;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline void INIT_HLIST_NODE(struct hlist_node *node)
{
	*node = (struct hlist_node){};
}

static inline bool hlist_empty(const struct hlist_head *head)
{
	return !head->first;
}

static inline bool hlist_unhashed(const struct hlist_node *node)
{
	return !node->link;
}

static inline void hlist_point(struct hlist_node **link, struct hlist_node *node)
{
	*link = node;
	if (node)
		node->link = link;
}

static inline void hlist_add_head(struct hlist_node *node, struct hlist_head *head)
{
	hlist_point(&node->next, head->first);
	hlist_point(&head->first, node);
}

static inline void hlist_add_behind(struct hlist_node *node, struct hlist_node *before)
{
	hlist_point(&node->next, before->next);
	hlist_point(&before->next, node);
}

static inline void hlist_del(struct hlist_node *node)
{
	hlist_point(node->link, node->next);
	INIT_HLIST_NODE(node);
}

#define hlist_for_each_entry(at, head, member)					\
	for (struct hlist_node *node_ = (head)->first;				\
	     node_ && (at = container_of(node_, typeof(*at), member));		\
	     node_ = node_->next, sim_steps++)

#define hlist_for_each_entry_safe(at, after, head, member)			\
	for (struct hlist_node *node_ = (head)->first;				\
	     node_ && (after = node_->next, at = container_of(node_, typeof(*at), member)); \
	     node_ = after)

#endif
