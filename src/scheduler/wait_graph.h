/* Queries the server for the backends' waits and locks, and describes them without the identifiers
 * that differ between runs. Private to src/scheduler. This module has no state. */
#pragma once

#include "scheduler/backend.h"

/* Fills `statuses` with one entry for each backend. An entry outside `queried` shows no wait.
 * Aborts with RUN_RESTART if a server stall forced the pool to resume its backends. */
[[nodiscard]] bool wait_graph_query_edges(BackendPool *pool, TimerController *timers,
                                          BitSet queried, WaitStatus *statuses);

/* Repeats wait_graph_query_edges() until two consecutive results match. On a live server, a backend
 * can change its state while the query examines the backends one by one. */
[[nodiscard]] bool wait_graph_query_until_stable(BackendPool *pool, TimerController *timers,
                                                 BitSet queried, WaitStatus *statuses);

bool wait_status_is_blocked(const WaitStatus *status);

/* Attaches the current locks to the latest event, if the trace is detailed. */
[[nodiscard]] bool wait_graph_record_locks(const BackendPool *pool);

/* Returns the detail of `failure`, a deadlock or serialization failure, with session names and
 * generic terms in place of process, transaction and object ids. The caller frees the string. */
char *wait_graph_normalize_error_detail(const BackendPool *pool, const StatementResult *failure);
