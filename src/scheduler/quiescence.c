#include "scheduler/quiescence.h"

#include "base/interrupt.h"
#include "scheduler/backend_driver.h"
#include "scheduler/decision.h"
#include "scheduler/wait_graph.h"

constexpr int DEADLOCK_CHECK_MARGIN_US = 60000;
/* The timeout for a deadlock check if the role cannot set deadlock_timeout. */
constexpr int DEADLOCK_CHECK_TIMEOUT_US = 30 * G_USEC_PER_SEC;
constexpr int SIGNAL_DELIVERY_TIMEOUT_US = 100000;

bool backend_wait_for_timeout(Executor *executor, Backend *backend) {
    execution_mark_timeout_awaited(backend);
    return timer_controller_require_for_action(executor->timers, backend->timeouts,
                                               backend->execution, ACTION_AWAIT) &&
           backend_run_until_blocked(executor, backend, BACKEND_STOP_ON_REPLY);
}

/* Decides which of `candidates` wakes or is the victim. The enabled actions are in the order in
 * which the backends blocked, reversed for DECISION_VICTIM. */
[[nodiscard]] static Backend *choose_backend(Executor *executor, BitSet candidates,
                                             DecisionKind kind) {
    const Run *run = executor->run;
    Backend *backends = executor->pool->backends;
    SchedulerAction enabled_actions[MAX_SESSION_COUNT] = {0};
    Backend *ordered[MAX_SESSION_COUNT] = {0};
    int count = bitset_count_members(candidates);
    EACH_BIT (i, candidates) {
        int rank = 0;
        EACH_BIT (other, candidates)
            rank += backends[other].wait_order < backends[i].wait_order;
        rank = kind == DECISION_VICTIM ? count - 1 - rank : rank;
        ordered[rank] = &backends[i];
        enabled_actions[rank] = action_build_for_execution(
            ordered[rank]->execution, kind == DECISION_VICTIM ? ACTION_VICTIM : ACTION_WAKE);
    }
    /* A step that has unblocked a backend and then paused may also run to its end first, as a step
     * without pauses would. */
    Backend *paused_backend = pause_control_get_pending_backend(executor->pauses);
    if (kind == DECISION_WAKE && paused_backend && run_get_workspace(run)->server) {
        ordered[count] = paused_backend;
        enabled_actions[count] =
            action_build_for_execution(paused_backend->execution, ACTION_CONTINUE);
        enabled_actions[count++].pause_number = PAUSE_AT_END;
    }
    SchedulerAction chosen = enabled_actions[0];
    const bool can_choose =
        count > 1 && (kind == DECISION_VICTIM || run_get_workspace(run)->server);
    if (can_choose && !decision_choose_action(executor, kind, enabled_actions, count, &chosen))
        return nullptr;
    for (int i = 0; i < count; i++)
        if (enabled_actions[i].session == chosen.session &&
            enabled_actions[i].attempt == chosen.attempt)
            return ordered[i];
    g_assert_not_reached();
}

/* Runs one of the `unblocked` backends. `reblocked` holds the backends that were also unblocked,
 * but are already blocked by one of `unblocked`. */
[[nodiscard]] static bool wake_one_backend(Executor *executor, BitSet unblocked, BitSet reblocked) {
    const Run *run = executor->run;
    /* On a live server the unblocked backends are already running. A backend that was queued behind
     * another could not have run first. */
    BitSet contenders = 0;
    EACH_BIT (i, unblocked)
        contenders |= executor->pool->backends[i].blockers & unblocked ? 0 : BIT(i);
    const bool is_live_server = !run_get_workspace(run)->server;
    run->trace->has_uncontrolled_race |=
        is_live_server && bitset_count_members(contenders | reblocked) > 1;
    Backend *backend = choose_backend(
        executor, is_live_server && contenders ? contenders : unblocked, DECISION_WAKE);
    if (backend && backend->state == BACKEND_PAUSED)
        return pause_control_continue_execution(executor->pauses, backend,
                                                &(SchedulerAction){.pause_number = PAUSE_AT_END});
    return backend && backend_run_until_blocked(executor, backend, BACKEND_STOP_ON_WAIT);
}

static BitSet find_transitive_blockers(const WaitStatus *statuses, BitSet waiting,
                                       int start_index) {
    BitSet reached = statuses[start_index].blockers;
    for (BitSet previous = 0; previous != reached;) {
        previous = reached;
        EACH_BIT (i, previous & waiting)
            reached |= statuses[i].blockers;
    }
    return reached;
}

static BitSet find_cycle_members(const WaitStatus *statuses, BitSet waiting) {
    BitSet members = 0;
    /* The deadlock detector ignores these waits, so a cycle through one of them lasts until the
     * step timeout. */
    EACH_BIT (i, waiting)
        waiting &= statuses[i].waits_for_snapshot || statuses[i].is_blocked_by_secondary
                       ? ~BIT(i)
                       : ~(BitSet)0;
    EACH_BIT (i, waiting)
        members |= find_transitive_blockers(statuses, waiting, i) & BIT(i);
    return members;
}

/* Chooses a victim among the cycle's `members` and waits for its deadlock check, which either fails
 * the victim with 40P01 or reorders the wait queue. */
