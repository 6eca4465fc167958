/* The pending tasks of one search. A frontier owns its tasks, and is not thread-safe.
 *
 * Tasks are dispatched in rounds whose contents depend only on earlier rounds, so a search that
 * stops early has run the same schedules with any number of workers. Tasks with few pauses and few
 * preemptions have priority, because most races need only one or two. When the priority queue is
 * full, the newest tasks are dispatched first, which bounds memory use. */
#pragma once

#include "search/exploration_tree.h"

typedef struct Frontier Frontier;

Frontier *frontier_new(void);
void frontier_free(Frontier *frontier);

/* Takes ownership of `task`. */
void frontier_push_task(Frontier *frontier, SearchTask *task);
/* Removes and returns the next task, which the caller frees. Returns nullptr if `frontier` is
 * empty. */
SearchTask *frontier_pop_task(Frontier *frontier);
/* Returns true if the next task has the same pause count and preemption count as `task`, or comes
 * from the unordered overflow stack. */
bool frontier_has_equal_priority_task(const Frontier *frontier, const SearchTask *task);
guint frontier_get_task_count(const Frontier *frontier);

/* Returns the minimum preemption count of all tasks, or NO_PREEMPTION_BOUND if `frontier` is
 * empty. */
int frontier_get_min_preemptions(const Frontier *frontier);

/* Keeps the tasks whose index modulo `shard_count` equals `shard_index`, and frees the others. */
void frontier_retain_shard(Frontier *frontier, guint shard_index, guint shard_count);
