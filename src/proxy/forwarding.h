/* Sends a proxy connection's messages to the server without blocking. A failure appears in the
 * reply or as the proxy's deferred error. Private to src/proxy. */
#pragma once

#include "proxy/proxy_internal.h"

/* These three functions are ConnectionTransport methods; `proxy_connection` is a ProxyConnection.
 */
void forward_internal_sql(void *proxy_connection, const char *sql);
void forward_pending_batch(void *proxy_connection, const char *sql, SendMode mode);
void forward_sync(void *proxy_connection);

/* Forwards the buffered CopyData messages of a COPY FROM STDIN. */
void forward_copy_data(ProxyConnection *proxy_connection);
/* Sends a Parse message for `prepared` to a newly attached backend. The caller waits for the
 * reply. */
void forward_prepared_statement(ProxyConnection *proxy_connection,
                                const PreparedStatement *prepared);
