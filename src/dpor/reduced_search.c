#include "dpor/reduced_search.h"

#include "dpor/backtracking.h"
#include "dpor/bisection.h"
#include "dpor/record_builder.h"
#include "dpor/schedule_plan.h"
#include "dpor/validation.h"

/* Classes that cost at most this run before any validation, because most races are among them. */
constexpr ScheduleCost SIMPLE_SCHEDULE_COST = {.pause_count = 0, .preemption_count = 2};
constexpr ScheduleCost ANY_SCHEDULE_COST = {INT_MAX / 2, INT_MAX / 2};
constexpr int MAX_RENAMING_COUNT = 120;
constexpr size_t MAX_STORE_SIZE = (size_t)1 << 30;
/* A site that mismatches this often may have values that never repeat, although none were expected.
 */
constexpr guint MISMATCH_COUNT_BEFORE_REPEAT = 4;

typedef struct {
    StoredRun *run;
    Bisection *bisection;
    bool needs_repeat; /* `run` must first be replayed to verify that it is deterministic */
} ResultMismatch;

typedef enum : uint8_t { PURPOSE_EXPLORE, PURPOSE_PROBE, PURPOSE_REPEAT } RunPurpose;

struct PlannedRun {
    RunPurpose purpose;
    GArray *actions;
    StoredRun *source; /* whose results it is expected to repeat; may be nullptr */
    GArray *sequence;  /* those transitions of `source`, in the planned order */
    GArray *keys;      /* the contexts that it is to cover; may be nullptr */
    ResultMismatch *mismatch;
};

/* An entry of a queue, which holds only until its run is classified again. */
typedef struct {
    StoredRun *run;
    guint generation;
} QueuedRun;

struct ReducedSearch {
    ReductionConfig config;
    GArray *renamings; /* for each symmetric run, a session index for each session */
    RecordTables record_tables;
    bool needs_restart; /* `record_tables` has changed, and with it all labels */
    bool has_equivalents;
    /* While new classes are waiting, validation runs become rarer for as long as they match. Many
     * contexts are covered by the runs of those classes anyway. */
    guint matching_validation_count, runs_since_validation;

    ClassStore *store;
    BacktrackQueue *backtrack_queue;
    ContextCoverage coverage;
    GQueue unvalidated_runs, unsimplified_runs; /* QueuedRun */
    GPtrArray *mismatches;
    GHashTable *transition_counts; /* by Transition.digest */
    GHashTable *mismatch_counts;   /* by Operation.site */
    GHashTable *lowest_costs;      /* outcome kind to the lowest ScheduleCost that has run */
};

static void mismatch_free(void *data) {
    bisection_free(((ResultMismatch *)data)->bisection);
    g_free(data);
}

static void planned_run_free(void *data) {
    PlannedRun *planned = data;
    g_array_unref(planned->actions);
    g_clear_pointer(&planned->sequence, g_array_unref);
    g_clear_pointer(&planned->keys, g_array_unref);
    g_free(planned);
}

const GArray *planned_run_get_actions(const PlannedRun *planned) {
    return planned->actions;
}

/* Lists the permutations of symmetric sessions, the identity first. If there are too many, it
 * leaves the later sessions in place, which still gives a group. */
static GArray *list_renamings(const ReductionConfig *config) {
    GArray *renamings = g_array_new(FALSE, FALSE, sizeof(int[MAX_SESSION_COUNT]));
    int renaming[MAX_SESSION_COUNT];
    for (int session = 0; session < MAX_SESSION_COUNT; session++)
        renaming[session] = session;
    g_array_append_val(renamings, renaming);
    for (int session = 0; session < MAX_SESSION_COUNT; session++) {
        const BitSet earlier_copies = config->symmetric_sessions[session] & (BIT(session) - 1);
        const guint count = renamings->len;
        if (count * (guint)(bitset_count_members(earlier_copies) + 1) > MAX_RENAMING_COUNT)
            break;
        EACH_BIT (copy, earlier_copies)
            for (guint i = 0; i < count; i++) {
                memcpy(renaming, renamings->data + i * sizeof renaming, sizeof renaming);
                renaming[session] = renaming[copy];
                renaming[copy] = session;
                g_array_append_val(renamings, renaming);
            }
    }
    return renamings;
}

