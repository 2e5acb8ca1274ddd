// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A first meeting with an adapter: its settings, and then pings of each kind.
#include "check.hpp"

#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "json.hpp"
#include "rounds.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

// Long enough to open an RC channel by itself, whose pieces then pin this much at most.
constexpr size_t rc_size = 4 << 20, rc_pins = 3 << 20;
constexpr uint16_t full_member = 0x8000;

std::string first_line(const std::string &path)
{
    std::string line;
    std::getline(std::ifstream(path) >> std::ws, line);
    return printable(line);
}

class Checker {
public:
    explicit Checker(const CheckOptions &options)
        : options_(options), port_(describe_port(find_port(options_for(options.device).device))),
          device_(device_of(port_.info)), report_{port_.info, {}, {}}
    {
    }

    CheckReport run()
    {
        collect_facts();
        if (check_settings()) {
            if (!options_.target.empty() || !offers("message"))
                try_services(options_.target.empty() ? port_.gid : options_.target);
            else
                serve_during({.device = device_, .max_size = rc_size, .discoverable = false},
                             [&](const ServeReport &server) { try_services(server.address); });
        }
        return report_;
    }

private:
    [[nodiscard]] bool offers(const char *service) const
    {
        return std::ranges::count(port_.services, service);
    }

    void note_fact(const char *name, const std::string &value)
    {
        report_.facts.emplace_back(name, value);
        if (!options_.json)
            print(fmt::format("{:<10}{}\n", name, value.empty() ? "-" : printable(value)));
    }

    bool add(const char *name, const char *result, const std::string &detail)
    {
        if (!options_.json)
            print(fmt::format("{}{:<9}{:<16}{}\n", report_.checks.empty() ? "\n" : "", result, name,
                              printable(detail)));
        report_.checks.push_back({name, result, detail});
        return report_.checks.back().result != "failed";
    }

    void collect_facts()
    {
        const std::string adapter = fmt::format("/sys/class/infiniband/{}/", port_.info.ibdev);
        std::error_code absent;
        utsname system{};
        uname(&system);

        note_fact("kernel", fmt::format("{} {}", system.release, system.machine));
        note_fact("module", first_line("/sys/module/udlink/version"));
        note_fact("port", fmt::format("{}, {}", device_, port_.link));
        note_fact("driver",
                  std::filesystem::read_symlink(adapter + "device/driver", absent).filename());
        note_fact("board", first_line(adapter + "board_id"));
        note_fact("firmware", first_line(adapter + "fw_ver"));
        note_fact("rate", first_line(fmt::format("{}ports/{}/rate", adapter, port_.info.port)));
        note_fact("target", options_.target);
    }

    // Returns whether anything can be sent.
    bool check_settings()
    {
        for (const std::string &limit : port_.limits)
            add("adapter", "note", limit);
        try {
            require_active(port_.info);
            add("link", "ok", fmt::format("active, with an MTU of {}", port_.info.mtu));
            if (offers("datagram"))
                check_source();
        } catch (const Error &error) {
            return add("link", "failed", error.what());
        }

        rlimit locked{};
        getrlimit(RLIMIT_MEMLOCK, &locked);
        if (locked.rlim_cur < rc_pins)
            add("memlock", "note",
                fmt::format("{} KiB is too little for RC; 'ulimit -l 8192' allows it",
                            locked.rlim_cur >> 10));
        else
            add("memlock", "ok", "enough for RC");
        return true;
    }

    // What an endpoint really gets, under the user's variables.
    void check_source()
    {
        DatagramEndpoint endpoint(options_for(device_));
        const Address address = endpoint.address();
        const uint16_t pkey = endpoint.info().pkey;
        const std::string text = to_string(address);
        const std::string place = text.substr(0, text.find(",qpn="));

        if (port_.link == "ethernet" && place.starts_with("fe80:"))
            add("address", "note",
                place + " is only link-local; give the network interface an IP address");
        else
            add("address", "ok", place);
        if (pkey & full_member)
            add("partition", "ok", fmt::format("a full member of {:#06x}", pkey));
        else
            add("partition", "note",
                fmt::format("a limited member of {:#06x}, which reaches only full ones", pkey));
    }

