#include "catalog/catalog_cache.h"

#include "catalog/json_cells.h"
#include "sql/sql_text.h"

static const char IMPLICIT_DEPENDENCIES_QUERY[] = {
#embed "implicit_dependencies.sql" suffix(, )
    0};
static const char RELATIONS_QUERY[] = {
#embed "relations.sql" suffix(, )
    0};
static const char FUNCTIONS_QUERY[] = {
#embed "functions.sql" suffix(, )
    0};

/* The result columns of implicit_dependencies.sql. */
typedef enum : uint8_t {
    IMPLICIT_COLUMN_FUNCTION_NAMES,
    IMPLICIT_COLUMN_SQL,
    IMPLICIT_COLUMN_HAS_EVENT_TRIGGER,
} ImplicitDependencyColumn;

/* The result columns of relations.sql and functions.sql. */
typedef enum : uint8_t {
    COLUMN_UNQUALIFIED_NAME,
    COLUMN_KIND,
    COLUMN_VOLATILITY,
    COLUMN_OID,
    COLUMN_NAME,
    COLUMN_PARTITION_ROOT,
    COLUMN_ON_USE_SQL,
    COLUMN_ON_WRITE_SQL,
    COLUMN_DEFAULT_SQL,
    COLUMN_DEPENDENCIES,
    COLUMN_REFERENCED_COLUMNS,
    COLUMN_HAS_DEFERRABLE_CONSTRAINT,
    COLUMN_HAS_DEFERRABLE_FOREIGN_KEY,
} ObjectColumn;

static void dependency_free(void *data) {
    CatalogDependency *dependency = data;
    g_free(dependency->target_name);
    g_free(dependency);
}

static GPtrArray *parse_dependencies(const Rows *rows, int row) {
    GPtrArray *dependencies = g_ptr_array_new_with_free_func(dependency_free);
    json_auto_t *list = parse_json_cell(rows, row, COLUMN_DEPENDENCIES);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *fields = json_array_get(list, i);
        CatalogDependency *dependency = g_new(CatalogDependency, 1);
        *dependency = (CatalogDependency){
            .event = (DependencyEvent)*json_string_value(json_array_get(fields, 0)),
            .kind = (DependencyKind)*json_string_value(json_array_get(fields, 1)),
            .target_name = g_strdup(json_string_value(json_array_get(fields, 2))),
        };
        g_ptr_array_add(dependencies, dependency);
    }
    return dependencies;
}

static CatalogObject *parse_object(const Rows *rows, int row) {
    CatalogObject *object = g_new(CatalogObject, 1);
    *object = (CatalogObject){
        .kind = (CatalogObjectKind)*rows_get_cell(rows, row, COLUMN_KIND),
        .volatility = *rows_get_cell(rows, row, COLUMN_VOLATILITY),
        .oid = (uint32_t)rows_get_integer(rows, row, COLUMN_OID),
        .name = g_strdup(rows_get_cell(rows, row, COLUMN_NAME)),
        .unqualified_name = g_strdup(rows_get_cell(rows, row, COLUMN_UNQUALIFIED_NAME)),
        .partition_root = g_strdup(rows_get_cell(rows, row, COLUMN_PARTITION_ROOT)),
        .on_use_sql = g_strdup(rows_get_cell(rows, row, COLUMN_ON_USE_SQL)),
        .on_write_sql = g_strdup(rows_get_cell(rows, row, COLUMN_ON_WRITE_SQL)),
        .default_sql = g_strdup(rows_get_cell(rows, row, COLUMN_DEFAULT_SQL)),
        .dependencies = parse_dependencies(rows, row),
        .referenced_columns = g_ptr_array_new_with_free_func(g_free),
        .has_deferrable_constraint = rows_get_boolean(rows, row, COLUMN_HAS_DEFERRABLE_CONSTRAINT),
        .has_deferrable_foreign_key =
            rows_get_boolean(rows, row, COLUMN_HAS_DEFERRABLE_FOREIGN_KEY),
    };
    read_name_list(object->referenced_columns, rows, row, COLUMN_REFERENCED_COLUMNS);
    return object;
}

static void catalog_object_free(void *data) {
    CatalogObject *object = data;
    g_free(object->name);
    g_free(object->unqualified_name);
    g_free(object->partition_root);
    g_free(object->on_use_sql);
    g_free(object->on_write_sql);
    g_free(object->default_sql);
    g_ptr_array_unref(object->dependencies);
    g_ptr_array_unref(object->referenced_columns);
    g_free(object);
}

