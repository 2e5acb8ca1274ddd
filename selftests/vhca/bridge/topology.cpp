// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "topology.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace vhca {
namespace {

constexpr auto speed_names = std::to_array<std::string_view>(
    {"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"});
constexpr unsigned most_ports = 254;
constexpr unsigned last_unicast_lid = 0xbfff;
/// ibsim's client protocol has no room for more.
constexpr size_t longest_name = 31;

struct BadLine : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// What is left of a line.
struct Cursor {
    std::string_view rest;

    bool skip(std::string_view word)
    {
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r"), rest.size()));
        if (!rest.starts_with(word))
            return false;
        rest.remove_prefix(word.size());
        return true;
    }

    void expect(std::string_view word)
    {
        if (!skip(word))
            throw BadLine("expected " + std::string(word) + " at: " + std::string(rest));
    }

    bool at_end() { return skip("") && rest.empty(); }

    uint64_t number(const char *what, uint64_t most = UINT64_MAX, int base = 10)
    {
        uint64_t value = 0;

        base = skip("0x") ? 16 : base;
        const auto [end, error] = std::from_chars(rest.begin(), rest.end(), value, base);
        if (error != std::errc() || value > most)
            throw BadLine(std::string("bad ") + what);
        rest = {end, rest.end()};
        return value;
    }

    /// A description may hold quotes, so it ends at the line's last.
    std::string quoted(bool to_last)
    {
        expect("\"");
        const size_t end = to_last ? rest.rfind('"') : rest.find('"');
        if (end == rest.npos)
            throw BadLine("a quote is not closed");

        std::string text(rest.substr(0, end));
        rest.remove_prefix(end + 1);
        return text;
    }

    /// "[1]", perhaps with "[ext 3]" and a port's GUID in brackets.
    std::pair<unsigned, uint64_t> port()
    {
        std::pair<unsigned, uint64_t> result;

        expect("[");
        result.first = number("port number", most_ports);
        expect("]");
        if (skip("[ext")) {
            number("external port number");
            expect("]");
        }
        if (skip("(")) {
            result.second = number("port GUID", UINT64_MAX, 16);
            expect(")");
        }
        return result;
    }

    void lids(Topology::Port &port)
    {
        port.lid = skip("lid") ? number("LID", last_unicast_lid) : 0;
        port.lmc = skip("lmc") ? number("LMC", 7) : 0;
    }

    Rate rate()
    {
        const unsigned lanes = number("link width", 12);

        expect("x");
        const std::string_view name = rest.substr(0, rest.find_first_of(" \t\r"));
        const auto *const speed = std::ranges::find(speed_names, name);
        if (!std::set{1U, 2U, 4U, 8U, 12U}.contains(lanes) || speed == speed_names.end())
            throw BadLine("unknown rate " + std::to_string(lanes) + "x" + std::string(name));
        return {lanes, Speed(speed - speed_names.begin())};
    }
};

class Parser {
public:
    explicit Parser(Topology &topology) : topology_(topology) {}

    void read(std::istream &file);

    size_t line = 0;

private:
    struct Cable {
        End near;
        std::string far_name;
        unsigned far_port;
        size_t line;
    };

    void read_line(Cursor at);
    void read_node(const std::string &kind, Cursor at);
    void read_port(Cursor at);
    void connect(const Cable &cable);
    void check(const Cable &cable);

