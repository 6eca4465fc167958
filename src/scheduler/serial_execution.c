#include "scheduler/serial_execution.h"

#include "scheduler/decision.h"
#include "scheduler/quiescence.h"
#include "scheduler/teardown.h"

/* Returns the pause at which the sequence must be set for `allocation`, or 0 for the start of the
 * execution. An insert calls nextval() before it blocks, so the allocations after a wait start with
 * the next row. */
static int find_sequence_restore_pause(const Trace *observed,
                                       const SequenceAllocation *allocation) {
    EACH_ITEM (const SequenceAllocation, other, observed->sequence_allocations)
        if (other < allocation && other->execution == allocation->execution &&
            other->position.sequence_index == allocation->position.sequence_index)
            return allocation->pause_count + allocation->is_after_wait;
    return 0;
}

/* Sets the sequences that the observed `execution` used from `pause_number` on, and stores the next
 * pause that has an allocation in `*next_pause`. */
[[nodiscard]] static bool restore_sequence_positions(const Run *run, const StepExecution *execution,
                                                     int pause_number, int *next_pause) {
    const Trace *observed = run->serial_plan->observed_trace;

    *next_pause = PAUSE_AT_END;
    EACH_ITEM (const SequenceAllocation, allocation, observed->sequence_allocations) {
        const int restore_pause = allocation->execution == execution
                                      ? find_sequence_restore_pause(observed, allocation)
                                      : -1;
        if (restore_pause == pause_number &&
            !fixture_set_sequence_position(
                run->fixture, &allocation->position,
                run->serial_plan->variant &&
                    trace_has_unrepeatable_nextval(
                        observed, run_get_spec_properties(run)->caches_sequence_values),
                run->error))
            return false;
        *next_pause = restore_pause > pause_number ? MIN(*next_pause, restore_pause) : *next_pause;
    }
    return true;
}

[[nodiscard]] static bool execute_serial_step(Executor *executor, Backend *backend,
                                              const SerialExecution *planned) {
    const Run *run = executor->run;
    executor_set_serial_step(executor, planned);
    if (planned->step == STEP_ROLLBACK)
        return executor_rollback_transaction(executor, backend);
    const StepExecution *observed = planned->observed_execution;
    if (run->serial_plan->delay_us && observed && !observed->statement_number &&
        (observed->status_before == TRANSACTION_IDLE ||
         footprint_has_property(observed->footprint, SQL_PROPERTY_STATEMENT_CLOCK)))
        g_usleep((gulong)run->serial_plan->delay_us);
    SchedulerAction action = {.step = planned->step};
    if (!restore_sequence_positions(run, observed, 0, &action.pause_number))
        return false;
    if (action.pause_number == PAUSE_AT_END || planned->should_fail || planned->should_roll_back)
        action.pause_number = PAUSE_NEVER;
    if (!executor_start_step(executor, backend, &action) || !wait_for_quiescence(executor))
        return false;
    while (backend->state == BACKEND_PAUSED)
        if (!restore_sequence_positions(run, observed, action.pause_number, &action.pause_number) ||
            !pause_control_continue_execution(executor->pauses, backend, &action) ||
            !wait_for_quiescence(executor))
            return false;
    return !run_get_session_status(run, planned->session).is_polling ||
           run_set_abort_error(
               run, RUN_INFEASIBLE,
               "serial order is infeasible: step \"%s\" of session \"%s\" has to poll",
               backend->execution->name, run_get_client(run, planned->session)->name);
}

/* Removes and returns the first of `statements` that has `fingerprint`, or returns nullptr. The
 * application may take another path than in the schedule and need not retry, so its statements are
 * matched by fingerprint to get their generated values. */
static const StepExecution *take_matching_statement(GPtrArray *statements, uint64_t fingerprint) {
    EACH (const StepExecution, execution, statements)
        if (execution->fingerprint == fingerprint)
            return g_ptr_array_steal_index(statements, execution_index);
    return nullptr;
}

[[nodiscard]] static bool run_application_step(Executor *executor, Backend *backend,
                                               const SerialExecution *planned) {
    const Run *run = executor->run;
    const Trace *observed = run->serial_plan->observed_trace;
    Client *client = run_get_client(run, planned->session);
    g_autoptr(GPtrArray) statements = g_ptr_array_new();
    EACH (StepExecution, execution, observed->executions)
        if (execution_is_effective_in_request(observed, execution, planned->observed_execution))
            g_ptr_array_add(statements, execution);

    for (bool is_first = true;
         is_first || run_get_session_status(run, planned->session).pause_number; is_first = false) {
        PendingStatement pending_statement;
        if (!client->application_methods->wait_for_statement(client, run->trace, planned->step,
                                                             &pending_statement, run->error))
            return false;
        if (is_first && run->serial_plan->delay_us)
            g_usleep((gulong)run->serial_plan->delay_us);
        const SerialExecution statement_step = {planned->session, planned->step, planned->attempt,
                                                .observed_execution = take_matching_statement(
                                                    statements, pending_statement.fingerprint)};
        const bool has_succeeded = execute_serial_step(executor, backend, &statement_step);
        executor_set_serial_step(executor, planned);
        if (!has_succeeded)
            return false;
    }
    return true;
}

bool serial_execution_run_order(Executor *executor) {
    const Run *run = executor->run;
    EACH_ITEM (const DecisionRecord, decision, run->serial_plan->observed_trace->decisions)
        if (decision->kind == DECISION_PICK)
            decision_apply_pick(executor, &decision->action);
    BitSet sessions = 0;
    EACH_ITEM (const SerialExecution, execution, run->serial_plan->executions)
        sessions |= execution->step == 0 && execution->attempt == 1 ? BIT(execution->session) : 0;
    if (!run_prestart_applications(run, sessions))
        return false;
    EACH_ITEM (const SerialExecution, execution, run->serial_plan->executions) {
        Client *client = run_get_client(run, execution->session);
        client->methods->advance_to_attempt(client, execution->attempt);
        StepPreview preview = {0};
        if (client->application_methods && execution->step >= 0 &&
            !client->methods->preview_step(client, execution->step, &preview, run->error))
            return false;
        if (!(preview.runs_application ? run_application_step : execute_serial_step)(
                executor, &executor->pool->backends[execution->session], execution))
            return false;
    }
    return teardown_finalize_run(executor);
}
