/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The scenarios of the message service. */
#ifndef INJECT_MESSAGES_H
#define INJECT_MESSAGES_H

void prepare_messages(void);
void prepare_local(void);
void exchange_messages(void);
void access_window(void);
void send_and_close(void);

void prepare_channel(void);
void open_channel(void);

#endif
