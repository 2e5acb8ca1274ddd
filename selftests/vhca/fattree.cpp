// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Writes an ibsim topology: a non-blocking fat tree of two levels, or three if it must.
#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr const char *usage =
    "usage: vhca-fattree [--radix PORTS] [--link RATE] HOSTS\n"
    "  --radix PORTS  of each switch: an even number from 4 to 254 (default 36)\n"
    "  --link RATE    width and speed of every link, such as 4xHDR (default 4xQDR)\n";
constexpr size_t unicast_lids = 0xbfff;

size_t divide_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

class FatTree {
public:
    FatTree(size_t hosts, size_t radix) : radix_(radix), half_(radix / 2)
    {
        if (hosts > radix * half_ * half_)
            throw std::invalid_argument("that many hosts need a larger --radix");

        const Group ends = add("host", hosts);
        const Group leaves = add("leaf", divide_up(hosts, half_));
        for (size_t i = 0; i < hosts; ++i)
            link(ends[i], leaves[i / half_]);
        if (leaves.size() <= radix)
            crown(leaves, "spine");
        else
            add_pods(leaves);
        if (nodes_.size() > unicast_lids)
            throw std::invalid_argument("a subnet has no LIDs for that many nodes");
    }

    /// Uses ibnetdiscover's format, in which ibsim reads a link's rate from the comment.
    void print(const std::string &rate) const
    {
        for (const Node &node : nodes_) {
            const bool host = node.name.starts_with("host");

            std::printf("%s %zu \"%s\"\n", host ? "Ca" : "Switch", host ? 1 : radix_,
                        node.name.c_str());
            for (size_t port = 1; const End &far : node.links)
                std::printf("[%zu] \"%s\"[%zu] #%s \"\" lid 0 %s\n", port++,
                            nodes_[far.node].name.c_str(), far.port, host ? " lid 0 lmc 0" : "",
                            rate.c_str());
            std::putchar('\n');
        }
    }

private:
    struct End {
        size_t node;
        size_t port;
    };
    struct Node {
        std::string name;
        std::vector<End> links;
    };
    using Group = std::vector<size_t>;

    /// Nodes of a kind are numbered on from one call to the next.
    Group add(const std::string &kind, size_t count)
    {
        Group group;

        if (kind != kind_)
            next_number_ = 0;
        kind_ = kind;
        while (group.size() < count) {
            group.push_back(nodes_.size());
            nodes_.push_back({kind + std::to_string(next_number_++), {}});
        }
        return group;
    }

    void link(size_t a, size_t b)
    {
        nodes_[a].links.push_back({b, nodes_[b].links.size() + 1});
        nodes_[b].links.push_back({a, nodes_[a].links.size()});
    }

    /// Spreads the uplinks of a group over as few top switches as can take them.
    void crown(const Group &group, const std::string &kind)
    {
        const Group tops = add(kind, divide_up(half_, radix_ / group.size()));

        for (const size_t node : group)
            for (size_t uplink = 0; uplink < half_; ++uplink)
                link(node, tops[uplink % tops.size()]);
    }

    /// In a pod each leaf reaches each spine. The nth spines of all pods share their cores.
    void add_pods(const Group &leaves)
    {
        const size_t pods = divide_up(leaves.size(), half_);
        std::vector<Group> planes;

        while (planes.size() < half_)
            planes.push_back(add("spine", pods));
        for (size_t i = 0; i < leaves.size(); ++i)
            for (const Group &plane : planes)
                link(leaves[i], plane[i / half_]);
        for (const Group &plane : planes)
            crown(plane, "core");
    }

    size_t radix_;
    size_t half_;
    std::vector<Node> nodes_;
    std::string kind_;
    size_t next_number_ = 0;
};

size_t parse_count(std::string_view text)
{
    size_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);

    if (error != std::errc() || end != text.end() || value == 0 || value > unicast_lids)
        throw std::invalid_argument("bad number: " + std::string(text));
    return value;
}

void run(int argc, char **argv)
{
    static const option options[] = {
        {"radix", required_argument, nullptr, 'r'}, {"link", required_argument, nullptr, 'l'}, {}};
    std::string rate = "4xQDR";
    size_t radix = 36;

    for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        if (option == 'r')
            radix = parse_count(optarg);
        else if (option == 'l')
            rate = optarg;
        else
            throw std::invalid_argument("bad option");
    }
    if (optind != argc - 1)
        throw std::invalid_argument("give the number of hosts");
    if (radix < 4 || radix > 254 || radix % 2)
        throw std::invalid_argument("bad --radix");
    FatTree(parse_count(argv[optind]), radix).print(rate);
}

} // namespace

int main(int argc, char **argv)
{
    try {
        run(argc, argv);
    } catch (const std::invalid_argument &error) {
        std::fprintf(stderr, "vhca-fattree: %s\n%s", error.what(), usage);
        return 2;
    }
    return std::fflush(stdout) || std::ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
