#include "dpor/validation.h"

#include "dpor/context_enumerator.h"

/* Orientations beyond this many are validated singly, not in pairs. */
constexpr guint MAX_PAIRED_ORIENTATION_COUNT = 32;
/* An order is validated with at most this many other snapshots of the execution that sees it. */
constexpr int MAX_ORDER_SNAPSHOT_COUNT = 16;
/* Of the rows of one execution in one table, the first two and the last are ordered. */
constexpr int LEADING_ORDERED_ROW_COUNT = 2;

/* Two operations of different sessions, each of which takes the next position in some order. */
typedef struct {
    const Operation *first, *second;
    ResourceSet resources;
} OrderedPair;

static void observation_point_clear(void *point) {
    g_free(((ObservationPoint *)point)->min_counts);
}

/* Returns the most operations, from `min_count` to `max_count`, that `session` can have done before
 * `transition`. If `limits` is not nullptr, no session may exceed its count there. */
static int find_largest_count(const ContextEnumerator *enumerator, int transition, int session,
                              int min_count, int max_count, const int *limits) {
    while (min_count < max_count) {
        const int count = min_count + (max_count - min_count + 1) / 2;
        const int last = run_record_get_transition_index(enumerator->record, session, count - 1);
        const int *clock = partial_order_get_clock(enumerator->order, last);
        bool is_feasible = !partial_order_precedes(enumerator->order, transition, last);
        for (int other = 0; limits && is_feasible && other < enumerator->record->session_count;
             other++)
            is_feasible = clock[other] <= limits[other];
        if (is_feasible)
            min_count = count;
        else
            max_count = count - 1;
    }
    return min_count;
}

/* Visits the context in which the other sessions have done `counts` at the last point. */
static void visit_lock_context(ContextEnumerator *enumerator, uint64_t key, const int *counts) {
    const ObservationPoint *point = context_get_point(enumerator, enumerator->points->len - 1);
    uint64_t locks = 0;
    for (int session = 0; session < enumerator->record->session_count; session++)
        if (session != point->operation->session &&
            context_is_kind_validated(enumerator, CONTEXT_LOCKS))
            locks += context_get_observed_prefix(enumerator, point, counts, session)->lock_digest;
    key = hash_add_integer(key, locks);
    if (!context_needs_planning(enumerator, key))
        return;
    for (guint i = 0; i + 1 < enumerator->points->len; i++)
        context_append_point_constraints(enumerator, context_get_point(enumerator, i));
    for (int session = 0; session < enumerator->record->session_count; session++) {
        if (context_is_participant(enumerator, point, session))
            continue;
        const SessionPrefix *prefixes = point->prefixes[session],
                            *chosen = &prefixes[counts[session]];
        int min_count = counts[session], max_count = counts[session];
        while (min_count > chosen->epoch_start &&
               prefixes[min_count - 1].lock_digest == chosen->lock_digest)
            min_count--;
        while (max_count < chosen->epoch_end &&
               prefixes[max_count + 1].lock_digest == chosen->lock_digest)
            max_count++;
        context_append_count_constraints(enumerator, point->operation->transition, session,
                                         min_count, max_count);
    }
    context_add_to_plan(enumerator, key);
}

/* Returns true if a commit lies between the last two points, and each such commit could as well
 * come after the last. The class then also has this context without those commits. */
static bool has_optional_commits(const ContextEnumerator *enumerator) {
    if (enumerator->points->len < 2)
        return false;
    const ObservationPoint *point = context_get_point(enumerator, enumerator->points->len - 1),
                           *previous = point - 1;
    const int *clock = partial_order_get_clock(enumerator->order, point->operation->transition);
    bool has_commit = false;
    for (int session = 0; session < enumerator->record->session_count; session++) {
        if (point->min_counts[session] <= previous->max_counts[session])
            continue;
        if (clock[session] > previous->max_counts[session])
            return false;
        has_commit = true;
    }
    return has_commit;
}

