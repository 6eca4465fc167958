#include "serializability/result_sets.h"

static void result_set_clear(void *data) {
    for (ComparedRunKind run = 0; run < COMPARED_RUN_COUNT; run++)
        rows_unref(((ComparedResultSet *)data)->rows[run]);
}

static Rows *ref_nullable_rows(Rows *rows) {
    return rows ? rows_ref(rows) : nullptr;
}

static const StepExecution *get_next_execution(const Trace *trace, guint *cursor) {
    while (trace && *cursor < trace->executions->len) {
        const StepExecution *execution = trace->executions->pdata[(*cursor)++];
        if (execution->step != STEP_ROLLBACK && !execution->statement_number)
            return execution;
    }
    return nullptr;
}

static Rows *copy_captured_columns(const Rows *rows, int column_count) {
    Rows *captured = rows_new(MIN(column_count, rows->column_count));
    for (int column = 0; column < captured->column_count; column++)
        rows_set_column(captured, column, rows->columns[column].name,
                        rows->columns[column].type_oid);
    for (int column = 0; column < captured->column_count; column++)
        rows_add_cell(captured, rows->row_count ? rows_get_cell(rows, 0, column) : nullptr);
    return captured;
}

/* Stores result number `index` of `execution` as the entry of `result_set` for `run`. If
 * `execution` captures values, only the captured columns and the number of written rows are
 * compared. */
static void set_run_result(ComparedResultSet *result_set, ComparedRunKind run,
                           const StepExecution *execution, guint index) {
    const Reply *reply = execution ? execution->reply : nullptr;
    if (!reply || index >= reply->len)
        return;
    const StatementResult *result = reply->pdata[index];
    const bool ignores_tag =
        execution->captured_column_count && result->tag && g_str_has_prefix(result->tag, "SELECT");
    result_set->status_digests[run] = hash_add_string(
        hash_add_string(reply->len, ignores_tag ? "" : result->tag), result->sqlstate);
    if (!execution->captured_column_count)
        result_set->rows[run] = ref_nullable_rows(result->rows);
    else if (result->rows && index + 1 == reply->len)
        result_set->rows[run] =
            copy_captured_columns(result->rows, execution->captured_column_count);
}

static void add_execution_result_sets(GArray *result_sets,
                                      const StepExecution *const executions[COMPARED_RUN_COUNT]) {
    const StepExecution *observed = executions[COMPARED_RUN_OBSERVED];
    for (guint i = 0; i < (observed->reply ? observed->reply->len : 1); i++) {
        ComparedResultSet result_set = {
            .kind = RESULT_SET_STATEMENT, .name = observed->name, .session = observed->session};
        for (ComparedRunKind run = 0; run < COMPARED_RUN_COUNT; run++)
            set_run_result(&result_set, run, result_set.executions[run] = executions[run], i);
        g_array_append_val(result_sets, result_set);
    }
}

static void add_answer_result_set(GArray *result_sets, const ComparedRuns *runs, int session) {
    ComparedResultSet result_set = {
        .kind = RESULT_SET_ANSWER,
        .name = trace_get_session(runs->traces[COMPARED_RUN_OBSERVED], session)->name,
        .session = session};
    for (ComparedRunKind run = 0; run < COMPARED_RUN_COUNT && runs->traces[run]; run++) {
        const SessionResult *result = trace_get_session(runs->traces[run], session);
        result_set.rows[run] = ref_nullable_rows(result->answer);
    }
    g_array_append_val(result_sets, result_set);
}

static void add_table_result_sets(GArray *result_sets, const ComparedRuns *runs,
                                  const char *table) {
    ComparedResultSet added = {.kind = RESULT_SET_TABLE, .name = table}, removed = added;
    for (ComparedRunKind run = 0; run < COMPARED_RUN_COUNT; run++) {
        const TableChange *change = added.changes[run] = removed.changes[run] =
            trace_find_table_change(runs->traces[run], table);
        added.rows[run] = change ? ref_nullable_rows(change->added_rows) : nullptr;
        removed.rows[run] = change ? ref_nullable_rows(change->removed_rows) : nullptr;
    }
    g_array_append_val(result_sets, added);
    g_array_append_val(result_sets, removed);
}

GArray *result_sets_collect(const ComparedRuns *runs) {
    const Trace *observed = runs->traces[COMPARED_RUN_OBSERVED];
    GArray *result_sets = g_array_new(FALSE, FALSE, sizeof(ComparedResultSet));
    g_array_set_clear_func(result_sets, result_set_clear);
    guint cursors[COMPARED_RUN_COUNT] = {0};
    EACH_ITEM (const SerialExecution, serial_execution, runs->serial_executions) {
        if (serial_execution->has_answer)
            add_answer_result_set(result_sets, runs, serial_execution->session);
        if (serial_execution->step == STEP_ROLLBACK)
            continue;
        const StepExecution *executions[COMPARED_RUN_COUNT] = {
            serial_execution->observed_execution};
        for (ComparedRunKind run = COMPARED_RUN_SERIAL; run < COMPARED_RUN_COUNT; run++)
            executions[run] = get_next_execution(runs->traces[run], &cursors[run]);
        if (serial_execution->is_compared && !serial_execution->should_fail &&
            !trace_get_session(observed, serial_execution->session)->has_answer)
            add_execution_result_sets(result_sets, executions);
    }
    EACH (const TableChange, change, observed->table_changes)
        add_table_result_sets(result_sets, runs, change->name);
    EACH (const TableChange, change, runs->traces[COMPARED_RUN_SERIAL]->table_changes)
        if (!trace_find_table_change(observed, change->name))
            add_table_result_sets(result_sets, runs, change->name);
    return result_sets;
}
