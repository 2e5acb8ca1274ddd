// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Agents that need more than a plain query: XDR, busy ones, redirections and M_Keys.
#include "rig.hpp"

namespace udlink::tool::sweep {
namespace {

const Counters &counters_of(const Report &report, End end)
{
    return subnet_of(report).port(end).counters;
}

TEST_F(Tree, DecodesXdrWhereItIsClaimed)
{
    const auto set_speeds2 = [&](uint8_t byte) {
        model["host1"].ports[1].info_bytes = model["leaf0"].ports[2].info_bytes = {{56, byte}};
    };
    const auto rate = [&] {
        return LinkStatus(subnet_of(verdict()), {model["host1"].end(1), model["leaf0"].end(2)})
            .active;
    };

    set_link({{IB_PORT_LINK_SPEED_EXT_ACTIVE_F, 8}, {IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 15}});
    set_speeds2(0x28);
    EXPECT_EQ(rate().text(), "4x NDR");

    for (Fields *info : {&model["host1"].ports[1].info, &model["leaf0"].ports[0].info})
        info->insert({{IB_PORT_CAPMASK_F, 0xc000}, {IB_PORT_CAPMASK2_F, 0x0800}});
    EXPECT_EQ(rate().text(), "4x XDR");
    EXPECT_EQ(rate().bytes_per_second(), 100e9);
    EXPECT_THAT(problems(verdict()), IsEmpty());

    set_speeds2(0x08);
    EXPECT_THAT(problems(verdict()), ElementsAre(HasSubstr("4x NDR, could be 4x XDR")));
}

TEST_F(Tree, WaitsForABusyAgentAndNeverFallsBackTo32Bits)
{
    constexpr size_t data = counter_index(IB_PC_EXT_XMT_BYTES_F);
    ModelNode &host = model["host1"];

    host.ports[1].narrow = {{IB_PC_XMT_BYTES_F, UINT32_MAX}};
    host.ports[1].wide = {{IB_PC_EXT_XMT_BYTES_F, 1ULL << 50}};
    host.busy_replies = 4;
    Report report = verdict();
    EXPECT_EQ(counters_of(report, host.end(1)).values[data], 1ULL << 50);
    EXPECT_GT(subnet_of(report).duration, 1s);

    host.busy_replies = 100;
    EXPECT_THAT(problems(verdict()), ElementsAre(HasSubstr("too busy for ClassPortInfo")));

    host.busy_replies = 0;
    host.refuses[Attribute::class_port_info] = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    EXPECT_EQ(counters_of(verdict(), host.end(1)).values[data], 1ULL << 50);

    host.refuses[Attribute::port_counters_extended] = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    report = verdict();
    EXPECT_FALSE(counters_of(report, host.end(1)).present[data]);
    EXPECT_THAT(unchecked(report), ElementsAre(StartsWith("the traffic of")));

    host.refuses.erase(Attribute::class_port_info);
    report = verdict();
    EXPECT_FALSE(counters_of(report, host.end(1)).present[data]);
    EXPECT_THAT(problems(report), ElementsAre(StartsWith("faulty host1")));
}

TEST_F(Tree, ReadsQp1DroppedFromItsOwnBytes)
{
    ModelNode &host = model["host1"];

    host.class_port_info = {{IB_CPI_CAPMASK_F, 0x8000}};
    host.ports[1].narrow_bytes = {{21, 111}, {23, 7}};
    const Report report = model.sweep();
    const Counters &counters = counters_of(report, host.end(1));

    EXPECT_EQ(counters.values[counter_index(IB_PC_EXT_QP1_DROP_F)], 111U);
    EXPECT_EQ(counters.values[counter_index(IB_PC_EXT_VL15_DROPPED_F)], 7U);
}

TEST_F(Tree, FollowsARedirection)
{
    model["leaf1"].counter_qpn = 77;
    model["leaf1"].ports[2].narrow = {{IB_PC_ERR_SYM_F, 3}};
    EXPECT_THAT(problems(verdict()), ElementsAre("errors leaf1:2 host3 SymbolErrorCounter 3"));
}

struct Keyed : Tree {
    // Gives the node a key, and the sweep its line of guid2mkey.
    void protect(const std::string &name, uint64_t key)
    {
        ModelNode &node = model[name];

        model.options.keys.of_port[node.guid + !node.is_switch] = node.m_key = key;
    }

    void protect_all(uint64_t step)
    {
        uint64_t key = 0x1234;

        for (const char *name : {"host0", "host1", "host2", "host3", "host4", "host5", "leaf0",
                                 "leaf1", "leaf2", "spine0", "spine1"})
            protect(name, key += step);
    }
};

TEST_F(Keyed, SendsAWrongLocalKeyOnce)
{
    model["host0"].m_key = 7;
    model.options.keys.common = 8;
    EXPECT_THROW(model.sweep(), std::runtime_error);
    EXPECT_EQ(model.key_violations, 1U);
}

TEST_F(Keyed, FindsANodeWithAKeyOfItsOwn)
{
    protect_all(0);
    protect("host3", 9);
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
    EXPECT_EQ(model.key_violations, 1U);
}

TEST_F(Keyed, NeverGuessesWhereItKnowsTheNeighbour)
{
    const Survey open = model.survey();

    protect_all(1);
    model.options.keys.learn_neighbours(open);
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
    EXPECT_EQ(model.key_violations, 0U);
}

TEST(Keys, AreGuessedOnlyAFewTimes)
{
    ModelFabric model;

    model.add_tree(4, 20, 1);
    model.options.keys.common = 1;
    for (unsigned i = 1; i < 80; ++i) {
        ModelNode &host = model["host" + std::to_string(i)];

        model.options.keys.of_port[host.guid + 1] = host.m_key = 100 + i;
    }
    EXPECT_THAT(problems(model.sweep()), testing::Contains(HasSubstr("too many guesses")));
    EXPECT_EQ(model.key_violations, 16U);
}

} // namespace
} // namespace udlink::tool::sweep