/* Returns true if a session that committed between the last two points holds locks at `counts`. */
static bool has_locks_after_commit(const ContextEnumerator *enumerator, const int *counts) {
    const ObservationPoint *point = context_get_point(enumerator, enumerator->points->len - 1);
    for (int session = 0; session < enumerator->record->session_count; session++)
        if (point->min_counts[session] > point[-1].max_counts[session] &&
            point->prefixes[session][counts[session]].lock_digest)
            return true;
    return false;
}

/* Visits the chosen committed states, beside any locks. */
static void visit_data_context(ContextEnumerator *enumerator, uint64_t key) {
    if (!context_needs_planning(enumerator, key))
        return;
    for (guint i = 0; i < enumerator->points->len; i++)
        context_append_point_constraints(enumerator, context_get_point(enumerator, i));
    context_add_to_plan(enumerator, key);
}

/* Locks only grow within an epoch, so the smallest and the largest lock sets stand for all. */
static void visit_lock_contexts(ContextEnumerator *enumerator, uint64_t key) {
    const ObservationPoint *point = context_get_point(enumerator, enumerator->points->len - 1);
    if (!enumerator->plan) {
        visit_lock_context(enumerator, key, point->min_counts);
        visit_data_context(enumerator, key);
        return;
    }
    int counts[MAX_SESSION_COUNT] = {};
    for (int session = 0; session < enumerator->record->session_count; session++)
        counts[session] = context_is_participant(enumerator, point, session)
                              ? 0
                              : find_largest_count(enumerator, point->operation->transition,
                                                   session, point->min_counts[session],
                                                   point->max_counts[session], point->max_counts);
    if (!has_optional_commits(enumerator))
        visit_lock_context(enumerator, key, point->min_counts);
    else if (!has_locks_after_commit(enumerator, counts)) {
        visit_data_context(enumerator, key);
        return;
    }
    visit_lock_context(enumerator, key, counts);
}

/* What a snapshot showed can stay in a variable, so the last operation of an execution is validated
 * with all of its snapshots. The others are validated with those of their own statement and of the
 * outermost one. Returns a digest of the commits that these operations followed. */
static uint64_t append_snapshot_points(const ContextEnumerator *enumerator,
                                       const Operation *subject) {
    const RunRecord *record = enumerator->record;
    if (subject->transaction_read_set)
        context_append_point(enumerator,
                             run_record_get_session_operation(record, subject->session,
                                                              subject->transaction_snapshot),
                             (ContextScope){.data_set = subject->transaction_read_set});
    const bool is_last = subject->position == subject->execution_end;
    const int latest = run_record_find_snapshot(record, subject, ALL_RESOURCES);
    uint64_t commit_digest = 0;
    for (int position = subject->execution_start; position < subject->position; position++) {
        const int index = run_record_get_operation_index(record, subject->session, position);
        const Operation *earlier = run_record_get_operation(record, index);
        commit_digest += enumerator->happens_before->commit_digests[index];
        if (earlier->read_set && !earlier->unobserved_set &&
            (is_last || index == latest || position == subject->execution_start))
            context_append_point(enumerator, earlier,
                                 (ContextScope){.data_set = earlier->read_set});
    }
    return is_last ? commit_digest : 0;
}

static void enumerate_state_contexts(ContextEnumerator *enumerator, const Operation *subject) {
    g_array_set_size(enumerator->points, 0);
    const uint64_t commit_digest = context_is_kind_validated(enumerator, CONTEXT_SNAPSHOT)
                                       ? append_snapshot_points(enumerator, subject)
                                       : 0;
    context_append_point(enumerator, subject, operation_get_scope(subject));
    enumerator->visit = visit_lock_contexts;
    context_enumerate_point(
        enumerator, 0, nullptr,
        hash_add_integer(hash_add_integer(subject->label, subject->result), commit_digest));
}

