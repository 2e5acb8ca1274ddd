// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command line. No other file includes CLI11, which is slow to compile.
#include <charconv>
#include <functional>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "bench.hpp"
#include "check.hpp"
#include "devices.hpp"
#include "ping.hpp"
#include "route.hpp"
#include "run.hpp"
#include "serve.hpp"
#include "stat.hpp"
#include "sweep/command.hpp"

namespace udlink::tool {
namespace {

constexpr double one_day = 86400;

// The subcommand that was named, bound to its options.
using Action = std::function<int()>;

template <typename Options>
struct Subcommand {
    CLI::App &app;
    Options &options;
};

// Every subcommand's options have a device, or several.
template <typename Options>
Subcommand<Options> add_subcommand(CLI::App &parent, Action &action, const char *name,
                                   int (*function)(const Options &), const char *help)
{
    const auto options = std::make_shared<Options>();
    CLI::App &app = *parent.add_subcommand(name, help);
    app.callback([=, &action] { action = [=] { return function(*options); }; });
    CLI::Option *device = nullptr;
    if constexpr (requires { options->devices; })
        device = app.add_option("-d,--device", options->devices, "A port to use; may be repeated")
                     ->allow_extra_args(false);
    else
        device = app.add_option("-d,--device", options->device, "The port to use");
    device->type_name("DEVICE[:PORT]");
    return {app, *options};
}

// Stricter than CLI11's own, which takes "nan", and reads "010" as octal.
template <typename T>
CLI::Option *add_number(CLI::App &app, const char *names, T &value, std::type_identity_t<T> min,
                        std::type_identity_t<T> max, const char *unit, const char *help)
{
    const auto parse = [=, &value](const std::string &text) {
        const char *end = text.data() + text.size();
        const auto result = std::from_chars(text.data(), end, value);
        if (result.ec != std::errc() || result.ptr != end || !(value >= min && value <= max))
            throw CLI::ValidationError(
                names, fmt::format("'{}' is not a number from {} to {}", text, min, max));
    };
    return app.add_option_function<std::string>(names, parse, help)
        ->type_name(unit)
        ->default_str(fmt::format("{}", value));
}

CLI::Option *add_choice(CLI::App &app, const char *names, std::string &value,
                        const std::vector<std::string> &choices, const char *help)
{
    return app.add_option(names, value, help)
        ->check(CLI::IsMember(choices))
        ->type_name("")
        ->capture_default_str();
}

CLI::Option *add_json(CLI::App &app, bool &json)
{
    return app.add_flag("--json", json, "Print JSON");
}

CLI::Option *add_file(CLI::App &app, const char *names, std::string &path, const char *help)
{
    const auto named = [](const std::string &text) { return text.empty() ? "no name" : ""; };
    return app.add_option(names, path, help)->type_name("FILE")->check(named);
}

void add_devices(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "devices", devices,
                                         "List the ports, your rights, and who uses the module");
    add_json(app, options.json);
}

void add_check(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "check", check_port,
                                         "Try every service on a port, and print a report");
    add_json(app, options.json);
    add_number(app, "-W,--timeout", options.timeout, 0.001, one_day, "SECONDS",
               "Time to wait for each reply");
    app.add_option("TARGET", options.target, "A node that runs 'udlink serve'; else this port")
        ->type_name("");
}

void add_stat(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "stat", show_counters,
                                         "Show the module's and the adapter's counters");
    add_choice(app, "--format", options.format, {"text", "json", "prometheus"}, "How to print them")
        ->excludes(add_json(app, options.json));
    CLI::Option *watch = app.add_flag("-w,--watch", options.watch, "Repeat, and show rates");
    add_number(app, "-i,--interval", options.interval, 0.01, one_day, "SECONDS",
               "Time between samples")
        ->needs(watch);
    add_number(app, "-c,--count", options.count, 0, UINT32_MAX, "N",
               "Samples to show; 0 is until interrupted")
        ->needs(watch);
}

void add_serve(CLI::App &parent, Action &action)
{
    auto [app, options] =
        add_subcommand(parent, action, "serve", serve, "Print an address, and answer pings to it");
    add_json(app, options.json);
    add_number(app, "--max-size", options.max_size, 1, SIZE_MAX >> 24, "BYTES",
               "The longest message to answer");
    app.add_option("--join", options.groups, "Also answer datagrams to this multicast group")
        ->type_name("GROUP");
}

