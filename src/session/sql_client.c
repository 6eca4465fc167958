#include "session/sql_client.h"

static SqlClient *cast_to_sql_client(const Client *client) {
    return (SqlClient *)client;
}

static void restart_request(Client *client) {
    SqlClient *self = cast_to_sql_client(client);
    const Session *session = self->session;
    session_request_clear(&self->request);
    session_request_init(&self->request, session->def, session->copy_number, self->fixture);
    for (guint i = 0; i < session->def->variables->len; i++)
        self->variable_sources[i] = nullptr;
    self->last_execution = nullptr;
    self->bindings->session_variables[session->index] = &self->request.variables;
    self->bindings->success_counts[session->index] =
        self->bindings->unknown_outcome_counts[session->index] = 0;
}

static SessionStatus get_status(const Client *client) {
    const SessionRequest *request = &cast_to_sql_client(client)->request;
    return (SessionStatus){
        .attempt = request->variables.attempt,
        .next_step = request->next_step_index,
        .remaining_step_count = (int)request->definition->steps->len - request->next_step_index,
        .has_step = session_request_has_step(request),
        .has_run_step = request->has_started_steps,
        .is_polling = request->is_polling && !request->is_stopped,
        .needs_setup = request->needs_setup,
        .needs_teardown = request->needs_teardown,
        .is_stopped = request->is_stopped,
        .has_exhausted_retries = request->is_abandoned,
        .has_succeeded = session_request_has_succeeded(request),
    };
}

static const char *get_action_name(const Client *client, const SchedulerAction *action) {
    const Session *session = cast_to_sql_client(client)->session;
    if (action->kind != ACTION_PICK)
        return session_get_step_name(session, action->step);
    return ((const SessionVariable *)session->def->variables->pdata[action->step])->name;
}

static bool is_value_picked(const SqlClient *self, const PickClause *pick, int variable,
                            int64_t value) {
    for (int other_variable = pick->first_variable_index;
         pick->is_distinct && other_variable < variable; other_variable++)
        if (g_ascii_strtoll(self->request.variables.declared_values[other_variable].text, nullptr,
                            10) == value)
            return true;
    return false;
}

static int list_pick_actions(const Client *client, SchedulerAction actions[MAX_PICK_ACTION_COUNT]) {
    const SqlClient *self = cast_to_sql_client(client);
    EACH (const PickClause, pick, self->session->def->picks)
        for (int variable = pick->first_variable_index;
             variable < pick->first_variable_index + pick->variable_count; variable++) {
            if (self->request.variables.declared_values[variable].text)
                continue;
            int count = 0;
            g_autoptr(GArray) values = pick_list_candidate_values(pick);
            EACH_ITEM (const int64_t, value, values)
                if (!is_value_picked(self, pick, variable, *value))
                    actions[count++] = (SchedulerAction){.kind = ACTION_PICK,
                                                         .session = self->session->index,
                                                         .step = variable,
                                                         .value = *value};
            return count;
        }
    return 0;
}

static void apply_pick(Client *client, const SchedulerAction *action) {
    SqlClient *self = cast_to_sql_client(client);
    session_request_set_pick(&self->request,
                             session_def_find_pick(self->session->def, action->step), action->step,
                             action->value);
}

[[nodiscard]] static bool preview_step(Client *client, int step_index, StepPreview *preview,
                                       GError **error) {
    SqlClient *self = cast_to_sql_client(client);
    const SqlBlock *sql = session_def_get_sql(self->session->def, step_index);
    const Step *step =
        step_index >= 0 ? session_def_get_step(self->session->def, step_index) : nullptr;
    *preview = (StepPreview){
        .is_whole = !step || step->is_whole,
        .is_polling = step && step->until_condition,
        .runs_application = step && step_has_application(step),
        .begins_transaction = sql_summary_has_kind(&sql->summary, STATEMENT_BEGIN),
        .is_snapshot_free = sql_summary_is_snapshot_free(&sql->summary),
        .is_read_only = footprint_is_read_only(fixture_get_footprint(self->fixture, sql))};
    return !step || !step->can_drop ||
           session_request_evaluate_when(&self->request, step_index, self->bindings,
                                         &preview->may_drop, error);
}

