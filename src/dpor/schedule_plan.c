#include "dpor/schedule_plan.h"

void schedule_plan_append(GArray *plan, const SchedulerAction *actions, int count, bool is_start) {
    for (int i = is_start; i < count; i++) {
        PlannedAction planned = {actions[i], i > 0};
        planned.action.is_auto_continued = true;
        g_array_append_val(plan, planned);
    }
}

/* Returns true if the acting session of `transition` is at a pause point when that ends. */
static bool ends_at_pause(const RunRecord *record, const Transition *transition) {
    for (int i = transition->operation_count - 1; i >= 0; i--) {
        const Operation *operation =
            run_record_get_operation(record, transition->first_operation + i);
        if (operation->session == transition->session)
            return !operation->is_blocked && operation->position < operation->execution_end;
    }
    return false;
}

GArray *schedule_plan_new(const RunRecord *record, const GArray *sequence) {
    GArray *plan = g_array_new(FALSE, FALSE, sizeof(PlannedAction));
    guint step_start = 0; /* of the actions that run one step without a switch */
    EACH_ITEM (const int, index, sequence) {
        const Transition *transition = run_record_get_transition(record, *index);
        schedule_plan_append(plan, run_record_get_actions(record, transition),
                             transition->action_count, *index == 0);
        const bool is_paused = ends_at_pause(record, transition);
        if (is_paused && index_index + 1 < sequence->len &&
            run_record_get_transition(record, index[1])->session == transition->session)
            continue;
        for (guint i = step_start; is_paused && i < plan->len; i++)
            g_array_index(plan, PlannedAction, i).action.is_auto_continued = false;
        step_start = plan->len;
    }
    return plan;
}

static const SchedulerAction *find_enabled_action(const DecisionPoint *decision,
                                                  const SchedulerAction *planned) {
    for (int i = 0; i < decision->enabled_action_count; i++) {
        const SchedulerAction *enabled = &decision->enabled_actions[i];
        if (action_hash_choice(enabled) == action_hash_choice(planned))
            return enabled;
    }
    return nullptr;
}

static const PlannedAction *peek_planned_action(const PlanCursor *cursor) {
    return cursor->next_index < cursor->plan->len
               ? &g_array_index(cursor->plan, PlannedAction, cursor->next_index)
               : nullptr;
}

static bool choose_within_action(PlanCursor *cursor, const DecisionPoint *decision,
                                 SchedulerAction *action) {
    const PlannedAction *planned = peek_planned_action(cursor);
    const SchedulerAction *enabled =
        planned && planned->is_choice ? find_enabled_action(decision, &planned->action) : nullptr;
    if (!enabled)
        return false;
    cursor->next_index++;
    *action = *enabled;
    action->is_auto_continued = true;
    return true;
}

bool plan_cursor_choose_action(PlanCursor *cursor, const DecisionPoint *decision,
                               SchedulerAction *action) {
    if (decision->kind != DECISION_ACTION) {
        cursor->is_auto_continuing = false;
        return choose_within_action(cursor, decision, action);
    }
    /* A step that does not stop has to be continued, even if it is longer than planned. */
    const SchedulerAction continuation = {.kind = ACTION_CONTINUE,
                                          .session = cursor->running_session};
    const SchedulerAction *forced =
        cursor->is_auto_continuing ? find_enabled_action(decision, &continuation) : nullptr;
    for (const PlannedAction *planned; (planned = peek_planned_action(cursor));
         cursor->next_index++) {
        if (planned->is_choice)
            continue;
        if (planned->action.kind == ACTION_END_SCHEDULE) {
            cursor->next_index += decision->enabled_action_count == 0;
            break;
        }
        const SchedulerAction *enabled = find_enabled_action(decision, &planned->action);
        if (forced && enabled != forced)
            break;
        if (!enabled)
            continue;
        cursor->next_index++;
        *action = *enabled;
        cursor->is_auto_continuing = action->is_auto_continued = planned->action.is_auto_continued;
        cursor->running_session = action->session;
        return true;
    }
    cursor->is_auto_continuing = forced != nullptr;
    if (forced) {
        *action = *forced;
        action->is_auto_continued = true;
    }
    return forced != nullptr;
}
