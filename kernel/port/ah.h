/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_AH_H
#define UDLINK_AH_H

#include "port/dest.h"

/* The backend of a port's destination cache. */
extern const struct udlink_dest_ops udlink_ah_ops;

#endif
