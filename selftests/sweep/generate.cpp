// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Prints the saved sweep of a three-level fat tree of 20,032 nodes, with one LID missing from one
// table, for the benchmark to judge.
#include "model_fabric.hpp"

#include <cstdio>

int main()
{
    using namespace udlink::tool::sweep;

    constexpr unsigned half = 32; // of a switch's ports
    constexpr unsigned pods = 18;
    constexpr unsigned cores_of_a_plane = 14;
    ModelFabric model;
    std::vector<ModelNode *> hosts;
    std::vector<ModelNode *> cores;

    for (unsigned i = 0; i < pods * half * half; ++i)
        hosts.push_back(&model.add_host("host" + std::to_string(i)));
    for (unsigned i = 0; i < half * cores_of_a_plane; ++i)
        cores.push_back(&model.add_switch("core" + std::to_string(i), 2 * half));
    for (unsigned pod = 0; pod < pods; ++pod) {
        std::vector<ModelNode *> spines;

        for (unsigned plane = 0; plane < half; ++plane) {
            spines.push_back(
                &model.add_switch("spine" + std::to_string(pod * half + plane), 2 * half));
            for (unsigned up = 0; up < 2 * cores_of_a_plane; ++up)
                ModelFabric::link(*spines.back(), half + 1 + up,
                                  *cores[plane * cores_of_a_plane + up / 2], 1 + 2 * pod + up % 2);
        }
        for (unsigned i = 0; i < half; ++i) {
            ModelNode &leaf = model.add_switch("leaf" + std::to_string(pod * half + i), 2 * half);

            for (unsigned port = 0; port < half; ++port) {
                ModelFabric::link(leaf, 1 + port, *hosts[(pod * half + i) * half + port], 1);
                ModelFabric::link(leaf, half + 1 + port, *spines[port], 1 + i);
            }
        }
    }
    // These would be a million queries, so they go straight into the survey.
    model.options.counters.reset();
    model.options.read_routes = false;
    Survey survey = model.survey();
    Subnet &subnet = survey.subnets.front();
    for (const ModelNode &node : model.nodes())
        subnet.nodes.at(node.guid).forwarding = node.table;
    subnet.for_each_port([&](const Node &, End end, const Port &) {
        Counters &counters = subnet.port(end).counters;

        for (size_t i = 0; end.port && i < counter_count; ++i) {
            counters.present[i] = true;
            counters.values[i] = counter_kinds[i].is_traffic() ? model.random() * 4096 : 0;
        }
    });
    subnet.nodes.at(model["leaf300"].guid).forwarding.at(hosts.back()->first_lid + 1) = no_port;
    return std::fputs(format_json(judge(std::move(survey), nullptr, {})).c_str(), stdout) < 0;
}
