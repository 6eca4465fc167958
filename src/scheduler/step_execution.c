#include "scheduler/step_execution.h"

#include "fixture/pause_runtime.h"
#include "scheduler/wait_graph.h"

/* The executor's state for one backend. */
typedef struct {
    /* The step that follows the setup of a retry (`has_queued_action`), or the action that sends an
     * application's statement after its driver-internal statements (`has_pending_statement`). */
    SchedulerAction queued_action;
    bool has_queued_action, has_pending_statement;
    bool has_injected_fault;
    unsigned action_count; /* the session's share of ExecutorState.action_count */
} BackendProgress;

/* The state of one attempt. */
struct ExecutorState {
    BackendProgress progress[MAX_SESSION_COUNT]; /* indexed by Backend.index */
    const SerialExecution *serial_step;          /* nullptr in a schedule */
    unsigned action_count; /* the actions of all sessions, except failed polls */
};

Executor *executor_new(const Run *run) {
    Executor *executor = g_new(Executor, 1);
    BackendPool *pool = backend_pool_new(run);
    *executor = (Executor){.run = run,
                           .pool = pool,
                           .timers = timer_controller_new(run),
                           .values = value_control_new(run),
                           .pauses = pause_control_new(pool),
                           .state = g_new0(ExecutorState, 1)};
    return executor;
}

void executor_free(Executor *executor) {
    g_free(executor->state);
    pause_control_free(executor->pauses);
    value_control_free(executor->values);
    timer_controller_free(executor->timers);
    backend_pool_free(executor->pool);
    g_free(executor);
}

void executor_start_run(Executor *executor) {
    backend_pool_start_run(executor->pool);
    timer_controller_start_run(executor->timers);
    pause_control_start_run(executor->pauses);
}

void executor_start_attempt(Executor *executor) {
    *executor->state = (ExecutorState){};
    backend_pool_start_attempt(executor->pool);
    value_control_start_attempt(executor->values);
    pause_control_start_attempt(executor->pauses);
}

void executor_set_serial_step(Executor *executor, const SerialExecution *serial_step) {
    executor->state->serial_step = serial_step;
}

/* Backend.execution is const so that no other module can change the execution. */
static StepExecution *get_mutable_execution(const Backend *backend) {
    return (StepExecution *)backend->execution;
}

static BackendProgress *get_progress(const Executor *executor, const Backend *backend) {
    return &executor->state->progress[backend->index];
}

static const StepExecution *get_observed_execution(const Executor *executor) {
    const SerialExecution *serial_step = executor->state->serial_step;
    return serial_step ? serial_step->observed_execution : nullptr;
}

static void increment_action_count(Executor *executor, int session) {
    executor->state->action_count++;
    executor->state->progress[session].action_count++;
}

static unsigned count_other_session_actions(const Executor *executor, int session) {
    return executor->state->action_count - executor->state->progress[session].action_count;
}

bool executor_is_poll_redundant(const Executor *executor, int session) {
    const SessionStatus status = run_get_session_status(executor->run, session);
    const StepExecution *poll_start = status.poll_start_execution
                                          ? status.poll_start_execution
                                          : executor->pool->backends[session].execution;
    return status.is_polling &&
           poll_start->other_session_action_count == count_other_session_actions(executor, session);
}

bool executor_has_injected_fault(const Executor *executor, int session) {
    return executor->state->progress[session].has_injected_fault;
}

void execution_mark_blocked(const Backend *backend, BitSet blocking_sessions) {
    StepExecution *execution = get_mutable_execution(backend);
    execution->was_blocked = true;
    execution->blocking_sessions |= blocking_sessions;
}

void execution_mark_victim(const Backend *backend) {
    get_mutable_execution(backend)->is_victim = true;
}

void execution_mark_timeout_awaited(const Backend *backend) {
    get_mutable_execution(backend)->is_timeout_awaited = true;
}

static StepExecution *create_execution(Executor *executor, Backend *backend, int step) {
    const Run *run = executor->run;
    const Client *client = run_get_client(run, backend->session);
    StepExecution *execution = trace_add_execution(
        run->trace, backend->session, step, run_get_session_status(run, backend->session).attempt,
        backend_get_transaction_status(backend));
    execution->name = client->methods->get_action_name(client, &(SchedulerAction){.step = step});
    execution->other_session_action_count = count_other_session_actions(executor, backend->session);
    backend_set_execution(backend, execution);
    return execution;
}

