// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "run.hpp"

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

namespace udlink::tool {
namespace {

namespace fs = std::filesystem;

// As in a shell.
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

constexpr const char *drop_in = "udlink/libibumad.so.3";

// Without the drop-in the command would use the stock library in silence.
fs::path find_libdir()
{
    const fs::path bindir = fs::read_symlink("/proc/self/exe").parent_path();
    const fs::path installed = (bindir / UDLINK_LIBDIR).lexically_normal();
    for (const fs::path &libdir : {installed, bindir.parent_path() / "lib"})
        if (fs::exists(libdir / drop_in))
            return libdir;
    throw Error(ENOENT,
                fmt::format("{} is missing; build or install all of udlink beside this tool",
                            (installed / drop_in).string()));
}

void set_variable(const char *name, const std::string &value)
{
    if (setenv(name, value.c_str(), 1))
        throw std::system_error(errno, std::generic_category(), "cannot change the environment");
}

void prepend(const char *name, const std::string &folder)
{
    if (folder.find_first_of(":;") != std::string::npos)
        throw Error(EINVAL, fmt::format("{} cannot name {}; move udlink to a path with no ':' or "
                                        "';' in it",
                                        name, folder));
    // An empty element would mean the current folder.
    const char *rest = std::getenv(name);
    set_variable(name, rest && *rest ? folder + ":" + rest : folder);
}

} // namespace

int run(const RunOptions &options)
{
    const fs::path libdir = find_libdir();
    prepend("LD_LIBRARY_PATH", libdir / "udlink");
    prepend("FI_PROVIDER_PATH", libdir / "libfabric");
    if (!options.device.empty())
        set_variable("UDLINK_DEVICE", options.device);

    std::vector<char *> words;
    for (const std::string &word : options.command)
        words.push_back(const_cast<char *>(word.c_str()));
    words.push_back(nullptr);
    execvp(words.front(), words.data());

    const int error = errno;
    warn(fmt::format("cannot run '{}': {}; check {}", words.front(), std::strerror(error),
                     error == ENOENT ? "its name and PATH" : "that it is an executable program"));
    return error == ENOENT ? exit_not_found : exit_not_executable;
}

} // namespace udlink::tool
