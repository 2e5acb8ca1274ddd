// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstddef>
#include <cstdio>

namespace udlink::fabric {

// What libfabric calls the module's errno.
[[nodiscard]] int fabric_error(int code);

// What the errno of a native completion means. The text is static.
[[nodiscard]] const char *error_text(int code);

// fi_cq_strerror() and fi_eq_strerror().
template <class Queue>
const char *describe_error(Queue *, int code, const void *, char *text, size_t size)
{
    if (!text || !size)
        return error_text(code);
    std::snprintf(text, size, "%s", error_text(code));
    return text;
}

} // namespace udlink::fabric
