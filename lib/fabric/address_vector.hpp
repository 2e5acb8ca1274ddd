// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "domain.hpp"
#include "provider.hpp"

namespace udlink::fabric {

// An fi_addr_t is an index, for maps as for tables. Any thread may call.
class AddressVector : public Object<fid_av> {
public:
    // Hears of each change, with the mutex held.
    class Observer {
    public:
        virtual void inserted(fi_addr_t index) = 0;
        // `twin` is another index with the same address, or FI_ADDR_NOTAVAIL.
        virtual void removed(fi_addr_t index, fi_addr_t twin) = 0;

    protected:
        ~Observer() = default;
    };

    AddressVector(Domain &domain, fi_av_attr &attr, void *context);

    static bool is_one(const ::fid *handle);
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

    int insert(const void *addresses, size_t count, fi_addr_t *indices, uint64_t flags,
               void *context);
    int insert_text(const char *node, const char *service, fi_addr_t *index, uint64_t flags,
                    void *context);
    int remove(fi_addr_t *indices, size_t count, uint64_t flags);
    int lookup(fi_addr_t index, void *address, size_t *size);

    // Guards what follows, and the observers' own state.
    std::mutex mutex;
    std::set<Observer *> observers;
    // Null where the index is vacant.
    [[nodiscard]] const Address *address_at(fi_addr_t index) const;
    // FI_ADDR_NOTAVAIL if the address is not there.
    [[nodiscard]] fi_addr_t find(const Address &address) const;

private:
    struct Order {
        bool operator()(const Address &a, const Address &b) const
        {
            return std::memcmp(&a, &b, sizeof(a)) < 0;
        }
    };
    using Indices = std::multimap<Address, fi_addr_t, Order>;

    fi_addr_t add(const Address &address);
    void erase(fi_addr_t index);

    Use<Domain> domain_;
    Indices indices_;
    std::vector<Indices::iterator> entries_; // indices_.end() where vacant
    std::set<fi_addr_t> vacant_;
};

// Copies as much of the address as fits, and sets size to its whole length.
void copy_address(const Address &address, void *buffer, size_t &size);

} // namespace udlink::fabric
