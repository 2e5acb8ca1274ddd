// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which M_Key to send.
#pragma once

#include "sweep/survey.hpp"

namespace udlink::tool::sweep {

struct MKeys {
    std::map<Guid, uint64_t> of_port;
    std::optional<uint64_t> common; // of the ports that are not named
    // By a port's GUID and number, the GUID of the port that it is cabled to.
    std::map<std::pair<Guid, uint8_t>, Guid> neighbours;

    [[nodiscard]] bool empty() const { return of_port.empty() && !common; }
    // Each key once: the common one, and then by how many ports have it.
    [[nodiscard]] std::vector<uint64_t> by_likelihood() const;
    // Nothing if the port is not named and there is no common key.
    [[nodiscard]] std::optional<uint64_t> key_of(Guid port) const;
    // Adds the neighbours that are not yet known.
    void learn_neighbours(const Survey &survey);
};

} // namespace udlink::tool::sweep
