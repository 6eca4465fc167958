#include "search/permutation_scheduler.h"

void permutation_scheduler_init(PermutationScheduler *scheduler, const Permutation *permutation) {
    *scheduler =
        (PermutationScheduler){.pending_items = G_QUEUE_INIT, .victim_items = g_ptr_array_new()};
    EACH (PermutationItem, item, permutation->items)
        g_queue_push_tail(&scheduler->pending_items, item);
}

void permutation_scheduler_clear(PermutationScheduler *scheduler) {
    g_queue_clear(&scheduler->pending_items);
    g_clear_pointer(&scheduler->victim_items, g_ptr_array_unref);
}

static const SchedulerAction *find_enabled_action(const DecisionPoint *decision,
                                                  SchedulerActionKind kind,
                                                  const SchedulerAction *filter) {
    for (int i = 0; i < decision->enabled_action_count; i++) {
        const SchedulerAction *enabled_action = &decision->enabled_actions[i];
        if (enabled_action->kind == kind &&
            (!filter || (enabled_action->session == filter->session &&
                         (filter->step == STEP_ANY || enabled_action->step == filter->step) &&
                         (!filter->attempt || enabled_action->attempt == filter->attempt))))
            return enabled_action;
    }
    return nullptr;
}

static SchedulerAction build_run_to_end_action(SchedulerAction action) {
    action.pause_number = PAUSE_AT_END;
    return action;
}

typedef enum : uint8_t {
    ITEM_READY,
    ITEM_NEEDS_ACTION,
    ITEM_DEFERRED,
    /* Like ITEM_DEFERRED, but the item has started, so a later item may unblock it. */
    ITEM_BLOCKED,
    ITEM_DISCARDED
} ItemReadiness;

static SchedulerAction build_next_step_action(const DecisionPoint *decision, int session) {
    const SessionStatus *status = &decision->sessions[session];
    return (SchedulerAction){.session = session,
                             .step = status->next_step,
                             .attempt = status->attempt,
                             .value = status->statement_count};
}

/* Returns the readiness of `item`, and stores the action to take in `*action`. `delayed_sessions`
 * is the set of sessions that have an earlier pending item. */
static ItemReadiness get_item_readiness(const PermutationItem *item, const DecisionPoint *decision,
                                        BitSet delayed_sessions, SchedulerAction *action) {
    *action = item->action;
    if (action_is_replication(action->kind))
        return ITEM_READY;
    const SessionStatus *session = &decision->sessions[action->session];
    if (delayed_sessions & BIT(action->session))
        return ITEM_DEFERRED;
    const SchedulerAction *continue_action =
        find_enabled_action(decision, ACTION_CONTINUE,
                            &(SchedulerAction){.session = action->session, .step = STEP_ANY});
    if (action->kind == ACTION_CONTINUE && !continue_action)
        return bitset_contains(decision->idle_sessions, action->session) || session->is_stopped
                   ? ITEM_DISCARDED
                   : ITEM_DEFERRED;
    if (action->kind == ACTION_CONTINUE) {
        action->attempt = continue_action->attempt;
        return continue_action->step == action->step ? ITEM_READY : ITEM_DISCARDED;
    }
    if (action->kind == ACTION_STEP && continue_action) {
        *action = build_run_to_end_action(*continue_action);
        return ITEM_NEEDS_ACTION;
    }
    if (action->kind != ACTION_STEP && action->kind != ACTION_FINISH) {
        const SchedulerAction *enabled_action =
            find_enabled_action(decision, action->kind, &item->action);
        *action = enabled_action ? *enabled_action : *action;
        return enabled_action ? ITEM_READY : ITEM_DISCARDED;
    }
    const bool is_done =
        action->kind == ACTION_FINISH
            ? !session->needs_teardown
            : session->is_stopped || (action->step == STEP_SETUP && !session->needs_setup);
    if (is_done)
        return ITEM_DISCARDED;
    if (!bitset_contains(decision->idle_sessions, action->session) && !session->is_stopped)
        return ITEM_DEFERRED;
    if (session->pause_number || (session->is_polling && action->step != session->next_step)) {
        *action = build_next_step_action(decision, action->session);
        return ITEM_NEEDS_ACTION;
    }
    /* The steps of an attempt that has ended or never started are discarded. */
    action->attempt = action->step < 0 ? session->attempt : action->attempt;
    return action->attempt == session->attempt ? ITEM_READY : ITEM_DISCARDED;
}

