#include "application/application_client.h"

#include "application/event_reader.h"
#include "application/polling_detection.h"
#include "session/sql_client.h"
#include "sql/fingerprint.h"

constexpr int MAX_STEP_STATEMENT_COUNT = 10000;
constexpr int NO_STEP = -1;

/* The state of the current application step. */
typedef struct {
    int step_index;
    GPtrArray *executions; /* the step's statements, except driver-internal ones */
    int pause_count;
    bool has_sent_sql, has_sql_error, has_committed_write, has_discarded_writes;
    PollingCycle polling_cycle;
    /* The latest execution if that is a notification wait; otherwise nullptr. */
    const StepExecution *notification_wait;
    /* The polling cycles that the application exited although no reply had changed. */
    GArray *exited_cycle_digests;
} ApplicationStepState;

typedef struct {
    SqlClient sql_client;
    ClientMethods methods;
    ApplicationProcess process;
    ApplicationProgress progress;
    GArray *connection_slots; /* elements are ConnectionSlot */
    ApplicationEventReader event_reader;
    ApplicationStepState step_state;
    bool has_next_event;
    ApplicationEvent next_event;
    uint64_t reply_digest;    /* covers the steps, variables and replies of this request */
    uint64_t schedule_digest; /* covers the first `hashed_decision_count` decisions of the trace */
    guint hashed_decision_count;
    bool has_uncommitted_writes;
} ApplicationClient;

static ApplicationClient *cast_to_application_client(const Client *client) {
    return (ApplicationClient *)client;
}

static const Step *get_application_step(const ApplicationClient *self, int step_index) {
    const Step *step =
        step_index >= 0 ? session_def_get_step(self->sql_client.session->def, step_index) : nullptr;
    return step && step_has_application(step) ? step : nullptr;
}

static void clear_next_event(ApplicationClient *self) {
    application_event_clear(&self->next_event);
    self->has_next_event = false;
}

static void reset_step_state(ApplicationClient *self, int step) {
    ApplicationStepState *state = &self->step_state;
    g_ptr_array_set_size(state->executions, 0);
    *state = (ApplicationStepState){.step_index = step,
                                    .executions = state->executions,
                                    .exited_cycle_digests =
                                        g_array_set_size(state->exited_cycle_digests, 0)};
    clear_next_event(self);
}

static void restart_request(Client *client) {
    ApplicationClient *self = cast_to_application_client(client);
    SQL_CLIENT_METHODS.restart_request(client);
    reset_step_state(self, NO_STEP);
    g_array_set_size(self->connection_slots, 0);
    self->reply_digest = self->schedule_digest = self->hashed_decision_count = 0;
    self->has_uncommitted_writes = false;
}

void application_client_set_warmup(Client *client, bool is_warmup) {
    cast_to_application_client(client)->progress.is_warmup = is_warmup;
}

static const StepExecution *get_cycle_start(const ApplicationStepState *state) {
    return state->executions->pdata[state->executions->len - state->polling_cycle.statement_count];
}

static bool is_exiting_cycle(const ApplicationClient *self) {
    const ApplicationEvent *event = &self->next_event;
    return self->step_state.polling_cycle.statement_count && self->has_next_event &&
           (event->kind != APPLICATION_ACTION_STATEMENT ||
            (event->fingerprint &&
             event->fingerprint != get_cycle_start(&self->step_state)->fingerprint));
}

static SessionStatus get_status(const Client *client) {
    const ApplicationClient *self = cast_to_application_client(client);
    const ApplicationStepState *state = &self->step_state;
    SessionStatus status = SQL_CLIENT_METHODS.get_status(client);
    if (state->step_index == NO_STEP || status.is_stopped)
        return status;
    status.has_step = status.has_run_step = true;
    status.next_step = state->step_index;
    status.statement_count = self->progress.statement_count;
    status.pause_number = state->pause_count + 1;
    status.is_in_poll_loop = state->notification_wait ||
                             (state->polling_cycle.statement_count && !is_exiting_cycle(self));
    status.is_polling =
        status.is_in_poll_loop && (state->notification_wait || state->polling_cycle.is_suspendable);
    status.poll_start_execution = !status.is_polling         ? nullptr
                                  : state->notification_wait ? state->notification_wait
                                                             : get_cycle_start(state);
    return status;
}