static void set_backend_pid(Client *client, int pid) {
    session_request_set_backend_pid(&cast_to_sql_client(client)->request, pid);
}

static void end_request(Client *client) {
    SqlClient *self = cast_to_sql_client(client);
    self->bindings->success_counts[self->session->index] =
        session_request_has_succeeded(&self->request);
}

[[nodiscard]] static bool collect_result(Client *client, SessionResult *result, GError **error) {
    SqlClient *self = cast_to_sql_client(client);
    const SqlBlock *answer = self->session->def->answer;
    result->has_succeeded = session_request_has_succeeded(&self->request);
    result->has_exhausted_retries = self->request.is_abandoned;
    result->has_answer = answer != nullptr;
    result->is_atomic_block = answer || self->session->def->has_application;
    return !answer || !self->request.has_started_steps ||
           (result->answer = bindings_evaluate_expression(self->bindings, answer,
                                                          &self->request.variables, error));
}

static void record_notification(Client *client) {
    session_request_add_notifications(&cast_to_sql_client(client)->request, 1);
}

static void stop_request(Client *client) {
    session_request_stop(&cast_to_sql_client(client)->request);
}

static void end_request_if_complete(SqlClient *self) {
    if (!session_request_has_step(&self->request) && !self->request.needs_teardown)
        end_request(&self->client);
}

static const StepExecution *find_source_execution(const SqlClient *self, const SqlBlock *sql) {
    const StepExecution *source = nullptr;
    for (guint i = 0; sql && i < sql->placeholders->len; i++) {
        const Placeholder *placeholder = sql->placeholders->pdata[i];
        if (placeholder->sessions && placeholder->sessions != BIT(self->session->index))
            continue;
        if (placeholder->kind == VARIABLE_DECLARED)
            source = execution_select_earlier(source,
                                              self->variable_sources[placeholder->variable_index]);
        else if (placeholder->kind == VARIABLE_ROW_COUNT || placeholder->kind == VARIABLE_SQLSTATE)
            source = execution_select_earlier(source, self->last_execution);
    }
    return source;
}

/* Records `execution` as the source of its `into` variables. Unless `has_captured`, a variable
 * keeps its previous value, and therefore its previous source if it has one. */
static void record_variable_sources(SqlClient *self, const StepExecution *execution,
                                    bool has_captured) {
    const GPtrArray *into_variables =
        execution->step >= 0
            ? session_def_get_step(self->session->def, execution->step)->into_variables
            : nullptr;
    for (guint i = 0; into_variables && i < into_variables->len; i++) {
        const StepExecution **source =
            &self->variable_sources[GPOINTER_TO_INT(into_variables->pdata[i])];
        *source = has_captured || !*source ? execution : *source;
    }
}

static void clear_variable_sources(SqlClient *self) {
    EACH (const SessionVariable, variable, self->session->def->variables)
        if (!session_request_retains_variable(&self->request, variable))
            self->variable_sources[variable_index] = nullptr;
    self->last_execution = nullptr;
}

[[nodiscard]] static bool start_execution(Client *client, StepExecution *execution,
                                          GError **error) {
    SqlClient *self = cast_to_sql_client(client);
    const SqlBlock *sql = session_def_get_sql(self->session->def, execution->step);
    const Step *step =
        execution->step >= 0 ? session_def_get_step(self->session->def, execution->step) : nullptr;
    bool should_run = execution->response != nullptr;
    if (!should_run && (!self->request.is_stopped || !step) &&
        !session_request_evaluate_when(&self->request, execution->step, self->bindings, &should_run,
                                       error))
        return false;
    session_request_enter_step(&self->request, execution->step);
    execution->name = session_get_step_name(self->session, execution->step);
    execution->position = step ? step->position : sql->position;
    execution->sql_template = g_ref_string_new(sql->text);
    execution->captured_column_count = step ? (int)step->into_variables->len : 0;
    execution->sql_summary = sql->summary;
    execution->footprint = footprint_ref(fixture_get_footprint(self->fixture, sql));
    execution->source_execution = execution_select_earlier(
        find_source_execution(self, sql),
        find_source_execution(self, step ? step->when_condition : nullptr));
    execution->is_skipped = !should_run;
    execution->sql = should_run
                         ? bindings_render_sql(self->bindings, sql, &self->request.variables, error)
                         : g_strdup(sql->text);
    if (execution->is_skipped) {
        record_variable_sources(self, execution, false);
        end_request_if_complete(self);
    }
    return execution->sql != nullptr;
}

