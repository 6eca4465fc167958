#include "search/default_scheduler.h"

#include "dpor/schedule_plan.h"
#include "search/permutation_scheduler.h"

typedef struct {
    const SearchTask *task;
    PermutationScheduler permutation_scheduler;
    GRand *rng;
    PlanCursor plan_cursor;
    int running_session; /* the session of the latest action */
} DefaultScheduler;

/* Returns a random enabled action. Weighting each session by its remaining step count makes all
 * interleavings approximately equally likely. */
static SchedulerAction choose_random_action(DefaultScheduler *scheduler,
                                            const DecisionPoint *decision) {
    int total_weight = 0, chosen_index = 0;
    for (int i = 0; i < decision->enabled_action_count; i++) {
        const SchedulerAction *enabled_action = &decision->enabled_actions[i];
        const int weight = action_is_normal_step(enabled_action)
                               ? decision->sessions[enabled_action->session].remaining_step_count +
                                     (enabled_action->kind == ACTION_CONTINUE)
                               : 1;
        total_weight += weight;
        chosen_index =
            g_rand_int_range(scheduler->rng, 0, total_weight) < weight ? i : chosen_index;
    }
    return decision->enabled_actions[chosen_index];
}

typedef enum : uint8_t {
    ACTION_PRIORITY_RUNNING,
    ACTION_PRIORITY_PAUSED,
    ACTION_PRIORITY_IDLE,
    ACTION_PRIORITY_POLLING,
    ACTION_PRIORITY_LOWEST
} ActionPriority;

static ActionPriority get_action_priority(const DefaultScheduler *scheduler,
                                          const DecisionPoint *decision,
                                          const SchedulerAction *enabled_action) {
    if (!action_is_normal_step(enabled_action))
        return ACTION_PRIORITY_LOWEST;
    if (enabled_action->kind == ACTION_STEP &&
        decision->sessions[enabled_action->session].is_polling)
        return ACTION_PRIORITY_POLLING;
    if (enabled_action->kind == ACTION_CONTINUE)
        return enabled_action->session == scheduler->running_session ? ACTION_PRIORITY_RUNNING
                                                                     : ACTION_PRIORITY_PAUSED;
    return enabled_action->session == scheduler->running_session ? ACTION_PRIORITY_PAUSED
                                                                 : ACTION_PRIORITY_IDLE;
}

static SchedulerAction choose_action_by_priority(const DefaultScheduler *scheduler,
                                                 const DecisionPoint *decision) {
    SchedulerAction best = decision->enabled_actions[0];
    for (int i = 1; decision->kind == DECISION_ACTION && i < decision->enabled_action_count; i++)
        if (get_action_priority(scheduler, decision, &decision->enabled_actions[i]) <
            get_action_priority(scheduler, decision, &best))
            best = decision->enabled_actions[i];
    const SchedulerAction *last = &decision->enabled_actions[decision->enabled_action_count - 1];
    /* A reduced search wakes first, to see whether the waiters get anywhere. */
    if (decision->kind == DECISION_WAKE && last->kind == ACTION_CONTINUE &&
        !scheduler->task->planned_run)
        best = *last;
    best.is_auto_continued = true;
    return best;
}

static void record_chosen_action(DefaultScheduler *scheduler, const SchedulerAction *action) {
    if (action_is_normal_step(action))
        scheduler->running_session = action->session;
}

static SchedulerAction choose_action(void *state, const DecisionPoint *decision) {
    DefaultScheduler *scheduler = state;
    SchedulerAction action = {.kind = ACTION_END_SCHEDULE};
    const bool is_decided =
        scheduler->task->permutation
            ? permutation_scheduler_choose_action(&scheduler->permutation_scheduler, decision,
                                                  &action)
            : scheduler->task->planned_run &&
                  plan_cursor_choose_action(&scheduler->plan_cursor, decision, &action);
    if (!is_decided && decision->enabled_action_count)
        action = scheduler->rng ? choose_random_action(scheduler, decision)
                                : choose_action_by_priority(scheduler, decision);
    record_chosen_action(scheduler, &action);
    return action;
}

static void reset_default_scheduler(void *state) {
    DefaultScheduler *scheduler = state;
    const SearchTask *task = scheduler->task;
    scheduler->running_session = NO_SESSION;
    if (task->planned_run)
        scheduler->plan_cursor = (PlanCursor){.plan = planned_run_get_actions(task->planned_run)};
    if (task->node)
        record_chosen_action(scheduler, &task->action);
    if (scheduler->rng)
        g_rand_set_seed_array(scheduler->rng, task->seed, G_N_ELEMENTS(task->seed));
    permutation_scheduler_clear(&scheduler->permutation_scheduler);
    if (task->permutation)
        permutation_scheduler_init(&scheduler->permutation_scheduler, task->permutation);
}

Trace *default_scheduler_run_task(const ScheduleRunner *runner, const SearchTask *task,
                                  IsolationLevel level, const Permutation *expectation_permutation,
                                  GError **error) {
    g_autoptr(GRand) rng = task->is_sampled ? g_rand_new_with_seed(0) : nullptr;
    g_autoptr(GArray) prefix = search_task_build_prefix(task);
    DefaultScheduler scheduler = {.task = task, .rng = rng};
    reset_default_scheduler(&scheduler);
    const RunPlan plan = {.level = level,
                          .prefix = prefix,
                          .choose_action = choose_action,
                          .reset_state = reset_default_scheduler,
                          .state = &scheduler,
                          .permutation = expectation_permutation,
                          .followed_permutation = task->permutation};
    Trace *trace = runner->run_schedule(runner->context, &plan, error);
    permutation_scheduler_clear(&scheduler.permutation_scheduler);
    return trace;
}
