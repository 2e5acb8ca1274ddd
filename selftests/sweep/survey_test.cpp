// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Discovery, counters, limits and verdicts, on the model fabric.
#include "rig.hpp"

namespace udlink::tool::sweep {
namespace {

constexpr double retry_cycle = 3;

std::optional<uint64_t> counter(const Report &report, End end, std::string_view name)
{
    const Counters &counters = subnet_of(report).port(end).counters;

    for (size_t i = 0; i < counter_count; ++i)
        if (counter_kinds[i].name() == name && counters.present[i])
            return counters.values[i];
    return std::nullopt;
}

TEST_F(Tree, IsHealthyWithUncabledAndDisabledPorts)
{
    model["leaf0"].ports[5].narrow = {{IB_PC_LINK_DOWNED_F, 3}};
    model["leaf1"].ports[5].info = {{IB_PORT_PHYS_STATE_F, 3}};
    const Report report = model.sweep();

    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_EQ(subnet_of(report).nodes.size(), 11U);
    EXPECT_EQ(Summary(subnet_of(report)).links, 12U);
    EXPECT_EQ(Summary(subnet_of(report)).ports_read, 27U);
    EXPECT_EQ(Summary(subnet_of(report)).ports_uncabled, 2U);
    EXPECT_EQ(Summary(subnet_of(report)).ports_disabled, 1U);
}

TEST(Discovery, FindsEveryLinkOfRandomFabrics)
{
    for (unsigned seed = 0; seed < 50; ++seed) {
        std::mt19937 random(seed);
        std::vector<std::pair<ModelNode *, uint8_t>> free_ports;
        std::set<Link> cabled;
        ModelFabric model;
        const auto cable = [&](ModelNode &node, uint8_t port) {
            std::swap(free_ports[random() % free_ports.size()], free_ports.back());
            const auto [far, far_port] = free_ports.back();
            free_ports.pop_back();
            ModelFabric::link(node, port, *far, far_port);
            cabled.insert({std::min(node.end(port), far->end(far_port)),
                           std::max(node.end(port), far->end(far_port))});
        };

        ModelNode &local = model.add_host("same", 2);
        free_ports.emplace_back(&local, 1);
        for (unsigned i = 0; i < 8; ++i) {
            ModelNode &node = model.add_switch("same", i == 3 ? 254 : 5 + random() % 70);
            node.delay = 1ms * (1 + random() % 9);
            cable(node, 1);
            for (size_t port = 2; port < node.ports.size(); ++port)
                free_ports.emplace_back(&node, port);
        }
        cable(local, 2);
        for (unsigned i = 0; i < 5; ++i) {
            ModelNode &host = model.add_host("same", 2);
            cable(host, 2);
            cable(host, 1);
        }
        while (free_ports.size() > 20) {
            const auto [node, port] = free_ports.back();
            free_ports.pop_back();
            cable(*node, port);
        }

        // Shortest paths on such a tangle do make credit loops.
        model.options.read_routes = false;
        const Report report = model.sweep();
        ASSERT_EQ(subnet_of(report).links(), std::vector(cabled.begin(), cabled.end())) << seed;
        ASSERT_THAT(problems(report), IsEmpty()) << seed;
    }
}

TEST(Discovery, WorksBackToBackAndFromASwitch)
{
    for (const bool from_switch : {false, true}) {
        ModelFabric model;
        ModelNode &local = from_switch ? model.add_switch("a", 4) : model.add_host("a");

        ModelFabric::link(local, 1, model.add_host("b"), 1);
        const Report report = model.sweep();
        EXPECT_EQ(Summary(subnet_of(report)).links, 1U);
        EXPECT_THAT(problems(report), IsEmpty());
    }
}

TEST(Discovery, StopsWhereADirectedRouteEnds)
{
    ModelFabric model;
    ModelNode *last = &model.add_switch("s", 2);

    for (int i = 0; i < 70; ++i) {
        ModelNode &next = model.add_switch("s", 2);
        ModelFabric::link(*last, 2, next, 1);
        last = &next;
    }
    const Report report = model.sweep();
    EXPECT_EQ(subnet_of(report).nodes.size(), 64U);
    EXPECT_THAT(problems(report), ElementsAre(HasSubstr("too far")));
}

TEST_F(Tree, ReadsEachPortOfAnAdapterAtItsOwnLid)
{
    ModelNode &twin = model.add_host("twin", 2);

    for (const uint8_t port : {1, 2}) {
        ModelFabric::link(twin, port, model["leaf" + std::to_string(port)], 5);
        twin.ports[port].narrow = {{IB_PC_ERR_SYM_F, port}};
    }
    EXPECT_THAT(problems(model.sweep()), ElementsAre("errors twin:1 leaf1 SymbolErrorCounter 1",
                                                     "errors twin:2 leaf2 SymbolErrorCounter 2"));
}

TEST_F(Tree, NamesBrokenAgentsAndKeepsTheRest)
{
    model["host1"].node_info = {{IB_NODE_LOCAL_PORT_F, 9}};
    model["host3"].node_info = {{IB_NODE_GUID_F, model["host2"].guid}};
    model["host4"].refuses[Attribute::port_counters] = IB_MAD_STS_INV_ATTR_VALUE;
    model["host5"].refuses[Attribute::class_port_info] = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    model["spine0"].busy_replies = 2;
    const Report report = model.sweep();

    EXPECT_THAT(problems(report),
                ElementsAre("faulty host4:1 leaf2 PortCounters was refused with status 0x001c",
                            "faulty leaf0:2 - its NodeInfo is invalid (route 0,1,2)",
                            HasSubstr("faulty leaf1:2 - a second node has GUID")));
    EXPECT_EQ(counter(report, model["host5"].end(1), "PortXmitData"), 0U);
}

TEST_F(Tree, CannotRunWithoutTheLocalNode)
{
    model["host0"].silence();
    EXPECT_THROW(model.sweep(), std::runtime_error);
}

TEST_F(Tree, NamesLinksThatAreNotActive)
{
    set_link({{IB_PORT_STATE_F, 2}});
    model["leaf2"].ports[5].info = {{IB_PORT_PHYS_STATE_F, 4}};
    EXPECT_THAT(problems(model.sweep()),
                ElementsAre("inactive host1:1 leaf0 state initialize",
                            "inactive leaf2:5 - state down, physical state training"));
}

TEST_F(Tree, ALocalPortThatGoesDownIsAProblem)
{
    ModelFabric::unlink(model["host0"], 1);
    EXPECT_THAT(problems(model.sweep()), ElementsAre(HasSubstr("inactive host0:1")));
}

TEST_F(Tree, JudgesEveryWidthAndSpeed)
{
    constexpr auto width = IB_PORT_LINK_WIDTH_ACTIVE_F, widths = IB_PORT_LINK_WIDTH_SUPPORTED_F;
    constexpr auto speed = IB_PORT_LINK_SPEED_ACTIVE_F;
    constexpr auto ext = IB_PORT_LINK_SPEED_EXT_ACTIVE_F, exts = IB_PORT_LINK_SPEED_EXT_SUPPORTED_F;
    const std::pair<Fields, std::string> cases[] = {
        {{{speed, 1}}, "4x SDR, could be 4x QDR"},
        {{{speed, 2}, {width, 1}}, "1x DDR, could be 4x QDR"},
        {{{width, 16}, {widths, 19}}, "2x QDR, could be 4x QDR"},
        {{{width, 2}, {widths, 19}}, ""},
        {{{width, 16}, {widths, 17}}, ""},
        {{{width, 4}, {widths, 31}}, "8x QDR, could be 12x QDR"},
        {{{exts, 1}}, "4x QDR, could be 4x FDR"},
        {{{ext, 1}, {exts, 3}}, "4x FDR, could be 4x EDR"},
        {{{ext, 2}, {exts, 7}}, "4x EDR, could be 4x HDR"},
        {{{ext, 4}, {exts, 15}}, "4x HDR, could be 4x NDR"},
        {{{ext, 8}, {exts, 15}, {speed, 1}}, ""},
    };

    for (const auto &[fields, detail] : cases) {
        set_link(fields);
        const Report report = model.sweep();
        EXPECT_EQ(report.problems.empty() ? "" : report.problems[0].detail, detail);
    }
}

TEST_F(Tree, OnlyWhatBothEndsClaimCounts)
{
    model["leaf0"].ports[2].info = {{IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 15}};
    EXPECT_THAT(problems(model.sweep()), IsEmpty());

    set_link({{IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 15}});
    model["leaf0"].ports[0].info = {{IB_PORT_CAPMASK_F, 0}};
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
}

TEST_F(Tree, TellsFdr10FromQdr)
{
    ModelNode &host = model["host1"], &leaf = model["leaf0"];

    host.node_info = leaf.node_info = {{IB_NODE_VENDORID_F, 0x2c9}};
    host.ports[1].mellanox =
        leaf.ports[2].mellanox = {{IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F, 1}};
    EXPECT_THAT(problems(model.sweep()), ElementsAre(HasSubstr("4x QDR, could be 4x FDR10")));

    host.ports[1].mellanox[IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F] = 1;
    leaf.refuses[Attribute::mellanox_port_info] = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
}

TEST_F(Tree, TakesTheWidestCountersThatAPortHas)
{
    constexpr uint64_t large = 1ULL << 40;
    const uint16_t masks[] = {0, 0x0400, 0x1200, 0x9200};

    for (int i = 0; i < 4; ++i) {
        ModelNode &host = model["host" + std::to_string(i)];
        host.class_port_info = {{IB_CPI_CAPMASK_F, masks[i]}, {IB_CPI_CAPMASK2_F, i == 3 ? 2 : 0}};
        host.ports[1].narrow = {
            {IB_PC_XMT_BYTES_F, 5}, {IB_PC_ERR_RCV_F, 6}, {IB_PC_XMT_WAIT_F, 7}};
        host.ports[1].wide = {{IB_PC_EXT_XMT_BYTES_F, large}, {IB_PC_EXT_ERR_RCV_F, large}};
    }
    const Report report = model.sweep();
    const auto row = [&](const char *name) {
        std::vector<std::optional<uint64_t>> values(4);
        for (int i = 0; i < 4; ++i)
            values[i] = counter(report, model["host" + std::to_string(i)].end(1), name);
        return values;
    };
    constexpr auto none = std::nullopt;

    EXPECT_THAT(row("PortXmitData"), ElementsAre(5U, large, large, large));
    EXPECT_THAT(row("PortRcvErrors"), ElementsAre(6U, 6U, 6U, large));
    EXPECT_THAT(row("PortXmitWait"), ElementsAre(none, none, 7U, 0U));
    EXPECT_THAT(row("PortUnicastXmitPkts"), ElementsAre(none, none, 0U, 0U));
    EXPECT_THAT(row("QP1Dropped"), ElementsAre(none, none, none, 0U));
}

TEST_F(Tree, ReadsPort0OnlyWhereItIsEnhanced)
{
    model["leaf1"].switch_info = {{IB_SW_ENHANCED_PORT0_F, 1}};
    model["leaf1"].ports[0].narrow = model["leaf2"].ports[0].narrow = {{IB_PC_VL15_DROPPED_F, 2}};
    EXPECT_THAT(problems(model.sweep()), ElementsAre("errors leaf1:0 - VL15Dropped 2"));
}

TEST_F(Tree, SparesAQueryAPortIfTrafficIsNotShown)
{
    model["host1"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 1}};
    const Report full = model.sweep();
    model.options.counters = error_counters;
    const Report brief = model.sweep();