static void record_done_event(const Run *run, StepExecution *execution) {
    execution->end_event_index = (int)run->trace->events->len;
    trace_add_event(run->trace, TRACE_EVENT_DONE, execution);
}

/* Returns the `control` argument of timer_controller_apply_overrides() and
 * timer_controller_prepare_continuation(). */
static Connection *get_control_if_any_blocked(const Backend *backend) {
    return backend_pool_find_by_state(backend->pool, BACKEND_WAITING)
               ? backend_get_control_connection(backend)
               : nullptr;
}

[[nodiscard]] static bool send_execution(Executor *executor, Backend *backend,
                                         const SchedulerAction *action) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    if ((!run->serial_plan &&
         !timer_controller_apply_overrides(executor->timers, backend->timeouts, backend->connection,
                                           execution, get_control_if_any_blocked(backend))) ||
        !value_control_set_clock_and_seed(executor->values, backend,
                                          get_observed_execution(executor), &execution->clock_tick,
                                          &execution->seed))
        return false;
    trace_add_event(run->trace, TRACE_EVENT_SEND, execution);
    const SendRequest request = {.execution = execution,
                                 .connection = backend->connection,
                                 .access_log = &backend->access_log,
                                 .is_proxied = backend->is_connection_borrowed,
                                 .is_instrumented = action->pause_number != PAUSE_NEVER};
    if (!pause_control_start_execution(executor->pauses, backend, action) ||
        !sender_send_first_part(backend->sender, request))
        return false;
    backend_mark_sent(backend);
    return true;
}

bool executor_deliver_late_step(Executor *executor, int session) {
    BackendPool *pool = executor->pool;
    for (int i = executor->run->session_count; i < pool->backend_count; i++)
        if (pool->backends[i].session == session)
            return send_execution(executor, &pool->backends[i],
                                  &(SchedulerAction){.pause_number = PAUSE_NEVER});
    return true;
}

/* Notifies the client of `backend` that its connection was lost with `sqlstate`. */
static void record_connection_loss(Executor *executor, const Backend *backend,
                                   const char *sqlstate) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    Client *client = run_get_client(run, backend->session);
    execution->fault_sqlstate = sqlstate;
    increment_action_count(executor, backend->session);
    execution->next_action = client->methods->handle_connection_loss(client, sqlstate);
    if (!execution->reply)
        execution->end_event_index = (int)run->trace->events->len;
    get_progress(executor, backend)->has_queued_action = false;
    trace_add_event(run->trace, TRACE_EVENT_CONNECTION_LOST, execution);
}

void executor_record_failover(Executor *executor, Backend *backend, const char *sqlstate) {
    if (backend->state == BACKEND_IDLE)
        create_execution(executor, backend, STEP_ROLLBACK);
    get_mutable_execution(backend)->fault = FAULT_FAILOVER;
    record_connection_loss(executor, backend, sqlstate);
}

/* Injects the connection fault of the backend's execution. After FAULT_LATE, the server keeps the
 * connection with its transaction and locks. */
[[nodiscard]] static bool inject_connection_fault(Executor *executor, Backend *backend) {
    const StepExecution *execution = backend->execution;
    const bool would_commit =
        sql_can_commit_transaction(execution->sql, execution->status_before != TRANSACTION_IDLE,
                                   execution->status_before == TRANSACTION_FAILED);
    record_connection_loss(executor, backend, would_commit ? "08007" : "08006");
    if (execution->fault != FAULT_LATE)
        return backend_close_connection(backend);
    get_progress(executor, backend)->has_pending_statement = false;
    backend_orphan_connection(backend);
    return true;
}

static bool is_replaying_late_execution(const Executor *executor) {
    return executor->state->serial_step && executor->state->serial_step->is_delayed;
}

