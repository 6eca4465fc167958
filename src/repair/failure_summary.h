/* Summarizes the failures of a spec, as input for choosing repair candidates. */
#pragma once

#include "checker/findings.h"

typedef struct {
    BitSet levels; /* the isolation levels that were run */
    IsolationLevel highest_failing_level;
    bool has_incorrect_outcome; /* a failure is more than a deadlock or unique violation */
    bool has_deadlock;
    bool has_unique_violation;
    /* True if a session's transaction depended on a value that the session read in another
     * transaction. */
    bool needs_transaction;
    GPtrArray *written_tables; /* unqualified names of tables that counterexamples write */
    /* Keys such as "booking (seat)", for which a counterexample inserted two equal rows. */
    GPtrArray *duplicate_keys;
} FailureSummary;

/* Initializes `summary` from the counterexamples in `findings`. `summary` owns its arrays until
 * failure_summary_clear(). */
void failure_summary_init(FailureSummary *summary, const SpecFindings *findings);
void failure_summary_clear(FailureSummary *summary);

/* Appends `name` as an identifier, quoted unless it has only lowercase letters, digits and
 * underscores. */
void repair_append_identifier(GString *sql, const char *name);
