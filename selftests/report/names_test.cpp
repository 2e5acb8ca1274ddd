// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Host lists, and finding nodes by what people call them.
#include "host_list.hpp"
#include "names.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

using namespace udlink::tool;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

TEST(HostList, Expands)
{
    EXPECT_THAT(expand_host_lists({"n[08-10,7]"}), ElementsAre("n08", "n09", "n10", "n7"));
    EXPECT_THAT(expand_host_lists({"r[1-2]n[9-10]-ib"}),
                ElementsAre("r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"));
    EXPECT_THAT(expand_host_lists({"a,b,", "a", "lid:[1,3]"}),
                ElementsAre("a", "b", "lid:1", "lid:3"));
    EXPECT_THAT(expand_host_lists({"a,qpn=7,qkey=1+msg:01,b"}),
                ElementsAre("a,qpn=7,qkey=1+msg:01", "b"));
}

TEST(HostList, Shortens)
{
    EXPECT_EQ(to_host_list({"n10", "login", "n09", "n08", "n12", "m1"}), "login,m1,n[08-10,12]");
}

TEST(HostList, ExpandsToWhatWasShortened)
{
    std::mt19937 random(1);

    for (int trial = 0; trial < 500; ++trial) {
        std::set<std::string> names;

        for (unsigned count = random() % 60; count--;)
            names.insert(fmt::format("{}{:0{}}{}", random() % 2 ? "n" : "r1n",
                                     random() % 14 + 90 * (random() % 2), 1 + random() % 3,
                                     random() % 9 ? "" : "x"));
        ASSERT_THAT(expand_host_lists({to_host_list({names.begin(), names.end()})}),
                    UnorderedElementsAreArray(names));
    }
}

TEST(Directory, FindsANodeByAnyOfItsNames)
{
    Directory directory;

    directory.add({0x10, false, "cn05.lab mlx5_1", "cn05.lab mlx5_1"});
    directory.add({0x20, false, "cn05.lab mlx5_0", "cn05.lab mlx5_0"});
    directory.add({0x30, true, "MF0;leaf1:MQM9700/U1", "Rack 7"});
    directory.add({0x40, false, "twin HCA-1", "twin HCA-1"});
    directory.add({0x50, false, "twin HCA-1", "twin HCA-1"});
    directory.add({0x60, false, "MT4129 ConnectX7   Mellanox Technologies", ""});
    directory.add_port(0x30, 0x31);

    for (const char *name : {"leaf1", "LEAF1", "leaf1.lab", " rack  7", "MF0;leaf1:MQM9700/U1",
                             "0x30", "0x31", "0000000000000030", "0000:0000:0000:0030"})
        EXPECT_THAT(directory.find(name), ElementsAre(0x30)) << name;
    for (const char *name : {"", "rack", "cn05.elsewhere", "cn0", "MT4129", "30"})
        EXPECT_THAT(directory.find(name), IsEmpty()) << name;
    EXPECT_EQ(directory.find_one("cn05"), 0x20U);
    EXPECT_EQ(directory.find_one("cn05 mlx5_1"), 0x10U);
    EXPECT_THAT([&] { return directory.find_one("twin"); },
                ThrowsMessage<std::runtime_error>(HasSubstr("'twin' is ambiguous")));
}
