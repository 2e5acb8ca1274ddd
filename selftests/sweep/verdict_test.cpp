// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each fault gives one problem, in the right place, and a sound fabric gives none.
#include "rig.hpp"

namespace udlink::tool::sweep {
namespace {

using testing::Contains;

void unplug(ModelNode &node)
{
    for (size_t port = 1; port < node.ports.size(); ++port)
        if (node.ports[port].peer)
            ModelFabric::unlink(node, port);
}

Lid lid_of(const ModelNode &host)
{
    return host.first_lid + 1;
}

TEST_F(Tree, ALostLinkStaysUntilItReturns)
{
    Report report = model.sweep();

    ModelFabric::unlink(model["leaf2"], 4);
    for (int sweep = 0; sweep < 3; ++sweep) {
        report = model.sweep_after(report, 60s);
        EXPECT_THAT(problems(report), ElementsAre("missing leaf2:4 spine1 the port is polling"));
        EXPECT_EQ(report.changes.value_or(Changes()).links_lost.size(), sweep == 0);
    }
    ModelFabric::link(model["leaf2"], 4, model["spine1"], 3);
    report = model.sweep_after(report, 60s);
    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_EQ(report.changes.value_or(Changes()).links_gained.size(), 1U);
}

TEST_F(Tree, ADeadLeafIsOneProblemThatOutlivesARestartUntilItIsAccepted)
{
    Report report = model.sweep();

    unplug(model["leaf2"]);
    report = model.sweep_after(report, 60s);
    report.survey = parse_saved_sweep(format_json(report, false));
    report = model.sweep_after(report, 60s);
    EXPECT_THAT(problems(report),
                ElementsAre("missing spine0:3 leaf2 the port is polling, and all 2 links that led "
                            "there are lost; gone with it: \"host4\", \"host5\""));

    accept(report.survey);
    EXPECT_THAT(problems(model.sweep_after(report, 60s)), IsEmpty());
}

TEST_F(Tree, ACutThatTheManagerHasNotMendedIsStillOneProblem)
{
    const Report whole = model.sweep();

    model.keep_routes = true;
    ModelFabric::unlink(model["leaf1"], 3);
    EXPECT_THAT(problems(model.sweep_after(whole, 60s)),
                ElementsAre(StartsWith("missing leaf1:3")));
}

TEST_F(Tree, ADeadSpineUnderOldRoutesIsOneProblem)
{
    model.route();
    model.keep_routes = true;
    unplug(model["spine0"]);
    EXPECT_THAT(problems(verdict()),
                ElementsAre(AllOf(StartsWith("unreachable leaf0:3"), HasSubstr("2 other places"))));
}

TEST_F(Tree, AFailingCableIsStillAProblemOnceItHasDied)
{
    model["leaf1"].ports[3].narrow = {{IB_PC_ERR_SYM_F, 65535}, {IB_PC_LINK_DOWNED_F, 200}};
    ModelFabric::unlink(model["leaf1"], 3);
    Report report = verdict();
    const auto dead =
        ElementsAre("dead leaf1:3 - SymbolErrorCounter 65535 (saturated), LinkDownedCounter 200");

    EXPECT_THAT(problems(report), dead);
    EXPECT_THAT(problems(model.sweep_after(report, 60s)), dead);
    accept(report.survey);
    report = model.sweep_after(report, 60s);
    EXPECT_THAT(problems(model.sweep_after(report, 60s)), IsEmpty());
}

TEST_F(Tree, ACableMayFailInAPortThatWasAcceptedEmpty)
{
    ModelFabric::unlink(model["leaf1"], 3);
    Report report = verdict();

    accept(report.survey);
    model["leaf1"].ports[3].narrow = {{IB_PC_ERR_SYM_F, 500}};
    EXPECT_THAT(problems(model.sweep_after(report, 60s)), ElementsAre(StartsWith("dead leaf1:3")));
}

TEST_F(Tree, NeedsOneMasterThatAnswers)
{
    model["host3"].manager = ManagerState::standby;
    EXPECT_THAT(problems(verdict()), IsEmpty());

    model["host3"].manager = ManagerState::master;
    EXPECT_THAT(problems(verdict()),
                ElementsAre(AllOf(HasSubstr("2 subnet managers are master"), HasSubstr("host3"))));

    model["host3"].ignores = {Attribute::sm_info};
    EXPECT_THAT(problems(verdict()),
                ElementsAre("manager host3:1 - a subnet manager runs here and does not answer"));

    model["host3"].manager.reset();
    model["host0"].ignores = {Attribute::path_record};
    Report report = verdict();
    EXPECT_THAT(problems(report),
                ElementsAre("manager host0:1 - the master answers no path query"));
    EXPECT_EQ(Summary(subnet_of(report)).ports_read, 27U);

    model["host0"].manager.reset();
    set_link({{IB_PORT_STATE_F, 2}});
    EXPECT_THAT(problems(verdict()),
                ElementsAre("manager host0:1 - no subnet manager runs; 1 link waits for one"));
}

TEST_F(Tree, ChargesTheCountersOfASharedLidToNobody)
{
    model["host5"].ports[1].info = {{IB_PORT_LID_F, lid_of(model["host2"])}};
    model["host2"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 9}};
    const Report report = verdict();

