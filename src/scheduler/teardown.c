#include "scheduler/teardown.h"

#include "pg/scratch_database.h"
#include "scheduler/quiescence.h"
#include "scheduler/replication.h"
#include "scheduler/wait_graph.h"
#include "session/session_connection.h"

constexpr int MAX_POLL_COUNT = 500;
constexpr int MAX_REDUCED_POLL_COUNT = 3;
constexpr int MAX_POLL_DURATION_US = 10 * G_USEC_PER_SEC;
constexpr int CANCEL_REQUEST_TIMEOUT_US = G_USEC_PER_SEC;

struct Teardown {
    Executor *executor;
    bool has_discarded_prepared; /* Prepared transactions were rolled back in this attempt. */
    bool has_reached_poll_limit; /* A polling loop of this spec has reached its limit. */
};

Teardown *teardown_new(Executor *executor) {
    Teardown *teardown = g_new0(Teardown, 1);
    teardown->executor = executor;
    return teardown;
}

void teardown_free(Teardown *teardown) {
    g_free(teardown);
}

void teardown_start_attempt(Teardown *teardown) {
    teardown->has_discarded_prepared = false;
}

/* Keeps the first reason of an attempt. Takes ownership of `reason`. */
static void mark_trace_incomplete(const Run *run, char *reason) {
    if (run->trace->incomplete_reason)
        g_free(reason);
    else
        run->trace->incomplete_reason = reason;
}

[[nodiscard]] static bool check_uncommitted_writes(const Run *run, const Backend *backend) {
    const Client *client = run_get_client(run, backend->session);
    bool has_writes = false;
    if (!backend->is_on_standby &&
        !session_has_uncommitted_writes(
            backend_get_control_connection(backend), backend->connection,
            client->methods->may_have_changed_schema(client), &has_writes, run->error))
        return false;
    if (has_writes)
        mark_trace_incomplete(run, g_strdup_printf(UNCOMMITTED_WRITES_FORMAT, client->name));
    return true;
}

[[nodiscard]] static bool disconnect_application(const Run *run, const Backend *backend) {
    Client *client = run_get_client(run, backend->session);
    return !client->application_methods ||
           client->application_methods->stop_processes(client, run->error);
}

[[nodiscard]] static bool close_blocking_backend(Executor *executor, Backend *holder,
                                                 const Backend *waiter) {
    const Run *run = executor->run;
    const Client *client = run_get_client(run, holder->session);
    const bool in_transaction =
        backend_get_transaction_status(holder) != TRANSACTION_IDLE ||
        (client->application_methods && client->application_methods->has_open_transaction(client));
    mark_trace_incomplete(
        run,
        g_strdup_printf("%s has no steps left but still holds %s, and had to be closed to free %s",
                        client->name, in_transaction ? "an open transaction" : "a session lock",
                        waiter->execution->name));
    return executor_rollback_transaction(executor, holder) && backend_close_connection(holder) &&
           disconnect_application(run, holder);
}

[[nodiscard]] static bool discard_prepared_transactions(const Run *run) {
    int count = 0;

    if (!rollback_prepared_transactions(fixture_get_control_connection(run->fixture), &count,
                                        run->error))
        return false;
    if (count)
        mark_trace_incomplete(
            run, g_strdup("a prepared transaction was neither committed nor rolled back"));
    return true;
}

static Backend *find_idle_backend(const Executor *executor, BitSet candidates,
                                  bool in_transaction) {
    EACH_BIT (i, candidates) {
        Backend *backend = &executor->pool->backends[i];
        const bool may_hold_locks =
            in_transaction
                ? backend_get_transaction_status(backend) != TRANSACTION_IDLE
                : backend->connection ||
                      run_get_client(executor->run, backend->session)->application_methods;
        if (backend->state == BACKEND_IDLE && may_hold_locks)
            return backend;
    }
    return nullptr;
}

/* Handles a `waiter` that a secondary connection blocks. The deadlock detector cannot see that
 * wait, so only a cancel request from the application can end it. */
