// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How much of a large MPI_Irecv is still to do after the receiver has computed for
// twice as long as the transfer takes alone: 0% is full overlap, and 100% none.
#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include <mpi.h>

namespace {

constexpr int words = 512 * 1024; // 2 MiB
constexpr int tries = 3;

int rank;
std::vector<int> data(words);

// Returns the time that rank 0 spent in MPI calls for the message.
double transfer(double compute_seconds)
{
    static int serial = 0;
    std::ranges::fill(data, rank ? ++serial : -++serial);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank) {
        MPI_Send(data.data(), words, MPI_INT, 0, 0, MPI_COMM_WORLD);
        return 0;
    }

    MPI_Request request = MPI_REQUEST_NULL;
    double start = MPI_Wtime();
    MPI_Irecv(data.data(), words, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    double posted = MPI_Wtime(), computed = posted;
    while (computed - posted < compute_seconds)
        computed = MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double in_mpi = MPI_Wtime() - computed + posted - start;

    if (std::ranges::count(data, serial) != words)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return in_mpi;
}

double median_transfer(double compute_seconds)
{
    std::array<double, tries> times{};
    std::ranges::generate(times, [&] { return transfer(compute_seconds); });
    std::ranges::sort(times);
    return times[tries / 2];
}

} // namespace

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    transfer(0);
    double alone = median_transfer(0), left = median_transfer(2 * alone);
    if (rank == 0)
        std::printf("result value=%.3f\n", 100 * left / alone);
    return MPI_Finalize();
}