    EXPECT_THAT(problems(report),
                ElementsAre(AllOf(StartsWith("duplicate_lid host2:1"), HasSubstr("host5"))));
    EXPECT_EQ(Summary(subnet_of(report)).ports_read, 25U);
}

TEST_F(Tree, FindsLidsThatOverlapUnderAnLmc)
{
    model["host1"].ports[1].info = {{IB_PORT_LMC_F, 1}};
    EXPECT_THAT(problems(verdict()),
                ElementsAre(AllOf(StartsWith("duplicate_lid host1:1"), HasSubstr("host2"))));
}

struct Routed : Tree {
    Routed()
    {
        model.route();
        model.keep_routes = true;
    }

    uint8_t &entry(const char *node, const char *host)
    {
        return model[node].table.at(lid_of(model[host]));
    }
};

TEST_F(Routed, FindsABlackHoleThatItsOwnQueriesDoNotCross)
{
    entry("leaf1", "host5") = no_port;
    EXPECT_THAT(
        problems(verdict()),
        ElementsAre("unreachable leaf1:0 - the forwarding table lacks LID 6; \"host2\" cannot "
                    "reach \"host5\", and in all 2 routes fail, to \"host5\""));
}

TEST_F(Routed, AHostThatNoTableHasIsOneProblemAndIsNotCalledSilent)
{
    for (const char *node : {"leaf0", "leaf1", "leaf2", "spine0", "spine1"})
        entry(node, "host5") = no_port;
    const Report report = verdict();

    EXPECT_THAT(problems(report),
                ElementsAre(AllOf(StartsWith("unreachable"), HasSubstr("5 routes fail"))));
    EXPECT_THAT(unchecked(report), ElementsAre(StartsWith("the counters of \"host5\"")));
}

TEST_F(Routed, FindsARouteToTheWrongHost)
{
    entry("leaf2", "host5") = 1;
    EXPECT_THAT(
        problems(verdict()),
        ElementsAre(StartsWith("unreachable leaf2:1 host4 LID 6 is delivered to the wrong")));
}

TEST_F(Routed, FindsASwitchThatCannotBeReached)
{
    model["leaf0"].table.at(model["spine1"].first_lid) = no_port;
    EXPECT_THAT(problems(verdict()),
                ElementsAre(AllOf(StartsWith("unreachable leaf0:0"), HasSubstr("spine1"))));
}

TEST_F(Routed, NamesAForwardingLoop)
{
    entry("leaf0", "host5") = entry("leaf1", "host5") = 3;
    entry("spine0", "host5") = 2;
    EXPECT_THAT(
        problems(verdict()),
        ElementsAre(StartsWith("forwarding_loop leaf1:3 spine0 LID 6 goes round \"leaf1\" port "
                               "3 -> \"spine0\" port 2 -> and again")));
}

TEST_F(Routed, DoesNotBlameTablesThatChangeUnderIt)
{
    uint8_t &exit = entry("leaf1", "host5");
    const uint8_t sound = std::exchange(exit, no_port);

    model.after_table_read = [&](const ModelNode &node) {
        if (node.description == "leaf1")
            exit = sound;
    };
    Report report = verdict();
    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), IsEmpty());

    exit = no_port;
    model.after_table_read = [&](const ModelNode &node) {
        if (node.description == "leaf1")
            exit = exit == no_port ? 1 : no_port;
    };
    report = verdict();
    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), testing::Contains(HasSubstr("kept changing")));
}

