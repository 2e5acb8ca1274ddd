// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "netlink.hpp"

#include <array>
#include <cstring>
#include <functional>
#include <memory>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

#include "error.hpp"
#include "text.hpp"

namespace udlink::detail {
namespace {

constexpr uint8_t port_state_active = 4;

using Attributes = std::array<nlattr *, RDMA_NLDEV_ATTR_MAX>;
using Reader = std::function<void(const Attributes &)>;
using Message = std::unique_ptr<nl_msg, decltype(&nlmsg_free)>;

struct Device {
    uint32_t index;
    uint32_t ports;
    std::string name;
};

Message request(int command, int flags = 0)
{
    Message message(nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags),
                    nlmsg_free);
    if (!message)
        throw std::bad_alloc();
    return message;
}

// A new message has a page of room, so adding attributes cannot fail.
Message port_request(int command, const Device &device, uint32_t port)
{
    Message message = request(command);
    nla_put_u32(message.get(), RDMA_NLDEV_ATTR_DEV_INDEX, device.index);
    nla_put_u32(message.get(), RDMA_NLDEV_ATTR_PORT_INDEX, port);
    return message;
}

class Socket {
public:
    [[nodiscard]] int connect()
    {
        if (!socket_)
            throw std::bad_alloc();
        nl_socket_disable_auto_ack(socket_.get());
        return nl_connect(socket_.get(), NETLINK_RDMA);
    }

    // Calls the reader for each reply. Errors are libnl's.
    [[nodiscard]] int ask(const Message &message, Reader reader)
    {
        nl_socket_modify_cb(socket_.get(), NL_CB_VALID, NL_CB_CUSTOM, on_reply, &reader);
        const int sent = nl_send_auto(socket_.get(), message.get());
        return sent < 0 ? sent : nl_recvmsgs_default(socket_.get());
    }

private:
    static int on_reply(nl_msg *reply, void *reader) noexcept
    {
        Attributes attributes{};
        const int error =
            nlmsg_parse(nlmsg_hdr(reply), 0, attributes.data(), attributes.size() - 1, nullptr);
        if (error)
            return error;
        try {
            (*static_cast<Reader *>(reader))(attributes);
        } catch (const std::bad_alloc &) {
            return -NLE_NOMEM;
        }
        return NL_OK;
    }

    std::unique_ptr<nl_sock, decltype(&nl_socket_free)> socket_{nl_socket_alloc(), nl_socket_free};
};

int read_devices(Socket &socket, std::vector<Device> &devices)
{
    return socket.ask(request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP), [&](const Attributes &reply) {
        nlattr *index = reply[RDMA_NLDEV_ATTR_DEV_INDEX];
        nlattr *ports = reply[RDMA_NLDEV_ATTR_PORT_INDEX];
        nlattr *name = reply[RDMA_NLDEV_ATTR_DEV_NAME];
        if (index && ports && name)
            devices.push_back({nla_get_u32(index), nla_get_u32(ports), nla_get_string(name)});
    });
}

void read_state(const Attributes &reply, udlink_port_info &info)
{
    // Only InfiniBand ports report a LID.
    info.link_layer = reply[RDMA_NLDEV_ATTR_LID] ? UDLINK_LINK_INFINIBAND : UDLINK_LINK_ETHERNET;
    info.flags = UDLINK_PORT_HAS_QP1;
    if (nlattr *lid = reply[RDMA_NLDEV_ATTR_LID]) {
        info.lid = nla_get_u32(lid);
        info.flags |= UDLINK_PORT_HAS_QP0;
    }
    if (nlattr *sm_lid = reply[RDMA_NLDEV_ATTR_SM_LID])
        info.sm_lid = nla_get_u32(sm_lid);
    if (nlattr *lmc = reply[RDMA_NLDEV_ATTR_LMC])
        info.lmc = nla_get_u8(lmc);
    if (nlattr *state = reply[RDMA_NLDEV_ATTR_PORT_STATE])
        info.state = nla_get_u8(state);
    if (info.state == port_state_active)
        info.flags |= UDLINK_PORT_ACTIVE;
}

// False for a port that does not exist, or has just gone.
bool read_port(Socket &socket, const Device &device, uint32_t number, Port &port)
{
    port.info.port = number;
    device.name.copy(port.info.ibdev, sizeof(port.info.ibdev) - 1);
    return socket.ask(port_request(RDMA_NLDEV_CMD_PORT_GET, device, number),
                      [&](const Attributes &reply) { read_state(reply, port.info); }) >= 0;
}

} // namespace

int read_netlink_ports(std::vector<Port> &ports)
{
    Socket socket;
    std::vector<Device> devices;
    int error = socket.connect();
    if (!error)
        error = read_devices(socket, devices);
    if (error < 0)
        return fail(EIO,
                    "cannot list RDMA devices through netlink: %s; allow this process "
                    "NETLINK_RDMA sockets",
                    nl_geterror(error));

    for (const Device &device : devices) {
        // A switch has port 0 alone; on anything else that number is refused.
        for (uint32_t number = 0; number <= device.ports; number++) {
            Port port;
            if (read_port(socket, device, number, port))
                ports.push_back(std::move(port));
        }
    }
    return 0;
}

} // namespace udlink::detail