static void init_learned_state(ReducedSearch *search) {
    search->store = class_store_new();
    search->backtrack_queue = backtrack_queue_new(search->store);
    search->coverage =
        (ContextCoverage){g_hash_table_new(nullptr, nullptr), g_hash_table_new(nullptr, nullptr),
                          ~search->config.omitted_context_kinds};
    search->mismatches = g_ptr_array_new_with_free_func(mismatch_free);
    search->transition_counts = g_hash_table_new(nullptr, nullptr);
    search->mismatch_counts = g_hash_table_new(nullptr, nullptr);
    search->lowest_costs = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
}

static void clear_learned_state(ReducedSearch *search) {
    g_ptr_array_unref(search->mismatches);
    backtrack_queue_free(search->backtrack_queue);
    class_store_free(search->store);
    g_hash_table_unref(search->coverage.covered_keys);
    g_hash_table_unref(search->coverage.planned_keys);
    g_queue_clear_full(&search->unvalidated_runs, g_free);
    g_queue_clear_full(&search->unsimplified_runs, g_free);
    g_hash_table_unref(search->transition_counts);
    g_hash_table_unref(search->mismatch_counts);
    g_hash_table_unref(search->lowest_costs);
}

ReducedSearch *reduced_search_new(const ReductionConfig *config) {
    ReducedSearch *search = g_new(ReducedSearch, 1);
    *search = (ReducedSearch){.config = *config,
                              .renamings = list_renamings(config),
                              .record_tables = {g_hash_table_new(nullptr, nullptr),
                                                g_hash_table_new(nullptr, nullptr),
                                                g_hash_table_new(nullptr, nullptr)}};
    init_learned_state(search);
    return search;
}

void reduced_search_free(ReducedSearch *search) {
    clear_learned_state(search);
    g_array_unref(search->renamings);
    g_hash_table_unref(search->record_tables.resource_bits);
    g_hash_table_unref(search->record_tables.opaque_sites);
    g_hash_table_unref(search->record_tables.nondeterministic_sites);
    g_free(search);
}

static guint get_count(GHashTable *counts, uint64_t key) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, GSIZE_TO_POINTER(key)));
}

static guint increment_count(GHashTable *counts, uint64_t key) {
    const guint count = get_count(counts, key) + 1;
    g_hash_table_insert(counts, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(count));
    return count;
}

static GArray *list_all_transitions(const RunRecord *record) {
    GArray *sequence = g_array_new(FALSE, FALSE, sizeof(int));
    for (int index = 0; index < run_record_count_transitions(record); index++)
        g_array_append_val(sequence, index);
    return sequence;
}

/* Returns true if `sequence` of `run` is simpler than any schedule that has run with its kind of
 * outcome. */
static bool has_lowest_schedule_cost(const ReducedSearch *search, const StoredRun *run,
                                     const GArray *sequence, ScheduleCost *cost) {
    const ScheduleCost *lowest_cost =
        g_hash_table_lookup(search->lowest_costs, GSIZE_TO_POINTER(run->outcome_kind));
    *cost = schedule_cost_compute(run->records[0], sequence, NO_SESSION);
    return !lowest_cost || schedule_cost_compare(*cost, *lowest_cost) < 0;
}

/* Adds the site of an operation and of its symmetric runs to `sites`, a set of `record_tables`. */
static void mark_site(ReducedSearch *search, GHashTable *sites, const StoredRun *run,
                      int operation_index) {
    for (int i = 0; i < run->record_count; i++)
        search->needs_restart |= g_hash_table_add(
            sites,
            GSIZE_TO_POINTER(run_record_get_operation(run->records[i], operation_index)->site));
}

static ResourceSet get_involved_resources(const Operation *operation) {
    return operation->access_set | operation->change_set | operation->order_set |
           operation->transaction_read_set;
}

/* Two dependent operations without a common resource show that a footprint is incomplete. Both are
 * then validated as if they could touch anything. */
static void check_footprints(ReducedSearch *search, const StoredRun *run, OperationPair pair) {
    const Operation *first = run_record_get_operation(run->records[0], pair.first),
                    *second = run_record_get_operation(run->records[0], pair.second);
    const bool is_snapshot = first->transaction_snapshot == first->position ||
                             second->transaction_snapshot == second->position;
    /* The wait that closes a cycle depends on the other waits, whatever they are for. */
    if (first->is_barrier || second->is_barrier || (first->is_blocked && second->is_blocked) ||
        (is_snapshot && (first->is_commit || second->is_commit)) ||
        (get_involved_resources(first) & get_involved_resources(second)))
        return;
    if (first->access_set)
        mark_site(search, search->record_tables.opaque_sites, run, pair.first);
    if (second->access_set)
        mark_site(search, search->record_tables.opaque_sites, run, pair.second);
}

