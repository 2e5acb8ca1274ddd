/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Harming the link between two virtual adapters, with the switches of Documentation/vhca.md. */
#ifndef MESSAGE_LINK_H
#define MESSAGE_LINK_H

#include "party.h"

#define HARMS 3
extern const char *const harms[HARMS];

void vhca_set(const char *device, const char *file, long value);
long vhca_get(const char *device, const char *file);
/* A switch of the side's first rail. */
void flip(enum side side, const char *file, long value);
/* A file of one of the harms, which hit what that side sends. */
void harm(enum side side, const char *fault, const char *file, long value);
long times_hit(enum side side, const char *fault);

/* Nothing passes either way until heal(), and neither port is told. */
void cut(void);
void heal(void);

/* Closed endpoints say goodbye for a while, which would use up the next faults. */
bool is_calm(void);
/* A sound and calm link, whose faults follow a fixed seed and spare MADs. */
void link_reset(void);

#endif
