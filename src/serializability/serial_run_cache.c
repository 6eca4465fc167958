#include "serializability/serial_run_cache.h"

#include "serializability/anomaly_classifier.h"
#include "serializability/outcome_digest.h"
#include "serializability/serial_comparison.h"

constexpr int MAX_CACHED_RUN_COUNT = 1000;
constexpr int MAX_CACHED_COMPARISON_COUNT = 1000;
constexpr int RANDOM_VARIANT_COUNT = 12;
constexpr int MAX_VARIANT_DELAY_US = 500000;

/* The tolerance for time values grows with the age of a serial run. A cached run therefore expires
 * after CACHE_TTL_US, or after the duration of CACHE_TTL_SCHEDULE_COUNT schedules if that is
 * longer. */
constexpr int CACHE_TTL_US = 3 * G_USEC_PER_SEC;
constexpr int CACHE_TTL_SCHEDULE_COUNT = 20;

struct SerialRunCache {
    Scheduler *scheduler;
    const Fixture *fixture;
    unsigned epoch;
    GHashTable *runs; /* maps the hash of a SerialPlan to its Trace */
    /* Maps the hash of an outcome and its transactions to a SerialComparison. */
    GHashTable *comparisons;
    /* The hashes of the orders or outcomes whose mismatch a delayed variant did not explain. */
    GHashTable *confirmed_mismatches;
    int64_t last_clear_time_us;
};

SerialRunCache *serial_run_cache_new(Scheduler *scheduler) {
    SerialRunCache *cache = g_new(SerialRunCache, 1);
    *cache = (SerialRunCache){
        scheduler,
        scheduler_get_fixture(scheduler),
        fixture_get_epoch(scheduler_get_fixture(scheduler)),
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)trace_unref),
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)serial_comparison_unref),
        g_hash_table_new(nullptr, nullptr),
        0};
    return cache;
}

void serial_run_cache_free(SerialRunCache *cache) {
    g_hash_table_unref(cache->runs);
    g_hash_table_unref(cache->comparisons);
    g_hash_table_unref(cache->confirmed_mismatches);
    g_free(cache);
}

/* Returns a hash of the inputs of a serial run: the picks of `observed`, and `executions`. */
static uint64_t hash_serial_order(const Trace *observed, const GArray *executions) {
    uint64_t digest = 0;
    EACH_ITEM (const DecisionRecord, decision, observed->decisions)
        if (decision->kind == DECISION_PICK)
            digest = hash_add_integer(digest, (uint64_t)decision->action.value);
    EACH_ITEM (const SerialExecution, execution, executions) {
        const StepExecution *observed_execution = execution->observed_execution;
        const int64_t fields[] = {execution->session,
                                  execution->step,
                                  execution->attempt,
                                  execution->is_compared,
                                  execution->should_roll_back,
                                  execution->has_answer,
                                  execution->is_delayed,
                                  observed_execution ? observed_execution->clock_tick : 0,
                                  observed_execution ? observed_execution->seed : 0};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            digest = hash_add_integer(digest, (uint64_t)fields[i]);
        digest = execution->is_delayed ? hash_add_string(digest, observed_execution->sql) : digest;
        digest = execution->should_fail
                     ? hash_add_string(hash_add_integer(digest, observed_execution->status_after),
                                       reply_get_error(observed_execution->reply)->sqlstate)
                     : digest;
    }
    return digest;
}

