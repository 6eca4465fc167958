#include "catalog/key_queries.h"

#include "catalog/json_cells.h"
#include "sql/sql_text.h"

/* The reported columns are passed to an SQL function, which takes at most 100 arguments. */
constexpr int MAX_REPORTED_COLUMN_COUNT = 90;

static const char TABLE_KEYS_QUERY[] = {
#embed "table_keys.sql" suffix(, )
    0};

/* The result columns of table_keys.sql. */
typedef enum : uint8_t {
    COLUMN_NAME,
    COLUMN_PARTITION_ROOT,
    COLUMN_IS_PARTITIONED,
    COLUMN_HAS_NO_INHERITANCE,
    COLUMN_GENERATED_COLUMNS,
    COLUMN_BEFORE_TRIGGER_EVENTS,
    COLUMN_UNIQUE_KEYS,
    COLUMN_FOREIGN_KEYS,
    COLUMN_REFERENCING_TABLES,
} TableKeysColumn;

static void add_key_columns(TableKeys *table, KeyColumns *key, const json_t *columns) {
    for (size_t i = 0;
         i < json_array_size(columns) &&
         table->reported_columns->len + json_array_size(columns) <= MAX_REPORTED_COLUMN_COUNT + i;
         i++) {
        const json_t *column = json_array_get(columns, i);
        table_keys_add_column(table, key, json_string_value(json_array_get(column, 0)),
                              (uint32_t)json_integer_value(json_array_get(column, 2)),
                              json_is_true(json_array_get(column, 1)));
    }
}

static uint64_t hash_column_names(const json_t *columns) {
    uint64_t digest = 1;
    for (size_t i = 0; i < json_array_size(columns); i++)
        digest = hash_add_string(digest,
                                 json_string_value(json_array_get(json_array_get(columns, i), 0)));
    return digest;
}

static TableKeys *parse_table_keys(const Rows *rows, int row) {
    TableKeys *table = table_keys_new(rows_get_cell(rows, row, COLUMN_NAME),
                                      rows_get_cell(rows, row, COLUMN_PARTITION_ROOT));
    table->is_partitioned = rows_get_boolean(rows, row, COLUMN_IS_PARTITIONED);
    table->has_no_inheritance = rows_get_boolean(rows, row, COLUMN_HAS_NO_INHERITANCE);
    table->locking_trigger_events =
        g_strdup(rows_get_cell(rows, row, COLUMN_BEFORE_TRIGGER_EVENTS));
    read_name_list(table->generated_columns, rows, row, COLUMN_GENERATED_COLUMNS);
    json_auto_t *unique_keys = parse_json_cell(rows, row, COLUMN_UNIQUE_KEYS);
    json_auto_t *foreign_keys = parse_json_cell(rows, row, COLUMN_FOREIGN_KEYS);
    json_auto_t *referencing_tables = parse_json_cell(rows, row, COLUMN_REFERENCING_TABLES);
    for (size_t i = 0; i < json_array_size(unique_keys); i++) {
        const json_t *key = json_array_get(unique_keys, i), *columns = json_array_get(key, 1);
        const bool is_main = i == 0 && json_is_true(json_array_get(key, 0));
        KeyColumns *unique_key =
            table_keys_add_key(table->unique_keys, table->object,
                               is_main ? PRIMARY_INDEX : hash_column_names(columns));
        unique_key->is_strictly_unique = json_is_true(json_array_get(key, 0));
        table->has_primary_key |= json_is_true(json_array_get(key, 2));
        add_key_columns(table, unique_key, columns);
    }
    for (size_t i = 0; i < json_array_size(foreign_keys); i++) {
        const json_t *key = json_array_get(foreign_keys, i);
        add_key_columns(
            table,
            table_keys_add_key(table->foreign_keys,
                               hash_add_string(0, json_string_value(json_array_get(key, 0))),
                               PRIMARY_INDEX),
            json_array_get(key, 1));
    }
    for (size_t i = 0; i < json_array_size(referencing_tables); i++) {
        const uint64_t object =
            hash_add_string(0, json_string_value(json_array_get(referencing_tables, i)));
        g_array_append_val(table->referencing_tables, object);
    }
    return table;
}

GPtrArray *catalog_read_table_keys(Connection *connection, const char *condition, GError **error) {
    g_autofree char *query =
        g_strdup_printf("%s AND (%s) ORDER BY c.oid", TABLE_KEYS_QUERY, condition);
    g_autoptr(Rows) rows = connection_query_rows(connection, query, error);
    GPtrArray *tables = rows ? g_ptr_array_new() : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++)
        g_ptr_array_add(tables, parse_table_keys(rows, row));
    return tables;
}

bool catalog_resolve_main_key(Connection *connection, const TableKeys *table, const KeyColumns *key,
                              const char *const *values, DataAccess *access) {
    const KeyColumns *main_key = &g_array_index(table->unique_keys, KeyColumns, 0);
    g_autoptr(GString) query = g_string_new("SET LOCAL lock_timeout = 1; SELECT ");
    EACH (const char, name, table->reported_columns) {
        g_string_append(query, name_index ? ", " : "");
        sql_append_identifier(query, name);
        g_string_append(query, "::text");
    }
    g_string_append_printf(query, " FROM %s WHERE true", table->name);
    EACH_ITEM (const guint, column, key->columns) {
        g_string_append(query, " AND ");
        sql_append_identifier(query, table->reported_columns->pdata[*column]);
        g_string_append(query, " = ");
        sql_append_literal(query, values[*column]);
    }
    /* The error is ignored, because the next use of `connection` detects a lost connection. */
    g_autoptr(GError) ignored_error = nullptr;
    g_autoptr(Reply) reply = connection_run_sql(connection, query->str, &ignored_error);
    const Rows *rows = reply ? reply_get_last_result(reply)->rows : nullptr;
    if (!rows || rows->row_count != 1)
        return false;
    g_autofree const char **row = g_new0(const char *, table->reported_columns->len);
    for (guint i = 0; i < table->reported_columns->len; i++)
        row[i] = rows_get_cell(rows, 0, (int)i);
    *access = table_keys_build_access(table, main_key, access->kind, row);
    return true;
}
