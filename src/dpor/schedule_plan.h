/* The actions that a run is to take, and the cursor with which a scheduler follows them. A plan is
 * only a prediction: if the server behaves otherwise, the cursor skips what is not enabled. */
#pragma once

#include "dpor/run_record.h"
#include "trace/run_plan.h"

typedef struct {
    SchedulerAction action;
    bool is_choice; /* a wake order, victim or picked value of the action before it */
} PlannedAction;

/* Returns an array of PlannedAction for the transitions of `record` whose indexes `sequence` lists.
 * The caller unrefs it. */
GArray *schedule_plan_new(const RunRecord *record, const GArray *sequence);

/* Appends an action with its choices: `count` entries of `actions`. If `plan` is to start with
 * them, `is_start` must be true, and the first entry is left out. */
void schedule_plan_append(GArray *plan, const SchedulerAction *actions, int count, bool is_start);

typedef struct {
    const GArray *plan; /* borrowed */
    guint next_index;
    bool is_auto_continuing; /* the step of `running_session` was told not to stop */
    int running_session;
} PlanCursor;

/* Sets `*action` and returns true if the plan decides `decision`. */
bool plan_cursor_choose_action(PlanCursor *cursor, const DecisionPoint *decision,
                               SchedulerAction *action);
