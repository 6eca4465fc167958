#include "proxy/proxy.h"

#include "base/poll_set.h"
#include "instrument/pause_lock.h"
#include "proxy/backend_messages.h"
#include "proxy/backend_pool.h"
#include "proxy/forwarding.h"
#include "proxy/frontend.h"
#include "proxy/handshake.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <unistd.h>

/* The proxy stops reading from a backend while this many bytes are buffered for its client. */
constexpr int MAX_UNREAD_BYTE_COUNT = 16 * 1024 * 1024;
constexpr int MAX_PROXY_CONNECTION_COUNT = 200;
constexpr int MAX_POOLED_BACKEND_COUNT = 4;

void proxy_add_poll_fds(Proxy *proxy, GArray *sockets) {
    poll_set_add_socket(sockets, proxy->listen_socket, true, false);
    EACH (const ProxyConnection, proxy_connection, proxy->connections) {
        const UpstreamConnection *upstream = proxy_connection->upstream;
        poll_set_add_socket(sockets, proxy_connection->client_socket,
                            frontend_has_buffer_space(proxy_connection),
                            frontend_has_flushable_output(proxy_connection));
        if (upstream && !upstream->is_lost)
            poll_set_add_socket(sockets, connection_get_socket(upstream->connection),
                                proxy_connection->output->len < MAX_UNREAD_BYTE_COUNT,
                                upstream->output->len > 0);
    }
}

static void accept_client(Proxy *proxy) {
    const int socket = accept4(proxy->listen_socket, nullptr, nullptr, SOCK_CLOEXEC), enabled = 1;
    if (socket < 0)
        return;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    ProxyConnection *proxy_connection = proxy_connection_new(proxy, socket);
    g_ptr_array_add(proxy->connections, proxy_connection);
    if (proxy->connections->len > MAX_PROXY_CONNECTION_COUNT)
        frontend_reject_connection(proxy_connection, "53300",
                                   "it opened more connections than the limit of 200");
}

static void handle_connection_io(ProxyConnection *proxy_connection, const GArray *sockets) {
    if (proxy_connection->client_socket >= 0 &&
        poll_set_is_socket_ready(sockets, proxy_connection->client_socket) &&
        frontend_has_buffer_space(proxy_connection))
        frontend_read_input(proxy_connection);
    handshake_process_input(proxy_connection);
    UpstreamConnection *upstream = proxy_connection->upstream;
    if (upstream &&
        poll_set_is_socket_ready(sockets, connection_get_socket(upstream->connection))) {
        upstream_write_output(upstream);
        upstream_read_input(upstream);
    }
    if (upstream)
        backend_process_messages(proxy_connection);
    if (proxy_connection->exchange.is_copy_in)
        forward_copy_data(proxy_connection);
    frontend_write_output(proxy_connection);
}

static void handle_io(Proxy *proxy) {
    g_autoptr(GArray) sockets = poll_set_new();
    proxy_add_poll_fds(proxy, sockets);
    poll_set_wait_until_ready(sockets, 0);
    for (guint i = 0; i < proxy->connections->len; i++) {
        ProxyConnection *proxy_connection = proxy->connections->pdata[i];
        handle_connection_io(proxy_connection, sockets);
        if (proxy_connection->client_socket < 0 &&
            proxy_connection->phase != PROXY_CONNECTION_READY)
            g_ptr_array_remove_index(proxy->connections, i--);
    }
    if (poll_set_is_socket_ready(sockets, proxy->listen_socket))
        accept_client(proxy);
}

[[nodiscard]] static bool check_deferred_error(const Proxy *proxy, GError **error) {
    if (proxy->deferred_error)
        g_propagate_error(error, g_error_copy(proxy->deferred_error));
    return !proxy->deferred_error;
}

bool proxy_handle_io(Proxy *proxy, GError **error) {
    handle_io(proxy);
    return check_deferred_error(proxy, error);
}

