#include "search/level_search.h"

#include "checker/verdict_policy.h"

#include <math.h>

/* The tasks of a round are selected together, so that the result does not depend on the number of
 * workers. An application's schedules are slow, so its rounds are short and contain only the tasks
 * with the highest priority. */
constexpr int ROUND_SIZE = 256;
constexpr int APPLICATION_ROUND_SIZE = 8;

/* The runs of one round of a reduced search cannot learn from each other, so its rounds start short
 * and grow with the schedule count. */
constexpr int MIN_REDUCED_ROUND_SIZE = 2;
constexpr int SCHEDULES_PER_REDUCED_ROUND_SLOT = 24;

/* Every shard runs the same start of a search, until the frontier has this many branches per shard,
 * or a reduced search has run as many schedules. */
constexpr int BRANCHES_PER_SHARD = 32;

/* After its first violation, a level runs this many more schedules, to find a simpler
 * counterexample and other violations. */
constexpr int SCHEDULES_AFTER_FAILURE = 250;
constexpr int APPLICATION_SCHEDULES_AFTER_FAILURE = 25;
constexpr int MAX_SEARCH_RESTART_COUNT = 100;

static bool uses_listed_permutations(const Spec *spec, const ExploreOptions *options) {
    return spec->schedule || (spec->permutations->len && !options->ignores_permutations);
}

double level_search_compute_size_bound(const Spec *spec, const ExploreOptions *options) {
    if (uses_listed_permutations(spec, options))
        return spec->schedule ? 1 : spec->permutations->len;
    if (spec->has_application)
        return INFINITY;
    double bound = 1, step_count = 0;
    EACH (const Session, session, spec->sessions)
        for (guint step = 1; step <= session->def->steps->len; step++)
            bound = bound * ++step_count / step;
    return round(bound);
}

static bool has_retries_faults_or_picks(const Spec *spec) {
    EACH (const SessionDef, session_def, spec->session_defs)
        if (session_def->max_retry_count || session_def->can_drop || session_def->picks->len)
            return true;
    return false;
}

static Frontier *get_active_frontier(const LevelSearch *search) {
    return search->is_bounding_round ? search->iterative_bounding.frontier : search->frontier;
}

static bool is_round_full(const LevelSearch *search) {
    const GPtrArray *tasks = search->tasks;
    if (!search->findings->spec->has_application)
        return tasks->len == ROUND_SIZE;
    return tasks->len == APPLICATION_ROUND_SIZE ||
           (tasks->len && !search->remaining_sample_count &&
            !frontier_has_equal_priority_task(get_active_frontier(search), tasks->pdata[0]));
}

static SearchTask *take_next_task(LevelSearch *search) {
    if (!search->remaining_sample_count)
        return frontier_pop_task(get_active_frontier(search));
    SearchTask *task = search_task_new_root(nullptr);
    task->is_sampled = true;
    task->seed[0] = search->options->seed;
    task->seed[1] = (guint32)(search->options->sample_count - search->remaining_sample_count--);
    return task;
}

static bool is_systematic_search(const LevelSearch *search) {
    return !search->is_sampled &&
           !uses_listed_permutations(search->findings->spec, search->options);
}

/* Returns the number of schedules that are estimated to be left. */
static int64_t count_pending_schedules(const LevelSearch *search) {
    return search->reduced_search ? MAX(reduced_search_estimate_remaining(search->reduced_search),
                                        search->has_unplanned_runs)
                                  : frontier_get_task_count(search->frontier);
}

/* Returns true if the pending schedules will exceed the schedule limit or the deadline. */
static bool will_exceed_budget(const LevelSearch *search) {
    const ExploreOptions *options = search->options;
    const int64_t pending_count = count_pending_schedules(search),
                  schedule_count = search->findings->schedule_count, now = g_get_monotonic_time();
    return pending_count * options->repeat_count > options->max_schedule_count - schedule_count ||
           (options->deadline && schedule_count &&
            now + pending_count * ((now - search->start_time_us) / schedule_count) >
                options->deadline);
}

