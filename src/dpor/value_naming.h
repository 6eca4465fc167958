/* Digests of replies and row images in which generated values are replaced by names.
 *
 * Two equivalent schedules get different ids and times. A name identifies the session that
 * generated a value, so the digests of such schedules are equal. A value that is not recognized as
 * generated is hashed as it is, which can only make two digests differ. A ValueNamer serves one
 * trace, and must be given the values in the order in which they occurred. */
#pragma once

#include "dpor/reduction_config.h"
#include "trace/trace.h"

typedef struct ValueNamer ValueNamer;

/* Borrows `trace` and `config`. */
ValueNamer *value_namer_new(const Trace *trace, const ReductionConfig *config);
void value_namer_free(ValueNamer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ValueNamer, value_namer_free)

/* The statement in which a value occurs. */
typedef struct {
    int session; /* the index that is used in names */
    const StepExecution *execution;
    /* The objects whose columns the value can belong to, as in DataAccess.object. */
    const uint64_t *tables;
    guint table_count;
    /* If not nullptr, receives the sequence or pseudo-object of each generated value, as uint64_t.
     */
    GArray *generators;
} ValueSource;

/* Names the time that pgweave's clock gave to `source->execution`, if it gave one. Call before the
 * execution's values are hashed. */
void value_namer_add_clock_tick(ValueNamer *namer, const ValueSource *source);

/* Returns the digest of `json`, a row as row_to_json() prints it. If `is_new_version` is true, a
 * generated value that has no name yet is attributed to `source->session`. */
uint64_t value_namer_hash_row(ValueNamer *namer, const ValueSource *source, const char *json,
                              bool is_new_version);

/* Returns the digest of `rows`, which depends on their order. `rows` may be nullptr. */
uint64_t value_namer_hash_rows(ValueNamer *namer, const ValueSource *source, const Rows *rows);
