#include "search/worker.h"

#include "search/reduction.h"

constexpr int RACY_REPEAT_COUNT = 5;
constexpr int MAX_REFINED_VIOLATION_COUNT = 10;

void search_worker_init(SearchWorker *worker, const ExploreOptions *options, int number,
                        StatementRegistry *statement_registry, int64_t start_unix_time) {
    const FixtureOptions fixture_options = {.target = &options->target,
                                            .forces_fresh_setup = options->uses_fresh_setups,
                                            .worker_number = number,
                                            .statement_registry = statement_registry,
                                            .needs_dump = options->should_dump_database};
    *worker = (SearchWorker){.options = options,
                             .number = number,
                             .start_unix_time = start_unix_time,
                             .scheduler = scheduler_new(fixture_options)};
}

static void clear_loaded_spec(SearchWorker *worker) {
    g_clear_pointer(&worker->serial_run_cache, serial_run_cache_free);

    worker->spec = nullptr;
}

void search_worker_clear(SearchWorker *worker) {
    clear_loaded_spec(worker);
    scheduler_free(worker->scheduler);
}

void search_task_result_free(SearchTaskResult *result) {
    for (guint i = 0; i < result->observations->len; i++)
        checked_trace_unref(
            g_array_index(result->observations, ScheduleObservation, i).checked_trace);
    g_free(result->reduction_config);
    g_array_unref(result->observations);
    g_clear_error(&result->error);
    g_clear_pointer(&result->extended_relations, g_ptr_array_unref);
    g_clear_pointer(&result->dump, g_ref_string_release);
    g_free(result);
}

static const SpecProperties *get_spec_properties(const SearchWorker *worker) {
    return fixture_get_spec_properties(scheduler_get_fixture(worker->scheduler));
}

/* Returns true if `spec` must be instrumented with pauses. A single session has no other session to
 * interleave with, and a permutation runs whole steps unless it names a pause. */
static bool needs_pauses(const Spec *spec, const ExploreOptions *options) {
    if (options->uses_whole_steps)
        return false;
    if (spec->schedule)
        return spec->schedule->has_pauses;
    if (spec->permutations->len && !options->ignores_permutations) {
        bool has_pauses = false;
        EACH (const Permutation, permutation, spec->permutations)
            has_pauses |= permutation->has_pauses;
        return has_pauses;
    }
    bool can_pause = false;
    EACH (const SessionDef, session_def, spec->session_defs)
        EACH (const Step, step, session_def->steps)
            can_pause |= !step->is_whole;
    bool is_pause_observable = spec->sessions->len > 1 || spec_get_session(spec, 0)->def->can_drop;
    EACH (const Invariant, invariant, spec->invariants)
        is_pause_observable |= invariant->is_checked_throughout;
    return can_pause && is_pause_observable;
}

[[nodiscard]] static bool ensure_spec_loaded(SearchWorker *worker, const LevelFindings *level,
                                             GError **error) {
    Fixture *fixture = scheduler_get_fixture(worker->scheduler);
    fixture_set_observed_relations(fixture, level->observed_relations);
    if (worker->spec == level->spec && worker->level == level->level &&
        fixture_get_spec(fixture) == level->spec)
        return true;
    clear_loaded_spec(worker);
    if (!scheduler_load_spec(worker->scheduler, level->spec,
                             needs_pauses(level->spec, worker->options), error))
        return false;
    worker->spec = level->spec;
    worker->level = level->level;
    worker->serial_run_cache = serial_run_cache_new(worker->scheduler);
    return true;
}

/* Returns true if `schedule` equals `listed`, optionally preceded by picks. */
static bool matches_listed_permutation(const Permutation *schedule, const Permutation *listed) {
    if (schedule->items->len < listed->items->len ||
        !g_str_has_suffix(schedule->text, listed->text))
        return false;
    for (guint i = 0; i < schedule->items->len - listed->items->len; i++)
        if (((const PermutationItem *)schedule->items->pdata[i])->action.kind != ACTION_PICK)
            return false;
    const size_t prefix_length = strlen(schedule->text) - strlen(listed->text);
    return !prefix_length || schedule->text[prefix_length - 1] == ' ';
}

/* Returns the permutation whose expectations apply to `permutation`. A schedule from the command
 * line that equals a listed permutation uses the expectations of the listed one. */
static const Permutation *find_listed_permutation(const Spec *spec,
                                                  const Permutation *permutation) {
    if (!permutation || permutation != spec->schedule)
        return permutation;
    EACH (const Permutation, listed, spec->permutations)
        if (matches_listed_permutation(permutation, listed))
            return listed;
    return permutation;
}

