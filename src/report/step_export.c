#include "report/step_export.h"

#include "checker/verdict_policy.h"
#include "sql/sql_text.h"
#include "trace/schedule_text.h"

typedef struct {
    int session_index, connection_slot;
    char *name;
    GString *text;
    int step_count;
    const char *settings;
    const StepExecution *last_execution;
    bool is_in_transaction;
    bool has_implicit_transaction;
} ExportedSession;

typedef struct {
    const CheckedTrace *checked_trace;
    GPtrArray *sessions;                 /* The ExportedSessions, in order of first use. */
    GHashTable *step_names_by_execution; /* Maps a StepExecution to its step name in spec syntax. */
    GString *permutation;
} StepExporter;

static void exported_session_free(void *data) {
    ExportedSession *session = data;
    g_free(session->name);
    g_string_free(session->text, TRUE);
    g_free(session);
}

static ExportedSession *get_or_create_session(const StepExporter *exporter,
                                              const StepExecution *execution) {
    int connection_count = 0;
    EACH (ExportedSession, existing, exporter->sessions) {
        if (existing->session_index == execution->session &&
            existing->connection_slot == execution->connection_slot)
            return existing;
        connection_count += existing->session_index == execution->session;
    }
    const Session *original = spec_get_session(exporter->checked_trace->spec, execution->session);
    ExportedSession *session = g_new(ExportedSession, 1);
    *session = (ExportedSession){
        execution->session, execution->connection_slot,
        connection_count ? g_strdup_printf("%s_connection%d", original->name, connection_count + 1)
                         : g_strdup(original->name),
        g_string_new("\nsession "), .settings = ""};
    schedule_append_name(session->text, session->name);
    if (original->def->role)
        sql_append_identifier(g_string_append(session->text, " as "), original->def->role);
    g_ptr_array_add(exporter->sessions, session);
    return session;
}

/* Adds a step with `sql` to `session` and to the permutation. Returns the step name, which the
 * caller frees. */
static char *append_step(const StepExporter *exporter, ExportedSession *session, const char *sql) {
    g_autofree char *unquoted_name = g_strdup_printf("%s_%d", session->name, ++session->step_count);
    g_autofree char *line = sql_format_single_line(sql);
    GString *name = g_string_new(nullptr);
    schedule_append_name(name, unquoted_name);
    g_string_append_printf(session->text, "\n  step %s { %s }", name->str, line);
    g_string_append_printf(exporter->permutation, " %s", name->str);
    return g_string_free(name, FALSE);
}

/* Adds a `when` condition on the previous step's SQLSTATE to a step that starts a transaction. A
 * request is one atomic block of a serial order, and a spec's transactions form one block only if a
 * variable links them. */
static void append_previous_step_condition(const StepExporter *exporter, ExportedSession *session) {
    if (session->last_execution && !session->is_in_transaction && exporter->checked_trace->anomaly)
        g_string_append_printf(session->text, " when { :sqlstate IS %sNULL }",
                               reply_get_error(session->last_execution->reply) ? "NOT " : "");
}

static void export_execution(const StepExporter *exporter, const StepExecution *execution) {
    ExportedSession *session = get_or_create_session(exporter, execution);
    if (execution->settings_sql && execution->status_before == TRANSACTION_IDLE &&
        *execution->settings_sql && !g_str_equal(execution->settings_sql, session->settings)) {
        g_free(append_step(exporter, session, session->settings = execution->settings_sql));
        append_previous_step_condition(exporter, session);
    }
    /* The statements of a pipeline share an implicit transaction, which needs an explicit BEGIN
     * here. */
    if (!session->is_in_transaction && execution->status_after != TRANSACTION_IDLE &&
        !sql_summary_has_kind(&execution->sql_summary, STATEMENT_BEGIN)) {
        g_free(append_step(exporter, session, "BEGIN"));
        append_previous_step_condition(exporter, session);
        session->is_in_transaction = session->has_implicit_transaction = true;
    }
    g_hash_table_insert(exporter->step_names_by_execution, (StepExecution *)execution,
                        append_step(exporter, session, execution->sql));
    append_previous_step_condition(exporter, session);
    if (execution_get_sqlstate(execution) &&
        (execution->is_error_caught || next_action_is_attempt_end(execution->next_action)))
        g_string_append_printf(session->text, " catch %s", execution_get_sqlstate(execution));
    session->last_execution = execution;
    session->is_in_transaction = execution->status_after != TRANSACTION_IDLE;
}

static void end_pipeline(const StepExporter *exporter, const StepExecution *execution) {
    ExportedSession *session = get_or_create_session(exporter, execution);
    if (!session->has_implicit_transaction || execution->status_after != TRANSACTION_IDLE)
        return;
    if (!statement_is_transaction_end(execution->sql_summary.first_kind))
        g_free(append_step(exporter, session,
                           reply_get_error(execution->reply) ? "ROLLBACK" : "COMMIT"));
    session->has_implicit_transaction = false;
}

/* Returns the first event after `event` that has the same execution and is not a wait, or
 * nullptr. */
