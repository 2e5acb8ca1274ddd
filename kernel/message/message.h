/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_MESSAGE_H
#define UDLINK_MESSAGE_H

#include "endpoint/endpoint.h"

extern const struct udlink_service_ops udlink_message_service;

int __must_check udlink_message_init(void);
void udlink_message_exit(void);

#endif
