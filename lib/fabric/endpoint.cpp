// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An endpoint's life: opening, binding, enabling and closing.
#include "endpoint.hpp"

#include <algorithm>

#include <rdma/fi_cm.h>

#include "calls.hpp"
#include "info.hpp"

namespace udlink::fabric {
namespace {

constexpr fi_ops endpoint_base_ops =
    base_ops<Endpoint>(Method<&Endpoint::bind>::call, Method<&Endpoint::control>::call);

constinit fi_ops_ep endpoint_ops = {
    .size = sizeof(fi_ops_ep),
    .cancel = Method<&Endpoint::cancel>::call,
    .getopt = Method<&Endpoint::get_option>::call,
    .setopt = Method<&Endpoint::set_option>::call,
    .tx_ctx = unsupported,
    .rx_ctx = unsupported,
    .rx_size_left = unsupported,
    .tx_size_left = unsupported,
};

constinit fi_ops_cm naming_ops = {
    .size = sizeof(fi_ops_cm),
    .setname = unsupported,
    .getname = Method<&Endpoint::get_name>::call,
    .getpeer = unsupported,
    .connect = unsupported,
    .listen = unsupported,
    .accept = unsupported,
    .reject = unsupported,
    .shutdown = unsupported,
    .join = unsupported,
};

Address source_of(const fi_info &info)
{
    const bool given = info.src_addr && info.src_addrlen == sizeof(Address);
    return given ? *static_cast<const Address *>(info.src_addr) : Address{};
}

udlink_options options_for(const Domain &domain, const fi_info &info)
{
    if (!info.tx_attr || !info.rx_attr || !can_meet(info))
        refuse(FI_EINVAL);

    udlink_options options = default_options();
    options.flags |= domain.threaded ? 0 : UDLINK_OPEN_SERIAL;
    options.max_sends = info.tx_attr->size;
    options.max_recvs = info.rx_attr->size;
    uint32_t tclass = info.tx_attr->tclass;
    if (!tclass && info.domain_attr)
        tclass = info.domain_attr->tclass;
    // A code point is the top six bits of the traffic class. The named classes are only hints.
    if (tclass & FI_TC_DSCP)
        options.tclass = fi_tc_dscp_get(tclass) << 2;
    return options;
}

} // namespace

Endpoint::Endpoint(Domain &domain, const fi_info &info, void *context)
    : Object(FI_CLASS_EP, endpoint_base_ops, context), domain_(use(domain)),
      caps_(granted_caps(info.caps)), uses_addresses_(uses_addresses(info)),
      source_(source_of(info)), operations_(domain.threaded),
      native_(open_native(domain.name, options_for(domain, info))), tx_{FI_SEND, send_op_flags,
                                                                        info.tx_attr->op_flags},
      rx_{FI_RECV, receive_op_flags, info.rx_attr->op_flags}, reaping_(domain.threaded),
      multi_receives_(native_.get(), info.rx_attr->size ? info.rx_attr->size : UDLINK_MAX_OPS)
{
    ops = &endpoint_ops;
    cm = &naming_ops;
    set_transfer_calls(*this);
}

Endpoint::~Endpoint()
{
    for (Sources *reader : readers())
        reader->remove(*this);
    domain_->exposures.remove_endpoint(native_.get());
}

// Each with the flag that binds it.
std::array<std::pair<uint64_t, Use<Counter> *>, 4> Endpoint::counters()
{
    return {{{FI_SEND, &tx_.counter},
             {FI_RECV, &rx_.counter},
             {FI_READ, &read_counter_},
             {FI_WRITE, &write_counter_}}};
}

// Whatever reaps this endpoint. One may come twice.
std::vector<Sources *> Endpoint::readers()
{
    std::vector<Sources *> found;
    for (Direction *direction : {&tx_, &rx_}) {
        if (direction->queue)
            found.push_back(&direction->queue->sources);
    }
    for (auto [flag, counter] : counters()) {
        if (*counter)
            found.push_back(&(*counter)->sources);
    }
    return found;
}

int Endpoint::bind(fid_t other, uint64_t flags)
{
    if (enabled_)
        return -FI_EOPBADSTATE;
    if (CompletionQueue::is_one(other))
        return bind_queue(*static_cast<CompletionQueue *>(CompletionQueue::from(other)), flags);
    if (Counter::is_one(other))
        return bind_counter(*static_cast<Counter *>(Counter::from(other)), flags);

    if (AddressVector::is_one(other)) {
        auto &vector = *static_cast<AddressVector *>(AddressVector::from(other));
        if (peers_ || vector.domain() != domain_.get())
            return -FI_EINVAL;
        peers_.emplace(vector, native_.get());
        return 0;
    }
    if (SharedContext::is_one(other)) {
        auto &context = *static_cast<SharedContext *>(SharedContext::from(other));
        if (shared_context_ || context.domain() != domain_.get())
            return -FI_EINVAL;
        shared_context_ = use(context);
        return 0;
    }
    if (EventQueue::is_one(other)) {
        events_ = use(*static_cast<EventQueue *>(EventQueue::from(other)));
        return 0;
    }
    return -FI_EINVAL;
}

int Endpoint::bind_queue(CompletionQueue &queue, uint64_t flags)
{
    if (!(flags & (FI_SEND | FI_RECV)) || (flags & ~(FI_SEND | FI_RECV | FI_SELECTIVE_COMPLETION)))
        return -FI_EBADFLAGS;
    if (queue.domain() != domain_.get() || ((flags & FI_SEND) && tx_.queue) ||
        ((flags & FI_RECV) && rx_.queue))
        return -FI_EINVAL;

    for (Direction *direction : {&tx_, &rx_}) {
        if (flags & direction->capability) {
            direction->queue = use(queue);
            direction->selective = flags & FI_SELECTIVE_COMPLETION;
        }
    }
    return 0;
}

// Programs also name their peers' accesses, which only FI_RMA_EVENT would count.
int Endpoint::bind_counter(Counter &counter, uint64_t flags)
{
    if (flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE))
        return -FI_EBADFLAGS;
    const auto taken = [&](auto place) { return (flags & place.first) && *place.second; };
    if (counter.domain() != domain_.get() || std::ranges::any_of(counters(), taken))
        return -FI_EINVAL;

