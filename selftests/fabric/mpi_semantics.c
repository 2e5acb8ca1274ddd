// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What MPI promises, on three ranks. Rank 0 prints what it saw, which must not depend
 * on the transport. The argument "two-sided" leaves windows out, and "windows" runs
 * only those, with no threads: Open MPI 4 cannot have both.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_windows.h"

#define SMALL	10
#define LARGE	50000
#define THREADS	3
#define ROUNDS	10

static const int counts[] = { SMALL, LARGE };
static int rank;

static int *numbers(int count, int seed)
{
	int *data = calloc(count, sizeof(*data));

	for (int i = 0; seed && i < count; i++)
		data[i] = seed * 1000003 + i;
	return data;
}

static const char *verdict(int *data, int count, int seed)
{
	int *expected = numbers(count, seed);
	bool same = !memcmp(data, expected, count * sizeof(*data));

	free(expected);
	free(data);
	return same ? "intact" : "DAMAGED";
}

static void send_numbers(int count, int to, int tag)
{
	int *data = numbers(count, tag);

	MPI_Send(data, count, MPI_INT, to, tag, WORLD);
	free(data);
}

static int count_of(const MPI_Status *status)
{
	int count;

	MPI_Get_count(status, MPI_INT, &count);
	return count;
}

static void report(const char *what, const MPI_Status *status, int *data)
{
	printf("%s: source %d, tag %d, count %d, %s\n", what, status->MPI_SOURCE, status->MPI_TAG,
	       count_of(status), verdict(data, count_of(status), status->MPI_TAG));
}

static void receive_and_report(const char *what, int source, int tag)
{
	int *data = numbers(LARGE, 0);
	MPI_Status status;

	MPI_Recv(data, LARGE, MPI_INT, source, tag, WORLD, &status);
	report(what, &status, data);
}

static void wildcards(void)
{
	if (rank) {
		send_numbers(LARGE, 0, 10 * rank + 1);
		send_numbers(SMALL, 0, 10 * rank + 2);
		return;
	}
	receive_and_report("any source", MPI_ANY_SOURCE, 21);
	receive_and_report("any tag", 1, MPI_ANY_TAG);
	receive_and_report("any tag", 1, MPI_ANY_TAG);
	receive_and_report("any of both", MPI_ANY_SOURCE, MPI_ANY_TAG);
}

