#include "proxy/forwarding.h"

#include "proxy/frontend.h"
#include "sql/statement.h"

/* The name of the prepared statement and the portal that run pgweave's own SQL. */
static const char INTERNAL_STATEMENT_NAME[] = "pgweave";

static void start_exchange(ProxyConnection *proxy_connection, bool is_for_client) {
    rows_unref(proxy_connection->exchange.rows);
    proxy_connection->exchange = (ProtocolExchange){.is_for_client = is_for_client};
}

static void send_sync_or_flush(ProxyConnection *proxy_connection, bool sends_sync) {
    wire_message_append(proxy_connection->upstream->output, sends_sync ? 'S' : 'H', "");
    proxy_connection->exchange.expects_ready_for_query = sends_sync;
    proxy_connection->needs_sync = true;
    upstream_write_output(proxy_connection->upstream);
}

static void send_simple_query(ProxyConnection *proxy_connection, const char *sql) {
    wire_message_append(proxy_connection->upstream->output, 'Q', "s", sql);
    proxy_connection->exchange.expects_ready_for_query = true;
    upstream_write_output(proxy_connection->upstream);
}

/* Appends the messages that execute `sql`. The previous portal and statement are closed first,
 * because an error would make the server skip trailing Close messages. */
static void append_extended_query(ProxyConnection *proxy_connection, const char *sql) {
    constexpr int MESSAGE_COUNT = 6;
    GString *out = proxy_connection->upstream->output;
    wire_message_append(out, 'C', "1s", 'P', INTERNAL_STATEMENT_NAME);
    wire_message_append(out, 'C', "1s", 'S', INTERNAL_STATEMENT_NAME);
    wire_message_append(out, 'P', "ss2", INTERNAL_STATEMENT_NAME, sql, 0);
    wire_message_append(out, 'B', "ss222", INTERNAL_STATEMENT_NAME, INTERNAL_STATEMENT_NAME, 0, 0,
                        0);
    wire_message_append(out, 'D', "1s", 'P', INTERNAL_STATEMENT_NAME);
    wire_message_append(out, 'E', "s4", INTERNAL_STATEMENT_NAME, 0);
    proxy_connection->exchange.pending_ack_count += MESSAGE_COUNT;
}

/* Uses the extended protocol when a simple query would commit the client's pipeline or destroy its
 * unnamed statement or portal. */
void forward_internal_sql(void *data, const char *sql) {
    ProxyConnection *proxy_connection = data;
    start_exchange(proxy_connection, false);
    if (!proxy_connection->needs_sync &&
        !g_hash_table_contains(proxy_connection->statement_cache.statements, "") &&
        !g_hash_table_contains(proxy_connection->statement_cache.portals, "")) {
        send_simple_query(proxy_connection, sql);
        return;
    }
    EACH_STATEMENT (statement, sql) {
        g_autofree char *text = statement_copy_text(&statement);
        append_extended_query(proxy_connection, text);
    }
    if (!proxy_connection->exchange.pending_ack_count)
        append_extended_query(proxy_connection, "");
    send_sync_or_flush(proxy_connection, !proxy_connection->needs_sync);
}

void forward_sync(void *proxy_connection) {
    send_sync_or_flush(proxy_connection, true);
}

/* Returns the text to send for `sql`, or nullptr if the hook rejects `sql`, in which case nothing
 * may be sent. */
[[nodiscard]] static char *rewrite_sql(ProxyConnection *proxy_connection, const char *sql) {
    Proxy *proxy = proxy_connection->proxy;
    GError *error = nullptr;
    char *text = proxy->hooks.rewrite_sql(proxy->hooks.context, sql, &error);
    if (!text) {
        proxy_defer_error(proxy, error);
        proxy_connection->upstream->connection->rejection_reason = proxy->deferred_error->message;
    }
    return text;
}

static void forward_query(ProxyConnection *proxy_connection, const char *sql, SendMode mode) {
    g_autofree char *text = rewrite_sql(proxy_connection, sql);
    if (!text)
        return;
    g_hash_table_remove(proxy_connection->statement_cache.statements, "");
    g_hash_table_remove(proxy_connection->statement_cache.portals, "");
    if (mode == SEND_HOLDING_COMMIT) {
        proxy_connection->exchange.is_protocol_converted = true;
        proxy_connection->upstream->connection->commit_state = COMMIT_HELD;
        append_extended_query(proxy_connection, text);
        send_sync_or_flush(proxy_connection, false);
        return;
    }
    g_autofree char *query = g_strconcat(mode == SEND_AFTER_BEGIN ? "BEGIN;" : "", text, nullptr);
    proxy_connection->exchange.has_injected_begin = mode == SEND_AFTER_BEGIN;
    send_simple_query(proxy_connection, query);
}

