// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "command.hpp"

#include "../command.hpp"
#include "files.hpp"
#include "formats.hpp"
#include "mad_transport.hpp"
#include "survey.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace udlink::tool::sweep {
namespace {

struct Interrupted {};

// A line on the terminal, which is gone when the sweep ends.
class Progress {
public:
    Progress() = default;
    Progress(const Progress &) = delete;
    ~Progress() { draw(""); }

    void update(size_t nodes, uint64_t sent, size_t unfinished)
    {
        if (!on_terminal_ || Clock::now() < next_)
            return;
        next_ = after(Clock::now(), 0.1);
        draw(fmt::format("Sweeping: {} nodes, {} queries sent, {} pending", nodes, sent,
                         unfinished));
    }

private:
    void draw(std::string_view line)
    {
        if (width_ || !line.empty())
            std::fputs(fmt::format("\r{:{}}\r", line, std::max(width_, line.size())).c_str(),
                       stderr);
        width_ = line.size();
    }

    bool on_terminal_ = isatty(STDERR_FILENO);
    Clock::time_point next_;
    size_t width_ = 0;
};

template <typename Result>
Result load(const std::string &path, Result (*parse)(std::string_view))
{
    if (path.empty())
        return {};

    const std::string contents = read_file(path);
    try {
        return parse(contents);
    } catch (const std::runtime_error &error) {
        throw std::runtime_error(fmt::format("{}: {}", path, error.what()));
    }
}

Guid port_guid(const udlink_port_info &port)
{
    Guid guid = 0;

    for (const uint8_t byte : std::span(port.gid).last<sizeof(Guid)>())
        guid = guid << 8 | byte;
    return guid;
}

bool shows_traffic(const SweepOptions &options)
{
    return options.json || options.format == "json" || options.format == "prometheus";
}

Fabric sweep_once(MadTransport &transport, const SweepOptions &options, const MKeys &keys)
{
    const udlink_port_info port = transport.port();
    Progress progress;

    return survey(transport, {.limits = options.limits,
                              .keys = keys,
                              .local_port_guid = port_guid(port),
                              .read_counters = bool(port.flags & UDLINK_PORT_ACTIVE),
                              .read_traffic = shows_traffic(options),
                              .progress = [&](size_t nodes, uint64_t sent, size_t unfinished) {
                                  if (interrupted())
                                      throw Interrupted();
                                  progress.update(nodes, sent, unfinished);
                              }});
}

std::string render(const Report &report, const SweepOptions &options)
{
    if (options.json || options.format == "json")
        return format_json(report);
    if (options.format == "prometheus")
        return format_prometheus(report);
    if (options.format == "dot")
        return format_dot(report, !options.no_fold);
    // A terminal still shows the first report. A file does not.
    return report.changes && options.output.empty() ? format_changes(report) : format_text(report);
}

void publish(const Report &report, const SweepOptions &options)
{
    if (options.output.empty())
        print(render(report, options));
    else
        replace_file(options.output, render(report, options));
}

} // namespace

int run_sweep(const SweepOptions &options)
{
    const Site site{.names = load(options.node_name_map, parse_name_map),
                    .thresholds = load(options.thresholds, parse_thresholds),
                    .expected = load(options.expect, parse_saved_sweep)};
    const MKeys keys = load(options.m_key_file, parse_m_keys);
    MadTransport transport(options.device, !options.m_key_file.empty(), options.limits);
    std::optional<Report> last;

    catch_interrupts();
    try {
        for (uint64_t done = 1;; ++done) {
            const Clock::time_point next = after(Clock::now(), options.interval);
            Report report = make_report(sweep_once(transport, options, keys), site);

            if (last)
                report.changes = compare(*last, report, site);
            publish(report, options);
            last = std::move(report);
            if (options.interval == 0 || done == options.count || !sleep_until(next))
                break;
        }
    } catch (const Interrupted &) {
        // The last whole sweep stands.
    }
    if (!last)
        throw std::runtime_error("interrupted before the sweep was complete");
    return last->problems.empty() ? exit_ok : exit_problem;
}

} // namespace udlink::tool::sweep