/* Replaces the SQL of `execution` so that it fails or rolls back as the observed execution did. */
static void substitute_rollback_sql(StepExecution *execution, const SerialExecution *planned) {
    if (!planned->should_fail && !planned->should_roll_back)
        return;
    const StepExecution *observed = planned->observed_execution;
    g_free(execution->sql);
    execution->sql =
        !planned->should_fail
            ? g_strdup("ROLLBACK")
            : g_strdup_printf("%s; DO 'BEGIN RAISE SQLSTATE ''%s''; END'",
                              observed->status_after == TRANSACTION_FAILED ? "BEGIN" : "ROLLBACK",
                              reply_get_error(observed->reply)->sqlstate);
}

/* Completes an execution that sends no SQL: an application's response, or its wait for a
 * notification. */
[[nodiscard]] static bool complete_without_server(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    Client *client = run_get_client(run, backend->session);
    get_progress(executor, backend)->has_pending_statement = false;
    if (execution->is_notification_wait) {
        access_log_start_statement(&backend->access_log, nullptr, false);
        access_log_open_segment(&backend->access_log, run->trace, execution);
        access_log_close_segment(&backend->access_log, SEGMENT_END_STATEMENT)->is_execution_end =
            true;
    }
    record_done_event(run, execution);
    if (execution->response && execution->response->has_timed_out) {
        run->trace->timeout_description = g_strdup_printf(
            "%s of %s %s", execution->name, client->name, execution->response->status_text);
        return run_set_abort_error(run, RUN_TIMEOUT, "%s", run->trace->timeout_description);
    }
    return client->methods->finish_execution(client, execution, !run->serial_plan, run->error) &&
           (!next_action_is_attempt_end(execution->next_action) ||
            executor_rollback_transaction(executor, backend));
}

[[nodiscard]] static bool start_application_execution(Executor *executor, Backend *backend,
                                                      const PendingStatement *pending_statement) {
    const Run *run = executor->run;
    BackendProgress *progress = get_progress(executor, backend);
    Client *client = run_get_client(run, backend->session);
    if (pending_statement->connection)
        backend_borrow_connection(backend, pending_statement->connection);
    StepExecution *execution = create_execution(executor, backend, progress->queued_action.step);
    if (!client->methods->start_execution(client, execution, run->error))
        return false;
    if (!pending_statement->connection)
        return complete_without_server(executor, backend);
    progress->has_pending_statement &= execution->is_driver_internal;
    SchedulerAction send_action = progress->queued_action;
    send_action.pause_number = pending_statement->is_whole || !fixture_has_pauses(run->fixture)
                                   ? PAUSE_NEVER
                                   : send_action.pause_number;
    return send_execution(executor, backend, &send_action);
}

/* Runs the application up to its next statement, and sends that statement if it belongs to the
 * current action. One action covers one statement and the driver-internal statements around it. A
 * serial run starts each execution itself. */
[[nodiscard]] static bool advance_application(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    BackendProgress *progress = get_progress(executor, backend);
    Client *client = run_get_client(run, backend->session);
    PendingStatement pending_statement;
    if (run->serial_plan)
        return true;
    return client->application_methods->wait_for_statement(
               client, run->trace, progress->queued_action.step, &pending_statement, run->error) &&
           ((pending_statement.needs_action && !progress->has_pending_statement) ||
            start_application_execution(executor, backend, &pending_statement));
}

bool executor_start_step(Executor *executor, Backend *backend, const SchedulerAction *action) {
    const Run *run = executor->run;
    BackendProgress *progress = get_progress(executor, backend);
    g_assert(backend->state == BACKEND_IDLE);
    Client *client = run_get_client(run, backend->session);
    if (!backend_ensure_connected(backend))
        return false;
    /* A serial order contains the setups explicitly. */
    if (!run->serial_plan && run_get_session_status(run, backend->session).needs_setup &&
        action->step != STEP_SETUP) {
        progress->queued_action = *action;
        progress->has_queued_action = true;
        return executor_start_step(executor, backend, &(SchedulerAction){.step = STEP_SETUP});
    }

    PendingStatement pending_statement = {.is_sql_block = true};
    if (client->application_methods &&
        !client->application_methods->wait_for_statement(client, run->trace, action->step,
                                                         &pending_statement, run->error))
        return false;
    if (!pending_statement.is_sql_block) {
        progress->queued_action = *action;
        progress->has_pending_statement = true;
        return start_application_execution(executor, backend, &pending_statement);
    }

    StepExecution *execution = create_execution(executor, backend, action->step);
    if (is_replaying_late_execution(executor))
        execution_copy_request(execution, get_observed_execution(executor));
    else if (!client->methods->start_execution(client, execution, run->error))
        return false;

    if (run->serial_plan && !execution->is_skipped)
        substitute_rollback_sql(execution, executor->state->serial_step);
    if (execution->is_skipped) {
        record_done_event(run, execution);
        return true;
    }
    execution->fault = action->fault;
    progress->has_injected_fault |= action->fault != FAULT_NONE;
    const bool is_sent_now = action->fault != FAULT_BEFORE && action->fault != FAULT_LATE;
    SchedulerAction send_action = *action;
    send_action.pause_number =
        action->fault || !fixture_has_pauses(run->fixture) ? PAUSE_NEVER : action->pause_number;
    return is_sent_now ? send_execution(executor, backend, &send_action)
                       : inject_connection_fault(executor, backend);
}

