/* The search of one spec at one isolation level. A search is not thread-safe: the worker pool calls
 * these functions with its mutex held. Results are merged in the order in which their tasks were
 * dispatched. */
#pragma once

#include "checker/verdict_accumulator.h"
#include "search/frontier.h"
#include "search/preemption_bounding.h"
#include "search/worker.h"

typedef struct {
    LevelFindings *findings;
    const ExploreOptions *options;
    VerdictAccumulator *verdict_accumulator;
    Frontier *frontier;
    /* Replaces `frontier` once the first run has shown that reduction is possible. */
    ReducedSearch *reduced_search;
    GPtrArray *planned_runs; /* the PlannedRuns of the current round; may be nullptr */
    BitSet symmetric_sessions[MAX_SESSION_COUNT]; /* as in ReductionConfig */
    bool has_unplanned_runs; /* The reduced search is not known to be complete. */
    IterativeBounding iterative_bounding;
    bool is_bounding_round; /* The current round runs tasks of `iterative_bounding`. */
    bool can_shard, is_sharded;
    int64_t remaining_sample_count;
    int64_t task_count_since_failure; /* the number of merged tasks, from the first violation on */
    bool is_sampled;
    GPtrArray *tasks; /* the SearchTasks of the current round */
    /* The SearchTaskResult of each task; nullptr before it is submitted and after it is merged. */
    GPtrArray *results;
    guint claimed_count, returned_count, merged_count;
    /* Tasks from this index on are discarded, because the search ends before them. */
    guint task_limit;
    uint64_t analysis_digest; /* the SearchTaskResult.analysis_digest of the merged results */
    bool is_outdated;         /* The analysis has changed, so the search must restart. */
    /* The LevelFindings.observed_relations for the restart; nullptr if they do not change. */
    GPtrArray *extended_relations;
    int restart_count;
    bool is_stopped;
    bool has_timed_out;
    /* The minimum preemption count of the tasks that were dispatched but discarded. */
    int min_dropped_preemption_count;
    bool is_skipped;
    bool is_finished;
    ExpansionResult expansion;
    double schedule_estimate_sum;
    int64_t start_time_us;
} LevelSearch;

LevelSearch *level_search_new(LevelFindings *findings, const ExploreOptions *options);
void level_search_free(LevelSearch *search);

/* Returns an upper bound on the number of interleavings of the whole steps of `spec`, or the number
 * of its permutations if those are run instead. */
double level_search_compute_size_bound(const Spec *spec, const ExploreOptions *options);

bool level_search_has_task(const LevelSearch *search);
/* Returns the next task, which `search` owns, and sets `*task_index`. Requires
 * level_search_has_task(). */
const SearchTask *level_search_claim_task(LevelSearch *search, guint *task_index);
/* Takes ownership of `result`, the result of the task at `task_index`. After the last result, sets
 * `search->is_finished` and the verdict. */
void level_search_submit_result(LevelSearch *search, guint task_index, SearchTaskResult *result);

double level_search_estimate_schedule_count(const LevelSearch *search);
