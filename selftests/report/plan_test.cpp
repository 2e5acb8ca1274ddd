// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Plans as people save them, and fabrics that were miscabled at random.
#include "subnet_of.hpp"
#include "sweep/input/plan_files.hpp"
#include "sweep/judge/judge.hpp"
#include "sweep/table.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

using namespace udlink::tool::sweep;
using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

std::string cables_in(std::string_view file)
{
    const Plan plan = parse_plan(file);
    std::string text;

    for (const auto &[ends, rate, line] : plan.cables)
        text += fmt::format("{}/{}-{}/{} ", plan.nodes[ends[0].node].name, ends[0].port,
                            plan.nodes[ends[1].node].name, ends[1].port);
    return text;
}

// Four leaves of six hosts, each with two cables to each of two spines.
Plan tree()
{
    Plan plan;

    for (int i = 0; i < 6; ++i)
        plan.nodes.push_back({fmt::format("switch{}", i), 0, "", NodeType::switch_});
    for (uint8_t leaf = 0; leaf < 4; ++leaf) {
        for (uint8_t port = 1; port <= 6; ++port) {
            plan.cables.push_back({{{{plan.nodes.size(), 1}, {leaf, port}}}, {}});
            plan.nodes.push_back({fmt::format("cn{}", plan.nodes.size())});
        }
        for (uint8_t up = 0; up < 4; ++up)
            plan.cables.push_back(
                {{{{leaf, uint8_t(7 + up)}, {4U + up / 2, uint8_t(1 + 2 * leaf + up % 2)}}}, {}});
    }
    return plan;
}

std::vector<ProblemKind> kinds_for(const Plan &built)
{
    Site site;
    std::vector<ProblemKind> kinds;

    site.plan = tree();
    for (const Problem &problem : judge({{}, {subnet_of(built)}}, nullptr, site).problems)
        kinds.push_back(problem.kind);
    return kinds;
}

} // namespace

TEST(Plan, ReadsTheSameHoweverItWasSaved)
{
    for (
        const std::string_view file : {
            "a,1,sw,5\nb,2,sw,6"sv,
            "\xef\xbb\xbf"
            "a;1;sw;5\r\nb;2;sw;6\r\n"sv,
            "a\t1\tsw\t5\rb\t2\tsw\t6\r"sv,
            "a | 1 | sw | 5\nb | 2 | sw | 6\n"sv,
            "a   1 \t sw  5\n b 2 sw 6\n"sv,
            "\xff\xfe"
            "a\0\t\0"
            "1\0\t\0s\0w\0\t\0"
            "5\0\n\0b\0\t\0"
            "2\0\t\0s\0w\0\t\0"
            "6\0"sv,
            "sep=;\nName;Port;Name;Port\na;1;sw;5\nb;2;sw;6\n"sv,
            "Ports, and more ports, of hall "
            "2,,,\n\n,,,\nHost,Port,Switch,Port\na,1,sw,5\n,,,\nRack 2,,,\n"
            "Host,Port,Switch,Port\nb,2,sw,6\n# c,1,sw,7\n,,sw,8\nTotal,2,,\n"sv,
            "Ger\xe4t;Anschluss;Ziel;Anschluss\na;1,0;sw;5,0\nb;2,0;sw;6,0\n"sv,
            "\"a\",\"01\",\"sw\",\"P5\"\n b\xc2\xa0,Port 2,SW,[6],\n"sv,
            ",a,1,sw,5,3,blue\n,b,2,sw,6,3,\"two\nlines\"\n"sv,
            "17,a,1,sw,5\n18,b,2,sw,6\n"sv,
            "Cable,From device,Rack,From port,To device,Rack,To port,Length\nC1,a,R1,1,sw,R2,5,3\nC2,b,R1,2,sw,R2,6,3\n"sv,
            "Port,Host,Switch,Switch port\n1,a,sw,5\n2,b,sw,6\n"sv,
            "a,1,sw,5\nb,2,sw,6\nsw,5,a,1\n"sv,
            "# a comment\r\nCa 1 \"a\"\r\n[1] \"sw\"[5]\r\n\r\nHca 2 \"b\"\r\n[2](7) \"sw\"[6] # "
            "4xEDR\r\n"
            "Switch 8 \"sw\"\r\n[5] \"a\"[1]\r\n"sv,
        })
        EXPECT_EQ(cables_in(file), "a/1-sw/5 b/2-sw/6 ") << file;
}

