/* Dynamic partial-order reduction with a dependency relation that is learned from runs.
 *
 * The search runs one schedule of each equivalence class, and further linearizations until every
 * class is validated. Where two runs of one class differ, bisection finds a pair of operations
 * that becomes dependent. It needs no server: the caller runs the plans, in rounds, and adds their
 * traces in the order in which they were planned. The plans depend only on those traces. Not
 * thread-safe. */
#pragma once

#include "dpor/reduction_config.h"
#include "trace/trace.h"

typedef struct ReducedSearch ReducedSearch;
typedef struct PlannedRun PlannedRun;

/* Copies `config`. The first run is the caller's own choice, and has no PlannedRun. */
ReducedSearch *reduced_search_new(const ReductionConfig *config);
void reduced_search_free(ReducedSearch *search);

/* Returns the next round: at most `max_count` PlannedRuns, and none once the search is complete.
 * Call when all runs of the previous round have been added. The caller unrefs the array, which owns
 * its entries and must not outlive `search`. */
GPtrArray *reduced_search_plan_round(ReducedSearch *search, guint max_count);

/* Returns the borrowed array of PlannedAction that the run is to follow. */
const GArray *planned_run_get_actions(const PlannedRun *planned);

typedef struct {
    const Trace *trace;
    bool is_anomalous;
    /* Equal for runs that could be the same example in a report. The search also runs the simplest
     * schedule that it knows of each kind. */
    uint64_t outcome_kind;
} FinishedRun;

/* `planned` is nullptr for the first run. Fails with ERROR_INCOMPLETE if the search cannot go on.
 */
[[nodiscard]] bool reduced_search_add_run(ReducedSearch *search, const PlannedRun *planned,
                                          const FinishedRun *finished, GError **error);

/* Returns a rough count of the runs that are known to be left. */
guint reduced_search_estimate_remaining(const ReducedSearch *search);

/* Returns true if some schedule was left out as equivalent to another. */
bool reduced_search_has_equivalents(const ReducedSearch *search);

/* Leaves a part of the remaining classes to the other `shard_count` - 1 shards. */
void reduced_search_keep_shard(ReducedSearch *search, guint shard_index, guint shard_count);

/* Returns true if some class has been left to another shard. */
bool reduced_search_is_partial(const ReducedSearch *search);