static uint64_t compute_outcome(const SearchWorker *worker, const Trace *trace,
                                OutcomeDigest *outcome) {
    const SpecProperties *properties = get_spec_properties(worker);
    const BitSet sql_properties = properties->sql_properties | properties->setup_sql_properties;
    const OutcomeMask mask = {
        .min_masked_unix_time =
            bitset_contains(sql_properties, SQL_PROPERTY_CLOCK) ? worker->start_unix_time : 0,
        .masks_uuids = bitset_contains(sql_properties, SQL_PROPERTY_RANDOM),
        .masks_application_values = worker->spec->has_application};
    outcome_digest_init(trace, &mask, outcome);
    return outcome_digest_hash(outcome);
}

/* Checks `trace` and appends it to `result->observations`, taking ownership of `trace`. Returns
 * false and sets `result->error` if a serial run fails. */
static bool add_observation(SearchWorker *worker, SearchTaskResult *result, Trace *trace,
                            const Permutation *permutation) {
    ScheduleObservation observation = {.checked_trace =
                                           checked_trace_new(worker->spec, trace, permutation)};
    compute_outcome(worker, trace, &observation.outcome);
    g_array_append_val(result->observations, observation);
    return serial_run_cache_check_trace(worker->serial_run_cache, observation.checked_trace, false,
                                        &result->error);
}

static bool is_new_outcome(const SearchWorker *worker, const SearchTaskResult *result,
                           const Trace *trace) {
    OutcomeDigest outcome;
    const uint64_t hash = compute_outcome(worker, trace, &outcome);
    for (guint i = 0; i < result->observations->len; i++)
        if (outcome_digest_hash(
                &g_array_index(result->observations, ScheduleObservation, i).outcome) == hash)
            return false;
    return true;
}

[[nodiscard]] static Trace *replay_schedule(SearchWorker *worker, const CheckedTrace *checked_trace,
                                            bool is_detailed, GError **error) {
    g_autoptr(GArray) actions = trace_collect_actions(checked_trace->trace);
    const RunPlan plan = {.level = checked_trace->trace->level,
                          .prefix = actions,
                          .permutation = checked_trace->permutation,
                          .followed_permutation = checked_trace->permutation,
                          .is_detailed = is_detailed};
    return scheduler_run_schedule(worker->scheduler, &plan, error);
}

static void repeat_schedule(SearchWorker *worker, SearchTaskResult *result) {
    const CheckedTrace *first =
        g_array_index(result->observations, ScheduleObservation, 0).checked_trace;
    const int repeat_count = worker->options->repeat_count;
    for (int run_index = 1;
         run_index <
             MAX(repeat_count, first->trace->has_uncontrolled_race ? RACY_REPEAT_COUNT : 1) &&
         !result->error && fixture_get_spec(scheduler_get_fixture(worker->scheduler));
         run_index++) {
        g_autoptr(Trace) trace = replay_schedule(worker, first, false, &result->error);
        /* If an uncontrolled race resolves differently, the later decisions may be infeasible. */
        if (first->trace->has_uncontrolled_race && error_has_code(result->error, ERROR_INCOMPLETE))
            g_clear_error(&result->error);
        if (trace && (run_index < repeat_count || is_new_outcome(worker, result, trace)))
            add_observation(worker, result, g_steal_pointer(&trace), first->permutation);
    }
}

/* Updates the analysis of the fixture. If the analysis changed, discards the cached serial runs,
 * because polling detection under the previous analysis may have ended them early. */
[[nodiscard]] static bool refresh_analysis(SearchWorker *worker, GError **error) {
    Fixture *fixture = scheduler_get_fixture(worker->scheduler);
    const uint64_t previous_digest = worker->analysis_digest;
    if (!fixture_update_analysis(fixture, &worker->analysis_digest, error)) {
        fixture_discard_workspace(fixture, error);
        return false;
    }
    if (worker->analysis_digest != previous_digest) {
        serial_run_cache_free(worker->serial_run_cache);
        worker->serial_run_cache = serial_run_cache_new(worker->scheduler);
    }
    return true;
}

static void execute_task(SearchWorker *worker, const SearchTask *task, SearchTaskResult *result) {
    const ScheduleRunner runner = scheduler_get_runner(worker->scheduler);
    const Permutation *expectation_permutation =
        find_listed_permutation(worker->spec, task->permutation);
    const Fixture *fixture = scheduler_get_fixture(worker->scheduler);
    Trace *trace = default_scheduler_run_task(&runner, task, worker->level, expectation_permutation,
                                              &result->error);
    if (!trace)
        return;
    ReductionConfig config;
    if (!worker->options->is_exhaustive && !task->permutation && !task->is_sampled && !task->node &&
        !task->planned_run && task->preemption_bound == NO_PREEMPTION_BOUND &&
        !trace->timeout_description && reduction_config_init(fixture, worker->level, &config))
        result->reduction_config = g_memdup2(&config, sizeof config);
    if (add_observation(worker, result, trace, expectation_permutation))
        repeat_schedule(worker, result);
}