TEST_F(Routed, DoesNotBlameATableThatGrowsUnderIt)
{
    model["leaf0"].switch_info = {{IB_SW_LINEAR_FDB_TOP_F, 2}};
    model.after_table_read = [&](const ModelNode &) { model["leaf0"].switch_info.clear(); };
    EXPECT_THAT(problems(verdict()), IsEmpty());
}

TEST_F(Routed, DoesNotJudgeAdaptiveRoutes)
{
    entry("leaf1", "host5") = no_port;
    model["leaf1"].node_info = {{IB_NODE_VENDORID_F, 0x2c9}};
    model["leaf1"].adaptive = true;
    const Report report = verdict();

    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), ElementsAre(StartsWith("routes: adaptive routing is on")));
}

TEST_F(Routed, NeedsNoRoutesBetweenAggregationNodes)
{
    ModelNode &node = model.add_host("Mellanox Technologies Aggregation Node");

    ModelFabric::link(node, 1, model["leaf1"], 5);
    model.route();
    model["leaf2"].table.at(lid_of(node)) = no_port;
    EXPECT_THAT(problems(verdict()), IsEmpty());
}

TEST_F(Routed, ShowsHowEvenlyUplinksAreLoaded)
{
    EXPECT_THAT(format_text(verdict()), HasSubstr("Routes on the 6 uplinks of tier 1: 4 each."));
    for (const char *host : {"host0", "host1", "host4", "host5"})
        entry("leaf1", host) = 4;
    EXPECT_THAT(format_text(verdict()), HasSubstr("tier 1: 0 to 8, mean 4.0; most on \"leaf1\""));
}

// Shortest paths on it wait for each other all the way round, in each direction.
struct Ring : Tree {
    static constexpr int size = 5;

    Ring()
    {
        model = {};
        for (int i = 0; i < size; ++i)
            model.add_host("host" + std::to_string(i));
        for (int i = 0; i < size; ++i)
            ModelFabric::link(model["host" + std::to_string(i)], 1,
                              model.add_switch("s" + std::to_string(i), 3), 1);
        for (int i = 0; i < size; ++i)
            ModelFabric::link(at(i), 2, at((i + 1) % size), 3);
    }

    ModelNode &at(int i) { return model["s" + std::to_string(i)]; }

    // The routes that cross the link from the last switch to the first get a level of their own.
    void use_a_dateline()
    {
        model.service_level = [](LidPair path) {
            return std::abs(path.first - path.second) > size / 2;
        };
    }
};

TEST_F(Ring, HasACreditLoopWhichIsNamed)
{
    EXPECT_THAT(
        problems(verdict()),
        ElementsAre(
            "credit_loop s0:2 s1 \"s0\" port 2 VL 0 -> \"s1\" port 2 VL 0 -> \"s2\" port 2 VL 0 -> "
            "\"s3\" port 2 VL 0 -> \"s4\" port 2 VL 0 -> and round again; and at least 1 other "
            "loop"));
}

TEST_F(Ring, IsSoundIfServiceLevelsPartTheRoutesAndTheirLanesDo)
{
    use_a_dateline();
    const Report report = verdict();
    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), IsEmpty());
    EXPECT_THAT(model["host4"].counter_sls, ElementsAre(1));
    EXPECT_THAT(model["host1"].counter_sls, ElementsAre(0));

    for (int i = 0; i < size; ++i)
        at(i).sl_to_vl.fill(2);
    EXPECT_THAT(problems(verdict()), ElementsAre(HasSubstr("port 2 VL 2 ->")));
}

TEST_F(Ring, WithNoAdministratorIsJudgedOnlyIfThereIsOneLane)
{
    model["host0"].manager.reset();
    const Report report = verdict();
    EXPECT_THAT(problems(report), ElementsAre(StartsWith("manager")));
    EXPECT_THAT(unchecked(report),
                ElementsAre(StartsWith("credit loops: routes form a cycle (\"s0\" port 2 ->")));

    for (int i = 0; i < size; ++i)
        at(i).ports[2].info = at(i).ports[3].info = {{IB_PORT_OPER_VLS_F, 1}};
    EXPECT_THAT(problems(verdict()), Contains(StartsWith("credit_loop")));
}

