// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Gather, judge, print.
#include "command.hpp"

#include "../command.hpp"
#include "files.hpp"
#include "gather/local_ports.hpp"
#include "input/plan_files.hpp"
#include "input/saved_sweep.hpp"
#include "input/site_files.hpp"
#include "judge/judge.hpp"
#include "names.hpp"
#include "print/formats.hpp"
#include "progress.hpp"
#include "state.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

namespace udlink::tool::sweep {
namespace {

namespace fs = std::filesystem;

// Where infiniband-diags looks.
constexpr const char *site_name_map = "/etc/rdma/ib-node-name-map";
constexpr const char *site_thresholds = "/etc/infiniband-diags/error_thresholds";

struct Interrupted {};

// By a group's name, or by its own as perfquery or a metric has it.
CounterSet counters_named(const std::vector<std::string> &names)
{
    constexpr std::string_view groups[] = {"errors", "congestion", "traffic", "traffic"};
    CounterSet chosen;

    for (const std::string &name : names) {
        const std::string plain = folded(name);
        CounterSet named;

        for (size_t i = 0; i < counter_count; ++i) {
            const CounterKind &kind = counter_kinds[i];

            named[i] = plain == "all" || plain == groups[size_t(kind.measures)] ||
                       plain == kind.metric || plain == folded(kind.name());
        }
        if (named.none() && plain != "none")
            throw std::runtime_error(fmt::format(
                "'{}' is no counter; give all, none, errors, congestion, traffic, or a name such "
                "as SymbolErrorCounter",
                name));
        chosen |= named;
    }
    return chosen;
}

struct Format {
    std::string_view name;
    bool shows_every_counter; // and not only those that are judged
    std::string (*render)(const Report &, const SweepOptions &);
};

constexpr Format formats[] = {
    {"text", false, [](const Report &report, const SweepOptions &) { return format_text(report); }},
    {"json", true, [](const Report &report, const SweepOptions &) { return format_json(report); }},
    {"prometheus", true,
     [](const Report &report, const SweepOptions &options) {
         return format_prometheus(report, counters_named(options.counters));
     }},
    {"dot", false,
     [](const Report &report, const SweepOptions &options) {
         return format_dot(report, !options.no_fold);
     }},
    {"html", true, [](const Report &report, const SweepOptions &) { return format_html(report); }},
    {"csv", false, [](const Report &report, const SweepOptions &) { return format_csv(report); }},
    {"slurm", false,
     [](const Report &report, const SweepOptions &) { return format_slurm(report); }},
};

const Format &format_of(const SweepOptions &options)
{
    return *std::ranges::find(formats, options.json ? "json" : options.format, &Format::name);
}

// As in infiniband-diags, a bad file that nobody asked for does not stop the sweep.
template <typename Parse>
auto load_site_file(const std::string &path, const char *usual_path, Parse parse)
{
    try {
        if (std::error_code error; !path.empty() || fs::exists(usual_path, error))
            return load(path.empty() ? usual_path : path, parse);
    } catch (const std::runtime_error &error) {
        if (!path.empty())
            throw;
        warn(fmt::format("{}; going on without it", error.what()));
    }
    return parse("");
}

Site load_site(const SweepOptions &options)
{
    std::vector<std::string> warnings;
    Site site{.names = load_name_map(options.node_name_map),
              .thresholds = load_site_file(
                  options.thresholds, site_thresholds,
                  [&](std::string_view file) { return parse_thresholds(file, warnings); }),
              .plan = {}};

    for (const std::string &warning : warnings)
        warn(fmt::format(
            "{}: {}", options.thresholds.empty() ? site_thresholds : options.thresholds, warning));
    for (const std::string &mute : options.mutes)
        site.thresholds.mutes.push_back(parse_mute(mute));
    return site;
}

// OpenSM keeps the cabling beside the keys, for the same reason.
MKeys load_keys(const std::string &path)
{
    if (path.empty())
        return {};

    const fs::path neighbours = fs::path(path).replace_filename("neighbors");
    MKeys keys = load(path, parse_m_keys);
    if (keys.empty())
        throw std::runtime_error(path + ": it holds no key");
    if (std::error_code error; fs::exists(neighbours, error))
        keys.neighbours.merge(load(neighbours, parse_m_keys).neighbours);
    return keys;
}

class Sweeper {
public:
    explicit Sweeper(const SweepOptions &options);

    // Returns the exit status.
    int sweep_once();
    [[nodiscard]] Report judged();

private:
    void load_expected();
    [[nodiscard]] Survey gather();
    [[nodiscard]] Report judge_and_remember(Survey survey);
    void publish(const Report &report) const;

