/* Normalizes and classifies the SQL that an application sends, independently of its literal values.
 * The caller frees each returned string. */
#pragma once

#include "base/base.h"

/* Returns `text` with each $N replaced by element N - 1 of `values`, which holds SQL literals. */
char *sql_substitute_parameters(const char *text, const GPtrArray *values);

/* Returns `text` with each literal of a query or DML statement replaced by $1. Keeps a string that
 * may denote a sequence, a setting, an isolation level or the current time, so that the template
 * has every effect that `text` can have. */
char *sql_build_template(const char *text);

/* Returns a hash of `text` that ignores literals, comments, and savepoint and cursor names. */
uint64_t sql_compute_fingerprint(const char *text);

/* Adds each identifier of `text` that may be a table name to the string set `names`. */
void sql_collect_table_names(const char *text, GHashTable *names);

/* Returns true if every statement of `text` only sets or shows a setting, or resets session state
 * as a connection pool does. */
bool sql_is_configuration_only(const char *text);

/* Returns true if `text` is a SELECT without FROM whose only pg_ function acquires or releases a
 * session-level advisory lock. */
bool sql_is_session_lock_call(const char *text);

/* Returns a hash of the literals in `text` that are shorter than MIN_GENERATED_LITERAL_LENGTH, and
 * therefore are not timestamps or generated identifiers. */
uint64_t sql_hash_short_literals(const char *text);
