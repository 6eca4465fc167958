#include "proxy/frontend.h"

#include "proxy/value_decoding.h"

#include <unistd.h>

/* A reply is buffered until its batch has finished, unless the reply exceeds this size. */
constexpr int FRONTEND_BUFFER_SIZE = 256 * 1024;

static void session_setting_clear(void *data) {
    g_free(((SessionSetting *)data)->sql);
}

ProxyConnection *proxy_connection_new(Proxy *proxy, int socket) {
    ProxyConnection *proxy_connection = g_new(ProxyConnection, 1);
    *proxy_connection =
        (ProxyConnection){.proxy = proxy,
                          .id = ++proxy->accepted_count,
                          .cancel_key = g_random_int(),
                          .client_socket = socket,
                          .input = g_string_new(nullptr),
                          .output = g_string_new(nullptr),
                          .settings = g_array_new(FALSE, FALSE, sizeof(SessionSetting)),
                          .settings_sql = g_string_new(nullptr),
                          .uncommitted_settings = g_string_new(nullptr)};
    g_array_set_clear_func(proxy_connection->settings, session_setting_clear);
    statement_cache_init(&proxy_connection->statement_cache);
    return proxy_connection;
}

void proxy_connection_free(void *data) {
    ProxyConnection *proxy_connection = data;
    frontend_close_socket(proxy_connection);
    frontend_clear_pending_batch(proxy_connection);
    g_clear_pointer(&proxy_connection->upstream, upstream_free);
    g_clear_pointer(&proxy_connection->startup_settings, g_ptr_array_unref);
    rows_unref(proxy_connection->exchange.rows);
    statement_cache_clear(&proxy_connection->statement_cache);
    g_array_unref(proxy_connection->settings);
    g_string_free(proxy_connection->settings_sql, TRUE);
    g_string_free(proxy_connection->uncommitted_settings, TRUE);
    g_string_free(proxy_connection->input, TRUE);
    g_string_free(proxy_connection->output, TRUE);
    g_free(proxy_connection);
}

void frontend_close_socket(ProxyConnection *proxy_connection) {
    if (proxy_connection->client_socket >= 0)
        close(proxy_connection->client_socket);
    proxy_connection->client_socket = -1;
}

void frontend_reject_connection(ProxyConnection *proxy_connection, const char *sqlstate,
                                const char *reason) {
    proxy_connection->proxy->stats.last_rejection_reason = reason;
    wire_message_append_fatal_error(proxy_connection->output, sqlstate, reason);
    socket_write_output(proxy_connection->client_socket, proxy_connection->output);
    g_string_truncate(proxy_connection->input, 0);
    frontend_close_socket(proxy_connection);
}

void frontend_read_input(ProxyConnection *proxy_connection) {
    if (!socket_read_input(proxy_connection->client_socket, proxy_connection->input))
        frontend_close_socket(proxy_connection);
}

bool frontend_has_flushable_output(const ProxyConnection *proxy_connection) {
    return proxy_connection->output->len &&
           (!proxy_connection->is_executing || proxy_connection->exchange.is_copy_in ||
            proxy_connection->output->len > FRONTEND_BUFFER_SIZE);
}

bool frontend_has_buffer_space(const ProxyConnection *proxy_connection) {
    if (proxy_connection->exchange.is_copy_in)
        return proxy_connection->upstream->output->len < FRONTEND_BUFFER_SIZE;
    return !proxy_connection->has_pending_batch ||
           proxy_connection->input->len < proxy_connection->batch.size + FRONTEND_BUFFER_SIZE;
}

/* A failed write discards the output but leaves the socket open, because input that the client sent
 * before disconnecting must still be read. */
void frontend_write_output(ProxyConnection *proxy_connection) {
    if (frontend_has_flushable_output(proxy_connection) &&
        (proxy_connection->client_socket < 0 ||
         !socket_write_output(proxy_connection->client_socket, proxy_connection->output)))
        g_string_truncate(proxy_connection->output, 0);
}

void frontend_clear_pending_batch(ProxyConnection *proxy_connection) {
    message_batch_clear(&proxy_connection->batch);
    g_clear_pointer(&proxy_connection->pending_batch.sql, g_free);
    proxy_connection->has_pending_batch = proxy_connection->is_executing =
        proxy_connection->is_cancelled = proxy_connection->has_failed = false;
}

static FrameStatus discard_messages_until_sync(ProxyConnection *proxy_connection) {
    WireMessage message;
    size_t discarded_size = 0;
    FrameStatus frame_status = FRAME_COMPLETE;
    while (proxy_connection->is_discarding_until_sync &&
           (frame_status = wire_message_parse_frame(proxy_connection->input, discarded_size,
                                                    &message)) == FRAME_COMPLETE) {
        proxy_connection->is_discarding_until_sync = message.type != 'S' && message.type != 'X';
        discarded_size +=
            proxy_connection->is_discarding_until_sync ? wire_message_get_size(&message) : 0;
    }
    g_string_erase(proxy_connection->input, 0, (gssize)discarded_size);
    return frame_status;
}