static uint64_t hash_serial_plan(const SerialPlan *plan) {
    uint64_t digest = hash_add_integer(hash_serial_order(plan->observed_trace, plan->executions),
                                       (uint64_t)plan->variant * 2 + plan->should_reseed);
    EACH_ITEM (const SequenceAllocation, allocation, plan->observed_trace->sequence_allocations) {
        const int64_t fields[] = {allocation->execution->session,
                                  allocation->execution->step,
                                  allocation->execution->attempt,
                                  allocation->position.sequence_index,
                                  allocation->position.last_value,
                                  allocation->position.is_called,
                                  allocation->pause_count + allocation->is_after_wait,
                                  allocation->execution->statement_number};
        uint64_t hash = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            hash = hash_add_integer(hash, (uint64_t)fields[i]);
        digest += hash;
    }
    EACH_ITEM (const SerialExecution, execution, plan->executions)
        digest = hash_add_integer(digest, execution->observed_execution &&
                                              execution->observed_execution->seed &&
                                              execution->observed_execution->is_interleaved);
    return digest;
}

/* Returns the trace of `plan`, which `cache` owns until the next trace is checked. Returns nullptr
 * and sets `error` if the run fails or times out. */
[[nodiscard]] static Trace *get_or_run_serial_plan(SerialRunCache *cache, const SerialPlan *plan,
                                                   GError **error) {
    void *key = GSIZE_TO_POINTER(hash_serial_plan(plan));
    Trace *trace = g_hash_table_lookup(cache->runs, key);
    if (trace || !(trace = scheduler_run_serial_order(cache->scheduler, plan, error)))
        return trace;
    g_hash_table_insert(cache->runs, key, trace);
    return trace->timeout_description &&
                   !error_set(error, ERROR_INPUT, "%s: in a serial order, %s",
                              fixture_get_spec(cache->fixture)->path, trace->timeout_description)
               ? nullptr
               : trace;
}

/* The evaluation state of one serial order. */
typedef struct {
    ComparedRuns match;
    MismatchSummary mismatch; /* `mismatch_count` is INT32_MAX if the order is infeasible. */
    NondeterminismSources sources;
    BitSet diverged_properties; /* the result of collect_diverged_properties() */
    bool allows_delayed_variant;
} SerialOrderCandidate;

static bool has_same_random_state(const Trace *serial, const StepExecution *observed) {
    EACH (const StepExecution, execution, serial->executions)
        if (execution->seed == observed->seed && execution->next_random_digest)
            return execution->next_random_digest == observed->next_random_digest;
    return false;
}

/* Returns the SQL properties of the interleaved executions that consumed a different number of
 * random values than in `serial`. One cause is an update whose row changed concurrently, so that
 * its expressions are evaluated twice. */
static BitSet collect_diverged_properties(const Trace *observed, const Trace *serial) {
    BitSet properties = 0;
    EACH (const StepExecution, execution, observed->executions)
        if (execution->is_interleaved && execution->seed && !reply_get_error(execution->reply) &&
            !has_same_random_state(serial, execution))
            properties |=
                execution->footprint->is_opaque ? ~(BitSet)0 : execution->footprint->properties;
    return properties;
}

[[nodiscard]] static bool evaluate_variant(SerialRunCache *cache, SerialOrderCandidate *candidate,
                                           SerialPlan plan, GError **error) {
    ComparedRuns runs = candidate->match;
    if (!(runs.traces[COMPARED_RUN_VARIANT] = get_or_run_serial_plan(cache, &plan, error)))
        return false;
    if (runs.traces[COMPARED_RUN_VARIANT]->is_infeasible)
        return true;
    /* With a different seed, the variant itself may match the observed run. */
    const ComparedRuns swapped_runs = {{runs.traces[COMPARED_RUN_OBSERVED],
                                        runs.traces[COMPARED_RUN_VARIANT],
                                        runs.traces[COMPARED_RUN_SERIAL]},
                                       runs.serial_executions};
    for (int swap_index = 0;
         swap_index <= bitset_contains(candidate->diverged_properties, SQL_PROPERTY_RANDOM_NUMBER);
         swap_index++) {
        const MismatchSummary mismatch = comparison_find_mismatches(
            swap_index ? &swapped_runs : &runs, candidate->sources, nullptr);
        if (mismatch.mismatch_count < candidate->mismatch.mismatch_count) {
            candidate->match = swap_index ? swapped_runs : runs;
            candidate->mismatch = mismatch;
        }
    }
    return true;
}

