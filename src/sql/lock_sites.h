/* Finds the reads that take no row lock and the rows that a statement locks, for explanations and
 * repairs. The analysis uses only the SQL text. */
#pragma once

#include "sql/statement.h"

/* A SELECT, at any nesting depth, that has no locking clause. */
typedef struct {
    char *table_name; /* the first table in the FROM clause */
    const char *end;  /* the position at which a locking clause can be inserted */
} NonLockingRead;

/* Returns a GArray of NonLockingRead, which owns each `table_name`. The caller frees the array. */
GArray *sql_find_non_locking_reads(const Statement *statement);

/* If `statement` is an UPDATE, a DELETE or a locking SELECT of one table without an alias, sets
 * `*table` and `*condition` to the source text of the table name and the WHERE condition. The
 * caller frees both. Returns false for any other statement, and for one without WHERE. */
[[nodiscard]] bool sql_find_locked_rows(const Statement *statement, char **table, char **condition);

/* Returns a BEGIN statement with the isolation level `level`, which is READ ONLY if `begin` is. The
 * caller frees the result. */
char *sql_format_begin_statement(const Statement *begin, const char *level);

/* Returns true if `text` is an UPDATE whose first assigned column occurs again in the SET clause,
 * as in SET n = n + 1. */
bool sql_is_relative_update(const char *text);