/* Closes the open segment after `reply`. `kinds` holds the kinds of the statements that `reply`
 * answers. */
static ExecutionSegment *record_segment(Backend *backend, const Reply *reply, BitSet kinds,
                                        TransactionStatus status_after) {
    const BitSet ending_kinds =
        BIT(STATEMENT_COMMIT) | BIT(STATEMENT_ROLLBACK) | BIT(STATEMENT_ROLLBACK_TO);
    ExecutionSegment *segment = access_log_close_segment(
        &backend->access_log, reply_get_error(reply) ? SEGMENT_END_FAILED : SEGMENT_END_STATEMENT);
    segment->may_commit =
        reply_is_committed(reply, status_after) &&
        (status_after == TRANSACTION_IDLE || bitset_contains(kinds, STATEMENT_COMMIT));
    segment->is_transaction_end = status_after == TRANSACTION_IDLE;
    segment->may_release_locks |= segment->is_transaction_end || (kinds & ending_kinds);
    return segment;
}

bool executor_rollback_transaction(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    if (backend_get_transaction_status(backend) == TRANSACTION_IDLE)
        return true;
    const int attempt = backend->execution ? backend->execution->attempt : 1;
    StepExecution *execution = create_execution(executor, backend, STEP_ROLLBACK);
    execution->attempt = attempt;
    execution->sql = g_strdup("ROLLBACK");
    access_log_start_statement(&backend->access_log, nullptr, false);
    access_log_open_segment(&backend->access_log, run->trace, execution);
    execution->reply = connection_run_internal_sql(backend->connection, execution->sql, run->error);
    execution->status_after = TRANSACTION_IDLE;
    record_segment(backend, execution->reply, BIT(STATEMENT_ROLLBACK), TRANSACTION_IDLE);
    record_done_event(run, execution);
    const bool is_terminated_by_spec =
        connection_is_lost(backend->connection) &&
        (backend->is_on_standby || run_has_sql_property(run, SQL_PROPERTY_SIGNAL));
    if (execution->reply || !is_terminated_by_spec)
        return execution->reply != nullptr;
    /* WAL replay or a step has terminated the session, which also rolled back its transaction. */
    g_clear_error(run->error);
    return backend_close_connection(backend);
}

[[nodiscard]] static bool handle_lost_connection(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    Client *client = run_get_client(run, backend->session);
    const StatementResult *failure = reply_get_error(execution->reply);
    const char *sqlstate = failure ? failure->sqlstate : "";
    const bool is_caused_by_step = run_has_sql_property(run, SQL_PROPERTY_SIGNAL) &&
                                   word_list_contains(sqlstate, "57P01 08006");
    const bool is_caused_by_replay =
        backend->is_on_standby && word_list_contains(sqlstate, "40001 08006");
    const bool is_caused_by_timeout = word_list_contains(sqlstate, "25P03 25P04");
    if (!failure || !(is_caused_by_step || is_caused_by_replay || is_caused_by_timeout)) {
        const char *message = failure ? failure->message : "";
        error_set(run->error, ERROR_SERVER, "session %s lost its connection in %s: %.*s",
                  client->name, execution->name, (int)strcspn(message, "\n"), message);
        return error_mark_connection_lost(run->error);
    }
    /* The spec caused the loss. libpq may have seen only the closed socket, so the server's
     * SQLSTATE is restored. */
    if (is_caused_by_step || is_caused_by_replay)
        g_strlcpy(((StatementResult *)failure)->sqlstate, is_caused_by_step ? "57P01" : "40001",
                  sizeof failure->sqlstate);
    execution->next_action = client->methods->handle_connection_loss(client, failure->sqlstate);
    return backend_close_connection(backend);
}