static const TraceEvent *find_next_non_wait_event(const Trace *trace, const TraceEvent *event) {
    EACH_ITEM (const TraceEvent, later_event, trace->events)
        if (later_event > event && later_event->execution == event->execution &&
            later_event->kind != TRACE_EVENT_WAIT)
            return later_event;
    return nullptr;
}

static void append_permutation_markers(const StepExporter *exporter, const TraceEvent *event) {
    const TraceEvent *next_event = find_next_non_wait_event(exporter->checked_trace->trace, event);
    const bool is_victim = event->kind == TRACE_EVENT_SEND && event->execution->is_victim;
    if (next_event && next_event->kind == TRACE_EVENT_PAUSE)
        g_string_append_printf(exporter->permutation, "(pause %d%s)", next_event->pause_number,
                               is_victim ? ", victim" : "");
    else if (is_victim)
        g_string_append(exporter->permutation, "(victim)");
}

static bool has_wake_decision(const Trace *trace) {
    EACH_ITEM (const DecisionRecord, decision, trace->decisions)
        if (decision->kind == DECISION_WAKE)
            return true;
    return false;
}

static void export_event(const StepExporter *exporter, const TraceEvent *event,
                         GHashTable *blocked_executions) {
    const Trace *trace = exporter->checked_trace->trace;
    const StepExecution *execution = event->execution;
    if (event == trace_get_event(trace, (guint)execution->start_event_index))
        export_execution(exporter, execution);
    const char *name = g_hash_table_lookup(exporter->step_names_by_execution, execution);
    if (event->kind == TRACE_EVENT_WAIT)
        g_hash_table_add(blocked_executions, (StepExecution *)execution);
    else if (g_hash_table_remove(blocked_executions, execution) &&
             (execution->is_timeout_awaited || (has_wake_decision(trace) && !execution->is_victim)))
        g_string_append_printf(exporter->permutation, " %s %s",
                               execution->is_timeout_awaited ? "await" : "wake", name);
    if (event->kind == TRACE_EVENT_CONTINUE)
        g_string_append_printf(exporter->permutation, " continue %s", name);
    if (event->kind == TRACE_EVENT_SEND || event->kind == TRACE_EVENT_CONTINUE)
        append_permutation_markers(exporter, event);
    if (event->kind == TRACE_EVENT_DONE)
        end_pipeline(exporter, execution);
}

/* Appends an `expect never` clause for the presumed cause of the failed `response_execution`: the
 * last error of the request, or else its last result with a row count. */
static void append_never_expectation(const StepExporter *exporter,
                                     const StepExecution *response_execution) {
    const Trace *trace = exporter->checked_trace->trace;
    const StepExecution *failed_execution =
                            execution_find_last_request_error(trace, response_execution),
                        *last_counted_execution = nullptr;
    EACH (const StepExecution, execution, trace->executions)
        last_counted_execution =
            execution_is_in_request(execution, response_execution) && execution->reply &&
                    statement_result_get_row_count(reply_get_last_result(execution->reply)) >= 0
                ? execution
                : last_counted_execution;
    if (failed_execution) {
        g_string_append_printf(
            exporter->permutation, "expect never %s fails %s\n",
            (const char *)g_hash_table_lookup(exporter->step_names_by_execution, failed_execution),
            execution_get_sqlstate(failed_execution));
    } else if (last_counted_execution && !exporter->checked_trace->anomaly) {
        const StatementResult *result = reply_get_last_result(last_counted_execution->reply);
        g_string_append_printf(exporter->permutation, "expect never %s ",
                               (const char *)g_hash_table_lookup(exporter->step_names_by_execution,
                                                                 last_counted_execution));
        if (result->rows && result->rows->row_count && result->rows->column_count) {
            sql_append_values(g_string_append(exporter->permutation, "returns { "), result->rows);
            g_string_append(exporter->permutation, " }\n");
        } else {
            g_string_append_printf(exporter->permutation, "affects %" PRId64 "\n",
                                   statement_result_get_row_count(result));
        }
    }
}

void step_export_append_sessions(GString *sessions, GString *permutation,
                                 const CheckedTrace *checked_trace) {
    g_autoptr(GPtrArray) exported_sessions = g_ptr_array_new_with_free_func(exported_session_free);
    g_autoptr(GHashTable) names = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    g_autoptr(GHashTable) blocked_executions = g_hash_table_new(nullptr, nullptr);
    const StepExporter exporter = {checked_trace, exported_sessions, names, permutation};
    EACH_ITEM (const TraceEvent, event, checked_trace->trace->events) {
        const StepExecution *execution = event->execution;
        if (execution && execution->sql && !execution->is_skipped && !execution->response &&
            !execution_is_hidden(execution))
            export_event(&exporter, event, blocked_executions);
    }
    g_string_append_c(permutation, '\n');
    EACH (const StepExecution, execution, checked_trace->trace->executions)
        if (execution->response && execution->response->has_failed &&
            !spec_is_status_allowed(checked_trace->spec, execution->response->status))
            append_never_expectation(&exporter, execution);
    EACH (const ExportedSession, session, exported_sessions)
        g_string_append_printf(sessions, "%s\n", session->text->str);
}
