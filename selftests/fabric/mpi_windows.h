/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef FABRIC_MPI_WINDOWS_H
#define FABRIC_MPI_WINDOWS_H

#include <mpi.h>

#define WORLD	MPI_COMM_WORLD
#define RANKS	3

/* Rank 0 prints lines that begin with "window". */
void windows(void);

#endif
