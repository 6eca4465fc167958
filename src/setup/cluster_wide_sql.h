/* Detects SQL that affects the whole cluster and not only the current database, such as CREATE
 * ROLE. The analysis uses only the SQL text, and follows calls of functions whose bodies are
 * known. */
#pragma once

#include "base/base.h"

/* Returns an empty hash table that maps function names to bodies. The caller frees the table. */
GHashTable *function_body_table_new(void);
/* Adds a copy of `code` to the entry for `name`. Overloaded functions share one entry. */
void function_body_table_add_body(GHashTable *function_bodies, const char *name, const char *code);

/* Returns the start of the first cluster-wide statement in `text`, or of the first call that leads
 * to one, or nullptr. A function definition executes nothing, so its body is only added to
 * `function_bodies`. */
const char *sql_find_cluster_wide_statement(const char *text, GHashTable *function_bodies);
