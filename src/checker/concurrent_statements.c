#include "checker/concurrent_statements.h"

#include "trace/row_set.h"

/* Returns an execution of the same request that ran while the execution at `index` was deferred,
 * and that conflicts with the rest of the deferred execution's transaction. Returns nullptr if
 * there is none. */
static const StepExecution *find_conflicting_execution(const Trace *trace, guint index) {
    const StepExecution *deferred = trace->executions->pdata[index];
    g_autoptr(RowSet) read_rows = row_set_new(), written_rows = row_set_new();
    for (guint i = index; i < trace->executions->len; i++) {
        const StepExecution *execution = trace->executions->pdata[i];
        if (!execution_is_in_request(execution, deferred) ||
            execution->connection_slot != deferred->connection_slot)
            continue;
        row_set_add_execution(read_rows, trace, execution, READ_ACCESS_KINDS);
        row_set_add_execution(written_rows, trace, execution, WRITE_ACCESS_KINDS);
        if (execution->status_after == TRANSACTION_IDLE)
            break;
    }
    EACH (const StepExecution, execution, trace->executions) {
        const int distance = deferred->statement_number - execution->statement_number;
        if (execution_is_in_request(execution, deferred) && distance > 0 &&
            distance <= deferred->reordered_statement_count &&
            (row_set_get_overlap(written_rows, trace, execution, READ_ACCESS_KINDS) ||
             row_set_get_overlap(read_rows, trace, execution, WRITE_ACCESS_KINDS) ||
             row_set_get_overlap(written_rows, trace, execution, WRITE_ACCESS_KINDS) ==
                 OVERLAP_ROW))
            return execution;
    }
    return nullptr;
}

char *concurrent_statements_find_race(const Spec *spec, const Trace *trace) {
    EACH (const StepExecution, execution, trace->executions) {
        if (!execution->reordered_statement_count ||
            session_def_get_step(spec_get_session(spec, execution->session)->def, execution->step)
                ->is_whole)
            continue;
        const StepExecution *conflicting = find_conflicting_execution(trace, execution_index);
        if (conflicting)
            return g_strdup_printf(
                "step %s races with itself: while it sends \"%.80s\", it has other work "
                "in progress that can access the same rows. Only one order of these was run. "
                "Give each a session of its own, or accept that with `whole` on the step",
                execution->step_name, conflicting->sql);
    }
    return nullptr;
}
