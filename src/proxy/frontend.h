/* Manages the client side of a proxy connection: its socket, its buffers and its pending batch. No
 * function blocks on the client. Private to src/proxy. */
#pragma once

#include "proxy/proxy_internal.h"

/* Returns a new connection that owns `socket`. */
ProxyConnection *proxy_connection_new(Proxy *proxy, int socket);
void proxy_connection_free(void *proxy_connection);

void frontend_read_input(ProxyConnection *proxy_connection);
void frontend_write_output(ProxyConnection *proxy_connection);
bool frontend_has_flushable_output(const ProxyConnection *proxy_connection);
bool frontend_has_buffer_space(const ProxyConnection *proxy_connection);
void frontend_close_socket(ProxyConnection *proxy_connection);
#define PROTOCOL_VIOLATION_MESSAGE "it sent bytes that are not PostgreSQL's protocol"
/* Sends a FATAL error and closes the client's socket. `reason` must have static storage duration.
 */
void frontend_reject_connection(ProxyConnection *proxy_connection, const char *sqlstate,
                                const char *reason);
/* Frees the pending batch, and resets the flags that describe its execution. */
void frontend_clear_pending_batch(ProxyConnection *proxy_connection);
