// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the judgements make of a survey, and what every format prints.
#pragma once

#include "survey.hpp"

namespace udlink::tool::sweep {

// In the order of the report, and of problem_headings.
enum class ProblemKind : uint8_t {
    unswept,
    manager,
    duplicate_lid,
    missing,
    swapped,
    misplaced,
    unplanned,
    replaced,
    slow,
    ambiguous,
    lossy,
    dead,
    unreachable,
    forwarding_loop,
    credit_loop,
    inactive,
    degraded,
    errors,
    silent,
    faulty,
};

struct ProblemHeading {
    std::string_view key; // for programs
    std::string_view title;
    std::string_view next; // what to do, unless the problem knows better
    bool of_a_port = true; // so muting that port hides it
};

inline constexpr auto problem_headings = std::to_array<ProblemHeading>({
    {"unswept", "Local ports that could not be swept",
     "Check its cable and its switch. If it is not in use, name the others with -d, or mute it."},
    {"manager", "Subnet managers", "Start one subnet manager, or read its log.", false},
    {"duplicate_lid", "Ports that share a LID",
     "Look for a second manager or a LID set by hand, then have the manager sweep again.", false},
    {"missing", "Missing links and nodes",
     "Check the cable and the far end's power. If the change was meant, accept it."},
    {"swapped", "Swapped cables", "Swap them back."},
    {"misplaced", "Cables in the wrong port", "Move it to the planned port."},
    {"unplanned", "Cables and nodes that are not in the plan",
     "Disconnect it, or add it to the plan."},
    {"replaced", "Other nodes in a planned node's place",
     "If that is meant, bring the plan up to date."},
    {"slow", "Links slower than planned",
     "Check the kind of cable, and what both ports support and have enabled."},
    {"ambiguous", "Parts of the plan that cannot be checked", "Correct the plan.", false},
    {"lossy", "Cables that drop packets",
     "Disable the port, so that the manager routes around it, and replace the cable."},
    {"dead", "Ports that are down after a failing link",
     "Replace the cable. If the port is meant to be empty, clear its counters or mute it."},
    {"unreachable", "Routes that do not arrive",
     "Have the manager route again (kill -HUP for OpenSM), and read its log.", false},
    {"forwarding_loop", "Forwarding loops",
     "Have the manager route again (kill -HUP for OpenSM), and read its log.", false},
    {"credit_loop", "Credit loops, which can deadlock",
     "Use a routing engine that avoids them on this topology, such as updn, or dfsssp with QoS.",
     false},
    {"inactive", "Links that are not active",
     "Read the manager's log. If the physical state is not up, reseat the cable."},
    {"degraded", "Links below the width or speed that both ends support",
     "Reseat or replace the cable, and check what both ports have enabled."},
    {"errors", "Ports with errors",
     "See with --interval whether they still rise. If so, reseat or replace the cable."},
    {"silent", "Nodes that did not answer", "Check the node's driver and firmware, or restart it."},
    {"faulty", "Nodes whose answers could not be used",
     "Check the node's firmware, and that its GUID is its own."},
});
static_assert(problem_headings.size() == size_t(ProblemKind::faulty) + 1);

[[nodiscard]] inline const ProblemHeading &heading_of(ProblemKind kind)
{
    return problem_headings.at(size_t(kind));
}

[[nodiscard]] inline std::string_view name_of(ProblemKind kind)
{
    return heading_of(kind).key;
}

struct Problem {
    ProblemKind kind;
    Place at;
    std::optional<Place> far{};
    std::string detail{};
    bool beyond = false;         // the node at fault is the far one
    std::vector<Place> others{}; // what lies behind it, or the rest of its cycle
    // Problems that this one causes, which are then left out.
    std::vector<std::pair<ProblemKind, End>> explains{};
    // These two are filled in if a judgement leaves them empty.
    std::string next{};
    std::string subnet{};
    bool stands_alone = false; // the detail names the places itself
};

// An odd one out, which may be meant so. It does not change the verdict.
enum class RemarkKind : uint8_t { few_uplinks, slow_adapter, factory_description };

inline constexpr auto remark_headings = std::to_array<ProblemHeading>({
    {"few_uplinks", "Leaves with fewer uplinks than their peers",
     "Look for cables that are loose or were never laid."},
    {"slow_adapter", "Adapters slower than their peers", "Check the kind of cable and of adapter."},
    {"factory_description", "Adapters with their factory description",
     "Run rdma-ndd on the host, or name the adapter in the node name map."},
});

[[nodiscard]] inline const ProblemHeading &heading_of(RemarkKind kind)
{
    return remark_headings.at(size_t(kind));
}

struct Remark {
    RemarkKind kind;
    Place at;
    std::string detail;
    std::string subnet{};
};

// Something that the verdict does not cover.
struct Unchecked {
    std::string text;
    std::string subnet{};
};

// How many routes between hosts use each link that leads up from one tier of switches.
struct UplinkLoad {
    unsigned tier = 0; // 1 for leaves; 0 for links within a tier, as on a torus
    size_t uplinks = 0;
    uint64_t least = 0;
    uint64_t most = 0;
    double mean = 0;
    Place busiest{};
    std::string subnet{};
};

struct Findings {
    std::vector<Problem> problems;
    std::vector<Remark> remarks;
    std::vector<Unchecked> unchecked;
    std::vector<UplinkLoad> loads;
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
    std::vector<NamedLink> links_lost;
    std::vector<NamedLink> links_gained;
    std::vector<CounterChange> counters;
    std::vector<Problem> appeared; // other than errors and missing links
    std::vector<Problem> resolved;
};

// The problems are in order of subnet, kind and name.
struct Report : Findings {
    Survey survey;
    size_t muted = 0; // problems left out
    std::optional<Changes> changes;
};

struct Summary {
    size_t nodes = 0;
    size_t switches = 0;
    size_t adapters = 0;
    size_t routers = 0;
    size_t links = 0;
    size_t ports_read = 0;
    size_t ports_uncabled = 0;
    size_t ports_disabled = 0;
    uint64_t queries = 0;
    Seconds duration{};

    Summary() = default;
    explicit Summary(const Subnet &subnet) { add(subnet); }
    void add(const Subnet &subnet);
};

// Words that judgements and formats share.

// "1 link" or "2 links".
[[nodiscard]] std::string count_of(size_t count, std::string_view one, std::string_view many);
// With the GUID, since names need not be unique.
[[nodiscard]] std::string place_text(const Place &place);
// The first few names in order, and a count of the rest.
[[nodiscard]] std::string names_text(std::vector<Place> places);
// By name, with leaf9 before leaf10.
[[nodiscard]] bool comes_before(const Place &a, const Place &b);

} // namespace udlink::tool::sweep
