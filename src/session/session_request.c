#include "session/session_request.h"

#include "pg/user_sql.h"

void session_request_init(SessionRequest *request, const SessionDef *definition, int copy_number,
                          const Fixture *fixture) {
    *request = (SessionRequest){
        .definition = definition,
        .fixture = fixture,
        .variables = {.declared_values = g_new0(VariableValue, definition->variables->len),
                      .copy_number = copy_number}};
    session_request_reset(request);
}

static void set_variable_value(VariableValue *value, const char *text, uint32_t type) {
    g_free(value->text);
    *value = (VariableValue){g_strdup(text), type};
}

void session_request_clear(SessionRequest *request) {
    for (guint i = 0; request->definition && i < request->definition->variables->len; i++)
        g_free(request->variables.declared_values[i].text);
    g_free(request->variables.declared_values);
    *request = (SessionRequest){0};
}

bool session_request_retains_variable(const SessionRequest *request,
                                      const SessionVariable *variable) {
    return variable->is_picked || variable->first_capture_step < request->restart_step_index;
}

void session_request_start_attempt(SessionRequest *request) {
    EACH (const SessionVariable, variable, request->definition->variables)
        if (!session_request_retains_variable(request, variable))
            set_variable_value(&request->variables.declared_values[variable_index], nullptr, 0);
    request->variables.attempt++;
    request->variables.row_count = -1;
    request->variables.status = NO_STATUS;
    *request->variables.sqlstate = '\0';
    request->is_in_failed_transaction = request->is_polling = false;
    request->next_step_index = MAX(request->restart_step_index, 0);
    session_request_invalidate_setup(request);
    request->needs_teardown = request->definition->teardown != nullptr;
    request->has_started_steps = request->may_have_changed_schema = false;
    request->has_failed = request->has_failed_before_restart;
}

void session_request_reset(SessionRequest *request) {
    request->restart_step_index = STEP_SETUP;
    request->variables.attempt = 0;
    request->variables.notification_count = 0;
    request->is_stopped = request->is_abandoned = request->has_failed_before_restart = false;
    session_request_start_attempt(request);
}

void session_request_set_pick(SessionRequest *request, const PickClause *pick, int variable,
                              int64_t value) {
    char text[NUMBER_BUFFER_SIZE];
    g_snprintf(text, sizeof text, "%" PRId64, value);
    set_variable_value(&request->variables.declared_values[variable], text,
                       pick->min_value >= INT32_MIN && pick->max_value <= INT32_MAX ? TYPE_INT4
                                                                                    : TYPE_INT8);
}

void session_request_set_backend_pid(SessionRequest *request, int pid) {
    request->variables.pid = pid;
}

void session_request_add_notifications(SessionRequest *request, int64_t count) {
    request->variables.notification_count += count;
}

void session_request_invalidate_setup(SessionRequest *request) {
    request->needs_setup = request->definition->setup && request->restart_step_index == STEP_SETUP;
}

bool session_request_has_step(const SessionRequest *request) {
    return !request->is_stopped && request->next_step_index < (int)request->definition->steps->len;
}

bool session_request_has_succeeded(const SessionRequest *request) {
    return request->has_started_steps && !request->has_failed &&
           !request->is_in_failed_transaction && !request->is_stopped;
}

bool session_request_evaluate_when(const SessionRequest *request, int step,
                                   VariableBindings *bindings, bool *should_run, GError **error) {
    const SqlBlock *when =
        step >= 0 ? session_def_get_step(request->definition, step)->when_condition : nullptr;
    *should_run = true;
    return !when || request->is_polling ||
           bindings_evaluate_condition(bindings, when, &request->variables, should_run, error);
}

void session_request_enter_step(SessionRequest *request, int step) {
    if (step == STEP_SETUP) {
        request->needs_setup = false;
    } else if (step == STEP_TEARDOWN) {
        request->needs_teardown = false;
    } else if (step >= 0) {
        request->next_step_index = step + 1;
        request->is_polling = false;
        request->has_started_steps = true;
        if (session_def_get_step(request->definition, step)->is_restart_point) {
            request->restart_step_index = step;
            request->has_failed_before_restart = request->has_failed;
        }
    }
}

NextAction session_request_stop(SessionRequest *request) {
    request->is_stopped = true;
    return NEXT_ACTION_STOP;
}

NextAction session_request_abandon(SessionRequest *request) {
    request->is_abandoned = true;
    request->needs_teardown = false;
    return session_request_stop(request);
}

static NextAction end_attempt(SessionRequest *request) {
    if (request->variables.attempt <= request->definition->max_retry_count) {
        session_request_start_attempt(request);
        return NEXT_ACTION_RETRY;
    }
    return session_request_abandon(request);
}

NextAction session_request_handle_disconnect(SessionRequest *request, const char *sqlstate) {
    request->has_failed = true;
    g_strlcpy(request->variables.sqlstate, sqlstate, sizeof request->variables.sqlstate);
    if (sqlstate_is_in_list(request->definition->retry_sqlstates, sqlstate))
        return end_attempt(request);
    request->needs_teardown = false;
    return session_request_stop(request);
}

void session_request_apply_response(SessionRequest *request, const StepResponse *response) {
    request->variables.status = response->status;
    request->has_failed |= response->has_failed;
}

NextAction session_request_finish_response(SessionRequest *request, const StepResponse *response,
                                           NextAction selected_action) {
    request->variables.row_count = -1;
    return response->has_failed && request->definition->stops_on_error &&
                   selected_action == NEXT_ACTION_CONTINUE
               ? session_request_stop(request)
               : selected_action;
}