    for (auto [flag, place] : counters()) {
        if (flags & flag)
            *place = use(counter);
    }
    return 0;
}

int Endpoint::enable()
{
    if (!peers_)
        return -FI_ENOAV;
    if (((caps_ & (FI_SEND | FI_READ | FI_WRITE)) && !tx_.queue) ||
        ((caps_ & FI_RECV) && !rx_.queue))
        return -FI_ENOCQ;
    if (enabled_)
        return 0;

    if (has_port(source_)) {
        Address own;
        if (int error = udlink_msg_local_address(native_.get(), &own))
            return error;
        listener_.emplace(source_, own);
    }
    if ((caps_ & access_kinds) && remote_rights(caps_))
        domain_->exposures.add_endpoint(native_.get(), {remote_rights(caps_), uses_addresses_});

    enabled_ = true;
    for (Direction *direction : {&tx_, &rx_})
        direction->kinds = caps_ & direction->capability ? caps_ & message_kinds : 0;
    // Readers find the endpoint only now that its bindings are final.
    for (Sources *reader : readers())
        reader->add(*this);
    return 0;
}

int Endpoint::access_op_flags(int command, uint64_t &flags)
{
    if (!(flags & FI_SEND) == !(flags & FI_RECV))
        return -FI_EINVAL;
    Direction &direction = flags & FI_SEND ? tx_ : rx_;
    if (command == FI_GETOPSFLAG) {
        flags = direction.op_flags;
        return 0;
    }

    uint64_t wanted = flags & ~direction.capability;
    if (wanted & ~direction.allowed_flags)
        return -FI_ENOSYS;
    direction.op_flags = wanted;
    return 0;
}

int Endpoint::control(int command, void *argument)
{
    switch (command) {
    case FI_ENABLE:
        return enable();
    case FI_GETOPSFLAG:
    case FI_SETOPSFLAG:
        return access_op_flags(command, *static_cast<uint64_t *>(argument));
    default:
        return -FI_ENOSYS;
    }
}

int Endpoint::get_name(void *address, size_t *size)
{
    Address own;
    if (int error = udlink_msg_local_address(native_.get(), &own))
        return error;
    bool fits = address && *size >= sizeof(own);
    copy_address(own, address, *size);
    return fits ? 0 : -FI_ETOOSMALL;
}

int Endpoint::get_option(int level, int name, void *value, size_t *size)
{
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    if (std::exchange(*size, sizeof(size_t)) < sizeof(size_t))
        return -FI_ETOOSMALL;
    *static_cast<size_t *>(value) = min_multi_receive_;
    return 0;
}

int Endpoint::set_option(int level, int name, const void *value, size_t size)
{
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
        return -FI_ENOPROTOOPT;
    if (size != sizeof(size_t))
        return -FI_EINVAL;
    min_multi_receive_ = *static_cast<const size_t *>(value);
    return 0;
}

uint32_t Endpoint::poll_us() const
{
    udlink_endpoint_info info{};
    udlink_query(native_.get(), &info, sizeof(info));
    return info.poll_us;
}

} // namespace udlink::fabric
