#include "trace/trace.h"

void step_response_free(StepResponse *response) {
    g_free(response->status_text);
    g_free(response->stderr_tail);
    g_free(response);
}

static void execution_free(void *data) {
    StepExecution *execution = data;
    g_free(execution->sql);
    g_free(execution->statement_name);
    g_clear_pointer(&execution->sql_template, g_ref_string_release);
    g_clear_pointer(&execution->settings_sql, g_ref_string_release);
    g_clear_pointer(&execution->response, step_response_free);
    footprint_unref(execution->footprint);
    g_clear_pointer(&execution->reply, g_ptr_array_unref);
    g_free(execution);
}

static void lock_record_free(void *data) {
    LockRecord *lock = data;
    g_free(lock->mode);
    g_free(lock->object);
    g_free(lock);
}

GPtrArray *lock_list_new(void) {
    return g_ptr_array_new_with_free_func(lock_record_free);
}

static void trace_event_clear(void *data) {
    TraceEvent *event = data;
    g_free(event->pause_description);
    g_free(event->channel);
    g_free(event->payload);
    g_clear_pointer(&event->locks, g_ptr_array_unref);
}

static void row_report_clear(void *data) {
    RowReport *report = data;
    g_free(report->old_row);
    g_free(report->new_row);
}

static void session_result_clear(void *data) {
    rows_unref(((SessionResult *)data)->answer);
}

static void invariant_result_clear(void *data) {
    rows_unref(((InvariantResult *)data)->violating_rows);
    g_free(((InvariantResult *)data)->sql);
}

GArray *invariant_result_list_new(void) {
    GArray *results = g_array_new(FALSE, TRUE, sizeof(InvariantResult));
    g_array_set_clear_func(results, invariant_result_clear);
    return results;
}

Trace *trace_new(IsolationLevel level) {
    Trace *trace = g_atomic_rc_box_new(Trace);
    *trace = (Trace){
        .level = level,
        .sessions = g_array_new(FALSE, TRUE, sizeof(SessionResult)),
        .decisions = g_array_new(FALSE, FALSE, sizeof(DecisionRecord)),
        .enabled_actions = g_array_new(FALSE, FALSE, sizeof(SchedulerAction)),
        .executions = g_ptr_array_new_with_free_func(execution_free),
        .segments = g_array_new(FALSE, FALSE, sizeof(ExecutionSegment)),
        .accesses = g_array_new(FALSE, FALSE, sizeof(DataAccess)),
        .row_reports = g_array_new(FALSE, FALSE, sizeof(RowReport)),
        .generated_columns = g_array_new(FALSE, FALSE, sizeof(GeneratedColumn)),
        .sequence_allocations = g_array_new(FALSE, FALSE, sizeof(SequenceAllocation)),
        .events = g_array_new(FALSE, FALSE, sizeof(TraceEvent)),
        .invariants = invariant_result_list_new(),
        .expectations = g_array_new(FALSE, TRUE, sizeof(ExpectationResult)),
        .table_changes = g_ptr_array_new(),
    };
    g_array_set_clear_func(trace->row_reports, row_report_clear);
    g_array_set_clear_func(trace->events, trace_event_clear);
    g_array_set_clear_func(trace->sessions, session_result_clear);
    return trace;
}

Trace *trace_ref(Trace *trace) {
    return g_atomic_rc_box_acquire(trace);
}

static void trace_clear(void *data) {
    Trace *trace = data;
    GArray *const arrays[] = {
        trace->sessions,    trace->decisions,        trace->enabled_actions,
        trace->segments,    trace->accesses,         trace->events,
        trace->invariants,  trace->expectations,     trace->sequence_allocations,
        trace->row_reports, trace->generated_columns};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(trace->executions);
    g_ptr_array_unref(trace->table_changes);
    g_free(trace->incomplete_reason);
    g_free(trace->timeout_description);
    g_free(trace->uninstrumented_reason);
}

