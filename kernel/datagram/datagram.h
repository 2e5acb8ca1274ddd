/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_DATAGRAM_H
#define UDLINK_DATAGRAM_H

#include "endpoint/endpoint.h"

extern const struct udlink_service_ops udlink_datagram_service;

#endif