/* Returns the part of `resources` in which `operation` is among the ordered rows of its execution.
 */
static ResourceSet get_ordered_resources(const RunRecord *record, const Operation *operation,
                                         ResourceSet resources) {
    ResourceSet ordered = 0;
    EACH_BIT (bit, operation->order_set & resources) {
        int earlier_count = 0;
        bool has_later = false;
        for (int position = operation->position - 1;
             position >= operation->execution_start && earlier_count < LEADING_ORDERED_ROW_COUNT;
             position--)
            earlier_count += bitset_contains(
                run_record_get_session_operation(record, operation->session, position)->order_set,
                bit);
        for (int position = operation->position + 1;
             position <= operation->execution_end && !has_later; position++)
            has_later = bitset_contains(
                run_record_get_session_operation(record, operation->session, position)->order_set,
                bit);
        ordered |= earlier_count < LEADING_ORDERED_ROW_COUNT || !has_later ? BIT(bit) : 0;
    }
    return ordered;
}

/* Returns the count of the operations of `session` whose rows the subject sees. */
static int count_visible_operations(const ContextEnumerator *enumerator, int session) {
    const Operation *subject = enumerator->subject;
    const ObservationPoint *point = context_get_point(enumerator, enumerator->order_point_index);
    if (subject->is_final_check)
        return run_record_count_session_operations(enumerator->record, session);
    return session == subject->session
               ? subject->position
               : context_get_observed_prefix(enumerator, point, point->min_counts, session)
                     ->epoch_start;
}

typedef struct {
    const Operation *operation;
    ResourceSet resources;
    bool is_visible;
} OrderedOperation;

/* Lists the pairs whose order the subject can observe: it sees the rows of both operations, or it
 * sees an id of one, which is higher if the other called nextval first. The list is the same for
 * every linearization. */
static GArray *list_ordered_pairs(const ContextEnumerator *enumerator) {
    const RunRecord *record = enumerator->record;
    const Operation *subject = enumerator->subject;
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(OrderedOperation));
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(OrderedPair));
    for (int session = 0; session < record->session_count; session++) {
        const int visible_count = count_visible_operations(enumerator, session);
        const guint foreign_count = listed->len;
        for (int position = 0; position < run_record_count_session_operations(record, session);
             position++) {
            const Operation *operation =
                run_record_get_session_operation(record, session, position);
            const bool is_visible = position < visible_count;
            /* The serial comparison reuses the schedule's ids and times, so it sees their order. */
            const ResourceSet observed =
                subject->observed_order_set |
                (subject->is_final_check ? operation->nextval_set | RESOURCE_CLOCK : 0);
            const OrderedOperation entry = {
                operation,
                get_ordered_resources(record, operation,
                                      is_visible ? observed : observed & operation->nextval_set),
                is_visible};
            for (guint i = 0; entry.resources && i < foreign_count; i++) {
                const OrderedOperation *other = &g_array_index(listed, OrderedOperation, i);
                const OrderedPair pair = {other->operation, operation,
                                          other->resources & entry.resources};
                if (pair.resources && (is_visible || other->is_visible) &&
                    other->operation->transition != operation->transition)
                    g_array_append_val(pairs, pair);
            }
            if (entry.resources)
                g_array_append_val(listed, entry);
        }
    }
    return pairs;
}

/* Returns false if the order of the class rules out this orientation of `pair`. */
static bool orient_pair(const ContextEnumerator *enumerator, const OrderedPair *pair,
                        bool is_reversed, OrderConstraint *constraint, uint64_t *digest) {
    const Operation *before = is_reversed ? pair->second : pair->first,
                    *after = is_reversed ? pair->first : pair->second;
    *constraint = (OrderConstraint){before->transition, after->transition};
    *digest = hash_add_integer(before->site, after->site);
    return !partial_order_precedes(enumerator->order, after->transition, before->transition);
}

