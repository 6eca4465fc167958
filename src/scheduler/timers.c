#include "scheduler/timers.h"

#include "base/interrupt.h"
#include "sql/sql_text.h"

constexpr int INITIAL_TIMER_MS = 4;
constexpr int TIMER_BACKOFF_FACTOR = 3;
constexpr int MAX_TIMER_MS = 5000;

/* The timers that one execution requires, according to the plan or an earlier attempt. */
typedef struct {
    int session, step, attempt;
    int64_t statement_count; /* the application's earlier statements in the step */
    int deadlock_timeout_ms; /* nonzero if the execution must be a deadlock victim */
    int timeout_ms;          /* nonzero if the execution must time out */
    bool must_not_time_out;
} TimerHint;

struct TimerController {
    const Run *run;
    GArray *hints; /* TimerHint */
};

struct TimeoutState {
    bool has_timeout;
    bool can_override_timeout;
    int64_t session_timeout_ms; /* the timeout that the session itself has set */
    GString *undo_local_sql;    /* SET statements that revert this transaction's overrides */
    GString *undo_session_sql;  /* SET statements that revert the session-level overrides */
    bool is_undone_locally;     /* `undo_session_sql` has been applied with SET LOCAL. */
    bool is_overridden;
};

TimerController *timer_controller_new(const Run *run) {
    TimerController *timers = g_new(TimerController, 1);
    *timers = (TimerController){run, g_array_new(FALSE, FALSE, sizeof(TimerHint))};
    return timers;
}

void timer_controller_free(TimerController *timers) {
    g_array_unref(timers->hints);
    g_free(timers);
}

guint timer_controller_get_hint_count(const TimerController *timers) {
    return timers->hints->len;
}

TimeoutState *timeout_state_new(void) {
    TimeoutState *state = g_new(TimeoutState, 1);
    *state = (TimeoutState){.undo_local_sql = g_string_new(nullptr),
                            .undo_session_sql = g_string_new(nullptr)};
    return state;
}

void timeout_state_free(TimeoutState *state) {
    g_string_free(state->undo_local_sql, TRUE);
    g_string_free(state->undo_session_sql, TRUE);
    g_free(state);
}

void timeout_state_reset(TimeoutState *state) {
    g_string_truncate(state->undo_local_sql, 0);
    g_string_truncate(state->undo_session_sql, 0);
    state->is_overridden = false;
    state->session_timeout_ms = 0;
}

bool timeout_state_is_overridden(const TimeoutState *state) {
    return state->is_overridden;
}

bool timeout_state_has_timeout(const TimeoutState *state) {
    return state->has_timeout;
}

static TimerHint *find_hint(TimerController *timers, const SchedulerAction *action,
                            bool should_create) {
    for (guint i = 0; i < timers->hints->len; i++) {
        TimerHint *hint = &g_array_index(timers->hints, TimerHint, i);
        if (hint->session == action->session &&
            (hint->step == action->step || hint->step == STEP_ANY) &&
            (hint->attempt == action->attempt || !hint->attempt) &&
            hint->statement_count == action->value)
            return hint;
    }
    if (!should_create)
        return nullptr;
    const TimerHint hint = {.session = action->session,
                            .step = action->step,
                            .attempt = action->attempt,
                            .statement_count = action->value};
    g_array_append_val(timers->hints, hint);
    return &g_array_index(timers->hints, TimerHint, timers->hints->len - 1);
}

static TimerHint *find_execution_hint(TimerController *timers, const StepExecution *execution,
                                      bool should_create) {
    const SchedulerAction action = action_build_for_execution(execution, ACTION_STEP);
    return find_hint(timers, &action, should_create);
}

int timer_controller_get_deadlock_timeout_ms(TimerController *timers, const StepExecution *victim) {
    return find_execution_hint(timers, victim, true)->deadlock_timeout_ms;
}

static void add_hint(TimerController *timers, const SchedulerAction *action) {
    if (action->kind != ACTION_VICTIM && action->kind != ACTION_AWAIT)
        return;
    TimerHint *hint = find_hint(timers, action, true);
    *(action->kind == ACTION_VICTIM ? &hint->deadlock_timeout_ms : &hint->timeout_ms) =
        INITIAL_TIMER_MS;
}

void timer_controller_start_run(TimerController *timers) {
    const RunPlan *plan = timers->run->plan;
    g_array_set_size(timers->hints, 0);
    for (guint i = 0; plan->prefix && i < plan->prefix->len; i++)
        add_hint(timers, &g_array_index(plan->prefix, SchedulerAction, i));
    const Permutation *permutation = plan->followed_permutation;
    for (guint i = 0; permutation && i < permutation->items->len; i++) {
        const PermutationItem *item = permutation->items->pdata[i];
        SchedulerAction action = item->action;
        action.kind = item->is_victim ? ACTION_VICTIM : action.kind;
        add_hint(timers, &action);
    }
}

