// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rig.hpp"

#include <cstring>
#include <stdexcept>

#include <gtest/gtest.h>

namespace rig {
namespace {

template <class Handle>
Owned<Handle> opened(const std::function<int(Handle **)> &open)
{
    Handle *handle = nullptr;
    must(open(&handle));
    return Owned<Handle>(handle);
}

} // namespace

void Close::close(fid_t handle)
{
    EXPECT_EQ(fi_close(handle), 0);
}

void must(ssize_t result)
{
    if (result < 0)
        throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

Info offer(const Wish &wish)
{
    Info hints(fi_allocinfo());
    hints->fabric_attr->prov_name = strdup("udlink");
    wish(*hints);
    fi_info *info = nullptr;
    int result = fi_getinfo(api, nullptr, nullptr, 0, hints.get(), &info);
    must(result == -FI_ENODATA ? 0 : result);
    return Info(info);
}

Bytes pattern(size_t length, unsigned seed)
{
    Bytes bytes(length);
    uint8_t *data = bytes.data();
    for (size_t i = 0; i < length; i++)
        data[i] = (i + 1) * 0x9e3779b1U >> 13 ^ seed;
    return bytes;
}

void *context(size_t number)
{
    static std::array<char, 65536> places;
    return &places.at(number);
}

Node::Node(const Settings &settings)
    : info(offer([&](fi_info &hints) {
          hints.caps = settings.caps;
          settings.wish(hints);
      }))
{
    must(info ? 0 : -FI_ENODATA);
    fabric =
        opened<fid_fabric>([&](auto out) { return fi_fabric(info->fabric_attr, out, nullptr); });
    domain = opened<fid_domain>(
        [&](auto out) { return fi_domain(fabric.get(), info.get(), out, nullptr); });

    fi_av_attr av_attr{};
    av_attr.type = settings.av_type;
    av = opened<fid_av>([&](auto out) { return fi_av_open(domain.get(), &av_attr, out, nullptr); });

    fi_cq_attr cq_attr{};
    cq_attr.format = settings.format;
    cq_attr.wait_obj = settings.wait;
    for (Owned<fid_cq> *queue : {&tx, &rx})
        *queue = opened<fid_cq>(
            [&](auto out) { return fi_cq_open(domain.get(), &cq_attr, out, nullptr); });

    endpoint = open_endpoint(settings);
    ep = endpoint.get();
}

Owned<fid_ep> Node::open_endpoint(const Settings &settings) const
{
    const uint64_t bind_flags = settings.bind_flags;
    auto result = opened<fid_ep>(
        [&](auto out) { return fi_endpoint(domain.get(), info.get(), out, nullptr); });
    must(fi_ep_bind(result.get(), &av->fid, 0));
    must(fi_ep_bind(result.get(), &tx->fid, FI_TRANSMIT | bind_flags));
    must(fi_ep_bind(result.get(), &rx->fid, FI_RECV | bind_flags));
    settings.prepare(domain.get(), result.get());
    must(fi_enable(result.get()));
    return result;
}

fi_addr_t Node::insert(const Name &name) const
{
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    EXPECT_EQ(fi_av_insert(av.get(), name.data(), 1, &address, 0, nullptr), 1);
    return address;
}

Name name_of(fid_ep *endpoint)
{
    Name name{};
    size_t size = name.size();
    must(fi_getname(&endpoint->fid, name.data(), &size));
    return name;
}

Pair::Pair(const Settings &of_a, const Settings &of_b) : a(of_a), b(of_b)
{
    a.peer = a.insert(name_of(b.ep));
    b.peer = b.insert(name_of(a.ep));
}

Entry next(const Owned<fid_cq> &queue)
{
    Entry entry{};
    ssize_t result = fi_cq_sreadfrom(queue.get(), &entry, 1, &entry.source, nullptr, deadline_ms);
    must(result == -FI_EAVAIL ? fi_cq_readerr(queue.get(), &entry, 0) : result);
    return entry;
}

bool stays_quiet(const Owned<fid_cq> &queue)
{
    fi_cq_tagged_entry entry;
    return fi_cq_sread(queue.get(), &entry, 1, nullptr, quiet_ms) == -FI_EAGAIN;
}

} // namespace rig