/* Evaluates a delayed variant, which measures how far a delay can change a value. The variant must
 * take longer than the observed run, and must end in a different second if a clock with one-second
 * resolution may have advanced. For SQL steps, an order whose mismatch a delayed variant did not
 * explain is not evaluated again, because the level already has an anomaly. */
[[nodiscard]] static bool evaluate_delayed_variant(SerialRunCache *cache,
                                                   SerialOrderCandidate *candidate, SerialPlan plan,
                                                   GError **error) {
    void *key = GSIZE_TO_POINTER(hash_serial_order(plan.observed_trace, plan.executions));
    const bool has_application = candidate->sources.has_application;
    if (!has_application && g_hash_table_contains(cache->confirmed_mismatches, key))
        return true;
    const Trace *serial = candidate->match.traces[COMPARED_RUN_SERIAL];
    plan.variant = RANDOM_VARIANT_COUNT + 1;
    plan.delay_us = has_application
                        ? plan.observed_trace->ended_us - plan.observed_trace->started_us
                        : serial->ended_us - plan.observed_trace->started_us;
    plan.delay_us = MIN(plan.delay_us, MAX_VARIANT_DELAY_US);
    if (has_application || fixture_has_clock_advanced(cache->fixture))
        g_usleep((gulong)MAX(serial->ended_us + G_USEC_PER_SEC - g_get_monotonic_time(), 0));

    if (!evaluate_variant(cache, candidate, plan, error))
        return false;
    if (candidate->mismatch.mismatch_count)
        g_hash_table_add(cache->confirmed_mismatches, key);
    return true;
}

[[nodiscard]] static bool evaluate_serial_order(SerialRunCache *cache,
                                                SerialOrderCandidate *candidate,
                                                int min_mismatch_count, GError **error) {
    const SpecProperties *properties = fixture_get_spec_properties(cache->fixture);
    const Trace *observed = candidate->match.traces[COMPARED_RUN_OBSERVED];
    SerialPlan plan = {.observed_trace = observed,
                       .executions = candidate->match.serial_executions};
    const Trace *serial = candidate->match.traces[COMPARED_RUN_SERIAL] =
        get_or_run_serial_plan(cache, &plan, error);
    candidate->mismatch =
        (MismatchSummary){.mismatch_count = INT32_MAX, .has_table_mismatch = true};
    if (!serial || serial->is_infeasible)
        return serial != nullptr;
    const bool has_unrepeatable_nextval =
        trace_has_unrepeatable_nextval(observed, properties->caches_sequence_values);
    candidate->sources = (NondeterminismSources){
        properties->uses_real_clock,
        has_unrepeatable_nextval ||
            spec_properties_has_sql_property(properties, SQL_PROPERTY_TRANSACTION_IDS),
        fixture_get_spec(cache->fixture)->has_application};
    candidate->mismatch =
        comparison_find_mismatches(&candidate->match, candidate->sources, nullptr);

    candidate->diverged_properties =
        collect_diverged_properties(observed, serial) & properties->sql_properties;
    plan.should_reseed = candidate->diverged_properties;
    const bool cannot_be_closest = candidate->mismatch.definite_count >= MAX(min_mismatch_count, 2);
    const bool may_vary = properties->has_nondeterministic_values || has_unrepeatable_nextval ||
                          candidate->diverged_properties;
    const int variant_count =
        bitset_contains(candidate->diverged_properties, SQL_PROPERTY_RANDOM_NUMBER)
            ? RANDOM_VARIANT_COUNT
            : may_vary && !cannot_be_closest;
    for (plan.variant = 1; candidate->mismatch.mismatch_count && plan.variant <= variant_count;
         plan.variant++)
        if (!evaluate_variant(cache, candidate, plan, error))
            return false;
    return !candidate->mismatch.mismatch_count || candidate->mismatch.definite_count ||
           !properties->uses_real_clock || !candidate->allows_delayed_variant ||
           evaluate_delayed_variant(cache, candidate, plan, error);
}