static void visit_orientations(ContextEnumerator *enumerator, uint64_t key, const OrderedPair *left,
                               const OrderedPair *right) {
    for (unsigned reversals = 0; reversals < (left == right ? 2 : 4); reversals++) {
        OrderConstraint constraints[2];
        uint64_t digests[2];
        if (!orient_pair(enumerator, left, reversals & 1, &constraints[0], &digests[0]) ||
            !orient_pair(enumerator, right, reversals & (left == right ? 1 : 2), &constraints[1],
                         &digests[1]))
            continue;
        const uint64_t order_key = hash_add_integer(key, digests[0] + digests[1]);
        if (!context_needs_planning(enumerator, order_key))
            continue;
        for (guint i = 0; i < enumerator->points->len; i++)
            context_append_point_constraints(enumerator, context_get_point(enumerator, i));
        g_array_append_vals(enumerator->constraints, constraints, G_N_ELEMENTS(constraints));
        context_add_to_plan(enumerator, order_key);
    }
}

/* Two orientations fix the order of any three rows, or tie the orders of two tables together. */
static void visit_order_contexts(ContextEnumerator *enumerator, uint64_t key) {
    g_autoptr(GArray) pairs = list_ordered_pairs(enumerator);
    const ResourceSet observed = enumerator->subject->observed_order_set;
    enumerator->has_ordered_pair |= pairs->len > 0;
    EACH_ITEM (const OrderedPair, left, pairs) {
        visit_orientations(enumerator, key, left, left);
        for (guint i = 0; left_index < MAX_PAIRED_ORIENTATION_COUNT && i < left_index; i++) {
            const OrderedPair *right = &g_array_index(pairs, OrderedPair, i);
            if ((left->resources & right->resources) ||
                ((left->resources & observed) && (right->resources & observed)))
                visit_orientations(enumerator, key, left, right);
        }
    }
}

static void enumerate_order_contexts(ContextEnumerator *enumerator, const Operation *subject) {
    const RunRecord *record = enumerator->record;
    const Operation *last =
        run_record_get_session_operation(record, subject->session, subject->execution_end);
    const Operation *snapshot = subject->read_set || subject->transaction_snapshot == NO_POSITION
                                    ? subject
                                    : run_record_get_session_operation(
                                          record, subject->session, subject->transaction_snapshot);
    const ContextScope scope = {.data_set =
                                    subject->read_set ? subject->read_set : subject->access_set};
    const uint64_t key =
        hash_add_integer(hash_add_integer(subject->site, last->label), last->result);
    enumerator->visit = visit_order_contexts;
    enumerator->order_point_index = 0;
    g_array_set_size(enumerator->points, 0);
    context_append_point(enumerator, snapshot, scope);
    enumerator->has_ordered_pair = false;
    context_enumerate_point(enumerator, 0, nullptr, key);

    /* An order can stay in a variable, so it is also validated with each other snapshot. */
    int snapshot_count = 0;
    for (int position = subject->execution_start;
         enumerator->has_ordered_pair && position <= subject->execution_end &&
         snapshot_count < MAX_ORDER_SNAPSHOT_COUNT;
         position++) {
        const Operation *other =
            run_record_get_session_operation(record, subject->session, position);
        if (!(other->read_set & ~scope.data_set))
            continue;
        snapshot_count++;
        enumerator->order_point_index = other->position < snapshot->position;
        g_array_set_size(enumerator->points, 0);
        for (guint i = 0; i < 2; i++)
            if (i == enumerator->order_point_index)
                context_append_point(enumerator, snapshot, scope);
            else
                context_append_point(enumerator, other,
                                     (ContextScope){.data_set = other->read_set});
        context_enumerate_point(enumerator, 0, nullptr, hash_add_integer(key, other->site));
    }
}

