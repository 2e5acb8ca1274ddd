// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The files that operators write, and the one that the sweep replaces.
#include "sweep/files.hpp"
#include "sweep/input/saved_sweep.hpp"
#include "sweep/input/site_files.hpp"
#include "text.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

namespace udlink::tool::sweep {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

template <typename Parse>
std::string error_of(Parse parse, std::string_view file)
{
    try {
        (void)parse(file);
    } catch (const std::runtime_error &error) {
        return error.what();
    }
    return "";
}

Thresholds thresholds_of(std::string_view file)
{
    std::vector<std::string> warnings;

    return parse_thresholds(file, warnings);
}

TEST(NameMap, IsReadAsPeopleSaveIt)
{
    const NameMap expected{{0x2c90300a1b2c3, "Z\u00fcrich #1"}};

    for (const std::string &file : {
             "0x0002c90300a1b2c3 \"Z\u00fcrich #1\"\n"s,
             "\uFEFF# racks\r\n\r\n0X0002C90300A1B2C3\t\"Z\u00fcrich #1\"\r\n"s,
             "  0x2c90300a1b2c3   \"Z\u00fcrich #1\"  # the \"old\" one"s,
             "#\r0002:c903:00a1:b2c3\u00a0\u201cZ\u00fcrich #1\u201d\r"s,
             "0002c90300a1b2c3\"Z\xfcrich #1\"\n0x2c90300a1b2c3 \"second\"\n\x1a"s,
         })
        EXPECT_EQ(parse_name_map(file), expected) << file;
}

TEST(NameMap, MayBeUtf16)
{
    EXPECT_EQ(parse_name_map("\xff\xfe\x30\0x\0\x31\0 \0\xe9\0"s), (NameMap{{1, "\u00e9"}}));
}

TEST(NameMap, KeepsNamesAsText)
{
    EXPECT_EQ(parse_name_map("0x1 bare name # note\n0x2 \" 19 in \"\n0x3 \"a\x1b\""),
              (NameMap{{1, "bare name"}, {2, " 19 in "}, {3, "a\\x1b"}}));
}

TEST(NameMap, TakesEveryLineThatInfinibandDiagsTakes)
{
    for (const char *line : {"0x10 \"leaf 1\" rack \"7\"", "0x10 \"leaf 1\",", "0x10 \"leaf 1",
                             "0x10 leaf 1#2", "16 \"leaf 1\"", "020\vleaf 1", "0x1\n0x10 leaf 1",
                             "0x10 \"\"\n0x10 \"leaf 1\"", "0x2# none\n0x10 leaf 1"})
        EXPECT_EQ(parse_name_map(line), (NameMap{{16, "leaf 1"}})) << line;
}

TEST(NameMap, NamesABadLineByItsNumber)
{
    for (const char *line : {"leaf \"a\"", "0x-1 \"a\"", "0x1,\"a\""})
        EXPECT_THAT(error_of(parse_name_map, "# c\r\n\r\n"s + line), HasSubstr("line 3: ")) << line;
}

TEST(Thresholds, AreReadAsPeopleSaveThem)
{
    const Thresholds expected = thresholds_of("SymbolErrorCounter=16\nPortXmitWait=1000\n");

    EXPECT_EQ(expected.totals[0], 16U);
    EXPECT_EQ(expected.totals[1], 0U);
    EXPECT_EQ(thresholds_of("\uFEFF#VL15Dropped=1\r\n symbolerrorcounter = 0x10 # why\r\n"
                            "PortXmitWait\t=1000")
                  .totals,
              expected.totals);
    EXPECT_THAT(error_of(thresholds_of, "\nVL15Dropped"), HasSubstr("line 2: "));
}

TEST(Thresholds, AreReadAsByIbqueryerrorsWithAWarningWhereThatSurprises)
{
    std::vector<std::string> warnings;
    const Thresholds thresholds = parse_thresholds(
        "SymbolErrors=1\nSymbolErrorCounter=1,000\nLinkErrorRecoveryCounter=010\n", warnings);

    EXPECT_EQ(thresholds.totals[0], 1U);
    EXPECT_EQ(thresholds.totals[1], 8U);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("line 1: \"SymbolErrors\" is no"),
                                      HasSubstr("is read as 1"), HasSubstr("is read as 8")));
}

TEST(Thresholds, MayBeRatesAndMutes)
{
    const Thresholds thresholds = thresholds_of(
        "SymbolErrorCounter=120 / H\nmute = MF0;leaf1:MQM8700/U1:5\nMute=0X1F:2\nMute=\"a:1\"\n");

    EXPECT_EQ(thresholds.rates[0], (RateLimit{120, std::chrono::hours(1)}));
    EXPECT_EQ(thresholds.mutes,
              (std::vector<Mute>{{"MF0;leaf1:MQM8700/U1", 5}, {guid_text(31), 2}, {"a:1", {}}}));
}

