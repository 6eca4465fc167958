#include "dpor/bisection.h"

#include "dpor/projection.h"

constexpr guint MAX_CANDIDATE_COUNT = 100000;
/* A probe can deviate at another transition, which has other candidates. This ends such a chain. */
constexpr int MAX_PROBE_COUNT = 20;

/* A pair whose `first` is the earlier in the reference order and the later in the deviating one. */
typedef struct {
    OperationPair pair;
    int distance; /* in the reference order */
} CandidatePair;

struct Bisection {
    const HappensBefore *happens_before;
    const RunRecord *record;
    GArray *reference_sequence; /* nullptr for the order of the record itself */
    GArray *deviating_sequence;
    guint deviation_index;
    GArray *candidates;                     /* CandidatePair; empty until they are listed */
    guint probed_candidate_count;           /* before the latest probe; 0 if there was none */
    int probe_count;                        /* since a pair was last selected */
    int *reference_ranks, *deviating_ranks; /* by transition index */
};

Bisection *bisection_new(const HappensBefore *happens_before, GArray *sequence,
                         guint deviation_index) {
    const RunRecord *record = happens_before->order.record;
    Bisection *bisection = g_new(Bisection, 1);
    *bisection = (Bisection){.happens_before = happens_before,
                             .record = record,
                             .deviating_sequence = g_array_ref(sequence),
                             .deviation_index = deviation_index,
                             .candidates = g_array_new(FALSE, FALSE, sizeof(CandidatePair)),
                             .reference_ranks = g_new(int, record->transitions->len),
                             .deviating_ranks = g_new(int, record->transitions->len)};
    return bisection;
}

void bisection_free(Bisection *bisection) {
    g_clear_pointer(&bisection->reference_sequence, g_array_unref);
    g_array_unref(bisection->deviating_sequence);
    g_array_unref(bisection->candidates);
    g_free(bisection->reference_ranks);
    g_free(bisection->deviating_ranks);
    g_free(bisection);
}

int bisection_get_transition(const Bisection *bisection) {
    return g_array_index(bisection->deviating_sequence, int, bisection->deviation_index);
}

/* Transitions outside the first `length` entries of `sequence` follow in the record's order. */
static void compute_ranks(const RunRecord *record, const GArray *sequence, guint length,
                          int *ranks) {
    for (int index = 0; index < run_record_count_transitions(record); index++)
        ranks[index] = (int)length + index;
    for (guint i = 0; i < length; i++)
        ranks[g_array_index(sequence, int, i)] = (int)i;
}

static int get_transition_index(const Bisection *bisection, int operation_index) {
    return run_record_get_operation(bisection->record, operation_index)->transition;
}

/* Returns true if the two orders differ on `pair`, and the class allows both. */
static bool is_inverted(const Bisection *bisection, OperationPair pair) {
    const int first = get_transition_index(bisection, pair.first),
              second = get_transition_index(bisection, pair.second);
    return bisection->reference_ranks[first] < bisection->reference_ranks[second] &&
           bisection->deviating_ranks[second] < bisection->deviating_ranks[first] &&
           bisection->deviating_ranks[second] <= (int)bisection->deviation_index &&
           !partial_order_precedes(&bisection->happens_before->order, first, second) &&
           !partial_order_precedes(&bisection->happens_before->order, second, first);
}

static void add_candidate(const Bisection *bisection, int left, int right) {
    const int distance = bisection->reference_ranks[get_transition_index(bisection, right)] -
                         bisection->reference_ranks[get_transition_index(bisection, left)];
    const CandidatePair candidate = {
        distance > 0 ? (OperationPair){left, right} : (OperationPair){right, left}, abs(distance)};
    if (bisection->candidates->len < MAX_CANDIDATE_COUNT && is_inverted(bisection, candidate.pair))
        g_array_append_val(bisection->candidates, candidate);
}

/* Adds the pairs of the operation at `index` and what can change the part of its context in
 * `scope`. */
static void add_context_candidates(const Bisection *bisection, int index, ContextScope scope) {
    EACH_ITEM (const Operation, other, bisection->record->operations)
        if (context_scope_sees_locks(scope, other) ||
            (other->is_commit && (other->change_set & scope.data_set)) ||
            (other->is_release && (other->change_set & scope.lock_set)))
            add_candidate(bisection, index, (int)other_index);
}

static void add_order_candidates(const Bisection *bisection, ResourceSet resources) {
    const int deviation = (int)bisection->deviation_index;
    EACH_ITEM (const Operation, left, bisection->record->operations)
        for (guint i = 0; (left->order_set & resources) && i < left_index; i++) {
            const Operation *right = run_record_get_operation(bisection->record, (int)i);
            if ((left->order_set & right->order_set & resources) &&
                MIN(bisection->deviating_ranks[left->transition],
                    bisection->deviating_ranks[right->transition]) < deviation)
                add_candidate(bisection, (int)left_index, (int)i);
        }
}

