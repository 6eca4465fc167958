/* Stops executions at their pause points and continues them. Private to src/scheduler.
 *
 * A pause is pending until another action happens, and only then becomes a trace event. A
 * speculative execution reports its pause points without stopping at them. */
#pragma once

#include "scheduler/backend.h"

typedef struct PauseControl PauseControl;

/* Borrows `pool`. */
PauseControl *pause_control_new(BackendPool *pool);
void pause_control_free(PauseControl *pauses);
void pause_control_start_run(PauseControl *pauses);
void pause_control_start_attempt(PauseControl *pauses);

/* Sets the pause lock for `action` before the first part of the backend's execution is sent. */
[[nodiscard]] bool pause_control_start_execution(PauseControl *pauses, Backend *backend,
                                                 const SchedulerAction *action);

/* Leaves `backend` paused or running at a pause point that its execution's `pause_count` already
 * includes. Takes ownership of `report`, which is nullptr for a pause between two parts. */
[[nodiscard]] bool pause_control_handle_pause(PauseControl *pauses, Backend *backend,
                                              PauseReport *report);

/* Continues the paused `backend` up to `action->pause_number`. */
[[nodiscard]] bool pause_control_continue_execution(PauseControl *pauses, Backend *backend,
                                                    const SchedulerAction *action);

/* Prevents the blocked `backend` from running past its pause points once it is unblocked. */
[[nodiscard]] bool pause_control_end_speculation(PauseControl *pauses, Backend *backend);

/* Returns the backend whose pause is pending, or nullptr. */
Backend *pause_control_get_pending_backend(const PauseControl *pauses);

/* Adds the pending pause, which must exist, to the trace. Aborts with RUN_RESTART if the execution
 * has speculatively run past that pause. */
[[nodiscard]] bool pause_control_record_pending_pause(PauseControl *pauses);

/* Returns true if the backend's latest pause is a trace event. */
bool pause_control_is_recorded(const PauseControl *pauses, const Backend *backend);
bool pause_control_is_speculative(const PauseControl *pauses, const Backend *backend);
