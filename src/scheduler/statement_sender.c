#include "scheduler/statement_sender.h"

#include "fixture/pause_runtime.h"
#include "sql/sql_text.h"
#include "sql/value_generators.h"

struct StatementSender {
    const Run *run;
    SendRequest request;
    /* The statements that remain to be sent; nullptr unless the execution is split. */
    const char *remaining_sql, *remaining_template;
    StatementKind statement_kind;
    bool has_begun_implicit_transaction; /* The latest part began with the sender's own BEGIN. */
    bool is_in_implicit_transaction;
    NextPartKind next_part;
    Reply *reply;
};

StatementSender *sender_new(const Run *run) {
    StatementSender *sender = g_new0(StatementSender, 1);
    sender->run = run;
    return sender;
}

void sender_free(StatementSender *sender) {
    g_clear_pointer(&sender->reply, g_ptr_array_unref);
    g_free(sender);
}

[[nodiscard]] static bool send_sql(StatementSender *sender, const char *sql, const char *template,
                                   SendMode mode) {
    const Run *run = sender->run;
    Fixture *fixture = run->fixture;
    const bool is_instrumented = sender->request.is_instrumented;
    const SpecProperties *properties = run_get_spec_properties(run);
    g_autofree char *redirected_sql = generator_redirect_calls(
        sql, properties->has_redirected_steps ? properties->redirected_generators : 0);
    /* The proxy rewrites an application's SQL, which the application may have prepared earlier. */
    g_autofree char *text = sender->request.is_proxied
                                ? g_strdup(sql)
                                : pause_rewrite_sql(fixture, redirected_sql ? redirected_sql : sql,
                                                    is_instrumented, run->error);
    const Footprint *footprint =
        text && !run->serial_plan && !sender->request.execution->is_driver_internal
            ? pause_get_footprint(fixture, template, sql, is_instrumented, run->error)
            : sender->request.execution->footprint;
    if (!text || !footprint)
        return false;
    access_log_start_statement(sender->request.access_log, footprint, is_instrumented);
    connection_send_session_sql(sender->request.connection, text, mode);
    return true;
}

[[nodiscard]] static bool send_next_statement(StatementSender *sender) {
    Statement statement, template;
    statement_read_next(sender->remaining_sql, &statement);
    statement_read_next(sender->remaining_template, &template);
    sender->remaining_sql = statement.next;
    sender->remaining_template = template.next;
    sender->statement_kind = statement.kind;

    /* BEGIN converts an implicit transaction into an explicit one. */
    const bool controls_transaction =
        statement.kind == STATEMENT_BEGIN || statement_is_transaction_end(statement.kind);
    sender->has_begun_implicit_transaction =
        !controls_transaction &&
        connection_get_transaction_status(sender->request.connection) == TRANSACTION_IDLE;
    sender->is_in_implicit_transaction =
        !controls_transaction &&
        (sender->is_in_implicit_transaction || sender->has_begun_implicit_transaction);
    g_autofree char *sql = statement_copy_text(&statement);
    g_autofree char *template_sql = statement_copy_text(&template);
    return send_sql(sender, sql, template_sql,
                    sender->has_begun_implicit_transaction ? SEND_AFTER_BEGIN : SEND_PLAIN);
}

[[nodiscard]] static bool check_sql_splittable(const Run *run, const StepExecution *execution,
                                               bool *is_splittable) {
    *is_splittable =
        execution->sql_summary.statement_count > 1 &&
        !sql_summary_is_snapshot_free(&execution->sql_summary) &&
        sql_can_split_statements(execution->sql, execution->status_before != TRANSACTION_IDLE);
    return !*is_splittable ||
           pause_check_syntax(run->fixture, execution->sql, is_splittable, run->error);
}

/* Returns true if another session can observe when a statement with `footprint` commits. The commit
 * of a read-only statement releases only its table share locks and its snapshot. */
static bool is_commit_observable(const Run *run, const Footprint *footprint) {
    const BitSet observing_properties =
        BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_TABLE_LOCK) |
        BIT(SQL_PROPERTY_SERVER_STATE) | BIT(SQL_PROPERTY_SERIALIZABLE) | BIT(SQL_PROPERTY_SIGNAL) |
        BIT(SQL_PROPERTY_NOTIFY) | BIT(SQL_PROPERTY_LISTEN);
    return !footprint_is_read_only(footprint) || run->plan->level == ISOLATION_LEVEL_SERIALIZABLE ||
           (fixture_get_spec_properties(run->fixture)->sql_properties & observing_properties);
}