[[nodiscard]] static bool finish_execution(Client *client, StepExecution *execution, bool may_retry,
                                           GError **error) {
    SqlClient *self = cast_to_sql_client(client);
    record_variable_sources(self, execution, !reply_get_error(execution->reply));
    self->last_execution = execution->step >= 0 ? execution : self->last_execution;
    execution->is_error_caught =
        session_request_catches_error(&self->request, execution->step, execution->reply);
    if (!session_request_apply_reply(&self->request, execution->step, execution->reply,
                                     execution->status_after, self->bindings, error) ||
        !(may_retry ? session_request_select_action : session_request_select_serial_action)(
            &self->request, execution->step, execution->reply, self->bindings,
            &execution->next_action, error))
        return false;
    if (execution->next_action == NEXT_ACTION_RETRY)
        clear_variable_sources(self);
    end_request_if_complete(self);
    return true;
}

static void advance_to_attempt(Client *client, int attempt) {
    while (cast_to_sql_client(client)->request.variables.attempt < attempt)
        session_request_start_attempt(&cast_to_sql_client(client)->request);
}

static NextAction handle_connection_loss(Client *client, const char *sqlstate) {
    SqlClient *self = cast_to_sql_client(client);
    const NextAction action = session_request_handle_disconnect(&self->request, sqlstate);
    self->bindings->unknown_outcome_counts[self->session->index] += g_str_equal(sqlstate, "08007");
    clear_variable_sources(self);
    end_request_if_complete(self);
    return action;
}

static void invalidate_setup(Client *client) {
    session_request_invalidate_setup(&cast_to_sql_client(client)->request);
}

static bool may_have_changed_schema(const Client *client) {
    return cast_to_sql_client(client)->request.may_have_changed_schema;
}

static void sql_client_free(Client *client) {
    session_request_clear(&cast_to_sql_client(client)->request);
    g_free(cast_to_sql_client(client)->variable_sources);
    g_free(client);
}

const ClientMethods SQL_CLIENT_METHODS = {
    .restart_request = restart_request,
    .get_status = get_status,
    .get_action_name = get_action_name,
    .list_pick_actions = list_pick_actions,
    .apply_pick = apply_pick,
    .preview_step = preview_step,
    .set_backend_pid = set_backend_pid,
    .start_execution = start_execution,
    .finish_execution = finish_execution,
    .advance_to_attempt = advance_to_attempt,
    .record_notification = record_notification,
    .stop_request = stop_request,
    .handle_connection_loss = handle_connection_loss,
    .invalidate_setup = invalidate_setup,
    .may_have_changed_schema = may_have_changed_schema,
    .end_request = end_request,
    .collect_result = collect_result,
    .free = sql_client_free,
};

static bool has_sql(const SessionDef *definition) {
    EACH (const Step, step, definition->steps)
        if (!step_has_application(step))
            return true;
    return definition->setup || definition->teardown;
}

void sql_client_init(SqlClient *self, const Session *session, const Fixture *fixture,
                     VariableBindings *bindings) {
    const SessionDef *definition = session->def;
    *self =
        (SqlClient){.client = {.methods = &SQL_CLIENT_METHODS,
                               .needs_connection = has_sql(definition),
                               .name = session->name,
                               .is_on_standby = definition->is_on_standby,
                               .role = definition->role},
                    .session = session,
                    .fixture = fixture,
                    .bindings = bindings,
                    .variable_sources = g_new0(const StepExecution *, definition->variables->len)};
}

Client *sql_client_new(const Session *session, const Fixture *fixture, VariableBindings *bindings) {
    SqlClient *self = g_new(SqlClient, 1);
    sql_client_init(self, session, fixture, bindings);
    return &self->client;
}
