/* Ends a run after its steps: runs the sessions' teardowns, unblocks the remaining backends, rolls
 * back open transactions, and runs the checks and the main teardown. Private to src/scheduler. */
#pragma once

#include "scheduler/step_execution.h"

/* The teardown state for one loaded spec. */
typedef struct Teardown Teardown;

/* Borrows `executor`. */
Teardown *teardown_new(Executor *executor);
void teardown_free(Teardown *teardown);
void teardown_start_attempt(Teardown *teardown);

/* Performs one ACTION_END_SCHEDULE. Sets `*is_finished` if no session has work left. */
[[nodiscard]] bool teardown_advance_sessions(Teardown *teardown, bool *is_finished);

/* Ends the sessions, completes the trace and resets the backends. */
[[nodiscard]] bool teardown_finalize_run(Executor *executor);
