#include "dpor/partial_order.h"

static size_t count_clock_entries(const RunRecord *record) {
    return (size_t)record->transitions->len * (size_t)record->session_count;
}

void partial_order_init(PartialOrder *order, const RunRecord *record) {
    *order = (PartialOrder){record, g_new0(int, count_clock_entries(record))};
}

void partial_order_init_total(PartialOrder *order, const RunRecord *record) {
    partial_order_init(order, record);
    EACH_ITEM (const Operation, operation, record->operations) {
        int *clock = partial_order_get_clock(order, operation->transition);
        if (operation->transition)
            vector_clock_join(clock, clock - record->session_count, record->session_count);
        clock[operation->session] = operation->position + 1;
    }
}

void partial_order_init_copy(PartialOrder *order, const PartialOrder *source) {
    *order = (PartialOrder){
        source->record,
        g_memdup2(source->vector_clocks, count_clock_entries(source->record) * sizeof(int))};
}

void partial_order_clear(PartialOrder *order) {
    g_clear_pointer(&order->vector_clocks, g_free);
}

[[nodiscard]] static bool add_constraint(const PartialOrder *order, OrderConstraint constraint) {
    if (partial_order_precedes(order, constraint.after, constraint.before))
        return false;
    if (partial_order_precedes(order, constraint.before, constraint.after))
        return true;
    const int *source = partial_order_get_clock(order, constraint.before);
    for (int index = 0; index < run_record_count_transitions(order->record); index++)
        if (partial_order_precedes(order, constraint.after, index))
            vector_clock_join(partial_order_get_clock(order, index), source,
                              order->record->session_count);
    return true;
}

bool partial_order_add_constraints(PartialOrder *order, const OrderConstraint *constraints,
                                   guint count) {
    guint missing_count = 0;
    for (guint i = 0; i < count; i++) {
        if (partial_order_precedes(order, constraints[i].after, constraints[i].before))
            return false;
        missing_count +=
            !partial_order_precedes(order, constraints[i].before, constraints[i].after);
    }
    /* A single missing constraint cannot close a cycle, so it needs no backup. */
    g_auto(PartialOrder) backup = {};
    if (missing_count > 1)
        partial_order_init_copy(&backup, order);
    for (guint i = 0; i < count; i++)
        if (!add_constraint(order, constraints[i])) {
            int *discarded = order->vector_clocks;
            order->vector_clocks = backup.vector_clocks;
            backup.vector_clocks = discarded;
            return false;
        }
    return true;
}

bool partial_order_is_enabled(const PartialOrder *order, const int *done_counts, int transition,
                              int ignored_session) {
    const int *clock = partial_order_get_clock(order, transition);
    for (int session = 0; session < order->record->session_count; session++)
        if (session != ignored_session && clock[session] > done_counts[session] &&
            run_record_get_transition_index(order->record, session, done_counts[session]) !=
                transition)
            return false;
    return true;
}

static void mark_transition_done(const RunRecord *record, int index, int *done_counts) {
    const Transition *transition = run_record_get_transition(record, index);
    for (int i = 0; i < transition->operation_count; i++)
        done_counts[run_record_get_operation(record, transition->first_operation + i)->session]++;
}

/* Returns the first operation from `operation` on that waits or ends its execution. */
static const Operation *find_stop_operation(const RunRecord *record, const Operation *operation) {
    while (!operation->is_blocked && operation->position < operation->execution_end)
        operation =
            run_record_get_session_operation(record, operation->session, operation->position + 1);
    return operation;
}

/* Returns true if the session of `stop` can run up to there before any other session acts. */
static bool can_run_uninterrupted(const PartialOrder *order, const int *done_counts, const int *cut,
                                  const Operation *stop) {
    return (!cut || stop->position < cut[stop->session]) &&
           partial_order_is_enabled(order, done_counts, stop->transition, stop->session);
}

/* Returns the next transition of the linearization, or -1 at its end. `*is_uninterrupted` carries
 * the result of can_run_uninterrupted for `running_session` from one call to the next. */
