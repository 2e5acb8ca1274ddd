// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "settings.hpp"

#include <cstdlib>

#include "error.hpp"
#include "system.hpp"
#include "text.hpp"

namespace udlink::detail {
namespace {

constexpr uint32_t known_flags = UDLINK_OPEN_THREAD | UDLINK_OPEN_QUERY_ONLY |
                                 UDLINK_OPEN_FULL_RIGHTS | UDLINK_OPEN_NO_EVENTS |
                                 UDLINK_OPEN_SERIAL | UDLINK_OPEN_NO_LOCAL | UDLINK_OPEN_INHERIT;

struct Number {
    int32_t udlink_options::*field;
    const char *option;
    const char *variable;
    const char *meaning;
    int32_t max;
    int32_t fallback;
};

constexpr Number numbers[] = {
    {&udlink_options::poll_us, "poll_us", "UDLINK_POLL", "microseconds", INT32_MAX, 50},
    {&udlink_options::gid_index, "gid_index", "UDLINK_GID_INDEX", "an index", 255, UDLINK_DEFAULT},
    {&udlink_options::sl, "sl", "UDLINK_SL", "a service level", 15, 0},
    {&udlink_options::tclass, "tclass", "UDLINK_TCLASS", "a traffic class", 255, 0},
    {&udlink_options::pkey, "pkey", "UDLINK_PKEY", "a P_Key", 0xffff, 0},
};

// An empty variable counts as unset, and so does any in a set-user-ID program.
const char *variable(const char *name) noexcept
{
    const char *value = secure_getenv(name);
    return value && *value ? value : nullptr;
}

int settle(const Number &number, int32_t &value) noexcept
{
    if (value != UDLINK_DEFAULT) {
        if (value >= 0 && value <= number.max)
            return 0;
        return fail(EINVAL, "the option %s is %d; give %s from 0 to %d", number.option, value,
                    number.meaning, number.max);
    }
    const char *text = variable(number.variable);
    if (!text) {
        value = number.fallback;
        return 0;
    }
    const auto parsed = parse_number(text, number.max);
    if (!parsed)
        return fail(EINVAL, "%s is '%.40s'; set it to %s from 0 to %d, or unset it",
                    number.variable, text, number.meaning, number.max);
    value = static_cast<int32_t>(*parsed);
    return 0;
}

int check_flags(udlink_service service, uint32_t flags) noexcept
{
    constexpr uint32_t rights = UDLINK_OPEN_QUERY_ONLY | UDLINK_OPEN_FULL_RIGHTS;
    if (flags & ~known_flags)
        return fail(EINVAL, "unknown open flags %#x; this libudlink may be too old",
                    flags & ~known_flags);
    if ((flags & rights) == rights || (flags & rights && service != UDLINK_SERVICE_MAD))
        return fail(EINVAL, "give at most one of UDLINK_OPEN_QUERY_ONLY and "
                            "UDLINK_OPEN_FULL_RIGHTS, and only for MADs");
    if (flags & UDLINK_OPEN_INHERIT && service != UDLINK_SERVICE_MAD)
        return fail(EINVAL, "only a MAD endpoint can be inherited");
    return 0;
}

// What the program names wins over either variable.
int choose_rails(udlink_service service, Settings &settings)
{
    const udlink_options &options = settings.options;
    const char *list = options.rails;
    if (list && service != UDLINK_SERVICE_MESSAGE)
        return fail(EINVAL, "only message endpoints have rails; name one device instead");
    if (!list && !options.device && service == UDLINK_SERVICE_MESSAGE)
        list = variable("UDLINK_RAILS");
    if (!list) {
        settings.rails = {device_or_default(options.device)};
        return 0;
    }
    settings.rails = split(list, ',');
    if (settings.rails.size() > UDLINK_MAX_RAILS || std::ranges::count(settings.rails, ""))
        return fail(EINVAL, "%s is '%.80s'; give 1 to %d of DEVICE[:PORT], with commas between",
                    options.rails ? "the option rails" : "UDLINK_RAILS", list, UDLINK_MAX_RAILS);
    return 0;
}

// A program has udlink_msg_configure() for this, so there is no option.
int choose_rc_qps(udlink_service service, Settings &settings) noexcept
{
    const char *text = variable("UDLINK_RC_QPS");
    if (!text || service != UDLINK_SERVICE_MESSAGE)
        return 0;
    const auto parsed = parse_number(text, UDLINK_MSG_MAX_RC_QPS);
    if (!parsed)
        return fail(EINVAL, "UDLINK_RC_QPS is '%.40s'; set it to a count from 0 to %d, or unset it",
                    text, UDLINK_MSG_MAX_RC_QPS);
    settings.rc_qps = *parsed ? *parsed : UDLINK_MSG_NO_RC;
    return 0;
}

int choose_local(udlink_service service, uint32_t &flags) noexcept
{
    const char *text = variable("UDLINK_LOCAL");
    if (!text || service != UDLINK_SERVICE_MESSAGE)
        return 0;
    const auto parsed = parse_number(text, 1);
    if (!parsed)
        return fail(EINVAL, "UDLINK_LOCAL is '%.40s'; set it to 0 or 1, or unset it", text);
    if (!*parsed)
        flags |= UDLINK_OPEN_NO_LOCAL;
    return 0;
}

} // namespace

std::string_view device_or_default(const char *device) noexcept
{
    if (!device)
        device = variable("UDLINK_DEVICE");
    return device ? device : "";
}

int read_settings(udlink_service service, const udlink_options *given, Settings &settings)
{
    if (service < UDLINK_SERVICE_DATAGRAM || service > UDLINK_SERVICE_MESSAGE)
        return fail(EINVAL, "unknown service %d; give a UDLINK_SERVICE_* value", service);

    udlink_options &options = settings.options;
    udlink_options_init(&options, sizeof(options));
    if (given && given->size < offsetof(udlink_options, rx_depth) + sizeof(options.rx_depth))
        return fail(EINVAL, "the options have no valid size; start from udlink_options_init()");
    if (given && !copy_from_caller(options, given, given->size))
        return fail(E2BIG, "an option is unknown to this libudlink; install a newer one");
    if (const int error = check_flags(service, options.flags))
        return error;
    for (const Number &number : numbers)
        if (const int error = settle(number, options.*number.field))
            return error;
    if (const int error = choose_rc_qps(service, settings))
        return error;
    if (const int error = choose_local(service, options.flags))
        return error;
    return choose_rails(service, settings);
}

} // namespace udlink::detail

void udlink_options_init(udlink_options *options, size_t size)
{
    udlink_options defaults{};
    defaults.size = size;
    defaults.qkey = UDLINK_DEFAULT_QKEY;
    for (const auto &number : udlink::detail::numbers)
        defaults.*number.field = UDLINK_DEFAULT;
    udlink::detail::copy_to_caller(options, size, defaults);
}