/* Reduces the search to this shard's part once it is large enough. All `sometimes` expectations
 * must be satisfied first, because no single shard can conclude that no schedule satisfies one. */
static void shard_frontier_if_ready(LevelSearch *search) {
    const ExploreOptions *options = search->options;
    const int64_t min_count = (int64_t)BRANCHES_PER_SHARD * options->shard_count;
    if (!search->can_shard || search->is_sharded || search->findings->racy_count ||
        !accumulator_has_met_existentials(search->verdict_accumulator))
        return;
    if (search->reduced_search && search->findings->schedule_count >= min_count) {
        reduced_search_keep_shard(search->reduced_search, options->shard_index,
                                  options->shard_count);
    } else if (frontier_get_task_count(search->frontier) >= min_count) {
        frontier_retain_shard(search->frontier, options->shard_index, options->shard_count);
        search->is_sharded = true;
    }
}

/* Plans a round even if no schedule is left to run it, to learn whether the search is complete. */
static void add_planned_tasks(LevelSearch *search, int64_t remaining_schedule_count) {
    const int64_t round_size =
        search->findings->spec->has_application
            ? 1
            : MIN(MIN_REDUCED_ROUND_SIZE +
                      search->findings->schedule_count / SCHEDULES_PER_REDUCED_ROUND_SLOT,
                  ROUND_SIZE);
    search->planned_runs = reduced_search_plan_round(search->reduced_search, (guint)round_size);
    search->is_sharded = reduced_search_is_partial(search->reduced_search);
    search->has_unplanned_runs = search->planned_runs->len > 0;
    search->findings->is_reduced = reduced_search_has_equivalents(search->reduced_search);
    EACH (const PlannedRun, planned_run, search->planned_runs) {
        if (search->tasks->len >= remaining_schedule_count)
            break;
        SearchTask *task = search_task_new_root(nullptr);
        task->planned_run = planned_run;
        g_ptr_array_add(search->tasks, task);
    }
}

static void start_round(LevelSearch *search) {
    const int64_t remaining_schedule_count =
        search->options->max_schedule_count - search->findings->schedule_count;

    g_ptr_array_set_size(search->tasks, 0);
    g_clear_pointer(&search->planned_runs, g_ptr_array_unref);
    shard_frontier_if_ready(search);
    search->is_bounding_round = !search->is_stopped && search->reduced_search &&
                                (search->is_bounding_round || will_exceed_budget(search));
    if (search->is_bounding_round)
        iterative_bounding_advance_bound(&search->iterative_bounding);
    if (!search->is_stopped && search->reduced_search && !search->is_bounding_round)
        add_planned_tasks(search, remaining_schedule_count);
    else
        for (SearchTask *task; !search->is_stopped &&
                               search->tasks->len < remaining_schedule_count &&
                               !is_round_full(search) && (task = take_next_task(search));)
            g_ptr_array_add(search->tasks, task);
    g_ptr_array_set_size(search->results, (int)search->tasks->len);
    search->claimed_count = search->returned_count = search->merged_count = 0;
    search->task_limit = search->tasks->len;
}

static SearchTask *create_bounded_root_task(int preemption_bound) {
    SearchTask *root = search_task_new_root(nullptr);
    root->preemption_bound = preemption_bound;
    return root;
}

static void level_search_init(LevelSearch *search, LevelFindings *findings,
                              const ExploreOptions *options) {
    const Spec *spec = findings->spec;
    *search =
        (LevelSearch){.findings = findings,
                      .options = options,
                      .verdict_accumulator = accumulator_new(findings),
                      .frontier = frontier_new(),
                      .tasks = g_ptr_array_new_with_free_func((GDestroyNotify)search_task_free),
                      .results = g_ptr_array_new(),
                      .expansion = {.tasks = g_ptr_array_new()},
                      .min_dropped_preemption_count = NO_PREEMPTION_BOUND,
                      .start_time_us = g_get_monotonic_time()};
    if (spec->schedule)
        frontier_push_task(search->frontier, search_task_new_root(spec->schedule));
    else if (uses_listed_permutations(spec, options))
        EACH (const Permutation, permutation, spec->permutations)
            frontier_push_task(search->frontier, search_task_new_root(permutation));
    else if (options->sample_count &&
             (level_search_compute_size_bound(spec, options) > (double)options->sample_count ||
              has_retries_faults_or_picks(spec)))
        search->remaining_sample_count = options->sample_count;
    else
        frontier_push_task(search->frontier, create_bounded_root_task(options->preemption_bound));
    iterative_bounding_init(&search->iterative_bounding);
    search->can_shard = options->shard_count > 1;
    findings->completed_preemption_bound = -1;
    search->is_sampled = search->remaining_sample_count > 0;
    findings->uses_whole_steps = options->uses_whole_steps;
    start_round(search);
}