/* Adds the pairs that decide the validated contexts of the operation at `index`. */
static void add_likely_candidates(const Bisection *bisection, int index) {
    const RunRecord *record = bisection->record;
    const Operation *subject = run_record_get_operation(record, index);
    ResourceSet ordered = subject->is_final_check ? ALL_RESOURCES : 0;
    if (!subject->is_final_check)
        add_context_candidates(bisection, index, operation_get_scope(subject));
    if (subject->transaction_read_set && subject->transaction_snapshot != subject->position)
        add_context_candidates(
            bisection,
            run_record_get_operation_index(record, subject->session, subject->transaction_snapshot),
            (ContextScope){.data_set = subject->transaction_read_set});
    for (int position = subject->execution_start; position <= subject->position; position++) {
        const int earlier_index =
            run_record_get_operation_index(record, subject->session, position);
        const Operation *earlier = run_record_get_operation(record, earlier_index);
        ordered |= earlier->observed_order_set;
        if (earlier->read_set && earlier != subject)
            add_context_candidates(bisection, earlier_index,
                                   (ContextScope){.data_set = earlier->read_set});
    }
    add_order_candidates(bisection, ordered);
}

static int compare_candidates(const void *left, const void *right) {
    return ((const CandidatePair *)left)->distance - ((const CandidatePair *)right)->distance;
}

/* Lists the likely causes. Failing those, it lists all pairs with an operation of the deviating
 * session, and failing those, all pairs. */
static void list_candidates(const Bisection *bisection) {
    const RunRecord *record = bisection->record;
    const Transition *transition =
        run_record_get_transition(record, bisection_get_transition(bisection));
    for (int i = 0; i < transition->operation_count; i++)
        add_likely_candidates(bisection, transition->first_operation + i);
    for (int pass = 0; pass < 2 && !bisection->candidates->len; pass++)
        EACH_ITEM (const Operation, left, record->operations)
            for (guint i = 0; i < left_index; i++)
                if (pass || left->session == transition->session ||
                    run_record_get_operation(record, (int)i)->session == transition->session)
                    add_candidate(bisection, (int)left_index, (int)i);
    g_array_sort(bisection->candidates, compare_candidates);
}

static void remove_ordered_candidates(const Bisection *bisection) {
    guint kept_count = 0;
    EACH_ITEM (const CandidatePair, candidate, bisection->candidates)
        if (is_inverted(bisection, candidate->pair))
            g_array_index(bisection->candidates, CandidatePair, kept_count++) = *candidate;
    g_array_set_size(bisection->candidates, kept_count);
}

/* Orders the nearer half of the candidates as the deviating run did, and the rest, as far as that
 * leaves them free, as the reference run did. */
static GArray *build_probe(const Bisection *bisection) {
    g_auto(PartialOrder) order;
    partial_order_init_copy(&order, &bisection->happens_before->order);
    EACH_ITEM (const CandidatePair, candidate, bisection->candidates) {
        const int first = get_transition_index(bisection, candidate->pair.first),
                  second = get_transition_index(bisection, candidate->pair.second);
        const OrderConstraint constraint = candidate_index < bisection->candidates->len / 2
                                               ? (OrderConstraint){second, first}
                                               : (OrderConstraint){first, second};
        partial_order_add_constraints(&order, &constraint, 1);
    }
    return partial_order_linearize_by_rank(&order, bisection->reference_ranks);
}

static BisectionStep select_candidate(Bisection *bisection, OperationPair pair) {
    g_array_set_size(bisection->candidates, 0);
    bisection->probed_candidate_count = 0;
    bisection->probe_count = 0;
    return (BisectionStep){.status = BISECTION_FOUND_PAIR, .pair = pair};
}

BisectionStep bisection_advance(Bisection *bisection, const DependencyRelation *relation) {
    const PartialOrder *order = &bisection->happens_before->order;
    if (!partial_order_allows_prefix(order, bisection->deviating_sequence,
                                     bisection->deviation_index + 1))
        return (BisectionStep){.status = BISECTION_RESOLVED};
    const GArray *reference = bisection->reference_sequence;
    if (reference && !partial_order_allows_prefix(order, reference, reference->len)) {
        g_clear_pointer(&bisection->reference_sequence, g_array_unref);
        reference = nullptr;
        g_array_set_size(bisection->candidates, 0);
    }
    compute_ranks(bisection->record, reference, reference ? reference->len : 0,
                  bisection->reference_ranks);
    compute_ranks(bisection->record, bisection->deviating_sequence, bisection->deviation_index + 1,
                  bisection->deviating_ranks);
    remove_ordered_candidates(bisection);
    if (!bisection->candidates->len) {
        bisection->probed_candidate_count = 0;
        list_candidates(bisection);
    }
    const guint count = bisection->candidates->len;
    if (!count)
        return (BisectionStep){.status = BISECTION_NO_CAUSE};
    EACH_ITEM (const CandidatePair, candidate, bisection->candidates)
        if (count == 1 || bisection->probe_count == MAX_PROBE_COUNT ||
            count == bisection->probed_candidate_count ||
            dependency_relation_has_sites(
                relation, run_record_get_operation(bisection->record, candidate->pair.first),
                run_record_get_operation(bisection->record, candidate->pair.second)))
            return select_candidate(bisection, candidate->pair);
    bisection->probed_candidate_count = count;
    bisection->probe_count++;
    return (BisectionStep){.status = BISECTION_NEEDS_PROBE, .probe = build_probe(bisection)};
}

void bisection_add_probe(Bisection *bisection, GArray *probe, guint deviation_index) {
    if (deviation_index == probe->len) {
        g_clear_pointer(&bisection->reference_sequence, g_array_unref);
        bisection->reference_sequence = g_array_ref(probe);
        return;
    }
    if (g_array_index(probe, int, deviation_index) != bisection_get_transition(bisection))
        g_array_set_size(bisection->candidates, 0);
    g_array_unref(bisection->deviating_sequence);
    bisection->deviating_sequence = g_array_ref(probe);
    bisection->deviation_index = deviation_index;
}
