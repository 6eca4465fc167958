#include "stress/load_client.h"

#include "session/session_connection.h"
#include "stress/sampling.h"

constexpr int MAX_SEND_DELAY_US = 3000;
constexpr int DROPPED_POLL_INTERVAL_US = 200;
constexpr int UNTIL_POLL_INTERVAL_US = 1000;
constexpr int MAX_PICKED_VALUE_COUNT = 1000;

void load_client_init(LoadClient *client, LoadContext *load, int client_number) {
    const Spec *spec = load->findings->spec;
    const guint32 seed[] = {load->options->seed, (guint32)client_number};
    client->load = load;
    client->rng = g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed));
    client->connections[1].is_on_standby = true;
    client->stats.sqlstate_counts = g_array_new(FALSE, FALSE, sizeof(SqlstateCount));
    client->requests = g_new(SessionRequest, spec->session_defs->len);
    EACH (const SessionDef, definition, spec->session_defs)
        session_request_init(&client->requests[definition_index], definition, client_number,
                             load->fixture);
    bindings_init(&client->bindings);
}

void load_client_clear(LoadClient *client) {
    load_client_close_connections(client);
    for (guint i = 0; i < client->load->findings->spec->session_defs->len; i++)
        session_request_clear(&client->requests[i]);
    g_free(client->requests);
    g_array_unref(client->stats.sqlstate_counts);
    g_rand_free(client->rng);
    bindings_clear(&client->bindings);
}

/* Sends `client->delayed_sql` when it is due, and closes the dropped connection after the reply. */
static void poll_dropped_connection(LoadClient *client, int64_t now) {
    if (client->delayed_sql && now >= client->delayed_send_time_us) {
        connection_send_query(client->dropped_connection, client->delayed_sql);
        g_clear_pointer(&client->delayed_sql, g_free);
    }
    if (client->dropped_connection && !client->delayed_sql &&
        connection_read_input(client->dropped_connection))
        g_clear_pointer(&client->dropped_connection, connection_free);
}

static void count_error(LoadClient *client, const char *sqlstate) {
    if (client->is_measured)
        sqlstate_counts_add(client->stats.sqlstate_counts, sqlstate, 1);
    client->stats.deadlock_count += client->is_measured && g_str_equal(sqlstate, "40P01");
}

static void check_step_error(LoadClient *client, const SessionDef *definition, int step,
                             const StatementResult *failure) {
    const VerdictPolicy policy = load_get_policy(client->load);
    const char *name = step >= 0 ? session_def_get_step(definition, step)->name : definition->name;
    if (!policy_is_error_allowed(&policy, definition->sessions, step, failure->sqlstate))
        load_record_violation(client->load, session_def_get_sql(definition, step)->position,
                              g_strdup_printf("%s fails with %s", name, failure->sqlstate),
                              failure->message);
}

/* Sets the state and returns true. Like this function, each state handler returns true if `client`
 * can advance immediately. Otherwise the handler has set `client->error`, or `client` waits for
 * `awaited_connection` or `wakeup_time_us`. */
static bool set_state(LoadClient *client, LoadClientState state) {
    client->state = state;
    return true;
}

static bool begin_reply_wait(LoadClient *client, LoadClientState state, int64_t now) {
    client->awaited_connection = client->active_connection->connection;
    client->send_time_us = now;
    client->state = state;
    return !client->awaited_connection->is_busy;
}

static bool inject_connection_drop(LoadClient *client, const SqlBlock *sql, int64_t now) {
    const FaultKind faults[] = {FAULT_BEFORE, FAULT_AFTER, FAULT_LATE};
    const FaultKind fault = faults[g_rand_int_range(client->rng, 0, G_N_ELEMENTS(faults))];
    SessionRequest *request = client->request;
    g_autofree char *text =
        bindings_render_sql(&client->bindings, sql, &request->variables, &client->error);
    if (!text)
        return false;
    const TransactionStatus state =
        connection_get_transaction_status(client->active_connection->connection);
    const char *sqlstate =
        sql_can_commit_transaction(text, state != TRANSACTION_IDLE, state == TRANSACTION_FAILED)
            ? "08007"
            : "08006";
    if (fault != FAULT_BEFORE) {
        client->dropped_connection = g_steal_pointer(&client->active_connection->connection);
        client->delayed_sql = g_steal_pointer(&text);
        client->delayed_send_time_us =
            now + (fault == FAULT_LATE ? g_rand_int_range(client->rng, 0, MAX_SEND_DELAY_US) : 0);
        poll_dropped_connection(client, now);
    }
    load_connection_close(client->active_connection);
    client->has_dropped_connection = true;
    client->bindings.unknown_outcome_counts[bitset_find_next(request->definition->sessions, 0)] +=
        g_str_equal(sqlstate, "08007");
    count_error(client, sqlstate);
    client->next_action = session_request_handle_disconnect(request, sqlstate);
    return set_state(client, fault == FAULT_AFTER ? LOAD_CLIENT_DISCARDING_REPLY
                                                  : LOAD_CLIENT_AFTER_ATTEMPT);
}

