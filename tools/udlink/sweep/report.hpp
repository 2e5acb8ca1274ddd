// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Judges a sweep, alone and against earlier ones.
#pragma once

#include "site_files.hpp"

namespace udlink::tool::sweep {

// The cabling of a fabric, as a sweep saved it.
struct Topology {
    NameMap names;
    std::vector<Link> links;
};

// An end with its node's name, which may no longer be in the fabric.
struct Place : End {
    std::string name;
};

// In the order of the report.
enum class ProblemKind : uint8_t { missing, inactive, degraded, errors, silent, faulty };

struct ProblemHeading {
    std::string_view key; // for programs
    std::string_view title;
};

inline constexpr auto problem_headings = std::to_array<ProblemHeading>({
    {"missing", "Missing links"},
    {"inactive", "Links that are not active"},
    {"degraded", "Links below the width or speed that both ends support"},
    {"errors", "Ports with errors"},
    {"silent", "Nodes that did not answer"},
    {"faulty", "Nodes whose answers could not be used"},
});

[[nodiscard]] inline std::string_view name_of(ProblemKind kind)
{
    return problem_headings.at(size_t(kind)).key;
}

struct Problem {
    ProblemKind kind;
    Place at;
    std::optional<Place> far;
    std::string detail;
    bool beyond = false; // the node at fault is the far one
};

struct CounterChange {
    enum Kind : uint8_t { rose, cleared, saturated };

    Kind kind;
    Place at;
    std::optional<Place> far;
    size_t counter;
    uint64_t increase = 0; // these two only if it rose
    double per_second = 0;
};

struct Changes {
    Seconds interval{};
    std::vector<std::pair<Place, Place>> links_lost;
    std::vector<std::pair<Place, Place>> links_gained;
    std::vector<CounterChange> counters;
    std::vector<Problem> appeared; // other than errors and missing links
    std::vector<Problem> resolved;
};

// What the operator's files say.
struct Site {
    NameMap names;
    Thresholds thresholds;
    Topology expected;
};

struct Summary {
    size_t switches = 0;
    size_t adapters = 0;
    size_t routers = 0;
    size_t links = 0;
    size_t ports_read = 0;
    size_t ports_uncabled = 0;
    size_t ports_disabled = 0;
    std::array<size_t, problem_headings.size()> problems{};
};

struct Report {
    Fabric fabric;
    Summary summary;
    std::vector<Problem> problems; // by kind, then by name
    std::optional<Changes> changes;
};

[[nodiscard]] Report make_report(Fabric fabric, const Site &site);
[[nodiscard]] Changes compare(const Report &before, const Report &after, const Site &site);

[[nodiscard]] Place place_of(const Fabric &fabric, End end);
[[nodiscard]] std::optional<Place> far_end_of(const Fabric &fabric, End end);

} // namespace udlink::tool::sweep