static StoredRun *store_run(ReducedSearch *search, const FinishedRun *finished) {
    RunRecord **records = g_new(RunRecord *, search->renamings->len);
    for (guint i = 0; i < search->renamings->len; i++) {
        const RecordSource source = {
            finished->trace, &search->config, finished->is_anomalous,
            &g_array_index(search->renamings, int, (size_t)i *MAX_SESSION_COUNT)};
        records[i] = run_record_build(&source, &search->record_tables);
    }
    StoredRun *run = class_store_add_run(search->store, records, (int)search->renamings->len);
    EACH_ITEM (const OperationPair, pair, records[0]->observed_conflicts)
        if (run_record_get_operation(records[0], pair->second)->is_release)
            check_footprints(search, run, *pair);
    run->outcome_kind = finished->outcome_kind;
    run->has_uncontrolled_race = finished->trace->has_uncontrolled_race;
    EACH_ITEM (const Transition, transition, records[0]->transitions)
        increment_count(search->transition_counts, transition->digest);
    g_autoptr(GArray) sequence = list_all_transitions(records[0]);
    ScheduleCost cost;
    if (has_lowest_schedule_cost(search, run, sequence, &cost))
        g_hash_table_insert(search->lowest_costs, GSIZE_TO_POINTER(run->outcome_kind),
                            g_memdup2(&cost, sizeof cost));
    return run;
}

/* Returns the index in `planned->sequence` of the first transition that `actual` did not repeat, or
 * the length of the sequence. */
static guint find_deviation(const PlannedRun *planned, const RunRecord *actual) {
    EACH_ITEM (const int, index, planned->sequence)
        if (index_index >= actual->transitions->len ||
            run_record_get_transition(actual, (int)index_index)->digest !=
                run_record_get_transition(planned->source->records[0], *index)->digest)
            return index_index;
    return planned->sequence->len;
}

/* Two runs in the same order differed, so some values cannot be compared at all. */
[[nodiscard]] static bool mark_differing_sites(ReducedSearch *search, const StoredRun *run,
                                               const RunRecord *repeat, GError **error) {
    EACH_ITEM (const Operation, operation, run->records[0]->operations) {
        if (operation_index >= repeat->operations->len ||
            run_record_get_operation(repeat, (int)operation_index)->site != operation->site)
            break;
        if (run_record_get_operation(repeat, (int)operation_index)->result != operation->result)
            mark_site(search, search->record_tables.nondeterministic_sites, run,
                      (int)operation_index);
    }
    return search->needs_restart ||
           error_set(error, ERROR_INCOMPLETE, "the same steps did not behave the same way twice");
}

static void add_mismatch(ReducedSearch *search, const PlannedRun *planned, guint deviation_index) {
    const RunRecord *record = planned->source->records[0];
    const Transition *transition =
        run_record_get_transition(record, g_array_index(planned->sequence, int, deviation_index));
    const guint count =
        increment_count(search->mismatch_counts,
                        run_record_get_operation(record, transition->first_operation)->site);
    const ResultMismatch mismatch = {
        planned->source,
        bisection_new(&planned->source->orders[0], planned->sequence, deviation_index),
        search->config.has_nondeterministic_values || count >= MISMATCH_COUNT_BEFORE_REPEAT};
    g_ptr_array_add(search->mismatches, g_memdup2(&mismatch, sizeof mismatch));
}

