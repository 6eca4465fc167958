/* Collects the result sets in which the observed run and a serial run are compared: statement
 * results, the `answer` of each request, and table changes. */
#pragma once

#include "trace/run_plan.h"

typedef enum : uint8_t {
    COMPARED_RUN_OBSERVED,
    COMPARED_RUN_SERIAL,
    COMPARED_RUN_VARIANT,
    COMPARED_RUN_COUNT
} ComparedRunKind;

typedef struct {
    /* If the variant's trace is nullptr, no value is treated as generated. */
    const Trace *traces[COMPARED_RUN_COUNT];
    const GArray *serial_executions; /* the SerialExecutions of the serial order */
} ComparedRuns;

typedef enum : uint8_t { RESULT_SET_STATEMENT, RESULT_SET_ANSWER, RESULT_SET_TABLE } ResultSetKind;

/* The rows of one statement result, one `answer`, or one table's additions or removals, in each
 * compared run. */
typedef struct {
    ResultSetKind kind;
    const char *name; /* the name of the step, the session or the table */
    int session;
    const StepExecution *executions[COMPARED_RUN_COUNT];
    const TableChange *changes[COMPARED_RUN_COUNT];
    uint64_t status_digests[COMPARED_RUN_COUNT]; /* hashes of the command tag and the SQLSTATE */
    Rows *rows[COMPARED_RUN_COUNT];              /* An entry may be nullptr. */
} ComparedResultSet;

/* Returns a GArray of ComparedResultSet, which holds references to the rows. The result sets of one
 * execution or one table are adjacent. The caller unrefs the array. */
GArray *result_sets_collect(const ComparedRuns *runs);
