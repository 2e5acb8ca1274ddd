// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "provider.hpp"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "fabric.hpp"
#include "info.hpp"

namespace udlink::fabric {

fi_provider provider = {
    .version = FI_VERSION(UDLINK_VERSION_MAJOR, UDLINK_VERSION_MINOR),
    .fi_version = 0, // see fi_prov_ini()
    .context = {},
    .name = "udlink",
    .getinfo = get_info,
    .fabric = Fabric::open,
    .cleanup = [] {},
};

namespace {

// libfabric skips a provider whose API is older than the caller's. All of 1.x and 2.x only add
// what a provider may refuse.
constexpr uint32_t newest_api = FI_VERSION(2, 0xffff);

void define_settings()
{
    fi_param_define(&provider, "offer", FI_PARAM_BOOL,
                    "Offer udlink to programs that do not ask for it by name (default: no; "
                    "'udlink run' sets it)");
    fi_param_define(&provider, "eager_max", FI_PARAM_SIZE_T,
                    "Longer messages wait for their receive before they are sent, in bytes "
                    "(default: the module's)");
    fi_param_define(&provider, "unexpected_bytes", FI_PARAM_SIZE_T,
                    "How much an endpoint keeps of messages that have no receive yet, in bytes "
                    "(default: the module's)");
    fi_param_define(&provider, "peer_timeout_ms", FI_PARAM_SIZE_T,
                    "Silence after which a peer's node counts as dead, in milliseconds "
                    "(default: the module's)");
    fi_param_define(&provider, "progress_thread", FI_PARAM_BOOL,
                    "Submit through the port's kernel thread, with no system call; needs "
                    "CAP_SYS_NICE or the operator's consent (default: no)");
}

// 0 if it is not set, which leaves the module's value.
template <class Number>
Number setting(const char *name)
{
    size_t value = 0;
    fi_param_get_size_t(&provider, name, &value);
    if (!std::in_range<Number>(value)) {
        FI_WARN(&provider, FI_LOG_CORE, "the setting %s is out of range\n", name);
        refuse(FI_EINVAL);
    }
    return static_cast<Number>(value);
}

void configure(udlink_endpoint *endpoint)
{
    udlink_msg_config config{};
    config.eager_max = setting<uint32_t>("eager_max");
    config.unexpected_bytes = setting<uint64_t>("unexpected_bytes");
    config.peer_timeout_ms = setting<uint32_t>("peer_timeout_ms");
    if (int error = udlink_msg_configure(endpoint, &config, sizeof(config))) {
        FI_WARN(&provider, FI_LOG_CORE, "the module refuses the FI_UDLINK_* settings: %s\n",
                std::strerror(-error));
        refuse(-error);
    }
}

std::string variable(const char *name)
{
    const char *value = std::getenv(name);
    return value ? value : "";
}

// The port that the environment names, or nothing.
std::string chosen_port()
{
    std::string rails = variable("UDLINK_RAILS");
    return rails.empty() ? variable("UDLINK_DEVICE") : rails.substr(0, rails.find(','));
}

std::vector<udlink_port_info> all_ports()
{
    std::vector<udlink_port_info> ports(std::max(udlink_list_ports(nullptr, 0), 0));
    size_t count = std::max(udlink_list_ports(ports.data(), ports.size()), 0);
    ports.resize(std::min(ports.size(), count));
    return ports;
}

} // namespace

bool is_invited(const char *name)
{
    // libfabric has applied FI_PROVIDER and the hints' name already, so a mention is no exclusion.
    // Open MPI passes on no name, and picks from the answers by its own list.
    for (const char *list : std::initializer_list<const char *>{
             name, std::getenv("FI_PROVIDER"), std::getenv("OMPI_MCA_mtl_ofi_provider_include"),
             std::getenv("OMPI_MCA_opal_common_ofi_provider_include")}) {
        if (list && strcasestr(list, provider.name))
            return true;
    }
    int offer = 0;
    fi_param_get_bool(&provider, "offer", &offer);
    if (!offer)
        FI_INFO(&provider, FI_LOG_CORE, "not asked for; use 'udlink run', or FI_PROVIDER=udlink\n");
    return offer;
}

std::vector<udlink_port_info> usable_ports()
{
    std::string chosen = chosen_port();
    udlink_port_info first{};
    if (udlink_find_port(chosen.empty() ? nullptr : chosen.c_str(), &first)) {
        FI_WARN(&provider, FI_LOG_CORE, "%s\n", udlink_last_error());
        return {};
    }

    std::vector ports = chosen.empty() ? all_ports() : std::vector{first};
    std::erase_if(ports, [](const auto &port) { return !(port.flags & UDLINK_PORT_ACTIVE); });
    if (ports.empty())
        FI_WARN(&provider, FI_LOG_CORE, "%s is not active\n", domain_name(first).c_str());
    std::erase_if(ports, [](const auto &port) {
        const bool may_send = std::max(udlink_port_rights(&port), 0) & UDLINK_MAY_SEND;
        if (!may_send)
            FI_WARN(&provider, FI_LOG_CORE, "this user may not use %s; see 'udlink devices'\n",
                    domain_name(port).c_str());
        return !may_send;
    });
    return ports;
}

std::string domain_name(const udlink_port_info &port)
{
    return port.ibdev + (':' + std::to_string(port.port));
}

udlink_options default_options()
{
    udlink_options options;
    udlink_options_init(&options, sizeof(options));
    return options;
}

Native open_native(const std::string &domain, udlink_options options)
{
    int thread = 0;
    fi_param_get_bool(&provider, "progress_thread", &thread);
    if (thread)
        options.flags |= UDLINK_OPEN_THREAD;
    // With rails there is one domain, and the library reads the list itself.
    if (variable("UDLINK_RAILS").empty())
        options.device = domain.c_str();

    udlink_endpoint *endpoint = nullptr;
    if (int error = udlink_open(UDLINK_SERVICE_MESSAGE, &options, &endpoint)) {
        FI_WARN(&provider, FI_LOG_CORE, "%s\n", udlink_last_error());
        refuse(-error);
    }
    Native native(endpoint);
    configure(endpoint);
    return native;
}

} // namespace udlink::fabric

extern "C" FI_EXT_INI
{
    using namespace udlink::fabric;
    provider.fi_version = std::min(fi_version(), newest_api);
    define_settings();
    return &provider;
}
