#include "pg/connection.h"

#include "base/interrupt.h"
#include "base/poll_set.h"
#include "sql/backend_signals.h"
#include "sql/sql_text.h"

#include <poll.h>
#include <stdlib.h>

constexpr int CONDITION_TIMEOUT_US = 60 * G_USEC_PER_SEC;

static void ignore_notice([[maybe_unused]] void *context, [[maybe_unused]] const char *text) {
}

void pause_report_free(PauseReport *report) {
    if (report)
        g_free(report->detail);
    g_free(report);
}

bool connection_enqueue_report(Connection *connection, ErrorFieldGetter *get_field,
                               const void *notice) {
    const char *point_id = get_field(notice, PG_DIAG_MESSAGE_PRIMARY),
               *detail = get_field(notice, PG_DIAG_MESSAGE_DETAIL);
    if (!point_id || g_strcmp0(get_field(notice, PG_DIAG_SQLSTATE), PAUSE_REPORT_SQLSTATE) != 0)
        return false;
    PauseReport *report = g_new(PauseReport, 1);
    *report =
        (PauseReport){(int)g_ascii_strtoll(point_id, nullptr, 10), g_strdup(detail ? detail : "")};
    g_queue_push_tail(&connection->reports, report);
    return true;
}

static const char *get_libpq_error_field(const void *libpq_result, int code) {
    return PQresultErrorField(libpq_result, code);
}

static void collect_report(void *connection, const PGresult *notice) {
    connection_enqueue_report(connection, get_libpq_error_field, notice);
}

void connection_collect_reports(Connection *connection) {
    PQsetNoticeReceiver(connection->libpq, collect_report, connection);
}

Connection *connection_new(const ConnectionParams *params, GError **error) {
    /* Later entries override the values that `conninfo` expands to, and earlier entries are
     * defaults. libpq expands the first nonempty dbname, so that entry must never be a plain
     * database name. */
    const char *const keys[] = {
        "connect_timeout",  "dbname",          "host",     "port", "user", "dbname", "options",
        "application_name", "client_encoding", "password", nullptr};
    const char *conninfo = params->conninfo && *params->conninfo
                               ? params->conninfo
                               : "fallback_application_name=pgweave";
    const char *const values[] = {g_getenv("PGCONNECT_TIMEOUT") ? nullptr : "15",
                                  conninfo,
                                  params->host,
                                  params->port,
                                  params->user,
                                  params->database,
                                  params->options,
                                  params->application_name,
                                  params->encoding,
                                  params->password,
                                  nullptr};
    g_autoptr(Connection) connection = g_new0(Connection, 1);
    connection->libpq = PQconnectdbParams(keys, values, 1);
    if (PQstatus(connection->libpq) != CONNECTION_OK) {
        g_autofree char *reason = g_strchomp(g_strdup(PQerrorMessage(connection->libpq)));
        error_set(error, ERROR_SERVER, "%s", reason);
        return nullptr;
    }
    connection->timeout_us = DEFAULT_TIMEOUT_US;
    connection->pid = PQbackendPID(connection->libpq);
    connection_set_notice_handler(connection, ignore_notice, nullptr);
    return g_steal_pointer(&connection);
}

void connection_free(Connection *connection) {
    if (!connection)
        return;
    PQfinish(connection->libpq);
    g_clear_pointer(&connection->reply, g_ptr_array_unref);
    g_clear_pointer(&connection->prepared_names, g_hash_table_unref);
    rows_unref(connection->streamed_rows);
    g_queue_clear_full(&connection->reports, (GDestroyNotify)pause_report_free);
    g_free(connection);
}

void connection_set_notice_handler(Connection *connection, NoticeHandler *handler, void *context) {
    PQsetNoticeProcessor(connection->libpq, handler, context);
}

int connection_get_socket(const Connection *connection) {
    return PQsocket(connection->libpq);
}

bool connection_is_lost(const Connection *connection) {
    return connection->transport ? connection->transport->is_lost(connection->transport_context)
                                 : PQstatus(connection->libpq) != CONNECTION_OK;
}

bool connection_check_status(const Connection *connection, GError **error) {
    if (!connection_is_lost(connection))
        return true;
    const char *reason = PQerrorMessage(connection->libpq);
    error_set(error, ERROR_SERVER, "the connection to the server was lost: %.*s",
              (int)strcspn(reason, "\n"), reason);
    return error_mark_connection_lost(error);
}