[[nodiscard]] static bool append_parse_message(ProxyConnection *proxy_connection,
                                               const PreparedStatement *prepared) {
    g_autofree char *text = rewrite_sql(proxy_connection, prepared->sql);
    if (text)
        wire_message_append_parse(proxy_connection->upstream->output, prepared->name, text,
                                  prepared->parameter_types);
    return text != nullptr;
}

static void forward_messages(ProxyConnection *proxy_connection, SendMode mode) {
    const MessageBatch *batch = &proxy_connection->batch;
    WireMessage message;
    for (size_t offset = 0; offset < batch->size; offset += wire_message_get_size(&message)) {
        /* message_batch_parse() has already validated these frames. */
        (void)wire_message_parse_frame(proxy_connection->input, offset, &message);
        statement_cache_handle_close(&proxy_connection->statement_cache, &message);
        if (message.type == 'P' && !append_parse_message(proxy_connection, batch->statement))
            return;
        if (!strchr("PSH", message.type))
            wire_message_append_copy(proxy_connection->upstream->output, &message);
    }
    const bool holds_commit = mode == SEND_HOLDING_COMMIT && batch->kind == BATCH_EXECUTE &&
                              batch->expects_ready_for_query;
    proxy_connection->upstream->connection->commit_state =
        holds_commit ? COMMIT_HELD : COMMIT_AUTOMATIC;
    proxy_connection->exchange.pending_ack_count = batch->expected_ack_count;
    send_sync_or_flush(proxy_connection, batch->expects_ready_for_query && !holds_commit &&
                                             batch->kind != BATCH_FUNCTION_CALL);
    /* The server sends ReadyForQuery after a FunctionCall without a Sync. */
    proxy_connection->exchange.expects_ready_for_query |= batch->kind == BATCH_FUNCTION_CALL;
}

void forward_pending_batch(void *data, const char *sql, SendMode mode) {
    ProxyConnection *proxy_connection = data;
    const bool is_first_part = !proxy_connection->is_executing;
    proxy_connection->is_executing = true;
    start_exchange(proxy_connection, true);
    if (proxy_connection->batch.kind == BATCH_TERMINATE) {
        frontend_close_socket(proxy_connection);
        send_simple_query(proxy_connection, sql);
    } else if (proxy_connection->batch.kind == BATCH_QUERY) {
        forward_query(proxy_connection, sql, mode);
    } else {
        forward_messages(proxy_connection, mode);
    }
    if (is_first_part)
        g_string_erase(proxy_connection->input, 0, (gssize)proxy_connection->batch.size);
    proxy_connection->batch.size = 0;
}

void forward_copy_data(ProxyConnection *proxy_connection) {
    ProtocolExchange *exchange = &proxy_connection->exchange;
    GString *out = proxy_connection->upstream->output;
    WireMessage message;
    FrameStatus frame_status = FRAME_COMPLETE;
    size_t offset = 0;
    for (; exchange->is_copy_in &&
           (frame_status = wire_message_parse_frame(proxy_connection->input, offset, &message)) ==
               FRAME_COMPLETE &&
           message.type && strchr("dcfSH", message.type);
         offset += wire_message_get_size(&message)) {
        if (message.type != 'S' && message.type != 'H')
            wire_message_append_copy(out, &message);
        exchange->is_copy_in = message.type != 'c' && message.type != 'f';
    }
    g_string_erase(proxy_connection->input, 0, (gssize)offset);
    if (exchange->is_copy_in &&
        (frame_status != FRAME_PARTIAL || proxy_connection->client_socket < 0)) {
        wire_message_append(out, 'f', "s", "the client did not end its data");
        exchange->is_copy_in = false;
    }
    if (!exchange->is_copy_in)
        wire_message_append(out, 'H', "");
    upstream_write_output(proxy_connection->upstream);
}

void forward_prepared_statement(ProxyConnection *proxy_connection,
                                const PreparedStatement *prepared) {
    Connection *connection = proxy_connection->upstream->connection;
    start_exchange(proxy_connection, false);
    g_clear_pointer(&connection->reply, g_ptr_array_unref);
    connection->reply = reply_new();
    connection->is_busy = true;
    if (append_parse_message(proxy_connection, prepared))
        send_sync_or_flush(proxy_connection, true);
}
