// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "error_text.hpp"

#include <cerrno>

#include <rdma/fi_errno.h>

namespace udlink::fabric {

int fabric_error(int code)
{
    return code == ENOKEY || code == ERANGE ? FI_EACCES : code;
}

const char *error_text(int code)
{
    switch (code) {
    case EMSGSIZE:
        return "The message is longer than the receive's buffer";
    case ENOMSG:
        return "No matching message has arrived";
    case ECANCELED:
        return "The operation was cancelled";
    case ECONNRESET:
        return "The peer's endpoint is gone, or messages from it were lost";
    case ETIMEDOUT:
        return "The peer's node stayed silent past FI_UDLINK_PEER_TIMEOUT_MS";
    case EPROTONOSUPPORT:
        return "The peer speaks another version of udlink's protocol";
    case EFAULT:
        return "The buffer is not accessible host memory";
    case ECONNABORTED:
        return "The peer's buffer is not accessible memory";
    case ENOKEY:
        return "The target has no region with that key";
    case ERANGE:
        return "The access reaches outside the target's region";
    case EACCES:
        return "The target's region does not allow that access";
    case ENODEV:
        return "The RDMA device was removed";
    default:
        return fi_strerror(code);
    }
}

} // namespace udlink::fabric