/* Converts the pause number of `item`, which counts over an application's whole step, to the pause
 * number of an action, which counts within one statement. */
static int compute_relative_pause(const PermutationItem *item, int statement_start_pause) {
    const int pause = item->action.pause_number;
    return pause == PAUSE_NEVER || pause == PAUSE_AT_END ? pause
                                                         : MAX(pause - statement_start_pause, 0);
}

static ItemReadiness start_application_item(PermutationScheduler *scheduler,
                                            const PermutationItem *item,
                                            const DecisionPoint *decision, BitSet delayed_sessions,
                                            SchedulerAction *action) {
    const int session = item->action.session;
    PermutationItem start_item = {.action = item->action};
    start_item.action.kind = ACTION_STEP;
    start_item.action.attempt =
        item->action.attempt ? item->action.attempt : decision->sessions[session].attempt;
    const ItemReadiness readiness =
        get_item_readiness(&start_item, decision, delayed_sessions, action);
    if (readiness != ITEM_READY)
        return readiness;
    scheduler->deferred_sessions = item->action.pause_number == 1
                                       ? scheduler->deferred_sessions | BIT(session)
                                       : scheduler->deferred_sessions & ~BIT(session);
    if (item->action.pause_number == 1)
        return ITEM_DISCARDED;
    scheduler->active_items[session] = item;
    action->pause_number = compute_relative_pause(item, 1);
    return ITEM_NEEDS_ACTION;
}

static ItemReadiness advance_application_item(PermutationScheduler *scheduler,
                                              const PermutationItem *item,
                                              const DecisionPoint *decision,
                                              BitSet delayed_sessions, SchedulerAction *action) {
    const int session = item->action.session;
    const SessionStatus *status = &decision->sessions[session];
    const bool has_started = scheduler->active_items[session] == item;
    const bool is_continuation = item->action.kind == ACTION_CONTINUE &&
                                 !bitset_contains(scheduler->deferred_sessions, session);
    *action = item->action;
    if (bitset_contains(delayed_sessions, session) ||
        (scheduler->active_items[session] && !has_started))
        return ITEM_DEFERRED;
    if (!has_started && !is_continuation)
        return start_application_item(scheduler, item, decision, delayed_sessions, action);

    const SchedulerAction *continue_action = find_enabled_action(
        decision, ACTION_CONTINUE, &(SchedulerAction){.session = session, .step = STEP_ANY});
    const int reached_pause =
        status->pause_number + (continue_action ? continue_action->pause_number - 1 : 0);
    const bool is_done =
        !status->pause_number || status->next_step != item->action.step ||
        (item->action.pause_number != PAUSE_NEVER && reached_pause >= item->action.pause_number);
    scheduler->active_items[session] = is_done ? nullptr : item;
    if (is_done)
        return ITEM_DISCARDED;
    if (!continue_action && !bitset_contains(decision->idle_sessions, session))
        return ITEM_BLOCKED;
    *action = continue_action ? *continue_action : build_next_step_action(decision, session);
    action->pause_number = compute_relative_pause(item, status->pause_number);
    return ITEM_NEEDS_ACTION;
}

static SchedulerAction choose_default_action(const DecisionPoint *decision) {
    for (int i = 0; i < decision->enabled_action_count; i++) {
        const SchedulerAction *enabled_action = &decision->enabled_actions[i];
        if (enabled_action->kind == ACTION_CONTINUE)
            return build_run_to_end_action(*enabled_action);
        if (enabled_action->kind == ACTION_DELIVER ||
            (enabled_action->kind == ACTION_STEP &&
             (enabled_action->attempt > 1 ||
              decision->sessions[enabled_action->session].is_polling ||
              decision->sessions[enabled_action->session].pause_number))) {
            SchedulerAction unpaused_action = *enabled_action;
            unpaused_action.pause_number = PAUSE_NEVER;
            return unpaused_action;
        }
    }
    const SchedulerAction *timeout_action = find_enabled_action(decision, ACTION_AWAIT, nullptr);
    return timeout_action ? *timeout_action : (SchedulerAction){.kind = ACTION_END_SCHEDULE};
}

