// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// sweep-of TOPOLOGY...: prints the saved sweep of a healthy fabric, with a subnet for each file.
#include "subnet_of.hpp"
#include "sweep/files.hpp"
#include "sweep/input/plan_files.hpp"
#include "sweep/print/formats.hpp"

#include <cstdio>

int main(int argc, char **argv)
{
    using namespace udlink::tool::sweep;
    Report report;

    report.survey.started = std::chrono::system_clock::now();
    for (int i = 1; i < argc; ++i) {
        report.survey.subnets.push_back(subnet_of(parse_topology(read_file(argv[i]))));
        report.survey.subnets.back().name = "test" + std::to_string(i - 1) + ":1";
    }
    return std::fputs(format_json(report).c_str(), stdout) < 0;
}
