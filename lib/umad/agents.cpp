// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Registering agents. Each of the three calls reports failure in its own way.
#include "port.hpp"

#include <infiniband/umad_types.h>

#include <climits>

using namespace umad;

namespace {

constexpr uint32_t oui_mask = 0xffffff;

bool has_oui(int mgmt_class)
{
    return mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
           mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

udlink_agent_attr to_udlink(const umad_reg_attr &from)
{
    udlink_agent_attr to{};

    if (from.rmpp_version)
        to.flags = from.flags & UMAD_USER_RMPP ? UDLINK_AGENT_USER_RMPP : UDLINK_AGENT_RMPP;
    // An agent with no class only sends, and the rest means nothing.
    if (!from.mgmt_class)
        return to;
    to.mgmt_class = from.mgmt_class;
    to.class_version = from.mgmt_class_version;
    to.methods[0] = from.method_mask[0];
    to.methods[1] = from.method_mask[1];
    to.oui = has_oui(from.mgmt_class) ? from.oui : 0;
    return to;
}

// Returns the agent or a negative errno.
int add_agent(int id, const umad_reg_attr &attr)
{
    const auto port = find_port(id);

    if (!port)
        return -not_a_port(id);
    if (attr.rmpp_version > UMAD_RMPP_VERSION || (attr.flags & ~UMAD_USER_RMPP))
        return -EINVAL;

    const int agent = port->add_agent(to_udlink(attr));

    if (debugging())
        warn("umad_register", "fd %d class 0x%x version %d gives %d", id, attr.mgmt_class,
             attr.mgmt_class_version, agent);
    return agent;
}

// The two older calls take the methods as an array of long, and call every failure -EPERM.
int add_old_agent(int id, int mgmt_class, int version, uint8_t rmpp_version, uint32_t oui,
                  const long *methods)
{
    constexpr unsigned long_bits = sizeof(long) * CHAR_BIT;
    umad_reg_attr attr{};

    attr.mgmt_class = mgmt_class;
    attr.mgmt_class_version = version;
    attr.rmpp_version = rmpp_version;
    attr.oui = oui;
    for (unsigned bit = 0; methods && bit < sizeof(attr.method_mask) * CHAR_BIT; bit += long_bits)
        attr.method_mask[bit / 64] |= uint64_t{static_cast<unsigned long>(methods[bit / long_bits])}
                                      << bit % 64;

    const int agent = add_agent(id, attr);

    return agent < 0 ? fail(-agent, -EPERM) : agent;
}

} // namespace

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    return add_old_agent(portid, mgmt_class, mgmt_version, rmpp_version, UMAD_OPENIB_OUI,
                         method_mask);
}

int umad_register_oui(int portid, int mgmt_class, uint8_t rmpp_version, uint8_t oui[3],
                      long method_mask[16 / sizeof(long)])
{
    if (!has_oui(mgmt_class))
        return -EINVAL;
    return add_old_agent(portid, mgmt_class, 1, rmpp_version, oui[0] << 16 | oui[1] << 8 | oui[2],
                         method_mask);
}

// Errors are positive here.
int umad_register2(int port_fd, umad_reg_attr *attr, uint32_t *agent_id)
{
    if (!attr || !agent_id)
        return EINVAL;
    if (has_oui(attr->mgmt_class) && (!attr->oui || attr->oui > oui_mask))
        return EINVAL;

    const int agent = add_agent(port_fd, *attr);

    if (agent >= 0) {
        *agent_id = agent;
        return 0;
    }
    // libibumad takes EINVAL for a kernel that knows no flags, and writes that back.
    if (agent == -EINVAL || agent == -ENOTTY)
        attr->flags = 0;
    return fail(-agent, -agent);
}

int umad_unregister(int portid, int agentid)
{
    const auto port = find_port(portid);
    const int result = port ? port->remove_agent(agentid) : -not_a_port(portid);

    return result ? fail(-result, -1) : 0;
}
