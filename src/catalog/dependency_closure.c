#include "catalog/dependency_closure.h"

/* The properties that a statement in an instrumented function can have without a pause point. */
constexpr BitSet PROPERTIES_WITHOUT_PAUSE =
    BIT(SQL_PROPERTY_CLOCK) | BIT(SQL_PROPERTY_NOTIFY) | BIT(SQL_PROPERTY_LISTEN);

static const DependencyEvent EVENTS_BY_OPERATION[WRITE_OPERATION_COUNT] = {
    [WRITE_OPERATION_INSERT] = DEPENDENCY_ON_INSERT,
    [WRITE_OPERATION_UPDATE] = DEPENDENCY_ON_UPDATE,
    [WRITE_OPERATION_DELETE] = DEPENDENCY_ON_DELETE,
};

DependencyClosure *closure_new(ClosureDepth depth) {
    DependencyClosure *closure = g_new(DependencyClosure, 1);
    *closure = (DependencyClosure){
        .depth = depth,
        .used_objects = g_hash_table_new(nullptr, nullptr),
        .read_objects = g_hash_table_new(nullptr, nullptr),
        .written_objects = g_hash_table_new(nullptr, nullptr),
        .visited_texts = g_hash_table_new(nullptr, nullptr),
        .dependency_code = g_array_new(FALSE, FALSE, sizeof(DependencyCode)),
        .active_dependencies = g_hash_table_new(nullptr, nullptr),
    };
    sql_references_init(&closure->indirect_references);
    sql_references_init(&closure->references);
    return closure;
}

void closure_free(DependencyClosure *closure) {
    sql_references_clear(&closure->references);
    g_hash_table_unref(closure->used_objects);
    g_hash_table_unref(closure->read_objects);
    g_hash_table_unref(closure->written_objects);
    g_hash_table_unref(closure->visited_texts);
    g_array_unref(closure->dependency_code);
    g_hash_table_unref(closure->active_dependencies);
    sql_references_clear(&closure->indirect_references);
    g_free(closure);
}

void closure_add_implicit_dependencies(DependencyClosure *closure, const CatalogCache *catalog) {
    EACH (const char, name, catalog->implicit_function_names)
        sql_references_add_call(&closure->references, name);
    sql_references_add_code(&closure->references, catalog->implicit_sql, CODE_EXPRESSION);
    /* The functions of event triggers are not analysed, so they count as a schema change. */
    if (catalog->has_event_trigger)
        closure->references.properties |= BIT(SQL_PROPERTY_SCHEMA_CHANGE);
}

static void add_dependency_code(DependencyClosure *closure, const CatalogObject *object,
                                const char *text, CodeKind kind) {
    if (!*text || !g_hash_table_add(closure->visited_texts, (char *)text))
        return;
    const DependencyCode code = {object, text, kind};
    g_array_append_val(closure->dependency_code, code);
    sql_references_add_code(&closure->references, text, kind);
    sql_references_add_code(&closure->indirect_references, text, kind);
}

/* Adds the references of a statement that performs `dependency->kind` on the target. As in SQL
 * text, the target's name matches every object that has the name. */
static void add_dependency_target(SqlReferences *references, const CatalogDependency *dependency) {
    const char *name = dependency->target_name;
    switch (dependency->kind) {
    case DEPENDENCY_READ: sql_references_add_read(references, name); break;
    case DEPENDENCY_CALL: sql_references_add_call(references, name); break;
    case DEPENDENCY_DELETE: sql_references_add_delete(references, name); break;
    case DEPENDENCY_WRITE: sql_references_add_write(references, name, false); break;
    case DEPENDENCY_WRITE_DEFAULTS: sql_references_add_write(references, name, true); break;
    }
}

void closure_add_observed_relations(DependencyClosure *closure, const CatalogCache *catalog) {
    static const DependencyKind KINDS[] = {DEPENDENCY_READ, DEPENDENCY_WRITE};
    for (size_t i = 0; catalog->observed_relations && i < G_N_ELEMENTS(KINDS); i++)
        EACH (char, name, catalog->observed_relations) {
            const CatalogDependency dependency = {
                .event = DEPENDENCY_ON_USE, .kind = KINDS[i], .target_name = name};
            add_dependency_target(&closure->references, &dependency);
            add_dependency_target(&closure->indirect_references, &dependency);
        }
}