TransactionStatus connection_get_transaction_status(const Connection *connection) {
    if (connection->transport)
        return connection->transport->get_transaction_status(connection->transport_context);
    const PGTransactionStatusType status = PQtransactionStatus(connection->libpq);
    return status == PQTRANS_INTRANS   ? TRANSACTION_OPEN
           : status == PQTRANS_INERROR ? TRANSACTION_FAILED
                                       : TRANSACTION_IDLE;
}

void connection_cancel_query(const Connection *connection) {
    char error_buffer[256];
    PGcancel *cancel = PQgetCancel(connection->libpq);
    if (cancel)
        PQcancel(cancel, error_buffer, sizeof error_buffer);
    PQfreeCancel(cancel);
}

static void start_reply(Connection *connection, bool is_sent) {
    g_clear_pointer(&connection->reply, g_ptr_array_unref);
    connection->reply = reply_new();
    connection->reply_row_count = connection->reply_byte_count = 0;
    connection->is_busy = is_sent;
    if (!is_sent)
        g_ptr_array_add(connection->reply,
                        statement_result_new_error("08006", PQerrorMessage(connection->libpq)));
    else if (connection->has_reply_limits && connection->commit_state != COMMIT_SENT)
        PQsetSingleRowMode(connection->libpq);
}

static char *restrict_signal_calls(const Connection *connection, const char *sql) {
    return connection->restricts_signals ? sql_restrict_signals(sql) : nullptr;
}

void connection_send_query(Connection *connection, const char *sql) {
    g_autofree char *restricted_sql = restrict_signal_calls(connection, sql);
    start_reply(connection,
                connection->transport ||
                    PQsendQuery(connection->libpq, restricted_sql ? restricted_sql : sql));
    if (connection->transport)
        connection->transport->send_internal_sql(connection->transport_context, sql);
}

/* Sends `sql` in a pipeline, whose implicit transaction lasts until Sync without being a
 * transaction block. */
static void send_query_without_commit(Connection *connection, const char *sql) {
    PGconn *libpq = connection->libpq;
    g_autofree char *restricted_sql = restrict_signal_calls(connection, sql);
    start_reply(connection, PQenterPipelineMode(libpq) &&
                                PQsendQueryParams(libpq, restricted_sql ? restricted_sql : sql, 0,
                                                  nullptr, nullptr, nullptr, nullptr, 0));
    connection->commit_state = COMMIT_HELD;
    if (connection->is_busy && PQsendFlushRequest(libpq))
        PQflush(libpq);
}

void connection_send_session_sql(Connection *connection, const char *sql, SendMode mode) {
    if (connection->transport) {
        start_reply(connection, true);
        connection->transport->send_session_sql(connection->transport_context, sql, mode);
    } else if (mode == SEND_HOLDING_COMMIT) {
        send_query_without_commit(connection, sql);
    } else {
        g_autofree char *sql_with_begin =
            mode == SEND_AFTER_BEGIN ? g_strconcat("BEGIN;", sql, nullptr) : nullptr;
        connection_send_query(connection, sql_with_begin ? sql_with_begin : sql);
    }
}

void connection_send_commit(Connection *connection) {
    g_assert(connection->commit_state == COMMIT_HELD && !connection->is_busy);
    connection->commit_state = COMMIT_SENT;
    start_reply(connection, connection->transport || PQpipelineSync(connection->libpq));
    if (connection->transport)
        connection->transport->send_commit(connection->transport_context);
}

void connection_send_prepare(Connection *connection, const char *name, const char *sql,
                             int parameter_count, const Oid *types) {
    g_autofree char *restricted_sql = restrict_signal_calls(connection, sql);
    start_reply(connection,
                PQsendPrepare(connection->libpq, name, restricted_sql ? restricted_sql : sql,
                              parameter_count, types));
}

void connection_send_prepared(Connection *connection, const char *name, int parameter_count,
                              const char *const *values) {
    start_reply(connection, PQsendQueryPrepared(connection->libpq, name, parameter_count, values,
                                                nullptr, nullptr, 0));
}

static Rows *append_rows(Rows *rows, const PGresult *libpq_result) {
    const int column_count = PQnfields(libpq_result);
    if (!rows) {
        rows = rows_new(column_count);
        for (int column = 0; column < column_count; column++)
            rows_set_column(rows, column, PQfname(libpq_result, column),
                            PQftype(libpq_result, column));
    }
    for (int row = 0; row < PQntuples(libpq_result); row++) {
        for (int column = 0; column < column_count; column++)
            rows_add_cell(rows, PQgetisnull(libpq_result, row, column)
                                    ? nullptr
                                    : PQgetvalue(libpq_result, row, column));
        rows->row_count += column_count == 0;
    }
    return rows;
}

