#include "scheduler/backend_driver.h"

#include "base/interrupt.h"
#include "scheduler/wait_graph.h"

constexpr int INITIAL_PROBE_INTERVAL_US = 1000;
constexpr int SHORT_PROBE_INTERVAL_US = 80; /* for SQL that has blocked before */

bool backend_record_wait(Executor *executor, Backend *backend, const WaitStatus *status) {
    const Run *run = executor->run;
    const StepExecution *execution = backend->execution;
    const BitSet blocking_sessions = backend_pool_get_sessions(executor->pool, status->blockers);
    const TraceEvent *last_event = trace_get_event(run->trace, run->trace->events->len - 1);
    const bool has_just_continued =
        last_event->kind == TRACE_EVENT_CONTINUE && last_event->execution == execution;
    const bool is_same_wait =
        execution->was_blocked && backend->blockers == status->blockers && !has_just_continued;
    const bool has_no_new_blocker =
        backend->state == BACKEND_WAITING && !(status->blockers & ~backend->blockers);
    const bool was_running = backend->state == BACKEND_RUNNING;
    backend_mark_blocked(backend, status);
    if (was_running && !executor_handle_block(executor, backend, blocking_sessions))
        return false;
    execution_mark_blocked(backend, blocking_sessions);
    if (run->serial_plan)
        return run_set_abort_error(
            run, RUN_INFEASIBLE,
            "serial order is infeasible: step \"%s\" of session \"%s\" is blocked", execution->name,
            run_get_client(run, backend->session)->name);
    if (is_same_wait || has_no_new_blocker)
        return true;
    if (!executor_record_pending_pause(executor, nullptr))
        return false;
    TraceEvent *event = trace_add_event(run->trace, TRACE_EVENT_WAIT, execution);
    event->wait_kind = backend->wait_kind;
    event->blocking_sessions = blocking_sessions;
    return wait_graph_record_locks(executor->pool);
}

[[nodiscard]] static bool abort_on_step_timeout(const Run *run, const Backend *backend) {
    g_autofree char *reason = wait_status_describe_backend(backend_get_control_connection(backend),
                                                           backend->connection->pid);
    run->trace->timeout_description = g_strdup_printf(
        "%s of %s did not end within the step timeout of %g s: %s", backend->execution->name,
        run_get_client(run, backend->session)->name,
        (double)run_get_workspace(run)->target->step_timeout_us / G_USEC_PER_SEC, reason);
    return run_set_abort_error(run, RUN_TIMEOUT, "%s", run->trace->timeout_description);
}

static bool poll_connection_input(Connection *connection, int64_t wait_us) {
    if (!connection->is_busy || connection->reports.length || connection->rejection_reason)
        return true;
    return connection_poll_sockets(&connection, 1, wait_us) &&
           (connection_read_input(connection) || connection->reports.length);
}

/* Waits until `backend` has a complete reply or a pause report. If the backend blocks first, sets
 * `*is_blocked` and `*status` instead. */
[[nodiscard]] static bool wait_for_input_or_block(Executor *executor, Backend *backend,
                                                  BackendStopCondition stop_condition,
                                                  WaitStatus *status, bool *is_blocked) {
    const Run *run = executor->run;
    const int64_t start_time_us = g_get_monotonic_time();
    int64_t interval_us = backend_has_sql_blocked_before(backend) ? SHORT_PROBE_INTERVAL_US
                                                                  : INITIAL_PROBE_INTERVAL_US;
    for (int64_t now_us = start_time_us, next_probe_us = start_time_us + interval_us;
         !poll_connection_input(backend->connection, next_probe_us - now_us);) {
        if ((now_us = g_get_monotonic_time()) < next_probe_us)
            continue;
        if (!interrupt_check_pending(run->error))
            return false;
        if (backend->elapsed_us + now_us - start_time_us >
            run_get_workspace(run)->target->step_timeout_us)
            return abort_on_step_timeout(run, backend);

        /* The probe also detects a server stall, which would delay a timer. */
        WaitStatus statuses[MAX_SESSION_COUNT];
        if (!wait_graph_query_edges(executor->pool, executor->timers, BIT(backend->index),
                                    statuses))
            return false;
        *status = statuses[backend->index];
        /* Input that the backend sent before it blocked must be handled first. */
        *is_blocked = stop_condition == BACKEND_STOP_ON_WAIT && wait_status_is_blocked(status) &&
                      !connection_poll_sockets(&backend->connection, 1, 0);
        if (*is_blocked)
            break;
        interval_us = MIN(interval_us + interval_us / 2, INTERRUPT_POLL_INTERVAL_US);
        next_probe_us = (now_us = g_get_monotonic_time()) + interval_us;
    }
    backend_add_elapsed_time(backend, g_get_monotonic_time() - start_time_us);
    return true;
}

bool backend_run_until_blocked(Executor *executor, Backend *backend,
                               BackendStopCondition stop_condition) {
    const Run *run = executor->run;
    const StepExecution *execution = backend->execution;
    if (!executor_record_pending_pause(executor, nullptr))
        return false;
    backend_resume_process(backend);
    backend_set_state(backend, BACKEND_RUNNING);
    while (backend->state == BACKEND_RUNNING && backend->execution == execution) {
        WaitStatus status;
        bool is_blocked = false;
        if (!backend->access_log.segment.execution)
            access_log_open_segment(&backend->access_log, run->trace, execution);
        if (!wait_for_input_or_block(executor, backend, stop_condition, &status, &is_blocked))
            return false;
        if (is_blocked)
            return backend_record_wait(executor, backend, &status);
        if (backend->elapsed_us > run_get_workspace(run)->target->step_timeout_us &&
            backend->connection->is_busy)
            return abort_on_step_timeout(run, backend);
        PauseReport *report = g_queue_pop_head(&backend->connection->reports);
        if (!(report ? executor_handle_report(executor, backend, report)
                     : executor_handle_reply(executor, backend)))
            return false;
    }
    return true;
}
