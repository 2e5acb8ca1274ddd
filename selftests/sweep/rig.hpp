// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the tests on the model fabric share.
#pragma once

#include "model_fabric.hpp"
#include "sweep/input/saved_sweep.hpp"
#include "sweep/input/site_files.hpp"

#include <gmock/gmock.h>

namespace udlink::tool::sweep {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// Each as "KIND NAME:PORT FAR-NAME DETAIL".
inline std::vector<std::string> problems(const Report &report)
{
    std::vector<std::string> lines;

    for (const Problem &problem : report.problems)
        lines.push_back(std::string(name_of(problem.kind)) + ' ' + problem.at.name + ':' +
                        std::to_string(problem.at.port) + ' ' +
                        (problem.far ? problem.far->name : "-") + ' ' + problem.detail);
    return lines;
}

inline std::vector<std::string> unchecked(const Report &report)
{
    std::vector<std::string> lines;

    for (const Unchecked &item : report.unchecked)
        lines.push_back(item.text);
    return lines;
}

inline const Subnet &subnet_of(const Report &report)
{
    return report.survey.subnets.at(0);
}

inline Site site_with(std::string_view thresholds)
{
    std::vector<std::string> warnings;
    Site site;

    site.thresholds = parse_thresholds(thresholds, warnings);
    return site;
}

struct Tree : testing::Test {
    Tree() { model.add_tree(3, 2, 2); }

    // Both ends of the link between host1 and leaf0.
    void set_link(const Fields &fields)
    {
        model["host1"].ports[1].info = model["leaf0"].ports[2].info = fields;
    }

    // Sweeps, and checks that the saved sweep alone gives the same verdict.
    Report verdict()
    {
        Report report = model.sweep();
        const Report saved = judge(parse_saved_sweep(format_json(report)), nullptr, {});

        EXPECT_EQ(problems(saved), problems(report));
        EXPECT_EQ(unchecked(saved), unchecked(report));
        return report;
    }

    ModelFabric model;
};

} // namespace udlink::tool::sweep