StatementResult *result_new_from_error_fields(ErrorFieldGetter *get_field, const void *message,
                                              const char *fallback) {
    const char *sqlstate = get_field(message, PG_DIAG_SQLSTATE),
               *text = get_field(message, PG_DIAG_MESSAGE_PRIMARY),
               *position = get_field(message, PG_DIAG_STATEMENT_POSITION);
    StatementResult *result =
        statement_result_new_error(sqlstate ? sqlstate : "08006", text ? text : fallback);
    result->severity = g_strdup(get_field(message, PG_DIAG_SEVERITY));
    result->detail = g_strdup(get_field(message, PG_DIAG_MESSAGE_DETAIL));
    result->hint = g_strdup(get_field(message, PG_DIAG_MESSAGE_HINT));
    result->error_position = position ? (int)g_ascii_strtoll(position, nullptr, 10) : 0;
    /* NOWAIT has the same SQLSTATE as a lock timeout, and the message may be translated, so the
     * source function identifies the error. */
    const char *source_function = get_field(message, PG_DIAG_SOURCE_FUNCTION);
    result->is_timeout = word_list_contains(result->sqlstate, "55P03 57014") &&
                         g_strcmp0(source_function, "ProcessInterrupts") == 0;
    result->is_deadlock = g_strcmp0(source_function, "DeadLockReport") == 0;
    return result;
}

static StatementResult *convert_result(PGresult *libpq_result, Rows *earlier_rows) {
    const ExecStatusType status = PQresultStatus(libpq_result);
    StatementResult *result;
    if (status == PGRES_FATAL_ERROR) {
        result = result_new_from_error_fields(get_libpq_error_field, libpq_result,
                                              PQresultErrorMessage(libpq_result));
        rows_unref(earlier_rows);
    } else {
        result = g_new0(StatementResult, 1);
        const bool has_command_tag =
            status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_EMPTY_QUERY;
        result->tag = g_strdup(has_command_tag ? PQcmdStatus(libpq_result) : PQresStatus(status));
        result->rows =
            status == PGRES_TUPLES_OK ? append_rows(earlier_rows, libpq_result) : nullptr;
    }
    PQclear(libpq_result);
    return result;
}

StatementResult *result_new_from_libpq(PGresult *libpq_result) {
    return convert_result(libpq_result, nullptr);
}

