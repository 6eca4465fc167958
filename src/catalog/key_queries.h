/* Reads the keys of tables from the system catalogs, and looks up rows by those keys. The module
 * has no state. */
#pragma once

#include "pg/connection.h"
#include "trace/row_keys.h"

/* Returns the TableKeys of each user table that satisfies `condition`, an SQL expression over the
 * pg_class row `c`. The caller frees the array and each element. */
[[nodiscard]] GPtrArray *catalog_read_table_keys(Connection *connection, const char *condition,
                                                 GError **error);

/* Finds the committed row that has `values` in the unique key `key`, and replaces `access` with an
 * access of the same kind to that row by the main key of `table`. Returns false if no such row
 * exists or the query fails, for example on a lock. */
bool catalog_resolve_main_key(Connection *connection, const TableKeys *table, const KeyColumns *key,
                              const char *const *values, DataAccess *access);
