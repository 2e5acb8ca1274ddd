// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "run.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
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

// Empty if it is not set.
std::string variable(const char *name)
{
    const char *value = std::getenv(name);
    return value ? value : "";
}

void set_default(const char *name, const std::string &value)
{
    if (!std::getenv(name))
        set_variable(name, value);
}

void prepend(const char *name, const std::string &folder)
{
    if (folder.find_first_of(":;") != std::string::npos)
        throw Error(EINVAL, fmt::format("{} cannot name {}; move udlink to a path with no ':' or "
                                        "';' in it",
                                        name, folder));
    // An empty element would mean the current folder.
    const std::string rest = variable(name);
    set_variable(name, rest.empty() ? folder : folder + ":" + rest);
}

// The file that execvp() will run, past any links; empty if there is none.
fs::path locate(const std::string &command)
{
    std::error_code absent;
    if (command.find('/') != std::string::npos)
        return fs::canonical(command, absent);
    std::istringstream path(variable("PATH"));
    for (std::string folder; std::getline(path, folder, ':');)
        if (const fs::path file = fs::path(folder) / command; !access(file.c_str(), X_OK))
            return fs::canonical(file, absent);
    return {};
}

// Where a program with a prefix of its own, as in conda, has its libraries.
fs::path libdir_of(const fs::path &program)
{
    return program.parent_path().parent_path() / "lib";
}

bool brings(const fs::path &program, std::string_view library)
{
    std::error_code absent;
    return !program.empty() && fs::exists(libdir_of(program) / library, absent);
}

bool is_mpi_launcher(const fs::path &program)
{
    const fs::path name = program.filename();
    return name == "mpirun" || name == "orterun" || name == "mpiexec.hydra";
}

// An RPATH wins over LD_LIBRARY_PATH. An MPI's ranks need no libibumad, and a preloaded one
// would choose their C++ library for them.
void offer_drop_in(const fs::path &library, const fs::path &program)
{
    prepend("LD_LIBRARY_PATH", library.parent_path());
    if (brings(program, library.filename().native()) && !is_mpi_launcher(program))
        prepend("LD_PRELOAD", library);
}

// FI_PROVIDER_PATH replaces libfabric's own folder, so that has to be named too. A program
// with a libfabric of its own has it under the same prefix.
void offer_provider(const fs::path &folder, const fs::path &program)
{
    constexpr const char *name = "FI_PROVIDER_PATH";
    std::string rest = variable(name);
    // It stands first, and asks that providers be preferred in the order found.
    const bool in_order = rest.starts_with('@');
    rest.erase(0, in_order);
    if (rest.empty()) {
        std::error_code absent;
        const bool has_its_own = brings(program, "libfabric.so.1");
        const fs::path usual =
            (has_its_own ? libdir_of(program) : UDLINK_LIBFABRIC_LIBDIR) / "libfabric";
        if (usual.is_absolute() && fs::exists(usual, absent) &&
            !fs::equivalent(usual, folder, absent))
            rest = usual;
    }
    set_variable(name, rest);
    prepend(name, folder);
    if (in_order)
        set_variable(name, "@" + variable(name));
    set_default("FI_UDLINK_OFFER", "1");
}

// With these Open MPI has no other transport for messages or windows, so a job fails if udlink
// does. Its own options win over the environment.
void steer_open_mpi(const fs::path &program, const RunOptions &options)
{
    set_default("OMPI_MCA_pml", "cm");
    set_default("OMPI_MCA_mtl", "ofi");
    // Up to 4.1.4, osc rdma crashes in a compare-and-swap within a node.
    const bool version_4 =
        (is_mpi_launcher(program) ? program : locate("mpirun")).filename() == "orterun";
    set_default("OMPI_MCA_btl", version_4 ? "self" : "self,ofi");
    set_default("OMPI_MCA_osc", version_4 ? "sm,pt2pt" : "sm,rdma");
    set_default("OMPI_MCA_osc_rdma_btls", "ofi");

    // The lists of providers have three names each, of which any may win.
    const auto names_a_list = [](std::string_view word) {
        return word.substr(0, word.find('=')).find("_ofi_provider_") != std::string_view::npos;
    };
    bool has_a_list = std::ranges::any_of(options.command, names_a_list);
    for (char **entry = environ; *entry; entry++)
        has_a_list |= names_a_list(*entry);
    if (!has_a_list)
        set_variable("OMPI_MCA_opal_common_ofi_provider_include", "udlink");
}

// MPICH takes its provider from FI_PROVIDER alone. That hides the others, so it is set only for
// MPICH's own launcher, which passes on the whole environment.
void steer_mpich(const fs::path &program)
{
    if (program.filename() == "mpiexec.hydra")
        set_default("FI_PROVIDER", "udlink");
    if (variable("FI_PROVIDER") == "udlink") {
        set_default("MPIR_CVAR_CH4_NETMOD", "ofi");
        set_default("MPIR_CVAR_NOLOCAL", "1");
        // Otherwise each window gets an endpoint of its own.
        set_default("MPIR_CVAR_CH4_OFI_ENABLE_SHARED_CONTEXTS", "0");
    }
}

// Has mpirun pass variables to the other nodes, in a way that leaves -x to the user.
void forward_in_open_mpi(const std::vector<std::string> &names, const RunOptions &options)
{
    set_default("PMIX_MCA_pmdl_ompi_include_envars",
                fmt::format("OMPI_*,OPAL_*,{}", fmt::join(names, ",")));

    // Version 4 refuses its public list beside -x, and the list of its tune files beside that.
    constexpr const char *public_list = "OMPI_MCA_mca_base_env_list";
    const std::string list = fmt::format("{}", fmt::join(names, ";"));
    const auto gives_a_list = [](const std::string &word) {
        return word == "mca_base_env_list" || word == "--tune" || word == "-tune";
    };
    if (std::getenv(public_list))
        set_variable(public_list, list + ";" + variable(public_list));
    else if (std::ranges::none_of(options.command, gives_a_list))
        set_default("OMPI_MCA_mca_base_env_list_internal", list);
}

} // namespace

int run(const RunOptions &options)
{
    const fs::path libdir = find_libdir();
    const fs::path program = locate(options.command.front());
    offer_drop_in(libdir / drop_in, program);
    offer_provider(libdir / "libfabric", program);
    std::vector<std::string> forwarded{"FI_PROVIDER_PATH"};
    if (!options.device.empty()) {
        set_variable("UDLINK_DEVICE", options.device);
        forwarded.emplace_back("UDLINK_DEVICE");
    }
    steer_mpich(program);
    steer_open_mpi(program, options);
    forward_in_open_mpi(forwarded, options);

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
