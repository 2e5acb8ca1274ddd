// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A libFuzzer target: the input is read as each of the files that an operator gives the sweep.
#include "oracle.hpp"
#include "sweep/input/saved_sweep.hpp"
#include "sweep/input/site_files.hpp"
#include "sweep/judge/judge.hpp"
#include "sweep/print/formats.hpp"
#include "text.hpp"

#include <algorithm>

namespace {

using namespace udlink::tool;
using namespace udlink::tool::sweep;

template <typename Result>
Result read_as(Result (*parse)(std::string_view), std::string_view file)
{
    try {
        return parse(file);
    } catch (const std::runtime_error &error) {
        require(printable(error.what()) == error.what(), "an error is printable");
        return {};
    }
}

void check_names(const NameMap &names)
{
    for (const auto &[guid, name] : names)
        require(printable(name) == name, "a name is printable");
}

// Whatever was read can be judged, against itself too, and printed.
void check_survey(const Survey &saved)
{
    Survey again = saved;

    remember(again, saved, {});
    const Report report = judge(std::move(again), &saved, {});
    std::string output = format_text(report) + format_json(report) + format_prometheus(report);
    std::replace(output.begin(), output.end(), '\n', ' ');
    require(printable(output) == output, "output is printable");
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const std::string_view file(reinterpret_cast<const char *>(data), size);

    if (const Survey saved = read_as(parse_saved_sweep, file); !saved.subnets.empty())
        check_survey(saved);
    check_names(read_as(parse_name_map, file));
    read_as(
        +[](std::string_view text) {
            std::vector<std::string> warnings;
            return parse_thresholds(text, warnings);
        },
        file);
    read_as(parse_m_keys, file);
    return 0;
}
