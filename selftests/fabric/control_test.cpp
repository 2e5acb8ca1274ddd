// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Discovery, the objects' lives, and address vectors.
#include <cstring>

#include <gtest/gtest.h>
#include <rdma/fi_collective.h>

#include <udlink.hpp>

#include "rig.hpp"

using namespace rig;

TEST(Info, OffersWhatMpiNeedsAndNoMode)
{
    Info info = offer([](fi_info &hints) {
        hints.caps = FI_TAGGED | FI_DIRECTED_RECV;
        hints.mode = FI_CONTEXT | FI_CONTEXT2;
        hints.tx_attr->op_flags = FI_COMPLETION;
        hints.domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR;
    });
    ASSERT_TRUE(info);
    EXPECT_EQ(info->caps,
              FI_TAGGED | FI_DIRECTED_RECV | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
    EXPECT_EQ(info->mode | info->domain_attr->mr_mode, 0);
    EXPECT_EQ(info->ep_attr->type, FI_EP_RDM);
    EXPECT_GE(info->ep_attr->max_msg_size, 1ULL << 31);
    EXPECT_EQ(info->tx_attr->op_flags, FI_COMPLETION);
    EXPECT_EQ(info->domain_attr->threading, FI_THREAD_SAFE);
    EXPECT_EQ(info->domain_attr->data_progress, FI_PROGRESS_AUTO);
    EXPECT_STREQ(info->domain_attr->name, "rxe0:1");
}

TEST(Info, OffersNothingForHintsThatItCannotMeet)
{
    const Wish wishes[] = {
        [](fi_info &hints) { hints.caps = FI_RMA; },
        [](fi_info &hints) { hints.caps = FI_MSG | FI_HMEM; },
        [](fi_info &hints) {
            hints.caps = FI_MSG | FI_MULTI_RECV;
            hints.domain_attr->data_progress = FI_PROGRESS_AUTO;
        },
        [](fi_info &hints) { hints.addr_format = FI_SOCKADDR_IN; },
        [](fi_info &hints) { hints.ep_attr->type = FI_EP_MSG; },
        [](fi_info &hints) { hints.ep_attr->max_msg_size = SIZE_MAX; },
        [](fi_info &hints) { hints.ep_attr->protocol = FI_PROTO_UDP; },
        [](fi_info &hints) { hints.ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT; },
        [](fi_info &hints) { hints.tx_attr->inject_size = 4097; },
        [](fi_info &hints) { hints.tx_attr->iov_limit = 9; },
        [](fi_info &hints) { hints.tx_attr->op_flags = FI_COMMIT_COMPLETE; },
        [](fi_info &hints) { hints.rx_attr->comp_order = FI_ORDER_SAS; },
        [](fi_info &hints) { hints.domain_attr->cq_data_size = 9; },
        [](fi_info &hints) { hints.domain_attr->max_ep_srx_ctx = 1; },
        [](fi_info &hints) { hints.domain_attr->name = strdup("rxe0:2"); },
        [](fi_info &hints) { hints.fabric_attr->name = strdup("udlink-ib"); },
    };
    for (const Wish &wish : wishes)
        EXPECT_FALSE(offer(wish)) << "wish " << &wish - wishes;
}

TEST(Info, AcceptsItsOwnAnswerAsHints)
{
    Info first = offer();
    fi_info *second = nullptr;
    ASSERT_EQ(fi_getinfo(api, nullptr, nullptr, 0, first.get(), &second), 0);
    std::string text = fi_tostr(first.get(), FI_TYPE_INFO);
    EXPECT_EQ(text, fi_tostr(Info(second).get(), FI_TYPE_INFO));
}

TEST(Info, IsOnlyForProgramsThatAreMeantToUseUdlink)
{
    const auto is_offered = [] {
        Info all = offer(
            [](fi_info &hints) { free(std::exchange(hints.fabric_attr->prov_name, nullptr)); });
        fi_info *info = all.get();
        while (info && std::strcmp(info->fabric_attr->prov_name, "udlink") != 0)
            info = info->next;
        return info != nullptr;
    };
    EXPECT_FALSE(is_offered());
    {
        Variable by_udlink_run("FI_UDLINK_OFFER", "1");
        EXPECT_TRUE(is_offered());
    }
    Variable by_mpirun("OMPI_MCA_mtl_ofi_provider_include", "verbs,udlink");
    EXPECT_TRUE(is_offered());
}

TEST(Info, CreatesNoEndpointAndYetKnowsTheModulesLimit)
{
    // Each endpoint takes the next QP number.
    const auto next_qp = [] {
        udlink::MessageEndpoint endpoint;
        udlink_port_info port{};
        must(udlink_query_port(endpoint.get(), 0, &port));
        return port.qpn;
    };
    const uint32_t first = next_qp(), second = next_qp();
    Info info = offer();
    EXPECT_GT(second, first);
    EXPECT_EQ(next_qp() - second, second - first);

    udlink_msg_config config{};
    must(udlink_msg_configure(udlink::MessageEndpoint().get(), &config, sizeof(config)));
    EXPECT_EQ(info->ep_attr->max_msg_size, config.max_msg_size);
}

TEST(Objects, EndpointsMayShareATransmitContext)
{
    Owned<fid_stx> shared;
    const Settings settings{
        .wish = [](fi_info &hints) { hints.ep_attr->tx_ctx_cnt = FI_SHARED_CONTEXT; },
        .prepare =
            [&](fid_domain *domain, fid_ep *ep) {
                fid_stx *opened = shared.get();
                must(opened ? 0 : fi_stx_context(domain, nullptr, &opened, nullptr));
                if (!shared)
                    shared.reset(opened);
                must(fi_ep_bind(ep, &opened->fid, 0));
            }};
    Node node(settings);
    Owned<fid_ep> second = node.open_endpoint(settings);
    must(fi_recv(second.get(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, context(1)));
    must(fi_inject(node.ep, nullptr, 0, node.insert(name_of(second.get()))));
    EXPECT_EQ(next(node.rx).op_context, context(1));

    EXPECT_EQ(fi_close(&shared->fid), -FI_EBUSY);
    second.reset();
    node.endpoint.reset();
    shared.reset();
}

TEST(Objects, WhatIsNotOfferedSaysSo)
{
    Node node;
    fid_pep *passive = nullptr;
    fid_ep *endpoint = nullptr;
    fid_cq *queue = nullptr;
    fid_mr *region = nullptr;
    fi_cq_attr queue_attr{};
    queue_attr.wait_obj = FI_WAIT_MUTEX_COND;
    fi_msg message{};
    message.addr = FI_ADDR_UNSPEC;
    char byte = 0;

    for (ssize_t result : std::initializer_list<ssize_t>{
             fi_passive_ep(node.fabric.get(), node.info.get(), &passive, nullptr),
             fi_scalable_ep(node.domain.get(), node.info.get(), &endpoint, nullptr),
             fi_cq_open(node.domain.get(), &queue_attr, &queue, nullptr),
             fi_mr_reg(node.domain.get(), &byte, 1, FI_SEND, 0, 0, FI_RMA_EVENT, &region, nullptr),
             fi_connect(node.ep, &byte, nullptr, 0),
             fi_write(node.ep, &byte, 1, nullptr, 0, 0, 0, nullptr),
             fi_inject_atomic(node.ep, &byte, 1, 0, 0, 0, FI_UINT8, FI_SUM),
             fi_barrier(node.ep, 0, nullptr),
             fi_recvmsg(node.ep, &message, FI_MULTI_RECV),
             fi_sendmsg(node.ep, &message, FI_TRIGGER),
         })
        EXPECT_EQ(result, -FI_ENOSYS);
}

TEST(Objects, NothingClosesWhileInUse)
{
    Node node;
    for (fid_t handle : {&node.fabric->fid, &node.domain->fid, &node.av->fid, &node.tx->fid})
        EXPECT_EQ(fi_close(handle), -FI_EBUSY);
}

TEST(Objects, AnEndpointWorksOnlyOnceBoundAndEnabled)
{
    Node node;
    fid_ep *ep = nullptr;
    must(fi_endpoint(node.domain.get(), node.info.get(), &ep, nullptr));
    Owned<fid_ep> owner(ep);

    EXPECT_EQ(fi_recv(ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, nullptr), -FI_EOPBADSTATE);
    EXPECT_EQ(fi_enable(ep), -FI_ENOAV);
    must(fi_ep_bind(ep, &node.av->fid, 0));
    EXPECT_EQ(fi_enable(ep), -FI_ENOCQ);
    must(fi_ep_bind(ep, &node.tx->fid, FI_TRANSMIT | FI_RECV));
    EXPECT_EQ(fi_ep_bind(ep, &node.rx->fid, FI_RECV), -FI_EINVAL);
    EXPECT_EQ(fi_enable(ep), 0);
    EXPECT_EQ(fi_ep_bind(ep, &node.av->fid, 0), -FI_EOPBADSTATE);

    size_t size = 0;
    EXPECT_EQ(fi_getname(&ep->fid, nullptr, &size), -FI_ETOOSMALL);
    EXPECT_EQ(size, sizeof(Name));
}

TEST(AddressVector, ATableGivesTheLowestFreeIndex)
{
    Node node;
    Owned<fid_ep> second = node.open_endpoint(), third = node.open_endpoint();
    const Name names[] = {name_of(node.ep), Name{}, name_of(second.get()), name_of(third.get())};
    std::array<fi_addr_t, 4> indices{};
    std::array<int, 4> errors{};
    EXPECT_EQ(fi_av_insert(node.av.get(), names, 4, indices.data(), FI_SYNC_ERR, &errors), 3);
    EXPECT_EQ(indices, (std::array<fi_addr_t, 4>{0, FI_ADDR_NOTAVAIL, 1, 2}));
    EXPECT_EQ(errors, (std::array{0, FI_EINVAL, 0, 0}));

    EXPECT_EQ(fi_av_remove(node.av.get(), &indices[2], 1, 0), 0);
    EXPECT_EQ(fi_av_remove(node.av.get(), &indices[2], 1, 0), -FI_EINVAL);
    EXPECT_EQ(fi_inject(node.ep, nullptr, 0, 1), -FI_EINVAL);
    EXPECT_EQ(node.insert(names[3]), 1);

    Name found{};
    size_t size = found.size();
    EXPECT_EQ(fi_av_lookup(node.av.get(), 1, found.data(), &size), 0);
    EXPECT_EQ(found, names[3]);
    EXPECT_EQ(fi_av_lookup(node.av.get(), 3, found.data(), &size), -FI_EINVAL);
}

TEST(AddressVector, AReusedIndexReachesItsNewAddress)
{
    for (fi_av_type type : {FI_AV_TABLE, FI_AV_MAP}) {
        Pair pair({.av_type = type});
        Node third;
        auto &[a, b] = pair;
        for (Node *target : {&b, &third, &b}) {
            must(fi_av_remove(a.av.get(), &a.peer, 1, 0));
            a.peer = a.insert(name_of(target->ep));
            must(fi_recv(target->ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, target));
            must(fi_inject(a.ep, nullptr, 0, a.peer));
            EXPECT_EQ(next(target->rx).op_context, target);
        }
    }
}

TEST(AddressVector, AnUnspecifiedTypeIsChosenAndReported)
{
    Node node;
    fi_av_attr attr{};
    fid_av *vector = nullptr;
    must(fi_av_open(node.domain.get(), &attr, &vector, nullptr));
    Owned<fid_av> owner(vector);
    EXPECT_EQ(attr.type, FI_AV_TABLE);
}

TEST(AddressVector, APeerGoesWithTheLastIndexThatHasItsAddress)
{
    Pair pair;
    auto &[a, b] = pair;
    fi_addr_t twin = a.insert(name_of(b.ep));
    must(fi_recv(a.ep, nullptr, 0, nullptr, a.peer, context(1)));
    must(fi_av_remove(a.av.get(), &a.peer, 1, 0));
    EXPECT_TRUE(stays_quiet(a.rx));
    must(fi_av_remove(a.av.get(), &twin, 1, 0));
    EXPECT_EQ(next(a.rx).err, FI_ECANCELED);
}

TEST(AddressVector, TheTextOfAnAddressNamesItEverywhere)
{
    Node node;
    Name name = name_of(node.ep), found{};
    char text[200];
    size_t size = sizeof(text);
    fi_av_straddr(node.av.get(), name.data(), text, &size);
    EXPECT_EQ(size, std::strlen(text) + 1);

    fi_addr_t index = FI_ADDR_NOTAVAIL;
    EXPECT_EQ(fi_av_insertsvc(node.av.get(), "node1", nullptr, &index, 0, nullptr), -FI_EINVAL);
    ASSERT_EQ(fi_av_insertsvc(node.av.get(), text, nullptr, &index, 0, nullptr), 1);
    size = found.size();
    must(fi_av_lookup(node.av.get(), index, found.data(), &size));
    EXPECT_EQ(found, name);

    fi_info *info = nullptr;
    ASSERT_EQ(fi_getinfo(api, text, nullptr, 0, node.info.get(), &info), 0);
    Info owner(info);
    ASSERT_EQ(info->dest_addrlen, name.size());
    EXPECT_EQ(std::memcmp(info->dest_addr, name.data(), name.size()), 0);
}