void trace_unref(Trace *trace) {
    if (trace)
        g_atomic_rc_box_release_full(trace, trace_clear);
}

StepExecution *trace_add_execution(Trace *trace, int session, int step, int attempt,
                                   TransactionStatus status) {
    const int event_index = (int)trace->events->len;
    StepExecution *execution = g_new(StepExecution, 1);
    *execution = (StepExecution){.session = session,
                                 .step = step,
                                 .attempt = attempt,
                                 .status_before = status,
                                 .status_after = status,
                                 .start_event_index = event_index,
                                 .end_event_index = event_index};
    g_ptr_array_add(trace->executions, execution);
    return execution;
}

TraceEvent *trace_add_event(Trace *trace, TraceEventKind kind, const StepExecution *execution) {
    const TraceEvent event = {.kind = kind, .execution = execution};
    g_array_append_val(trace->events, event);
    return &g_array_index(trace->events, TraceEvent, trace->events->len - 1);
}

GArray *trace_collect_actions(const Trace *trace) {
    GArray *actions =
        g_array_sized_new(FALSE, FALSE, sizeof(SchedulerAction), trace->decisions->len);
    EACH_ITEM (const DecisionRecord, decision, trace->decisions)
        g_array_append_val(actions, decision->action);
    return actions;
}

char *trace_format_session_names(const Trace *trace, BitSet sessions) {
    GString *names = g_string_new(nullptr);
    EACH_BIT (session, sessions)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                               trace_get_session(trace, session)->name);
    return g_string_free(names, FALSE);
}

const StepExecution *trace_find_last_execution(const Trace *trace, int session, int step) {
    for (guint i = trace->executions->len; i-- > 0;) {
        const StepExecution *execution = trace->executions->pdata[i];
        if (execution->session == session && (step == STEP_ANY || execution->step == step))
            return execution;
    }
    return nullptr;
}

const TableChange *trace_find_table_change(const Trace *trace, const char *table) {
    for (guint i = 0; trace && i < trace->table_changes->len; i++)
        if (g_str_equal(((const TableChange *)trace->table_changes->pdata[i])->name, table))
            return trace->table_changes->pdata[i];
    return nullptr;
}

void execution_copy_request(StepExecution *execution, const StepExecution *source) {
    execution->name = source->name;
    execution->position = source->position;
    execution->sql = g_strdup(source->sql);
    execution->sql_template = g_ref_string_acquire(source->sql_template);
    execution->sql_summary = source->sql_summary;
    execution->footprint = footprint_ref(source->footprint);
}

const StepExecution *execution_select_earlier(const StepExecution *left,
                                              const StepExecution *right) {
    return !left || (right && right->start_event_index < left->start_event_index) ? right : left;
}

const char *execution_get_sqlstate(const StepExecution *execution) {
    const StatementResult *failure = reply_get_error(execution->reply);
    if (execution->fault_sqlstate)
        return execution->fault_sqlstate;
    return failure && !(execution->status_before == TRANSACTION_FAILED &&
                        g_str_equal(failure->sqlstate, "25P02"))
               ? failure->sqlstate
               : nullptr;
}

bool execution_can_release_locks_early(const StepExecution *execution) {
    const BitSet lock_releasing_properties =
        BIT(SQL_PROPERTY_ADVISORY_LOCK) | BIT(SQL_PROPERTY_EXCEPTION_HANDLER) |
        BIT(SQL_PROPERTY_SIGNAL) | BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    /* An execution that was blocked on a row also releases its position in the row's wait queue. */
    return !execution->footprint || execution->footprint->is_opaque ||
           (execution->footprint->properties & lock_releasing_properties) || execution->was_blocked;
}

bool reply_is_committed(const Reply *reply, TransactionStatus status_after) {
    if (!reply || reply_has_tag(reply, "COMMIT"))
        return reply != nullptr;
    return status_after == TRANSACTION_IDLE && !reply_get_error(reply) &&
           !g_str_has_prefix(reply_get_last_result(reply)->tag, "ROLLBACK");
}