    Topology &topology_;
    Topology::Node next_;
    /// As ibsim counts them, for nodes that the file gives none.
    std::map<std::string, uint64_t> next_guids_{
        {"Ca", 0x100000}, {"Switch", 0x200000}, {"Rt", 0x300000}};
    std::set<uint64_t> guids_;
    std::vector<Cable> cables_;
};

void Parser::read(std::istream &file)
{
    for (std::string text; std::getline(file, text);) {
        ++line;
        if (text.find('\0') != text.npos)
            throw BadLine("this is not UTF-8");
        read_line({text});
    }
    for (const auto step : {&Parser::connect, &Parser::check}) {
        for (const Cable &cable : cables_) {
            line = cable.line;
            (this->*step)(cable);
        }
    }
}

void Parser::read_line(Cursor at)
{
    const std::pair<const char *, uint64_t *> settings[] = {
        {"vendid=", &next_.vendor_id},       {"devid=", &next_.device_id},
        {"sysimgguid=", &next_.system_guid}, {"switchguid=", &next_guids_["Switch"]},
        {"caguid=", &next_guids_["Ca"]},     {"rtguid=", &next_guids_["Rt"]},
    };

    at.skip("\uFEFF");
    // The last three are the headings of ibnetdiscover --grouping.
    if (at.at_end() || at.skip("#") || at.skip("Chassis") || at.skip("Non-Chassis") ||
        at.skip("Hostname:"))
        return;
    for (const auto &[key, value] : settings) {
        if (at.skip(key)) {
            *value = at.number(key);
            return;
        }
    }
    for (const std::string_view kind : {"Switch", "Ca", "Hca", "Rt"})
        if (at.skip(kind))
            return read_node(std::string(kind == "Hca" ? "Ca" : kind), at);
    if (!at.rest.starts_with('['))
        throw BadLine("this is no line of ibnetdiscover's plain output");
    read_port(at);
}

void Parser::read_node(const std::string &kind, Cursor at)
{
    Topology::Node node = next_;

    node.kind = kind;
    node.ports.resize(at.number("number of ports", most_ports) + 1);
    node.name = at.quoted(false);
    node.guid = next_guids_[kind];
    if (at.skip("#") && Cursor(at).skip("\"")) {
        node.description = at.quoted(true);
        node.has_enhanced_port0 = at.skip("enhanced port 0");
        at.skip("base port 0");
        at.lids(node.ports[0]);
    }
    if (node.description.empty())
        node.description = node.name;

    if (node.ports.size() == 1)
        throw BadLine("a node needs a port");
    if (node.name.empty() || node.name.size() > longest_name ||
        node.name.find_first_of("#@") != std::string::npos)
        throw BadLine("ibsim takes names of 1 to 31 characters, with no # or @");
    if (!topology_.by_name.emplace(node.name, topology_.nodes.size()).second)
        throw BadLine("a second node is named " + node.name);
    if (!node.guid || !guids_.insert(node.guid).second)
        throw BadLine("its GUID is 0, or another node's");
    next_guids_[kind] += node.is_switch() ? 1 : node.ports.size();
    next_.vendor_id = next_.system_guid = 0;
    topology_.nodes.push_back(std::move(node));
}

void Parser::read_port(Cursor at)
{
    const auto [number, guid] = at.port();

    if (topology_.nodes.empty() || !number || number >= topology_.nodes.back().ports.size())
        throw BadLine("the node above has no such port");

    Topology::Node &node = topology_.nodes.back();
    Topology::Port &port = node.ports[number];
    std::string far_name = at.quoted(false);
    cables_.push_back(
        {{topology_.nodes.size() - 1, number}, std::move(far_name), at.port().first, line});
    port.guid = guid;
    if (at.at_end())
        return;

    at.expect("#");
    if (!node.is_switch())
        at.lids(port);
    if (Cursor(at).skip("\""))
        at.quoted(true);
    if (at.skip("lid"))
        at.number("LID");
    if (!at.at_end())
        port.rate = at.rate();
}

void Parser::connect(const Cable &cable)
{
    const auto far = topology_.by_name.find(cable.far_name);
    Topology::Port &port = topology_.nodes[cable.near.node].ports[cable.near.port];

    if (far == topology_.by_name.end())
        throw BadLine("no node is named " + cable.far_name);
    if (!cable.far_port || cable.far_port >= topology_.nodes[far->second].ports.size())
        throw BadLine(cable.far_name + " has no such port");
    if (port.peer)
        throw BadLine("the port has two lines");
    port.peer = {far->second, cable.far_port};
}

void Parser::check(const Cable &cable)
{
    Topology::Port &near = topology_.nodes[cable.near.node].ports[cable.near.port];
    Topology::Port &far =
        topology_.nodes[topology_.by_name.at(cable.far_name)].ports[cable.far_port];
    const Rate here = near.rate.value_or(far.rate.value_or(Rate()));
    const Rate there = far.rate.value_or(here);
    const std::pair<Speed, Speed> speeds = std::minmax(here.speed, there.speed);

    if (far.peer != cable.near)
        throw BadLine(cable.far_name + " does not have this link");
    // Only Mellanox's devices can tell FDR10 from QDR.
    if (here.lanes != there.lanes ||
        (speeds.first != speeds.second && speeds != std::pair(Speed::qdr, Speed::fdr10)))
        throw BadLine(cable.far_name + " gives this link another rate");
    near.rate = far.rate = {here.lanes, speeds.second};
}

void write_port(std::ostream &out, const Topology &topology, End end)
{
    const Topology::Port &port = topology.port(end);
    if (!port.peer || !port.rate)
        return;

    // ibsim reads a router's rate from these options alone, which have PortInfo's codes.
    const std::map<unsigned, unsigned> widths{{1, 1}, {2, 16}, {4, 3}, {8, 4}, {12, 11}};
    constexpr unsigned speeds[] = {1, 3, 7, 7, 7, 7, 7};
    constexpr unsigned extended_speeds[] = {0, 0, 0, 0, 1, 3, 7};
    const auto speed = size_t(std::min(port.rate->speed, Speed::hdr));

    out << '[' << end.port << "] \"" << topology.nodes[port.peer->node].name << "\"["
        << port.peer->port << "] w=" << widths.at(port.rate->lanes) << " s=" << speeds[speed]
        << " e=" << extended_speeds[speed] << " # lid " << port.lid << " lmc " << port.lmc
        << " \"\" lid 0 " << port.rate->lanes << 'x' << speed_names[speed] << '\n';
}

} // namespace

