/* Takes each decision of a schedule from the plan's prefix or callback, and records the decision in
 * the trace. Private to src/scheduler. This module has no state. */
#pragma once

#include "scheduler/step_execution.h"

/* Stores the chosen action in `*action`. `enabled_actions` has `count` entries. Aborts with
 * RUN_RESTART if the chosen action is not valid in the current state. */
[[nodiscard]] bool decision_choose_action(Executor *executor, DecisionKind kind,
                                          const SchedulerAction *enabled_actions, int count,
                                          SchedulerAction *action);

/* Sets the seed or the session variable that `pick`, an ACTION_PICK, names. */
void decision_apply_pick(Executor *executor, const SchedulerAction *pick);
