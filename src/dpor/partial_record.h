/* A RunRecord while it is being built, and the passes that complete it. Private to src/dpor. */
#pragma once

#include "dpor/record_builder.h"

typedef struct {
    RecordSource source;
    const RecordTables *record_tables;
    RunRecord *record;
    /* For each operation, its ExecutionSegment; nullptr where the session sent nothing. */
    GPtrArray *segments;
} PartialRecord;

static inline const DataAccess *partial_record_get_access(const PartialRecord *partial,
                                                          const ExecutionSegment *segment,
                                                          guint index) {
    return &g_array_index(partial->source.trace->accesses, DataAccess,
                          segment->first_access_index + index);
}

static inline const RowReport *partial_record_get_report(const PartialRecord *partial,
                                                         const ExecutionSegment *segment,
                                                         guint index) {
    return &g_array_index(partial->source.trace->row_reports, RowReport,
                          segment->first_report_index + index);
}

/* Returns the bit of `object`, which is a DataAccess.object or a GeneratedColumn.generator. */
ResourceSet partial_record_get_resource(const PartialRecord *partial, uint64_t object);

/* Returns true if the values of the operation at `index` are left out of its result. */
bool partial_record_has_nondeterministic_values(const PartialRecord *partial, guint index);

/* Sets each operation's resource sets and transaction flags. */
void partial_record_assign_resources(const PartialRecord *partial);

/* Sets labels, results, digests and observed conflicts. Needs the resource sets. */
void partial_record_assign_digests(const PartialRecord *partial);