Topology::Topology(const std::string &path)
{
    std::ifstream file(path);
    Parser parser(*this);

    if (!file)
        throw std::runtime_error("cannot read " + path);
    try {
        parser.read(file);
    } catch (const BadLine &error) {
        throw std::runtime_error("line " + std::to_string(parser.line) +
                                 " of the topology: " + error.what());
    }
}

// An adapter has one port, and ibsim attaches a client to a node's first.
std::vector<End> Topology::first_hosts(size_t count) const
{
    std::vector<End> hosts;

    for (size_t i = 0; i < nodes.size() && hosts.size() < count; ++i)
        if (nodes[i].kind == "Ca" && nodes[i].ports[1].peer &&
            !nodes[i].description.ends_with("Aggregation Node"))
            hosts.push_back({i, 1});
    if (hosts.size() < count)
        throw std::runtime_error("the topology has " + std::to_string(hosts.size()) +
                                 " hosts that are cabled on port 1, and the adapters need " +
                                 std::to_string(count));
    return hosts;
}

std::string Topology::text() const
{
    std::ostringstream out;

    for (size_t i = 0; i < nodes.size(); ++i) {
        const Node &node = nodes[i];
        std::string description = node.description.substr(0, 64);

        std::ranges::replace(description, '"', '\'');
        out << "\nvendid=" << node.vendor_id << "\ndevid=" << node.device_id
            << "\nsysimgguid=" << node.system_guid << '\n'
            << (node.is_switch()    ? "switch"
                : node.kind == "Ca" ? "ca"
                                    : "rt")
            << "guid=" << node.guid << '\n'
            << node.kind << ' ' << node.ports.size() - 1 << " \"" << node.name << "\" # \""
            << description << "\" " << (node.has_enhanced_port0 ? "enhanced" : "base")
            << " port 0 lid " << node.ports[0].lid << " lmc " << node.ports[0].lmc << '\n';
        for (unsigned port = 1; port < node.ports.size(); ++port)
            write_port(out, *this, {i, port});
    }
    return out.str();
}

} // namespace vhca
