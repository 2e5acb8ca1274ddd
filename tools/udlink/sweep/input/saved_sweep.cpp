// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "saved_sweep.hpp"

#include "encoding.hpp"
#include "names.hpp"
#include "sweep/print/formats.hpp"
#include "text.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <charconv>

namespace udlink::tool::sweep {
namespace {

using Json = nlohmann::json;

// A subnet with every LID in use has a third as many.
constexpr size_t most_ports = 1 << 20;

[[noreturn]] void refuse(std::string_view key, std::string_view expected)
{
    throw std::runtime_error(fmt::format("\"{}\" is not {}", key, expected));
}

// Null if there is no such member. The readers below take null for an empty value.
const Json &member(const Json &object, const char *key)
{
    static const Json none;
    const auto found = object.find(key);

    return found == object.end() ? none : *found;
}

uint64_t whole_number(const Json &value, std::string_view key, uint64_t most)
{
    if (value.is_null())
        return 0;
    if (value.is_number_unsigned() && value.get<uint64_t>() <= most)
        return value.get<uint64_t>();
    // Some programs save every number with a fraction.
    if (const double real = value.is_number_float() ? value.get<double>() : -1;
        real >= 0 && real < 0x1p64 && uint64_t(real) <= most && real == double(uint64_t(real)))
        return uint64_t(real);
    refuse(key, fmt::format("a whole number up to {}", most));
}

template <typename Number>
Number number(const Json &object, const char *key, Number most = std::numeric_limits<Number>::max())
{
    return whole_number(member(object, key), key, most);
}

// Not negative, and small enough for a clock.
double real_number(const Json &value, std::string_view key)
{
    const double real = value.is_number() ? value.get<double>() : value.is_null() ? 0 : -1;

    if (!(real >= 0 && real < 0x1p33))
        refuse(key, "a number in range");
    return real;
}

std::string_view raw_text(const Json &value)
{
    return value.is_string() ? value.get_ref<const std::string &>() : std::string_view();
}

std::string text(const Json &object, const char *key)
{
    return printable(raw_text(member(object, key)));
}

bool flag(const Json &object, const char *key)
{
    return member(object, key) == true;
}

Guid guid(const Json &object, const char *key)
{
    return parse_guid(raw_text(member(object, key))).value_or(0);
}

template <typename Enum>
std::optional<Enum> named(const Json &object, const char *key, Enum first, Enum last)
{
    for (unsigned value = unsigned(first); value <= unsigned(last); ++value)
        if (name_of(Enum(value)) == raw_text(member(object, key)))
            return Enum(value);
    return std::nullopt;
}

std::vector<uint8_t> hex_bytes(const Json &object, const char *key, size_t most)
{
    const std::string_view digits = raw_text(member(object, key));
    std::vector<uint8_t> bytes(digits.size() / 2);

    if (digits.size() % 2 || bytes.size() > most)
        refuse(key, "a table of the right length");
    for (size_t i = 0; i < bytes.size(); ++i)
        if (const char *start = &digits[2 * i];
            std::from_chars(start, start + 2, bytes[i], 16).ptr != start + 2)
            refuse(key, "hexadecimal");
    return bytes;
}

Rate read_rate(const Json &json)
{
    return Rate::of(number<uint8_t>(json, "width"), raw_text(member(json, "speed")));
}

Place read_place(const Json &json)
{
    return {{guid(json, "guid"), number<uint8_t>(json, "port", no_port - 1)}, text(json, "name")};
}

NamedLink read_ends(const Json &json)
{
    NamedLink link{read_place(member(json, "a")), read_place(member(json, "b"))};

    if (!link.a.node || !link.a.port || !link.b.node || !link.b.port)
        throw std::runtime_error(
            "it needs ends a and b, each with a guid and a port from 1 to 254");
    if (link.b < link.a)
        std::swap(link.a, link.b);
    return link;
}

void read_counters(const Json &json, Port &port)
{
    const Json &values = member(json, "counters");
    const Json &saturated = member(json, "saturated");
    const Json &recent = member(json, "recent");

    for (size_t i = 0; i < counter_count; ++i) {
        const char *name = mad_field_name(counter_kinds[i].wide);
        const Json &value = member(values, name);

        port.counters.present[i] = !value.is_null();
        port.counters.values[i] = whole_number(value, name, UINT64_MAX);
        for (const Json &item : saturated)
            if (raw_text(item) == name)
                port.counters.saturated[i] = true;
        if (const Json &errors = member(recent, name); errors.is_number())
            port.recent[i] = errors.get<double>();
    }
}

void read_port(const Json &json, Node &node)
{
    const uint8_t index = number(json, "port", node.port_count);
    const auto state = named(json, "state", PortState::down, PortState::active);
    const auto physical = named(json, "physical_state", PhysicalState::sleep, PhysicalState::test);
    Port &port = node.ports[index];

    node.ports[node.end_port(index)].guid = guid(json, "guid");
    if (state || physical || json.contains("lmc"))
        port.info = {.lid = number<Lid>(json, "lid"),
                     .lmc = number<uint8_t>(json, "lmc", 7),
                     .state = state.value_or(PortState()),
                     .physical = physical.value_or(PhysicalState()),
                     .virtual_lanes =
                         std::max<uint8_t>(number<uint8_t>(json, "virtual_lanes", 15), 1),
                     .active = read_rate(member(json, "active")),
                     .supported = read_rate(member(json, "supported"))};
    if (json.contains("manager"))
        port.manager = named(json, "manager", ManagerState::inactive, ManagerState::master)
                           .value_or(ManagerState::silent);
    port.loss = {number<unsigned>(member(json, "probes"), "sent"),
                 number<unsigned>(member(json, "probes"), "lost")};
    port.accepted = flag(json, "accepted");
    read_counters(json, port);
}

void read_routes(const Json &json, Node &node)
{
    node.forwarding = hex_bytes(json, "forwarding", last_unicast_lid + 1);
    node.adaptive = flag(json, "adaptive");
    for (const Json &item : member(json, "sl_to_vl")) {
        SlToVl &lanes = node.sl_to_vl[{number<uint8_t>(item, "in"), number<uint8_t>(item, "out")}];

        std::ranges::copy(hex_bytes(item, "lanes", lanes.size()), lanes.begin());
    }
}

class Reader {
public:
    [[nodiscard]] Survey read(std::string_view file);

private:
    struct SavedLink {
        NamedLink ends;
        Rate possible;
        std::string subnet;
    };

