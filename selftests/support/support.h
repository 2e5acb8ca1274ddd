/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the guest tests share. A helper that returns no error ends the test, with
 * a message, when it cannot do its job.
 */
#ifndef SUPPORT_SUPPORT_H
#define SUPPORT_SUPPORT_H

#include "check.h"
#include "endpoint.h"
#include "fabric.h"
#include "mad.h"
#include "peer.h"
#include "process.h"
#include "raw.h"
#include "sysfs.h"

#endif
