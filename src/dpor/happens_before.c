#include "dpor/happens_before.h"

typedef struct {
    HappensBefore *result;
    const RunRecord *record;
    const DependencyRelation *relation;
    GHashTable *operations_by_label;    /* of earlier transitions; only those in the relation */
    int done_counts[MAX_SESSION_COUNT]; /* of the operations in earlier transitions */
} HappensBeforeBuilder;

uint64_t happens_before_get_prefix_id(const HappensBefore *happens_before, int session, int count) {
    return count ? happens_before->causal_ids[run_record_get_transition_index(
                       happens_before->order.record, session, count - 1)]
                 : 0;
}

/* Raises `conflict_counts[session]` to cover that session's latest operation on which the operation
 * at `index` depends. Operations within `clock` are already ordered, and are not searched. */
static void find_latest_conflicts(const HappensBeforeBuilder *builder, int index, const int *clock,
                                  int *conflict_counts) {
    const RunRecord *record = builder->record;
    const Operation *operation = run_record_get_operation(record, index);
    const GArray *labels = dependency_relation_get_labels(builder->relation, operation->label);
    for (guint i = 0; labels && i < labels->len; i++) {
        const Operation *other = g_hash_table_lookup(
            builder->operations_by_label, GSIZE_TO_POINTER(g_array_index(labels, uint64_t, i)));
        if (!other)
            continue;
        conflict_counts[other->session] = MAX(conflict_counts[other->session], other->position + 1);
        if (other->is_commit) {
            const OperationPair pair = {
                run_record_get_operation_index(record, other->session, other->position), index};
            builder->result->commit_digests[index] += other->label;
            g_array_append_val(builder->result->commit_dependencies, pair);
        }
    }
    for (int session = 0; session < record->session_count; session++)
        for (int count = builder->done_counts[session];
             count > MAX(clock[session], conflict_counts[session]); count--)
            if (operations_conflict(operation,
                                    run_record_get_session_operation(record, session, count - 1)))
                conflict_counts[session] = count;
}

/* Takes the latest conflict first, because it may already order the earlier ones. */
static void add_races(const HappensBeforeBuilder *builder, int index, const int *conflict_counts) {
    const RunRecord *record = builder->record;
    const PartialOrder *order = &builder->result->order;
    int *clock = partial_order_get_clock(order, index);
    for (;;) {
        OrderConstraint race = {-1, index};
        for (int session = 0; session < record->session_count; session++)
            if (conflict_counts[session] > clock[session])
                race.before = MAX(race.before, run_record_get_transition_index(
                                                   record, session, conflict_counts[session] - 1));
        if (race.before < 0)
            return;
        g_array_append_val(builder->result->races, race);
        vector_clock_join(clock, partial_order_get_clock(order, race.before),
                          record->session_count);
    }
}

static void add_transition(HappensBeforeBuilder *builder, int index) {
    const RunRecord *record = builder->record;
    HappensBefore *result = builder->result;
    const Transition *transition = run_record_get_transition(record, index);
    const int end = transition->first_operation + transition->operation_count;
    int *clock = partial_order_get_clock(&result->order, index);
    if (transition->session == NO_SESSION) {
        vector_clock_join(clock, builder->done_counts, record->session_count);
    } else {
        const Operation *previous = run_record_get_session_operation(
            record, transition->session, builder->done_counts[transition->session] - 1);
        vector_clock_join(clock, partial_order_get_clock(&result->order, previous->transition),
                          record->session_count);
    }

    /* A waiter that the transition frees had to start its wait earlier. */
    int conflict_counts[MAX_SESSION_COUNT] = {};
    for (int i = transition->first_operation; i < end; i++) {
        const int session = run_record_get_operation(record, i)->session;
        conflict_counts[session] = builder->done_counts[session];
        find_latest_conflicts(builder, i, clock, conflict_counts);
    }
    add_races(builder, index, conflict_counts);

    uint64_t id = transition->digest;
    for (int session = 0; session < record->session_count; session++)
        id = hash_add_integer(id, happens_before_get_prefix_id(result, session, clock[session]));
    result->causal_ids[index] = id;
    for (int i = transition->first_operation; i < end; i++) {
        Operation *operation = run_record_get_operation(record, i);
        clock[operation->session] = ++builder->done_counts[operation->session];
        if (dependency_relation_get_labels(builder->relation, operation->label))
            g_hash_table_insert(builder->operations_by_label, GSIZE_TO_POINTER(operation->label),
                                operation);
    }
}

void happens_before_init(HappensBefore *happens_before, const RunRecord *record,
                         const DependencyRelation *relation) {
    *happens_before =
        (HappensBefore){.races = g_array_new(FALSE, FALSE, sizeof(OrderConstraint)),
                        .commit_dependencies = g_array_new(FALSE, FALSE, sizeof(OperationPair)),
                        .causal_ids = g_new(uint64_t, record->transitions->len),
                        .commit_digests = g_new0(uint64_t, record->operations->len)};
    partial_order_init(&happens_before->order, record);
    g_autoptr(GHashTable) operations_by_label = g_hash_table_new(nullptr, nullptr);
    HappensBeforeBuilder builder = {happens_before, record, relation, operations_by_label, {}};
    for (int index = 0; index < run_record_count_transitions(record); index++)
        add_transition(&builder, index);
}

void happens_before_clear(HappensBefore *happens_before) {
    partial_order_clear(&happens_before->order);
    g_clear_pointer(&happens_before->races, g_array_unref);
    g_clear_pointer(&happens_before->commit_dependencies, g_array_unref);
    g_clear_pointer(&happens_before->causal_ids, g_free);
    g_clear_pointer(&happens_before->commit_digests, g_free);
}

void happens_before_find_cut_without(const HappensBefore *happens_before, int transition,
                                     int *cut) {
    const RunRecord *record = happens_before->order.record;
    for (int session = 0; session < record->session_count; session++) {
        cut[session] = 0;
        while (cut[session] < run_record_count_session_operations(record, session)) {
            const int next = run_record_get_transition_index(record, session, cut[session]);
            if (next >= record->searched_transition_count ||
                partial_order_precedes(&happens_before->order, transition, next))
                break;
            cut[session]++;
        }
    }
}
