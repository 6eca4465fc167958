/* Compares an observed run with one serial run of its transactions.
 *
 * The serial run receives the generated values of the observed run where pgweave can reproduce
 * them. A variant of the serial run identifies the remaining ones: a token that differs between the
 * serial run and its variant is generated. */
#pragma once

#include "serializability/checked_trace.h"
#include "serializability/nondeterminism_mask.h"
#include "serializability/result_sets.h"

typedef struct {
    int mismatch_count;
    int definite_count; /* mismatches in a command tag, a SQLSTATE or a row count */
    bool has_table_mismatch;
    bool has_answer_mismatch;
    BitSet sessions;
} MismatchSummary;

/* Returns a summary of the mismatches between `runs`. Unless `details` is nullptr, also adds the
 * differences and the masked columns to `details`. */
MismatchSummary comparison_find_mismatches(const ComparedRuns *runs, NondeterminismSources sources,
                                           SerialComparison *details);
