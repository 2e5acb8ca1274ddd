// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "party.h"

#define BATCH 64

void flood(struct party party, uint64_t first, uint64_t end, uint32_t flags)
{
	for (uint64_t tag = first; tag < end; tag++)
		SEND(party, .tag = tag, .flags = UDLINK_MORE | UDLINK_SILENT | flags);
	MUST(udlink_flush(party.endpoint));
}

void take_in_reverse(struct party party, uint64_t first, uint64_t end)
{
	while (end > first) {
		unsigned int count = 0;

		for (; count < BATCH && end > first; count++, end--)
			RECV(party, .tag = end - 1, .user_data = end - 1, .flags = UDLINK_MORE);
		while (count--) {
			struct udlink_completion received = next_recv(party);

			REQUIRE(!received.status && received.tag == received.user_data);
		}
	}
}