CatalogCache *catalog_cache_new(Connection *connection, GError **error) {
    g_autoptr(Rows) rows = connection_query_rows(connection, IMPLICIT_DEPENDENCIES_QUERY, error);
    if (!rows)
        return nullptr;
    CatalogCache *catalog = g_new0(CatalogCache, 1);
    catalog->objects_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    catalog->implicit_function_names = g_ptr_array_new_with_free_func(g_free);
    read_name_list(catalog->implicit_function_names, rows, 0, IMPLICIT_COLUMN_FUNCTION_NAMES);
    catalog->implicit_sql = g_strdup(rows_get_cell(rows, 0, IMPLICIT_COLUMN_SQL));
    catalog->has_event_trigger = rows_get_boolean(rows, 0, IMPLICIT_COLUMN_HAS_EVENT_TRIGGER);
    return catalog;
}

void catalog_cache_free(CatalogCache *catalog) {
    g_hash_table_unref(catalog->objects_by_name);
    g_ptr_array_unref(catalog->implicit_function_names);
    g_free(catalog->implicit_sql);
    g_free(catalog);
}

/* Prepares `query` as `statement_name`, runs it for the SQL array `name_array`, and adds the
 * resulting objects to `catalog`. */
[[nodiscard]] static bool fetch_objects(CatalogCache *catalog, Connection *connection,
                                        const char *statement_name, const char *query,
                                        const char *name_array, GError **error) {
    g_autofree char *definition = g_strconcat("(text[], text) AS ", query, nullptr);
    g_autofree char *sql =
        g_strdup_printf("EXECUTE %s(%s, '" INTERNAL_SCHEMA "')", statement_name, name_array);
    g_autoptr(Rows) rows =
        connection_prepare_statement(connection, statement_name, definition, error)
            ? connection_query_rows(connection, sql, error)
            : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++) {
        CatalogObject *object = parse_object(rows, row);
        g_ptr_array_add(g_hash_table_lookup(catalog->objects_by_name, object->unqualified_name),
                        object);
    }
    return rows != nullptr;
}

bool catalog_cache_fetch_objects(CatalogCache *catalog, Connection *connection, GHashTable *names,
                                 GError **error) {
    g_autoptr(GString) missing_names = g_string_new(nullptr);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, names);
    for (void *name; g_hash_table_iter_next(&iterator, &name, nullptr);) {
        if (g_hash_table_contains(catalog->objects_by_name, name))
            continue;
        g_hash_table_insert(catalog->objects_by_name, g_strdup(name),
                            g_ptr_array_new_with_free_func(catalog_object_free));
        g_string_append(missing_names, missing_names->len ? "," : "ARRAY[");
        sql_append_literal(missing_names, name);
    }
    if (!missing_names->len)
        return true;
    g_string_append_c(missing_names, ']');
    return fetch_objects(catalog, connection, "relations", RELATIONS_QUERY, missing_names->str,
                         error) &&
           fetch_objects(catalog, connection, "functions", FUNCTIONS_QUERY, missing_names->str,
                         error);
}

[[nodiscard]] static bool fetch_names_from_query(CatalogCache *catalog, Connection *connection,
                                                 const char *query, GError **error) {
    g_autoptr(Rows) rows = connection_query_rows(connection, query, error);
    g_autoptr(GHashTable) names = string_set_new();
    for (int row = 0; rows && row < rows->row_count; row++)
        g_hash_table_add(names, g_strdup(rows_get_cell(rows, row, 0)));
    return rows && catalog_cache_fetch_objects(catalog, connection, names, error);
}

bool catalog_cache_fetch_functions(CatalogCache *catalog, Connection *connection, GError **error) {
    return fetch_names_from_query(catalog, connection,
                                  "SELECT proname FROM pg_proc WHERE oid >= 16384", error);
}

bool catalog_cache_fetch_relations(CatalogCache *catalog, Connection *connection, GError **error) {
    return fetch_names_from_query(
        catalog, connection,
        "SELECT relname FROM pg_class WHERE oid >= 16384 AND relkind NOT IN ('i', 't')", error);
}

CatalogObject *catalog_cache_find_object(const CatalogCache *catalog, const char *name,
                                         uint32_t oid) {
    const GPtrArray *objects = g_hash_table_lookup(catalog->objects_by_name, name);
    for (guint i = 0; objects && i < objects->len; i++)
        if (((CatalogObject *)objects->pdata[i])->oid == oid)
            return objects->pdata[i];
    return nullptr;
}

bool catalog_object_has_dependency(const CatalogObject *object, DependencyEvent event) {
    EACH (const CatalogDependency, dependency, object->dependencies)
        if (dependency->event == event)
            return true;
    return false;
}

bool catalog_object_has_trigger_function(const CatalogObject *table, const char *function_name) {
    EACH (const CatalogDependency, dependency, table->dependencies)
        if (dependency->kind == DEPENDENCY_CALL &&
            g_str_equal(dependency->target_name, function_name))
            return true;
    return false;
}

bool catalog_object_has_child_tables(const CatalogObject *object) {
    return object->kind == CATALOG_OBJECT_TABLE &&
           catalog_object_has_dependency(object, DEPENDENCY_ON_USE);
}

bool catalog_object_is_relation(const CatalogObject *object) {
    return *object->partition_root != '\0';
}
