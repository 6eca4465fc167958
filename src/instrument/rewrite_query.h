/* Rewrites one query or expression: adds pause points around its locks, and redirects its catalog
 * reads. The range [start, end) must lie in the original text of `edits`. */
#pragma once

#include "sql/sql_edits.h"

/* The built-in functions that have a wrapper with a pause point in INTERNAL_SCHEMA. */
#define ADVISORY_LOCK_FUNCTIONS                                                                    \
    "pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared " \
    "pg_try_advisory_lock pg_try_advisory_lock_shared pg_try_advisory_xact_lock "                  \
    "pg_try_advisory_xact_lock_shared"

/* The parts of a text range that may be wrapped in an outer query. */
typedef enum : uint8_t {
    QUERY_EXTENT_SUBQUERIES, /* only subqueries in parentheses */
    QUERY_EXTENT_FULL,       /* subqueries, and the whole range if it is a query */
    QUERY_EXTENT_PERFORM,    /* subqueries, and the whole range, which is a PL/pgSQL PERFORM */
} QueryExtent;

/* A system catalog that would show pgweave's own objects or locks. */
typedef struct {
    const char *schema, *name;
    const char *condition; /* the SQL condition that excludes pgweave's rows */
} FilteredCatalog;

/* INTERNAL_SCHEMA has a view with the name of each entry. The last entry's `name` is nullptr. */
extern const FilteredCatalog FILTERED_CATALOGS[];

/* Adds pause points after the snapshot of each locking query, after each locked row, and before
 * each advisory lock. */
void query_add_pauses(TextEdits *edits, const char *start, const char *end, QueryExtent extent);

/* Redirects reads of FILTERED_CATALOGS, and calls of pg_get_functiondef() and current_query(), to
 * their counterparts in INTERNAL_SCHEMA, which omit the instrumentation. */
void query_redirect_catalog_reads(TextEdits *edits, const char *start, const char *end);

/* Returns true if every locking clause of `statement` gets a pause point after each row. */
bool rewrite_can_pause_at_all_row_locks(const char *statement);
