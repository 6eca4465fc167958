/* A trace together with the result of its serial comparison and its anomaly classification.
 *
 * SerialComparison and CheckedTrace have atomic reference counts, so threads may share them once
 * they are filled in. The unref functions accept nullptr. */
#pragma once

#include "spec/spec.h"
#include "trace/trace.h"

/* One result that differs between the observed run and a serial run, as text for reports. */
typedef struct {
    char *subject;     /* a step's name, "table NAME" or "the answer of SESSION" */
    char *column_name; /* the first differing column of a step's result; may be nullptr */
    bool is_response;  /* The result is the response of an application. */
    char *observed_text;
    char *serial_text;
    /* One description for each differing row of a table with a primary key; may be nullptr. */
    GPtrArray *row_descriptions;
} ResultDifference;

/* The result of comparing an outcome with the serial orders of its transactions. */
typedef struct {
    bool is_anomalous;
    /* The number of serial orders exceeds the limit, or the setup is nondeterministic. */
    bool is_undecided;
    char *closest_order_text;         /* the serial order with the fewest mismatches, as text */
    Trace *serial_trace;              /* the trace of the closest order */
    GPtrArray *differences;           /* ResultDifference, relative to the closest order */
    bool has_serializable_tables;     /* Some serial order produces the same table contents. */
    bool has_only_result_differences; /* No table and no `answer` differs from the closest order. */
    /* The names of the columns whose generated values were not compared exactly. */
    GPtrArray *masked_columns;
    /* The sessions whose results are the only mismatch with some serial order. */
    BitSet mismatched_sessions;
} SerialComparison;

SerialComparison *serial_comparison_new(void);
SerialComparison *serial_comparison_ref(SerialComparison *comparison);
void serial_comparison_unref(SerialComparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SerialComparison, serial_comparison_unref)

/* The trace of one schedule and the results of checking it. */
typedef struct {
    const Spec *spec;
    Trace *trace;
    const Permutation *permutation;
    SerialComparison *comparison; /* nullptr if no comparison was needed */
    int pause_count; /* the number of pauses at which the schedule must preempt a step */
    AnomalyKind anomaly;
    /* The sessions that pass a value from one transaction to another. */
    BitSet multi_transaction_sessions;
    /* The sessions with a compared transaction that only read and did not commit. */
    BitSet rolled_back_sessions;
    char *anomaly_cause; /* a sentence that explains `anomaly`; may be nullptr */
} CheckedTrace;

/* Takes ownership of `trace`. Borrows `spec` and `permutation`. */
CheckedTrace *checked_trace_new(const Spec *spec, Trace *trace, const Permutation *permutation);
CheckedTrace *checked_trace_ref(CheckedTrace *checked_trace);
void checked_trace_unref(CheckedTrace *checked_trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckedTrace, checked_trace_unref)
