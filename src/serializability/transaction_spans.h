/* Splits the executions of one session into transactions, determines which transactions are
 * compared, and groups those that depend on each other. */
#pragma once

#include "trace/run_plan.h"

/* The consecutive executions of one session that form one transaction. */
typedef struct {
    guint first_index, last_index;
    bool is_committed;
    bool has_failed; /* An execution failed or lost its connection. */
    bool has_writes; /* An execution may have written. */
    bool is_retried; /* A later attempt replaced the transaction. */
    bool is_grouped_with_next;
} TransactionSpan;

/* Returns a GArray of TransactionSpan, whose indexes refer to `executions`. The caller unrefs the
 * array. */
GArray *transaction_spans_build(const Trace *trace, const GPtrArray *executions);

/* Returns true if a serial order must include `transaction`: it committed, or it only read and
 * neither failed nor was retried. */
bool transaction_span_is_compared(const TransactionSpan *transaction);

/* Returns true if `execution` ran only BEGIN, START TRANSACTION, SET, PREPARE or ROLLBACK
 * statements. */
bool execution_is_control_only(const StepExecution *execution);

/* Returns true if no later attempt repeated the step of `execution`. A step that precedes the
 * `restart` point is not repeated. */
bool execution_is_final_attempt(const Trace *trace, const StepExecution *execution);