static void increase_timeout(int *milliseconds) {
    *milliseconds = MIN(*milliseconds * TIMER_BACKOFF_FACTOR, MAX_TIMER_MS);
}

bool timer_controller_restart_with_backoff(TimerController *timers, const char *reason) {
    for (guint i = 0; i < timers->hints->len; i++) {
        increase_timeout(&g_array_index(timers->hints, TimerHint, i).deadlock_timeout_ms);
        increase_timeout(&g_array_index(timers->hints, TimerHint, i).timeout_ms);
    }
    return run_set_abort_error(timers->run, RUN_RESTART, "%s", reason);
}

bool timer_controller_require_for_action(TimerController *timers, const TimeoutState *state,
                                         const StepExecution *execution, SchedulerActionKind kind) {
    const Run *run = timers->run;
    const TimerHint *hint = find_execution_hint(timers, execution, true);
    const bool is_timer_set = kind == ACTION_VICTIM
                                  ? hint->deadlock_timeout_ms > 0
                                  : hint->timeout_ms > 0 || !state->can_override_timeout;
    if (is_timer_set)
        return true;
    const SchedulerAction action = action_build_for_execution(execution, kind);
    add_hint(timers, &action);
    return run_set_abort_error(run, RUN_RESTART,
                               "step \"%s\" of session \"%s\" was sent without the required %s",
                               execution->name, run_get_client(run, execution->session)->name,
                               kind == ACTION_VICTIM ? "deadlock_timeout" : "timeout");
}

bool timer_controller_check_reply(TimerController *timers, const TimeoutState *state,
                                  const StepExecution *execution, int64_t send_time_us,
                                  int64_t elapsed_us) {
    const Run *run = timers->run;
    const StatementResult *failure = reply_get_error(execution->reply);
    if (failure && failure->is_deadlock && !execution->is_victim) {
        /* The server detects a deadlock between two lock upgrades without a timer, so the scheduler
         * cannot choose that victim. */
        TimerHint *hint = find_execution_hint(timers, execution, false);
        const bool is_from_override =
            run_get_workspace(run)->can_set_deadlock_timeout && hint && hint->deadlock_timeout_ms &&
            g_get_monotonic_time() - send_time_us >= INT64_C(1000) * hint->deadlock_timeout_ms;
        if (is_from_override) {
            increase_timeout(&hint->deadlock_timeout_ms);
            return run_set_abort_error(
                run, RUN_RESTART,
                "step \"%s\" of session \"%s\" detected a deadlock but was not the chosen victim",
                execution->name, run_get_client(run, execution->session)->name);
        }
        run->trace->has_uncontrolled_race |=
            execution->was_blocked && !run_get_workspace(run)->can_set_deadlock_timeout;
    }
    if (!failure || !failure->is_timeout || execution->is_timeout_awaited ||
        run_has_sql_property(run, SQL_PROPERTY_SIGNAL))
        return true;
    TimerHint *hint = find_execution_hint(timers, execution, true);
    /* `await` in a permutation also covers a step that is slow without being blocked. */
    const bool had_full_timeout =
        !state->can_override_timeout || hint->timeout_ms >= state->session_timeout_ms;
    if (hint->timeout_ms && !execution->was_blocked && had_full_timeout &&
        run->plan->followed_permutation)
        return true;
    increase_timeout(&hint->timeout_ms);
    const bool is_slow_without_pauses = elapsed_us >= INT64_C(900) * state->session_timeout_ms;
    hint->must_not_time_out |=
        execution->was_blocked || (execution->pause_count && !is_slow_without_pauses);
    return run_set_abort_error(
        run, RUN_RESTART,
        "step \"%s\" of session \"%s\" timed out where the schedule has no `await`",
        execution->name, run_get_client(run, execution->session)->name);
}

static int64_t parse_duration_ms(const char *text) {
    char *unit;
    const int64_t amount = g_ascii_strtoll(text, &unit, 10);
    return amount * (g_str_equal(unit, "s")     ? 1000
                     : g_str_equal(unit, "min") ? 60000
                     : g_str_equal(unit, "h")   ? 3600000
                     : g_str_equal(unit, "d")   ? 86400000
                                                : 1);
}