bool reduced_search_add_run(ReducedSearch *search, const PlannedRun *planned,
                            const FinishedRun *finished, GError **error) {
    if (search->needs_restart)
        return true;
    if (class_store_estimate_size(search->store) > MAX_STORE_SIZE)
        return error_set(
            error, ERROR_INCOMPLETE,
            "the search reached its limit of %zu MiB for the schedules that it has run",
            MAX_STORE_SIZE >> 20);
    const StoredRun *run = store_run(search, finished);
    if (!planned || !planned->source || search->needs_restart)
        return true;
    /* A run in which a live server chose for itself proves nothing, and the report says so. */
    const guint deviation_index =
        finished->trace->has_uncontrolled_race || planned->source->has_uncontrolled_race
            ? planned->sequence->len
            : find_deviation(planned, run->records[0]);
    const bool is_match = deviation_index == planned->sequence->len;
    search->runs_since_validation = planned->keys ? 0 : search->runs_since_validation + 1;
    search->matching_validation_count =
        is_match ? search->matching_validation_count + (planned->keys != nullptr) : 0;
    if (planned->purpose == PURPOSE_REPEAT)
        return is_match || mark_differing_sites(search, planned->source, run->records[0], error);
    if (planned->purpose == PURPOSE_PROBE)
        bisection_add_probe(planned->mismatch->bisection, planned->sequence, deviation_index);
    else if (!is_match)
        add_mismatch(search, planned, deviation_index);
    for (guint i = 0; is_match && planned->keys && i < planned->keys->len; i++)
        g_hash_table_add(search->coverage.covered_keys,
                         GSIZE_TO_POINTER(g_array_index(planned->keys, uint64_t, i)));
    return true;
}

static void push_queued_run(GQueue *queue, StoredRun *run) {
    g_queue_push_tail(queue, g_memdup2(&(QueuedRun){run, run->generation}, sizeof(QueuedRun)));
}

/* Returns the first run of `queue` that has not been classified again since, or nullptr. */
static StoredRun *pop_queued_run(GQueue *queue) {
    while (queue->length) {
        g_autofree QueuedRun *queued = g_queue_pop_head(queue);
        if (queued->generation == queued->run->generation)
            return queued->run;
    }
    return nullptr;
}

static bool has_concurrent_transitions(const HappensBefore *happens_before) {
    for (int index = 1; index < run_record_count_transitions(happens_before->order.record); index++)
        if (!partial_order_precedes(&happens_before->order, index - 1, index))
            return true;
    return false;
}

static void classify_stale_runs(ReducedSearch *search) {
    g_autoptr(GPtrArray) runs = class_store_classify_runs(search->store);
    EACH (StoredRun, run, runs) {
        for (int i = 0; i < run->record_count; i++)
            validation_record_run(&search->coverage, &run->orders[i]);
        backtrack_queue_add_run(search->backtrack_queue, run);
        if (!run->is_representative)
            continue;
        search->has_equivalents |=
            run->record_count > 1 || has_concurrent_transitions(&run->orders[0]);
        push_queued_run(&search->unvalidated_runs, run);
        push_queued_run(&search->unsimplified_runs, run);
    }
}

/* Takes over `sequence`. */
static PlannedRun *append_planned_run(GPtrArray *round, RunPurpose purpose, StoredRun *source,
                                      GArray *sequence) {
    PlannedRun *planned = g_new(PlannedRun, 1);
    *planned = (PlannedRun){.purpose = purpose,
                            .actions = schedule_plan_new(source->records[0], sequence),
                            .source = source,
                            .sequence = sequence};
    g_ptr_array_add(round, planned);
    return planned;
}

/* Advances the bisection until it requires a run. Returns false if `mismatch` is resolved, and
 * otherwise appends the run that it needs to `round`. */
static bool advance_mismatch(ReducedSearch *search, ResultMismatch *mismatch, GPtrArray *round) {
    StoredRun *run = mismatch->run;
    for (;;) {
        const Transition *transition = run_record_get_transition(
            run->records[0], bisection_get_transition(mismatch->bisection));
        if (mismatch->needs_repeat &&
            get_count(search->transition_counts, transition->digest) < 2) {
            mismatch->needs_repeat = false;
            append_planned_run(round, PURPOSE_REPEAT, run, list_all_transitions(run->records[0]));
            return true;
        }
        const BisectionStep step =
            bisection_advance(mismatch->bisection, class_store_get_relation(search->store));
        switch (step.status) {
        case BISECTION_RESOLVED: return false;
        case BISECTION_NEEDS_PROBE:
            append_planned_run(round, PURPOSE_PROBE, run, step.probe)->mismatch = mismatch;
            return true;
        case BISECTION_NO_CAUSE:
            for (int i = 0; i < transition->operation_count; i++)
                mark_site(search, search->record_tables.nondeterministic_sites, run,
                          transition->first_operation + i);
            return false;
        case BISECTION_FOUND_PAIR:
            class_store_add_dependency(search->store, run, step.pair);
            check_footprints(search, run, step.pair);
            if (search->needs_restart)
                return false;
            classify_stale_runs(search);
        }
    }
}

