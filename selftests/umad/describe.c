// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints what libibumad's calls give that send nothing, for a comparison of two libraries. */
#include <infiniband/umad.h>
#include <infiniband/umad_str.h>
#include <stdio.h>
#include <string.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

/* A line for each run of equal names. */
static void show_name(const char *kind, unsigned int mgmt_class, unsigned int value,
		      const char *name)
{
	static const char *last;

	if (!value || (name != last && strcmp(name, last)))
		printf("%s %#x %#x %s\n", kind, mgmt_class, value, name);
	last = name;
}

static void show_names(void)
{
	for (unsigned int class = 0; class <= UINT8_MAX; class++) {
		printf("class %#x %s\n", class, umad_class_str(class));
		for (unsigned int method = 0; method <= UINT8_MAX; method++)
			show_name("method", class, method, umad_method_str(class, method));
		/* No attribute between these two ranges has a name. */
		for (unsigned int id = 0; id <= UINT16_MAX; id = id == 0x1ff ? 0xff00 : id + 1)
			show_name("attribute", class, id, umad_attribute_str(class, htobe16(id)));
	}
	for (unsigned int status = 0; status < 0x200; status++)
		show_name("status", 0, status, umad_common_mad_status_str(htobe16(status)));
	for (unsigned int status = 0; status <= UINT16_MAX; status++)
		show_name("SA status", 0, status, umad_sa_mad_status_str(htobe16(status)));
}

static void show_port(const umad_port_t *port)
{
	printf("port %s:%d lid %u/%u sm %u/%u state %u/%u rate %u caps %#x gid %llx %llx on %s\n",
	       port->ca_name, port->portnum, port->base_lid, port->lmc, port->sm_lid, port->sm_sl,
	       port->state, port->phys_state, port->rate, port->capmask, port->gid_prefix,
	       port->port_guid, port->link_layer);
	for (unsigned int i = 0; i < port->pkeys_size; i++)
		printf("%#x%c", port->pkeys[i], i + 1 < port->pkeys_size ? ' ' : '\n');
}

static void show_choice(const char *name, int number)
{
	char path[64] = "";
	umad_port_t port;
	int result = umad_get_port(name, number, &port);

	/* Where no adapter fits, the stock library's errno comes from one that does not exist. */
	printf("choice %s %d: %d\n", name ?: "any", number, name ? result : !!result);
	if (result)
		return;
	show_port(&port);
	SHOW(umad_release_port(&port));
	SHOW(umad_get_issm_path(name, number, path, sizeof(path)));
	puts(path);
}

static void show_adapter(const char *name)
{
	__be64 guids[UMAD_CA_MAX_PORTS] = {};
	umad_ca_t ca = {};
	int result = umad_get_ca(name, &ca);

	printf("adapter %s: %d\n", name ?: "any", result);
	SHOW(umad_get_ca_portguids(name, guids, 1));
	SHOW(umad_get_ca_portguids(name, guids, UMAD_CA_MAX_PORTS));
	printf("guids %llx %llx\n", guids[0], guids[1]);
	show_choice(name, UMAD_ANY_PORT);
	show_choice(name, 1);
	if (name)
		show_choice(name, 2);
	if (result)
		return;

	printf("%s type %u '%s' '%s' '%s' guids %llx %llx ports %d\n", ca.ca_name, ca.node_type,
	       ca.fw_ver, ca.ca_type, ca.hw_ver, ca.node_guid, ca.system_guid, ca.numports);
	for (int i = 0; i < UMAD_CA_MAX_PORTS; i++)
		if (ca.ports[i])
			show_port(ca.ports[i]);
	SHOW(umad_release_ca(&ca));
}

static void show_list(const struct umad_device_node *node)
{
	for (; node; node = node->next)
		printf("listed %s\n", node->ca_name);
}

static void show_adapters(void)
{
	char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
	struct umad_device_node *list = umad_get_ca_device_list();
	int count = umad_get_cas_names(names, UMAD_MAX_DEVICES);

	for (int i = 0; i < count; i++)
		show_adapter(names[i]);
	show_adapter(NULL);
	show_adapter("absent");
	SHOW(umad_get_cas_names(names, 1));

	show_list(list);
	SHOW(umad_sort_ca_device_list(&list, count + 1));
	SHOW(umad_sort_ca_device_list(&list, 0));
	SHOW(umad_sort_ca_device_list(&list, count));
	show_list(list);
	umad_free_ca_device_list(list);
	SHOW(umad_release_ca(NULL));
	SHOW(umad_release_port(NULL));
}

static void show_header(struct ib_user_mad *header)
{
	for (size_t i = 0; i < sizeof(*header); i++)
		printf("%02x", ((const uint8_t *)header)[i]);
	putchar('\n');
	umad_dump(header);
}

static void show_buffers(void)
{
	ib_mad_addr_t route = {
		.gid = { 0xfe, 0x80, [15] = 7 }, .flow_label = (__be32)0x12345,
		.traffic_class = 8, .hop_limit = 9, .gid_index = 3,
	};
	struct ib_user_mad header = { .agent_id = 4, .status = 110, .timeout_ms = 50 };

	SHOW(umad_size());
	SHOW((char *)umad_get_mad(&header) - (char *)&header);
	SHOW((char *)umad_get_mad_addr(&header) - (char *)&header);
	SHOW(umad_status(&header));
	SHOW(umad_set_addr(&header, 0x1234, 0x56789a, 5, 0x80010000));
	SHOW(umad_set_pkey(&header, 6));
	SHOW(umad_get_pkey(&header));
	SHOW(umad_set_grh(&header, &route));
	show_header(&header);
	SHOW(umad_set_addr_net(&header, htobe16(1), htobe32(2), 3, htobe32(4)));
	SHOW(umad_set_grh(&header, NULL));
	show_header(&header);
	umad_addr_dump(&route);
}

int main(void)
{
	SHOW(umad_init());
	SHOW(umad_debug(-1));
	SHOW(umad_debug(3));
	SHOW(umad_debug(-1));
	SHOW(umad_debug(0));
	show_names();
	show_adapters();

	/* The first open makes the header longer. */
	show_buffers();
	SHOW(umad_close_port(umad_open_port(NULL, UMAD_ANY_PORT)));
	show_buffers();
	SHOW(umad_done());
	return 0;
}