bool sender_send_first_part(StatementSender *sender, SendRequest request) {
    const Run *run = sender->run;
    const StepExecution *execution = request.execution;
    const bool is_instrumented = request.is_instrumented;
    g_clear_pointer(&sender->reply, g_ptr_array_unref);
    *sender = (StatementSender){.run = run,
                                .request = request,
                                .statement_kind = execution->sql_summary.first_kind,
                                .reply = reply_new()};
    bool is_splittable = false;
    if (is_instrumented &&
        (!check_sql_splittable(run, execution, &is_splittable) ||
         !pause_find_unsupported_reason(run->fixture, execution->sql_template,
                                        &run->trace->uninstrumented_reason, run->error)))
        return false;
    if (is_splittable) {
        sender->remaining_sql = execution->sql;
        sender->remaining_template = execution->sql_template;
        return send_next_statement(sender);
    }
    const bool holds_commit =
        (execution->status_before == TRANSACTION_IDLE || execution->is_pipeline_end) &&
        execution->sql_summary.statement_count == 1 && !execution->footprint->is_snapshot_free &&
        execution->sql_summary.first_kind != STATEMENT_COPY && is_instrumented &&
        is_commit_observable(run, execution->footprint);
    return send_sql(sender, execution->sql, execution->sql_template,
                    holds_commit ? SEND_HOLDING_COMMIT : SEND_PLAIN);
}

/* Removes INTERNAL_SCHEMA from the message of `failure`, so that an error in a replacement function
 * names the built-in function. */
static void strip_internal_schema(StatementResult *failure) {
    if (!failure->message || !strstr(failure->message, INTERNAL_SCHEMA))
        return;
    GString *message = g_string_new(failure->message);
    g_string_replace(message, INTERNAL_SCHEMA ".", "", 0);
    g_free(failure->message);
    failure->message = g_string_free(message, FALSE);
}

static void append_part_results(StatementSender *sender, Reply *part) {
    Reply *reply = sender->reply;
    const bool is_commit =
        sender->next_part == NEXT_PART_HELD_COMMIT || sender->next_part == NEXT_PART_COMMIT;
    /* The server commits before it reports the last statement's result, so a commit error replaces
     * that result. */
    if (is_commit && !reply_get_error(part))
        g_ptr_array_set_size(part, 0);
    else if (is_commit)
        g_ptr_array_set_size(reply, (int)reply->len - 1);
    else if (sender->has_begun_implicit_transaction && part->len > 1)
        g_ptr_array_remove_index(part, 0);
    EACH (StatementResult, result, part)
        strip_internal_schema(result);
    g_ptr_array_extend_and_steal(reply, part);
}

/* Ends the implicit transaction after an error. */
[[nodiscard]] static bool end_failed_transaction(StatementSender *sender) {
    const Run *run = sender->run;
    Connection *connection = sender->request.connection;
    if (connection_is_lost(connection))
        return true;
    if (connection->commit_state != COMMIT_HELD)
        return !sender->is_in_implicit_transaction ||
               connection_exec_sql(connection, "ROLLBACK", run->error);
    connection_send_commit(connection);
    g_autoptr(Reply) reply = connection_wait_for_reply(connection, run->error);
    /* A FATAL error closes the connection, and the execution's reply already contains that
     * error. */
    if (!reply && connection_is_lost(connection))
        g_clear_error(run->error);
    return !*run->error;
}

bool sender_read_reply(StatementSender *sender) {
    const bool is_commit =
        sender->next_part == NEXT_PART_HELD_COMMIT || sender->next_part == NEXT_PART_COMMIT;
    append_part_results(sender, connection_take_reply(sender->request.connection));
    sender->next_part = NEXT_PART_NONE;
    if (is_commit)
        return true;
    if (reply_get_error(sender->reply))
        return end_failed_transaction(sender);
    if (sender->request.connection->commit_state == COMMIT_HELD)
        sender->next_part = NEXT_PART_HELD_COMMIT;
    else if (sender->remaining_sql && statement_read_next(sender->remaining_sql, &(Statement){0}))
        sender->next_part = NEXT_PART_STATEMENT;
    else if (sender->is_in_implicit_transaction)
        sender->next_part = NEXT_PART_COMMIT;
    return true;
}

bool sender_send_next_part(StatementSender *sender) {
    g_assert(sender->next_part != NEXT_PART_NONE);
    if (sender->next_part == NEXT_PART_STATEMENT)
        return send_next_statement(sender);
    sender->statement_kind = STATEMENT_COMMIT;
    access_log_start_statement(sender->request.access_log, nullptr, true);
    if (sender->next_part == NEXT_PART_HELD_COMMIT)
        connection_send_commit(sender->request.connection);
    else
        connection_send_query(sender->request.connection, "COMMIT");
    return true;
}

char *sender_describe_next_part(const StatementSender *sender) {
    Statement statement;
    if (sender->next_part != NEXT_PART_STATEMENT ||
        !statement_read_next(sender->remaining_sql, &statement))
        return g_strdup("before its commit");
    g_autofree char *sql = statement_copy_text(&statement);
    return pause_describe_statement(sql);
}

NextPartKind sender_get_next_part(const StatementSender *sender) {
    return sender->next_part;
}

bool sender_is_instrumented(const StatementSender *sender) {
    return sender->request.is_instrumented;
}

bool sender_is_split(const StatementSender *sender) {
    return sender->remaining_sql != nullptr;
}

StatementKind sender_get_statement_kind(const StatementSender *sender) {
    return sender->statement_kind;
}

const Reply *sender_get_reply(const StatementSender *sender) {
    return sender->reply;
}

Reply *sender_take_reply(StatementSender *sender) {
    return g_steal_pointer(&sender->reply);
}
