#include "instrument/pause_triggers.h"

#include "catalog/key_queries.h"

static void instrumentation_patch_free(void *data) {
    InstrumentationPatch *patch = data;
    g_free(patch->object_name);
    g_free(patch->sql);
    g_free(patch);
}

GPtrArray *patch_list_new(void) {
    return g_ptr_array_new_with_free_func(instrumentation_patch_free);
}

void patch_list_add_patch(GPtrArray *patches, const char *object_name, char *sql) {
    InstrumentationPatch *patch = g_new(InstrumentationPatch, 1);
    patch->object_name = g_strdup(object_name);
    patch->sql = sql;
    g_ptr_array_add(patches, patch);
}

static void append_row_values(GString *sql, const TableKeys *table, const char *row,
                              bool uses_whole_row) {
    g_string_append(sql, row ? "json_build_array(" : "NULL::json");
    for (guint i = 0; row && i < table->reported_columns->len; i++) {
        g_string_append_printf(sql, uses_whole_row ? "%sto_json(%s) ->> " : "%s%s.", i ? ", " : "",
                               row);
        (uses_whole_row ? sql_append_literal
                        : sql_append_identifier)(sql, table->reported_columns->pdata[i]);
        g_string_append(sql, uses_whole_row ? "" : "::text");
    }
    g_string_append(sql, row ? ")" : "");
}

typedef struct {
    const char *name; /* Triggers fire in the order of their names. */
    const char *event_clause;
    PausePointKind point_kind;
    const char *old_row, *new_row;
} PauseTrigger;

static void append_trigger(GString *sql, PausePointRegistry *registry, const TableKeys *table,
                           bool uses_whole_row, PauseTrigger trigger) {
    const bool is_report_only =
        trigger.point_kind == PAUSE_POINT_NEW_KEY || trigger.point_kind == PAUSE_POINT_OLD_KEY;
    g_string_append_printf(sql,
                           "CREATE TRIGGER \"%s\" %s ON %s FOR EACH %s WHEN (" INTERNAL_SCHEMA
                           ".watched() AND " INTERNAL_SCHEMA ".%s(%d, json_build_array(",
                           trigger.name, trigger.event_clause, table->name,
                           trigger.point_kind == PAUSE_POINT_WRITE ? "STATEMENT" : "ROW",
                           is_report_only ? "report" : "stop",
                           pause_registry_add_trigger(registry, trigger.point_kind, table));
    append_row_values(sql, table, trigger.old_row, uses_whole_row);
    g_string_append(sql, ", ");
    append_row_values(sql, table, trigger.new_row, uses_whole_row);
    if (trigger.point_kind == PAUSE_POINT_ROW)
        g_string_append_printf(sql, ", row_to_json(%s)::text, row_to_json(%s)::text",
                               trigger.old_row ? trigger.old_row : "NULL::record",
                               trigger.new_row ? trigger.new_row : "NULL::record");
    g_string_append_printf(sql,
                           ")::text)) EXECUTE FUNCTION " INTERNAL_SCHEMA
                           ".never(); ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER \"%s\";",
                           table->name, trigger.name);
}

static bool has_reported_generated_column(const TableKeys *table, bool uses_whole_row) {
    EACH (const char, column, table->generated_columns)
        if (uses_whole_row ||
            g_ptr_array_find_with_equal_func(table->reported_columns, column, g_str_equal, nullptr))
            return true;
    return false;
}

static char *build_triggers_sql(PausePointRegistry *registry, const TableKeys *table,
                                bool uses_whole_row) {
    GString *sql = g_string_new(nullptr);
    append_trigger(sql, registry, table, uses_whole_row,
                   (PauseTrigger){"!pgweave_write", "BEFORE INSERT OR UPDATE OR DELETE",
                                  PAUSE_POINT_WRITE, nullptr, nullptr});
    if (table->is_partitioned)
        return g_string_free(sql, FALSE);
    append_trigger(
        sql, registry, table, uses_whole_row,
        (PauseTrigger){"~pgweave_inserted", "AFTER INSERT", PAUSE_POINT_ROW, nullptr, "NEW"});
    append_trigger(
        sql, registry, table, uses_whole_row,
        (PauseTrigger){"~pgweave_updated", "AFTER UPDATE", PAUSE_POINT_ROW, "OLD", "NEW"});
    append_trigger(
        sql, registry, table, uses_whole_row,
        (PauseTrigger){"~pgweave_deleted", "AFTER DELETE", PAUSE_POINT_ROW, "OLD", nullptr});
    /* An insert can block, fail or be skipped because of a unique key, so the key is reported
     * first. Generated columns have no values yet in a BEFORE trigger. */
    if (table->unique_keys->len)
        append_trigger(
            sql, registry, table, uses_whole_row,
            (PauseTrigger){"~pgweave_key", "BEFORE INSERT", PAUSE_POINT_NEW_KEY, nullptr,
                           has_reported_generated_column(table, uses_whole_row) ? nullptr : "NEW"});
    /* The table's own BEFORE triggers lock the row, and may then cancel the write. */
    g_autofree char *locking_event_clause =
        g_strconcat("BEFORE ", table->locking_trigger_events, nullptr);
    if (*table->locking_trigger_events)
        append_trigger(sql, registry, table, uses_whole_row,
                       (PauseTrigger){"!pgweave_locked", locking_event_clause, PAUSE_POINT_OLD_KEY,
                                      "OLD", nullptr});
    return g_string_free(sql, FALSE);
}

bool pause_triggers_plan_patches(Connection *connection, PausePointRegistry *registry,
                                 const char *condition, bool changes_schema, GPtrArray *patches,
                                 GError **error) {
    g_autofree char *uninstrumented_condition =
        g_strdup_printf("(%s) AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND "
                        "tgname ~ '^.pgweave')",
                        condition);
    g_autoptr(GPtrArray) tables =
        catalog_read_table_keys(connection, uninstrumented_condition, error);
    for (guint i = 0; tables && i < tables->len; i++) {
        TableKeys *table = tables->pdata[i];
        g_autofree char *name = g_strconcat("table ", table->name, nullptr);
        pause_registry_add_table(registry, table);
        patch_list_add_patch(patches, name, build_triggers_sql(registry, table, changes_schema));
    }
    return tables != nullptr;
}