static int choose_next_transition(const PartialOrder *order, const int *done_counts, const int *cut,
                                  int running_session, bool *is_uninterrupted) {
    const RunRecord *record = order->record;
    int best = -1, best_rank = -1, best_priority = 0;
    for (int session = 0; session < record->session_count; session++) {
        if (done_counts[session] >=
            (cut ? cut[session] : run_record_count_session_operations(record, session)))
            continue;
        const Operation *next =
            run_record_get_session_operation(record, session, done_counts[session]);
        const int actor = run_record_get_transition(record, next->transition)->session;
        if ((actor != session && actor != NO_SESSION) ||
            !partial_order_is_enabled(order, done_counts, next->transition, NO_SESSION))
            continue;
        const bool is_paused = next->position > next->execution_start;
        if (session == running_session && is_paused && *is_uninterrupted)
            return next->transition;
        const Operation *stop = find_stop_operation(record, next);
        const int rank = 4 * can_run_uninterrupted(order, done_counts, cut, stop) +
                         2 * (session == running_session) + is_paused;
        /* Of overlapping executions, the one that ends last has to pause in any case. */
        const int priority = rank >= 4 ? -next->transition : stop->transition;
        if (rank > best_rank || (rank == best_rank && priority > best_priority)) {
            best_priority = priority;
            best = next->transition;
            best_rank = rank;
        }
    }
    *is_uninterrupted = best_rank >= 4;
    return best;
}

GArray *partial_order_linearize(const PartialOrder *order, const int *cut) {
    GArray *sequence = g_array_new(FALSE, FALSE, sizeof(int));
    int done_counts[MAX_SESSION_COUNT] = {};
    bool is_uninterrupted = false;
    for (int running_session = NO_SESSION, next;
         (next = choose_next_transition(order, done_counts, cut, running_session,
                                        &is_uninterrupted)) >= 0;) {
        g_array_append_val(sequence, next);
        mark_transition_done(order->record, next, done_counts);
        running_session = run_record_get_transition(order->record, next)->session;
    }
    return sequence;
}

GArray *partial_order_linearize_by_rank(const PartialOrder *order, const int *ranks) {
    const RunRecord *record = order->record;
    GArray *sequence = g_array_new(FALSE, FALSE, sizeof(int));
    int done_counts[MAX_SESSION_COUNT] = {};
    while (sequence->len < record->transitions->len) {
        int best = -1;
        for (int session = 0; session < record->session_count; session++) {
            const int next = run_record_get_transition_index(record, session, done_counts[session]);
            if ((best < 0 || ranks[next] < ranks[best]) &&
                partial_order_is_enabled(order, done_counts, next, NO_SESSION))
                best = next;
        }
        g_array_append_val(sequence, best);
        mark_transition_done(record, best, done_counts);
    }
    return sequence;
}

bool partial_order_allows_prefix(const PartialOrder *order, const GArray *sequence, guint length) {
    int done_counts[MAX_SESSION_COUNT] = {};
    for (guint i = 0; i < length; i++) {
        const int transition = g_array_index(sequence, int, i);
        if (!partial_order_is_enabled(order, done_counts, transition, NO_SESSION))
            return false;
        mark_transition_done(order->record, transition, done_counts);
    }
    return true;
}

static void add_switch_cost(const RunRecord *record, const int *done_counts, int from_session,
                            int to_session, ScheduleCost *cost) {
    if (from_session == NO_SESSION || to_session == NO_SESSION || from_session == to_session ||
        done_counts[from_session] == run_record_count_session_operations(record, from_session))
        return;
    const Operation *next =
        run_record_get_session_operation(record, from_session, done_counts[from_session]);
    if (run_record_get_transition(record, next->transition)->session != from_session)
        return;
    cost->preemption_count++;
    cost->pause_count += next->position > next->execution_start;
}

ScheduleCost schedule_cost_compute(const RunRecord *record, const GArray *sequence,
                                   int next_session) {
    ScheduleCost cost = {};
    int done_counts[MAX_SESSION_COUNT] = {};
    int running_session = NO_SESSION;
    EACH_ITEM (const int, transition, sequence) {
        const int session = run_record_get_transition(record, *transition)->session;
        add_switch_cost(record, done_counts, running_session, session, &cost);
        mark_transition_done(record, *transition, done_counts);
        running_session = session;
    }
    add_switch_cost(record, done_counts, running_session, next_session, &cost);
    return cost;
}
