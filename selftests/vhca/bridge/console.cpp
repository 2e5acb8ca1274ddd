// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// vhca-console [COMMAND...]: runs each argument, or else each line of the input, on ibsim's
// console, and prints what ibsim says.
#include "posix.hpp"

#include <cstdlib>
#include <iostream>

namespace {

void run(const std::string &command)
{
    const vhca::LocalSocket bridge(SOCK_STREAM);
    std::string output;

    bridge.connect(vhca::console_socket);
    bridge.write_all(command);
    vhca::check(shutdown(bridge.get(), SHUT_WR), "shutdown");
    while (bridge.read_into(output)) {
    }
    std::cout << output;
}

} // namespace

int main(int argc, char **argv)
{
    try {
        for (int i = 1; i < argc; ++i)
            run(argv[i]);
        for (std::string line; argc == 1 && std::getline(std::cin, line);)
            run(line);
    } catch (const std::exception &error) {
        std::cerr << "vhca-console: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
