/* Tracks the positions of sequences, so that a serial run can reproduce the nextval() results of a
 * schedule. One thread uses a tracker at a time. */
#pragma once

#include "pg/connection.h"
#include "trace/trace.h"

/* Returns the readable sequences whose SQL names are in `candidates`, or all of them if
 * `candidates` is nullptr. The returned array owns the names. Sets *caches_values to true if one of
 * the sequences has CACHE above 1. */
[[nodiscard]] GPtrArray *sequences_list_names(Connection *connection, const GPtrArray *candidates,
                                              bool *caches_values, GError **error);

typedef struct SequenceTracker SequenceTracker;

/* Reads the current positions as the baseline, and keeps a reference to `names`.
 * SequencePosition.sequence_index is an index into `names`. `sql_properties` describes the SQL that
 * runs after setup, which may lock a sequence. */
[[nodiscard]] SequenceTracker *sequence_tracker_new(Connection *connection, GPtrArray *names,
                                                    BitSet sql_properties, GError **error);
void sequence_tracker_free(SequenceTracker *tracker);

/* Sets the cached positions to the baseline. Call after each reset of the database. */
void sequence_tracker_reset_cache(SequenceTracker *tracker);

/* Appends to `previous_positions` the cached SequencePosition of each sequence that has advanced,
 * and updates the cache. Reads only the sequences that `footprint` can advance, or all sequences if
 * `footprint` is nullptr. */
[[nodiscard]] bool sequence_tracker_find_changes(SequenceTracker *tracker, Connection *connection,
                                                 BitSet sql_properties, const Footprint *footprint,
                                                 GArray *previous_positions, GError **error);

/* Appends a GeneratedColumn to `columns` for each column that holds UUIDs from a default,
 * transaction ids, or values of a sequence whose cached position is not the baseline. */
[[nodiscard]] bool sequence_tracker_list_generated_columns(SequenceTracker *tracker,
                                                           Connection *connection, GArray *columns,
                                                           GError **error);

/* Sets a sequence to `position`. If `adds_offset` is true, also advances the sequence by
 * SEQUENCE_OFFSET_PRIME * (sequence_index + 1) increments, unless the result is out of range. */
[[nodiscard]] bool sequence_tracker_set_position(const SequenceTracker *tracker,
                                                 Connection *connection,
                                                 const SequencePosition *position, bool adds_offset,
                                                 GError **error);
