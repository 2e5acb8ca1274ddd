/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tests on the first node against servers on the last, which may be the same. */
#ifndef SUPPORT_PEER_H
#define SUPPORT_PEER_H

#include "fabric.h"

/*
 * A whole main(). serve starts its threads, calls peer_announce() for each
 * server and returns; harness is test_harness_run.
 */
int peer_main(void (*serve)(void), int (*harness)(int, char **), int argc, char **argv);

/* Says that a server is ready, and on which QP. */
void peer_announce(const char *server, uint32_t qpn);
/* Waits for a server and returns its address. InfiniBand ignores the family. */
struct udlink_addr peer_find(const char *server, int family);

#endif
