/* The work of one search thread: runs tasks on its own scheduler, checks their traces, and refines
 * counterexamples. Only the owning thread may use a SearchWorker. */
#pragma once

#include "search/default_scheduler.h"
#include "search/explore_options.h"
#include "serializability/outcome_digest.h"
#include "serializability/serial_run_cache.h"

typedef struct {
    CheckedTrace *checked_trace;
    OutcomeDigest outcome;
} ScheduleObservation;

/* The result of one SearchTask. */
typedef struct {
    /* ScheduleObservation: the task's first run, followed by any repetitions of its schedule. */
    GArray *observations;
    /* Set for the first task of a search that can be reduced; otherwise nullptr. */
    ReductionConfig *reduction_config;
    bool is_skipped; /* The spec's `requires` condition is false. */
    /* According to the spec, another process would produce the same trace. */
    bool is_deterministic;
    uint64_t analysis_digest; /* the digest from fixture_update_analysis() */
    bool is_outdated;         /* An application sent a new statement, which changes the analysis. */
    char *dump;               /* See fixture_get_dump(). */
    /* See fixture_steal_extended_relations(). If it is not nullptr, the search must restart. */
    GPtrArray *extended_relations;
    GError *error;
} SearchTaskResult;

void search_task_result_free(SearchTaskResult *result);

typedef struct {
    const ExploreOptions *options;
    int number;              /* starts at 1 */
    int64_t start_unix_time; /* in seconds */
    Scheduler *scheduler;
    const Spec *spec;
    IsolationLevel level;
    uint64_t analysis_digest;
    SerialRunCache *serial_run_cache;
} SearchWorker;

void search_worker_init(SearchWorker *worker, const ExploreOptions *options, int number,
                        StatementRegistry *statement_registry, int64_t start_unix_time);
void search_worker_clear(SearchWorker *worker);

/* Runs `task` for the spec and isolation level of `level`. Returns a result that the caller frees;
 * a failure is stored in its `error` field. */
SearchTaskResult *search_worker_run_task(SearchWorker *worker, const LevelFindings *level,
                                         const SearchTask *task);

/* Replays the counterexamples of `level` to record their locks, which the
 * search omits for speed. */
void search_worker_refine_findings(SearchWorker *worker, LevelFindings *level);
