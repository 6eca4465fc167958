#include "scheduler/pause_control.h"

#include "fixture/pause_runtime.h"
#include "scheduler/wait_graph.h"

/* The pause state of one backend's execution. */
typedef struct {
    int target_pause; /* the number of the pause at which the execution must stop */
    bool is_speculative;
    PauseReport *report;  /* the report of the current pause; nullptr between two parts */
    bool is_recorded;     /* The current pause is a trace event. */
    guint decision_index; /* the execution's latest decision that a permutation would name */
} PauseState;

struct PauseControl {
    BackendPool *pool;
    PauseState states[MAX_SESSION_COUNT]; /* indexed by Backend.index */
    Backend *pending_backend;
    bool is_speculation_disabled; /* Speculation has failed in this run. */
};

PauseControl *pause_control_new(BackendPool *pool) {
    PauseControl *pauses = g_new0(PauseControl, 1);
    pauses->pool = pool;
    return pauses;
}

void pause_control_free(PauseControl *pauses) {
    for (int i = 0; i < MAX_SESSION_COUNT; i++)
        pause_report_free(pauses->states[i].report);
    g_free(pauses);
}

void pause_control_start_run(PauseControl *pauses) {
    pauses->is_speculation_disabled = false;
}

void pause_control_start_attempt(PauseControl *pauses) {
    pauses->pending_backend = nullptr;
}

Backend *pause_control_get_pending_backend(const PauseControl *pauses) {
    return pauses->pending_backend;
}

bool pause_control_is_recorded(const PauseControl *pauses, const Backend *backend) {
    return pauses->states[backend->index].is_recorded;
}

bool pause_control_is_speculative(const PauseControl *pauses, const Backend *backend) {
    return pauses->states[backend->index].is_speculative;
}

/* Returns the pause lock mode for `action`. An execution that will be continued at every pause runs
 * speculatively: it only reports its pauses, and the scheduler makes the same decisions afterwards.
 * Speculation is unsafe if the execution could unblock a backend, or commit a state that an
 * invariant must see. */
static PauseLockMode choose_pause_lock_mode(const PauseControl *pauses, const Backend *backend,
                                            const SchedulerAction *action) {
    if (action->pause_number == PAUSE_NEVER)
        return PAUSE_LOCK_DISABLED;
    const bool may_unblock = backend_pool_find_by_state(pauses->pool, BACKEND_WAITING) &&
                             (execution_can_release_locks_early(backend->execution) ||
                              !run_get_workspace(pauses->pool->run)->server);
    const bool is_unobserved =
        !may_unblock &&
        !footprint_has_property(backend->execution->footprint, SQL_PROPERTY_INNER_COMMIT);
    return action->pause_number == PAUSE_AT_END ||
                   (action->is_auto_continued && is_unobserved && !pauses->is_speculation_disabled)
               ? PAUSE_LOCK_RELEASED
               : PAUSE_LOCK_HELD;
}

bool pause_control_start_execution(PauseControl *pauses, Backend *backend,
                                   const SchedulerAction *action) {
    const PauseLockMode mode = choose_pause_lock_mode(pauses, backend, action);
    PauseState *state = &pauses->states[backend->index];
    pause_report_free(state->report);
    *state = (PauseState){.target_pause = action->pause_number,
                          .is_speculative = mode == PAUSE_LOCK_RELEASED,
                          .decision_index = pauses->pool->run->trace->decisions->len - 1};
    return backend->execution->is_driver_internal || backend_set_pause_lock(backend, mode, false);
}

[[nodiscard]] static bool resume_execution(PauseControl *pauses, Backend *backend,
                                           PauseLockMode mode) {
    PauseState *state = &pauses->states[backend->index];
    g_autoptr(PauseReport) report = g_steal_pointer(&state->report);
    backend_set_state(backend, BACKEND_RUNNING);
    if (report && state->is_speculative)
        return true;
    state->is_speculative = mode == PAUSE_LOCK_RELEASED;
    return backend_set_pause_lock(backend, mode, report != nullptr) &&
           (report || sender_send_next_part(backend->sender));
}

bool pause_control_handle_pause(PauseControl *pauses, Backend *backend, PauseReport *report) {
    const Run *run = pauses->pool->run;
    PauseState *state = &pauses->states[backend->index];
    const StepExecution *execution = backend->execution;
    state->report = report;
    state->is_recorded = false;
    if (execution->pause_count == MAX_PAUSE_COUNT) {
        state->target_pause = PAUSE_AT_END;
        if (!run->trace->uninstrumented_reason)
            run->trace->uninstrumented_reason =
                g_strdup_printf("step %s has more pauses than the limit of %d; reduce its row "
                                "count, or declare it `whole`",
                                execution->name, MAX_PAUSE_COUNT);
    }
    if (execution->pause_count < state->target_pause)
        return resume_execution(pauses, backend,
                                state->target_pause == PAUSE_AT_END ? PAUSE_LOCK_RELEASED
                                                                    : PAUSE_LOCK_HELD);
    backend_set_state(backend, BACKEND_PAUSED);
    pauses->pending_backend = backend;
    return true;
}

bool pause_control_continue_execution(PauseControl *pauses, Backend *backend,
                                      const SchedulerAction *action) {
    const Run *run = pauses->pool->run;
    g_assert(backend->state == BACKEND_PAUSED && action->pause_number != PAUSE_NEVER);
    Trace *trace = run->trace;
    PauseState *state = &pauses->states[backend->index];
    if (state->is_recorded) {
        trace_add_event(trace, TRACE_EVENT_CONTINUE, backend->execution);
        state->decision_index = trace->decisions->len - 1;
    } else if (!run->serial_plan) {
        g_array_index(trace->decisions, DecisionRecord, trace->decisions->len - 1).is_implicit =
            true;
    }
    state->target_pause = action->pause_number;
    pauses->pending_backend = nullptr;
    return resume_execution(pauses, backend, choose_pause_lock_mode(pauses, backend, action));
}

bool pause_control_end_speculation(PauseControl *pauses, Backend *backend) {
    PauseState *state = &pauses->states[backend->index];
    if (!state->is_speculative || state->target_pause == PAUSE_AT_END)
        return true;
    state->is_speculative = false;
    return backend_set_pause_lock(backend, PAUSE_LOCK_HELD, false);
}

bool pause_control_record_pending_pause(PauseControl *pauses) {
    const Run *run = pauses->pool->run;
    const Backend *backend = pauses->pending_backend;
    PauseState *state = &pauses->states[backend->index];
    pauses->pending_backend = nullptr;
    if (state->report && state->is_speculative) {
        pauses->is_speculation_disabled = true;
        return run_set_abort_error(
            run, RUN_RESTART,
            "step \"%s\" of session \"%s\" ran past pause %d, at which it had to stop",
            backend->execution->name, run_get_client(run, backend->session)->name,
            backend->execution->pause_count);
    }
    state->is_recorded = true;
    g_array_index(run->trace->decisions, DecisionRecord, state->decision_index).stop_pause_number =
        backend->execution->pause_count;
    TraceEvent *event = trace_add_event(run->trace, TRACE_EVENT_PAUSE, backend->execution);
    event->pause_number = backend->execution->pause_count;
    event->pause_description = state->report ? pause_describe_report(run->fixture, state->report)
                                             : sender_describe_next_part(backend->sender);
    return wait_graph_record_locks(pauses->pool);
}