LevelSearch *level_search_new(LevelFindings *findings, const ExploreOptions *options) {
    LevelSearch *search = g_new(LevelSearch, 1);
    level_search_init(search, findings, options);
    return search;
}

static void level_search_clear(LevelSearch *search) {
    accumulator_free(search->verdict_accumulator);
    frontier_free(search->frontier);
    iterative_bounding_clear(&search->iterative_bounding);
    g_ptr_array_unref(search->tasks);
    g_ptr_array_unref(search->results);
    g_clear_pointer(&search->planned_runs, g_ptr_array_unref);
    g_clear_pointer(&search->reduced_search, reduced_search_free);
    g_ptr_array_unref(search->expansion.tasks);
}

void level_search_free(LevelSearch *search) {
    level_search_clear(search);
    g_free(search);
}

/* Discards the findings and restarts `search`, because its schedules were reduced with an outdated
 * analysis. */
static void restart_search(LevelSearch *search) {
    const LevelSearch previous = *search;
    level_search_clear(search);
    GPtrArray *observed_relations = previous.extended_relations
                                        ? previous.extended_relations
                                        : g_steal_pointer(&previous.findings->observed_relations);
    level_findings_reset(previous.findings);
    previous.findings->observed_relations = observed_relations;
    level_search_init(search, previous.findings, previous.options);
    search->restart_count = previous.restart_count + 1;
    search->start_time_us = previous.start_time_us;
}

bool level_search_has_task(const LevelSearch *search) {
    return search->claimed_count < search->task_limit;
}

const SearchTask *level_search_claim_task(LevelSearch *search, guint *task_index) {
    *task_index = search->claimed_count++;
    return search->tasks->pdata[*task_index];
}

static void stop_search(LevelSearch *search) {
    search->is_stopped = true;
    search->task_limit = search->merged_count;
    for (guint i = search->merged_count; i < search->tasks->len; i++)
        search->min_dropped_preemption_count =
            MIN(search->min_dropped_preemption_count,
                ((const SearchTask *)search->tasks->pdata[i])->preemption_count);
}

static void stop_search_with_reason(LevelSearch *search, const char *reason) {
    abort_reason_set_incomplete(&search->findings->abort_reason, "%s", reason);
    stop_search(search);
}

static void add_branches(LevelSearch *search, const SearchTask *task, const Trace *trace) {
    ExpansionResult bounding_result = {.tasks = search->expansion.tasks};
    exploration_tree_add_trace(task, trace,
                               search->is_bounding_round ? &bounding_result : &search->expansion);
    EACH (SearchTask, branch, search->expansion.tasks)
        frontier_push_task(get_active_frontier(search), branch);
    g_ptr_array_set_size(search->expansion.tasks, 0);
}

/* Passes a checked run on to the search that decides what runs next. */
static void extend_search(LevelSearch *search, const SearchTask *task,
                          const CheckedTrace *checked_trace, uint64_t outcome_kind) {
    const Trace *trace = checked_trace->trace;
    if (!search->reduced_search || search->is_bounding_round) {
        add_branches(search, task, trace);
        return;
    }
    const FinishedRun finished = {trace, checked_trace->anomaly != ANOMALY_NONE, outcome_kind};
    g_autoptr(GError) error = nullptr;
    if (!reduced_search_add_run(search->reduced_search, task->planned_run, &finished, &error))
        stop_search_with_reason(search, error->message);
}

