// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

namespace udlink::tool::sweep {
namespace {

namespace fs = std::filesystem;

// The saved sweep of a full subnet is about a third of this.
constexpr size_t largest_file = size_t(1) << 30;
constexpr mode_t read_write_for_all = 0666;

using File = std::unique_ptr<FILE, decltype([](FILE *file) { std::fclose(file); })>;

void check(bool succeeded, const std::string &what)
{
    if (!succeeded)
        throw std::system_error(errno, std::generic_category(), what);
}

void write_all(FILE *file, std::string_view contents, const std::string &what)
{
    check(file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
              !std::fflush(file),
          what);
}

mode_t default_mode()
{
    const mode_t mask = umask(0);

    umask(mask);
    return read_write_for_all & ~mask;
}

} // namespace

std::string read_file(const std::string &path)
{
    const std::string what = "cannot read " + path;
    const File file(std::fopen(path.c_str(), "re"));
    std::string contents;
    char block[65536];

    check(bool(file), what);
    if (struct stat status{}; !fstat(fileno(file.get()), &status))
        contents.reserve(std::min<size_t>(status.st_size, largest_file));
    while (const size_t length = std::fread(block, 1, sizeof(block), file.get())) {
        if (contents.size() + length > largest_file)
            throw std::runtime_error(what + ": it is larger than 1 GiB");
        contents.append(block, length);
    }
    check(!std::ferror(file.get()), what);
    return contents;
}

void replace_file(const std::string &path, std::string_view contents)
{
    const std::string what = "cannot write " + path;
    struct stat old {};
    const bool exists = stat(path.c_str(), &old) == 0;

    if (exists && !S_ISREG(old.st_mode))
        return write_all(File(std::fopen(path.c_str(), "we")).get(), contents, what);

    // The ending keeps node_exporter, which reads *.prom, away from the unfinished file.
    const std::string target = exists ? fs::canonical(path).string() : path;
    std::string temporary = target + ".XXXXXX";
    const int fd = mkostemp(temporary.data(), O_CLOEXEC);
    check(fd >= 0, what);

    try {
        const File file(fdopen(fd, "w"));

        write_all(file.get(), contents, what);
        // The group may be how the collector reads it. Only its members can hand a file to it.
        check(!exists || !fchown(fd, -1, old.st_gid) || errno == EPERM || errno == EINVAL, what);
        check(!fchmod(fd, exists ? old.st_mode & read_write_for_all : default_mode()), what);
        check(!fsync(fd) && !std::rename(temporary.c_str(), target.c_str()), what);
    } catch (...) {
        unlink(temporary.c_str());
        throw;
    }
}

} // namespace udlink::tool::sweep