static bool is_copy_status(ExecStatusType status) {
    return status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

/* Ends a COPY. libpq would otherwise report the COPY state indefinitely. */
static void end_copy(Connection *connection, ExecStatusType status) {
    if (status != PGRES_COPY_OUT)
        PQputCopyEnd(connection->libpq, "pgweave has no data to send");
    for (char *data; status != PGRES_COPY_IN && PQgetCopyData(connection->libpq, &data, 0) > 0;)
        PQfreemem(data);
}

bool connection_is_result_ready(Connection *connection, bool should_read) {
    return (should_read && !PQconsumeInput(connection->libpq)) || !PQisBusy(connection->libpq);
}

static StatementResult *accept_result(Connection *connection, PGresult *libpq_result) {
    connection->is_busy = libpq_result != nullptr;
    if (libpq_result && is_copy_status(PQresultStatus(libpq_result))) {
        if (connection->has_reply_limits)
            connection->rejection_reason =
                "COPY from or to the client is not supported here; use INSERT or "
                "SELECT, or `setup from` a file";
        else
            end_copy(connection, PQresultStatus(libpq_result));
    }
    return libpq_result ? convert_result(libpq_result, g_steal_pointer(&connection->streamed_rows))
                        : nullptr;
}

StatementResult *connection_get_next_result(Connection *connection) {
    return accept_result(connection, PQgetResult(connection->libpq));
}

static void accept_row(Connection *connection, PGresult *libpq_result) {
    for (int column = 0; column < PQnfields(libpq_result); column++)
        connection->reply_byte_count +=
            (size_t)PQgetlength(libpq_result, 0, column) + sizeof(char *);
    if (++connection->reply_row_count > MAX_REPLY_ROW_COUNT ||
        connection->reply_byte_count > MAX_REPLY_BYTES)
        connection->rejection_reason =
            "it returns more than the limit of 100000 rows or 64 MiB; select a count "
            "or a digest instead";
    else
        connection->streamed_rows = append_rows(connection->streamed_rows, libpq_result);
    PQclear(libpq_result);
}

/* Reads the reply to a Sync. A commit error precedes the Sync result, and libpq follows that error
 * with a null result, as it does for a statement. */
static bool read_commit_reply(Connection *connection) {
    const bool has_read_failed = !PQconsumeInput(connection->libpq);
    for (int null_result_count = 0;
         connection->is_busy && (has_read_failed || !PQisBusy(connection->libpq));) {
        PGresult *libpq_result = PQgetResult(connection->libpq);
        connection->is_busy = libpq_result ? PQresultStatus(libpq_result) != PGRES_PIPELINE_SYNC
                                           : ++null_result_count < 2;
        if (libpq_result && PQresultStatus(libpq_result) == PGRES_FATAL_ERROR &&
            !connection->reply->len)
            g_ptr_array_add(connection->reply, result_new_from_libpq(libpq_result));
        else
            PQclear(libpq_result);
    }
    if (!connection->is_busy) {
        PQexitPipelineMode(connection->libpq);
        connection->commit_state = COMMIT_AUTOMATIC;
    }
    return !connection->is_busy;
}

bool connection_read_input(Connection *connection) {
    if (connection->transport) {
        connection->transport->handle_io(connection->transport_context);
        return !connection->is_busy || connection->rejection_reason;
    }
    if (connection->commit_state == COMMIT_SENT)
        return read_commit_reply(connection);
    const bool has_read_failed = connection->is_busy && !PQconsumeInput(connection->libpq);
    /* A later statement of the same query string can block, so PQgetResult() is called only when a
     * result is ready. */
    while (connection->is_busy && !connection->rejection_reason &&
           (has_read_failed || !PQisBusy(connection->libpq))) {
        PGresult *libpq_result = PQgetResult(connection->libpq);
        if (libpq_result && PQresultStatus(libpq_result) == PGRES_SINGLE_TUPLE) {
            accept_row(connection, libpq_result);
            continue;
        }
        StatementResult *result = accept_result(connection, libpq_result);
        if (result && !reply_get_error(connection->reply))
            g_ptr_array_add(connection->reply, result);
        else
            statement_result_free(result);
    }
    if (!connection->is_busy && !connection->reply->len)
        g_ptr_array_add(connection->reply,
                        statement_result_new_error("08006", "no reply from the server"));
    return !connection->is_busy || connection->rejection_reason;
}

int connection_discard_notifications(Connection *connection) {
    int count = 0;
    for (PGnotify *notification; (notification = PQnotifies(connection->libpq)); count++)
        PQfreemem(notification);
    return count;
}

static char *build_date_style_sql(const Connection *connection) {
    const char *date_style = PQparameterStatus(connection->libpq, "DateStyle");
    const char *interval_style = PQparameterStatus(connection->libpq, "IntervalStyle");
    if (!date_style || !interval_style ||
        (g_str_has_prefix(date_style, "ISO") && !g_str_equal(interval_style, "sql_standard")))
        return nullptr;
    GString *sql = g_string_new(nullptr);
    const char *const names[] = {"DateStyle", "IntervalStyle", "TimeZone"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_string_append_printf(sql, "SET LOCAL %s = ", names[i]);
        sql_append_literal(sql, PQparameterStatus(connection->libpq, names[i]));
        g_string_append_c(sql, ';');
    }
    return g_string_free(sql, FALSE);
}

Reply *connection_take_reply(Connection *connection) {
    if (!connection->keeps_notifications)
        connection_discard_notifications(connection);
    Reply *reply = g_steal_pointer(&connection->reply);
    StatementResult *last_result = reply && reply->len ? reply->pdata[reply->len - 1] : nullptr;
    if (last_result && last_result->rows)
        last_result->date_style_sql = build_date_style_sql(connection);
    return reply;
}

bool connection_read_notification(Connection *connection, Notification *notification) {
    PQconsumeInput(connection->libpq);
    PGnotify *libpq_result = PQnotifies(connection->libpq);
    if (!libpq_result)
        return false;
    *notification = (Notification){g_strdup(libpq_result->relname), g_strdup(libpq_result->extra),
                                   libpq_result->be_pid};
    PQfreemem(libpq_result);
    return true;
}

const char *connection_get_error_text(const Connection *connection) {
    return PQerrorMessage(connection->libpq);
}

bool connection_poll_sockets(Connection *const *connections, int count, int64_t timeout_us) {
    g_autoptr(GArray) sockets = poll_set_new();
    for (int i = 0; i < count; i++) {
        if (connection_get_socket(connections[i]) < 0)
            return true;
        if (connections[i]->transport)
            connections[i]->transport->add_poll_fds(connections[i]->transport_context, sockets);
        else
            poll_set_add_socket(sockets, connection_get_socket(connections[i]), true, false);
    }
    return poll_set_wait_until_ready(sockets, timeout_us);
}

Reply *connection_wait_for_reply(Connection *connection, GError **error) {
    const int64_t start_time_us = g_get_monotonic_time();
    while (connection->is_busy &&
           !(connection_poll_sockets(&connection, 1, INTERRUPT_POLL_INTERVAL_US) &&
             connection_read_input(connection))) {
        if (!connection->is_uninterruptible && !interrupt_check_pending(error))
            return nullptr;
        const int64_t elapsed_us = g_get_monotonic_time() - start_time_us;
        if (connection->on_stall)
            connection->on_stall(connection->stall_context, elapsed_us);
        if (elapsed_us > connection->timeout_us) {
            error_set(error, ERROR_INCOMPLETE, "no answer from the server within %g s",
                      (double)connection->timeout_us / G_USEC_PER_SEC);
            return nullptr;
        }
    }
    if (connection->rejection_reason) {
        error_set(error, ERROR_INPUT, "%s", connection->rejection_reason);
        return nullptr;
    }
    return connection_check_status(connection, error) ? connection_take_reply(connection) : nullptr;
}

Reply *connection_run_sql(Connection *connection, const char *sql, GError **error) {
    connection_send_query(connection, sql);
    return connection_wait_for_reply(connection, error);
}

Reply *connection_run_internal_sql(Connection *connection, const char *sql, GError **error) {
    g_autoptr(Reply) reply = connection_run_sql(connection, sql, error);
    const StatementResult *failure = reply_get_error(reply);
    if (!failure)
        return g_steal_pointer(&reply);
    error_set(error, ERROR_SERVER, "%s (SQLSTATE %s)%s%s", failure->message, failure->sqlstate,
              failure->detail ? "\n" : "", failure->detail ? failure->detail : "");
    return nullptr;
}

bool connection_exec_sql(Connection *connection, const char *sql, GError **error) {
    g_autoptr(Reply) reply = connection_run_internal_sql(connection, sql, error);
    return reply != nullptr;
}

bool connection_exec_sqlf(Connection *connection, GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sql = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return connection_exec_sql(connection, sql, error);
}

Rows *connection_query_rows(Connection *connection, const char *sql, GError **error) {
    g_autoptr(Reply) reply = connection_run_internal_sql(connection, sql, error);
    return reply ? rows_ref(reply_get_last_result(reply)->rows) : nullptr;
}

bool connection_prepare_statement(Connection *connection, const char *name, const char *definition,
                                  GError **error) {
    if (!connection->prepared_names)
        connection->prepared_names = string_set_new();
    return g_hash_table_contains(connection->prepared_names, name) ||
           (connection_exec_sqlf(connection, error, "PREPARE %s %s", name, definition) &&
            g_hash_table_add(connection->prepared_names, g_strdup(name)));
}

bool connection_wait_until(Connection *connection, const char *sql, const char *description,
                           GError **error) {
    const int64_t start_time_us = g_get_monotonic_time();
    for (int64_t elapsed_us = 0; elapsed_us < CONDITION_TIMEOUT_US;
         elapsed_us = g_get_monotonic_time() - start_time_us) {
        g_autoptr(Rows) rows = connection_query_rows(connection, sql, error);
        if (!rows || (rows->row_count && rows_get_boolean(rows, 0, 0)))
            return rows != nullptr;
        if (!connection->is_uninterruptible && !interrupt_check_pending(error))
            return false;
        g_usleep((gulong)CLAMP(elapsed_us / 8, 50, INTERRUPT_POLL_INTERVAL_US));
    }
    return error_set(error, ERROR_SERVER, "gave up waiting for %s", description);
}

bool connection_wait_for_backend_exit(Connection *connection, int pid, GError **error) {
    g_autofree char *sql =
        g_strdup_printf("SELECT NOT EXISTS (SELECT FROM pg_stat_get_activity(%d))", pid);
    return connection_wait_until(connection, sql, "a closed session to end", error);
}