static bool end_attempt(LoadClient *client, int64_t now) {
    const SessionDef *definition = client->request->definition;
    Connection *connection = client->active_connection->connection;
    bool has_writes = false;
    if (connection_get_transaction_status(connection) == TRANSACTION_IDLE)
        return set_state(client, LOAD_CLIENT_AFTER_ATTEMPT);
    if (!next_action_is_attempt_end(client->next_action) &&
        !session_has_uncommitted_writes(connection, connection,
                                        client->request->may_have_changed_schema, &has_writes,
                                        &client->error))
        return false;
    const VerdictPolicy policy = load_get_policy(client->load);
    if (has_writes && !policy_is_unfinished_allowed(&policy))
        load_record_violation(client->load, definition->position,
                              g_strdup_printf(UNCOMMITTED_WRITES_FORMAT, definition->name),
                              nullptr);
    connection_send_query(connection, "ROLLBACK");
    return begin_reply_wait(client, LOAD_CLIENT_ROLLING_BACK, now);
}

static bool send_next_block(LoadClient *client, int64_t now) {
    SessionRequest *request = client->request;
    if (next_action_is_attempt_end(client->next_action) ||
        !(request->needs_setup || session_request_has_step(request) || request->needs_teardown))
        return end_attempt(client, now);
    const int step = client->step_index = request->needs_setup ? STEP_SETUP
                                          : session_request_has_step(request)
                                              ? request->next_step_index
                                              : STEP_TEARDOWN;
    const SqlBlock *sql = session_def_get_sql(request->definition, step);
    bool should_run;
    if (!session_request_evaluate_when(request, step, &client->bindings, &should_run,
                                       &client->error))
        return false;
    session_request_enter_step(request, step);
    client->stats.skipped_step_count += client->is_measured && !should_run;
    if (!should_run)
        return true;
    if (step >= 0 && session_def_get_step(request->definition, step)->can_drop &&
        !client->has_dropped_connection &&
        g_rand_double(client->rng) < client->load->options->drop_rate)
        return inject_connection_drop(client, sql, now);
    client->state_before_step =
        connection_get_transaction_status(client->active_connection->connection);
    client->is_cancelled = false;
    return load_connection_send_sql(client->active_connection, client->load, sql, &client->bindings,
                                    &request->variables, &client->error) &&
           begin_reply_wait(client, LOAD_CLIENT_RUNNING, now);
}

static void check_timeouts(LoadClient *client, const SqlBlock *sql, int64_t now) {
    const int64_t step_timeout_us = client->load->options->target.step_timeout_us;
    if (client->state == LOAD_CLIENT_RUNNING && client->deadline_us && !client->is_cancelled) {
        client->is_cancelled = now >= client->deadline_us;
        if (client->is_cancelled)
            connection_cancel_query(client->awaited_connection);
    }
    if (now - client->send_time_us > step_timeout_us) {
        load_record_violation(client->load, sql->position,
                              g_strdup_printf("this did not end within the step timeout of %g s",
                                              (double)step_timeout_us / G_USEC_PER_SEC),
                              nullptr);
        client->load->is_aborting = true;
    }
}

/* Returns the complete reply, or nullptr if the reply is outstanding or `client->error` was set. */
static Reply *poll_reply(LoadClient *client, int64_t now) {
    const SqlBlock *sql = session_def_get_sql(client->request->definition, client->step_index);
    Connection *connection = client->awaited_connection;
    if (!connection_read_input(connection)) {
        check_timeouts(client, sql, now);
        return nullptr;
    }
    client->awaited_connection = nullptr;
    if (connection->rejection_reason)
        source_position_set_error(&client->error, sql->position, "this cannot run: %s",
                                  connection->rejection_reason);
    return !connection->rejection_reason && connection_check_status(connection, &client->error)
               ? connection_take_reply(connection)
               : nullptr;
}