TEST(OneCause, ACableThatDropsPacketsIsOneProblemAndEveryNodeIsFound)
{
    for (unsigned seed = 0; seed < 60; ++seed) {
        ModelFabric model;
        const std::string leaf = "leaf" + std::to_string(seed % 2);

        model.random.seed(seed);
        model.add_tree(4, 4, 3);
        model["spine0"].ports[1 + seed % 2].loss = seed % 3 ? 60 : 100;
        const Report report = model.sweep();

        ASSERT_THAT(problems(report), ElementsAre(AllOf(StartsWith("lossy " + leaf + ":5 spine0"),
                                                        HasSubstr("carries routes to \"host"))))
            << seed;
        ASSERT_EQ(subnet_of(report).nodes.size(), 23U) << seed;
        ASSERT_EQ(problems(judge(parse_saved_sweep(format_json(report)), nullptr, {})),
                  problems(report));
    }
}

TEST_F(Tree, ReachesWhatOnlyALossyCableLeadsTo)
{
    ModelFabric::unlink(model["leaf2"], 4);
    for (unsigned seed = 0; seed < 20; ++seed) {
        model.random.seed(seed);
        model["leaf2"].ports[3].loss = 50;
        const Report report = model.sweep();

        ASSERT_THAT(problems(report), ElementsAre(StartsWith("lossy leaf2:3 spine0"))) << seed;
        ASSERT_EQ(subnet_of(report).nodes.size(), 11U) << seed;
    }
}

TEST_F(Tree, AMuteCableThatWasSeenBeforeIsOneProblem)
{
    const Report whole = model.sweep();

    model["spine0"].ports[1].loss = 100;
    EXPECT_THAT(problems(model.sweep_after(whole, 60s)),
                ElementsAre(StartsWith("lossy leaf0:3 spine0")));
}

TEST_F(Tree, ASilentSwitchIsOneProblem)
{
    for (const char *name : {"spine1", "leaf2"}) {
        const Report whole = model.sweep();

        model[name].silence();
        EXPECT_THAT(problems(verdict()),
                    ElementsAre(AllOf(StartsWith("silent"), HasSubstr("links lead to it"))));
        EXPECT_THAT(problems(model.sweep_after(whole, 60s)),
                    ElementsAre(AllOf(StartsWith("silent"), HasSubstr(name))));
        model[name].ignores.clear();
    }
}

TEST_F(Tree, OnlyCountersThatHaveRisenAreAProblem)
{
    Fields &fields = model["host1"].ports[1].narrow;

    fields = {{IB_PC_LINK_DOWNED_F, 1}, {IB_PC_ERR_RCV_F, 9}, {IB_PC_ERR_SYM_F, 65535}};
    Report report = model.sweep_after(model.sweep(), 10s);
    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), ElementsAre(HasSubstr("saturated")));

    fields = {{IB_PC_LINK_DOWNED_F, 51}, {IB_PC_ERR_RCV_F, 2}, {IB_PC_XMT_WAIT_F, 5}};
    report = model.sweep_after(report, 10s);
    EXPECT_THAT(problems(report),
                ElementsAre("errors host1:1 leaf0 LinkDownedCounter 51, PortRcvErrors 2"));
    EXPECT_THAT(format_changes(report), AllOf(HasSubstr("LinkDownedCounter +50 (5.0/s): \"host1\""),
                                              HasSubstr("PortRcvErrors was cleared")));
}

TEST_F(Tree, ARateHoldsOverItsPeriodHoweverOftenItSweeps)
{
    const Site site = site_with("SymbolErrorCounter=60/h");
    uint64_t &errors = model["host1"].ports[1].narrow[IB_PC_ERR_SYM_F] = 5000;
    Report report = model.sweep(site);
    const auto minutes_until_alarm = [&](unsigned each_minute) {
        for (int minute = 1; minute < 100; ++minute) {
            errors += each_minute;
            report.survey = parse_saved_sweep(format_json(report, false));
            report = model.sweep_after(report, 60s, site);
            if (!report.problems.empty())
                return minute;
        }
        return 0;
    };

    EXPECT_THAT(problems(report), IsEmpty());
    EXPECT_THAT(unchecked(report), ElementsAre(HasSubstr("no earlier sweep")));
    EXPECT_EQ(minutes_until_alarm(1), 0);
    EXPECT_EQ(minutes_until_alarm(8), 9);
    EXPECT_EQ(minutes_until_alarm(0), 0);
}