static void synchronous_send(void)
{
	int value = 7, early = 0;
	MPI_Request request;

	if (rank == 0) {
		MPI_Issend(&value, 1, MPI_INT, 1, 1, WORLD, &request);
		/* Rank 1 has seen the message, and not received it. */
		MPI_Recv(NULL, 0, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
		MPI_Test(&request, &early, MPI_STATUS_IGNORE);
		MPI_Ssend(NULL, 0, MPI_INT, 1, 3, WORLD);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		printf("ssend: complete before its receive %d\n", early);
	} else if (rank == 1) {
		MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(NULL, 0, MPI_INT, 0, 2, WORLD);
		MPI_Recv(NULL, 0, MPI_INT, 0, 3, WORLD, MPI_STATUS_IGNORE);
		MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
	}
}

static void matched_probe(void)
{
	int *data = numbers(LARGE, rank ? 4 : 0);
	MPI_Message message;
	MPI_Request request;
	MPI_Status status;

	if (rank == 0) {
		MPI_Mprobe(MPI_ANY_SOURCE, 4, WORLD, &message, &status);
		printf("mprobe: source %d, count %d\n", status.MPI_SOURCE, count_of(&status));
		receive_and_report("past the probed", 2, 4);
		MPI_Mrecv(data, LARGE, MPI_INT, &message, &status);
		report("mrecv", &status, data);
		return;
	}
	if (rank == 2) {
		MPI_Isend(data, LARGE, MPI_INT, 0, 4, WORLD, &request);
		send_numbers(SMALL, 0, 4);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	free(data);
}

static void cancel_a_receive(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	if (rank == 0) {
		MPI_Irecv(NULL, 0, MPI_INT, 1, 5, WORLD, &request);
		MPI_Cancel(&request);
		MPI_Wait(&request, &status);
		MPI_Test_cancelled(&status, &cancelled);
		printf("cancel: cancelled %d\n", cancelled);
	}
	MPI_Barrier(WORLD);
	if (rank == 0)
		receive_and_report("after cancel", 1, 5);
	else if (rank == 1)
		send_numbers(SMALL, 0, 5);
}

static void receive_too_little(void)
{
	for (int i = 0; i < 2; i++) {
		int room = counts[i] / 2, class, *data;
		MPI_Status status;

		if (rank == 1)
			send_numbers(counts[i], 0, 6);
		if (rank)
			continue;
		/* Open MPI's TCP transport writes past the room that it is given. */
		data = numbers(counts[i], 0);
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
		MPI_Error_class(MPI_Recv(data, room, MPI_INT, 1, 6, WORLD, &status), &class);
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
		printf("truncation: reported %d, source %d, %s\n", class == MPI_ERR_TRUNCATE,
		       status.MPI_SOURCE, verdict(data, room, 6));
	}
}

/* Passes messages round the ranks under the thread's own tag, and counts the intact ones. */
static void *ring(void *arg)
{
	int *intact = arg, tag = *intact;

	*intact = 0;
	for (int round = 0; round < ROUNDS; round++) {
		int count = counts[round % 2], *data = numbers(count, tag + round);

		MPI_Sendrecv_replace(data, count, MPI_INT, (rank + 1) % RANKS, tag,
				     (rank + RANKS - 1) % RANKS, tag, WORLD, MPI_STATUS_IGNORE);
		*intact += !strcmp(verdict(data, count, tag + round), "intact");
	}
	return NULL;
}

static void run_threads(void)
{
	int slots[THREADS], intact = 0, total;
	pthread_t workers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		slots[i] = 100 * (i + 1);
		if (pthread_create(&workers[i], NULL, ring, &slots[i]))
			MPI_Abort(WORLD, 1);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(workers[i], NULL);
		intact += slots[i];
	}
	MPI_Reduce(&intact, &total, 1, MPI_INT, MPI_SUM, 0, WORLD);
	if (!rank)
		printf("threads: %d of %d intact\n", total, RANKS * THREADS * ROUNDS);
}

static void all_together(void)
{
	int *data = numbers(LARGE, rank == 1 ? 9 : 0), mine[RANKS], theirs[RANKS], sum;
	MPI_Request request;

	MPI_Bcast(data, LARGE, MPI_INT, 1, WORLD);
	for (int i = 0; i < RANKS; i++)
		mine[i] = 10 * rank + i;
	MPI_Alltoall(mine, 1, MPI_INT, theirs, 1, MPI_INT, WORLD);
	MPI_Iallreduce(&theirs[2], &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Allgather(&theirs[1], 1, MPI_INT, mine, 1, MPI_INT, WORLD);
	if (!rank)
		printf("collectives: %s, sum %d, gathered %d %d %d\n", verdict(data, LARGE, 9), sum,
		       mine[0], mine[1], mine[2]);
}

int main(int argc, char **argv)
{
	void (*const parts[])(void) = {
		wildcards, synchronous_send, matched_probe, cancel_a_receive, receive_too_little,
		run_threads, all_together, NULL,
	};
	bool only_windows = argc > 1 && !strcmp(argv[1], "windows");
	int wanted = only_windows ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, provided, size;

	MPI_Init_thread(&argc, &argv, wanted, &provided);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	if (size != RANKS || provided < wanted)
		MPI_Abort(WORLD, 1);

	for (int i = 0; !only_windows && parts[i]; i++) {
		parts[i]();
		MPI_Barrier(WORLD);
	}
	if (argc == 1 || only_windows)
		windows();
	return MPI_Finalize();
}
