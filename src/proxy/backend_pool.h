/* Attaches backends to proxy connections, pools the released ones, and records the session settings
 * that a replacement backend needs. Private to src/proxy. */
#pragma once

#include "proxy/proxy_internal.h"

/* Attaches a pooled or new backend to `proxy_connection`. Unlike proxy_connection_attach_backend(),
 * does not restore settings or prepared statements. */
[[nodiscard]] bool backend_pool_acquire(ProxyConnection *proxy_connection, GError **error);
/* Closes and frees `upstream` without waiting for its backend to exit. */
void backend_pool_discard(const Proxy *proxy, UpstreamConnection *upstream);
/* Resets and pools the backend of `proxy_connection`, or terminates that backend. Returns after the
 * backend has released all locks. */
[[nodiscard]] bool backend_pool_release(ProxyConnection *proxy_connection, GError **error);
/* Records the session settings that the pending batch has changed, committed or rolled back. Call
 * after each batch has finished. */
void proxy_connection_record_settings(ProxyConnection *proxy_connection);
