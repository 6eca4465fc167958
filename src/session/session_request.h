/* Tracks one request of a session from setup to teardown, including retries: the next block, the
 * captured variables, and the end of each attempt. The module sends no step itself; `run` and
 * `stress` both drive it.
 *
 * Only these functions modify a SessionRequest, from one thread at a time. A `step` parameter is a
 * step index, STEP_SETUP or STEP_TEARDOWN. */
#pragma once

#include "fixture/fixture.h"
#include "session/variable_bindings.h"
#include "trace/trace.h"

typedef struct {
    const SessionDef *definition;
    const Fixture *fixture;
    SessionVariables variables;
    int next_step_index;    /* equals the step count after the last step */
    int restart_step_index; /* where a retry starts; STEP_SETUP until a `restart` step is reached */
    bool needs_setup;
    bool needs_teardown;
    bool has_started_steps;         /* true once the current attempt has entered a step */
    bool has_failed;                /* true if the current attempt has failed */
    bool has_failed_before_restart; /* true after a failure that a retry does not undo */
    /* Counts as a failure unless ROLLBACK TO recovers the transaction. */
    bool is_in_failed_transaction;
    bool is_polling;
    bool is_stopped;
    bool is_abandoned;
    bool may_have_changed_schema; /* true if the open transaction may have run DDL or TRUNCATE */
} SessionRequest;

void session_request_init(SessionRequest *request, const SessionDef *definition, int copy_number,
                          const Fixture *fixture);
void session_request_clear(SessionRequest *request);
/* Resets `request` to its first attempt. The caller must then set the `pick` variables. */
void session_request_reset(SessionRequest *request);
void session_request_set_pick(SessionRequest *request, const PickClause *pick, int variable,
                              int64_t value);
/* Starts the next attempt, and clears the variables captured at or after the restart point. */
void session_request_start_attempt(SessionRequest *request);

/* Returns true if `variable` keeps its value from one attempt to the next. */
bool session_request_retains_variable(const SessionRequest *request,
                                      const SessionVariable *variable);

void session_request_set_backend_pid(SessionRequest *request, int pid);
void session_request_add_notifications(SessionRequest *request, int64_t count);
/* Requires the session's setup to run again, unless `request` has passed a restart point. */
void session_request_invalidate_setup(SessionRequest *request);

bool session_request_has_step(const SessionRequest *request);
bool session_request_has_succeeded(const SessionRequest *request);

/* Sets `*should_run` to false if `step` has a `when` condition that is false. */
[[nodiscard]] bool session_request_evaluate_when(const SessionRequest *request, int step,
                                                 VariableBindings *bindings, bool *should_run,
                                                 GError **error);
/* Records that `request` has reached `step`. Call for skipped steps too. */
void session_request_enter_step(SessionRequest *request, int step);

/* Returns true if `reply` contains an error that `step` catches. */
bool session_request_catches_error(const SessionRequest *request, int step, const Reply *reply);

/* Records the row count, the captured variables and the failure status of `reply`. Fails on a
 * server fault, an invalid `into` clause, or a setup error that concurrency did not cause. */
[[nodiscard]] bool session_request_apply_reply(SessionRequest *request, int step,
                                               const Reply *reply, TransactionStatus status_after,
                                               VariableBindings *bindings, GError **error);
/* Sets `*next_action` after session_request_apply_reply(). After NEXT_ACTION_RETRY or
 * NEXT_ACTION_STOP, the caller rolls back any open transaction. */
[[nodiscard]] bool session_request_select_action(SessionRequest *request, int step,
                                                 const Reply *reply, VariableBindings *bindings,
                                                 NextAction *next_action, GError **error);
/* Sets `*next_action` without ever retrying, because a serial order lists its own attempts. */
[[nodiscard]] bool session_request_select_serial_action(SessionRequest *request, int step,
                                                        const Reply *reply,
                                                        VariableBindings *bindings,
                                                        NextAction *next_action, GError **error);
/* Returns the next action after a connection loss with `sqlstate` 08006 or 08007. */
NextAction session_request_handle_disconnect(SessionRequest *request, const char *sqlstate);

/* Records the status of an application's `response`. Call before session_request_apply_reply(). */
void session_request_apply_response(SessionRequest *request, const StepResponse *response);
/* Clears the row count, which a `response` does not have. Returns `selected_action`, or
 * NEXT_ACTION_STOP if that action would continue after a failure in a session that stops on
 * errors. */
NextAction session_request_finish_response(SessionRequest *request, const StepResponse *response,
                                           NextAction selected_action);

/* Skips the remaining steps, and returns NEXT_ACTION_STOP. */
NextAction session_request_stop(SessionRequest *request);
/* Skips the remaining steps and the teardown when retries or time are exhausted. Returns
 * NEXT_ACTION_STOP. */
NextAction session_request_abandon(SessionRequest *request);
