// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * mpi_limits killed: rank 1 is killed, and rank 0 prints which calls then fail.
 * mpi_limits deep RECEIVES SENDS: so many receives wait, and so many sends,
 * while the ranks pass a barrier. Rank 0 prints how many arrived in order.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD		MPI_COMM_WORLD
/* Longer than an inject, so it waits under a low FI_UDLINK_EAGER_MAX. */
#define WAITING_INTS	1100

static int rank;

static void report(const char *call, int result)
{
	printf("%s %s\n", call, result == MPI_SUCCESS ? "succeeds" : "fails");
	fflush(stdout);
}

static void survive(void)
{
	static char large[100000];
	int result = MPI_SUCCESS, flag;

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Barrier(WORLD);
	if (rank == 1)
		raise(SIGKILL);

	report("MPI_Recv", MPI_Recv(large, 8, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE));
	for (int i = 0; i < 1000 && result == MPI_SUCCESS; i++) {
		result = MPI_Send(large, 8, MPI_CHAR, 1, 0, WORLD);
		MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
	}
	report("a short MPI_Send", result);
	report("MPI_Ssend", MPI_Ssend(large, 8, MPI_CHAR, 1, 0, WORLD));
	report("a long MPI_Send", MPI_Send(large, sizeof(large), MPI_CHAR, 1, 0, WORLD));
	report("MPI_Iprobe", MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE));
	/* MPI_Finalize would wait for the dead. */
	_exit(0);
}

static void go_deep(int receives, int sends)
{
	int count = rank ? sends : receives, in_order = 0, block[WAITING_INTS];
	MPI_Request *requests = calloc(count + 1, sizeof(*requests));
	int *numbers = calloc(count + WAITING_INTS, sizeof(*numbers));

	for (int n = 0; n < count; n++)
		numbers[n] = rank ? n : -1;
	for (int n = 0; n < count; n++) {
		if (rank)
			MPI_Isend(&numbers[n], WAITING_INTS, MPI_INT, 0, 0, WORLD, &requests[n]);
		else
			MPI_Irecv(&numbers[n], 1, MPI_INT, 1, 1 + n % 999, WORLD, &requests[n]);
	}
	MPI_Barrier(WORLD);
	for (int n = 0; rank && n < receives; n++)
		MPI_Send(&n, 1, MPI_INT, 0, 1 + n % 999, WORLD);
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
	for (int n = 0; !rank && n < receives; n++)
		in_order += numbers[n] == n;
	for (int n = 0; !rank && n < sends; n++) {
		MPI_Recv(block, WAITING_INTS, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
		in_order += block[0] == n;
	}
	if (!rank)
		printf("%d in order\n", in_order);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	if (argc == 2 && !strcmp(argv[1], "killed"))
		survive();
	else if (argc == 4 && !strcmp(argv[1], "deep"))
		go_deep(atoi(argv[2]), atoi(argv[3]));
	else
		MPI_Abort(WORLD, 2);
	return MPI_Finalize();
}
