// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "state.hpp"

#include "files.hpp"
#include "input/saved_sweep.hpp"
#include "print/formats.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

namespace udlink::tool::sweep {

StateFile::StateFile(std::string path)
    : path_(std::move(path)),
      folder_(open(std::filesystem::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC))
{
    if (folder_ < 0)
        throw std::system_error(errno, std::generic_category(),
                                "cannot open the folder of " + path_);
    // Where the file system has no locks, the file is still replaced whole.
    flock(folder_, LOCK_EX);
}

StateFile::~StateFile()
{
    close(folder_);
}

std::optional<Survey> StateFile::read() const
{
    if (!std::filesystem::exists(path_) || std::filesystem::is_empty(path_))
        return std::nullopt;
    return load(path_, parse_saved_sweep);
}

void StateFile::write(const Report &report) const
{
    replace_file(path_, format_json(report, false));
}

} // namespace udlink::tool::sweep