[[nodiscard]] static bool preview_step(Client *client, int step, StepPreview *preview,
                                       GError **error) {
    const bool has_preview = SQL_CLIENT_METHODS.preview_step(client, step, preview, error);
    preview->is_polling |=
        step == cast_to_application_client(client)->step_state.step_index &&
        cast_to_application_client(client)->step_state.polling_cycle.statement_count;
    return has_preview;
}

[[nodiscard]] static bool prestart_process(Client *client, GError **error) {
    ApplicationClient *self = cast_to_application_client(client);
    const Step *first_step = get_application_step(self, 0);
    return !first_step || !first_step->exec_command || first_step->when_condition ||
           application_process_start_step(&self->process, first_step, self->sql_client.bindings,
                                          &self->sql_client.request.variables, error);
}

[[nodiscard]] static bool begin_step(ApplicationClient *self, int step_index, GError **error) {
    const Session *session = self->sql_client.session;
    const Step *step = get_application_step(self, step_index);
    const SessionVariables *variables = &self->sql_client.request.variables;
    reset_step_state(self, step_index);
    self->progress.step_name = session_get_step_name(session, step_index);
    self->progress.position = step->position;
    self->progress.statement_count = 0;
    self->progress.is_listening = false;
    self->reply_digest = hash_add_integer(
        hash_add_integer(self->reply_digest, (uint64_t)step_index), (uint64_t)variables->attempt);
    for (guint i = 0; i < session->def->variables->len; i++)
        self->reply_digest =
            hash_add_string(self->reply_digest, variables->declared_values[i].text);
    return event_reader_begin_step(&self->event_reader, error) &&
           application_process_start_step(&self->process, step, self->sql_client.bindings,
                                          variables, error);
}

static DeterminismKey compute_determinism_key(ApplicationClient *self, const Trace *trace) {
    const Fixture *fixture = self->process.fixture;
    StatementRegistry *registry = fixture_get_options(fixture)->statement_registry;
    if (self->progress.is_warmup || self->process.is_cold)
        return (DeterminismKey){0};
    for (; self->hashed_decision_count < trace->decisions->len; self->hashed_decision_count++) {
        const SchedulerAction *action =
            &trace_get_decision(trace, self->hashed_decision_count)->action;
        const int64_t fields[] = {action->kind, action->fault,        action->session,
                                  action->step, action->pause_number, action->value};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            self->schedule_digest = hash_add_integer(self->schedule_digest, (uint64_t)fields[i]);
    }
    uint64_t notification_count = 0;
    EACH (const ProxyConnection, proxy_connection, proxy_get_connections(self->process.proxy))
        notification_count += self->progress.is_listening
                                  ? proxy_connection_count_notifications(proxy_connection)
                                  : 0;
    const uint64_t reply_digest =
        hash_add_integer(hash_add_integer(self->reply_digest, notification_count),
                         statement_registry_count_hints(registry, fixture_get_spec(fixture)));
    const uint64_t schedule_digest = hash_add_integer(
        hash_add_integer(self->schedule_digest, (uint64_t)self->progress.statement_count),
        statement_registry_get_size(registry, fixture_get_spec(fixture)));
    return (DeterminismKey){hash_add_integer(reply_digest, trace->level),
                            trace->decisions->len && !trace->has_uncontrolled_race
                                ? hash_add_integer(schedule_digest, trace->level)
                                : 0};
}

/* Sends an empty query on each idle connection of a listening step, because the server otherwise
 * delivers notifications at an unpredictable time. */