[[nodiscard]] static bool handle_undetectable_deadlock(Executor *executor, Backend *waiter) {
    const Run *run = executor->run;
    const Client *client = run_get_client(run, waiter->session);
    const int64_t deadline = g_get_monotonic_time() + CANCEL_REQUEST_TIMEOUT_US;
    backend_resume_process(waiter);
    while (g_get_monotonic_time() < deadline)
        if (connection_poll_sockets(&waiter->connection, 1, CANCEL_REQUEST_TIMEOUT_US) &&
            connection_read_input(waiter->connection))
            return backend_wait_for_timeout(executor, waiter);

    g_autofree char *blocker_names = trace_format_session_names(
        run->trace, backend_pool_get_sessions(executor->pool, waiter->blockers));
    g_autofree char *description =
        waiter->blockers == BIT(waiter->session)
            ? g_strdup_printf("%s of %s waits for its own other connection, whose transaction "
                              "cannot end before this statement does",
                              waiter->execution->name, client->name)
            : g_strdup_printf("%s of %s waits for a transaction of %s, which is itself waiting on "
                              "another connection; no deadlock detector sees that circle",
                              waiter->execution->name, client->name, blocker_names);
    bool may_continue = false;
    EACH_BIT (i, backend_pool_find_by_state(executor->pool, BACKEND_WAITING)) {
        const Client *other = run_get_client(run, executor->pool->backends[i].session);
        may_continue |= other->application_methods &&
                        other->application_methods->has_concurrent_statements(other);
    }
    if (may_continue)
        return error_set(run->error, ERROR_INCOMPLETE,
                         "%s, unless the application goes on there meanwhile; pgweave runs a "
                         "request's statements one at a time",
                         description);
    run->trace->timeout_description = g_steal_pointer(&description);
    return run_set_abort_error(run, RUN_TIMEOUT, "%s", run->trace->timeout_description);
}

[[nodiscard]] static bool unblock_one_waiter(Teardown *teardown, BitSet waiting) {
    Executor *executor = teardown->executor;
    const Run *run = executor->run;
    const StandbyServer *standby = run_get_workspace(run)->standby;
    const bool is_standby_paused =
        standby && (standby->stopped_sender_pid || standby->is_replay_paused);
    Backend *waiter = nullptr;
    EACH_BIT (i, waiting) {
        waiter = &executor->pool->backends[i];
        Backend *holder = find_idle_backend(executor, waiter->blockers, false);
        if (waiter->wait_kind == WAIT_STANDBY && is_standby_paused)
            return replication_apply_action(executor, standby->stopped_sender_pid
                                                          ? ACTION_RESUME_REPLICATION
                                                          : ACTION_RESUME_REPLAY);
        if (waiter->wait_kind == WAIT_PREPARED && !teardown->has_discarded_prepared) {
            teardown->has_discarded_prepared = true;
            return discard_prepared_transactions(run);
        }
        if (holder)
            return close_blocking_backend(executor, holder, waiter);
    }
    g_assert(waiter);
    EACH_BIT (i, waiting)
        if (executor->pool->backends[i].is_blocked_by_secondary)
            return handle_undetectable_deadlock(executor, &executor->pool->backends[i]);
    /* The blocker is unknown. For example, a backend on the standby can wait for a lock that an
     * open transaction holds on the primary. */
    Backend *possible_holder =
        find_idle_backend(executor, bitset_create_range(0, run->session_count), true);
    return possible_holder ? close_blocking_backend(executor, possible_holder, waiter)
                           : backend_wait_for_timeout(executor, waiter);
}

[[nodiscard]] static bool stop_polling(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    Client *client = run_get_client(run, backend->session);
    mark_trace_incomplete(run,
                          g_strdup_printf("%s polls in vain at %s, since no other session can move",
                                          client->name, backend->execution->name));
    client->methods->stop_request(client);
    return executor_rollback_transaction(executor, backend) && disconnect_application(run, backend);
}

static BitSet find_polling_applications(const Executor *executor) {
    const Run *run = executor->run;
    BitSet found = 0;
    EACH_BIT (i, backend_pool_find_by_state(executor->pool, BACKEND_IDLE) &
                     bitset_create_range(0, run->session_count))
        found |=
            run_get_session_status(run, i).is_polling && run_get_session_status(run, i).pause_number
                ? BIT(i)
                : 0;
    return found;
}

/* Lets the polling applications poll in turn up to a limit, because a loop may have its own exit
 * condition. Sets `*has_progressed` if an application leaves its loop or blocks. The limit is lower
 * after a loop of this spec has reached it once. */
