#include "trace_builder.h"

Trace *test_trace_new(IsolationLevel level, int session_count) {
    static const char *const NAMES[] = {"a", "b", "c", "d"};
    Trace *trace = trace_new(level);
    for (int i = 0; i < session_count; i++) {
        const SessionResult session = {.name = NAMES[i], .has_succeeded = true};
        g_array_append_val(trace->sessions, session);
    }
    g_ptr_array_set_free_func(trace->table_changes, (GDestroyNotify)table_change_free);
    return trace;
}

Rows *parse_test_rows(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, ";", -1);
    g_auto(GStrv) first_row_cells = g_strsplit(*lines ? *lines : "-", ",", -1);
    Rows *rows = rows_new((int)g_strv_length(first_row_cells));
    for (int column = 0; column < rows->column_count; column++)
        rows_set_column(rows, column, column ? "other" : "value", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, ",", -1);
        for (char **cell = cells; *cell; cell++)
            rows_add_cell(rows, *cell);
    }
    return rows;
}

static const Footprint *build_footprint(const ExecutionDescription *description,
                                        const SqlSummary *summary) {
    Footprint *footprint = footprint_new();
    footprint->properties = summary->properties;
    if (description->read_table)
        access_list_append_unique(
            footprint->accesses,
            (DataAccess){.kind = ACCESS_READ,
                         .object = hash_add_string(0, description->read_table)});
    if (description->written_table)
        access_list_append_unique(
            footprint->accesses,
            (DataAccess){.kind = ACCESS_WRITE,
                         .object = hash_add_string(0, description->written_table)});
    return footprint;
}

StepExecution *test_trace_add_execution(Trace *trace, ExecutionDescription description) {
    const StepExecution *previous = trace_find_last_execution(trace, description.session, STEP_ANY);
    StepExecution *execution =
        trace_add_execution(trace, description.session, previous ? previous->step + 1 : 0, 1,
                            previous ? previous->status_after : TRANSACTION_IDLE);
    StatementResult *result = g_new0(StatementResult, 1);
    result->tag = g_strdup(description.tag);
    result->rows = description.rows ? parse_test_rows(description.rows) : nullptr;
    execution->name = description.name;
    execution->sql = g_strdup(description.sql);
    execution->sql_summary = sql_compute_summary(description.sql);
    execution->footprint = build_footprint(&description, &execution->sql_summary);
    execution->reply = reply_new();
    g_ptr_array_add(execution->reply, result);
    execution->status_after = g_str_equal(description.tag, "BEGIN") ? TRANSACTION_OPEN
                              : word_list_contains(description.tag, "COMMIT ROLLBACK")
                                  ? TRANSACTION_IDLE
                                  : execution->status_before;
    trace_add_event(trace, TRACE_EVENT_SEND, execution);
    execution->end_event_index = (int)trace->events->len;
    trace_add_event(trace, TRACE_EVENT_DONE, execution);
    return execution;
}

void test_trace_add_table_change(Trace *trace, const char *table, const char *removed,
                                 const char *added) {
    TableChange *change = g_new(TableChange, 1);
    *change = (TableChange){.name = g_strdup(table),
                            .initial_rows = parse_test_rows(removed),
                            .removed_rows = parse_test_rows(removed),
                            .added_rows = parse_test_rows(added)};
    g_ptr_array_add(trace->table_changes, change);
}