[[nodiscard]] static bool fetch_notifications(const ApplicationClient *self, GError **error) {
    const GPtrArray *proxy_connections = proxy_get_connections(self->process.proxy);
    for (guint i = 0; self->progress.is_listening && i < proxy_connections->len; i++) {
        Connection *connection = proxy_connection_get_backend(proxy_connections->pdata[i]);
        if (connection && !connection_is_lost(connection) &&
            connection_get_transaction_status(connection) == TRANSACTION_IDLE &&
            !connection_exec_sql(connection, "", error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool read_next_event(ApplicationClient *self, const Trace *trace,
                                          GError **error) {
    if (self->progress.statement_count == MAX_STEP_STATEMENT_COUNT)
        event_reader_abort_step(&self->event_reader,
                                "sends more statements than the limit of 10000", &self->next_event);
    else if (!fetch_notifications(self, error) ||
             !event_reader_wait_for_event(&self->event_reader, compute_determinism_key(self, trace),
                                          &self->next_event, error))
        return false;
    self->has_next_event = true;
    return true;
}

/* Returns true if `event` is an autocommit statement that only calls a session-level advisory lock
 * function. No other session can observe when such a statement takes its snapshot or commits. */
static bool is_session_lock_only(const ApplicationEvent *event) {
    const PendingBatch *pending = event->proxy_connection
                                      ? proxy_connection_get_pending_batch(event->proxy_connection)
                                      : nullptr;
    const Footprint *footprint = event->statement_info.footprint;
    return pending && pending->is_autocommit && footprint->accesses->len == 1 &&
           footprint_has_property(footprint, SQL_PROPERTY_ADVISORY_LOCK) &&
           !footprint_has_property(footprint, SQL_PROPERTY_USER_CODE) &&
           sql_is_session_lock_call(pending->sql);
}

[[nodiscard]] static bool wait_for_statement(Client *client, const Trace *trace, int step_index,
                                             PendingStatement *pending, GError **error) {
    ApplicationClient *self = cast_to_application_client(client);
    const Step *step = get_application_step(self, step_index);
    bool should_run = step && self->step_state.step_index == step_index;
    if (step && !should_run && !self->sql_client.request.is_stopped &&
        (!session_request_evaluate_when(&self->sql_client.request, step_index,
                                        self->sql_client.bindings, &should_run, error) ||
         (should_run && !begin_step(self, step_index, error))))
        return false;
    *pending = (PendingStatement){.is_sql_block = !should_run};
    if (!should_run)
        return true;
    if (!self->has_next_event && !read_next_event(self, trace, error))
        return false;

    const ApplicationEvent *event = &self->next_event;
    /* A suspended poll runs without pauses, because its first iterations already cover those pause
     * points. */
    *pending =
        (PendingStatement){.needs_action = event->needs_action,
                           .is_whole = step->is_whole || event->is_driver_internal ||
                                       get_status(client).is_polling || is_session_lock_only(event),
                           .fingerprint = event->is_driver_internal ? 0 : event->fingerprint};
    return !event->proxy_connection ||
           (pending->connection = proxy_connection_attach_backend(event->proxy_connection, error));
}

static const Footprint *create_empty_footprint(void) {
    Footprint *footprint = footprint_new();
    footprint->is_snapshot_free = true;
    return footprint;
}

/* Registers the SQL in `settings` with the classifier. Settings from a connection's startup or from
 * an earlier schedule remain in effect. */
[[nodiscard]] static bool register_settings(const ApplicationClient *self, const char *settings,
                                            GError **error) {
    const SqlSummary summary = sql_compute_summary(settings);
    StatementInfo statement_info = {0};
    Fixture *fixture = self->process.fixture;
    const bool is_registered =
        !*settings ||
        (classifier_classify_statement(fixture, settings, &summary, false, &statement_info,
                                       error) &&
         classifier_register_statement(fixture, settings, &summary, &statement_info, error));
    statement_info_clear(&statement_info);
    return is_registered;
}

/* Fills in `execution` from the next event, which is a statement or a wait for a notification. */
static void describe_statement(const ApplicationClient *self, StepExecution *execution) {
    const ApplicationEvent *event = &self->next_event;
    execution->statement_number = self->progress.statement_count + 1;
    execution->step_name = self->progress.step_name;
    execution->position = self->progress.position;
    execution->name = execution->statement_name =
        g_strdup_printf("%s#%d", execution->step_name, execution->statement_number);
    execution->is_notification_wait = event->kind == APPLICATION_ACTION_LISTEN;
    execution->is_driver_internal = event->is_driver_internal;
    execution->footprint = execution->is_notification_wait || event->is_driver_internal
                               ? create_empty_footprint()
                               : footprint_ref(event->statement_info.footprint);
    if (execution->is_notification_wait)
        return;

    ProxyConnection *proxy_connection = event->proxy_connection;
    const PendingBatch *pending = proxy_connection_get_pending_batch(proxy_connection);
    execution->sql = g_strdup(event->sql);
    execution->sql_template = g_ref_string_acquire(event->statement_info.template);
    execution->sql_summary = pending->kind == BATCH_PREPARE
                                 ? (SqlSummary){.statement_count = 1,
                                                .statement_kinds = BIT(STATEMENT_PREPARE),
                                                .first_kind = STATEMENT_PREPARE}
                                 : pending->summary;
    execution->is_pipeline_end = pending->ends_pipeline;
    execution->connection_slot =
        (int)connection_slots_acquire_index(self->connection_slots,
                                            proxy_connection_get_id(proxy_connection)) +
        self->sql_client.client.needs_connection;
    execution->fingerprint = event->fingerprint;
    execution->reordered_statement_count = event->bypass_count;
    execution->settings_sql =
        g_ref_string_new_intern(proxy_connection_get_settings_sql(proxy_connection));
}

/* Registers the SQL of `execution`, and its connection's settings if the previous statement used
 * another connection. */
[[nodiscard]] static bool register_statement(ApplicationClient *self,
                                             const StepExecution *execution, GError **error) {
    const ApplicationEvent *event = &self->next_event;
    const MessageBatchKind kind = proxy_connection_get_pending_batch(event->proxy_connection)->kind;
    const unsigned connection_id = proxy_connection_get_id(event->proxy_connection);
    const bool is_new_connection = connection_id != self->progress.last_connection_id;
    self->progress.last_connection_id = connection_id;
    return (!is_new_connection || register_settings(self, execution->settings_sql, error)) &&
           (kind == BATCH_PREPARE || kind == BATCH_TERMINATE ||
            classifier_register_statement(self->process.fixture, execution->sql,
                                          &execution->sql_summary, &event->statement_info, error));
}

[[nodiscard]] static bool report_missing_sql(const ApplicationClient *self,
                                             const StepExecution *execution, GError **error) {
    const StepResponse *response = execution->response;
    const char *output = rows_get_cell(reply_get_last_result(execution->reply)->rows, 0, 0);
    g_autofree char *last_lines = g_strdup_printf(
        "%s%s%.500s", response->stderr_tail, *response->stderr_tail && *output ? "\n" : "", output);
    g_autofree char *explanation =
        command_env_explain_missing_sql(self->process.proxy, &self->process.initial_proxy_stats);
    const bool status_explains_failure = response->is_http
                                             ? response->has_failed || response->status >= 300
                                             : response->status >= 126;
    return command_env_set_error(
        error, execution->position, last_lines, "step \"%s\" sent no SQL, and %s%s%s",
        session_def_get_step(self->sql_client.session->def, execution->step)->name,
        response->status_text, status_explains_failure ? "" : ": ",
        status_explains_failure ? "" : explanation);
}

/* Fills in `execution` from the next event, which is a response. The application's output becomes a
 * reply with one cell. */
[[nodiscard]] static bool describe_response(ApplicationClient *self, StepExecution *execution,
                                            GError **error) {
    const ApplicationStepState *state = &self->step_state;
    StepResponse *response = execution->response = g_steal_pointer(&self->next_event.response);
    response->has_sql_error = state->has_sql_error;
    response->has_committed_write = state->has_committed_write;
    StatementResult *result = g_new0(StatementResult, 1);
    *result = (StatementResult){.tag = g_strdup_printf("status %d", response->status),
                                .rows = rows_new(1)};
    rows_set_column(result->rows, 0, "output", TYPE_TEXT);
    rows_add_cell(result->rows, self->next_event.output);
    g_ptr_array_add(execution->reply = reply_new(), result);
    if (!SQL_CLIENT_METHODS.start_execution(&self->sql_client.client, execution, error))
        return false;
    g_free(execution->sql);
    execution->sql = g_steal_pointer(&self->next_event.request);
    execution->captured_column_count = 0;
    return !self->progress.is_warmup || state->has_sent_sql || response->has_timed_out ||
           report_missing_sql(self, execution, error);
}

[[nodiscard]] static bool start_execution(Client *client, StepExecution *execution,
                                          GError **error) {
    ApplicationClient *self = cast_to_application_client(client);
    if (!self->has_next_event || execution->step != self->step_state.step_index)
        return SQL_CLIENT_METHODS.start_execution(client, execution, error);
    if (is_exiting_cycle(self)) {
        g_array_append_val(self->step_state.exited_cycle_digests,
                           self->step_state.polling_cycle.digest);
        self->step_state.polling_cycle = (PollingCycle){0};
    }
    self->step_state.notification_wait = nullptr;
    if (self->next_event.kind == APPLICATION_ACTION_RESPONSE)
        return describe_response(self, execution, error);
    describe_statement(self, execution);
    return execution->is_notification_wait || register_statement(self, execution, error);
}

[[nodiscard]] static bool query_advisory_locks(const ApplicationClient *self, int pid,
                                               bool *holds_locks, GError **error) {
    g_autofree char *query =
        g_strdup_printf("SELECT FROM pg_locks WHERE pid = %d AND locktype = 'advisory'", pid);
    g_autoptr(Rows) locks =
        connection_query_rows(fixture_get_control_connection(self->process.fixture), query, error);
    *holds_locks = locks && locks->row_count;
    return locks != nullptr;
}

/* Updates the step's state and the connection slot from `execution`, and then releases the reply to
 * the application. */
[[nodiscard]] static bool deliver_reply(ApplicationClient *self, const StepExecution *execution,
                                        GError **error) {
    ApplicationStepState *state = &self->step_state;
    ProxyConnection *proxy_connection = self->next_event.proxy_connection;
    ConnectionSlot *slot =
        connection_slots_acquire(self->connection_slots, proxy_connection_get_id(proxy_connection));
    const bool is_terminating = proxy_connection_is_terminating(proxy_connection);
    const int pid = proxy_connection_get_backend(proxy_connection)->pid;
    slot->has_written |= execution_has_possible_write(execution);
    slot->has_changed_schema |=
        footprint_has_property(execution->footprint, SQL_PROPERTY_SCHEMA_CHANGE);
    slot->may_hold_locks |=
        footprint_has_property(execution->footprint, SQL_PROPERTY_ADVISORY_LOCK);
    slot->is_in_transaction = execution->status_after != TRANSACTION_IDLE &&
                              (slot->is_in_transaction || !execution->is_driver_internal);
    state->has_sent_sql = true;
    state->has_sql_error |= execution->is_error_caught && execution->fingerprint;
    state->has_committed_write |= slot->has_written && execution_is_committed(execution);
    state->has_discarded_writes |=
        slot->has_written && is_terminating && execution->status_before == TRANSACTION_OPEN;
    if (!slot->is_in_transaction)
        slot->has_written = slot->has_changed_schema = false;
    return proxy_connection_finish_batch(proxy_connection, error) &&
           (slot->is_in_transaction || !slot->may_hold_locks ||
            query_advisory_locks(self, pid, &slot->may_hold_locks, error));
}

/* Adds a finished statement or notification wait to the step's state, and detects polling. */
static void record_statement(ApplicationClient *self, StepExecution *execution) {
    ApplicationStepState *state = &self->step_state;
    self->progress.statement_count++;
    state->pause_count += 1 + execution->pause_count;
    self->reply_digest = hash_add_integer(self->reply_digest, execution_compute_digest(execution));
    if (execution->is_notification_wait) {
        state->notification_wait = execution;
        return;
    }
    self->progress.is_listening |= sql_summary_has_kind(&execution->sql_summary, STATEMENT_LISTEN);
    g_ptr_array_add(state->executions, execution);
    const PollingCycle cycle = polling_cycle_detect(state->executions);
    state->polling_cycle =
        cycle.statement_count && !event_reader_has_behavior(&self->event_reader, cycle.digest)
            ? cycle
            : (PollingCycle){0};
}

/* Records the client's reaction in `execution`. The application handles every SQL error itself. */
[[nodiscard]] static bool finish_statement(ApplicationClient *self, StepExecution *execution,
                                           GError **error) {
    execution->is_error_caught =
        !execution->is_notification_wait && reply_get_error(execution->reply);
    if (!execution->is_driver_internal) {
        record_statement(self, execution);
        execution->next_action =
            execution->is_notification_wait || self->step_state.polling_cycle.statement_count
                ? NEXT_ACTION_POLL
                : NEXT_ACTION_CONTINUE;
    }
    const bool is_delivered =
        execution->is_notification_wait || deliver_reply(self, execution, error);
    clear_next_event(self);
    return is_delivered;
}

/* Records the client's reaction to a response. Also registers each cycle that the application
 * exited by itself as a behavior: such a loop is not polling, and suspending it would omit
 * schedules. */
[[nodiscard]] static bool finish_response(ApplicationClient *self, StepExecution *execution,
                                          bool may_retry, GError **error) {
    SessionRequest *request = &self->sql_client.request;
    const StepResponse *response = execution->response;
    EACH_ITEM (const uint64_t, cycle, self->step_state.exited_cycle_digests)
        if (!response->has_failed ||
            spec_is_status_allowed(fixture_get_spec(self->process.fixture), response->status))
            event_reader_add_behavior(&self->event_reader, *cycle);
    self->has_uncommitted_writes |= self->step_state.has_discarded_writes && !response->has_failed;
    reset_step_state(self, NO_STEP);
    session_request_apply_response(request, response);
    if (!SQL_CLIENT_METHODS.finish_execution(&self->sql_client.client, execution, may_retry, error))
        return false;
    execution->next_action =
        session_request_finish_response(request, response, execution->next_action);
    return true;
}

[[nodiscard]] static bool finish_execution(Client *client, StepExecution *execution, bool may_retry,
                                           GError **error) {
    ApplicationClient *self = cast_to_application_client(client);
    if (execution->response)
        return finish_response(self, execution, may_retry, error);
    if (execution->statement_number)
        return finish_statement(self, execution, error);
    return SQL_CLIENT_METHODS.finish_execution(client, execution, may_retry, error);
}

static bool may_have_changed_schema(const Client *client) {
    return connection_slots_merge_flags(cast_to_application_client(client)->connection_slots)
               .has_changed_schema ||
           SQL_CLIENT_METHODS.may_have_changed_schema(client);
}

static bool has_concurrent_statements(const Client *client) {
    return event_reader_has_behavior(&cast_to_application_client(client)->event_reader,
                                     BEHAVIOR_CONCURRENT_STATEMENTS);
}

[[nodiscard]] static bool collect_result(Client *client, SessionResult *result, GError **error) {
    application_process_mark_warm(&cast_to_application_client(client)->process);
    result->has_concurrent_statements = has_concurrent_statements(client);
    return SQL_CLIENT_METHODS.collect_result(client, result, error);
}

static void list_backend_pids(const Client *client, GArray *pids) {
    EACH (const ProxyConnection, proxy_connection,
          proxy_get_connections(cast_to_application_client(client)->process.proxy))
        if (proxy_connection_get_backend(proxy_connection))
            g_array_append_val(pids, proxy_connection_get_backend(proxy_connection)->pid);
}

[[nodiscard]] static bool stop_processes(Client *client, GError **error) {
    ApplicationClient *self = cast_to_application_client(client);
    reset_step_state(self, NO_STEP);
    g_array_set_size(self->connection_slots, 0);
    return application_process_stop(&self->process, error);
}

static bool has_open_transaction(const Client *client) {
    return connection_slots_merge_flags(cast_to_application_client(client)->connection_slots)
        .is_in_transaction;
}

static bool has_uncommitted_writes(const Client *client) {
    return cast_to_application_client(client)->has_uncommitted_writes ||
           connection_slots_merge_flags(cast_to_application_client(client)->connection_slots)
               .has_written;
}

static void application_client_free(Client *client) {
    ApplicationClient *self = cast_to_application_client(client);
    clear_next_event(self);
    application_process_clear(&self->process);
    event_reader_clear(&self->event_reader);
    g_array_unref(self->connection_slots);
    g_ptr_array_unref(self->step_state.executions);
    g_array_unref(self->step_state.exited_cycle_digests);
    SQL_CLIENT_METHODS.free(client);
}

static const ApplicationMethods APPLICATION_METHODS = {
    .prestart_process = prestart_process,
    .wait_for_statement = wait_for_statement,
    .list_backend_pids = list_backend_pids,
    .stop_processes = stop_processes,
    .has_open_transaction = has_open_transaction,
    .has_uncommitted_writes = has_uncommitted_writes,
    .has_concurrent_statements = has_concurrent_statements,
};

Client *application_client_new(const Session *session, Fixture *fixture, VariableBindings *bindings,
                               GPtrArray *processes) {
    ApplicationClient *self = g_new0(ApplicationClient, 1);
    sql_client_init(&self->sql_client, session, fixture, bindings);
    application_process_init(&self->process, fixture, session, processes);
    g_ptr_array_add(processes, &self->process);
    self->connection_slots = g_array_new(FALSE, TRUE, sizeof(ConnectionSlot));
    event_reader_init(&self->event_reader, &self->process, &self->progress, self->connection_slots);
    self->step_state =
        (ApplicationStepState){.step_index = NO_STEP,
                               .executions = g_ptr_array_new(),
                               .exited_cycle_digests = g_array_new(FALSE, FALSE, sizeof(uint64_t))};

    self->methods = SQL_CLIENT_METHODS;
    self->methods.restart_request = restart_request;
    self->methods.get_status = get_status;
    self->methods.preview_step = preview_step;
    self->methods.start_execution = start_execution;
    self->methods.finish_execution = finish_execution;
    self->methods.may_have_changed_schema = may_have_changed_schema;
    self->methods.collect_result = collect_result;
    self->methods.free = application_client_free;
    self->sql_client.client.methods = &self->methods;
    self->sql_client.client.application_methods = &APPLICATION_METHODS;
    return &self->sql_client.client;
}