void add_targets(CLI::App &app, auto &targets, double &timeout)
{
    add_number(app, "-W,--timeout", timeout, 0.001, one_day, "SECONDS",
               "Time to wait for each reply");
    app.add_option("TARGET", targets,
                   "An IP address, a name, a GID, a GUID, lid:N, or what 'udlink serve' printed")
        ->type_name("")
        ->required();
}

void add_ping(CLI::App &parent, Action &action)
{
    auto [app, options] =
        add_subcommand(parent, action, "ping", ping, "Time round trips to one node or many");
    add_choice(app, "--format", options.format, {"text", "json", "prometheus"},
               "How to print the result")
        ->excludes(add_json(app, options.json));
    add_file(app, "-o,--output", options.output, "Replace this file with the result, atomically");
    add_choice(app, "-m,--mode", options.mode, {"mad", "dgram", "msg"},
               "What to send; all but mad need 'udlink serve' on the target");
    add_number(app, "-c,--count", options.count, 0, UINT32_MAX, "N",
               "Pings to send; 0 is until interrupted");
    add_number(app, "-s,--size", options.size, 0, SIZE_MAX >> 24, "BYTES",
               "Length of a datagram or message");
    add_number(app, "-i,--interval", options.interval, 0, one_day, "SECONDS",
               "Time from one ping to the next");
    app.add_flag("-q,--quiet", options.quiet, "Print only the summary");
    add_number(app, "--max-loss", options.max_loss, 0, 100, "PERCENT",
               "A target that loses more fails");
    add_targets(app, options.targets, options.timeout);
    app.footer("A TARGET may be a host list, such as 'node[001-512]'.");
}

void add_bench(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "bench", bench,
                                         "Measure latency and rate against 'udlink serve'");
    add_json(app, options.json);
    add_number(app, "-t,--time", options.time, 0.001, one_day, "SECONDS", "Time for each row");
    add_number(app, "--max-size", options.max_size, 1, 1 << 30, "BYTES", "The longest message");
    add_targets(app, options.target, options.timeout);
}

void add_sweep_limits(CLI::App &app, sweep::Limits &limits)
{
    constexpr unsigned widest = 4096;
    add_number(app, "-W,--timeout", limits.timeout, 0.001, 600, "SECONDS",
               "Time to wait for each reply");
    add_number(app, "--tries", limits.tries, 1, 100, "N", "Tries before a node counts as silent");
    add_number(app, "--smp-window", limits.smp_window, 1, widest, "N", "SMPs in flight");
    add_number(app, "--counter-window", limits.counter_window, 1, widest, "N",
               "Counter queries in flight");
    add_number(app, "--node-window", limits.node_window, 1, widest, "N",
               "Queries of either kind in flight to one node");
}

void add_site_files(CLI::App &app, sweep::SweepOptions &options)
{
    add_file(app, "--thresholds", options.thresholds, "Error thresholds, as for ibqueryerrors");
    add_file(app, "--node-name-map", options.node_name_map, "Names of nodes, as for ibnetdiscover");
}

void add_sweep(CLI::App &parent, Action &action)
{
    auto [app, options] =
        add_subcommand(parent, action, "sweep", sweep::run_sweep,
                       "Check the links, managers, routes and counters of whole subnets");
    add_choice(app, "--format", options.format, sweep::format_names(), "How to print the report")
        ->excludes(add_json(app, options.json));
    app.add_option("--counters", options.counters,
                   "For Prometheus: all, none, errors, congestion, traffic, or names, with commas")
        ->type_name("COUNTERS")
        ->delimiter(',')
        ->allow_extra_args(false);
    app.add_flag("--no-fold", options.no_fold, "In a picture, give every node its own box");
    add_file(app, "-o,--output", options.output, "Replace this file with the report, atomically");
    add_file(app, "--expect", options.expect,
             "Check the cabling against this CSV, ibnetdiscover output or JSON report");
    CLI::Option *from =
        add_file(app, "--from", options.from, "Judge this JSON report, with no adapter")
            ->excludes("--device");
    CLI::Option *since =
        add_file(app, "--since", options.since, "Take this JSON report for the sweep before");
    CLI::Option *state =
        add_file(app, "--state", options.state, "Remember lost links and counters in this file")
            ->excludes(since);
    app.add_flag("--accept", options.accept,
                 "Do not sweep, but accept what --state has as lost or down")
        ->needs(state);
    app.add_option("--mute", options.mutes,
                   "Report no problem of this node or port; may be repeated")
        ->type_name("NODE[:PORT]")
        ->allow_extra_args(false);
    app.add_flag("--no-routes", options.no_routes, "Do not read the forwarding tables");
    add_site_files(app, options);
    add_file(app, "--m-key-file", options.m_key_file, "The fabric's M_Key, or OpenSM's guid2mkey");
    CLI::Option *interval = add_number(app, "-i,--interval", options.interval, 0.01, one_day,
                                       "SECONDS", "Repeat, and show what changed");
    interval->default_str("")->excludes(from);
    add_number(app, "-c,--count", options.count, 0, UINT32_MAX, "N",
               "Sweeps to make; 0 is until interrupted")
        ->needs(interval);
    add_sweep_limits(app, options.limits);
    app.footer("Exit status: 0 healthy, 1 problems found, 2 could not run.");
}

