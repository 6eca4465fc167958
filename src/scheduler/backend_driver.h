/* Runs one backend until it ends its execution, pauses or blocks, and enforces the step timeout.
 * Private to src/scheduler. This module has no state. */
#pragma once

#include "scheduler/step_execution.h"

typedef enum : uint8_t {
    BACKEND_STOP_ON_WAIT,  /* Returns when the backend blocks, pauses or ends its execution. */
    BACKEND_STOP_ON_REPLY, /* Keeps waiting while the backend is blocked, until a timer fires. */
} BackendStopCondition;

[[nodiscard]] bool backend_run_until_blocked(Executor *executor, Backend *backend,
                                             BackendStopCondition stop_condition);

/* Records that `backend` is blocked, or that its blockers have changed, and suspends its process.
 * Aborts a serial run with RUN_INFEASIBLE. */
[[nodiscard]] bool backend_record_wait(Executor *executor, Backend *backend,
                                       const WaitStatus *status);