/* Returns true if `search` has run enough schedules after its first violation. The limit does not
 * apply to listed permutations, samples or --exhaustive, which specify exactly what to run. */
static bool is_post_failure_limit_reached(const LevelSearch *search) {
    return search->task_count_since_failure > (search->findings->spec->has_application
                                                   ? APPLICATION_SCHEDULES_AFTER_FAILURE
                                                   : SCHEDULES_AFTER_FAILURE) &&
           !search->options->is_exhaustive && is_systematic_search(search);
}

static void merge_task_result(LevelSearch *search, const SearchTask *task,
                              const SearchTaskResult *result) {
    LevelFindings *findings = search->findings;
    if (result->extended_relations && search->restart_count < MAX_SEARCH_RESTART_COUNT) {
        search->extended_relations = g_ptr_array_ref(result->extended_relations);
        search->is_outdated = true;
        stop_search(search);
        return;
    }
    if (result->is_outdated || (search->analysis_digest && result->analysis_digest &&
                                result->analysis_digest != search->analysis_digest)) {
        search->is_outdated = search->restart_count < MAX_SEARCH_RESTART_COUNT;
        stop_search_with_reason(search, "the application keeps sending new kinds of statement");
        return;
    }
    search->analysis_digest = result->analysis_digest;
    if (result->dump && !findings->initial_state_dump)
        findings->initial_state_dump = g_ref_string_acquire(result->dump);
    if (result->error || result->is_skipped) {
        if (result->error)
            abort_reason_set_from_error(&findings->abort_reason, result->error);
        search->is_skipped = result->is_skipped;
        stop_search(search);
        return;
    }
    search->can_shard &= result->is_deterministic;
    if (result->reduction_config) {
        search->reduced_search = reduced_search_new(result->reduction_config);
        search->has_unplanned_runs = true;
        memcpy(search->symmetric_sessions, result->reduction_config->symmetric_sessions,
               sizeof search->symmetric_sessions);
    }
    EACH_ITEM (const ScheduleObservation, observation, result->observations) {
        const uint64_t outcome_kind = accumulator_add_trace(
            search->verdict_accumulator, observation->checked_trace, &observation->outcome,
            search->reduced_search ? search->symmetric_sessions : nullptr);
        if (observation->checked_trace->trace->timeout_description)
            stop_search_with_reason(search, "the search stopped at a step that did not end");
        else if (observation_index == 0)
            extend_search(search, task, observation->checked_trace, outcome_kind);
        search->schedule_estimate_sum += search->expansion.estimated_schedule_count;
    }
    const bool has_pending_tasks = search->merged_count < search->tasks->len ||
                                   count_pending_schedules(search) ||
                                   search->remaining_sample_count;
    if (search->options->fail_fast && findings->violations->len && has_pending_tasks)
        stop_search_with_reason(search, "the search stopped at its first failure");
    search->task_count_since_failure += findings->violations->len > 0;
    if (is_post_failure_limit_reached(search) && has_pending_tasks)
        stop_search_with_reason(search, "the search ended soon after the level had failed");
    if (explore_is_past_deadline(search->options) && has_pending_tasks && !search->is_stopped) {
        search->has_timed_out = true;
        stop_search(search);
    }
}

/* Returns the preemption bound up to which `search` is complete, or -1. Without reduction, every
 * descendant of a task has at least the preemption count of that task. */
static int get_completed_preemption_bound(const LevelSearch *search) {
    if (search->reduced_search)
        return search->iterative_bounding.completed_bound;
    return search->is_sharded ? -1
                              : MIN(frontier_get_min_preemptions(search->frontier),
                                    search->min_dropped_preemption_count) -
                                    1;
}

