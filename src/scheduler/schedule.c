#include "scheduler/schedule.h"

#include "fixture/pause_runtime.h"
#include "scheduler/decision.h"
#include "scheduler/quiescence.h"
#include "scheduler/replication.h"

[[nodiscard]] static bool choose_pick_value(Executor *executor,
                                            const SchedulerAction *enabled_actions, int count) {
    SchedulerAction chosen;
    if (!decision_choose_action(executor, DECISION_PICK, enabled_actions, count, &chosen))
        return false;
    decision_apply_pick(executor, &chosen);
    return true;
}

[[nodiscard]] static bool choose_all_pick_values(Executor *executor) {
    const Run *run = executor->run;
    SchedulerAction enabled_actions[MAX_PICK_ACTION_COUNT];
    for (int i = 0; i < SEED_CHOICE_COUNT; i++)
        enabled_actions[i] = (SchedulerAction){.kind = ACTION_PICK, .step = PICK_SEED, .value = i};
    const bool is_seeded = run_has_sql_property(run, SQL_PROPERTY_RANDOM_NUMBER) &&
                           !run_has_sql_property(run, SQL_PROPERTY_SETS_SEED);
    if (is_seeded && !choose_pick_value(executor, enabled_actions, SEED_CHOICE_COUNT))
        return false;
    for (int i = 0; i < run->session_count; i++) {
        const Client *client = run_get_client(run, i);
        for (int count; (count = client->methods->list_pick_actions(client, enabled_actions)) > 0;)
            if (!choose_pick_value(executor, enabled_actions, count))
                return false;
    }
    return true;
}

/* Returns true if the remaining setups are separate scheduler actions. */
static bool has_scheduled_setups(const Run *run) {
    const Permutation *permutation = run->plan->followed_permutation;
    return !run->serial_plan &&
           (permutation ? permutation->has_setups
                        : spec_properties_has_sql_property(run_get_spec_properties(run),
                                                           SQL_PROPERTY_CLOCK));
}

/* The sessions whose first setup has not run, and the subsets with each property of StepPreview. */
typedef struct {
    BitSet sessions, transaction_sessions, snapshot_free_sessions, read_only_sessions;
} PendingSetups;

[[nodiscard]] static bool preview_setups(const Run *run, PendingSetups *setups) {
    *setups = (PendingSetups){0};
    for (int i = 0; i < run->session_count; i++) {
        Client *client = run_get_client(run, i);
        StepPreview preview;
        if (!run_get_session_status(run, i).needs_setup ||
            run_get_session_status(run, i).attempt > 1)
            continue;
        if (!client->methods->preview_step(client, STEP_SETUP, &preview, run->error))
            return false;
        setups->sessions |= BIT(i);
        setups->transaction_sessions |= preview.begins_transaction ? BIT(i) : 0;
        setups->snapshot_free_sessions |= preview.is_snapshot_free ? BIT(i) : 0;
        setups->read_only_sessions |= preview.is_read_only ? BIT(i) : 0;
    }
    return true;
}

/* Stores in `*sessions` the sessions whose remaining setup takes a snapshot, and so must precede
 * every step. */
[[nodiscard]] static bool find_snapshot_setups(const Run *run, BitSet *sessions) {
    PendingSetups setups = {0};
    const bool is_previewed = !has_scheduled_setups(run) || preview_setups(run, &setups);
    *sessions = setups.sessions & ~setups.snapshot_free_sessions;
    return is_previewed;
}

/* Chooses the picks, and runs the setups that are not scheduler actions. */
[[nodiscard]] static bool start_sessions(Executor *executor) {
    const Run *run = executor->run;
    PendingSetups setups;
    /* A permutation may omit steps, and may depend on the order in which processes start. */
    const BitSet prestarted_sessions =
        run->plan->followed_permutation ? 0 : bitset_create_range(0, run->session_count);
    if (!choose_all_pick_values(executor) || !run_prestart_applications(run, prestarted_sessions) ||
        !preview_setups(run, &setups))
        return false;
    const BitSet schedulable_sessions =
        setups.transaction_sessions &
        (setups.read_only_sessions == setups.sessions ? setups.sessions
                                                      : setups.snapshot_free_sessions);
    EACH_BIT (i, setups.sessions & ~(has_scheduled_setups(run) ? schedulable_sessions : 0))
        if (!executor_start_step(executor, &executor->pool->backends[i],
                                 &(SchedulerAction){.step = STEP_SETUP}) ||
            !wait_for_quiescence(executor))
            return false;
    return true;
}

static const FaultKind CONNECTION_FAULTS[] = {FAULT_BEFORE, FAULT_AFTER, FAULT_LATE};

typedef struct {
    SchedulerAction actions[(G_N_ELEMENTS(CONNECTION_FAULTS) + 3) * MAX_SESSION_COUNT];
    int count;
} EnabledActions;

