#include "catalog/table_lists.h"

static const char USER_TABLES_QUERY[] = {
#embed "user_tables.sql" suffix(, )
    0};
static const char NONEMPTY_TABLES_QUERY[] = {
#embed "nonempty_tables.sql" suffix(, )
    0};

[[nodiscard]] static GPtrArray *query_table_names(Connection *connection, const char *query,
                                                  GError **error) {
    g_autoptr(Rows) rows = connection_query_rows(connection, query, error);
    GPtrArray *names = rows ? g_ptr_array_new_with_free_func(g_free) : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++)
        g_ptr_array_add(names, g_strdup(rows_get_cell(rows, row, 0)));
    return names;
}

GPtrArray *catalog_list_tables(Connection *connection, GError **error) {
    return query_table_names(connection, USER_TABLES_QUERY, error);
}

GPtrArray *catalog_list_nonempty_tables(Connection *connection, GError **error) {
    return connection_prepare_statement(connection, "tables", NONEMPTY_TABLES_QUERY, error)
               ? query_table_names(connection, "EXECUTE tables", error)
               : nullptr;
}
