/* The prefixes that lead from the known classes to new ones: each race reversed, and each choice
 * made differently. They are handed out with the fewest pauses and preemptions first. */
#pragma once

#include "dpor/class_store.h"

typedef struct BacktrackQueue BacktrackQueue;

/* Borrows `store`. No run in it may be stale during any later call. */
BacktrackQueue *backtrack_queue_new(const ClassStore *store);
void backtrack_queue_free(BacktrackQueue *queue);

/* Call each time that `run` has been classified. Removes the points that were previously queued for
 * `run`. */
void backtrack_queue_add_run(BacktrackQueue *queue, StoredRun *run);

typedef struct {
    StoredRun *run;
    GArray *sequence; /* the transitions of `run` that the plan starts with */
    GArray *plan;     /* PlannedAction */
} BacktrackPoint;

/* Takes the next prefix that no known class starts with, if it costs at most `max_cost`. Returns
 * false if there is none. The caller unrefs the arrays of `*point`. */
bool backtrack_queue_pop(BacktrackQueue *queue, ScheduleCost max_cost, BacktrackPoint *point);

/* From now on, drops the prefixes that lead only to schedules of other shards. A schedule belongs
 * to a shard by the sessions of its first commits. */
void backtrack_queue_keep_shard(BacktrackQueue *queue, guint shard_index, guint shard_count);

/* Returns true if a prefix has been left to another shard. */
bool backtrack_queue_has_dropped_prefix(const BacktrackQueue *queue);

/* Returns an upper bound on the prefixes that are left. */
guint backtrack_queue_get_length(const BacktrackQueue *queue);
