// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * vhca-burst ADAPTER COUNT: sends COUNT directed-route Gets to the neighbouring
 * switch through ib_umad before it reads any reply, with no retries. Prints how
 * many different requests were answered.
 */
#include <endian.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

#define PATIENCE_MS	60000
#define PERMISSIVE_LID	0xffff

int main(int argc, char **argv)
{
	unsigned int count, answered = 0, i;
	struct umad_smp *smp;
	int port, agent;
	bool *seen;
	void *umad;

	if (argc != 3)
		errx(2, "usage: vhca-burst ADAPTER COUNT");
	count = strtoul(argv[2], NULL, 0);
	port = umad_open_port(argv[1], 1);
	agent = umad_register(port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
	umad = umad_alloc(1, umad_size() + sizeof(*smp));
	seen = calloc(count, sizeof(*seen));
	if (agent < 0 || !umad || !seen)
		errx(1, "cannot use %s", argv[1]);

	smp = umad_get_mad(umad);
	umad_set_addr(umad, PERMISSIVE_LID, 0, 0, 0);
	for (i = 0; i < count; i++) {
		*smp = (struct umad_smp){
			.base_version = UMAD_BASE_VERSION,
			.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
			.class_version = 1,
			.method = UMAD_METHOD_GET,
			.hop_cnt = 1,
			.tid = htobe64(i),
			.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
			.dr_slid = PERMISSIVE_LID,
			.dr_dlid = PERMISSIVE_LID,
			.initial_path = { 0, 1 },
		};
		if (umad_send(port, agent, umad, sizeof(*smp), PATIENCE_MS, 0))
			err(1, "send %u", i);
	}
	for (i = 0; i < count; i++) {
		int length = sizeof(*smp);
		unsigned int id;

		if (umad_recv(port, umad, &length, -1) < 0)
			err(1, "receive %u", i);
		id = be64toh(smp->tid);
		if (!umad_status(umad) && id < count && !seen[id]) {
			seen[id] = true;
			answered++;
		}
	}
	printf("%u\n", answered);
	return 0;
}