static void record_limit_reason(const LevelSearch *search) {
    LevelFindings *findings = search->findings;
    const int64_t limit = search->options->max_schedule_count;
    g_autoptr(GString) message = g_string_new(TIME_LIMIT_REACHED);
    if (!search->has_timed_out)
        g_string_printf(message, "the search reached its limit of %" PRId64 " schedule%s", limit,
                        get_plural_suffix(limit));
    findings->completed_preemption_bound =
        is_systematic_search(search) ? get_completed_preemption_bound(search) : -1;
    if (findings->completed_preemption_bound >= 0)
        g_string_append_printf(message, ", and is complete up to %d switch%s",
                               findings->completed_preemption_bound,
                               findings->completed_preemption_bound == 1 ? "" : "es");
    else if (is_systematic_search(search))
        g_string_append(message, ", and is not complete even for 0 switches");
    abort_reason_set_incomplete(&findings->abort_reason,
                                "%s; raise %s, or ask for less with %s--max-switches 1 or --sample",
                                message->str, search->has_timed_out ? "that" : "--max-schedules",
                                findings->uses_whole_steps ? "" : "--whole-steps, ");
}

static SearchCoverage compute_coverage(const LevelSearch *search) {
    LevelFindings *findings = search->findings;
    const ExploreOptions *options = search->options;
    if (findings->abort_reason.message)
        return SEARCH_COVERAGE_ABORTED;
    if (search->expansion.has_reached_bound) {
        findings->completed_preemption_bound = options->preemption_bound;
        level_findings_add_note(findings,
                                "--max-switches %d: schedules with more switches were not run",
                                options->preemption_bound);
    }
    if (search->is_sharded)
        level_findings_add_note(
            findings, "--shard %u/%u: the rest of this search is left to the other shards",
            options->shard_index + 1, options->shard_count);
    if (search->is_sampled || search->expansion.has_reached_bound || search->is_sharded)
        return search->is_sampled ? SEARCH_COVERAGE_SAMPLE : SEARCH_COVERAGE_PARTIAL;
    return findings->spec->schedule ? SEARCH_COVERAGE_ONE_SCHEDULE : SEARCH_COVERAGE_ALL;
}

static void finish_search(LevelSearch *search) {
    LevelFindings *findings = search->findings;
    search->is_finished = true;
    findings->elapsed_seconds =
        (double)(g_get_monotonic_time() - search->start_time_us) / G_USEC_PER_SEC;
    findings->verdict =
        policy_compute_verdict(findings->violations, &findings->abort_reason, search->is_skipped);
    if (findings->verdict == VERDICT_ERROR || findings->verdict == VERDICT_SKIPPED)
        return;
    if (search->has_timed_out ||
        (!search->is_stopped &&
         (search->has_unplanned_runs || frontier_get_task_count(search->frontier) ||
          search->remaining_sample_count)))
        record_limit_reason(search);
    accumulator_finalize_findings(search->verdict_accumulator, compute_coverage(search));
}

void level_search_submit_result(LevelSearch *search, guint task_index, SearchTaskResult *result) {
    search->results->pdata[task_index] = result;
    search->returned_count++;
    /* The search stops at an error or a timeout, so later tasks must not be dispatched. */
    if (result->error ||
        (result->observations->len && g_array_index(result->observations, ScheduleObservation, 0)
                                          .checked_trace->trace->timeout_description))
        search->task_limit = MIN(search->task_limit, task_index + 1);
    while (search->merged_count < search->task_limit &&
           search->results->pdata[search->merged_count]) {
        const guint index = search->merged_count++;
        SearchTaskResult *next_result = g_steal_pointer(&search->results->pdata[index]);
        merge_task_result(search, search->tasks->pdata[index], next_result);
        search_task_result_free(next_result);
    }
    if (search->returned_count < search->claimed_count || level_search_has_task(search))
        return;
    for (guint i = 0; i < search->results->len; i++)
        if (search->results->pdata[i])
            search_task_result_free(g_steal_pointer(&search->results->pdata[i]));
    (search->is_outdated ? restart_search : start_round)(search);
    if (!search->tasks->len)
        finish_search(search);
}

double level_search_estimate_schedule_count(const LevelSearch *search) {
    const double schedule_count = (double)search->findings->schedule_count;
    const double known_schedule_count = schedule_count + (double)count_pending_schedules(search) +
                                        search->tasks->len - search->merged_count +
                                        (double)search->remaining_sample_count;
    return MAX(known_schedule_count,
               schedule_count > 0 ? search->schedule_estimate_sum / schedule_count : 0);
}
