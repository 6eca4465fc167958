/* Runs each StepExecution from its start to the handling of its result. Private to src/scheduler.
 *
 * In this directory, only step_execution.c changes a StepExecution. The trace owns every
 * StepExecution. */
#pragma once

#include "scheduler/pause_control.h"
#include "scheduler/value_determinism.h"

typedef struct ExecutorState ExecutorState;

/* The components that run steps. The pointers never change, and the executor owns all but `run`. */
typedef struct {
    const Run *run;
    BackendPool *pool;
    TimerController *timers;
    ValueControl *values;
    PauseControl *pauses;
    ExecutorState *state; /* private to step_execution.c */
} Executor;

Executor *executor_new(const Run *run);
void executor_free(Executor *executor);

/* These functions reset the components' state that lasts for one run and for one attempt. */
void executor_start_run(Executor *executor);
void executor_start_attempt(Executor *executor);

/* Sets the entry of the serial order that the next executions repeat. Borrows `serial_step`. */
void executor_set_serial_step(Executor *executor, const SerialExecution *serial_step);

/* Performs `action`, an ACTION_STEP or ACTION_FINISH, on the idle `backend`. Does not wait for the
 * server's reply. */
[[nodiscard]] bool executor_start_step(Executor *executor, Backend *backend,
                                       const SchedulerAction *action);

/* Sends the step that FAULT_LATE delayed on the orphan of `session`. */
[[nodiscard]] bool executor_deliver_late_step(Executor *executor, int session);

/* Continues the paused `backend` as `action`, an ACTION_CONTINUE, specifies. */
[[nodiscard]] bool executor_continue_step(Executor *executor, Backend *backend,
                                          const SchedulerAction *action);

/* Handles the server's complete reply to the latest part. The execution then pauses, continues or
 * ends. */
[[nodiscard]] bool executor_handle_reply(Executor *executor, Backend *backend);

/* Handles the report of a pause point, and takes ownership of `owned_report`. */
[[nodiscard]] bool executor_handle_report(Executor *executor, Backend *backend,
                                          PauseReport *owned_report);

/* Closes the open segment of `backend`, which was running and has just blocked. */
[[nodiscard]] bool executor_handle_block(Executor *executor, Backend *backend,
                                         BitSet blocking_sessions);

/* Adds the pending pause to the trace, unless it belongs to `continuing`, which may be nullptr.
 * Call this function before every action. */
[[nodiscard]] bool executor_record_pending_pause(Executor *executor, const Backend *continuing);

/* Rolls back the backend's open transaction, if there is one, as an execution of STEP_ROLLBACK. */
[[nodiscard]] bool executor_rollback_transaction(Executor *executor, Backend *backend);

/* Notifies the client of `backend` that a failover ended its connection with `sqlstate`. */
void executor_record_failover(Executor *executor, Backend *backend, const char *sqlstate);

/* Returns true if a fault has been injected into `session` in this attempt. */
bool executor_has_injected_fault(const Executor *executor, int session);

/* Returns true if the latest poll of `session` failed and no other session has acted since that
 * poll began. */
bool executor_is_poll_redundant(const Executor *executor, int session);

/* These functions set `was_blocked`, `is_victim` and `is_timeout_awaited` of the backend's
 * execution. */
void execution_mark_blocked(const Backend *backend, BitSet blocking_sessions);
void execution_mark_victim(const Backend *backend);
void execution_mark_timeout_awaited(const Backend *backend);