    EXPECT_EQ(problems(brief), problems(full));
    EXPECT_EQ(Summary(subnet_of(brief)).ports_read, Summary(subnet_of(full)).ports_read);
    EXPECT_EQ(subnet_of(brief).queries,
              subnet_of(full).queries - Summary(subnet_of(full)).ports_read);
}

TEST_F(Tree, AsksASwitchWithoutErrorsOnlyForTheirSums)
{
    model.options.counters = error_counters;
    model["leaf0"].ports[1].narrow = {{IB_PC_XMT_WAIT_F, 1000}};
    model["leaf1"].ports[2].narrow = {{IB_PC_ERR_SYM_F, 3}};
    model["leaf2"].switch_info = {{IB_SW_ENHANCED_PORT0_F, 1}};
    model["leaf2"].ports[0].narrow = {{IB_PC_VL15_DROPPED_F, 2}};
    model["spine0"].ports[1].narrow = {{IB_PC_ERR_RCV_F, 4}};
    model["spine0"].refuses_sums = true;
    const Report by_port = model.sweep();
    for (const char *name : {"leaf0", "leaf1", "leaf2", "spine0"})
        model[name].class_port_info = {{IB_CPI_CAPMASK_F, 0x1300}};
    const Report by_sums = model.sweep();

    EXPECT_EQ(problems(by_sums).size(), 3U);
    EXPECT_EQ(problems(by_sums), problems(by_port));
    EXPECT_EQ(Summary(subnet_of(by_sums)).ports_read, Summary(subnet_of(by_port)).ports_read);
    EXPECT_EQ(subnet_of(by_sums).queries,
              subnet_of(by_port).queries + 4 - 2 * (model["leaf0"].ports.size() - 1));
}

TEST_F(Tree, AppliesThresholds)
{
    model["host1"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 10}, {IB_PC_XMT_WAIT_F, 1001}};
    EXPECT_THAT(problems(model.sweep()), ElementsAre("errors host1:1 leaf0 SymbolErrorCounter 10"));

