/* Runs the executions of Run.serial_plan one after another, with the generated values of the
 * observed schedule. Private to src/scheduler. This module has no state. */
#pragma once

#include "scheduler/step_execution.h"

/* Aborts with RUN_INFEASIBLE if a step blocks or has to poll. */
[[nodiscard]] bool serial_execution_run_order(Executor *executor);
