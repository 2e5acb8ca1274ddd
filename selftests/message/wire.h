/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's wire format, for tests that forge addresses and packets. */
#ifndef MESSAGE_WIRE_H
#define MESSAGE_WIRE_H

#include "protocol/wire.h"
#include "party.h"

static inline struct udlink_wire_address *wire_address(struct udlink_msg_address *address)
{
	return (struct udlink_wire_address *)address->bytes;
}

#endif
