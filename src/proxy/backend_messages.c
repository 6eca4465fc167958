#include "proxy/backend_messages.h"

#include "proxy/forwarding.h"
#include "proxy/frontend.h"
#include "proxy/value_decoding.h"

/* These limits bound the rows that are decoded and retained for timelines and digests. The client
 * receives every row regardless. */
constexpr int MAX_DECODED_ROW_COUNT = 20;
constexpr int MAX_RETAINED_BYTE_COUNT = 1024 * 1024;

static Connection *get_backend_connection(const ProxyConnection *proxy_connection) {
    return proxy_connection->upstream->connection;
}

static void add_result(const ProxyConnection *proxy_connection, StatementResult *result) {
    Connection *connection = get_backend_connection(proxy_connection);
    if (connection->is_busy && !reply_get_error(connection->reply))
        g_ptr_array_add(connection->reply, result);
    else
        statement_result_free(result);
}

static void add_command_result(ProxyConnection *proxy_connection, const char *tag) {
    StatementResult *result = g_new0(StatementResult, 1);
    result->tag = g_strdup(tag);
    result->rows = g_steal_pointer(&proxy_connection->exchange.rows);
    add_result(proxy_connection, result);
}

static void end_exchange(ProxyConnection *proxy_connection) {
    Connection *connection = get_backend_connection(proxy_connection);
    if (connection->is_busy && !connection->reply->len && connection->commit_state != COMMIT_SENT)
        add_command_result(proxy_connection, proxy_connection->batch.kind == BATCH_SYNC &&
                                                     proxy_connection->is_executing
                                                 ? proxy_connection->pending_batch.sql
                                                 : "");
    connection->commit_state =
        connection->commit_state == COMMIT_HELD ? COMMIT_HELD : COMMIT_AUTOMATIC;
    connection->is_busy = proxy_connection->exchange.is_copy_in = false;
}

/* Derives the transaction status from the completed statement, because a pipeline has no
 * ReadyForQuery between statements. */
static void update_transaction_state(ProxyConnection *proxy_connection) {
    const SqlSummary *summary = &proxy_connection->pending_batch.summary;
    if (summary->statement_count &&
        (summary->first_kind == STATEMENT_BEGIN || summary->first_kind == STATEMENT_ROLLBACK_TO ||
         summary->is_chained))
        proxy_connection->transaction_block_state = TRANSACTION_OPEN;
    else if (statement_is_transaction_end(summary->first_kind))
        proxy_connection->transaction_block_state = TRANSACTION_IDLE;
    proxy_connection->is_in_implicit_transaction =
        proxy_connection->transaction_block_state == TRANSACTION_IDLE &&
        !statement_is_transaction_end(summary->first_kind);
}

static bool is_client_prepared_statement(const ProxyConnection *proxy_connection) {
    return proxy_connection->exchange.is_for_client &&
           !proxy_connection->exchange.is_protocol_converted &&
           proxy_connection->batch.kind != BATCH_QUERY && proxy_connection->batch.statement;
}

static void handle_row_description(ProxyConnection *proxy_connection, const WireMessage *message) {
    rows_unref(proxy_connection->exchange.rows);
    proxy_connection->exchange.rows = decode_row_description(message);
    if (!is_client_prepared_statement(proxy_connection))
        return;
    rows_unref(proxy_connection->batch.statement->columns);
    proxy_connection->batch.statement->columns = g_steal_pointer(&proxy_connection->exchange.rows);
}

/* Loads the columns from the prepared statement, because a client need not send Describe before
 * each Execute. */
static void load_cached_columns(ProxyConnection *proxy_connection) {
    if (!proxy_connection->exchange.rows && is_client_prepared_statement(proxy_connection) &&
        proxy_connection->batch.statement->columns)
        proxy_connection->exchange.rows =
            rows_new_with_columns(proxy_connection->batch.statement->columns);
}

static void handle_data_row(ProxyConnection *proxy_connection, const WireMessage *message) {
    ProtocolExchange *exchange = &proxy_connection->exchange;
    const Portal *portal = exchange->is_for_client ? proxy_connection->batch.portal : nullptr;
    load_cached_columns(proxy_connection);
    exchange->row_byte_count += wire_message_get_size(message);
    if (exchange->rows && exchange->row_byte_count <= MAX_RETAINED_BYTE_COUNT)
        decode_data_row(message, portal ? portal->result_formats : nullptr,
                        exchange->rows->row_count < MAX_DECODED_ROW_COUNT
                            ? proxy_get_control_connection(proxy_connection->proxy)
                            : nullptr,
                        exchange->rows);
}

/* Returns true if `message` must be forwarded to the client. */
static bool handle_command_complete(ProxyConnection *proxy_connection, const WireMessage *message) {
    if (proxy_connection->exchange.has_injected_begin) {
        proxy_connection->exchange.has_injected_begin = false;
        add_command_result(proxy_connection, "BEGIN");
        return false;
    }
    WireReader reader = wire_message_create_reader(message);
    const char *tag = message->type == 's' ? "SELECT" : wire_reader_read_string(&reader);
    load_cached_columns(proxy_connection);
    add_command_result(proxy_connection, tag);
    if (!proxy_connection->exchange.is_for_client)
        return false;
    update_transaction_state(proxy_connection);
    if (g_str_equal(tag, "DISCARD ALL") || g_str_equal(tag, "DEALLOCATE ALL"))
        g_hash_table_remove_all(proxy_connection->statement_cache.statements);
    return true;
}

