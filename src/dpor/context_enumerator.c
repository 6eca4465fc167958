#include "dpor/context_enumerator.h"

/* Enumeration moves on to the next operation after this many contexts that do not fit the plan. */
constexpr int MAX_REJECTED_CONTEXT_COUNT = 256;

bool context_is_kind_validated(const ContextEnumerator *enumerator, ContextKind kind) {
    return bitset_contains(enumerator->coverage->kinds, kind);
}

ObservationPoint *context_get_point(const ContextEnumerator *enumerator, guint index) {
    return &g_array_index(enumerator->points, ObservationPoint, index);
}

bool context_needs_planning(ContextEnumerator *enumerator, uint64_t key) {
    if (!enumerator->plan) {
        g_hash_table_add(enumerator->coverage->covered_keys, GSIZE_TO_POINTER(key));
        return false;
    }
    if (g_hash_table_contains(enumerator->coverage->covered_keys, GSIZE_TO_POINTER(key)))
        return false;
    const bool is_planned =
        g_hash_table_contains(enumerator->coverage->planned_keys, GSIZE_TO_POINTER(key));
    enumerator->has_open_context |= is_planned;
    g_array_set_size(enumerator->constraints, 0);
    return !is_planned;
}

static void append_constraint(const ContextEnumerator *enumerator, int before, int after) {
    const OrderConstraint constraint = {before, after};
    g_array_append_val(enumerator->constraints, constraint);
}

void context_append_count_constraints(const ContextEnumerator *enumerator, int transition,
                                      int session, int min_count, int max_count) {
    const RunRecord *record = enumerator->record;
    if (min_count > 0)
        append_constraint(enumerator,
                          run_record_get_transition_index(record, session, min_count - 1),
                          transition);
    if (max_count < run_record_count_session_operations(record, session))
        append_constraint(enumerator, transition,
                          run_record_get_transition_index(record, session, max_count));
}

void context_add_to_plan(ContextEnumerator *enumerator, uint64_t key) {
    if (!partial_order_add_constraints(enumerator->plan,
                                       (const void *)enumerator->constraints->data,
                                       enumerator->constraints->len)) {
        enumerator->rejected_count += enumerator->keys->len > 0;
        return;
    }
    g_array_append_val(enumerator->keys, key);
    g_hash_table_add(enumerator->coverage->planned_keys, GSIZE_TO_POINTER(key));
}

int count_operations_before(const RunRecord *record, const Operation *operation, int session) {
    const Transition *transition = run_record_get_transition(record, operation->transition);
    int count = -1;
    for (int i = 0; i < transition->operation_count; i++) {
        const Operation *other = run_record_get_operation(record, transition->first_operation + i);
        if (other->session == session && (other < operation || count < 0))
            count = other->position + (other < operation);
    }
    return count;
}

bool context_is_participant(const ContextEnumerator *enumerator, const ObservationPoint *point,
                            int session) {
    return count_operations_before(enumerator->record, point->operation, session) >= 0;
}

void context_append_point_constraints(const ContextEnumerator *enumerator,
                                      const ObservationPoint *point) {
    for (int session = 0; session < enumerator->record->session_count; session++)
        if (!context_is_participant(enumerator, point, session)) {
            const SessionPrefix *prefix = &point->prefixes[session][point->min_counts[session]];
            context_append_count_constraints(enumerator, point->operation->transition, session,
                                             prefix->epoch_start, prefix->epoch_end);
        }
}

const SessionPrefix *context_get_observed_prefix(const ContextEnumerator *enumerator,
                                                 const ObservationPoint *point, const int *counts,
                                                 int session) {
    const int fixed_count = count_operations_before(enumerator->record, point->operation, session);
    return &point->prefixes[session][fixed_count >= 0 ? fixed_count : counts[session]];
}

/* Chooses an epoch for `session` and each later one at the point `index`. `cut` holds the smallest
 * operation counts that the choices so far allow. */
static void enumerate_epochs(ContextEnumerator *enumerator, guint index, int session,
                             const int *cut, uint64_t key) {
    const RunRecord *record = enumerator->record;
    const ObservationPoint *point = context_get_point(enumerator, index);
    while (session < record->session_count && context_is_participant(enumerator, point, session))
        point->max_counts[session++] = INT_MAX;
    if (session == record->session_count) {
        uint64_t contents = 0;
        for (int other = 0; other < record->session_count; other++) {
            point->min_counts[other] = cut[other];
            contents += context_get_observed_prefix(enumerator, point, cut, other)->data_digest;
        }
        context_enumerate_point(enumerator, index + 1, point->min_counts,
                                hash_add_integer(key, contents));
        return;
    }
    g_autofree int *next_cut = g_memdup2(cut, sizeof(int) * (size_t)record->session_count);
    while (enumerator->rejected_count < MAX_REJECTED_CONTEXT_COUNT) {
        const int epoch_end = point->prefixes[session][next_cut[session]].epoch_end;
        point->max_counts[session] = epoch_end;
        enumerate_epochs(enumerator, index, session + 1, next_cut, key);
        if (epoch_end == run_record_count_session_operations(record, session) ||
            !context_is_kind_validated(enumerator, CONTEXT_DATA))
            return;
        const int release = run_record_get_transition_index(record, session, epoch_end);
        if (partial_order_precedes(enumerator->order, point->operation->transition, release))
            return;
        vector_clock_join(next_cut, partial_order_get_clock(enumerator->order, release),
                          record->session_count);
        for (int other = 0; other < session; other++)
            if (next_cut[other] > point->max_counts[other])
                return;
    }
}

void context_enumerate_point(ContextEnumerator *enumerator, guint index, const int *cut,
                             uint64_t key) {
    if (index == enumerator->points->len) {
        enumerator->visit(enumerator, key);
        return;
    }
    const int session_count = enumerator->record->session_count;
    g_autofree int *first_cut = g_memdup2(
        partial_order_get_clock(enumerator->order,
                                context_get_point(enumerator, index)->operation->transition),
        sizeof(int) * (size_t)session_count);
    if (cut)
        vector_clock_join(first_cut, cut, session_count);
    enumerate_epochs(enumerator, index, 0, first_cut, key);
}

void context_append_point(const ContextEnumerator *enumerator, const Operation *operation,
                          ContextScope scope) {
    const size_t session_count = (size_t)enumerator->record->session_count;
    int *counts = g_new(int, 2 * session_count);
    const ObservationPoint point = {operation,
                                    projection_cache_get_prefixes(enumerator->projections, scope),
                                    counts, counts + session_count};
    g_array_append_val(enumerator->points, point);
}