[[nodiscard]] static bool capture_variables(SessionRequest *request, const Step *step,
                                            const StatementResult *result,
                                            VariableBindings *bindings, GError **error) {
    const int column_count = result->rows ? result->rows->column_count : 0;
    if ((int)step->into_variables->len > column_count)
        return source_position_set_error(
            error, step->position, "step \"%s\" returns %d column%s, but `into` names %u",
            step->name, column_count, get_plural_suffix(column_count), step->into_variables->len);
    for (int i = 0; i < (int)step->into_variables->len; i++) {
        g_autofree char *text = nullptr;
        if (!bindings_normalize_value(bindings, result, i, &text, error))
            return false;
        set_variable_value(
            &request->variables.declared_values[GPOINTER_TO_INT(step->into_variables->pdata[i])],
            text, result->rows->columns[i].type_oid);
    }
    return true;
}

bool session_request_catches_error(const SessionRequest *request, int step, const Reply *reply) {
    const StatementResult *failure = reply_get_error(reply);
    return failure && step >= 0 &&
           sqlstate_is_in_list(session_def_get_step(request->definition, step)->caught_sqlstates,
                               failure->sqlstate);
}

static const StatementResult *get_uncaught_error(const SessionRequest *request, int step,
                                                 const Reply *reply) {
    return session_request_catches_error(request, step, reply) ? nullptr : reply_get_error(reply);
}

static void update_transaction_state(SessionRequest *request, const SqlBlock *sql,
                                     const Reply *reply, TransactionStatus status_after) {
    const bool commit_failed = reply_get_error(reply) && status_after == TRANSACTION_IDLE &&
                               sql_summary_has_kind(&sql->summary, STATEMENT_COMMIT);
    const bool has_rollback_to = sql_summary_has_kind(&sql->summary, STATEMENT_ROLLBACK_TO);
    request->has_failed |=
        commit_failed || (request->is_in_failed_transaction && status_after != TRANSACTION_FAILED &&
                          !has_rollback_to);
    request->is_in_failed_transaction = status_after == TRANSACTION_FAILED;
}

bool session_request_apply_reply(SessionRequest *request, int step, const Reply *reply,
                                 TransactionStatus status_after, VariableBindings *bindings,
                                 GError **error) {
    const StatementResult *last_result = reply_get_last_result(reply);
    const SqlBlock *sql = session_def_get_sql(request->definition, step);
    const Footprint *footprint = fixture_get_footprint(request->fixture, sql);
    request->may_have_changed_schema =
        status_after != TRANSACTION_IDLE &&
        (request->may_have_changed_schema ||
         footprint_has_property(footprint, SQL_PROPERTY_SCHEMA_CHANGE) ||
         footprint_has_property(footprint, SQL_PROPERTY_TRUNCATE));
    update_transaction_state(request, sql, reply, status_after);
    if (step >= 0) {
        request->variables.row_count = statement_result_get_row_count(last_result);
        g_strlcpy(request->variables.sqlstate, last_result->sqlstate,
                  sizeof request->variables.sqlstate);
    }
    if (!reply_get_error(reply))
        return step < 0 ||
               capture_variables(request, session_def_get_step(request->definition, step),
                                 last_result, bindings, error);
    if (session_request_catches_error(request, step, reply))
        return true;
    request->has_failed = true;
    const bool is_concurrency_error =
        word_list_contains(last_result->sqlstate, "40001 40P01 55P03 57014") ||
        sqlstate_is_in_list(request->definition->retry_sqlstates, last_result->sqlstate);
    if (result_is_server_fault(last_result) || (step == STEP_SETUP && !is_concurrency_error))
        return user_sql_set_error(error, sql, !sql->placeholders->len,
                                  step == STEP_SETUP ? "the session's setup" : "the step",
                                  last_result);
    return true;
}

bool session_request_select_serial_action(SessionRequest *request, int step, const Reply *reply,
                                          VariableBindings *bindings, NextAction *next_action,
                                          GError **error) {
    const StatementResult *failure = get_uncaught_error(request, step, reply);
    const SqlBlock *until = step >= 0 && !failure
                                ? session_def_get_step(request->definition, step)->until_condition
                                : nullptr;
    bool is_done = true;
    if (until &&
        !bindings_evaluate_condition(bindings, until, &request->variables, &is_done, error))
        return false;
    request->is_polling = !is_done;
    request->next_step_index = is_done ? request->next_step_index : step;
    const bool should_stop =
        failure && request->definition->stops_on_error &&
        !sqlstate_is_in_list(request->definition->retry_sqlstates, failure->sqlstate);
    *next_action = should_stop ? session_request_stop(request)
                   : is_done   ? NEXT_ACTION_CONTINUE
                               : NEXT_ACTION_POLL;
    return true;
}

bool session_request_select_action(SessionRequest *request, int step, const Reply *reply,
                                   VariableBindings *bindings, NextAction *next_action,
                                   GError **error) {
    const StatementResult *failure = get_uncaught_error(request, step, reply);
    const SqlBlock *retry_when =
        step >= 0 && !failure ? session_def_get_step(request->definition, step)->retry_condition
                              : nullptr;
    bool should_retry =
        failure && sqlstate_is_in_list(request->definition->retry_sqlstates, failure->sqlstate);
    if (retry_when && !bindings_evaluate_condition(bindings, retry_when, &request->variables,
                                                   &should_retry, error))
        return false;
    if (!should_retry)
        return session_request_select_serial_action(request, step, reply, bindings, next_action,
                                                    error);
    *next_action = end_attempt(request);
    return true;
}
