/* Lists the readable, non-temporary tables that users created. Each function returns a new array
 * that owns the tables' SQL names, or nullptr on error. */
#pragma once

#include "pg/connection.h"

/* Returns the ordinary tables, sorted by OID. */
[[nodiscard]] GPtrArray *catalog_list_tables(Connection *connection, GError **error);

/* Returns the ordinary tables and populated materialized views that have at least one page. */
[[nodiscard]] GPtrArray *catalog_list_nonempty_tables(Connection *connection, GError **error);