TEST(MKeys, AreOneKeyOrOpenSmsCache)
{
    EXPECT_EQ(parse_m_keys("\uFEFF 0XABC \r\n").key_of(5), 0xabcU);

    const MKeys keys = parse_m_keys("0x1 0x0000000000000009\n\n0x2 0x7\n\n0x3 0x7\n0x1:2 0x3:1\n");
    EXPECT_EQ(keys.key_of(1), 9U);
    EXPECT_THAT(keys.by_likelihood(), ElementsAre(7U, 9U));
    EXPECT_EQ(keys.neighbours.at({1, 2}), 3U);
}

TEST(MKeys, StayOutOfErrors)
{
    for (const char *file : {"0x5ec7e7z", "0x1 5ec7e7", "5ec7e7 0x1", "0x1\n0x5ec7e7", "0123"})
        EXPECT_THAT(error_of(parse_m_keys, file), AllOf(HasSubstr("line "), Not(HasSubstr("5ec"))));
}

const std::string saved = R"({"schema_version": 1, "later": [], "links": [
    {"a": {"guid": "0X2", "port": 3, "name": "b\u001b"}, "b": {"guid": "0x1", "port": 1}}]})";

TEST(SavedSweep, NeedsOnlyLinks)
{
    const Subnet subnet = parse_saved_sweep("\uFEFF" + saved).subnets.at(0);

    EXPECT_EQ(subnet.links(), (std::vector<Link>{{{1, 1}, {2, 3}}}));
    EXPECT_EQ(subnet.nodes.at(2).name, "b\\x1b");
}

TEST(SavedSweep, SaysWhatIsWrong)
{
    const std::pair<std::string, const char *> cases[] = {
        {"", "--format json"},
        {"\n\nSwept 3 nodes", "line 3"},
        {saved + saved, "one sweep"},
        {"[1]", "schema_version"},
        {std::string(100000, '[') + std::string(100000, ']'), "schema_version"},
        {R"({"schema_version": 2, "links": []})", "is 2"},
        {R"({"schema_version": 1, "links": [7]})", "links[0]"},
    };

    for (const auto &[file, message] : cases)
        EXPECT_THAT(error_of(parse_saved_sweep, file), HasSubstr(message));
}

TEST(Parsers, GiveAResultOrAPrintableErrorForAnyBytes)
{
    const std::string samples[] = {"0x1 \"a\" # b\n", "VL15Dropped=1\n", "0x1 0x2\n0x3\n", saved};
    std::mt19937 random(1);

    for (int round = 0; round < 5000; ++round) {
        std::string file = samples[round % std::size(samples)];
        for (unsigned edits = 1 + random() % 3; edits; --edits)
            file.replace(random() % file.size(), random() % 3, 1 + random() % 2, char(random()));

        for (const std::string &error :
             {error_of(parse_name_map, file), error_of(thresholds_of, file),
              error_of(parse_m_keys, file), error_of(parse_saved_sweep, file)})
            ASSERT_EQ(printable(error), error);
    }
}

struct Output : testing::Test {
    Output()
    {
        std::string name = testing::TempDir() + "sweep-XXXXXX";
        folder = mkdtemp(name.data());
        path = folder / "fabric.prom";
    }
    ~Output() override { fs::remove_all(folder); }

    fs::path folder;
    fs::path path;
};

TEST_F(Output, IsReplacedAndNotRewritten)
{
    const mode_t mask = umask(022);
    replace_file(path, "old");
    umask(mask);
    EXPECT_EQ(fs::status(path).permissions(), fs::perms(0644));

    fs::permissions(path, fs::perms(0640));
    fs::create_hard_link(path, folder / "reader");
    fs::create_symlink(path, folder / "link");
    replace_file(folder / "link", "new");

    EXPECT_EQ(read_file(path), "new");
    EXPECT_EQ(read_file(folder / "reader"), "old");
    EXPECT_EQ(fs::status(path).permissions(), fs::perms(0640));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 3);
}

TEST_F(Output, FailsWithThePath)
{
    const auto write = [](std::string_view to) { replace_file(std::string(to), "x"); };

    EXPECT_THAT(error_of(write, (folder / "no/file").string()), HasSubstr("no/file: No such"));
    EXPECT_THAT(error_of(write, folder.string()), HasSubstr("Is a directory"));
}

} // namespace
} // namespace udlink::tool::sweep
