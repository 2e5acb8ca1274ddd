// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One binary serves every libfabric from 1.17 on, whichever headers it was built with. So it
// uses the structures and symbols of 1.17, and spells out what later headers drop or deprecate.
#pragma once

#include <cstddef>
#include <cstring>

#include <rdma/fi_domain.h>

// Later versions of these two would keep the provider from loading under an older library.
asm(".symver fi_dupinfo, fi_dupinfo@FABRIC_1.3");
asm(".symver fi_freeinfo, fi_freeinfo@FABRIC_1.3");

namespace udlink::fabric {

inline constexpr uint32_t provider_specific = 1U << 31; // FI_PROV_SPECIFIC
inline constexpr int mr_basic = 1;                      // FI_MR_BASIC
inline constexpr int mr_scalable = 2;                   // FI_MR_SCALABLE

// How much of a structure every version has.
template <class Struct>
inline constexpr size_t common_size = sizeof(Struct);
template <>
inline constexpr size_t common_size<fi_domain_attr> = offsetof(fi_domain_attr, tclass) +
                                                      sizeof(uint32_t);
template <>
inline constexpr size_t common_size<fi_ops_av> = offsetof(fi_ops_av, av_set) + sizeof(void (*)());
template <>
inline constexpr size_t common_size<fi_cq_err_entry> = offsetof(fi_cq_err_entry, err_data_size) +
                                                       sizeof(size_t);

// From API 1.20 on, an error entry ends with src_addr.
inline void set_error_source(fi_cq_err_entry *entry, uint32_t api_version, fi_addr_t source)
{
    if (api_version >= FI_VERSION(1, 20))
        std::memcpy(reinterpret_cast<char *>(entry) + common_size<fi_cq_err_entry>, &source,
                    sizeof(source));
}

} // namespace udlink::fabric
