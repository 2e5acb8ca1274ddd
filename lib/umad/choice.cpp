// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "choice.hpp"

#include "sysfs.hpp"

#include <charconv>
#include <cstring>

namespace umad {
namespace {

// From worst to best.
enum class Fitness { unusable, enabled, link_up, active };

struct Candidate {
    Fitness fitness = Fitness::unusable;
    int number = 0;
};

Fitness fitness(const PortSummary &port, bool named)
{
    if (port.infiniband && port.active)
        return Fitness::active;
    if (port.infiniband && port.link_up)
        return Fitness::link_up;
    // An Ethernet port is a last resort, and a number alone never selects one.
    if (port.disabled || (named && !port.infiniband))
        return Fitness::unusable;
    return Fitness::enabled;
}

Candidate best_port(const std::string &adapter, int number, Need need)
{
    const bool named = number != UMAD_ANY_PORT;
    Candidate best;

    for (const PortSummary &port : summarise_ports(adapter)) {
        if (need == Need::smi_port && !port.has_smi)
            continue;
        // A switch is managed through port 0, whatever was asked for.
        if (port.number == 0)
            return {Fitness::active, 0};
        if ((!named || port.number == number) && fitness(port, named) > best.fitness)
            best = {fitness(port, named), port.number};
    }
    return best;
}

std::optional<Choice> best_among(const char *adapter, int number, Need need)
{
    std::optional<Choice> first_usable;

    if (adapter && number != UMAD_ANY_PORT && need == Need::any_port)
        return Choice{adapter, number};

    for (const std::string &name : adapter ? std::vector<std::string>{adapter} : adapter_names()) {
        const Candidate port = best_port(name, number, need);

        if (port.fitness == Fitness::active)
            return Choice{name, port.number};
        if (port.fitness != Fitness::unusable && !first_usable)
            first_usable = Choice{name, port.number};
    }
    return first_usable;
}

} // namespace

std::optional<Choice> preferred_by_user(int number)
{
    const char *text = secure_getenv("UDLINK_DEVICE");

    if (!text || !*text)
        return std::nullopt;
    const char *colon = strchrnul(text, ':');
    if (number == UMAD_ANY_PORT && *colon) {
        const char *end = colon + std::strlen(colon);
        const auto parsed = std::from_chars(colon + 1, end, number);

        // No port has this number, so a bad one is refused and not passed over.
        if (parsed.ec != std::errc() || parsed.ptr != end)
            number = -1;
    }
    return Choice{std::string(text, colon), number};
}

std::optional<Choice> choose_port(const char *adapter, int number, Need need)
{
    if (const auto preferred = adapter ? std::nullopt : preferred_by_user(number))
        return best_among(preferred->adapter.c_str(), preferred->number, need);
    return best_among(adapter, number, need);
}

std::optional<std::string> choose_adapter(const char *adapter)
{
    if (adapter)
        return adapter;
    if (const auto port = choose_port(nullptr, UMAD_ANY_PORT))
        return port->adapter;
    return std::nullopt;
}

} // namespace umad
