/* Checks traces for serializability by running serial orders, and caches the serial runs and the
 * comparisons. Each worker thread has its own cache; a cache is not thread-safe. */
#pragma once

#include "scheduler/scheduler.h"
#include "serializability/checked_trace.h"

typedef struct SerialRunCache SerialRunCache;

/* Returns a cache that is valid for one spec at one isolation level. Borrows `scheduler`. */
SerialRunCache *serial_run_cache_new(Scheduler *scheduler);
void serial_run_cache_free(SerialRunCache *cache);

/* Sets the `comparison`, `anomaly` and `anomaly_cause` fields of `checked_trace`. A trace without
 * overlapping transactions gets a comparison only if `keeps_matching_order` is true; that
 * comparison holds the matching order. Returns false and sets `error` if a serial run fails. */
[[nodiscard]] bool serial_run_cache_check_trace(SerialRunCache *cache, CheckedTrace *checked_trace,
                                                bool keeps_matching_order, GError **error);
