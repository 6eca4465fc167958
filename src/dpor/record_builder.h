/* Builds the RunRecord of a trace. The three passes are private to src/dpor: record_builder.c cuts
 * the trace into transitions and operations, record_resources.c finds what each operation touches,
 * and record_digests.c computes labels and results. */
#pragma once

#include "dpor/reduction_config.h"
#include "dpor/run_record.h"
#include "trace/trace.h"

/* State shared by all records of one search. The caller owns the tables. */
typedef struct {
    GHashTable *resource_bits; /* an object to its ResourceSet; gains the objects that are new */
    GHashTable *nondeterministic_sites; /* sites with nondeterministic values */
    GHashTable *opaque_sites;           /* sites with accesses outside their footprints */
} RecordTables;

typedef struct {
    const Trace *trace;
    const ReductionConfig *config;
    bool is_anomalous;
    /* For each session of the trace, its index in the record. Exchanging symmetric sessions gives
     * the record of the symmetric schedule, with the same transition and operation indexes. */
    const int *session_indexes;
} RecordSource;

/* The caller frees the result, which does not refer to `source`. */
RunRecord *run_record_build(const RecordSource *source, const RecordTables *record_tables);
