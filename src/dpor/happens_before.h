/* The happens-before order of a run under a dependency relation, and its races. The linearizations
 * of that order form the run's equivalence class. After Abdulla, Aronis, Jonsson and Sagonas,
 * "Optimal dynamic partial order reduction", 2014. */
#pragma once

#include "dpor/dependency_relation.h"
#include "dpor/partial_order.h"

typedef struct {
    PartialOrder order;
    /* OrderConstraint: dependent transitions of different sessions that nothing else orders. */
    GArray *races;
    /* For each transition, a digest of it and of all that happens before it. That of the last
     * transition identifies the class. */
    uint64_t *causal_ids;
    /* For each operation, a digest of the earlier commits that it depends on. */
    uint64_t *commit_digests;
    GArray *commit_dependencies; /* OperationPair: each such commit, and the operation */
} HappensBefore;

/* Borrows `record`. The result does not follow later changes of `relation`. */
void happens_before_init(HappensBefore *happens_before, const RunRecord *record,
                         const DependencyRelation *relation);
void happens_before_clear(HappensBefore *happens_before);

static inline uint64_t happens_before_get_class_id(const HappensBefore *happens_before) {
    return happens_before->causal_ids[happens_before->order.record->transitions->len - 1];
}

/* Returns the causal id of the transition that has the last of `session`'s first `count`
 * operations, or 0 if `count` is 0. */
uint64_t happens_before_get_prefix_id(const HappensBefore *happens_before, int session, int count);

/* Sets `cut`, for each session, to the count of its operations that are neither part of
 * `transition` nor happen after it. */
void happens_before_find_cut_without(const HappensBefore *happens_before, int transition, int *cut);
