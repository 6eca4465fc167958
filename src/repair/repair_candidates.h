/* Generates candidate repairs for a failing spec. A candidate is an edited copy of the spec's text,
 * which the caller must run to find out whether it passes. */
#pragma once

#include "checker/findings.h"

typedef struct {
    const char *kind; /* a static string, such as "for update" */
    char *title;
    char *spec_text;              /* the complete text of the repaired spec */
    char *diff;                   /* unified diff hunks from the original text to `spec_text` */
    const SpecFindings *findings; /* borrowed; set by the caller after it runs `spec_text` */
} RepairCandidate;

/* Returns an array that owns its RepairCandidate elements. Each candidate runs at the isolation
 * levels of `findings`, whose spec must have no `for` variants. */
GPtrArray *repair_generate_candidates(const SpecFindings *findings);

/* Returns true if the verdict of `candidate->findings`, which must be set, is VERDICT_PASS. */
bool repair_candidate_is_passing(const RepairCandidate *candidate);