static guint count_registered_statements(const SearchWorker *worker, const Spec *spec) {
    return spec->has_application ? statement_registry_get_size(
                                       fixture_get_options(scheduler_get_fixture(worker->scheduler))
                                           ->statement_registry,
                                       spec)
                                 : 0;
}

/* Loads the spec of `level` and warms up its applications. Returns true if the task can run;
 * otherwise `result` holds the reason. */
[[nodiscard]] static bool prepare_worker(SearchWorker *worker, const LevelFindings *level,
                                         SearchTaskResult *result) {
    if (!ensure_spec_loaded(worker, level, &result->error) ||
        (result->is_skipped = get_spec_properties(worker)->is_skipped))
        return false;
    result->dump = fixture_get_dump(scheduler_get_fixture(worker->scheduler));
    result->is_deterministic =
        !get_spec_properties(worker)->uses_real_clock &&
        !bitset_contains(get_spec_properties(worker)->sql_properties |
                             get_spec_properties(worker)->setup_sql_properties,
                         SQL_PROPERTY_UNSEEDED_RANDOM);
    Trace *timeout_trace;
    if (!scheduler_warm_up_applications(worker->scheduler, level->level, &timeout_trace,
                                        &result->error))
        return false;
    if (timeout_trace)
        add_observation(worker, result, timeout_trace, nullptr);
    return !timeout_trace && refresh_analysis(worker, &result->error);
}

static void run_prepared_task(SearchWorker *worker, const LevelFindings *level,
                              const SearchTask *task, SearchTaskResult *result) {
    const guint initial_statement_count = count_registered_statements(worker, level->spec);
    result->analysis_digest = worker->analysis_digest;
    execute_task(worker, task, result);
    if (count_registered_statements(worker, level->spec) == initial_statement_count)
        return;
    /* The incomplete analysis of the application may itself have caused the error. */
    result->is_outdated = result->error
                              ? !error_has_code(result->error, ERROR_INTERRUPTED) &&
                                    !error_has_code(result->error, ERROR_INPUT)
                              : fixture_get_spec(scheduler_get_fixture(worker->scheduler)) &&
                                    refresh_analysis(worker, &result->error) &&
                                    worker->analysis_digest != result->analysis_digest;
}

SearchTaskResult *search_worker_run_task(SearchWorker *worker, const LevelFindings *level,
                                         const SearchTask *task) {
    SearchTaskResult *result = g_new0(SearchTaskResult, 1);
    result->observations = g_array_new(FALSE, FALSE, sizeof(ScheduleObservation));
    if (prepare_worker(worker, level, result))
        run_prepared_task(worker, level, task, result);
    result->extended_relations =
        fixture_steal_extended_relations(scheduler_get_fixture(worker->scheduler));
    return result;
}

/* Adds the locks from a detailed replay to `checked_trace`. The trace keeps its own
 * values, which its comparison quotes. */
static void refine_checked_trace(SearchWorker *worker, const LevelFindings *level,
                                 CheckedTrace *checked_trace) {
    Trace *trace = checked_trace->trace;
    bool was_blocked = false;
    EACH (const StepExecution, execution, trace->executions)
        was_blocked |= execution->was_blocked;
    if (trace->is_detailed || trace->timeout_description ||
        !(was_blocked || worker->options->should_examine_examples) ||
        !ensure_spec_loaded(worker, level, nullptr))
        return;
    if (worker->options->should_examine_examples && !checked_trace->comparison &&
        !serial_run_cache_check_trace(worker->serial_run_cache, checked_trace, true, nullptr))
        return;
    g_autoptr(Trace) detailed_trace = replay_schedule(worker, checked_trace, true, nullptr);
    if (!detailed_trace || detailed_trace->events->len != trace->events->len)
        return;
    for (guint i = 0; i < trace->events->len; i++)
        g_array_index(trace->events, TraceEvent, i).locks =
            g_steal_pointer(&g_array_index(detailed_trace->events, TraceEvent, i).locks);
    OutcomeDigest original_outcome, replayed_outcome;
    if (compute_outcome(worker, trace, &original_outcome) ==
        compute_outcome(worker, detailed_trace, &replayed_outcome)) {
        g_ptr_array_unref(trace->table_changes);
        trace->table_changes = g_ptr_array_ref(detailed_trace->table_changes);
    }
    trace->is_detailed = true;
}

void search_worker_refine_findings(SearchWorker *worker, LevelFindings *level) {
    EACH (const Violation, violation, level->violations)
        if (violation->counterexample && violation_index < MAX_REFINED_VIOLATION_COUNT)
            refine_checked_trace(worker, level, violation->counterexample);
    if (worker->options->should_examine_examples && level->example)
        refine_checked_trace(worker, level, level->example);
}