TEST(Plan, TakesAnAdapterOrNothingForAHostsPort)
{
    EXPECT_EQ(cables_in("a,mlx5_0,sw,5\na,HCA-2/2,sw,6\nb,,sw,7\n"),
              "a mlx5_0/0-sw/5 a hca-2/2-sw/6 b/0-sw/7 ");
}

TEST(Plan, SaysWhatItCannotRead)
{
    for (const auto &[file, message] : std::initializer_list<std::pair<const char *, const char *>>{
             {"", "it has no cables"},
             {"name,port,name,port\n", "it has no cables"},
             {"PK\3\4", "save the sheet as CSV"},
             {"a,1,sw,x\nb,1,sw,6\nc,1,sw,7", "line 1: 'x' is no port"},
             {"a,1,sw,5\r\n\r\nb,1,sw,3/1\r\n", "line 3: '3/1' is no port"},
             {"a,1,sw,5\nb,1,sw,256\n", "line 2: '256' is no port"},
             {"a,1,sw,5\nb,1,sw,6.5\n", "line 2: '6.5' is no port"},
             {"a,1,sw,5\nb,1,,6\n", "line 2: port '6' has no name"},
             {"a,1,sw,5,HDR\nb,1,sw,6,fast\n", "line 2: 'fast' is no speed"},
             {"a,1,sw,5,rack,7\n", "more than two columns could be ports"},
             {"Ca 1 \"a\"\n[1] \"sw\"[5]\n[1] \"sw\"[6]\n",
              "line 3: an earlier line has another cable"},
             {"Ca 1 \"a\"\n[1] \"s", "line 2: there is no node in quotes"},
         })
        EXPECT_THAT([file = file] { return parse_plan(file); },
                    ThrowsMessage<std::runtime_error>(HasSubstr(message)))
            << file;
}

TEST(Plan, KnowsRatesByEachOfTheirNames)
{
    for (const char *text : {"HDR", "4xHDR", "4X hdr", "200", "200G", "200 Gb/s", "HDR200"}) {
        const PlannedRate planned = parse_rate(text).value();

        EXPECT_TRUE(planned.is_met_by({Rate::x4, Rate::hdr})) << text;
        EXPECT_TRUE(planned.is_met_by({Rate::x4, Rate::ndr})) << text;
        EXPECT_FALSE(planned.is_met_by({Rate::x4, Rate::edr})) << text;
    }
    EXPECT_TRUE(parse_rate("HDR100")->is_met_by({Rate::x2, Rate::hdr}));
    EXPECT_FALSE(parse_rate("HDR100")->is_met_by({Rate::x1, Rate::hdr}));
    EXPECT_TRUE(parse_rate("40G")->is_met_by({Rate::x4, Rate::qdr}));
    EXPECT_FALSE(parse_rate("56G")->is_met_by({Rate::x4, Rate::fdr10}));
}

TEST(Table, NoCellBeginsAFormulaAndAllReadBack)
{
    const std::vector<std::string> cells{"=1+1", "+1", "-1", "@A1", "a;=1", "a,\"b\"", "a-b"};
    const std::string row = table_row(cells);

    EXPECT_EQ(row, "'=1+1,'+1,'-1,'@A1,\"a;'=1\",\"a,\"\"b\"\"\",a-b\n");
    EXPECT_EQ(read_table(row, ',').at(0).cells, cells);
}

TEST(Cabling, AnyOneMistakeIsOneLine)
{
    std::mt19937 random(1);

    ASSERT_THAT(kinds_for(tree()), ElementsAre());
    for (int trial = 0; trial < 300; ++trial) {
        const size_t count = tree().cables.size();
        const size_t first = random() % count,
                     second = (first + 1 + random() % (count - 1)) % count;
        Plan swapped = tree(), moved = tree(), pulled = tree();
        SCOPED_TRACE(fmt::format("cables {} and {}", first, second));

        std::swap(swapped.cables[first].ends[1], swapped.cables[second].ends[1]);
        ASSERT_THAT(kinds_for(swapped), ElementsAre(ProblemKind::swapped));
        moved.cables[first].ends[1] = {random() % 6, 30};
        ASSERT_THAT(kinds_for(moved), ElementsAre(ProblemKind::misplaced));
        pulled.cables.erase(pulled.cables.begin() + first);
        ASSERT_THAT(kinds_for(pulled), ElementsAre(ProblemKind::missing));
    }
}