void add_compare(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "compare", sweep::compare_sweeps,
                                         "Tell what changed between two saved sweeps");
    app.remove_option(app.get_option("--device"));
    add_choice(app, "--format", options.format, sweep::format_names(), "How to print the report")
        ->excludes(add_json(app, options.json));
    add_site_files(app, options);
    add_file(app, "OLD", options.since, "What 'udlink sweep --json' printed")->required();
    add_file(app, "NEW", options.from, "What it printed later")->required();
}

void add_route(CLI::App &parent, Action &action)
{
    auto [app, options] = add_subcommand(parent, action, "route", route,
                                         "Show the hops between two nodes, with their errors");
    add_json(app, options.json);
    add_file(app, "--from", options.from, "Use this JSON report, and no adapter")
        ->excludes("--device");
    add_site_files(app, options);
    add_file(app, "--m-key-file", options.m_key_file, "The fabric's M_Key, or OpenSM's guid2mkey");
    add_sweep_limits(app, options.limits);
    app.add_option("A", options.source, "A node's name, a GUID or lid:N")
        ->type_name("")
        ->required();
    app.add_option("B", options.destination, "Another")->type_name("")->required();
}

// Cuts "run ... -- COMMAND..." short, since CLI11 would split an argument such as "[a,b]".
std::vector<std::string> take_command(int &argc, char **argv)
{
    char **end = argv + argc;
    char **dashes = std::find(argv, end, std::string_view("--"));
    if (dashes == end || argc < 2 || std::string_view(argv[1]) != "run")
        return {};
    argc = static_cast<int>(dashes - argv);
    return {dashes + 1, end};
}

void add_run(CLI::App &parent, Action &action, std::vector<std::string> command)
{
    auto [app, options] = add_subcommand(parent, action, "run", run,
                                         "Run a libibumad or libfabric program over udlink");
    app.footer("Usage in full: udlink run [-d DEVICE[:PORT]] -- COMMAND [ARGUMENT...]");
    app.allow_extras();
    app.parse_complete_callback([&app = app, empty = command.empty()] {
        if (empty || app.remaining_size())
            throw CLI::ValidationError("run", "give the command after --");
    });
    options.command = std::move(command);
}

int run_command_line(int argc, char **argv)
{
    CLI::App app("InfiniBand and RoCE datagrams through the udlink module", "udlink");
    app.set_version_flag("--version", "udlink " UDLINK_VERSION);
    app.require_subcommand(0, 1);

    Action action;
    add_devices(app, action);
    add_check(app, action);
    add_stat(app, action);
    add_serve(app, action);
    add_ping(app, action);
    add_bench(app, action);
    add_sweep(app, action);
    add_compare(app, action);
    add_route(app, action);
    add_run(app, action, take_command(argc, argv));

    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        return app.exit(request);
    } catch (const CLI::ParseError &error) {
        const auto named = app.get_subcommands();
        warn(fmt::format("{}; see 'udlink {}--help'", error.what(),
                         named.empty() ? "" : named.front()->get_name() + " "));
        return exit_cannot_run;
    }
    if (action)
        return action();
    std::fputs(app.help().c_str(), stderr);
    return exit_cannot_run;
}

} // namespace
} // namespace udlink::tool

int main(int argc, char **argv)
{
    using namespace udlink::tool;
    try {
        return run_command_line(argc, argv);
    } catch (const std::bad_alloc &) {
        warn("out of memory");
    } catch (const std::exception &error) {
        warn(error.what());
    }
    return exit_cannot_run;
}