    const SweepOptions &options_;
    Site site_;
    MKeys keys_;
    std::optional<Report> last_;     // to show changes against
    std::optional<Survey> expected_; // if the plan is a saved sweep, until there is a later one
    bool published_ = false;
};

Sweeper::Sweeper(const SweepOptions &options)
    : options_(options), site_(load_site(options)), keys_(load_keys(options.m_key_file))
{
    (void)counters_named(options.counters); // a wrong name is refused before the sweep
    if (!options.expect.empty())
        load_expected();
    if (!options.since.empty()) {
        Survey since = load(options.since, parse_saved_sweep);

        accept(since);
        last_ = judge(std::move(since), nullptr, site_);
    }
}

void Sweeper::load_expected()
{
    site_.plan = load(options_.expect,
                      [this](std::string_view file) { return parse_plan(file, &expected_); });
    if (expected_)
        accept(*expected_);
}

Survey Sweeper::gather()
{
    // The ports and the neighbours that a service knew before its restart.
    const std::optional<Survey> stored =
        last_ || options_.state.empty() ? std::nullopt : StateFile(options_.state).read();
    const Survey *earlier = last_ ? &last_->survey : stored ? &*stored : nullptr;
    Progress progress;
    GatherOptions how{.limits = options_.limits,
                      .keys = keys_,
                      .counters = format_of(options_).shows_every_counter
                                      ? ~CounterSet()
                                      : site_.thresholds.judged(),
                      .read_routes = !options_.no_routes,
                      .progress = [&](size_t nodes, uint64_t sent, size_t unfinished) {
                          if (interrupted())
                              throw Interrupted();
                          progress.update([&] {
                              return fmt::format("Sweeping: {} nodes, {} queries sent, {} pending",
                                                 nodes, sent, unfinished);
                          });
                      }};

    for (const Survey *known : {earlier, expected_ ? &std::as_const(*expected_) : nullptr})
        if (known && !keys_.empty())
            how.keys.learn_neighbours(*known);
    return gather_survey(options_.devices, earlier, how);
}

Report Sweeper::judge_and_remember(Survey survey)
{
    std::optional<StateFile> state;
    // It is read each time, since the operator may have accepted something.
    const std::optional<Survey> stored =
        options_.state.empty() ? std::nullopt : state.emplace(options_.state).read();
    const Survey *earlier = stored ? &*stored : last_ && !state ? &last_->survey : nullptr;

    if (earlier) {
        remember(survey, *earlier, site_.thresholds);
    } else if (expected_) {
        earlier = &*expected_;
        remember(survey, *earlier, site_.thresholds);
        // What is missing from a plan is for the plan's judgement to tell.
        for (Subnet &subnet : survey.subnets)
            subnet.lost.clear();
    }

    Report report = judge(std::move(survey), earlier, site_);
    if (state)
        state->write(report);
    return report;
}

void Sweeper::publish(const Report &report) const
{
    const Format &format = format_of(options_);

    if (!options_.output.empty())
        replace_file(options_.output, format.render(report, options_));
    else if (published_ && format.name == "text")
        print(format_changes(report)); // A terminal still shows the first report.
    else
        print(format.render(report, options_));
}

Report Sweeper::judged()
{
    return judge_and_remember(options_.from.empty() ? gather()
                                                    : load(options_.from, parse_saved_sweep));
}

int Sweeper::sweep_once()
{
    Report report = judged();
    const int status = report.problems.empty() ? exit_ok : exit_problem;

    if (last_)
        report.changes = compare(*last_, report, site_);
    // The problems have told these already, and in fewer lines.
    if (!published_ && last_ && options_.since == options_.expect && !report.problems.empty()) {
        report.changes->links_lost.clear();
        report.changes->links_gained.clear();
        report.changes->appeared.clear();
    }
    publish(report);
    published_ = true;
    last_ = std::move(report);
    expected_.reset();
    return status;
}

int accept_state(const SweepOptions &options)
{
    const Site site = load_site(options);
    const StateFile state(options.state);
    std::optional<Survey> survey = state.read();

    if (!survey)
        throw std::runtime_error(options.state + ": no sweep has left anything there to accept");

    size_t links = 0;
    for (const Subnet &subnet : survey->subnets)
        links += subnet.lost.size();
    accept(*survey);
    state.write(judge(std::move(*survey), nullptr, site));
    print(fmt::format("Accepted {}, and the ports that are down.\n",
                      count_of(links, "lost link", "lost links")));
    return exit_ok;
}

} // namespace

std::vector<std::string> format_names()
{
    std::vector<std::string> names;

    for (const Format &format : formats)
        names.emplace_back(format.name);
    return names;
}

NameMap load_name_map(const std::string &path)
{
    return load_site_file(path, site_name_map, parse_name_map);
}

Report judged_sweep(const SweepOptions &options)
{
    return Sweeper(options).judged();
}

int compare_sweeps(const SweepOptions &options)
{
    SweepOptions against_plan = options;

    against_plan.expect = options.since;
    return run_sweep(against_plan);
}

int run_sweep(const SweepOptions &options)
{
    if (options.accept)
        return accept_state(options);

    Sweeper sweeper(options);
    std::optional<int> status;
    catch_interrupts();
    try {
        for (uint64_t done = 1;; ++done) {
            const Clock::time_point next = after(Clock::now(), options.interval);

            status = sweeper.sweep_once();
            if (options.interval == 0 || done == options.count || !sleep_until(next))
                break;
        }
    } catch (const Interrupted &) {
        // The last whole sweep stands.
    }
    if (!status)
        throw std::runtime_error("interrupted before the sweep was complete");
    return *status;
}

} // namespace udlink::tool::sweep