static void activate_dependencies(DependencyClosure *closure, const CatalogObject *object,
                                  DependencyEvent event) {
    EACH (CatalogDependency, dependency, object->dependencies)
        if (dependency->event == event &&
            g_hash_table_add(closure->active_dependencies, dependency)) {
            add_dependency_target(&closure->references, dependency);
            add_dependency_target(&closure->indirect_references, dependency);
        }
}

static void add_use_dependencies(DependencyClosure *closure, const char *name,
                                 const CatalogObject *object) {
    SqlReferences *references = &closure->references;
    switch (object->kind) {
    case CATALOG_OBJECT_BUILT_IN_FUNCTION:
    case CATALOG_OBJECT_COMPILED_FUNCTION:
    case CATALOG_OBJECT_OTHER_FUNCTION:
        references->properties |= sql_get_c_function_properties(
            name, object->kind == CATALOG_OBJECT_BUILT_IN_FUNCTION, object->volatility);
        break;
    case CATALOG_OBJECT_SQL_FUNCTION:
    case CATALOG_OBJECT_PLPGSQL_FUNCTION:
        references->properties |= BIT(SQL_PROPERTY_USER_CODE);
        activate_dependencies(closure, object, DEPENDENCY_ON_USE);
        closure->has_instrumented_function |= object->is_instrumented;
        const CodeKind kind =
            object->kind == CATALOG_OBJECT_SQL_FUNCTION ? CODE_STATEMENTS : CODE_PLPGSQL;
        if (closure->depth == CLOSURE_DEPTH_ALL || !object->is_instrumented)
            add_dependency_code(closure, object, object->on_use_sql, kind);
        else
            references->properties |=
                sql_collect_properties(object->on_use_sql, kind) & PROPERTIES_WITHOUT_PAUSE;
        break;
    case CATALOG_OBJECT_FOREIGN_TABLE:
        references->properties |= BIT(SQL_PROPERTY_SCHEMA_CHANGE);
        break;
    default:
        add_dependency_code(closure, object, object->on_use_sql, CODE_EXPRESSION);
        activate_dependencies(closure, object, DEPENDENCY_ON_USE);
    }
}

static bool can_change_key(const DependencyClosure *closure, const CatalogObject *table,
                           BitSet operations) {
    bool is_key_assigned = operations == ALL_WRITE_OPERATIONS;
    EACH (const char, column, table->referenced_columns)
        is_key_assigned |= g_hash_table_contains(closure->references.assigned_names, column);
    return bitset_contains(operations, WRITE_OPERATION_UPDATE) && is_key_assigned;
}

static void add_write_dependencies(DependencyClosure *closure, const CatalogObject *object,
                                   BitSet operations) {
    if (g_hash_table_add(closure->written_objects, (CatalogObject *)object) &&
        object->kind == CATALOG_OBJECT_VIEW) {
        sql_references_add_write_targets(&closure->references, object->on_use_sql);
        sql_references_add_write_targets(&closure->indirect_references, object->on_use_sql);
    }
    add_dependency_code(closure, object, object->on_write_sql, CODE_EXPRESSION);
    activate_dependencies(closure, object, DEPENDENCY_ON_WRITE);
    if (closure_has_property(closure, SQL_PROPERTY_DEFAULTS) &&
        (bitset_contains(operations, WRITE_OPERATION_INSERT) ||
         closure_has_property(closure, SQL_PROPERTY_DEFAULT_KEYWORD))) {
        add_dependency_code(closure, object, object->default_sql, CODE_EXPRESSION);
        activate_dependencies(closure, object, DEPENDENCY_ON_DEFAULT);
    }
    if (closure->depth != CLOSURE_DEPTH_ALL)
        return;
    EACH_BIT (operation, operations)
        activate_dependencies(closure, object, EVENTS_BY_OPERATION[operation]);
    if (can_change_key(closure, object, operations))
        activate_dependencies(closure, object, DEPENDENCY_ON_KEY_CHANGE);
}

