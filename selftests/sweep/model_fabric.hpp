// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A fabric in memory with its own clock, for what ibsim cannot do: wide error counters,
// broken agents, cables that lose a chosen share, and timeouts that take no real time.
#pragma once

#include "sweep/gather/gather.hpp"
#include "sweep/judge/judge.hpp"
#include "sweep/print/formats.hpp"

#include <random>
#include <set>

namespace udlink::tool::sweep {

// PortInfo's own encodings. The default is an active 4x QDR port that can do no better.
using Fields = std::map<MAD_FIELDS, uint64_t>;

struct ModelPort {
    struct ModelNode *peer = nullptr;
    uint8_t peer_port = 0;
    Fields info;
    Fields mellanox;
    Fields narrow;
    Fields wide;
    // By offset in the attribute, for what libibmad lacks.
    std::map<size_t, uint8_t> info_bytes;
    std::map<size_t, uint8_t> narrow_bytes;
    unsigned loss = 0; // percent of the packets that arrive
};

struct ModelNode {
    Guid guid = 0;
    bool is_switch = false;
    uint16_t first_lid = 0;
    std::string description;
    std::vector<ModelPort> ports;
    Fields node_info;
    Fields switch_info;
    Fields class_port_info{{IB_CPI_CAPMASK_F, 0x1200}};
    uint64_t m_key = 0;
    std::set<Attribute> ignores;
    std::map<Attribute, uint16_t> refuses;
    bool refuses_sums = false;
    unsigned busy_replies = 0;
    std::chrono::milliseconds delay{1};
    std::optional<ManagerState> manager;
    uint32_t counter_qpn = 1; // it redirects queries that come to another
    bool adaptive = false;
    std::vector<uint8_t> table;
    SlToVl sl_to_vl{0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7};
    std::set<uint8_t> counter_sls; // on which queries have come

    void silence();
    [[nodiscard]] End end(uint8_t port) const { return {guid, port}; }
};

class ModelFabric : public Transport {
public:
    // The first node is the local one, and runs the master.
    ModelNode &add_host(const std::string &description, uint8_t ports = 1);
    ModelNode &add_switch(const std::string &description, uint8_t ports);
    static void link(ModelNode &a, uint8_t a_port, ModelNode &b, uint8_t b_port);
    static void unlink(ModelNode &node, uint8_t port);
    // Hosts on ports 1 and up of their leaves, and each leaf linked to each spine after those.
    void add_tree(unsigned leaves, unsigned hosts_per_leaf, unsigned spines);
    ModelNode &operator[](const std::string &description);
    [[nodiscard]] const std::deque<ModelNode> &nodes() const { return nodes_; }

    // Fills the tables with shortest paths, spread evenly. Each sweep does, unless keep_routes.
    void route();
    Survey survey();
    Report sweep(const Site &site = {});
    // As under --interval.
    Report sweep_after(const Report &last, Seconds pause, const Site &site = {});

    [[nodiscard]] size_t capacity() const override { return window; }
    [[nodiscard]] Clock::time_point now() const override { return time; }
    void send(uint64_t id, const Query &query) override;
    void receive(Clock::duration limit, std::vector<Reply> &replies) override;

    GatherOptions options;
    bool keep_routes = false;
    std::function<uint8_t(LidPair)> service_level = [](LidPair) { return 0; };
    std::function<void(const ModelNode &)> after_table_read = [](const ModelNode &) {};
    std::mt19937 random;
    size_t key_violations = 0;
    size_t window = 256;
    // What each query takes on the local port, which they all share.
    std::chrono::milliseconds service_time{0};
    Clock::time_point time;
    // The most that were on the wire at once.
    size_t most_queries = 0;
    size_t most_smps = 0;
    size_t most_at_one_agent = 0;

private:
    struct Pending {
        Reply reply;
        bool is_smp;
        const ModelNode *node;
    };

    // A node, and the port by which a packet came in.
    using Stop = std::pair<ModelNode *, uint8_t>;

    [[nodiscard]] Stop cross(Stop from, uint8_t port);
    [[nodiscard]] Stop follow_route(Mad &mad);
    [[nodiscard]] Stop follow_tables(Stop from, Lid lid);
    [[nodiscard]] Stop destination(const Query &query, Mad &mad);
    [[nodiscard]] uint16_t status_of(ModelNode &node, const Query &query, Mad &mad) const;
    void answer(ModelNode &node, uint8_t entry, Attribute attribute, Mad &mad) const;
    void route_to(const ModelNode &target);
    void note_load(const Pending &added);

    std::deque<ModelNode> nodes_;
    Clock::time_point port_free_at_;
    uint16_t next_lid_ = 1;
    std::multimap<Clock::time_point, Pending> pending_;
};

} // namespace udlink::tool::sweep
