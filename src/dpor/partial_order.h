/* A partial order on the transitions of one RunRecord, stored as vector clocks. */
#pragma once

#include "dpor/run_record.h"

typedef struct {
    const RunRecord *record; /* borrowed */
    /* For each transition and session: how many of the session's operations precede the transition
     * or are part of it. */
    int *vector_clocks;
} PartialOrder;

/* `before` must precede `after`. Both are transition indexes. */
typedef struct {
    int before, after;
} OrderConstraint;

/* Initializes `order` with all clocks at zero, for the caller to fill in. */
void partial_order_init(PartialOrder *order, const RunRecord *record);
/* Initializes `order` as the total order in which the transitions ran. */
void partial_order_init_total(PartialOrder *order, const RunRecord *record);
void partial_order_init_copy(PartialOrder *order, const PartialOrder *source);
void partial_order_clear(PartialOrder *order);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PartialOrder, partial_order_clear)

static inline int *partial_order_get_clock(const PartialOrder *order, int transition) {
    return order->vector_clocks + (size_t)transition * (size_t)order->record->session_count;
}

/* Returns true if transition `first` precedes transition `second`, or is the same. */
static inline bool partial_order_precedes(const PartialOrder *order, int first, int second) {
    const Operation *operation = run_record_get_operation(
        order->record, run_record_get_transition(order->record, first)->first_operation);
    return partial_order_get_clock(order, second)[operation->session] > operation->position;
}

/* Raises each of the `session_count` entries of `clock` to at least that of `other`. */
static inline void vector_clock_join(int *clock, const int *other, int session_count) {
    for (int session = 0; session < session_count; session++)
        clock[session] = MAX(clock[session], other[session]);
}

/* Adds all `count` constraints and returns true, or adds none if they would form a cycle. */
bool partial_order_add_constraints(PartialOrder *order, const OrderConstraint *constraints,
                                   guint count);

/* Returns true if all that precedes `transition` is within the operation counts `done_counts`. The
 * operations of `ignored_session`, which may be NO_SESSION, do not count. */
bool partial_order_is_enabled(const PartialOrder *order, const int *done_counts, int transition,
                              int ignored_session);

/* Returns the indexes of the transitions within `cut` as an array of int, in an order that respects
 * `order` and has few pauses and preemptions. `cut` gives an operation count for each session and
 * must be closed under `order`; nullptr stands for all transitions. The caller unrefs the array. */
GArray *partial_order_linearize(const PartialOrder *order, const int *cut);

/* Returns all transition indexes in an order that respects `order`, and otherwise follows the
 * ascending `ranks`, which has an entry for each transition. The caller unrefs the array. */
GArray *partial_order_linearize_by_rank(const PartialOrder *order, const int *ranks);

/* Returns true if `sequence`, an array of transition indexes, respects `order` in its first
 * `length` entries. */
bool partial_order_allows_prefix(const PartialOrder *order, const GArray *sequence, guint length);

/* How hard a schedule is to read. Pauses count before preemptions. */
typedef struct {
    int pause_count, preemption_count;
} ScheduleCost;

/* Returns the cost of running the transitions in `sequence`, then an action of `next_session`
 * unless that is NO_SESSION. */
ScheduleCost schedule_cost_compute(const RunRecord *record, const GArray *sequence,
                                   int next_session);

static inline int schedule_cost_compare(ScheduleCost left, ScheduleCost right) {
    return left.pause_count != right.pause_count ? left.pause_count - right.pause_count
                                                 : left.preemption_count - right.preemption_count;
}
