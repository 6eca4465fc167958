#include "instrument/pause_points.h"

constexpr int MAX_EXCERPT_LENGTH = 60;

struct PausePointRegistry {
    GPtrArray *points;
    GHashTable *ids_by_digest; /* Maps the digest of a point to its ID. */
    GPtrArray *tables;
    GHashTable *tables_by_name;
};

static void pause_point_free(void *data) {
    PausePoint *point = data;
    g_free(point->description);
    g_free(point->code);
    g_free(point);
}

static int append_pause_point(PausePointRegistry *registry, PausePoint point) {
    g_ptr_array_add(registry->points, g_memdup2(&point, sizeof point));
    return (int)registry->points->len - 1;
}

PausePointRegistry *pause_registry_new(void) {
    PausePointRegistry *registry = g_new(PausePointRegistry, 1);
    *registry = (PausePointRegistry){
        g_ptr_array_new_with_free_func(pause_point_free), g_hash_table_new(nullptr, nullptr),
        g_ptr_array_new_with_free_func((GDestroyNotify)table_keys_free),
        g_hash_table_new(g_str_hash, g_str_equal)};
    const PausePoint fixed_points[FIXED_PAUSE_POINT_COUNT] = {
        [SNAPSHOT_PAUSE_POINT_ID] = {.kind = PAUSE_POINT_SNAPSHOT,
                                     .description = g_strdup(
                                         "after taking its snapshot, before locking any row")},
        [LOCKED_ROW_PAUSE_POINT_ID] = {.kind = PAUSE_POINT_LOCKED_ROW},
        [ADVISORY_LOCK_PAUSE_POINT_ID] =
            {.kind = PAUSE_POINT_ADVISORY_LOCK,
             .description = g_strdup("after taking its snapshot, before an advisory lock")},
    };
    for (int i = 0; i < FIXED_PAUSE_POINT_COUNT; i++)
        append_pause_point(registry, fixed_points[i]);
    return registry;
}

void pause_registry_free(PausePointRegistry *registry) {
    g_ptr_array_unref(registry->points);
    g_hash_table_unref(registry->ids_by_digest);
    g_hash_table_unref(registry->tables_by_name);
    g_ptr_array_unref(registry->tables);
    g_free(registry);
}

char *pause_point_format_excerpt(const char *sql) {
    g_autofree char *original_sql = rewrite_strip_instrumentation(sql);
    g_autofree char *line = sql_format_single_line(original_sql);
    g_autofree char *valid_line = g_utf8_make_valid(line, -1);
    if (g_utf8_strlen(valid_line, -1) <= MAX_EXCERPT_LENGTH)
        return g_steal_pointer(&valid_line);
    return g_strdup_printf(
        "%.*s ...", (int)(g_utf8_offset_to_pointer(valid_line, MAX_EXCERPT_LENGTH) - valid_line),
        valid_line);
}

int pause_registry_add_statement(PausePointRegistry *registry,
                                 const StatementPausePoint *statement) {
    g_autofree char *excerpt = pause_point_format_excerpt(statement->display_text);
    g_autofree char *description =
        g_strdup_printf("in %s%s, before line %d: %s",
                        statement->function_name ? statement->function_name : "its DO block",
                        statement->function_name ? "()" : "", statement->line, excerpt);
    void *key = GSIZE_TO_POINTER(hash_add_string(
        hash_add_string(hash_add_integer(statement->code_kind, statement->is_dynamic), description),
        statement->code));
    int point_id = GPOINTER_TO_INT(g_hash_table_lookup(registry->ids_by_digest, key));
    if (!point_id) {
        point_id = append_pause_point(
            registry,
            (PausePoint){statement->is_dynamic ? PAUSE_POINT_DYNAMIC_SQL : PAUSE_POINT_STATEMENT,
                         g_steal_pointer(&description), g_strdup(statement->code),
                         statement->code_kind, statement->is_loop, nullptr});
        g_hash_table_insert(registry->ids_by_digest, key, GINT_TO_POINTER(point_id));
    }
    return point_id;
}

int pause_registry_add_trigger(PausePointRegistry *registry, PausePointKind kind,
                               const TableKeys *table) {
    void *key = GSIZE_TO_POINTER(hash_add_string(kind, table->name));
    int point_id = GPOINTER_TO_INT(g_hash_table_lookup(registry->ids_by_digest, key));
    if (!point_id) {
        char *description =
            kind == PAUSE_POINT_WRITE
                ? g_strdup_printf("after taking its snapshot, before writing to %s", table->name)
                : nullptr;
        point_id =
            append_pause_point(registry, (PausePoint){.kind = kind, .description = description});
        g_hash_table_insert(registry->ids_by_digest, key, GINT_TO_POINTER(point_id));
    }
    ((PausePoint *)registry->points->pdata[point_id])->table = table;
    return point_id;
}

void pause_registry_add_table(PausePointRegistry *registry, TableKeys *table) {
    TableKeys *replaced = g_hash_table_lookup(registry->tables_by_name, table->name);
    g_hash_table_replace(registry->tables_by_name, table->name, table);
    g_ptr_array_add(registry->tables, table);
    for (guint i = 0; replaced && i < registry->points->len; i++) {
        PausePoint *point = registry->points->pdata[i];
        point->table = point->table == replaced ? table : point->table;
    }
    if (replaced)
        g_ptr_array_remove_fast(registry->tables, replaced);
}

const TableKeys *pause_registry_find_table(const PausePointRegistry *registry, const char *name) {
    return g_hash_table_lookup(registry->tables_by_name, name);
}

const PausePoint *pause_registry_get_point(const PausePointRegistry *registry, int point_id) {
    return point_id >= 0 && (guint)point_id < registry->points->len
               ? registry->points->pdata[point_id]
               : nullptr;
}
