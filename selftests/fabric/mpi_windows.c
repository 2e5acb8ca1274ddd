// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One-sided calls, all aimed at rank 1. Where there are two nodes, that one is alone on its own. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi_windows.h"

#define TARGET	1
#define WORDS	30000
#define ROUNDS	5

static int rank;

static long remote_word(MPI_Aint place, MPI_Win window)
{
	long value;

	MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
	MPI_Get(&value, 1, MPI_LONG, TARGET, place, 1, MPI_LONG, window);
	MPI_Win_unlock(TARGET, window);
	return value;
}

static void between_fences(MPI_Win window)
{
	long *data = calloc(WORDS, sizeof(*data)), intact = 0;

	for (int i = 0; rank == 2 && i < WORDS; i++)
		data[i] = 3 * i;
	MPI_Win_fence(0, window);
	if (rank == 2)
		MPI_Put(data, WORDS, MPI_LONG, TARGET, 0, WORDS, MPI_LONG, window);
	MPI_Win_fence(0, window);
	if (rank == 0)
		MPI_Get(data, WORDS, MPI_LONG, TARGET, 0, WORDS, MPI_LONG, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	for (int i = 0; i < WORDS; i++)
		intact += data[i] == 3 * i;
	if (!rank)
		printf("window, fence: %ld of %d intact\n", intact, WORDS);
	free(data);
}

/* Only the lock keeps these from losing each other's steps. */
static void under_locks(MPI_Win window)
{
	long value;

	for (int round = 0; round < ROUNDS; round++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window);
		MPI_Get(&value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window);
		MPI_Win_flush(TARGET, window);
		value++;
		MPI_Put(&value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window);
		MPI_Win_unlock(TARGET, window);
	}
	MPI_Barrier(WORLD);
	if (!rank)
		printf("window, lock: counted %ld\n", remote_word(0, window));
}

/* Word i holds 3 * i at first. */
static void atomically(MPI_Win window)
{
	long one = 1, ticket, unowned = 6, mine = 100 + rank, old, found[2] = {}, sums[2], steps[100];

	for (int i = 0; i < 100; i++)
		steps[i] = i;
	MPI_Win_lock_all(0, window);
	for (int round = 0; round < ROUNDS; round++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, TARGET, 1, MPI_SUM, window);
		MPI_Accumulate(steps, 100, MPI_LONG, TARGET, 100, 100, MPI_LONG, MPI_SUM, window);
		MPI_Win_flush(TARGET, window);
		found[0] += ticket;
	}
	MPI_Compare_and_swap(&mine, &unowned, &old, MPI_LONG, TARGET, 2, window);
	MPI_Win_unlock_all(window);
	found[1] = old == unowned;
	MPI_Allreduce(found, sums, 2, MPI_LONG, MPI_SUM, WORLD);
	if (!rank)
		printf("window, atomics: tickets sum to %ld, %ld swap won, accumulated %ld\n", sums[0],
		       sums[1], remote_word(199, window));
}

static void with_fractions(void)
{
	double *exposed, half = 0.5 * (rank + 1), sum;
	MPI_Win window;

	MPI_Win_allocate(sizeof(half), sizeof(half), MPI_INFO_NULL, WORLD, &exposed, &window);
	*exposed = 0;
	MPI_Win_fence(0, window);
	MPI_Accumulate(&half, 1, MPI_DOUBLE, TARGET, 0, 1, MPI_DOUBLE, MPI_SUM, window);
	MPI_Win_fence(0, window);
	MPI_Get(&sum, 1, MPI_DOUBLE, TARGET, 0, 1, MPI_DOUBLE, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	if (!rank)
		printf("window, allocated: sum %g\n", sum);
	MPI_Win_free(&window);
}

void windows(void)
{
	long *exposed = calloc(WORDS, sizeof(*exposed));
	MPI_Win window;

	MPI_Comm_rank(WORLD, &rank);
	MPI_Win_create(exposed, WORDS * sizeof(*exposed), sizeof(*exposed), MPI_INFO_NULL, WORLD, &window);
	between_fences(window);
	MPI_Barrier(WORLD);
	under_locks(window);
	atomically(window);
	MPI_Win_free(&window);
	free(exposed);
	with_fractions();
}
