// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "simulator.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace vhca {
namespace {

constexpr std::string_view prompt = "sim> ";
/// ibsim would take the rest of a longer line for a second command.
constexpr size_t longest_command = 125;
constexpr const char *unicast_lids = "49152";

std::pair<Fd, Fd> make_pipe()
{
    int ends[2];
    check(pipe2(ends, O_CLOEXEC), "pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

} // namespace

Simulator::Simulator(const Topology &topology)
{
    spawn(topology);
    read_to_prompt();
    // The first prompt comes before ibsim has its sockets, the second after.
    command("");
}

void Simulator::spawn(const Topology &topology)
{
    auto [its_input, input] = make_pipe();
    auto [output, its_output] = make_pipe();
    const Fd file(check(memfd_create("topology", 0), "memfd_create"));
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    size_t switch_count = 0;
    size_t port_count = 0;

    file.write_all(topology.text());
    // ibsim sizes its tables before it reads the file.
    for (const Topology::Node &node : topology.nodes) {
        switch_count += node.is_switch();
        port_count += node.ports.size();
    }

    const std::string nodes = std::to_string(topology.nodes.size() + 1);
    const std::string switches = std::to_string(switch_count + 1);
    const std::string ports = std::to_string(port_count + 1);
    if (check(fork(), "fork") == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(its_input.get(), STDIN_FILENO);
        dup2(its_output.get(), STDOUT_FILENO);
        setenv("IBSIM_SOCKNAME", socket_base_.c_str(), 1);
        execlp("ibsim", "ibsim", "-s", "-N", nodes.c_str(), "-S", switches.c_str(), "-P",
               ports.c_str(), "-L", unicast_lids, path.c_str(), nullptr);
        std::perror("ibsim");
        _exit(EXIT_FAILURE);
    }
    input_ = std::move(input);
    output_ = std::move(output);
}

std::string Simulator::read_to_prompt()
{
    std::string text;
    while (!text.ends_with(prompt))
        if (!output_.read_into(text))
            throw std::runtime_error("ibsim ended:\n" + text);
    text.resize(text.size() - prompt.size());
    return text;
}

std::string Simulator::command(std::string_view line)
{
    if (line.size() > longest_command)
        return "# the command is too long\n";
    input_.write_all(std::string(line) + "\n");
    return read_to_prompt();
}

std::vector<unsigned char> Simulator::route(unsigned from, unsigned to)
{
    const std::string text = command("Route " + std::to_string(from) + " " + std::to_string(to));
    std::vector<unsigned char> ports;

    if (text.find("\nTo node") == std::string::npos)
        return ports;
    for (size_t at = 0; (at = text.find("\n[", at)) != std::string::npos; ++at)
        ports.push_back(std::strtoul(&text[at + 2], nullptr, 10));
    return ports;
}

} // namespace vhca
