/* Builds Traces for unit tests that need no server. */
#pragma once

#include "trace/run_plan.h"

/* Returns a trace with up to 4 sessions, named a, b, c and d. */
Trace *test_trace_new(IsolationLevel level, int session_count);

/* The description of a completed execution. */
typedef struct {
    int session;
    const char *name, *sql;
    const char *tag;  /* the command tag of the reply */
    const char *rows; /* the result rows, in the format of parse_test_rows(); may be nullptr */
    const char *read_table,
        *written_table; /* the names of the read and the written table; may be nullptr */
} ExecutionDescription;

/* Appends the execution that `description` describes to `trace`, and returns it. */
StepExecution *test_trace_add_execution(Trace *trace, ExecutionDescription description);

/* Appends a change of `table`. `removed` and `added` are in the format of parse_test_rows(). */
void test_trace_add_table_change(Trace *trace, const char *table, const char *removed,
                                 const char *added);

/* Parses `text`, in which commas separate values and semicolons separate rows. */
Rows *parse_test_rows(const char *text);