static void plan_simplifications(ReducedSearch *search, GPtrArray *round, guint max_count) {
    g_autoptr(GHashTable) planned_kinds = g_hash_table_new(nullptr, nullptr);
    for (guint left = search->unsimplified_runs.length; left > 0 && round->len < max_count;
         left--) {
        StoredRun *run = pop_queued_run(&search->unsimplified_runs);
        if (!run)
            return;
        g_autoptr(GArray) sequence = partial_order_linearize(&run->orders[0].order, nullptr);
        if (!has_lowest_schedule_cost(search, run, sequence, &(ScheduleCost){}))
            continue;
        if (g_hash_table_add(planned_kinds, GSIZE_TO_POINTER(run->outcome_kind)))
            append_planned_run(round, PURPOSE_EXPLORE, run, g_steal_pointer(&sequence));
        else
            push_queued_run(&search->unsimplified_runs, run);
    }
}

static void plan_new_classes(ReducedSearch *search, GPtrArray *round, guint max_count,
                             ScheduleCost max_cost) {
    for (BacktrackPoint point; round->len < max_count &&
                               backtrack_queue_pop(search->backtrack_queue, max_cost, &point);) {
        const PlannedRun planned = {
            .actions = point.plan, .source = point.run, .sequence = point.sequence};
        g_ptr_array_add(round, g_memdup2(&planned, sizeof planned));
    }
}

/* A class goes to the back of the queue after each run, so that no class starves the others. */
static void plan_validations(ReducedSearch *search, GPtrArray *round, guint max_count) {
    GQueue waiting_runs = G_QUEUE_INIT;
    for (StoredRun *run; !search->mismatches->len && round->len < max_count &&
                         (run = pop_queued_run(&search->unvalidated_runs));) {
        const ValidationPlan plan = validation_plan_run(&search->coverage, &run->orders[0]);
        if (plan.sequence)
            append_planned_run(round, PURPOSE_EXPLORE, run, plan.sequence)->keys = plan.keys;
        if (!plan.is_class_covered)
            push_queued_run(plan.sequence ? &search->unvalidated_runs : &waiting_runs, run);
    }
    while (waiting_runs.length)
        g_queue_push_tail(&search->unvalidated_runs, g_queue_pop_head(&waiting_runs));
}

GPtrArray *reduced_search_plan_round(ReducedSearch *search, guint max_count) {
    GPtrArray *round = g_ptr_array_new_with_free_func(planned_run_free);
    g_hash_table_remove_all(search->coverage.planned_keys);
    classify_stale_runs(search);
    /* Mismatches often share their cause, so they are resolved one at a time. */
    while (!search->needs_restart && search->mismatches->len &&
           !advance_mismatch(search, search->mismatches->pdata[0], round))
        g_ptr_array_remove_index(search->mismatches, 0);
    if (search->needs_restart) {
        search->needs_restart = false;
        clear_learned_state(search);
        init_learned_state(search);
        const PlannedRun first = {.actions = g_array_new(FALSE, FALSE, sizeof(PlannedAction))};
        g_ptr_array_add(round, g_memdup2(&first, sizeof first));
        return round;
    }
    plan_simplifications(search, round, max_count);
    plan_new_classes(search, round, max_count, SIMPLE_SCHEDULE_COST);
    if (search->runs_since_validation >=
        search->matching_validation_count * search->matching_validation_count)
        plan_validations(search, round, MIN(round->len + 1, max_count));
    plan_new_classes(search, round, max_count, ANY_SCHEDULE_COST);
    plan_validations(search, round, max_count);
    return round;
}

guint reduced_search_estimate_remaining(const ReducedSearch *search) {
    return backtrack_queue_get_length(search->backtrack_queue) / 2 +
           search->unvalidated_runs.length / 2;
}

bool reduced_search_has_equivalents(const ReducedSearch *search) {
    return search->has_equivalents;
}

void reduced_search_keep_shard(ReducedSearch *search, guint shard_index, guint shard_count) {
    backtrack_queue_keep_shard(search->backtrack_queue, shard_index, shard_count);
}

bool reduced_search_is_partial(const ReducedSearch *search) {
    return backtrack_queue_has_dropped_prefix(search->backtrack_queue);
}