static void record_closest_order(SerialComparison *comparison,
                                 const SerialOrderCandidate *candidate, char *order_text) {
    g_free(comparison->closest_order_text);
    comparison->closest_order_text = order_text;
    trace_unref(comparison->serial_trace);
    comparison->serial_trace = trace_ref((Trace *)candidate->match.traces[COMPARED_RUN_SERIAL]);
    comparison->has_only_result_differences =
        !candidate->mismatch.has_table_mismatch && !candidate->mismatch.has_answer_mismatch;
    g_ptr_array_set_size(comparison->differences, 0);
    g_ptr_array_set_size(comparison->masked_columns, 0);
    if (candidate->mismatch.mismatch_count || candidate->match.traces[COMPARED_RUN_VARIANT])
        comparison_find_mismatches(&candidate->match, candidate->sources, comparison);
}

[[nodiscard]] static SerialComparison *compare_serial_orders(SerialRunCache *cache,
                                                             const Trace *observed,
                                                             const TransactionHistory *history,
                                                             bool allows_delayed_variant,
                                                             GError **error) {
    g_autoptr(SerialComparison) comparison = serial_comparison_new();
    g_autofree int *order = g_new(int, history->blocks->len + 1);
    int min_mismatch_count = INT32_MAX, order_count = 0;
    bool has_next_order = true;
    for (history_init_order(history, order);
         has_next_order && min_mismatch_count && order_count < MAX_SERIAL_ORDER_COUNT;
         order_count++, has_next_order = history_advance_order(history, order)) {
        g_autoptr(GArray) executions = history_collect_executions(history, order, -1);
        SerialOrderCandidate candidate = {.match = {{observed}, executions},
                                          .allows_delayed_variant = allows_delayed_variant};
        if (!evaluate_serial_order(cache, &candidate, min_mismatch_count, error))
            return nullptr;
        const MismatchSummary *mismatch = &candidate.mismatch;
        comparison->has_serializable_tables |= !mismatch->has_table_mismatch;
        comparison->mismatched_sessions |=
            !mismatch->has_table_mismatch && bitset_count_members(mismatch->sessions) == 1
                ? mismatch->sessions
                : 0;
        if (mismatch->mismatch_count < min_mismatch_count)
            record_closest_order(comparison, &candidate,
                                 history_format_order(history, observed, order));
        min_mismatch_count = MIN(min_mismatch_count, mismatch->mismatch_count);
    }
    /* If the setup's rows differ between the runs, all values derived from them were masked. */
    comparison->is_undecided =
        min_mismatch_count
            ? has_next_order
            : comparison->masked_columns->len &&
                  fixture_get_spec_properties(cache->fixture)->has_nondeterministic_setup;
    /* If every order is infeasible, for example because sessions pass a lock to each other, there
     * is no serial run to compare with. */
    comparison->is_anomalous = min_mismatch_count && !has_next_order && comparison->serial_trace;
    return g_steal_pointer(&comparison);
}

/* Compares the serial orders of an application's trace. Application runs are slow, so delayed
 * variants are evaluated only if no order matches without them. */
[[nodiscard]] static SerialComparison *compare_application_orders(SerialRunCache *cache,
                                                                  const Trace *observed,
                                                                  const TransactionHistory *history,
                                                                  GError **error) {
    OutcomeDigest outcome;
    outcome_digest_init(observed, &(OutcomeMask){.masks_application_values = true}, &outcome);
    void *key = GSIZE_TO_POINTER(outcome_digest_hash(&outcome));
    SerialComparison *comparison = compare_serial_orders(cache, observed, history, false, error);
    if (!comparison || !comparison->is_anomalous ||
        g_hash_table_contains(cache->confirmed_mismatches, key))
        return comparison;
    serial_comparison_unref(comparison);
    if ((comparison = compare_serial_orders(cache, observed, history, true, error)) &&
        comparison->is_anomalous)
        g_hash_table_add(cache->confirmed_mismatches, key);
    return comparison;
}