static void visit_session_context(ContextEnumerator *enumerator, int session, int count) {
    const Operation *subject = enumerator->subject;
    const uint64_t key = hash_add_integer(
        hash_add_integer(subject->site, subject->result),
        run_record_get_session_operation(enumerator->record, session, count)->control_path);
    if (!context_needs_planning(enumerator, key))
        return;
    context_append_count_constraints(enumerator, subject->transition, session, count, count);
    context_add_to_plan(enumerator, key);
}

/* These contexts do not rest on the resource sets. They put the subject as early as it can be, and
 * as late as it can be within each transaction of each other session. */
static void enumerate_session_contexts(ContextEnumerator *enumerator, const Operation *subject) {
    const RunRecord *record = enumerator->record;
    for (int session = 0; session < record->session_count; session++) {
        if (count_operations_before(record, subject, session) >= 0)
            continue;
        const int min_count =
            partial_order_get_clock(enumerator->order, subject->transition)[session];
        const int max_count =
            find_largest_count(enumerator, subject->transition, session, min_count,
                               run_record_count_session_operations(record, session) - 1, nullptr);
        for (int count = min_count; count <= max_count; count++)
            if (count == min_count || count == max_count ||
                run_record_get_session_operation(record, session, count)->is_release)
                visit_session_context(enumerator, session, count);
    }
}

static void enumerate_contexts(ContextEnumerator *enumerator) {
    g_autoptr(ProjectionCache) projections = projection_cache_new(enumerator->happens_before);
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(ObservationPoint));
    g_array_set_clear_func(points, observation_point_clear);
    enumerator->projections = projections;
    enumerator->points = points;
    const ContextKind passes[] = {CONTEXT_DATA, CONTEXT_ORDER, CONTEXT_SESSION};
    for (size_t pass = 0; pass < G_N_ELEMENTS(passes); pass++)
        EACH_ITEM (const Operation, operation, enumerator->record->operations) {
            if (operation->transition >= enumerator->record->searched_transition_count)
                break;
            enumerator->subject = operation;
            enumerator->rejected_count = 0;
            if (passes[pass] == CONTEXT_DATA &&
                (operation->access_set || operation->position == operation->execution_end))
                enumerate_state_contexts(enumerator, operation);
            if (passes[pass] == CONTEXT_ORDER &&
                context_is_kind_validated(enumerator, CONTEXT_ORDER) &&
                (operation->observed_order_set || operation->is_final_check))
                enumerate_order_contexts(enumerator, operation);
            if (passes[pass] == CONTEXT_SESSION &&
                context_is_kind_validated(enumerator, CONTEXT_SESSION))
                enumerate_session_contexts(enumerator, operation);
        }
}

void validation_record_run(const ContextCoverage *coverage, const HappensBefore *happens_before) {
    g_auto(PartialOrder) actual_order;
    partial_order_init_total(&actual_order, happens_before->order.record);
    enumerate_contexts(&(ContextEnumerator){.coverage = coverage,
                                            .happens_before = happens_before,
                                            .record = actual_order.record,
                                            .order = &actual_order});
}

ValidationPlan validation_plan_run(const ContextCoverage *coverage,
                                   const HappensBefore *happens_before) {
    g_auto(PartialOrder) plan;
    partial_order_init_copy(&plan, &happens_before->order);
    g_autoptr(GArray) constraints = g_array_new(FALSE, FALSE, sizeof(OrderConstraint));
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    ContextEnumerator enumerator = {.coverage = coverage,
                                    .happens_before = happens_before,
                                    .record = plan.record,
                                    .order = &happens_before->order,
                                    .plan = &plan,
                                    .constraints = constraints,
                                    .keys = keys};
    enumerate_contexts(&enumerator);
    if (!keys->len)
        return (ValidationPlan){.is_class_covered = !enumerator.has_open_context};
    return (ValidationPlan){partial_order_linearize(&plan, nullptr), g_steal_pointer(&keys), false};
}
