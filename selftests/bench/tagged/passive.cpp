// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How long a passive-target MPI_Get takes, in milliseconds, while its target computes for a second.
#include <cstdio>
#include <initializer_list>

#include <mpi.h>

int main(int argc, char **argv)
{
    int rank = 0, got = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int exposed = 7 * rank;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(&exposed, sizeof(exposed), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);

    // The first round makes contact.
    for (double compute_seconds : {0, 1}) {
        MPI_Barrier(MPI_COMM_WORLD);
        const double start = MPI_Wtime();
        while (MPI_Wtime() - start < (rank ? compute_seconds : compute_seconds / 100))
            ;
        if (rank)
            continue;
        const double began = MPI_Wtime();
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Get(&got, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_unlock(1, window);
        if (compute_seconds && got == 7)
            std::printf("result value=%.3f\n", 1e3 * (MPI_Wtime() - began));
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