static bool schedule_next_poll(LoadClient *client, int64_t now) {
    const VerdictPolicy policy = load_get_policy(client->load);
    const Step *step = session_def_get_step(client->request->definition, client->step_index);
    client->polling_start_us = client->polling_start_us ? client->polling_start_us : now;
    client->resume_time_us = now + UNTIL_POLL_INTERVAL_US;
    const bool has_timed_out =
        now - client->polling_start_us > client->load->options->target.step_timeout_us;
    if (!has_timed_out && (!client->deadline_us || now < client->deadline_us))
        return set_state(client, LOAD_CLIENT_POLLING);
    if (has_timed_out && !policy_is_unfinished_allowed(&policy))
        load_record_violation(
            client->load, step->position,
            g_strdup_printf("%s polls in vain for the whole step timeout", step->name), nullptr);
    client->polling_start_us = 0;
    client->next_action = session_request_abandon(client->request);
    return set_state(client, LOAD_CLIENT_READY_TO_SEND);
}

static bool finish_block(LoadClient *client, int64_t now) {
    g_autoptr(Reply) reply = poll_reply(client, now);
    if (!reply)
        return false;
    const StatementResult *failure = reply_get_error(reply);
    client->stats.commit_count +=
        client->is_measured &&
        reply_is_committed(
            reply, connection_get_transaction_status(client->active_connection->connection));
    if (failure && failure->is_timeout && client->is_cancelled) {
        client->next_action = session_request_abandon(client->request);
        return set_state(client, LOAD_CLIENT_READY_TO_SEND);
    }
    const TransactionStatus status_after =
        connection_get_transaction_status(client->active_connection->connection);
    session_request_add_notifications(
        client->request, connection_discard_notifications(client->active_connection->connection));
    if (!session_request_apply_reply(client->request, client->step_index, reply, status_after,
                                     &client->bindings, &client->error) ||
        !session_request_select_action(client->request, client->step_index, reply,
                                       &client->bindings, &client->next_action, &client->error))
        return false;
    if (failure && !(client->state_before_step == TRANSACTION_FAILED &&
                     g_str_equal(failure->sqlstate, "25P02"))) {
        count_error(client, failure->sqlstate);
        if (client->next_action != NEXT_ACTION_RETRY && !client->request->is_abandoned &&
            !session_request_catches_error(client->request, client->step_index, reply))
            check_step_error(client, client->request->definition, client->step_index, failure);
    }
    if (client->next_action == NEXT_ACTION_POLL)
        return schedule_next_poll(client, now);
    client->polling_start_us = 0;
    return set_state(client, LOAD_CLIENT_READY_TO_SEND);
}

static bool finish_rollback(LoadClient *client, int64_t now) {
    g_autoptr(Reply) reply = poll_reply(client, now);
    return reply && set_state(client, LOAD_CLIENT_AFTER_ATTEMPT);
}

static SessionRequest *sample_request(LoadClient *client) {
    SessionRequest *request = client->requests;
    for (int ticket = g_rand_int_range(client->rng, 0, client->load->total_weight);
         ticket >= request->definition->weight; request++)
        ticket -= request->definition->weight;
    session_request_reset(request);
    EACH (const PickClause, pick, request->definition->picks) {
        int64_t values[MAX_PICKED_VALUE_COUNT];
        sample_pick_values(client->rng, pick, values);
        for (int i = 0; i < pick->variable_count; i++)
            session_request_set_pick(request, pick, pick->first_variable_index + i, values[i]);
    }
    return request;
}

static bool claim_request(LoadContext *load) {
    if (load->is_draining)
        return false;
    return load->options->duration_us || !load->is_measuring ||
           load->claimed_request_count++ < load->options->request_count;
}

static bool begin_request(LoadClient *client, int64_t now) {
    LoadContext *load = client->load;
    if (!claim_request(load))
        return !set_state(client, LOAD_CLIENT_DONE);
    client->request = sample_request(client);
    client->active_connection = &client->connections[client->request->definition->is_on_standby];
    client->is_measured = load->is_measuring;
    client->has_dropped_connection = false;
    client->start_time_us = client->resume_time_us = now;
    client->deadline_us = load->options->deadline_us ? now + load->options->deadline_us : 0;
    client->admission_ticket = load->options->admission_limit ? load->issued_ticket_count++ : 0;
    return set_state(client, LOAD_CLIENT_BEFORE_ATTEMPT);
}

static bool begin_attempt(LoadClient *client, int64_t now) {
    const LoadContext *load = client->load;
    if (load->options->admission_limit &&
        client->admission_ticket >= load->released_ticket_count + load->options->admission_limit)
        return false;
    if (client->deadline_us && MAX(client->resume_time_us, now) >= client->deadline_us) {
        client->next_action = session_request_abandon(client->request);
        return set_state(client, LOAD_CLIENT_AFTER_ATTEMPT);
    }
    if (now < client->resume_time_us ||
        !load_connection_open(client->active_connection, load, client->request->definition,
                              &client->error))
        return false;
    session_request_set_backend_pid(client->request, client->active_connection->connection->pid);
    client->stats.attempt_count += client->is_measured;
    client->next_action = NEXT_ACTION_CONTINUE;
    return set_state(client, LOAD_CLIENT_READY_TO_SEND);
}