[[nodiscard]] static bool resolve_deadlock(Executor *executor, BitSet waiting, BitSet members) {
    const Run *run = executor->run;
    Backend *victim = choose_backend(executor, members, DECISION_VICTIM);
    if (!victim ||
        !timer_controller_require_for_action(executor->timers, victim->timeouts, victim->execution,
                                             ACTION_VICTIM) ||
        !executor_record_pending_pause(executor, nullptr))
        return false;

    const int64_t timeout_us = run_get_workspace(run)->can_set_deadlock_timeout
                                   ? INT64_C(2000) * timer_controller_get_deadlock_timeout_ms(
                                                         executor->timers, victim->execution) +
                                         DEADLOCK_CHECK_MARGIN_US
                                   : DEADLOCK_CHECK_TIMEOUT_US;
    const int64_t deadline = g_get_monotonic_time() + timeout_us;
    execution_mark_victim(victim);
    backend_resume_process(victim);

    while (g_get_monotonic_time() < deadline) {
        WaitStatus statuses[MAX_SESSION_COUNT];
        connection_poll_sockets(&victim->connection, 1, timeout_us / 100);
        if (!interrupt_check_pending(run->error) ||
            !wait_graph_query_edges(executor->pool, executor->timers, waiting, statuses))
            return false;
        if (!bitset_contains(find_cycle_members(statuses, waiting), victim->index))
            return backend_run_until_blocked(executor, victim, BACKEND_STOP_ON_WAIT);
    }
    g_autofree char *reason =
        g_strdup_printf("step \"%s\" of session \"%s\" did not run its deadlock check within %g s",
                        victim->execution->name, run_get_client(run, victim->session)->name,
                        (double)timeout_us / G_USEC_PER_SEC);
    return timer_controller_restart_with_backoff(executor->timers, reason);
}

/* Lets the `waiting` backends act on a cancel or terminate request from the latest segment. Such a
 * request changes no lock until its target has handled it. */
[[nodiscard]] static bool deliver_signals(Executor *executor, BitSet waiting) {
    const Run *run = executor->run;
    const GArray *segments = run->trace->segments;
    const ExecutionSegment *last_segment =
        segments->len ? &g_array_index(segments, ExecutionSegment, segments->len - 1) : nullptr;
    if (!last_segment || last_segment->is_blocked ||
        !bitset_contains(last_segment->properties, SQL_PROPERTY_SIGNAL))
        return true;
    Connection *connections[MAX_SESSION_COUNT];
    int count = 0;
    EACH_BIT (i, waiting) {
        backend_resume_process(&executor->pool->backends[i]);
        connections[count++] = executor->pool->backends[i].connection;
    }
    const int64_t deadline = g_get_monotonic_time() + SIGNAL_DELIVERY_TIMEOUT_US;
    while (!connection_poll_sockets(connections, count, SIGNAL_DELIVERY_TIMEOUT_US) &&
           g_get_monotonic_time() < deadline)
        continue;
    return interrupt_check_pending(run->error);
}

/* Wakes an unblocked backend or resolves a deadlock. Sets `*is_quiescent` if there is neither. */
[[nodiscard]] static bool handle_waiting_backends(Executor *executor, BitSet waiting,
                                                  bool *is_quiescent) {
    WaitStatus statuses[MAX_SESSION_COUNT];
    if (!deliver_signals(executor, waiting) ||
        !wait_graph_query_until_stable(executor->pool, executor->timers, waiting, statuses))
        return false;
    BitSet unblocked = 0;
    EACH_BIT (i, waiting)
        unblocked |= wait_status_is_blocked(&statuses[i]) ? 0 : BIT(i);
    BitSet reblocked = 0;
    EACH_BIT (i, waiting & ~unblocked)
        reblocked |= (statuses[i].blockers & unblocked) && !(executor->pool->backends[i].blockers &
                                                             (unblocked | statuses[i].blockers))
                         ? BIT(i)
                         : 0;
    if (unblocked)
        return wake_one_backend(executor, unblocked, reblocked);

    EACH_BIT (i, waiting)
        if (!backend_record_wait(executor, &executor->pool->backends[i], &statuses[i]))
            return false;
    const BitSet members = find_cycle_members(statuses, waiting);
    *is_quiescent = !members;
    return !members || resolve_deadlock(executor, waiting, members);
}

/* Returns true if exactly one segment follows the first `known_segment_count` and released no lock,
 * so that the suspended backends are still blocked. */
static bool is_wait_graph_unchanged(const Executor *executor, guint known_segment_count) {
    const Run *run = executor->run;
    const GArray *segments = run->trace->segments;
    const ExecutionSegment *new_segment =
        segments->len && segments->len - 1 == known_segment_count
            ? &g_array_index(segments, ExecutionSegment, known_segment_count)
            : nullptr;
    return new_segment && run_get_workspace(run)->server && !run_get_workspace(run)->standby &&
           !new_segment->may_release_locks && !new_segment->is_blocked &&
           !new_segment->execution->fault &&
           new_segment->execution->next_action == NEXT_ACTION_CONTINUE &&
           !execution_can_release_locks_early(new_segment->execution) &&
           !executor->pool->has_forced_resume;
}

bool wait_for_quiescence(Executor *executor) {
    const Run *run = executor->run;
    BackendPool *pool = executor->pool;
    StandbyServer *standby = run_get_workspace(run)->standby;
    guint known_segment_count = run->trace->segments->len;
    for (bool is_quiescent = false; !is_quiescent;) {
        const BitSet running = backend_pool_find_by_state(pool, BACKEND_RUNNING),
                     waiting = backend_pool_find_by_state(pool, BACKEND_WAITING);
        if (running) {
            if (!backend_run_until_blocked(executor, &pool->backends[bitset_find_next(running, 0)],
                                           BACKEND_STOP_ON_WAIT))
                return false;
            continue;
        }
        is_quiescent = !waiting || is_wait_graph_unchanged(executor, known_segment_count);
        known_segment_count = G_MAXUINT;
        if ((standby && !standby_wait_for_lsn(standby, run->error)) ||
            (!is_quiescent && !handle_waiting_backends(executor, waiting, &is_quiescent)))
            return false;
    }
    return pause_control_get_pending_backend(executor->pauses) ||
           wait_graph_record_locks(executor->pool);
}
