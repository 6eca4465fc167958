/* Performs the actions that pause or resume replication and replay, and the failover. Private to
 * src/scheduler. This module has no state. */
#pragma once

#include "scheduler/step_execution.h"

/* The workspace must have a standby. */
[[nodiscard]] bool replication_apply_action(Executor *executor, SchedulerActionKind kind);
