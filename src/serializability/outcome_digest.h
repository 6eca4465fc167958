/* Computes digests of the outcome of a schedule: the results of its steps and its table changes. */
#pragma once

#include "trace/trace.h"

/* Selects the nondeterministic values that a digest ignores. */
typedef struct {
    /* Timestamps from this Unix time to the current time are ignored; 0 ignores none. */
    int64_t min_masked_unix_time;
    bool masks_uuids;
    /* Ignores tokens that resemble an application's times, identifiers or UUIDs. */
    bool masks_application_values;
} OutcomeMask;

typedef struct {
    uint64_t session_digests[MAX_SESSION_COUNT];
    int session_count;
    uint64_t table_digest;
} OutcomeDigest;

void outcome_digest_init(const Trace *trace, const OutcomeMask *mask, OutcomeDigest *outcome);
uint64_t outcome_digest_hash(const OutcomeDigest *outcome);