/* Returns true if the cached runs are too old to compare with `observed`. A run that reads the real
 * clock is valid only for the schedule that precedes it. An application's times are compared with a
 * tolerance that depends on the age of the run. */
static bool is_cache_expired(const SerialRunCache *cache, const Trace *observed) {
    const int64_t ttl_us =
        MAX(CACHE_TTL_US, CACHE_TTL_SCHEDULE_COUNT * (observed->ended_us - observed->started_us));
    if (fixture_get_spec(cache->fixture)->has_application)
        return observed->ended_us > cache->last_clear_time_us + ttl_us;
    return fixture_get_spec_properties(cache->fixture)->uses_real_clock;
}

[[nodiscard]] static bool classify_with_isolated_runs(SerialRunCache *cache,
                                                      CheckedTrace *checked_trace,
                                                      const TransactionHistory *history,
                                                      const int *order, GError **error) {
    AnomalyClassifierInput input = {.history = history};
    EACH (const AtomicBlock, block, history->blocks) {
        g_autoptr(GArray) executions =
            input.single_session_traces[block->session]
                ? nullptr
                : history_collect_executions(history, order, block->session);
        if (executions &&
            !(input.single_session_traces[block->session] = get_or_run_serial_plan(
                  cache,
                  &(SerialPlan){.observed_trace = checked_trace->trace, .executions = executions},
                  error)))
            return false;
    }
    classify_anomaly(checked_trace, &input);
    return true;
}

bool serial_run_cache_check_trace(SerialRunCache *cache, CheckedTrace *checked_trace,
                                  bool keeps_matching_order, GError **error) {
    const Trace *trace = checked_trace->trace;
    g_autoptr(TransactionHistory) history =
        trace->timeout_description ? nullptr : history_new(trace);
    if (!history || (history->is_serial && !keeps_matching_order))
        return true;
    const unsigned epoch = fixture_get_epoch(cache->fixture);
    if (cache->epoch != epoch || is_cache_expired(cache, trace) ||
        g_hash_table_size(cache->runs) > MAX_CACHED_RUN_COUNT ||
        g_hash_table_size(cache->comparisons) > MAX_CACHED_COMPARISON_COUNT) {
        cache->epoch = epoch;
        cache->last_clear_time_us = trace->ended_us;
        g_hash_table_remove_all(cache->comparisons);
        g_hash_table_remove_all(cache->runs);
    }
    g_autofree int *order = g_new(int, history->blocks->len + 1);
    history_init_order(history, order);
    g_autoptr(GArray) executions = history_collect_executions(history, order, -1);
    OutcomeDigest outcome;
    outcome_digest_init(trace, &(OutcomeMask){0}, &outcome);
    uint64_t digest = hash_add_integer(
        hash_serial_plan(&(SerialPlan){.observed_trace = trace, .executions = executions}),
        outcome_digest_hash(&outcome));
    EACH (const AtomicBlock, block, history->blocks)
        digest = hash_add_integer(digest, block->executions->len);
    SerialComparison *comparison =
        g_hash_table_lookup(cache->comparisons, GSIZE_TO_POINTER(digest));
    if (!comparison) {
        comparison = checked_trace->spec->has_application
                         ? compare_application_orders(cache, trace, history, error)
                         : compare_serial_orders(cache, trace, history, true, error);
        if (!comparison)
            return false;
        g_hash_table_insert(cache->comparisons, GSIZE_TO_POINTER(digest), comparison);
    }
    if (history->is_serial && (comparison->is_anomalous || comparison->is_undecided))
        return true;
    checked_trace->comparison = serial_comparison_ref(comparison);
    return !comparison->is_anomalous ||
           classify_with_isolated_runs(cache, checked_trace, history, order, error);
}