[[nodiscard]] static bool run_application_polls(Teardown *teardown, bool *has_progressed) {
    Executor *executor = teardown->executor;
    const Run *run = executor->run;
    BackendPool *pool = executor->pool;
    const BitSet pollers = find_polling_applications(executor);
    const int64_t deadline =
        g_get_monotonic_time() +
        MIN(MAX_POLL_DURATION_US, run_get_workspace(run)->target->step_timeout_us / 2);
    const int max_poll_count =
        teardown->has_reached_poll_limit ? MAX_REDUCED_POLL_COUNT : MAX_POLL_COUNT;
    *has_progressed = false;
    for (int poll_count = 0; pollers && !*has_progressed && poll_count < max_poll_count &&
                             g_get_monotonic_time() < deadline;
         poll_count++)
        EACH_BIT (i, pollers) {
            Backend *backend = &pool->backends[i];
            const SchedulerAction action = {.session = i,
                                            .step = run_get_session_status(run, i).next_step};
            do {
                if (!executor_start_step(executor, backend, &action) ||
                    !wait_for_quiescence(executor))
                    return false;
                *has_progressed = backend->state != BACKEND_IDLE ||
                                  !run_get_session_status(run, i).pause_number ||
                                  !run_get_session_status(run, i).is_in_poll_loop;
            } while (!*has_progressed && !run_get_session_status(run, i).is_polling);
            if (*has_progressed)
                break;
        }
    teardown->has_reached_poll_limit |= pollers && !*has_progressed;
    return true;
}

bool teardown_advance_sessions(Teardown *teardown, bool *is_finished) {
    Executor *executor = teardown->executor;
    const Run *run = executor->run;
    BackendPool *pool = executor->pool;
    for (int i = 0; i < run->session_count; i++)
        if (pool->backends[i].state == BACKEND_IDLE &&
            run_get_session_status(run, i).needs_teardown &&
            !run_get_session_status(run, i).is_polling)
            return executor_start_step(executor, &pool->backends[i],
                                       &(SchedulerAction){.step = STEP_TEARDOWN});
    bool has_progressed;
    if (!run_application_polls(teardown, &has_progressed))
        return false;
    if (has_progressed)
        return true;
    for (int i = 0; i < run->session_count; i++)
        if (pool->backends[i].state == BACKEND_IDLE && run_get_session_status(run, i).is_polling)
            return stop_polling(executor, &pool->backends[i]);
    const BitSet waiting = backend_pool_find_by_state(pool, BACKEND_WAITING);
    *is_finished = !waiting;
    return *is_finished || unblock_one_waiter(teardown, waiting);
}

[[nodiscard]] static bool end_sessions(Executor *executor) {
    const Run *run = executor->run;
    for (int i = 0; i < run->session_count; i++) {
        Backend *backend = &executor->pool->backends[i];
        Client *client = run_get_client(run, i);
        client->methods->end_request(client);

        if (backend->connection && !run->serial_plan && !check_uncommitted_writes(run, backend))
            return false;
        if (client->application_methods &&
            client->application_methods->has_uncommitted_writes(client))
            mark_trace_incomplete(run, g_strdup_printf(UNCOMMITTED_WRITES_FORMAT, client->name));
        const bool has_open_transaction = client->application_methods &&
                                          client->application_methods->has_open_transaction(client);
        if (!executor_rollback_transaction(executor, backend) ||
            (has_open_transaction && !disconnect_application(run, backend)))
            return false;
    }
    return (!run_has_sql_property(run, SQL_PROPERTY_PREPARED_TRANSACTION) ||
            discard_prepared_transactions(run)) &&
           backend_pool_deliver_notifications(executor->pool) &&
           workload_collect_results(run->workload, run->trace, run->error) &&
           fixture_update_bypass_policies(run->fixture, run->error);
}

[[nodiscard]] static bool record_final_locks(Executor *executor) {
    const Run *run = executor->run;
    const guint event_count = run->trace->events->len;
    return !event_count || trace_get_event(run->trace, event_count - 1)->locks ||
           wait_graph_record_locks(executor->pool);
}

bool teardown_finalize_run(Executor *executor) {
    const Run *run = executor->run;
    Workload *workload = run->workload;
    Trace *trace = run->trace;
    const bool runs_checks = !run->serial_plan;
    if (!end_sessions(executor) || !record_final_locks(executor) ||
        (runs_checks && !fixture_list_generated_columns(run->fixture, trace, run->error)) ||
        (runs_checks &&
         !workload_check_final_state(workload, trace, run->plan->permutation, run->error)))
        return false;
    GPtrArray *changes = fixture_compute_changes(run->fixture, trace->is_detailed, run->error);
    if (!changes)
        return false;
    g_ptr_array_unref(trace->table_changes);
    trace->table_changes = changes;
    /* Resetting the backends resumes replication, without which the teardown's commit could
     * block. */
    return backend_pool_reset_sessions(executor->pool) &&
           (!runs_checks || workload_run_teardown(workload, run->error));
}