TEST_F(Tree, MutesAPortFromEitherEnd)
{
    model["host1"].ports[1].narrow = model["host2"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 1}};
    for (const std::string &mute :
         {std::string("host1"), std::string("leaf0:2"), std::string("LEAF0:2"),
          guid_text(model["host1"].guid) + ":1"}) {
        const Report report = model.sweep(site_with("Mute=leaf1:2\nMute=" + mute));

        EXPECT_THAT(problems(report), ElementsAre(StartsWith("errors host2"))) << mute;
        EXPECT_THAT(format_text(report), HasSubstr("apart from 1 muted"));
    }
}

TEST_F(Tree, AHostNameMutesEachOfItsAdapters)
{
    for (const char *name : {"host1", "host2", "host3"})
        model[name].ports[1].narrow = {{IB_PC_ERR_SYM_F, 1}};
    ModelNode &first = model["host1"], &second = model["host2"];

    first.description = "cn05.lab mlx5_0";
    second.description = "cn05.lab mlx5_1";
    EXPECT_THAT(problems(model.sweep(site_with("Mute=cn05"))),
                ElementsAre(StartsWith("errors host3")));
    EXPECT_EQ(model.sweep(site_with("Mute=cn05.lab mlx5_1")).muted, 1U);
}

// Four planes under the same adapters, of which the third has an error and the fourth is down.
Survey planes()
{
    Survey survey;

    for (uint8_t plane = 1; plane <= 4; ++plane) {
        ModelFabric model;
        ModelNode &local = model.add_host("gpu0");
        ModelNode &other = model.add_host("gpu1");
        ModelNode &hub = model.add_switch("plane", 2);

        ModelFabric::link(local, 1, hub, 1);
        ModelFabric::link(other, 1, hub, 2);
        hub.node_info = {{IB_NODE_GUID_F, plane}};
        other.ports[1].narrow = {{IB_PC_ERR_SYM_F, plane == 3}};
        Subnet subnet = model.survey().subnets.at(0);
        for (const ModelNode *host : {&local, &other}) {
            Node &node = subnet.nodes.at(host->guid);

            node.ports.resize((node.port_count = 4) + 1);
            std::swap(node.ports[1], node.ports[plane]);
            subnet.port({plane, host->ports[1].peer_port}).peer = host->end(plane);
        }
        subnet.local.port = plane;
        subnet.name = "smi0:" + std::to_string(plane);
        survey.subnets.push_back(std::move(subnet));
    }
    return survey;
}

TEST(Subnets, EachPlaneIsNamedInEveryFormat)
{
    const Survey whole = planes();
    Survey survey = planes();

    survey.subnets[3].nodes.clear();
    survey.subnets[3].obstacle = "the port is down";
    remember(survey, whole, {});
    const Report report =
        judge(parse_saved_sweep(format_json(judge(survey, nullptr, {}))), nullptr, {});

    EXPECT_THAT(problems(report), ElementsAre("errors gpu1:3 plane SymbolErrorCounter 1",
                                              "unswept smi0:4:4 plane the port is down"));
    for (const std::string &text : {format_text(report), format_json(report),
                                    format_prometheus(report), format_dot(report, true)})
        for (const Subnet &subnet : whole.subnets)
            EXPECT_THAT(text, HasSubstr(subnet.name));

    std::set<std::string> series;
    std::istringstream lines(format_prometheus(report));
    for (std::string line; std::getline(lines, line);)
        EXPECT_TRUE(series.insert(line.substr(0, line.rfind(' '))).second) << line;
    EXPECT_EQ(judge(survey, nullptr, site_with("Mute=smi0:4")).muted, 1U);
}

TEST_F(Tree, EveryFormatHasTheKindThePlaceAndTheNextStep)
{
    model["host1"].ports[1].narrow = {{IB_PC_ERR_SYM_F, 1}};
    const Report report = model.sweep();

    for (const std::string &text :
         {format_text(report), format_json(report), format_prometheus(report)})
        EXPECT_THAT(text,
                    AllOf(HasSubstr("errors"), HasSubstr("host1"), HasSubstr("replace the cable")));
}

} // namespace
} // namespace udlink::tool::sweep
