/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_MAD_SERVICE_H
#define UDLINK_MAD_SERVICE_H

#include "endpoint/endpoint.h"

extern const struct udlink_service_ops udlink_mad_service;

#endif