/* Adds the sockets of the whole proxy, because a cancel request arrives on another connection. */
static void add_transport_poll_fds(void *proxy_connection, GArray *sockets) {
    proxy_add_poll_fds(((ProxyConnection *)proxy_connection)->proxy, sockets);
}

static void handle_transport_io(void *proxy_connection) {
    handle_io(((ProxyConnection *)proxy_connection)->proxy);
}

static TransactionStatus get_transaction_state(const void *data) {
    const ProxyConnection *proxy_connection = data;
    return proxy_connection->is_in_implicit_transaction ? TRANSACTION_OPEN
                                                        : proxy_connection->transaction_block_state;
}

static bool is_backend_lost(const void *proxy_connection) {
    return ((const ProxyConnection *)proxy_connection)->upstream->is_lost;
}

static const ConnectionTransport PROXY_TRANSPORT = {
    forward_internal_sql, forward_pending_batch, forward_sync,   add_transport_poll_fds,
    handle_transport_io,  get_transaction_state, is_backend_lost};

int open_loopback_listener(int *port, GError **error) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, length) == 0 &&
        listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, (struct sockaddr *)&address, &length) == 0) {
        *port = ntohs(address.sin_port);
        return listener;
    }
    error_set(error, ERROR_SERVER, "cannot listen on a loopback port: %s", g_strerror(errno));
    if (listener >= 0)
        close(listener);
    return -1;
}

Proxy *proxy_open(const ProxyHooks *hooks, GError **error) {
    uint64_t secret[2];
    int port;
    if (getrandom(secret, sizeof secret, 0) != sizeof secret) {
        error_set(error, ERROR_SERVER, "cannot generate a password: %s", g_strerror(errno));
        return nullptr;
    }
    const int listener = open_loopback_listener(&port, error);
    if (listener < 0)
        return nullptr;
    Proxy *proxy = g_new(Proxy, 1);
    *proxy = (Proxy){.hooks = *hooks,
                     .transport = &PROXY_TRANSPORT,
                     .listen_socket = listener,
                     .port = port,
                     .password = g_strdup_printf("%016" PRIx64 "%016" PRIx64, secret[0], secret[1]),
                     .connections = g_ptr_array_new_with_free_func(proxy_connection_free),
                     .idle_backends = g_ptr_array_new()};
    return proxy;
}

static void trim_idle_backends(Proxy *proxy, guint max_count) {
    while (proxy->idle_backends->len > max_count)
        backend_pool_discard(proxy, g_ptr_array_steal_index(proxy->idle_backends, 0));
}

void proxy_detach_backends(Proxy *proxy) {
    trim_idle_backends(proxy, 0);
    EACH (ProxyConnection, proxy_connection, proxy->connections) {
        if (proxy_connection->is_executing ||
            get_transaction_state(proxy_connection) != TRANSACTION_IDLE)
            frontend_close_socket(proxy_connection);
        proxy_connection->exchange.is_copy_in = false;
        if (proxy_connection->upstream)
            backend_pool_discard(proxy, g_steal_pointer(&proxy_connection->upstream));
    }
}

void proxy_close(Proxy *proxy) {
    proxy_detach_backends(proxy);
    close(proxy->listen_socket);
    g_ptr_array_unref(proxy->connections);
    g_ptr_array_unref(proxy->idle_backends);
    g_clear_error(&proxy->deferred_error);
    g_free(proxy->password);
    g_free(proxy);
}

int proxy_get_port(const Proxy *proxy) {
    return proxy->port;
}

const char *proxy_get_password(const Proxy *proxy) {
    return proxy->password;
}

const ProxyStats *proxy_get_stats(const Proxy *proxy) {
    return &proxy->stats;
}

const GPtrArray *proxy_get_connections(const Proxy *proxy) {
    return proxy->connections;
}

void proxy_set_backend_reuse(Proxy *proxy, bool can_reuse) {
    proxy->can_reuse_backends = can_reuse;
    trim_idle_backends(proxy, can_reuse ? MAX_POOLED_BACKEND_COUNT : 0);
}