    bool try_pings(const char *name, const char *mode, size_t size, uint32_t burst = 1)
    {
        const PingOptions pings = {.device = device_,
                                   .mode = mode,
                                   .count = size < rc_size ? 3U : 2U,
                                   .size = size,
                                   .interval = 0,
                                   .timeout = options_.timeout,
                                   .burst = burst};
        try {
            const std::unique_ptr<Pinger> pinger = make_pinger(pings, target_);
            PingReport all = send_pings(pings, *pinger, stop_at_failure);
            const TargetReport &result = all.targets.front();
            return add(name, "ok", fmt::format("{:.1f} us there and back", result.latency->min));
        } catch (const Error &error) {
            return add(name, "failed", explain(pings, error));
        }
    }

    // Each further ping would wait out the timeout too.
    static void stop_at_failure(const Ping &, const Outcome &outcome)
    {
        if (outcome.kind != Outcome::answered)
            throw Error(EIO, outcome.cause);
    }

    std::string explain(const PingOptions &pings, const Error &error)
    {
        PingReport lost = {port_.info, pings.mode, pings.size, {{}}};
        lost.targets.front().sent = 1;
        lost.targets.front().error = error.what();
        find_mtu_mismatches(pings, target_, lost);
        return lost.targets.front().error;
    }

    void try_services(const std::string &target)
    {
        try {
            target_ = resolve_targets(device_, {target}, options_.timeout);
        } catch (const Error &error) {
            add("target", "failed", error.what());
            return;
        }
        if (!offers("mad") || !std::ranges::count(port_.rights, "query"))
            add("mad", "untried", offers("mad") ? "it needs the right to query" : "not offered");
        else
            try_pings("mad", "mad", UDLINK_MAD_SIZE);

        if (offers("message") && try_pings("datagram", "dgram", 64) &&
            try_pings("full datagram", "dgram", port_.info.mtu) &&
            try_pings("message", "msg", 64) && try_pings("burst", "msg", 64, 512) &&
            try_pings("long message", "msg", 100000)) {
            try_rc();
            try_recovery();
        } else {
            add("the rest", "untried", offers("message") ? "mend that first" : "not offered");
        }
    }

    // On a QP of its own, which then has to carry a datagram to itself.
    void try_recovery()
    try {
        DatagramEndpoint endpoint(options_for(device_));
        const auto patience = std::chrono::ceil<std::chrono::microseconds>(
            std::chrono::duration<double>(options_.timeout));
        std::array<Completion, 1> room{};
        const char word = 0;

        check(ioctl(endpoint.fd(), UDLINK_IOC_RESET_QPS) ? -errno : 0);
        if (endpoint.send(endpoint.address(), std::as_bytes(std::span(&word, 1)), UDLINK_SILENT))
            while (room[0].type != UDLINK_CQE_DGRAM && !endpoint.wait(room, patience).empty())
                ;
        if (room[0].type == UDLINK_CQE_DGRAM)
            add("recovery", "ok", "a QP works again after a reset");
        else
            add("recovery", "failed", "after a reset, a QP's datagram to itself did not come");
    } catch (const Error &error) {
        if (error.code() != std::errc::no_such_device)
            throw;
        add("recovery", "note",
            "the adapter cannot reset a QP, so an error on one ends its endpoint");
    }

    void try_rc()
    {
        const uint64_t before = port_counter(port_.info, "rc_read_bytes");
        if (!try_pings("huge message", "msg", rc_size))
            return;
        if (find_port(device_.c_str()).flags & UDLINK_PORT_NO_RC)
            add("rc", "untried", "not offered");
        else if (port_counter(port_.info, "rc_read_bytes") > before)
            add("rc", "ok", "it came by RDMA READ");
        else
            add("rc", "note",
                "it came in packets; see the rc_ counters of 'udlink stat', at both ends");
    }

    const CheckOptions &options_;
    const PortReport port_;
    const std::string device_;
    CheckReport report_;
    std::vector<Target> target_;
};

} // namespace

int check_port(const CheckOptions &options)
{
    const CheckReport report = Checker(options).run();
    if (options.json)
        print(to_json(report));
    return std::ranges::count(report.checks, "failed", &Check::result) ? exit_problem : exit_ok;
}

} // namespace udlink::tool