[[nodiscard]] static bool handle_execution_result(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    Client *client = run_get_client(run, backend->session);
    if (client->application_methods && !backend->is_orphan &&
        !timer_controller_revert_overrides(executor->timers, backend->timeouts, backend->connection,
                                           execution))
        return false;
    /* An application handles the loss of its own connection. */
    if (backend->is_connection_borrowed) {
        backend_return_connection(backend);
        return client->methods->finish_execution(client, execution, false, run->error);
    }
    if (connection_is_lost(backend->connection))
        return handle_lost_connection(executor, backend);
    if (backend->is_orphan)
        return backend_close_connection(backend);
    if (execution->fault == FAULT_AFTER)
        return inject_connection_fault(executor, backend);
    if (is_replaying_late_execution(executor))
        return true;
    return client->methods->finish_execution(client, execution, !run->serial_plan, run->error) &&
           (!next_action_is_attempt_end(execution->next_action) ||
            executor_rollback_transaction(executor, backend));
}

/* Delivers notifications, instruments new objects before another session can use them, and checks
 * the `throughout` invariants. */
[[nodiscard]] static bool run_post_commit_hooks(Executor *executor, const Backend *backend,
                                                bool may_have_changed_schema) {
    const Run *run = executor->run;
    Fixture *fixture = run->fixture;
    if (!backend_pool_deliver_notifications(executor->pool))
        return false;
    if (run->serial_plan)
        return true;
    if (may_have_changed_schema && fixture_has_pauses(fixture) && !backend->is_on_standby &&
        !pause_instrument_new_objects(fixture, &run->trace->uninstrumented_reason, run->error))
        return false;
    return workload_check_commit_invariants(run->workload, run->trace, run->error);
}

[[nodiscard]] static bool complete_execution(Executor *executor, Backend *backend, BitSet kinds) {
    const Run *run = executor->run;
    BackendProgress *progress = get_progress(executor, backend);
    StepExecution *execution = get_mutable_execution(backend);
    const Client *client = run_get_client(run, backend->session);
    const bool may_have_changed_schema =
        footprint_has_property(execution->footprint, SQL_PROPERTY_SCHEMA_CHANGE) ||
        client->methods->may_have_changed_schema(client);
    backend_set_state(backend, BACKEND_IDLE);
    execution->reply = sender_take_reply(backend->sender);
    execution->status_after = connection_get_transaction_status(backend->connection);
    if (!run->serial_plan &&
        !timer_controller_check_reply(executor->timers, backend->timeouts, execution,
                                      backend->send_time_us, backend->elapsed_us))
        return false;
    StatementResult *last_result = execution->reply->pdata[execution->reply->len - 1];
    if (last_result->detail && g_str_has_prefix(last_result->sqlstate, "40")) {
        char *detail = wait_graph_normalize_error_detail(executor->pool, last_result);
        g_free(last_result->detail);
        last_result->detail = detail;
    }
    record_segment(backend, execution->reply, kinds, execution->status_after)->is_execution_end =
        true;
    record_done_event(run, execution);
    backend_collect_notifications(backend);
    if (!value_control_query_random_state(executor->values, backend,
                                          get_observed_execution(executor),
                                          &execution->next_random_digest) ||
        !value_control_record_sequence_use(executor->values, backend, false) ||
        !handle_execution_result(executor, backend))
        return false;
    if (execution->next_action != NEXT_ACTION_POLL && !execution->is_driver_internal)
        increment_action_count(executor, backend->session);

    /* A procedure can commit and then fail. */
    if ((execution->status_after == TRANSACTION_IDLE || execution_is_committed(execution)) &&
        !execution->is_driver_internal &&
        !run_post_commit_hooks(executor, backend, may_have_changed_schema))
        return false;
    if (execution->statement_number)
        return advance_application(executor, backend);
    const bool starts_queued_action =
        progress->has_queued_action && execution->next_action == NEXT_ACTION_CONTINUE;
    progress->has_queued_action = false;
    return !starts_queued_action ||
           executor_start_step(executor, backend, &progress->queued_action);
}

