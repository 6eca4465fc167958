/* Detects polling loops in an application's statements. The functions are pure. */
#pragma once

#include "trace/trace.h"

/* A sequence of statements that the latest executions repeat three times with equal replies and
 * without retaining a write. Timestamps and tokens in the SQL may differ between repetitions. */
typedef struct {
    guint statement_count; /* the cycle's length; 0 if there is no cycle */
    uint64_t digest;       /* invariant under rotation of the cycle */
    /* The scheduler may suspend the session here, because no transaction is open or the cycle never
     * ends its transaction. */
    bool is_suspendable;
} PollingCycle;

/* Returns the cycle at the end of `executions`, which are a step's statements except the
 * driver-internal ones. */
PollingCycle polling_cycle_detect(const GPtrArray *executions);

/* Returns a digest of the fingerprint and the reply of `execution`. */
uint64_t execution_compute_digest(const StepExecution *execution);