[[nodiscard]] static bool query_timeout_setting(const Run *run, Connection *connection,
                                                const char *name, int64_t *milliseconds) {
    g_autofree char *sql = g_strconcat("SHOW ", name, nullptr);
    g_autoptr(Rows) rows = connection_query_rows(connection, sql, run->error);
    *milliseconds = rows ? parse_duration_ms(rows_get_cell(rows, 0, 0)) : 0;
    return rows != nullptr;
}

/* Sends `sql`. Only a superuser may set deadlock_timeout, so the session's role is reset around
 * that setting. */
[[nodiscard]] static bool send_timeout_settings(const Run *run, Connection *connection,
                                                GString *sql) {
    if (strstr(sql->str, "deadlock_timeout")) {
        g_autoptr(Rows) role = connection_query_rows(connection, "SHOW role", run->error);
        if (!role)
            return false;
        g_string_prepend(sql, "SET LOCAL ROLE NONE;");
        g_string_append(sql, "SET LOCAL role = ");
        sql_append_literal(sql, rows_get_cell(role, 0, 0));
    }
    return !sql->len || connection_exec_sql(connection, sql->str, run->error);
}

static void append_setting_override(TimeoutState *state, const StepExecution *execution,
                                    GString *sql, const char *name, int64_t override_ms,
                                    int64_t original_ms) {
    const char *scope = execution->status_before == TRANSACTION_OPEN ? "LOCAL " : "";
    if (override_ms == original_ms)
        return;
    g_string_append_printf(sql, "SET %s%s = %" PRId64 ";", scope, name, override_ms);
    g_string_append_printf(*scope ? state->undo_local_sql : state->undo_session_sql,
                           "SET %s%s = %" PRId64 ";", scope, name, original_ms);
    state->is_overridden = true;
}

/* Reverts the overrides. A rollback would restore a session-level override that was reverted inside
 * a transaction, so there SET LOCAL only masks that override. */
[[nodiscard]] static bool revert_overrides(const Run *run, TimeoutState *state,
                                           Connection *connection, const StepExecution *execution,
                                           bool is_in_transaction) {
    g_autoptr(GString) sql = g_string_new(
        is_in_transaction && state->is_undone_locally ? "" : state->undo_session_sql->str);
    if (is_in_transaction) {
        g_string_replace(sql, "SET ", "SET LOCAL ", 0);
        g_string_append(sql, state->undo_local_sql->str);
    }
    const bool sets_session_timeout =
        sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_TIMEOUT) &&
        !sql_summary_has_kind(&execution->sql_summary, STATEMENT_SET_LOCAL);
    if (!is_in_transaction || sets_session_timeout)
        g_string_truncate(state->undo_session_sql, 0);
    g_string_truncate(state->undo_local_sql, 0);
    state->is_undone_locally = is_in_transaction;
    return send_timeout_settings(run, connection, sql);
}

static bool has_own_timeout(const StepExecution *execution, bool has_lock_timeout,
                            bool has_statement_timeout) {
    const bool is_set_in_function =
        footprint_has_property(execution->footprint, SQL_PROPERTY_TIMEOUT) &&
        !sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_TIMEOUT);
    return is_set_in_function ||
           sql_is_timeout_enabled(execution->sql, "lock_timeout", has_lock_timeout) ||
           sql_is_timeout_enabled(execution->sql, "statement_timeout", has_statement_timeout);
}

[[nodiscard]] static bool append_timeout_overrides(const Run *run, TimeoutState *state,
                                                   Connection *connection,
                                                   const StepExecution *execution,
                                                   const TimerHint *hint, GString *sql) {
    int64_t lock_timeout_ms, statement_timeout_ms;
    /* A failed transaction rejects SHOW, but the step may roll back to a savepoint and continue. */
    if (execution->status_before == TRANSACTION_FAILED) {
        state->has_timeout = has_own_timeout(execution, state->session_timeout_ms > 0, false);
        return true;
    }
    if (!query_timeout_setting(run, connection, "lock_timeout", &lock_timeout_ms) ||
        !query_timeout_setting(run, connection, "statement_timeout", &statement_timeout_ms))
        return false;
    state->session_timeout_ms = MAX(lock_timeout_ms, statement_timeout_ms);
    /* An override cannot be reverted in a failed transaction, which a savepoint could continue. */
    state->can_override_timeout =
        !footprint_has_property(execution->footprint, SQL_PROPERTY_TIMEOUT) &&
        !run_has_sql_property(run, SQL_PROPERTY_SAVEPOINT);
    if (!state->can_override_timeout) {
        state->has_timeout =
            has_own_timeout(execution, lock_timeout_ms > 0, statement_timeout_ms > 0);
        return true;
    }
    state->has_timeout = lock_timeout_ms || statement_timeout_ms;
    const bool is_statement_timeout_first =
        statement_timeout_ms && (!lock_timeout_ms || statement_timeout_ms <= lock_timeout_ms);
    state->session_timeout_ms = is_statement_timeout_first ? statement_timeout_ms : lock_timeout_ms;
    const int override_ms = hint && state->has_timeout ? hint->timeout_ms : 0;
    /* statement_timeout also ends slow statements, so it keeps its value until the step is known to
     * block. */
    const bool keeps_statement_timeout = !override_ms && !(hint && hint->must_not_time_out);
    append_setting_override(state, execution, sql, "lock_timeout",
                            is_statement_timeout_first ? 0 : override_ms, lock_timeout_ms);
    append_setting_override(state, execution, sql, "statement_timeout",
                            keeps_statement_timeout      ? statement_timeout_ms
                            : is_statement_timeout_first ? override_ms
                                                         : 0,
                            statement_timeout_ms);
    return true;
}

