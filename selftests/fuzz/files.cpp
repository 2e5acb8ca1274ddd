// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A libFuzzer target: the input is read as each of the files that an operator gives the sweep.
#include "oracle.hpp"
#include "sweep/formats.hpp"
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

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const std::string_view file(reinterpret_cast<const char *>(data), size);
    const Topology saved = read_as(parse_saved_sweep, file);

    check_names(saved.names);
    require(std::is_sorted(saved.links.begin(), saved.links.end()), "saved links are in order");
    check_names(read_as(parse_name_map, file));
    read_as(parse_thresholds, file);
    read_as(parse_m_keys, file);
    return 0;
}
