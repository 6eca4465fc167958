#include "trace/row_keys.h"

constexpr int MAX_DISPLAYED_VALUE_LENGTH = 40;

static void key_columns_clear(void *data) {
    KeyColumns *key = data;
    g_array_unref(key->columns);
    g_array_unref(key->hashed_columns);
}

static GArray *key_list_new(void) {
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(KeyColumns));
    g_array_set_clear_func(keys, key_columns_clear);
    return keys;
}

TableKeys *table_keys_new(const char *name, const char *partition_root) {
    TableKeys *table = g_new(TableKeys, 1);
    *table = (TableKeys){.name = g_strdup(name),
                         .object = hash_add_string(0, partition_root),
                         .reported_columns = g_ptr_array_new_with_free_func(g_free),
                         .column_types = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                         .generated_columns = g_ptr_array_new_with_free_func(g_free),
                         .unique_keys = key_list_new(),
                         .foreign_keys = key_list_new(),
                         .referencing_tables = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    return table;
}

void table_keys_free(TableKeys *table) {
    g_free(table->name);
    g_ptr_array_unref(table->reported_columns);
    g_array_unref(table->column_types);
    g_ptr_array_unref(table->generated_columns);
    g_free(table->locking_trigger_events);
    g_array_unref(table->unique_keys);
    g_array_unref(table->foreign_keys);
    g_array_unref(table->referencing_tables);
    g_free(table);
}

KeyColumns *table_keys_add_key(GArray *keys, uint64_t object, uint64_t index) {
    const KeyColumns key = {object, index, false, g_array_new(FALSE, FALSE, sizeof(guint)),
                            g_array_new(FALSE, FALSE, sizeof(guint))};
    g_array_append_val(keys, key);
    return &g_array_index(keys, KeyColumns, keys->len - 1);
}

void table_keys_add_column(TableKeys *table, KeyColumns *key, const char *name, uint32_t type_oid,
                           bool is_hashed) {
    guint column = table->reported_columns->len;
    if (!g_ptr_array_find_with_equal_func(table->reported_columns, name, g_str_equal, &column)) {
        g_ptr_array_add(table->reported_columns, g_strdup(name));
        g_array_append_val(table->column_types, type_oid);
    }
    g_array_append_val(key->columns, column);
    if (is_hashed)
        g_array_append_val(key->hashed_columns, column);
}

bool table_keys_has_primary_index(const TableKeys *table) {
    return table->unique_keys->len &&
           g_array_index(table->unique_keys, KeyColumns, 0).index == PRIMARY_INDEX;
}

static DataAccess build_key_access(const KeyColumns *key, AccessKind kind,
                                   const char *const *values) {
    DataAccess access = {.kind = kind, .object = key->object, .index = key->index};
    EACH_ITEM (const guint, column, key->hashed_columns)
        access.key = hash_add_string(access.key, values[*column]);
    /* A secondary index without hashed columns gets one shared key, so that only rows with an entry
     * in that index conflict in it. */
    if (!key->hashed_columns->len && key->index != PRIMARY_INDEX)
        access.key = key->index;
    return access;
}

/* Returns an access to the rows of the table `object` that reference `parent_row`. The access uses
 * the parent's key, with the parent table as its index. All accesses with an unknown parent key
 * share one key. */
static DataAccess build_referencing_access(uint64_t object, DataAccess parent_row,
                                           AccessKind kind) {
    return (DataAccess){.kind = kind,
                        .object = object,
                        .index = parent_row.object,
                        .key = parent_row.key == ANY_KEY ? parent_row.object : parent_row.key};
}

DataAccess table_keys_build_access(const TableKeys *table, const KeyColumns *key, AccessKind kind,
                                   const char *const *values) {
    const KeyColumns *first_foreign_key = (const KeyColumns *)table->foreign_keys->data;
    const bool is_foreign = table->foreign_keys->len && key >= first_foreign_key &&
                            key < first_foreign_key + table->foreign_keys->len;
    const DataAccess access = build_key_access(key, kind, values);
    return is_foreign ? build_referencing_access(table->object, access, kind) : access;
}

static bool is_key_changed(const KeyColumns *key, RowChange row) {
    if (!row.old_values || !row.new_values)
        return true;
    EACH_ITEM (const guint, column, key->columns)
        if (g_strcmp0(row.old_values[*column], row.new_values[*column]) != 0)
            return true;
    return false;
}

static void record_row_version(AccessLog *log, const TableKeys *table, const char *const *values,
                               bool is_insert, bool changes_key) {
    /* Without a main key, a new row conflicts with no other session's, but an existing row can
     * conflict with any access. */
    if (!table_keys_has_primary_index(table))
        access_log_add_access(
            log,
            (DataAccess){.kind = ACCESS_WRITE,
                         .object = table->object,
                         .key = is_insert ? (uint64_t)log->segment.execution->session + 1 : ANY_KEY,
                         .is_insert = is_insert});
    EACH_ITEM (const KeyColumns, key, table->unique_keys) {
        DataAccess access = build_key_access(key, ACCESS_WRITE, values);
        access.is_insert = is_insert;
        access_log_add_access(log, access);
        access.kind = ACCESS_KEY_CHANGE;
        if (changes_key && table->referencing_tables->len)
            access_log_add_access(log, access);
    }
    EACH_ITEM (const KeyColumns, key, table->foreign_keys)
        access_log_add_access(
            log, table_keys_build_access(table, key, ACCESS_FOREIGN_KEY_WRITE, values));
}

static bool has_null_column(const KeyColumns *key, const char *const *values) {
    EACH_ITEM (const guint, column, key->columns)
        if (!values[*column])
            return true;
    return false;
}

void access_log_record_row_write(AccessLog *log, const TableKeys *table, RowChange row) {
    bool changes_key = false;
    EACH_ITEM (const KeyColumns, key, table->unique_keys)
        changes_key |= is_key_changed(key, row);
    /* An upsert takes the lock mode that its SET list implies, even if no key value changes. */
    const bool locks_key =
        changes_key || footprint_has_property(log->statement_footprint, SQL_PROPERTY_UPSERT);
    if (row.old_values)
        record_row_version(log, table, row.old_values, false, locks_key);
    if (row.new_values)
        record_row_version(log, table, row.new_values, !row.old_values, locks_key);

    EACH_ITEM (const KeyColumns, key, table->foreign_keys)
        if (row.new_values && is_key_changed(key, row) && !has_null_column(key, row.new_values))
            access_log_add_pending_check(log,
                                         build_key_access(key, ACCESS_KEY_CHECK, row.new_values));
    for (guint i = 0; row.old_values && changes_key && i < table->referencing_tables->len; i++) {
        const uint64_t object = g_array_index(table->referencing_tables, uint64_t, i);
        const DataAccess parent_access =
            table_keys_has_primary_index(table)
                ? build_key_access(&g_array_index(table->unique_keys, KeyColumns, 0), ACCESS_READ,
                                   row.old_values)
                : (DataAccess){0};
        access_log_add_pending_check(
            log, parent_access.key == ANY_KEY
                     ? (DataAccess){.kind = ACCESS_READ, .object = object}
                     : build_referencing_access(object, parent_access, ACCESS_READ));
        access_log_add_pending_check(
            log,
            build_referencing_access(object, (DataAccess){.object = table->object}, ACCESS_READ));
        access_log_add_pending_check(log, (DataAccess){.kind = ACCESS_LOCK, .object = object});
    }
}

static bool can_lock_key(const AccessLog *log, const TableKeys *table) {
    return log->has_nested_statement || !log->statement_footprint ||
           !footprint_has_object_access(log->statement_footprint, ACCESS_WRITE, table->object) ||
           footprint_has_object_access(log->statement_footprint, ACCESS_KEY_CHANGE, table->object);
}

void access_log_record_write_intent(AccessLog *log, const TableKeys *table, RowChange row) {
    log->has_write_intent = true;
    if (row.old_values || row.new_values) {
        record_row_version(log, table, row.old_values ? row.old_values : row.new_values,
                           !row.old_values, can_lock_key(log, table));
        return;
    }
    access_log_add_access(log, (DataAccess){.kind = ACCESS_WRITE, .object = table->object});
    access_log_add_access(log, (DataAccess){.kind = ACCESS_KEY_CHANGE, .object = table->object});
}

char *row_change_format_label(const TableKeys *table, RowChange row) {
    const char *const *values = row.old_values ? row.old_values : row.new_values;
    const GArray *columns = table->unique_keys->len
                                ? g_array_index(table->unique_keys, KeyColumns, 0).columns
                                : nullptr;
    GString *text = g_string_new(columns && columns->len ? "row" : "a row");
    for (guint i = 0; columns && i < columns->len; i++) {
        const guint column = g_array_index(columns, guint, i);
        g_string_append_printf(text, "%s %s = %.*s", i ? "," : "",
                               (const char *)table->reported_columns->pdata[column],
                               MAX_DISPLAYED_VALUE_LENGTH,
                               values[column] ? values[column] : "NULL");
    }
    g_string_append_printf(text, " of %s", table->name);
    return g_string_free(text, FALSE);
}