static void resolve_name(DependencyClosure *closure, const CatalogCache *catalog,
                         const char *name) {
    SqlReferences *references = &closure->references;
    const GPtrArray *objects = g_hash_table_lookup(catalog->objects_by_name, name);
    /* TRUNCATE ... CASCADE propagates along every foreign key, so each name counts as written. */
    const bool has_truncate_cascade = closure_has_property(closure, SQL_PROPERTY_TRUNCATE) &&
                                      closure_has_property(closure, SQL_PROPERTY_CASCADE);
    const BitSet operations = has_truncate_cascade
                                  ? ALL_WRITE_OPERATIONS
                                  : sql_references_get_operations(references, name);
    if (sql_references_get_operations(references, name) && g_str_has_prefix(name, "pg_"))
        references->properties |= BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    EACH (CatalogObject, object, objects) {
        const bool is_relation = catalog_object_is_relation(object),
                   is_read = sql_references_get_read_count(references, name);
        if (is_relation ? !is_read && !operations
                        : object->kind == CATALOG_OBJECT_BUILT_IN_FUNCTION &&
                              !g_hash_table_contains(references->called_names, name))
            continue;
        if (is_read)
            g_hash_table_add(closure->read_objects, object);
        if (g_hash_table_add(closure->used_objects, object))
            add_use_dependencies(closure, name, object);
        if (is_relation && operations)
            add_write_dependencies(closure, object, operations);
    }
}

static guint get_closure_size(const DependencyClosure *closure) {
    return g_hash_table_size(closure->used_objects) + g_hash_table_size(closure->written_objects) +
           closure->dependency_code->len + g_hash_table_size(closure->active_dependencies);
}

bool closure_resolve_dependencies(DependencyClosure *closure, CatalogCache *catalog,
                                  Connection *connection, GError **error) {
    for (guint size = G_MAXUINT; size != get_closure_size(closure);) {
        size = get_closure_size(closure);
        if (!catalog_cache_fetch_objects(catalog, connection, closure->references.names, error))
            return false;
        g_autofree void **names =
            g_hash_table_get_keys_as_array(closure->references.names, nullptr);
        for (void **name = names; *name; name++)
            resolve_name(closure, catalog, *name);
    }
    const bool has_dynamic_sql = closure_has_property(closure, SQL_PROPERTY_DYNAMIC_SQL);
    closure->is_schema_change_assumed =
        has_dynamic_sql && !closure_has_property(closure, SQL_PROPERTY_SCHEMA_CHANGE) &&
        !closure_has_property(closure, SQL_PROPERTY_QUOTED_DDL);
    closure->references.properties |= has_dynamic_sql ? BIT(SQL_PROPERTY_SCHEMA_CHANGE) : 0;
    return true;
}

static int compare_objects_by_name(const void *left, const void *right) {
    const CatalogObject *a = *(CatalogObject *const *)left, *b = *(CatalogObject *const *)right;
    const int order = strcmp(a->name, b->name);
    return order ? order : (a->oid > b->oid) - (a->oid < b->oid);
}

GPtrArray *closure_list_objects(GHashTable *objects) {
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, objects);
    for (void *object; g_hash_table_iter_next(&iterator, &object, nullptr);)
        g_ptr_array_add(list, object);
    g_ptr_array_sort(list, compare_objects_by_name);
    return list;
}

GPtrArray *closure_list_names(GHashTable *objects, CatalogObjectKind kind) {
    g_autoptr(GPtrArray) sorted = closure_list_objects(objects);
    GPtrArray *names = g_ptr_array_new();
    EACH (const CatalogObject, object, sorted)
        if (object->kind == kind &&
            (!names->len || !g_str_equal(names->pdata[names->len - 1], object->name)))
            g_ptr_array_add(names, object->name);
    return names;
}

char *closure_build_oid_condition(GHashTable *objects, const char *column) {
    g_autoptr(GPtrArray) sorted = closure_list_objects(objects);
    GString *condition = g_string_new(nullptr);
    g_string_printf(condition, "%s IN (0", column);
    EACH (const CatalogObject, object, sorted)
        g_string_append_printf(condition, ", %u", object->oid);
    g_string_append_c(condition, ')');
    return g_string_free(condition, FALSE);
}
