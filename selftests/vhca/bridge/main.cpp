// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// vhca-bridge TOPOLOGY: runs ibsim and attaches the adapters to it.
// It prints its process ID once the adapters can be plugged in, and runs until it is killed.
#include "bridge.hpp"

#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv)
{
    if (argc != 2) {
        std::fputs("usage: vhca-bridge TOPOLOGY\n", stderr);
        return 2;
    }
    try {
        vhca::Bridge bridge(argv[1]);
        std::printf("%d\n", getpid());
        std::fflush(stdout);
        bridge.run();
    } catch (const std::exception &error) {
        std::fprintf(stderr, "vhca-bridge: %s\n", error.what());
        return EXIT_FAILURE;
    }
}