bool execution_is_committed(const StepExecution *execution) {
    return reply_is_committed(execution->reply, execution->status_after);
}

bool execution_is_rolled_back_commit(const StepExecution *execution) {
    return execution->status_before == TRANSACTION_FAILED && execution->reply &&
           reply_has_tag(execution->reply, "ROLLBACK") &&
           execution->sql_summary.first_kind == STATEMENT_COMMIT;
}

bool trace_has_unrepeatable_nextval(const Trace *trace, bool caches_sequence_values) {
    EACH_ITEM (const SequenceAllocation, allocation, trace->sequence_allocations)
        if (allocation->execution->is_interleaved || caches_sequence_values)
            return true;
    return false;
}

bool execution_has_possible_write(const StepExecution *execution) {
    if (execution->response)
        return execution->response->has_committed_write;
    const Footprint *footprint = execution->footprint;
    const bool has_complete_row_count =
        execution->sql_summary.statement_kinds == BIT(STATEMENT_WRITE) &&
        !footprint_has_property(footprint, SQL_PROPERTY_USER_CODE);
    if (!execution->reply || reply_get_error(execution->reply) || !footprint)
        return false;
    if (footprint_has_property(footprint, SQL_PROPERTY_SCHEMA_CHANGE) ||
        (!has_complete_row_count && footprint_has_access(footprint, ACCESS_WRITE)))
        return true;
    EACH (const StatementResult, result, execution->reply)
        if (statement_result_get_row_count(result) > 0 && !g_str_has_prefix(result->tag, "SELECT"))
            return true;
    return false;
}

bool execution_is_eventually_committed(const Trace *trace, const StepExecution *execution) {
    EACH (const StepExecution, later, trace->executions)
        if (later->session == execution->session && later->statement_number &&
            !later->is_notification_wait && later->connection_slot == execution->connection_slot &&
            later->start_event_index >= execution->start_event_index &&
            later->status_after == TRANSACTION_IDLE)
            return !reply_get_error(execution->reply) && execution_is_committed(later);
    return false;
}

bool execution_is_in_request(const StepExecution *execution,
                             const StepExecution *response_execution) {
    return execution->statement_number && !execution->is_driver_internal &&
           !execution->is_notification_wait && execution->session == response_execution->session &&
           execution->step == response_execution->step &&
           execution->attempt == response_execution->attempt;
}

bool execution_is_effective_in_request(const Trace *trace, const StepExecution *execution,
                                       const StepExecution *response_execution) {
    if (!execution_is_in_request(execution, response_execution))
        return false;
    EACH (const StepExecution, later, trace->executions)
        if (later->start_event_index > execution->start_event_index &&
            later->fingerprint == execution->fingerprint &&
            execution_is_in_request(later, response_execution))
            return execution_is_eventually_committed(trace, execution);
    return true;
}

const StepExecution *execution_find_last_request_error(const Trace *trace,
                                                       const StepExecution *response_execution) {
    const StepExecution *last = nullptr;
    EACH (const StepExecution, execution, trace->executions)
        if (execution->statement_number && execution->session == response_execution->session &&
            execution->step == response_execution->step &&
            execution->attempt == response_execution->attempt && execution_get_sqlstate(execution))
            last = execution;
    return last;
}

bool execution_is_hidden(const StepExecution *execution) {
    const bool sets_in_transaction =
        execution->status_before == TRANSACTION_OPEN &&
        (sql_summary_has_kind(&execution->sql_summary, STATEMENT_SET) ||
         sql_summary_has_kind(&execution->sql_summary, STATEMENT_SET_LOCAL));
    return execution->is_driver_internal && execution->reply &&
           !reply_get_error(execution->reply) && !execution->was_blocked && !sets_in_transaction;
}