    const Site site =
        site_with("SymbolErrorCounter=10\nPortXmitWait=1000\nLocalLinkIntegrityErrors=99");
    model["host1"].ports[1].narrow[IB_PC_ERR_LOCALINTEG_F] = 15;
    EXPECT_THAT(problems(model.sweep(site)),
                ElementsAre("errors host1:1 leaf0 LocalLinkIntegrityErrors 15 (saturated), "
                            "PortXmitWait 1001"));
}

struct LargeTree : testing::Test {
    LargeTree() { model.add_tree(50, 40, 4); }

    ModelFabric model;
};

TEST_F(LargeTree, FillsItsLimitsAndNoMore)
{
    // Or the wait for paths would hold the counters back.
    model["host0"].manager.reset();
    model.sweep();
    EXPECT_EQ(model.most_smps, 16U);
    EXPECT_EQ(model.most_at_one_agent, 4U);
    EXPECT_GE(model.most_queries, 128U);
    EXPECT_LE(model.most_queries, 128U + 16);
}

TEST_F(LargeTree, ASlowSwitchIsNotGivenMore)
{
    model["leaf7"].delay = 500ms;
    model.window = 20;
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
    EXPECT_EQ(model.most_at_one_agent, 4U);
    EXPECT_EQ(model.most_queries, 20U);
}

