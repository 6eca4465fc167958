#include "search/exploration_tree.h"

#include "search/permutation_scheduler.h"

struct ExplorationNode {
    ExplorationNode *parent;
    SchedulerAction incoming_action;
    guint depth;
    int reference_count;
    /* the session of the latest action, if still enabled; otherwise NO_SESSION */
    int running_session;
    bool is_paused; /* `running_session` is paused inside a step. */
    int pause_count, preemption_count;
    double estimated_schedule_count;
    guint branch_count;
};

static ExplorationNode *exploration_node_ref(ExplorationNode *node) {
    if (node)
        node->reference_count++;
    return node;
}

static void exploration_node_unref(ExplorationNode *node) {
    while (node && --node->reference_count == 0) {
        ExplorationNode *parent = node->parent;
        g_free(node);
        node = parent;
    }
}

SearchTask *search_task_new_root(const Permutation *permutation) {
    SearchTask *task = g_new(SearchTask, 1);
    *task = (SearchTask){.permutation = permutation, .preemption_bound = NO_PREEMPTION_BOUND};
    return task;
}

void search_task_free(SearchTask *task) {
    exploration_node_unref(task->node);
    g_free(task);
}

static bool is_paused_step_continuation(const ExplorationNode *node,
                                        const SchedulerAction *action) {
    return node->is_paused && action->kind == ACTION_CONTINUE &&
           action->session == node->running_session;
}

GArray *search_task_build_prefix(const SearchTask *task) {
    GArray *prefix = g_array_new(FALSE, FALSE, sizeof(SchedulerAction));
    g_array_set_size(prefix, task->node ? task->node->depth + 1 : 0);
    SchedulerAction action = task->action;
    action.is_auto_continued = true;
    for (const ExplorationNode *node = task->node; node; node = node->parent) {
        g_array_index(prefix, SchedulerAction, node->depth) = action;
        const bool is_auto_continued =
            !node->is_paused ||
            (is_paused_step_continuation(node, &action) && action.is_auto_continued);
        action = node->incoming_action;
        action.is_auto_continued = is_auto_continued;
    }
    return prefix;
}

static bool is_preemption(const ExplorationNode *node, const SchedulerAction *action) {
    return node->running_session != NO_SESSION &&
           (action->session != node->running_session || action->fault);
}

static bool is_preemption_at_pause(const ExplorationNode *node, const SchedulerAction *action) {
    return node->is_paused && !is_paused_step_continuation(node, action);
}

static void add_branch(const SearchTask *parent_task, ExplorationNode *node,
                       const SchedulerAction *action, ExpansionResult *result) {
    const int preemption_count = node->preemption_count + is_preemption(node, action);
    if (preemption_count > parent_task->preemption_bound) {
        result->has_reached_bound = true;
        return;
    }
    SearchTask *task = g_new(SearchTask, 1);
    *task = (SearchTask){.permutation = parent_task->permutation,
                         .node = exploration_node_ref(node),
                         .action = *action,
                         .preemption_bound = parent_task->preemption_bound,
                         .pause_count = node->pause_count + is_preemption_at_pause(node, action),
                         .preemption_count = preemption_count};
    node->branch_count++;
    g_ptr_array_add(result->tasks, task);
}

/* A permutation branches only at the picks that it does not name. */
static bool needs_branches(const SearchTask *task, const DecisionRecord *decision) {
    return !task->permutation || (decision->kind == DECISION_PICK &&
                                  !permutation_has_pick(task->permutation, &decision->action));
}

static ExplorationNode *exploration_node_new(const Trace *trace, ExplorationNode *parent) {
    const guint depth = parent ? parent->depth + 1 : 0;
    const DecisionRecord *decision = trace_get_decision(trace, depth);
    ExplorationNode *node = g_new(ExplorationNode, 1);
    *node = (ExplorationNode){.parent = exploration_node_ref(parent),
                              .depth = depth,
                              .reference_count = 1,
                              .running_session = NO_SESSION,
                              .estimated_schedule_count = 1,
                              .branch_count = 1};
    if (parent) {
        node->incoming_action = trace_get_decision(trace, parent->depth)->action;
        node->pause_count =
            parent->pause_count + is_preemption_at_pause(parent, &node->incoming_action);
        node->preemption_count =
            parent->preemption_count + is_preemption(parent, &node->incoming_action);
        node->estimated_schedule_count = parent->estimated_schedule_count * parent->branch_count;
    }
    for (guint i = 0; parent && action_is_normal_step(&node->incoming_action) &&
                      i < decision->enabled_action_count;
         i++) {
        const SchedulerAction *enabled_action = &trace_get_enabled_actions(trace, decision)[i];
        if (action_is_normal_step(enabled_action) &&
            enabled_action->session == node->incoming_action.session) {
            node->running_session = enabled_action->session;
            node->is_paused = enabled_action->kind == ACTION_CONTINUE;
        }
    }
    return node;
}

void exploration_tree_add_trace(const SearchTask *task, const Trace *trace,
                                ExpansionResult *result) {
    if (task->is_sampled)
        return;
    ExplorationNode *node = exploration_node_ref(task->node);
    for (guint depth = node ? node->depth + 1 : 0; depth < trace->decisions->len; depth++) {
        ExplorationNode *parent = node;
        node = exploration_node_new(trace, parent);
        exploration_node_unref(parent);
        const DecisionRecord *decision = trace_get_decision(trace, depth);
        const SchedulerAction *enabled_actions = trace_get_enabled_actions(trace, decision);
        for (guint i = 0; needs_branches(task, decision) && i < decision->enabled_action_count; i++)
            if (!action_equal(&enabled_actions[i], &decision->action))
                add_branch(task, node, &enabled_actions[i], result);
    }
    result->estimated_schedule_count = node ? node->estimated_schedule_count : 1;
    exploration_node_unref(node);
}
