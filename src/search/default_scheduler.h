/* Runs one SearchTask: replays its prefix, and then schedules the same session for as long as that
 * session is enabled. */
#pragma once

#include "search/exploration_tree.h"
#include "trace/run_plan.h"

/* Returns the trace of `task`, which the caller unrefs, or nullptr with `error` set.
 * `expectation_permutation` is the permutation whose expectations apply, or nullptr. */
[[nodiscard]] Trace *default_scheduler_run_task(const ScheduleRunner *runner,
                                                const SearchTask *task, IsolationLevel level,
                                                const Permutation *expectation_permutation,
                                                GError **error);