/* After an error in the extended protocol, the server discards messages until a Sync. The proxy
 * sends Sync immediately, so that the server accepts pgweave's own SQL, and discards the client's
 * messages itself. */
static void handle_error_response(ProxyConnection *proxy_connection, const WireMessage *message) {
    ProtocolExchange *exchange = &proxy_connection->exchange;
    Connection *connection = get_backend_connection(proxy_connection);
    StatementResult *failure =
        result_new_from_error_fields(wire_message_get_error_field, message, "");
    failure->is_timeout &= !proxy_connection->is_cancelled;
    add_result(proxy_connection, failure);
    exchange->is_copy_in = false;
    proxy_connection->has_failed |= proxy_connection->is_executing;
    if (!connection->is_busy || exchange->expects_ready_for_query)
        return;
    proxy_connection->is_discarding_until_sync =
        exchange->is_for_client && !proxy_connection->batch.expects_ready_for_query;
    connection->commit_state = COMMIT_AUTOMATIC;
    forward_sync(proxy_connection);
}

static void handle_ready_for_query(ProxyConnection *proxy_connection, const WireMessage *message) {
    WireReader reader = wire_message_create_reader(message);
    const uint32_t state = wire_reader_read_integer(&reader, 1);
    proxy_connection->transaction_block_state = state == 'T'   ? TRANSACTION_OPEN
                                                : state == 'E' ? TRANSACTION_FAILED
                                                               : TRANSACTION_IDLE;
    proxy_connection->is_in_implicit_transaction = proxy_connection->needs_sync = false;
    if (proxy_connection->transaction_block_state == TRANSACTION_IDLE)
        g_hash_table_remove_all(proxy_connection->statement_cache.portals);
    end_exchange(proxy_connection);
}

static void handle_parameter_status(const ProxyConnection *proxy_connection,
                                    const WireMessage *message) {
    WireReader reader = wire_message_create_reader(message);
    char *name = g_strdup(wire_reader_read_string(&reader));
    g_hash_table_insert(proxy_connection->upstream->parameters, name,
                        g_strdup(wire_reader_read_string(&reader)));
}

/* Returns true if `message` must be forwarded to the client. */
static bool dispatch_message(ProxyConnection *proxy_connection, const WireMessage *message) {
    ProtocolExchange *exchange = &proxy_connection->exchange;
    const bool is_client_visible =
        exchange->is_for_client || !get_backend_connection(proxy_connection)->is_busy;
    switch (message->type) {
    case 'A': proxy_connection->notification_count++; return true;
    case 'S': handle_parameter_status(proxy_connection, message); return true;
    case 'N':
        return !connection_enqueue_report(get_backend_connection(proxy_connection),
                                          wire_message_get_error_field, message) &&
               is_client_visible;
    case 'E':
        /* pgweave itself sends the COMMIT that ends a multi-statement query, but the client must
         * receive its error. */
        handle_error_response(proxy_connection, message);
        return is_client_visible || proxy_connection->is_executing;
    case 'Z': handle_ready_for_query(proxy_connection, message); return false;
    case 'C':
    case 'I':
    case 's': return handle_command_complete(proxy_connection, message);
    case '1':
    case '2':
    case '3':
    case 'n':
        if (is_client_prepared_statement(proxy_connection))
            statement_cache_handle_ack(&proxy_connection->statement_cache, &proxy_connection->batch,
                                       message->type);
        return exchange->is_for_client && !exchange->is_protocol_converted;
    case 't':
        if (is_client_prepared_statement(proxy_connection))
            decode_parameter_description(message,
                                         proxy_connection->batch.statement->parameter_types);
        break;
    case 'T': handle_row_description(proxy_connection, message); break;
    case 'D': handle_data_row(proxy_connection, message); break;
    case 'G': exchange->is_copy_in = true; break;
    default: break;
    }
    return exchange->is_for_client;
}

void backend_process_messages(ProxyConnection *proxy_connection) {
    UpstreamConnection *upstream = proxy_connection->upstream;
    ProtocolExchange *exchange = &proxy_connection->exchange;
    WireMessage message;
    FrameStatus frame_status;
    size_t offset = 0;
    for (; (frame_status = wire_message_parse_frame(upstream->input, offset, &message)) ==
           FRAME_COMPLETE;
         offset += wire_message_get_size(&message)) {
        if (dispatch_message(proxy_connection, &message))
            wire_message_append_copy(proxy_connection->output, &message);
        const bool is_ack = message.type && strchr("123nTCIs", message.type);
        if (is_ack && !exchange->expects_ready_for_query && --exchange->pending_ack_count == 0)
            end_exchange(proxy_connection);
    }
    g_string_erase(upstream->input, 0, (gssize)offset);
    upstream->is_lost |= frame_status == FRAME_INVALID;
    if (!upstream->is_lost)
        return;
    add_result(proxy_connection,
               statement_result_new_error("08006", "the connection to the server was lost"));
    proxy_connection->transaction_block_state = TRANSACTION_IDLE;
    proxy_connection->is_in_implicit_transaction = false;
    upstream->connection->commit_state = COMMIT_AUTOMATIC;
    end_exchange(proxy_connection);
    socket_write_output(proxy_connection->client_socket, proxy_connection->output);
    g_string_truncate(proxy_connection->input, 0);
    frontend_close_socket(proxy_connection);
}
