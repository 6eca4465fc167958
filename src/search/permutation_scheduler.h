/* Chooses the actions that a permutation lists, and default actions where the permutation lists
 * none. A scheduler borrows the items of its permutation. */
#pragma once

#include "trace/run_plan.h"

typedef struct {
    GQueue pending_items;    /* the PermutationItems that have not finished */
    GPtrArray *victim_items; /* the started PermutationItems that are marked `(victim)` */
    /* The item that each session is running. An item for an application's step takes several
     * actions, and stays pending until it finishes. */
    const PermutationItem *active_items[MAX_SESSION_COUNT];
    /* The sessions whose step has not started, because its item stops at the first pause. */
    BitSet deferred_sessions;
} PermutationScheduler;

void permutation_scheduler_init(PermutationScheduler *scheduler, const Permutation *permutation);
void permutation_scheduler_clear(PermutationScheduler *scheduler);

/* Returns true if `permutation` gives a value for the variable of `pick`, an ACTION_PICK. */
bool permutation_has_pick(const Permutation *permutation, const SchedulerAction *pick);

/* Stores the chosen action in `*action`. Returns false only if `decision` is a DECISION_PICK for
 * which the permutation gives no value. */
bool permutation_scheduler_choose_action(PermutationScheduler *scheduler,
                                         const DecisionPoint *decision, SchedulerAction *action);