    [[nodiscard]] Json parse(std::string_view file);
    void take_item(const std::string &array, const Json &json);
    void add_node(const Json &json);
    void resize(Node &node, uint8_t port_count);
    Port &port_for(Subnet &subnet, const Place &place);
    void add_link(const SavedLink &link);
    void add_failure(Subnet &subnet, const Json &json, bool silent);
    void read_subnet(Subnet &subnet, const Json &json);
    void read_only_subnet(const Json &document);

    std::map<std::string, Subnet> subnets_;
    std::vector<SavedLink> links_;
    std::map<std::string, size_t> items_;
    size_t ports_ = 0;
};

// Nodes and links are taken as they come, since their tree would be ten times the survey's size.
Json Reader::parse(std::string_view file)
{
    std::string array;

    try {
        return Json::parse(
            file,
            [&](int depth, Json::parse_event_t event, Json &json) {
                if (depth == 1 && event == Json::parse_event_t::key)
                    array = raw_text(json);
                if (depth != 2 || (array != "nodes" && array != "links") ||
                    (event != Json::parse_event_t::object_end &&
                     event != Json::parse_event_t::value))
                    return true;
                take_item(array, json);
                return false;
            },
            true, true);
    } catch (const Json::exception &error) {
        const std::string_view what = error.what();

        // The library's message starts with its own error number, in brackets.
        throw std::runtime_error("it is not the output of one sweep with --format json:" +
                                 printable(what.substr(what.find(']') + 1, 200)));
    }
}

void Reader::take_item(const std::string &array, const Json &json)
{
    const size_t index = items_[array]++;

    try {
        if (array == "nodes")
            add_node(json);
        else
            links_.push_back(
                {read_ends(json), read_rate(member(json, "possible")), text(json, "subnet")});
    } catch (const std::runtime_error &error) {
        throw std::runtime_error(fmt::format("{}[{}]: {}", array, index, error.what()));
    }
}

void Reader::resize(Node &node, uint8_t port_count)
{
    ports_ += port_count + 1 - node.ports.size();
    if (ports_ > most_ports)
        throw std::runtime_error(fmt::format("it has over {} ports", most_ports));
    node.port_count = port_count;
    node.ports.resize(port_count + 1);
}

void Reader::add_node(const Json &json)
{
    const auto [entry, added] =
        subnets_[text(json, "subnet")].nodes.try_emplace(guid(json, "guid"));
    Node &node = entry->second;

    if (!added || !entry->first)
        refuse("guid", "a GUID of its own");
    node.guid = entry->first;
    node.system_guid = guid(json, "system_guid");
    node.type =
        named(json, "type", NodeType::adapter, NodeType::router).value_or(NodeType::adapter);
    node.device_id = number<uint16_t>(json, "device_id");
    node.vendor_id = number<uint32_t>(json, "vendor_id");
    node.name = text(json, "name");
    node.description = text(json, "description");
    resize(node, number<uint8_t>(json, "port_count", no_port - 1));
    for (const Json &port : member(json, "ports"))
        read_port(port, node);
    if (node.is_switch())
        read_routes(json, node);
}

// A file may name a node in its links alone.
Port &Reader::port_for(Subnet &subnet, const Place &place)
{
    Node &node = subnet.nodes[place.node];

    if (node.ports.empty()) {
        node.guid = place.node;
        node.name = node.description = place.name;
    }
    if (place.port >= node.ports.size())
        resize(node, place.port);
    return node.ports[place.port];
}

void Reader::add_link(const SavedLink &link)
{
    const auto &[a, b] = link.ends;

    for (const auto &[near, far] : {std::tie(a, b), std::tie(b, a)}) {
        Port &port = port_for(subnets_[link.subnet], near);

        if (port.peer.value_or(far) != far)
            throw std::runtime_error(fmt::format("{} has two links", place_text(near)));
        port.peer = far;
        // A port is saved with its best rate alone, which the far end may lack.
        if (port.info) {
            port.info->supported.widths |= link.possible.widths;
            port.info->supported.speeds |= link.possible.speeds;
        }
    }
}

void Reader::add_failure(Subnet &subnet, const Json &json, bool silent)
{
    const Place at = read_place(member(json, "at"));

    port_for(subnet, at);
    subnet.failures.emplace(
        at, Failure{flag(json, "beyond"), silent, flag(json, "by_lid"), text(json, "detail")});
}

void Reader::read_subnet(Subnet &subnet, const Json &json)
{
    const Place local = read_place(member(json, "local"));

    subnet.local = local;
    subnet.obstacle = text(json, "obstacle");
    if (!local.node && !subnet.nodes.empty())
        subnet.local = {subnet.nodes.begin()->first, 0};
    else if (subnet.obstacle.empty() || !subnet.nodes.empty())
        port_for(subnet, local);

    subnet.accepted = flag(json, "accepted");
    subnet.managers_asked = flag(json, "managers_asked");
    subnet.administrator_silent = flag(json, "administrator_silent");
    subnet.queries = number<uint64_t>(member(json, "summary"), "queries");
    subnet.duration = Seconds(
        real_number(member(member(json, "summary"), "duration_seconds"), "duration_seconds"));
    for (const Json &item : member(json, "other_names"))
        subnet.other_names.push_back(printable(raw_text(item)));
    for (const Json &item : member(json, "unread"))
        subnet.unread.push_back(printable(raw_text(item)));
    for (const Json &item : member(json, "lost"))
        subnet.lost.push_back(read_ends(item));
    for (const Json &item : member(json, "failures"))
        add_failure(subnet, item, flag(item, "silent"));
    for (const Json &item : member(json, "service_levels")) {
        if (!item.is_array() || item.size() != 3)
            refuse("service_levels", "a list of two LIDs and a level each");
        subnet.service_levels[{whole_number(item[0], "lid", UINT16_MAX),
                               whole_number(item[1], "lid", UINT16_MAX)}] =
            whole_number(item[2], "service level", 15);
    }
}

// Release 0.1.0 saved one subnet, with no name, and its failures only as problems.
void Reader::read_only_subnet(const Json &document)
{
    Subnet &subnet = subnets_[""];

    read_subnet(subnet, document);
    for (const Json &item : member(document, "problems"))
        if (const std::string kind = text(item, "kind"); kind == "silent" || kind == "faulty")
            add_failure(subnet, item, kind == "silent");
}

std::chrono::system_clock::time_point read_time(const Json &document)
{
    Seconds since_epoch(real_number(member(document, "timestamp"), "timestamp"));

    if (std::tm parts{}; !document.contains("timestamp") &&
                         strptime(text(document, "time").c_str(), "%FT%TZ", &parts))
        since_epoch = Seconds(real_number(timegm(&parts), "time"));
    return std::chrono::system_clock::time_point(
        std::chrono::round<std::chrono::milliseconds>(since_epoch));
}

Survey Reader::read(std::string_view file)
{
    const Json document = parse(file);
    const Json &version = member(document, "schema_version");

    if (!version.is_number() || !member(document, "links").is_array())
        throw std::runtime_error("it lacks the number schema_version or the array links, which "
                                 "--format json writes");
    if (version != schema_version)
        throw std::runtime_error(fmt::format("its schema_version is {}, and this udlink reads {}",
                                             version.dump(), schema_version));

    std::map<std::string, const Json *> described;
    for (const SavedLink &link : links_)
        add_link(link);
    for (const Json &item : member(document, "subnets")) {
        described[text(item, "name")] = &item;
        subnets_[text(item, "name")];
    }
    if (subnets_.empty() || (subnets_.contains("") && !described.contains("")))
        read_only_subnet(document);

    Survey survey{read_time(document), {}};
    for (auto &[name, subnet] : subnets_) {
        if (described.contains(name) || !name.empty())
            read_subnet(subnet, described.contains(name) ? *described.at(name) : Json());
        subnet.name = name.empty()
                          ? fmt::format("{}:{}", guid_text(subnet.local.node), subnet.local.port)
                          : name;
        survey.subnets.push_back(std::move(subnet));
    }
    return survey;
}

} // namespace

Survey parse_saved_sweep(std::string_view file)
{
    // What udlink wrote is UTF-8, and may be too large to copy.
    return file.starts_with("{\"") ? Reader().read(file) : Reader().read(to_utf8(file));
}

} // namespace udlink::tool::sweep
