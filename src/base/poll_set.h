/* A set of sockets or pipes to poll, stored as a GArray of struct pollfd that the caller owns. */
#pragma once

#include "base/base.h"

#include <poll.h>

GArray *poll_set_new(void);
void poll_set_add_socket(GArray *sockets, int socket, bool polls_read, bool polls_write);
/* Returns true if a socket becomes ready within `timeout_us`, which is capped at
 * INTERRUPT_POLL_INTERVAL_US. */
bool poll_set_wait_until_ready(GArray *sockets, int64_t timeout_us);
/* Returns true if the last poll_set_wait_until_ready() reported an event for `socket`. */
bool poll_set_is_socket_ready(const GArray *sockets, int socket);