[[nodiscard]] static bool append_step_actions(Executor *executor, const Backend *backend,
                                              EnabledActions *enabled) {
    const Run *run = executor->run;
    Client *client = run_get_client(run, backend->session);
    const SessionStatus status = run_get_session_status(run, backend->session);
    if (!status.has_step || executor_is_poll_redundant(executor, backend->session))
        return true;
    const int step =
        status.needs_setup && has_scheduled_setups(run) ? STEP_SETUP : status.next_step;
    StepPreview preview;
    if (!client->methods->preview_step(client, step, &preview, run->error))
        return false;
    SchedulerAction action = {.kind = ACTION_STEP,
                              .session = backend->session,
                              .step = step,
                              .attempt = status.attempt,
                              .value = status.statement_count};
    /* The first poll of a step explores the same pauses as the later polls would. */
    const bool polls_again = status.is_polling && !status.pause_number &&
                             backend_get_transaction_status(backend) == TRANSACTION_IDLE;
    action.pause_number =
        preview.is_whole || polls_again || !fixture_has_pauses(run->fixture) ? PAUSE_NEVER : 1;
    enabled->actions[enabled->count++] = action;
    for (size_t i = 0;
         preview.may_drop && !executor_has_injected_fault(executor, backend->session) &&
         i < G_N_ELEMENTS(CONNECTION_FAULTS);
         i++) {
        action.fault = CONNECTION_FAULTS[i];
        enabled->actions[enabled->count++] = action;
    }
    return true;
}

/* Enables one session's teardown, which may unblock a backend before that backend times out. */
static void append_teardown_action(const Executor *executor, EnabledActions *enabled) {
    const Run *run = executor->run;
    for (int i = 0; i < run->session_count; i++) {
        const SessionStatus status = run_get_session_status(run, i);
        if (executor->pool->backends[i].state == BACKEND_IDLE && status.needs_teardown &&
            !status.is_polling) {
            enabled->actions[enabled->count++] = (SchedulerAction){.kind = ACTION_FINISH,
                                                                   .session = i,
                                                                   .step = STEP_TEARDOWN,
                                                                   .attempt = status.attempt};
            return;
        }
    }
}

static SchedulerAction build_continue_action(const Backend *backend) {
    SchedulerAction action = action_build_for_execution(backend->execution, ACTION_CONTINUE);
    action.pause_number = backend->execution->pause_count + 1;
    return action;
}

[[nodiscard]] static bool collect_enabled_actions(Executor *executor, EnabledActions *enabled) {
    const BackendPool *pool = executor->pool;
    enabled->count = 0;
    BitSet snapshot_setup_sessions;
    if (!find_snapshot_setups(executor->run, &snapshot_setup_sessions))
        return false;
    EACH_BIT (i, snapshot_setup_sessions ? snapshot_setup_sessions
                                         : backend_pool_find_by_state(pool, BACKEND_IDLE) |
                                               backend_pool_find_by_state(pool, BACKEND_PAUSED)) {
        const Backend *backend = &pool->backends[i];
        if (backend->state == BACKEND_PAUSED)
            enabled->actions[enabled->count++] = build_continue_action(backend);
        else if (backend->is_orphan && backend->connection)
            enabled->actions[enabled->count++] =
                action_build_for_execution(backend->execution, ACTION_DELIVER);
        else if (!backend->is_orphan && !append_step_actions(executor, backend, enabled))
            return false;
    }
    const bool has_only_timeouts = enabled->count == 0;
    EACH_BIT (i, backend_pool_find_by_state(pool, BACKEND_WAITING))
        if (timeout_state_has_timeout(pool->backends[i].timeouts) &&
            pool->backends[i].wait_kind != WAIT_STANDBY)
            enabled->actions[enabled->count++] =
                action_build_for_execution(pool->backends[i].execution, ACTION_AWAIT);
    if (has_only_timeouts && enabled->count)
        append_teardown_action(executor, enabled);
    return true;
}

static Backend *find_waiting_backend(BackendPool *pool, const SchedulerAction *action) {
    for (int i = pool->run->session_count; i < pool->backend_count; i++) {
        Backend *orphan = &pool->backends[i];
        if (orphan->session == action->session && orphan->state == BACKEND_WAITING &&
            orphan->execution->attempt == action->attempt)
            return orphan;
    }
    return &pool->backends[action->session];
}

[[nodiscard]] static bool execute_action(Executor *executor, Teardown *teardown,
                                         const SchedulerAction *action, bool *is_finished) {
    Backend *backend = &executor->pool->backends[action->session];
    if (!executor_record_pending_pause(executor,
                                       action->kind == ACTION_CONTINUE ? backend : nullptr))
        return false;
    switch (action->kind) {
    case ACTION_CONTINUE: return executor_continue_step(executor, backend, action);
    case ACTION_STEP:
    case ACTION_FINISH: return executor_start_step(executor, backend, action);
    case ACTION_AWAIT:
        return backend_wait_for_timeout(executor, find_waiting_backend(executor->pool, action));
    case ACTION_DELIVER: return executor_deliver_late_step(executor, action->session);
    case ACTION_END_SCHEDULE: return teardown_advance_sessions(teardown, is_finished);
    default: return replication_apply_action(executor, action->kind);
    }
}

bool schedule_run_attempt(Executor *executor, Teardown *teardown) {
    if (!start_sessions(executor))
        return false;
    for (bool is_finished = false; !is_finished;) {
        EnabledActions enabled;
        SchedulerAction action;
        if (!collect_enabled_actions(executor, &enabled) ||
            !decision_choose_action(executor, DECISION_ACTION, enabled.actions, enabled.count,
                                    &action) ||
            !execute_action(executor, teardown, &action, &is_finished) ||
            (!is_finished && !wait_for_quiescence(executor)))
            return false;
    }
    return teardown_finalize_run(executor);
}
