// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The C++ interface at work: counts the nodes, then names the next port to come up.
#include <cstdio>

#include <infiniband/umad_sa.h>

#include <udlink_sa.hpp>

int main()
try {
    udlink::SubnetAdministrator sa;
    udlink::Subscription arrivals(UDLINK_SA_PORT_IN_SERVICE);

    sa.set_timeout(std::chrono::seconds(20), 1);
    std::printf("%zu nodes\n", sa.table(UMAD_SA_ATTR_NODE_REC).size());
    std::fflush(stdout);
    while (const auto event = arrivals.wait()) {
        if (event->type == UDLINK_SA_PORT_IN_SERVICE) {
            std::printf("LID %u is up\n", sa.path(event->gid).addr.lid);
            return 0;
        }
    }
    return 1;
} catch (const udlink::Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