static FrameStatus read_message_batch(ProxyConnection *proxy_connection) {
    MessageBatch *batch = &proxy_connection->batch;
    FrameStatus frame_status = discard_messages_until_sync(proxy_connection);
    while (frame_status == FRAME_COMPLETE &&
           (frame_status = message_batch_parse(proxy_connection->input,
                                               &proxy_connection->statement_cache, batch)) ==
               FRAME_COMPLETE &&
           batch->kind == BATCH_SYNC && !batch->expects_ready_for_query &&
           !batch->expected_ack_count)
        g_string_erase(proxy_connection->input, 0, (gssize)batch->size);
    return frame_status;
}

/* Closing a connection rolls back its transaction and releases its advisory locks. A
 * BATCH_TERMINATE is scheduled, shown and saved as the SQL that has the same effect. */
static const char *get_termination_sql(bool may_hold_locks) {
    return may_hold_locks ? "ROLLBACK; SELECT pg_advisory_unlock_all()" : "ROLLBACK";
}

const char *pending_batch_get_effective_sql(const PendingBatch *pending, bool may_hold_locks) {
    return pending->kind == BATCH_TERMINATE ? get_termination_sql(may_hold_locks) : pending->sql;
}

static char *format_batch_sql(const ProxyConnection *proxy_connection) {
    const MessageBatch *batch = &proxy_connection->batch;
    if (batch->portal)
        return portal_render_sql(batch->portal,
                                 proxy_get_control_connection(proxy_connection->proxy));
    if (batch->statement)
        return g_strdup(batch->statement->sql);
    return g_strdup(batch->kind == BATCH_TERMINATE ? get_termination_sql(false)
                    : batch->expects_ready_for_query && proxy_connection->is_in_implicit_transaction
                        ? "COMMIT"
                        : "");
}

const PendingBatch *proxy_connection_get_pending_batch(ProxyConnection *proxy_connection) {
    if (proxy_connection->has_pending_batch || proxy_connection->phase != PROXY_CONNECTION_READY)
        return proxy_connection->has_pending_batch && !proxy_connection->is_executing
                   ? &proxy_connection->pending_batch
                   : nullptr;
    const FrameStatus frame_status = read_message_batch(proxy_connection);
    if (frame_status == FRAME_INVALID)
        frontend_reject_connection(proxy_connection, "08P01", PROTOCOL_VIOLATION_MESSAGE);
    if (frame_status != FRAME_COMPLETE && proxy_connection->client_socket >= 0)
        return nullptr;
    if (frame_status != FRAME_COMPLETE)
        proxy_connection->batch = (MessageBatch){.kind = BATCH_TERMINATE};

    const MessageBatchKind kind = proxy_connection->batch.kind;
    proxy_connection->has_pending_batch = true;
    proxy_connection->proxy->stats.batch_count += kind != BATCH_TERMINATE;
    proxy_connection->pending_batch =
        (PendingBatch){.kind = kind, .sql = format_batch_sql(proxy_connection)};
    proxy_connection->pending_batch.summary =
        sql_compute_summary(proxy_connection->pending_batch.sql);
    proxy_connection->pending_batch.is_autocommit =
        !proxy_connection->is_in_implicit_transaction &&
        proxy_connection->transaction_block_state == TRANSACTION_IDLE &&
        proxy_connection->batch.expects_ready_for_query &&
        proxy_connection->pending_batch.summary.statement_count == 1;
    proxy_connection->pending_batch.ends_pipeline =
        proxy_connection->is_in_implicit_transaction &&
        proxy_connection->batch.expects_ready_for_query && kind != BATCH_SYNC &&
        !sql_summary_has_kind(&proxy_connection->pending_batch.summary, STATEMENT_BEGIN) &&
        !statement_is_transaction_end(proxy_connection->pending_batch.summary.first_kind);
    return &proxy_connection->pending_batch;
}

unsigned proxy_connection_get_id(const ProxyConnection *proxy_connection) {
    return proxy_connection->id;
}

unsigned proxy_connection_count_notifications(const ProxyConnection *proxy_connection) {
    return proxy_connection->notification_count;
}

Connection *proxy_connection_get_backend(const ProxyConnection *proxy_connection) {
    return proxy_connection->upstream ? proxy_connection->upstream->connection : nullptr;
}

bool proxy_connection_is_terminating(const ProxyConnection *proxy_connection) {
    return proxy_connection->has_pending_batch && proxy_connection->batch.kind == BATCH_TERMINATE;
}
