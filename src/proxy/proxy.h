/* Implements a PostgreSQL protocol proxy on a loopback port. Each client connection is a
 * ProxyConnection with a dedicated backend, and forwards a batch only when the caller sends it.
 *
 * The proxy owns its connections and has no thread: the caller polls the sockets from
 * proxy_add_poll_fds() and calls proxy_handle_io(), which also returns errors that occurred in
 * callbacks. */
#pragma once

#include "pg/connection.h"
#include "proxy/message_batch.h"
#include "sql/sql_references.h"

typedef struct {
    /* Opens a server connection. `settings` alternates names and values of session defaults. */
    Connection *(*open_connection)(void *context, const GPtrArray *settings, GError **error);
    /* Returns another connection to the same database that is idle whenever the proxy runs, or
     * nullptr. */
    Connection *(*get_control_connection)(void *context);
    /* Returns the text to send for `sql`, which the proxy frees. Rejects `sql` by returning nullptr
     * with `error` set. */
    char *(*rewrite_sql)(void *context, const char *sql, GError **error);
    void *context;
} ProxyHooks;

typedef struct Proxy Proxy;
typedef struct ProxyConnection ProxyConnection;

[[nodiscard]] Proxy *proxy_open(const ProxyHooks *hooks, GError **error);
void proxy_close(Proxy *proxy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proxy, proxy_close)

/* Returns a socket that listens on a free loopback port and sets `*port`, or returns -1 with
 * `error` set. */
[[nodiscard]] int open_loopback_listener(int *port, GError **error);

int proxy_get_port(const Proxy *proxy);
const char *proxy_get_password(const Proxy *proxy);

/* The counters since proxy_open(). */
typedef struct {
    unsigned login_count, batch_count;
    /* Why a connection was last rejected, or nullptr. */
    const char *last_rejection_reason;
} ProxyStats;

const ProxyStats *proxy_get_stats(const Proxy *proxy);

/* Sets whether the backend of a closed connection may be reset and reused for a new connection. */
void proxy_set_backend_reuse(Proxy *proxy, bool can_reuse);

void proxy_add_poll_fds(Proxy *proxy, GArray *sockets);
/* Performs all reads, writes and logins that are possible without waiting for a client. */
[[nodiscard]] bool proxy_handle_io(Proxy *proxy, GError **error);

/* Returns the ProxyConnection objects, oldest first. proxy_connection_finish_batch() and
 * proxy_connection_close() can remove an element. */
const GPtrArray *proxy_get_connections(const Proxy *proxy);

/* A batch that the client has sent and whose reply is outstanding. */
typedef struct {
    MessageBatchKind kind;
    char *sql; /* the SQL with parameter values substituted */
    SqlSummary summary;
    /* True if the batch commits an implicit transaction that earlier batches began. */
    bool ends_pipeline;
    bool is_autocommit;
} PendingBatch;

/* Returns the SQL that has the effect of `pending`, borrowed. The result differs from
 * `pending->sql` only when a connection that `may_hold_locks` (advisory locks) terminates. */
const char *pending_batch_get_effective_sql(const PendingBatch *pending, bool may_hold_locks);

typedef bool PendingBatchHandler(void *context, const PendingBatch *pending, GError **error);

/* Forwards every pending batch, after passing it to `handler` unless `handler` is nullptr. Sets
 * `*is_busy` to true if a reply is still outstanding. */
[[nodiscard]] bool proxy_forward_pending_batches(Proxy *proxy, PendingBatchHandler *handler,
                                                 void *context, bool *is_busy, GError **error);

/* Releases the pause lock of every backend, so that paused backends resume. */
[[nodiscard]] bool proxy_release_pause_locks(Proxy *proxy, GError **error);
/* Closes the server connections, and only those client connections that are in a statement or
 * transaction. Each other client gets a new backend on demand, with its settings and prepared
 * statements restored. */
void proxy_detach_backends(Proxy *proxy);
/* Closes all client connections, and waits until their backends have released all locks. */
[[nodiscard]] bool proxy_close_connections(Proxy *proxy, GError **error);

/* Returns an id that is unique among the connections of one proxy. */
unsigned proxy_connection_get_id(const ProxyConnection *proxy_connection);
/* Returns the next complete batch, borrowed, or nullptr if there is none or the batch is already
 * executing. */
const PendingBatch *proxy_connection_get_pending_batch(ProxyConnection *proxy_connection);
/* Returns the connection on which connection_send_session_sql() forwards the pending batch, or
 * nullptr while no backend is attached. */
Connection *proxy_connection_get_backend(const ProxyConnection *proxy_connection);
/* Returns the backend connection, after attaching one and restoring the session state if necessary.
 */
[[nodiscard]] Connection *proxy_connection_attach_backend(ProxyConnection *proxy_connection,
                                                          GError **error);
/* Returns borrowed SQL that reproduces the connection's settings in another session. */
const char *proxy_connection_get_settings_sql(ProxyConnection *proxy_connection);
/* Returns true if the pending or executing batch is a BATCH_TERMINATE. */
bool proxy_connection_is_terminating(const ProxyConnection *proxy_connection);
/* Releases the rest of the reply to the client, or frees `proxy_connection` after a
 * BATCH_TERMINATE. Call when the reply is complete. */
[[nodiscard]] bool proxy_connection_finish_batch(ProxyConnection *proxy_connection, GError **error);
[[nodiscard]] bool proxy_connection_close(ProxyConnection *proxy_connection, GError **error);
/* Returns the number of notifications that the server has sent on `proxy_connection`. */
unsigned proxy_connection_count_notifications(const ProxyConnection *proxy_connection);
