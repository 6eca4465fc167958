/* Runs the backends to quiescence after each action: every backend is idle, paused or blocked, and
 * the waits form no cycle. The server reports these states, so machine load cannot change a
 * schedule. Private to src/scheduler. This module has no state. */
#pragma once

#include "scheduler/step_execution.h"

/* Also decides the order in which unblocked backends wake, and the victim of each deadlock. */
[[nodiscard]] bool wait_for_quiescence(Executor *executor);

/* Runs the blocked `backend` until its lock or statement timeout fires. */
[[nodiscard]] bool backend_wait_for_timeout(Executor *executor, Backend *backend);
