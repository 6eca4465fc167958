/* Provides read-only views of Findings that several report formats share. The views point into the
 * Findings, which must outlive them. */
#pragma once

#include "checker/findings.h"

/* One test case of a CI report: a spec at an isolation level, a load test, or a file that failed to
 * load. */
typedef struct {
    char *suite_name; /* The label of the spec. */
    char *name;
    const char *path;
    Verdict verdict;
    const char *message;         /* The error or abort reason; may be nullptr. */
    const GPtrArray *violations; /* nullptr if the case has no findings. */
    int64_t schedule_count;
    double elapsed_seconds;
    const SpecFindings *spec_findings;
    const LevelFindings *level_findings;
    const LoadFindings *load_findings;
    ErrorLocation location; /* The source location of `message`, if known. */
    const char *details;    /* Preformatted details, for a case that has no findings. */
} ReportCase;

/* Returns the ReportCases of `findings`. The caller unrefs the array. */
GPtrArray *report_collect_cases(const Findings *findings);
/* Formats the first violation or the message of `report_case` on one line. Returns "" for a passing
 * case. The caller frees the string. */
char *report_case_format_headline(const ReportCase *report_case);

/* Returns the set of isolation levels at which any spec in `findings` ran. */
BitSet report_get_isolation_levels(const Findings *findings);
/* Returns the findings of `spec` at `level`, or nullptr if `spec` did not run at `level`. */
const LevelFindings *report_find_level_findings(const SpecFindings *spec, IsolationLevel level);
/* Returns the label of `spec`, or its path if the file failed to load. The caller frees the
 * string. */
char *report_format_spec_label(const SpecFindings *spec);
/* Returns up to three distinct counterexamples of the violations of `level`. The caller unrefs the
 * array. */
GPtrArray *report_collect_counterexamples(const LevelFindings *level);
/* Returns the first counterexample of `level`, or else its example, which may be nullptr. */
const CheckedTrace *report_get_primary_trace(const LevelFindings *level);