[[nodiscard]] static bool handle_pause(Executor *executor, Backend *backend, PauseReport *report) {
    get_mutable_execution(backend)->pause_count++;
    return pause_control_handle_pause(executor->pauses, backend, report);
}

bool executor_handle_reply(Executor *executor, Backend *backend) {
    const StepExecution *execution = backend->execution;
    StatementSender *sender = backend->sender;
    if (backend->connection->rejection_reason)
        return source_position_set_error(executor->run->error, execution->position,
                                         "%s cannot run: %s", execution->name,
                                         backend->connection->rejection_reason);
    if (!sender_read_reply(sender))
        return false;
    const BitSet kinds = sender_is_split(sender) ? BIT(sender_get_statement_kind(sender))
                                                 : execution->sql_summary.statement_kinds;
    if (sender_get_next_part(sender) == NEXT_PART_NONE)
        return complete_execution(executor, backend, kinds);
    const TransactionStatus status = sender_get_next_part(sender) == NEXT_PART_STATEMENT
                                         ? connection_get_transaction_status(backend->connection)
                                         : TRANSACTION_OPEN;
    record_segment(backend, sender_get_reply(sender), kinds, status);
    return (sender_get_statement_kind(sender) != STATEMENT_COMMIT ||
            run_post_commit_hooks(
                executor, backend,
                footprint_has_property(execution->footprint, SQL_PROPERTY_SCHEMA_CHANGE))) &&
           handle_pause(executor, backend, nullptr);
}

bool executor_handle_report(Executor *executor, Backend *backend, PauseReport *owned_report) {
    const Run *run = executor->run;
    g_autoptr(PauseReport) report = owned_report;
    bool is_at_pause = false;
    if (sender_is_instrumented(backend->sender) &&
        !pause_handle_report(run->fixture, report, &backend->access_log, &is_at_pause, run->error))
        return false;
    if (!is_at_pause)
        return true;
    const bool may_have_committed =
        footprint_has_property(backend->execution->footprint, SQL_PROPERTY_INNER_COMMIT) &&
        !pause_control_is_speculative(executor->pauses, backend);
    return (!may_have_committed || run_post_commit_hooks(executor, backend, false)) &&
           handle_pause(executor, backend, g_steal_pointer(&report));
}

bool executor_continue_step(Executor *executor, Backend *backend, const SchedulerAction *action) {
    return (!pause_control_is_recorded(executor->pauses, backend) ||
            timer_controller_prepare_continuation(executor->timers, backend->execution,
                                                  get_control_if_any_blocked(backend))) &&
           pause_control_continue_execution(executor->pauses, backend, action);
}

/* Records that another session may act while the backend's execution is paused or blocked. */
[[nodiscard]] static bool record_interleaving(Executor *executor, const Backend *backend,
                                              bool is_blocked) {
    const Run *run = executor->run;
    StepExecution *execution = get_mutable_execution(backend);
    Client *client = run_get_client(run, backend->session);
    StepPreview preview = {0};
    execution->is_interleaved = true;
    if (execution->step >= 0 &&
        !client->methods->preview_step(client, execution->step, &preview, run->error))
        return false;
    if (!preview.is_polling)
        increment_action_count(executor, backend->session);
    return value_control_record_sequence_use(executor->values, backend, is_blocked);
}

bool executor_record_pending_pause(Executor *executor, const Backend *continuing) {
    const Backend *backend = pause_control_get_pending_backend(executor->pauses);
    return !backend || backend == continuing ||
           (pause_control_record_pending_pause(executor->pauses) &&
            record_interleaving(executor, backend, false));
}

bool executor_handle_block(Executor *executor, Backend *backend, BitSet blocking_sessions) {
    access_log_close_segment(&backend->access_log, SEGMENT_END_BLOCKED)->blocking_sessions =
        blocking_sessions;
    return record_interleaving(executor, backend, true) &&
           pause_control_end_speculation(executor->pauses, backend);
}
