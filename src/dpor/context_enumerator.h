/* Enumerates the contexts of one operation of a run. Private to src/dpor. */
#pragma once

#include "dpor/projection.h"
#include "dpor/validation.h"

/* A moment at which the operation under validation, or an earlier one of its session, observes the
 * other sessions. `min_counts` and `max_counts` bound their operation counts at that moment. */
typedef struct {
    const Operation *operation;
    SessionPrefix *const *prefixes;
    int *min_counts, *max_counts;
} ObservationPoint;

typedef struct ContextEnumerator ContextEnumerator;
typedef void ContextVisitor(ContextEnumerator *enumerator, uint64_t key);

struct ContextEnumerator {
    const ContextCoverage *coverage;
    const HappensBefore *happens_before;
    const RunRecord *record;
    const PartialOrder *order; /* whose linearizations are enumerated */
    ProjectionCache *projections;

    GArray *points; /* ObservationPoint, earliest first */
    ContextVisitor *visit;
    const Operation *subject;
    guint order_point_index; /* index in `points` at which `subject` observes an order */
    bool has_ordered_pair;
    int rejected_count;

    /* These are used only in planning; `plan` is nullptr when a run is recorded. */
    PartialOrder *plan;
    GArray *constraints, *keys;
    bool has_open_context;
};

ObservationPoint *context_get_point(const ContextEnumerator *enumerator, guint index);

/* Returns true if the context with `key` has to be planned. Otherwise it needs no more work. */
bool context_needs_planning(ContextEnumerator *enumerator, uint64_t key);

/* Adds the context to the plan, if the constraints that were appended for it fit. */
void context_add_to_plan(ContextEnumerator *enumerator, uint64_t key);

/* Requires the other sessions to be in the epochs that are chosen at `point`. */
void context_append_point_constraints(const ContextEnumerator *enumerator,
                                      const ObservationPoint *point);

/* Returns the state of `session` at `point`, where the other sessions have done `counts`. */
const SessionPrefix *context_get_observed_prefix(const ContextEnumerator *enumerator,
                                                 const ObservationPoint *point, const int *counts,
                                                 int session);

/* Calls `visit` for each choice of epochs at the points from `index` on. `cut` may be nullptr. */
void context_enumerate_point(ContextEnumerator *enumerator, guint index, const int *cut,
                             uint64_t key);

void context_append_point(const ContextEnumerator *enumerator, const Operation *operation,
                          ContextScope scope);

bool context_is_kind_validated(const ContextEnumerator *enumerator, ContextKind kind);

/* Requires `session` to have done from `min_count` to `max_count` operations at `transition`. */
void context_append_count_constraints(const ContextEnumerator *enumerator, int transition,
                                      int session, int min_count, int max_count);

/* If `session` takes part in the transition of `operation`, returns the count of its operations
 * before `operation`. Otherwise returns -1. */
int count_operations_before(const RunRecord *record, const Operation *operation, int session);

bool context_is_participant(const ContextEnumerator *enumerator, const ObservationPoint *point,
                            int session);