bool proxy_connection_close(ProxyConnection *proxy_connection, GError **error) {
    Proxy *proxy = proxy_connection->proxy;
    frontend_close_socket(proxy_connection);
    const bool is_released = backend_pool_release(proxy_connection, error);
    g_ptr_array_remove(proxy->connections, proxy_connection);
    trim_idle_backends(proxy, MAX_POOLED_BACKEND_COUNT);
    return is_released;
}

bool proxy_connection_finish_batch(ProxyConnection *proxy_connection, GError **error) {
    if (proxy_connection->batch.kind == BATCH_TERMINATE)
        return proxy_connection_close(proxy_connection, error);
    if (proxy_connection->batch.expects_ready_for_query)
        wire_message_append(proxy_connection->output, 'Z', "1",
                            proxy_connection->transaction_block_state == TRANSACTION_OPEN ? 'T'
                            : proxy_connection->transaction_block_state == TRANSACTION_FAILED
                                ? 'E'
                                : 'I');
    proxy_connection_record_settings(proxy_connection);
    frontend_clear_pending_batch(proxy_connection);
    frontend_write_output(proxy_connection);
    return true;
}

/* Forwards or finishes one batch. Sets `*has_advanced` to true on progress, in which case
 * `proxy_connection` may have been freed. */
[[nodiscard]] static bool advance_connection(ProxyConnection *proxy_connection,
                                             PendingBatchHandler *handler, void *context,
                                             bool *has_advanced, GError **error) {
    Connection *connection = proxy_connection_get_backend(proxy_connection);
    const PendingBatch *pending = proxy_connection_get_pending_batch(proxy_connection);
    *has_advanced =
        pending || (proxy_connection->is_executing && (!connection || !connection->is_busy));
    if (!*has_advanced)
        return true;
    if (pending ? pending->kind == BATCH_TERMINATE : !connection)
        return proxy_connection_close(proxy_connection, error);
    if (pending) {
        if ((handler && !handler(context, pending, error)) ||
            !(connection = proxy_connection_attach_backend(proxy_connection, error)))
            return false;
        connection_send_session_sql(connection, pending->sql, SEND_PLAIN);
        return true;
    }
    g_queue_clear_full(&connection->reports, (GDestroyNotify)pause_report_free);
    if (connection->commit_state != COMMIT_HELD)
        return proxy_connection_finish_batch(proxy_connection, error);
    connection_send_commit(connection);
    return true;
}

bool proxy_forward_pending_batches(Proxy *proxy, PendingBatchHandler *handler, void *context,
                                   bool *is_busy, GError **error) {
    *is_busy = false;
    for (guint i = 0; i < proxy->connections->len;) {
        bool has_advanced;
        if (!advance_connection(proxy->connections->pdata[i], handler, context, &has_advanced,
                                error) ||
            !check_deferred_error(proxy, error))
            return false;
        if (!has_advanced)
            *is_busy |= ((const ProxyConnection *)proxy->connections->pdata[i++])->is_executing;
    }
    return true;
}

[[nodiscard]] static bool release_pause_lock(const Proxy *proxy, const UpstreamConnection *upstream,
                                             GError **error) {
    bool has_stale_lock;
    return !upstream ||
           pause_lock_set_mode(upstream->connection, proxy_get_control_connection(proxy),
                               PAUSE_LOCK_DISABLED, false, &has_stale_lock, error);
}

bool proxy_release_pause_locks(Proxy *proxy, GError **error) {
    trim_idle_backends(proxy, 0);
    EACH (const ProxyConnection, proxy_connection, proxy->connections)
        if (!release_pause_lock(proxy, proxy_connection->upstream, error))
            return false;
    return true;
}

bool proxy_close_connections(Proxy *proxy, GError **error) {
    while (proxy->connections->len)
        if (!proxy_connection_close(proxy->connections->pdata[0], error))
            return false;
    return true;
}
