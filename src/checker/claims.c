#include "checker/claims.h"

#include "serializability/transaction_spans.h"

static bool matches_session_step(const Expectation *expectation, int session, int step) {
    return (expectation->sessions & BIT(session)) &&
           (expectation->step_index == STEP_ANY || expectation->step_index == step);
}

static bool matches_wait_or_failure_claim(const Expectation *expectation,
                                          const StepExecution *execution) {
    if (expectation->claim == CLAIM_WAITS)
        return execution->was_blocked &&
               (!expectation->blockers || (execution->blocking_sessions & expectation->blockers));
    const StatementResult *failure = reply_get_error(execution->reply);
    const char *sqlstate = execution->fault_sqlstate ? execution->fault_sqlstate
                           : failure                 ? failure->sqlstate
                                                     : nullptr;
    return sqlstate && sqlstate_is_in_list(expectation->sqlstates, sqlstate);
}

/* Returns true if the error of `failed_execution` aborted an explicit transaction. An error in
 * autocommit mode rolls back only its own statement. */
static bool has_aborted_transaction(const Trace *trace, const StepExecution *failed_execution) {
    if (failed_execution->status_after != TRANSACTION_FAILED)
        return failed_execution->status_before != TRANSACTION_IDLE;
    EACH (const StepExecution, execution, trace->executions)
        if (execution->session == failed_execution->session &&
            execution->start_event_index > failed_execution->start_event_index &&
            execution->status_after != TRANSACTION_FAILED)
            return !sql_summary_has_kind(&execution->sql_summary, STATEMENT_ROLLBACK_TO);
    return true;
}

static bool is_satisfied_by_session(const Trace *trace, const Expectation *expectation,
                                    const ExpectationResult *result, int session) {
    if (expectation->claim == CLAIM_RETURNS)
        return result->matching_sessions & BIT(session);
    if (expectation->claim == CLAIM_FAILS || expectation->claim == CLAIM_WAITS) {
        EACH (const StepExecution, execution, trace->executions)
            if (execution->session == session &&
                matches_session_step(expectation, session, execution->step) &&
                matches_wait_or_failure_claim(expectation, execution))
                return true;
        return false;
    }
    if (expectation->step_index == STEP_ANY)
        return trace_get_session(trace, session)->has_succeeded;
    const StepExecution *execution =
        trace_find_last_execution(trace, session, expectation->step_index);
    if (!execution || !execution->reply || execution->fault_sqlstate ||
        execution->statement_number || (execution->response && execution->response->has_failed))
        return false;
    if (expectation->claim == CLAIM_AFFECTS)
        return !reply_get_error(execution->reply) &&
               statement_result_get_row_count(reply_get_last_result(execution->reply)) ==
                   expectation->row_count;
    if (reply_get_error(execution->reply) &&
        (!execution->is_error_caught || has_aborted_transaction(trace, execution)))
        return false;
    return !execution_is_rolled_back_commit(execution) &&
           execution_is_final_attempt(trace, execution);
}

bool claim_is_satisfied(const CheckedTrace *checked_trace, guint index) {
    const Trace *trace = checked_trace->trace;
    const Expectation *expectation = checked_trace->spec->expectations->pdata[index];
    switch (expectation->claim) {
    case CLAIM_SQL: return trace_get_expectation(trace, index)->is_assertion_true;
    case CLAIM_BREAKS:
        return trace_get_invariant(trace, (guint)expectation->invariant_index)->is_violated;
    case CLAIM_HOLDS:
        return !trace_get_invariant(trace, (guint)expectation->invariant_index)->is_violated;
    case CLAIM_ANOMALY:
        return checked_trace->anomaly &&
               (!expectation->anomaly || expectation->anomaly == checked_trace->anomaly);
    default: break;
    }
    int satisfied_count = 0;
    EACH_BIT (session, expectation->sessions)
        satisfied_count += is_satisfied_by_session(trace, expectation,
                                                   trace_get_expectation(trace, index), session);
    if (expectation->quantifier == QUANTIFIER_ALL)
        return satisfied_count == bitset_count_members(expectation->sessions);
    return expectation->quantifier == QUANTIFIER_ONE ? satisfied_count == 1 : satisfied_count > 0;
}