static SchedulerAction choose_next_action(PermutationScheduler *scheduler,
                                          const DecisionPoint *decision) {
    BitSet delayed_sessions = 0;
    for (GList *node = scheduler->pending_items.head, *next; node; node = next) {
        PermutationItem *item = node->data;
        SchedulerAction action;
        const ItemReadiness readiness =
            item->has_application
                ? advance_application_item(scheduler, item, decision, delayed_sessions, &action)
                : get_item_readiness(item, decision, delayed_sessions, &action);
        next = node->next;
        if (readiness == ITEM_NEEDS_ACTION)
            return action;
        if (readiness == ITEM_DEFERRED || readiness == ITEM_BLOCKED) {
            delayed_sessions |= readiness == ITEM_DEFERRED ? BIT(action.session) : 0;
            continue;
        }
        g_queue_delete_link(&scheduler->pending_items, node);
        if (readiness == ITEM_READY && item->is_victim)
            g_ptr_array_add(scheduler->victim_items, item);
        if (readiness == ITEM_READY)
            return action;
    }
    return choose_default_action(decision);
}

/* Returns the session to wake. Only a `wake` item that precedes the next runnable step applies to
 * `decision`. */
static SchedulerAction choose_wake_action(PermutationScheduler *scheduler,
                                          const DecisionPoint *decision) {
    for (GList *node = scheduler->pending_items.head; node; node = node->next) {
        const PermutationItem *item = node->data;
        const SchedulerAction *enabled_action =
            item->action.kind == ACTION_WAKE
                ? find_enabled_action(decision, ACTION_WAKE, &item->action)
                : nullptr;
        if (enabled_action) {
            g_queue_delete_link(&scheduler->pending_items, node);
            return *enabled_action;
        }
        const bool is_active =
            item->has_application && scheduler->active_items[item->action.session] == item;
        if (!is_active && (item->action.kind == ACTION_CONTINUE ||
                           (item->action.kind == ACTION_STEP &&
                            bitset_contains(decision->idle_sessions, item->action.session))))
            break;
    }
    return decision->enabled_actions[0];
}

static SchedulerAction choose_victim_action(const PermutationScheduler *scheduler,
                                            const DecisionPoint *decision) {
    EACH (const PermutationItem, item, scheduler->victim_items) {
        const SchedulerAction *enabled_action =
            find_enabled_action(decision, ACTION_VICTIM, &item->action);
        if (enabled_action)
            return *enabled_action;
    }
    /* The victim's item is still pending if it names a teardown that the scheduler started itself,
     * or an application's step. */
    for (const GList *node = scheduler->pending_items.head; node; node = node->next) {
        const PermutationItem *item = node->data;
        const SchedulerAction *enabled_action =
            item->is_victim && (item->action.kind == ACTION_FINISH ||
                                scheduler->active_items[item->action.session] == item)
                ? find_enabled_action(decision, ACTION_VICTIM, &item->action)
                : nullptr;
        if (enabled_action)
            return *enabled_action;
    }
    return decision->enabled_actions[0];
}

static bool is_same_pick_variable(const SchedulerAction *item, const SchedulerAction *pick) {
    return item->kind == ACTION_PICK && item->session == pick->session && item->step == pick->step;
}

bool permutation_has_pick(const Permutation *permutation, const SchedulerAction *pick) {
    EACH (const PermutationItem, item, permutation->items)
        if (is_same_pick_variable(&item->action, pick))
            return true;
    return false;
}

bool permutation_scheduler_choose_action(PermutationScheduler *scheduler,
                                         const DecisionPoint *decision, SchedulerAction *action) {
    if (decision->kind != DECISION_PICK) {
        *action = decision->kind == DECISION_ACTION ? choose_next_action(scheduler, decision)
                  : decision->kind == DECISION_WAKE ? choose_wake_action(scheduler, decision)
                                                    : choose_victim_action(scheduler, decision);
        return true;
    }
    for (const GList *node = scheduler->pending_items.head; node; node = node->next) {
        *action = ((const PermutationItem *)node->data)->action;
        if (is_same_pick_variable(action, &decision->enabled_actions[0]))
            return true;
    }
    return false;
}
