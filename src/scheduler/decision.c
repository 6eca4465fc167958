#include "scheduler/decision.h"

static bool is_action_valid(const DecisionPoint *decision, const SchedulerAction *action) {
    if (decision->kind == DECISION_PICK)
        return action->kind == ACTION_PICK;
    if (decision->kind == DECISION_ACTION && action->kind == ACTION_STEP)
        return bitset_contains(decision->idle_sessions, action->session) &&
               decision->sessions[action->session].attempt == action->attempt &&
               decision->sessions[action->session].statement_count == action->value;
    if (decision->kind == DECISION_ACTION && action_is_replication(action->kind))
        return true;
    if (decision->kind == DECISION_ACTION && action->kind == ACTION_END_SCHEDULE) {
        bool has_paused_session = false;
        for (int i = 0; i < decision->enabled_action_count; i++)
            has_paused_session |= decision->enabled_actions[i].kind == ACTION_CONTINUE;
        return !has_paused_session;
    }
    if (decision->kind == DECISION_ACTION && action->kind == ACTION_FINISH)
        return bitset_contains(decision->idle_sessions, action->session) ||
               decision->sessions[action->session].is_stopped;
    for (int i = 0; i < decision->enabled_action_count; i++) {
        const SchedulerAction *enabled_action = &decision->enabled_actions[i];
        if (enabled_action->kind == action->kind && enabled_action->session == action->session &&
            enabled_action->attempt == action->attempt)
            return true;
    }
    return false;
}

/* Stores in `*pause_number` the pause of an application's step at which `action` starts, or 0 for
 * any other step. The application's first statement is pause 1. */
[[nodiscard]] static bool
compute_application_pause(Executor *executor, const SchedulerAction *action, int *pause_number) {
    const Run *run = executor->run;
    Client *client = run_get_client(run, action->session);
    StepPreview preview = {0};
    if (action_is_normal_step(action) && client->application_methods && action->step >= 0 &&
        !client->methods->preview_step(client, action->step, &preview, run->error))
        return false;
    const int statement_pause_count =
        action->kind == ACTION_CONTINUE
            ? executor->pool->backends[action->session].execution->pause_count
            : 0;
    *pause_number = preview.runs_application
                        ? MAX(run_get_session_status(run, action->session).pause_number, 1) +
                              statement_pause_count
                        : 0;
    return true;
}

[[nodiscard]] static bool record_decision(Executor *executor, const DecisionPoint *decision,
                                          const SchedulerAction *action) {
    const Run *run = executor->run;
    Trace *trace = run->trace;
    const Client *client = run_get_client(run, action->session);
    const bool has_name = action->kind != ACTION_END_SCHEDULE &&
                          !action_is_replication(action->kind) && action->step != PICK_SEED;
    DecisionRecord record = {.kind = decision->kind,
                             .action = *action,
                             .name = has_name ? client->methods->get_action_name(client, action)
                                              : nullptr,
                             .first_enabled_index = trace->enabled_actions->len,
                             .enabled_action_count = (guint)decision->enabled_action_count,
                             .first_segment_index = trace->segments->len};
    if (!compute_application_pause(executor, action, &record.start_pause_number))
        return false;
    g_array_append_val(trace->decisions, record);
    g_array_append_vals(trace->enabled_actions, decision->enabled_actions,
                        (guint)decision->enabled_action_count);
    return true;
}

bool decision_choose_action(Executor *executor, DecisionKind kind,
                            const SchedulerAction *enabled_actions, int count,
                            SchedulerAction *action) {
    const Run *run = executor->run;
    g_assert(!run->serial_plan);
    SessionStatus sessions[MAX_SESSION_COUNT];
    DecisionPoint decision = {.kind = kind,
                              .enabled_actions = enabled_actions,
                              .enabled_action_count = count,
                              .sessions = sessions};
    for (int i = 0; i < run->session_count; i++) {
        sessions[i] = run_get_session_status(run, i);
        decision.idle_sessions |= executor->pool->backends[i].state == BACKEND_IDLE &&
                                          !sessions[i].is_stopped &&
                                          !executor_is_poll_redundant(executor, i)
                                      ? BIT(i)
                                      : 0;
    }
    const guint index = run->trace->decisions->len;
    const RunPlan *plan = run->plan;
    if (plan->prefix && index < plan->prefix->len)
        *action = g_array_index(plan->prefix, SchedulerAction, index);
    else
        *action = plan->choose_action ? plan->choose_action(plan->state, &decision)
                                      : (SchedulerAction){.kind = ACTION_END_SCHEDULE};
    if (!is_action_valid(&decision, action))
        return timer_controller_restart_with_backoff(
            executor->timers, "the same steps did not behave the same way twice");
    return record_decision(executor, &decision, action);
}

void decision_apply_pick(Executor *executor, const SchedulerAction *pick) {
    Client *client = run_get_client(executor->run, pick->session);
    if (pick->step == PICK_SEED)
        value_control_set_base_seed(executor->values, pick->value);
    else
        client->methods->apply_pick(client, pick);
}