TEST_F(LargeTree, ASlowPortIsNotGivenMore)
{
    model.service_time = 4ms;
    model.window = 4096;
    EXPECT_THAT(problems(model.sweep()), IsEmpty());
    EXPECT_LE(model.most_queries, 128U + 16);
}

TEST_F(LargeTree, SilentHostsCostOneRetryCycle)
{
    const double healthy = subnet_of(model.sweep()).duration.count();

    // First spread out, and then a whole rack as well.
    for (const int stride : {50, 1}) {
        for (int i = 1; i <= 39; ++i)
            model["host" + std::to_string(i * stride)].silence();
        const Report report = model.sweep();
        EXPECT_EQ(report.problems.size(), stride == 1 ? 78U : 39U);
        EXPECT_EQ(subnet_of(report).nodes.size() + report.problems.size(), 2054U);
        EXPECT_LT(subnet_of(report).duration.count(), healthy + 1.5 * retry_cycle);
    }
}

TEST_F(LargeTree, AnAgentThatFallsSilentCostsOneRetryCycle)
{
    const double healthy = subnet_of(model.sweep()).duration.count();

    model["leaf3"].ignores = {Attribute::port_counters, Attribute::port_counters_extended};
    model["leaf4"].ignores = {Attribute::class_port_info};
    model["spine1"].ignores = {Attribute::port_info, Attribute::switch_info,
                               Attribute::node_description};
    const Report report = model.sweep();

    EXPECT_THAT(problems(report), ElementsAre("silent :0 - no answer to PortInfo",
                                              "silent leaf3:0 - no answer to PortCounters",
                                              "silent leaf4:0 - no answer to ClassPortInfo"));
    EXPECT_EQ(Summary(subnet_of(report)).links, 2200U);
    EXPECT_LT(subnet_of(report).duration.count(), healthy + 1.5 * retry_cycle);
}