/* Sleeps until the blocked backends have run their deadlock checks. Without the privilege to set
 * deadlock_timeout, the victim is the first backend that checks after the cycle has formed.
 * `control` is nullptr if no backend is blocked. */
[[nodiscard]] static bool wait_for_pending_deadlock_checks(const Run *run, Connection *control) {
    if (!control)
        return true;
    int64_t timeout_ms;
    if (!query_timeout_setting(run, control, "deadlock_timeout", &timeout_ms))
        return false;
    const int64_t deadline = g_get_monotonic_time() + timeout_ms * 1200;
    while (g_get_monotonic_time() < deadline && !interrupt_is_pending())
        g_usleep(INTERRUPT_POLL_INTERVAL_US / 10);
    return interrupt_check_pending(run->error);
}

bool timer_controller_prepare_continuation(TimerController *timers, const StepExecution *execution,
                                           Connection *control) {
    const Run *run = timers->run;
    const TimerHint *hint = find_execution_hint(timers, execution, false);
    return run_get_workspace(run)->can_set_deadlock_timeout || !hint ||
           !hint->deadlock_timeout_ms || wait_for_pending_deadlock_checks(run, control);
}

bool timer_controller_apply_overrides(TimerController *timers, TimeoutState *state,
                                      Connection *connection, const StepExecution *execution,
                                      Connection *control) {
    const Run *run = timers->run;
    constexpr int64_t HOUR_MS = 3600000;
    const SpecProperties *properties = run_get_spec_properties(run);
    const bool sets_deadlock_timeout =
        spec_properties_has_sql_property(properties, SQL_PROPERTY_DEADLOCK_TIMEOUT);
    const TimerHint *hint = find_execution_hint(timers, execution, false);
    state->has_timeout = state->can_override_timeout = false;
    const bool cannot_wait = execution->statement_number &&
                             (sql_summary_is_snapshot_free(&execution->sql_summary) ||
                              sql_summary_has_kind(&execution->sql_summary, STATEMENT_RESET));
    if (cannot_wait ||
        (!hint && !state->is_overridden && !properties->may_time_out && !sets_deadlock_timeout))
        return true;
    if (execution->status_before == TRANSACTION_FAILED)
        return !properties->may_time_out ||
               append_timeout_overrides(run, state, connection, execution, hint, nullptr);
    g_autoptr(GString) sql = g_string_new(nullptr);
    if (!revert_overrides(run, state, connection, execution,
                          execution->status_before == TRANSACTION_OPEN) ||
        (properties->may_time_out &&
         !append_timeout_overrides(run, state, connection, execution, hint, sql)))
        return false;
    const int victim_ms = hint ? hint->deadlock_timeout_ms : 0;
    if (!run_get_workspace(run)->can_set_deadlock_timeout) {
        if (victim_ms && !wait_for_pending_deadlock_checks(run, control))
            return false;
    } else if (victim_ms || sets_deadlock_timeout) {
        append_setting_override(state, execution, sql, "deadlock_timeout",
                                victim_ms ? victim_ms : HOUR_MS + 1, HOUR_MS);
    }
    return send_timeout_settings(run, connection, sql);
}

bool timer_controller_revert_overrides(TimerController *timers, TimeoutState *state,
                                       Connection *connection, const StepExecution *execution) {
    const TransactionStatus status = execution->status_after;
    if (!state->is_overridden || status == TRANSACTION_FAILED || connection_is_lost(connection))
        return true;
    const bool is_reverted =
        revert_overrides(timers->run, state, connection, execution, status == TRANSACTION_OPEN);
    state->is_overridden = state->undo_session_sql->len > 0;
    return is_reverted;
}
