/* The options and the progress report of explore_specs(), which all modules of the search share.
 * The options are read-only while workers run. */
#pragma once

#include "checker/findings.h"
#include "pg/workspace.h"

typedef struct {
    guint search_count, completed_search_count;
    /* The findings of the oldest running search; may be NULL. */
    const LevelFindings *current_findings;
    double estimated_schedule_count; /* the estimated total for the oldest running search */
    double elapsed_seconds;          /* the running time of the oldest running search */
} ExploreProgress;

typedef struct {
    ServerTarget target;
    int worker_count;
    bool shares_applications;  /* If false, only the first worker runs specs that have commands. */
    bool should_dump_database; /* See fixture_get_dump(). */
    bool ignores_permutations; /* Explores even a spec that lists permutations. */
    bool is_exhaustive;        /* Disables reduction. */
    bool uses_whole_steps;     /* Disables pauses. */
    bool uses_fresh_setups;
    bool fail_fast;
    bool should_examine_examples; /* Also refines the example schedule of each level. */
    int repeat_count;
    int64_t max_schedule_count;
    int preemption_bound; /* INT32_MAX for no bound */
    int64_t deadline;     /* microseconds on the monotonic clock; 0 for no deadline */
    /* The zero-based shard of each large search to run. A `shard_count` of 0 disables sharding. */
    guint shard_index, shard_count;
    int64_t sample_count; /* 0 disables sampling. */
    guint32 seed;
    /* Called several times per second, with the worker pool's mutex held. May be NULL. */
    void (*on_progress)(const ExploreProgress *progress);
} ExploreOptions;

#define TIME_LIMIT_REACHED "the run reached its --time-limit"

static inline bool explore_is_past_deadline(const ExploreOptions *options) {
    return options->deadline && g_get_monotonic_time() >= options->deadline;
}