TEST_F(LargeTree, IsDrawnInAFewBoxesWithItsProblemsApart)
{
    model["host77"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 1}};
    const Report report = model.sweep();
    const std::string folded = format_dot(report, true);

    EXPECT_LT(std::ranges::count(folded, '\n'), 20);
    EXPECT_THAT(folded, HasSubstr("49 switches\\nleaf0 ... leaf49\\n1960 host links"));
    EXPECT_THAT(folded, testing::ContainsRegex("red3.*errors: host77 port 1"));
    EXPECT_GT(std::ranges::count(format_dot(report, false), '\n'), 2054 + 2200);
}

TEST_F(Tree, ALinkIsDrawnOnceWithAllItsProblems)
{
    const auto lines = [&] { return std::ranges::count(format_dot(model.sweep(), true), '\n'); };
    const auto healthy = lines();
    ModelPort &port = model["host1"].ports[1];

    port.narrow = {{IB_PC_ERR_SYM_F, 1}};
    port.peer->ports[port.peer_port].narrow = {{IB_PC_ERR_RCV_F, 2}};
    EXPECT_EQ(lines(), healthy);
    EXPECT_THAT(format_dot(model.sweep(), true),
                testing::ContainsRegex("SymbolErrorCounter 1[^\n]*PortRcvErrors 2"));
}

TEST_F(Tree, DescriptionsStayText)
{
    const std::string full(64, 'x');
    const Guid guid = model["host1"].guid;

    model["host1"].description = full;
    model["host2"].description = "a\"b\\N&lt;\n\x1b[2J\xff\xc2\x9b\xe2\x80\xae\xc3\xa9";
    const Report report = model.sweep();
    const std::string tail = R"(\\x0a\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae)"
                             "\u00e9";

    EXPECT_EQ(subnet_of(report).nodes.at(guid).description, full);
    EXPECT_THAT(format_json(report), HasSubstr(R"("a\"b\\N&lt;)" + tail + '"'));
    EXPECT_THAT(format_prometheus(report), HasSubstr(R"(name="a\"b\\N&lt;)" + tail + '"'));
    EXPECT_THAT(format_dot(report, true), HasSubstr(R"("a\"b\\N&amp;lt;)" + tail + "\\n"));
}

TEST_F(Tree, ExportsBytesPast64Bits)
{
    model["host1"].ports[1].wide = {{IB_PC_EXT_XMT_BYTES_F, 1ULL << 63}};
    EXPECT_THAT(format_prometheus(model.sweep()),
                HasSubstr(R"(name="host1",port="1"} 36893488147419103232)"));
}

// Overwrites random bytes of the replies.
struct NoisyFabric : ModelFabric {
    void receive(Clock::duration limit, std::vector<Reply> &replies) override
    {
        ModelFabric::receive(limit, replies);
        for (Reply &reply : replies)
            while (reply.id && random() % 3 == 0)
                reply.mad[IB_SMP_DATA_OFFS + random() % IB_SMP_DATA_SIZE] = random();
    }
};

TEST(Discovery, AnyRepliesGiveAReportThatCanBeReadBack)
{
    for (unsigned seed = 0; seed < 300; ++seed) {
        NoisyFabric model;
        model.random.seed(seed);
        model.add_tree(3, 2, 2);

        const Report report = model.sweep();
        ASSERT_EQ(parse_saved_sweep(format_json(report)).subnets.at(0).links(),
                  subnet_of(report).links())
            << seed;
        for (const std::string &text :
             {format_text(report), format_prometheus(report), format_dot(report, true)})
            ASSERT_TRUE(std::ranges::none_of(text, [](uint8_t c) { return c < ' ' && c != '\n'; }));
    }
}

} // namespace
} // namespace udlink::tool::sweep
