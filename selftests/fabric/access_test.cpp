// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// RMA and atomics, and finding an endpoint by node and service.
#include <cstring>

#include <gtest/gtest.h>
#include <rdma/fi_atomic.h>

#include "rig.hpp"

using namespace rig;

namespace {

Settings with_accesses(int mr_mode = FI_MR_PROV_KEY)
{
    return {.caps = FI_MSG | FI_RMA | FI_ATOMIC | FI_FENCE,
            .wish = [mr_mode](fi_info &hints) { hints.domain_attr->mr_mode = mr_mode; }};
}

struct Region {
    Region(const Node &node, size_t length, uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE)
        : bytes(length)
    {
        fid_mr *opened = nullptr;
        must(fi_mr_reg(node.domain.get(), bytes.data(), length, access, 0, 1, 0, &opened, nullptr));
        handle.reset(opened);
        key = fi_mr_key(opened);
    }

    Bytes bytes;
    Owned<fid_mr> handle;
    uint64_t key;
};

void expect_done(const Node &node, uint64_t flags)
{
    const Entry entry = next(node.tx);
    EXPECT_EQ(entry.err, 0);
    EXPECT_EQ(entry.flags, flags);
    EXPECT_EQ(entry.op_context, context(1));
}

TEST(Access, WritesAndReadsOneBufferOrSeveral)
{
    Pair pair(with_accesses());
    const Region region(pair.b, large + 5);
    for (size_t length : {size_t{9}, large}) {
        Bytes out = pattern(length), in(length);
        const iovec from[] = {{out.data(), 4}, {&out[4], length - 4}};
        const iovec into[] = {{in.data(), 7}, {&in[7], length - 7}};
        must(fi_writev(pair.a.ep, from, nullptr, 2, pair.a.peer, 5, region.key, context(1)));
        expect_done(pair.a, FI_RMA | FI_WRITE);
        EXPECT_EQ(std::memcmp(&region.bytes[5], out.data(), length), 0);
        must(fi_readv(pair.a.ep, into, nullptr, 2, pair.a.peer, 5, region.key, context(1)));
        expect_done(pair.a, FI_RMA | FI_READ);
        EXPECT_EQ(in, out);
    }
    EXPECT_TRUE(stays_quiet(pair.b.rx));
}

TEST(Access, NamesMemoryByAddressIfTheProgramCan)
{
    Pair pair(with_accesses(FI_MR_PROV_KEY | FI_MR_VIRT_ADDR));
    const Region region(pair.b, 8);
    const auto address = reinterpret_cast<uintptr_t>(&region.bytes[3]);
    must(fi_inject_writedata(pair.a.ep, "x", 1, 42, pair.a.peer, address, region.key));

    const Entry entry = next(pair.b.rx);
    EXPECT_EQ(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
    EXPECT_EQ(entry.data, 42);
    EXPECT_EQ(region.bytes[3], 'x');
    EXPECT_TRUE(stays_quiet(pair.a.tx));
}

TEST(Access, AtomicsOfferWhatTheyDo)
{
    Pair pair(with_accesses());
    const Region region(pair.b, 8);
    const float add = 1.25F, compare = 2.5F;
    float old = 0;
    must(fi_inject_atomic(pair.a.ep, &add, 1, pair.a.peer, 4, region.key, FI_FLOAT, FI_SUM));
    must(fi_fetch_atomic(pair.a.ep, &add, 1, nullptr, &old, nullptr, pair.a.peer, 4, region.key,
                         FI_FLOAT, FI_SUM, context(1)));
    expect_done(pair.a, FI_ATOMIC | FI_READ);
    EXPECT_EQ(old, add);
    must(fi_compare_atomic(pair.a.ep, &add, 1, nullptr, &compare, nullptr, &old, nullptr,
                           pair.a.peer, 4, region.key, FI_FLOAT, FI_CSWAP, context(1)));
    expect_done(pair.a, FI_ATOMIC | FI_READ);
    EXPECT_EQ(old, compare);
    std::memcpy(&old, &region.bytes[4], sizeof(old));
    EXPECT_EQ(old, add);

    size_t count = 0;
    EXPECT_EQ(fi_compare_atomicvalid(pair.a.ep, FI_INT64, FI_CSWAP, &count), 0);
    EXPECT_EQ(count, 256);
    EXPECT_EQ(fi_atomicvalid(pair.a.ep, FI_DOUBLE, FI_BOR, &count), -FI_EOPNOTSUPP);
    EXPECT_EQ(fi_atomicvalid(pair.a.ep, FI_LONG_DOUBLE, FI_SUM, &count), -FI_EOPNOTSUPP);
}

TEST(Access, ARegionServesEveryEndpointOfItsDomainUntilItIsClosed)
{
    Pair pair(with_accesses());
    Region region(pair.b, 8, FI_REMOTE_WRITE);
    const Owned<fid_ep> later = pair.b.open_endpoint();
    const fi_addr_t peers[] = {pair.a.peer, pair.a.insert(name_of(later.get()))};
    char byte = 0;
    EXPECT_NE(region.key, 1);
    for (fi_addr_t peer : peers) {
        must(fi_write(pair.a.ep, &byte, 1, nullptr, peer, 0, region.key, context(1)));
        expect_done(pair.a, FI_RMA | FI_WRITE);
        must(fi_read(pair.a.ep, &byte, 1, nullptr, peer, 0, region.key, nullptr));
        EXPECT_EQ(next(pair.a.tx).err, FI_EACCES);
    }
    region.handle.reset();
    for (fi_addr_t peer : peers) {
        must(fi_inject_write(pair.a.ep, &byte, 1, peer, 0, region.key));
        const Entry entry = next(pair.a.tx);
        EXPECT_EQ(entry.err, FI_EACCES);
        EXPECT_EQ(entry.prov_errno, ENOKEY);
    }
}

TEST(Access, CountersCountReadsAndWritesThatAreNotReported)
{
    std::array<Owned<fid_cntr>, 2> counters;
    Settings counted = with_accesses();
    counted.bind_flags = FI_SELECTIVE_COMPLETION;
    counted.prepare = [&](fid_domain *domain, fid_ep *endpoint) {
        for (int i : {0, 1}) {
            fi_cntr_attr attr{};
            attr.wait_obj = FI_WAIT_UNSPEC;
            fid_cntr *counter = nullptr;
            must(fi_cntr_open(domain, &attr, &counter, nullptr));
            counters.at(i).reset(counter);
            must(fi_ep_bind(endpoint, &counter->fid, i ? FI_WRITE : FI_READ));
        }
    };
    Pair pair(counted, with_accesses());
    const Region region(pair.b, 8);
    char byte = 0;
    must(fi_inject_write(pair.a.ep, "x", 1, pair.a.peer, 0, region.key));
    must(fi_write(pair.a.ep, "y", 1, nullptr, pair.a.peer, 0, region.key, context(1)));
    must(fi_read(pair.a.ep, &byte, 1, nullptr, pair.a.peer, 0, region.key, nullptr));
    EXPECT_EQ(fi_cntr_wait(counters[0].get(), 1, deadline_ms), 0);
    EXPECT_EQ(fi_cntr_wait(counters[1].get(), 2, deadline_ms), 0);
    EXPECT_EQ(byte, 'y');
    EXPECT_EQ(fi_cntr_read(counters[0].get()), 1);
    EXPECT_TRUE(stays_quiet(pair.a.tx));
    pair.a.endpoint.reset();
    counters = {};
}

TEST(Service, LeadsToTheEndpointThatListensThere)
{
    Info hints(fi_allocinfo());
    hints->fabric_attr->prov_name = strdup("udlink");
    fi_info *found = nullptr;
    must(fi_getinfo(api, "127.0.0.1", "4711", FI_SOURCE, hints.get(), &found));
    const Info source(found);
    const Settings listening{.wish = [&](fi_info &wish) {
        wish.src_addrlen = source->src_addrlen;
        wish.src_addr = std::memcpy(malloc(wish.src_addrlen), source->src_addr, wish.src_addrlen);
    }};
    const Node server(listening), client;

    fi_addr_t peer = FI_ADDR_NOTAVAIL;
    ASSERT_EQ(fi_av_insertsvc(client.av.get(), "127.0.0.1", "4711", &peer, 0, nullptr), 1);
    char byte = 0;
    must(fi_recv(server.ep, &byte, 1, nullptr, FI_ADDR_UNSPEC, nullptr));
    must(fi_inject(client.ep, "x", 1, peer));
    EXPECT_EQ(next(server.rx).len, 1);
    EXPECT_EQ(byte, 'x');
    EXPECT_THROW(server.open_endpoint(), std::runtime_error);
}

} // namespace