static bool retry_or_finish_request(LoadClient *client, int64_t now) {
    LoadContext *load = client->load;
    const SessionRequest *request = client->request;
    if (client->next_action == NEXT_ACTION_RETRY) {
        client->resume_time_us =
            now + sample_backoff_us(client->rng, request->variables.attempt - 1,
                                    load->options->backoff_us, load->options->backoff_cap_us);
        return set_state(client, LOAD_CLIENT_BEFORE_ATTEMPT);
    }
    /* A request that stopped on an error has been rolled back, but must still run its teardown. */
    if (request->needs_teardown) {
        client->next_action = NEXT_ACTION_CONTINUE;
        return set_state(client, LOAD_CLIENT_READY_TO_SEND);
    }
    if (load->options->admission_limit) {
        load->released_ticket_count++;
        load_wake_threads(load);
    }
    client->bindings.success_counts[bitset_find_next(request->definition->sessions, 0)] +=
        session_request_has_succeeded(request);
    if (client->is_measured) {
        client->stats.request_count++;
        client->stats.success_count += session_request_has_succeeded(request);
        client->stats.abandoned_count += request->is_abandoned;
        histogram_add_sample(&client->stats.latency, now - client->start_time_us);
        atomic_fetch_add_explicit(&load->finished_request_count, 1, memory_order_relaxed);
    }
    return set_state(client, LOAD_CLIENT_AFTER_REQUEST);
}

static bool clean_up_request(LoadClient *client) {
    LoadConnection *load_connection = client->active_connection;
    if (client->dropped_connection ||
        (load_connection->connection &&
         !(client->load->needs_session_reset
               ? load_connection_reset_session(load_connection, client->load, &client->error)
               : load_connection_prepare_statements(load_connection, &client->error))))
        return false;
    /* Yield after a request that sent nothing, so that the thread's other clients are not
     * starved. */
    return set_state(client, LOAD_CLIENT_IDLE) && client->send_time_us >= client->start_time_us;
}

static bool advance_state(LoadClient *client, int64_t now) {
    switch (client->state) {
    case LOAD_CLIENT_IDLE: return begin_request(client, now);
    case LOAD_CLIENT_BEFORE_ATTEMPT: return begin_attempt(client, now);
    case LOAD_CLIENT_READY_TO_SEND: return send_next_block(client, now);
    case LOAD_CLIENT_RUNNING: return finish_block(client, now);
    case LOAD_CLIENT_POLLING:
        return now >= client->resume_time_us && set_state(client, LOAD_CLIENT_READY_TO_SEND);
    case LOAD_CLIENT_ROLLING_BACK: return finish_rollback(client, now);
    case LOAD_CLIENT_DISCARDING_REPLY:
        return !client->dropped_connection && set_state(client, LOAD_CLIENT_AFTER_ATTEMPT);
    case LOAD_CLIENT_AFTER_ATTEMPT: return retry_or_finish_request(client, now);
    case LOAD_CLIENT_AFTER_REQUEST: return clean_up_request(client);
    default: return false;
    }
}

static int64_t compute_wakeup_time(const LoadClient *client, int64_t now) {
    if (client->state == LOAD_CLIENT_IDLE || client->dropped_connection)
        return now + (client->dropped_connection ? DROPPED_POLL_INTERVAL_US : 0);
    if (!client->awaited_connection)
        return (client->state == LOAD_CLIENT_BEFORE_ATTEMPT ||
                client->state == LOAD_CLIENT_POLLING) &&
                       client->resume_time_us > now
                   ? client->resume_time_us
                   : INT64_MAX;
    const bool can_expire =
        client->state == LOAD_CLIENT_RUNNING && client->deadline_us && !client->is_cancelled;
    return MIN(client->send_time_us + client->load->options->target.step_timeout_us + 1,
               can_expire ? client->deadline_us : INT64_MAX);
}

void load_client_run_until_blocked(LoadClient *client) {
    const int64_t now = g_get_monotonic_time();
    poll_dropped_connection(client, now);
    while (advance_state(client, now))
        continue;
    client->wakeup_time_us = compute_wakeup_time(client, now);
    if (client->error)
        load_abort_run(client->load, g_steal_pointer(&client->error));
}

void load_client_close_connections(LoadClient *client) {
    for (size_t i = 0; i < G_N_ELEMENTS(client->connections); i++)
        load_connection_close(&client->connections[i]);
    g_clear_pointer(&client->dropped_connection, connection_free);
    g_clear_pointer(&client->delayed_sql, g_free);
}
