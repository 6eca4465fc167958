/* Runs one attempt at a schedule: the picks, the sessions' setups, and then one enabled action
 * after another. Private to src/scheduler. This module has no state.
 *
 * If a spec observes the order of clock values, the order in which transactions begin matters. A
 * setup that begins a transaction is then a scheduled action, unless a setup writes or locks, since
 * a later setup may depend on those effects. */
#pragma once

#include "scheduler/teardown.h"

[[nodiscard]] bool schedule_run_attempt(Executor *executor, Teardown *teardown);
