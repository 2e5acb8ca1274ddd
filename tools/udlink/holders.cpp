// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A process may end at any point here, so a file that cannot be read counts as empty.
#include "holders.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include <sys/stat.h>

namespace udlink::tool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view endpoint_file = "anon_inode:[udlink]";

std::vector<std::string> lines_of(const fs::path &path)
{
    std::vector<std::string> lines;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
        lines.push_back(line);
    return lines;
}

std::string first_line(const fs::path &path)
{
    const std::vector<std::string> lines = lines_of(path);
    return lines.empty() ? "" : lines.front();
}

// Or -1.
long number_in(const fs::path &path)
{
    long number = -1;
    const std::string line = first_line(path);
    std::from_chars(line.data(), line.data() + line.size(), number);
    return number;
}

std::vector<fs::path> entries_of(const fs::path &folder, std::error_code &error)
{
    std::vector<fs::path> entries;
    for (fs::directory_iterator each(folder, error); !error && each != end(each);
         each.increment(error))
        entries.push_back(each->path());
    return entries;
}

// The first word after each key that starts so, in lines of "KEY: WORD ...".
std::vector<std::string> values_of(const std::vector<std::string> &lines, std::string_view prefix)
{
    std::vector<std::string> values;
    for (const std::string &line : lines)
        if (std::string key; line.starts_with(prefix))
            std::istringstream(line) >> key >> values.emplace_back();
    return values;
}

std::string describe_endpoint(const fs::path &fdinfo)
{
    const std::vector<std::string> lines = lines_of(fdinfo);
    const std::vector<std::string> service = values_of(lines, "service:");
    std::string text = service.empty() ? "endpoint" : service.front();
    const char *before = " on ";
    for (const std::string &node : values_of(lines, "rail"))
        text += std::exchange(before, "+") + node;
    return text;
}

// A node's link gains " (deleted)" when its port goes.
std::string node_name(const fs::path &target)
{
    const std::string name = target.filename();
    const bool ours = target.parent_path().filename() == "infiniband" && name.starts_with("udlink");
    return ours ? name.substr(0, name.find(' ')) : "";
}

// Returns false if the task is not the caller's to inspect.
bool add_holdings(const fs::path &task, std::set<std::string> &holds)
{
    std::error_code error;
    const std::vector<fs::path> links = entries_of(task / "fd", error);
    bool denied = error == std::errc::permission_denied;
    for (const fs::path &link : links) {
        const fs::path target = fs::read_symlink(link, error);
        denied |= error == std::errc::permission_denied;
        if (target == endpoint_file)
            holds.insert(describe_endpoint(task / "fdinfo" / link.filename()));
        else if (const std::string node = node_name(target); !node.empty())
            holds.insert(node);
    }
    // The rings keep an endpoint whose descriptor was closed.
    const auto is_rings = [](const std::string &line) { return line.ends_with(endpoint_file); };
    if (holds.empty() && std::ranges::any_of(lines_of(task / "maps"), is_rings))
        holds.insert("mapping");
    return !denied;
}

// A main thread that has ended shows no files, though the others still have them.
fs::path living_task(const fs::path &process)
{
    std::error_code error;
    if (!fs::read_symlink(process / "root", error).empty() || error == std::errc::permission_denied)
        return process;
    const std::vector<fs::path> tasks = entries_of(process / "task", error);
    return tasks.empty() ? process : tasks.back();
}

} // namespace

Holders find_holders()
{
    Holders found;
    std::error_code error;
    // Each endpoint that lingers is one of the module's users, and no process.
    long users = number_in("/sys/module/udlink/refcnt");
    for (const fs::path &port : entries_of("/sys/class/udlink", error))
        users -= std::max(number_in(port / "counters/lingering"), 0L);
    if (!users)
        return found;

    for (const fs::path &process : entries_of("/proc", error)) {
        const std::string name = process.filename();
        pid_t pid = 0;
        std::from_chars(name.data(), name.data() + name.size(), pid);
        struct stat status;
        if (!pid || stat(process.c_str(), &status))
            continue;
        std::set<std::string> holds;
        found.complete &= add_holdings(living_task(process), holds);
        if (!holds.empty())
            found.processes.push_back(
                {pid, status.st_uid, first_line(process / "comm"), {holds.begin(), holds.end()}});
    }
    found.complete &= !found.processes.empty();
    std::ranges::sort(found.processes, {}, &Holder::pid);
    return found;
}

} // namespace udlink::tool
