/* Rewrites SQL so that it can be paused, by inserting calls of the functions in INTERNAL_SCHEMA.
 *
 * The functions work on text only, keep no state and cannot fail. The caller frees each returned
 * string. This header also provides the types and constants that the inserted calls rely on. */
#pragma once

#include "base/pause_lock_keys.h"
#include "instrument/rewrite_pause_points.h"
#include "instrument/rewrite_query.h"
#include "sql/sql_text.h"

/* Rewrites the statements that a client sends. If `sink` is nullptr, only PREPARE statements get
 * pause points; catalog reads are redirected in either case. Returns nullptr if `text` needs no
 * change. */
char *rewrite_statements(const char *text, const PausePointSink *sink);

/* Rewrites `definition`, the output of pg_get_functiondef() for the SQL or PL/pgSQL function
 * `name`. Returns nullptr if `definition` needs no change. */
char *rewrite_function(const char *definition, const char *name, bool is_plpgsql,
                       const PausePointSink *sink);

/* Returns a copy of `text` without marked insertions and INTERNAL_SCHEMA qualifiers. */
char *rewrite_strip_instrumentation(const char *text);
