#include "instrument/instrumentation.h"

#include "instrument/pause_lock.h"
#include "instrument/pause_triggers.h"

/* The columns of VOLATILE_FUNCTIONS_QUERY. */
enum { COLUMN_OID, COLUMN_NAME, COLUMN_LANGUAGE, COLUMN_DEFINITION };

static const char VOLATILE_FUNCTIONS_QUERY[] = {
#embed "volatile_functions.sql" suffix(, )
    0};

/* The context of the PausePointSink callbacks, which store their errors in *error. */
typedef struct {
    PausePointRegistry *registry;
    InstrumentationTarget target;
    /* False for code that a step created, which `target.catalog` does not describe. */
    bool is_catalog_current;
    GError **error;
} PausePointSinkContext;

Instrumentation *instrumentation_new(void) {
    Instrumentation *instrumentation = g_new0(Instrumentation, 1);
    instrumentation->uninstrumented_objects =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return instrumentation;
}

void instrumentation_free(Instrumentation *instrumentation) {
    g_clear_pointer(&instrumentation->registry, pause_registry_free);
    if (instrumentation->script)
        g_string_free(instrumentation->script, TRUE);
    g_hash_table_unref(instrumentation->uninstrumented_objects);
    g_free(instrumentation);
}

static bool has_database_access(void *data, const char *code, CodeKind kind) {
    const PausePointSinkContext *context = data;
    const InstrumentationTarget *target = &context->target;
    /* The SQL that an application server sends during startup is part of setup. */
    if (!context->registry)
        return false;
    g_autoptr(DependencyClosure) closure = closure_new(CLOSURE_DEPTH_ALL);
    closure_add_implicit_dependencies(closure, target->catalog);
    sql_references_add_code(&closure->references, code, kind);
    if (!context->is_catalog_current || *context->error ||
        !closure_resolve_dependencies(closure, target->catalog, target->control.connection,
                                      context->error))
        return true;
    constexpr BitSet ACCESS_PROPERTIES =
        BIT(SQL_PROPERTY_WRITE) | BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_TABLE_LOCK) |
        BIT(SQL_PROPERTY_ADVISORY_LOCK) | BIT(SQL_PROPERTY_INNER_COMMIT) |
        BIT(SQL_PROPERTY_INDIRECT) | BIT(SQL_PROPERTY_NONDETERMINISTIC) |
        BIT(SQL_PROPERTY_SERVER_STATE) | BIT(SQL_PROPERTY_STATEMENT_CLOCK) |
        BIT(SQL_PROPERTY_TRANSACTION_IDS);
    g_autoptr(GPtrArray) objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, object, objects)
        if (catalog_object_is_relation(object))
            return true;
    /* A query may read a table that a step created, which is not in the catalog cache. */
    return (closure->references.properties & ACCESS_PROPERTIES) ||
           (closure_has_property(target->closure, SQL_PROPERTY_SCHEMA_CHANGE) &&
            closure_has_property(closure, SQL_PROPERTY_QUERY));
}

static int add_pause_point(void *data, const StatementPausePoint *point) {
    const PausePointSinkContext *context = data;
    return context->registry ? pause_registry_add_statement(context->registry, point)
                             : SNAPSHOT_PAUSE_POINT_ID;
}

char *instrumentation_rewrite_sql(Instrumentation *instrumentation, InstrumentationTarget target,
                                  const char *sql, bool is_instrumented, GError **error) {
    PausePointSinkContext context = {instrumentation->registry, target, true, error};
    const PausePointSink sink = {has_database_access, add_pause_point, &context};
    g_autofree char *rewritten = rewrite_statements(sql, is_instrumented ? &sink : nullptr);
    if (*error)
        return nullptr;
    return rewritten ? g_steal_pointer(&rewritten) : g_strdup(sql);
}

/* Appends to `patches` an InstrumentationPatch for each function in pg_proc `p` that satisfies
 * `condition` and needs pause points. */
[[nodiscard]] static bool plan_function_patches(PausePointSinkContext *context,
                                                const char *condition, GPtrArray *patches) {
    const PausePointSink sink = {has_database_access, add_pause_point, context};
    g_autofree char *query =
        g_strdup_printf("%s AND (%s) ORDER BY p.oid", VOLATILE_FUNCTIONS_QUERY, condition);
    g_autoptr(Rows) rows =
        connection_query_rows(context->target.control.connection, query, context->error);
    for (int row = 0; rows && row < rows->row_count && !*context->error; row++) {
        const char *function_name = rows_get_cell(rows, row, COLUMN_NAME),
                   *language = rows_get_cell(rows, row, COLUMN_LANGUAGE),
                   *definition = rows_get_cell(rows, row, COLUMN_DEFINITION);
        const bool is_plpgsql = g_str_equal(language, "plpgsql");
        g_autofree char *object_name = g_strdup_printf("function %s()", function_name);
        if (!is_plpgsql && !g_str_equal(language, "sql")) {
            patch_list_add_patch(patches, object_name, nullptr);
            continue;
        }
        if (strstr(definition, INTERNAL_SCHEMA ".pause(") ||
            strstr(definition, INTERNAL_SCHEMA ".dynamic("))
            continue;
        g_autofree char *rewritten = rewrite_function(definition, function_name, is_plpgsql, &sink);
        if (!rewritten)
            continue;
        /* check_function_bodies detects a misplaced pause point. It stays off for an SQL function,
         * where it would also require every referenced table to exist. */
        patch_list_add_patch(patches, object_name,
                             g_strdup_printf("SET LOCAL check_function_bodies = %s; %s;",
                                             is_plpgsql ? "on" : "off", rewritten));
        CatalogObject *object =
            catalog_cache_find_object(context->target.catalog, function_name,
                                      (uint32_t)rows_get_integer(rows, row, COLUMN_OID));
        if (object)
            object->is_instrumented = true;
    }
    return !*context->error;
}

/* Runs each of `patches` after `settings_sql`. Appends the SQL of each successful patch to
 * `script`, and maps the object name of each other patch to the reason in `failures`. */
[[nodiscard]] static bool apply_patches(ControlContext control, const GPtrArray *patches,
                                        const char *settings_sql, GHashTable *failures,
                                        GString *script, GError **error) {
    EACH (const InstrumentationPatch, patch, patches) {
        g_autofree char *sql = patch->sql ? g_strconcat(control_get_trigger_bypass_sql(control),
                                                        settings_sql, patch->sql, nullptr)
                                          : nullptr;
        g_autoptr(Reply) reply = sql ? connection_run_sql(control.connection, sql, error) : nullptr;
        const StatementResult *failure = reply_get_error(reply);
        if (sql && !reply)
            return false;
        if (sql && !failure)
            g_string_append(script, patch->sql);
        else
            g_hash_table_insert(failures, g_strdup(patch->object_name),
                                g_strdup(failure ? failure->message
                                                 : "it is written neither in PL/pgSQL nor in SQL"));
    }
    return true;
}

[[nodiscard]] static bool plan_patches(PausePointRegistry *registry, InstrumentationTarget target,
                                       GPtrArray *patches, GError **error) {
    /* An application, dynamic SQL and a function that a step defines can use any object. */
    const bool can_use_any_object =
        target.has_application || closure_has_property(target.closure, SQL_PROPERTY_DYNAMIC_SQL) ||
        closure_has_property(target.closure, SQL_PROPERTY_DEFINES_FUNCTION);
    g_autofree char *function_condition =
        can_use_any_object ? g_strdup("true")
                           : closure_build_oid_condition(target.closure->used_objects, "p.oid");
    g_autofree char *table_condition =
        can_use_any_object ? g_strdup("true")
                           : closure_build_oid_condition(target.closure->written_objects, "c.oid");
    PausePointSinkContext context = {registry, target, true, error};
    if (can_use_any_object &&
        !catalog_cache_fetch_functions(target.catalog, target.control.connection, error))
        return false;
    return plan_function_patches(&context, function_condition, patches) &&
           pause_triggers_plan_patches(target.control.connection, registry, table_condition,
                                       closure_can_change_schema(target.closure), patches, error);
}

/* Wrapping the query of such a view would change its behaviour: for example, the view would stop
 * being updatable. */
void instrumentation_skip_locking_views(Instrumentation *instrumentation,
                                        const DependencyClosure *closure) {
    g_autoptr(GPtrArray) objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, object, objects)
        if (object->kind == CATALOG_OBJECT_VIEW &&
            bitset_contains(sql_collect_properties(object->on_use_sql, CODE_EXPRESSION),
                            SQL_PROPERTY_ROW_LOCK))
            g_hash_table_insert(instrumentation->uninstrumented_objects,
                                g_strdup_printf("view %s", object->name),
                                g_strdup("its own query locks rows"));
}

[[nodiscard]] static bool build_and_apply_patches(Instrumentation *instrumentation,
                                                  InstrumentationTarget target, GError **error) {
    g_autoptr(GPtrArray) patches = patch_list_new();
    instrumentation->registry = pause_registry_new();
    instrumentation->script = g_string_new(control_get_trigger_bypass_sql(target.control));
    instrumentation_skip_locking_views(instrumentation, target.closure);
    return plan_patches(instrumentation->registry, target, patches, error) &&
           apply_patches(target.control, patches, "", instrumentation->uninstrumented_objects,
                         instrumentation->script, error);
}

[[nodiscard]] static bool record_setup_watermark(Instrumentation *instrumentation,
                                                 Connection *connection, GError **error) {
    g_autoptr(Rows) rows = connection_query_rows(
        connection,
        "SELECT (SELECT max(oid) FROM pg_class), pg_snapshot_xmin(pg_current_snapshot())::xid",
        error);
    if (rows) {
        instrumentation->setup_watermark.max_relation_oid = (uint32_t)rows_get_integer(rows, 0, 0);
        instrumentation->setup_watermark.snapshot_xmin = (uint32_t)rows_get_integer(rows, 0, 1);
    }
    return rows != nullptr;
}

bool instrumentation_create_functions(Instrumentation *instrumentation,
                                      InstrumentationTarget target, GError **error) {
    if (instrumentation->has_functions)
        return true;
    g_autoptr(GString) sql = g_string_new(control_get_trigger_bypass_sql(target.control));
    pause_lock_append_functions(
        sql, target.has_application ? ~(BitSet)0 : target.closure->references.properties);
    instrumentation->has_functions = true;
    return connection_exec_sql(target.control.connection, sql->str, error);
}

void instrumentation_mark_functions_dropped(Instrumentation *instrumentation) {
    instrumentation->has_functions = false;
}

bool instrumentation_patch_database(Instrumentation *instrumentation, InstrumentationTarget target,
                                    bool is_template_copy, GError **error) {
    if (!instrumentation_create_functions(instrumentation, target, error))
        return false;
    const bool is_patched =
        is_template_copy ||
        (instrumentation->registry
             ? connection_exec_sql(target.control.connection, instrumentation->script->str, error)
             : build_and_apply_patches(instrumentation, target, error));
    return is_patched &&
           (!closure_has_property(target.closure, SQL_PROPERTY_SCHEMA_CHANGE) ||
            record_setup_watermark(instrumentation, target.control.connection, error));
}

static char *format_unsupported_reason(const char *object_name, const char *cause) {
    return g_strdup_printf("pgweave cannot pause %s (%s), so races inside it are not seen; `whole` "
                           "on the step accepts that",
                           object_name, cause);
}

bool instrumentation_patch_new_objects(Instrumentation *instrumentation,
                                       InstrumentationTarget target, char **reason,
                                       GError **error) {
    g_autofree char *function_condition = g_strdup_printf(
        "age(p.xmin) <= age('%u'::xid)", instrumentation->setup_watermark.snapshot_xmin);
    g_autofree char *table_condition =
        g_strdup_printf("c.oid > %u", instrumentation->setup_watermark.max_relation_oid);
    g_autoptr(GPtrArray) patches = patch_list_new();
    g_autoptr(GHashTable) failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) unused_script = g_string_new(nullptr);
    PausePointSinkContext context = {instrumentation->registry, target, false, error};
    if ((closure_has_property(target.closure, SQL_PROPERTY_DEFINES_FUNCTION) &&
         !plan_function_patches(&context, function_condition, patches)) ||
        !pause_triggers_plan_patches(target.control.connection, instrumentation->registry,
                                     table_condition, true, patches, error) ||
        !apply_patches(target.control, patches, "SET LOCAL lock_timeout = 20;", failures,
                       unused_script, error))
        return false;
    EACH (const InstrumentationPatch, patch, patches)
        if (!*reason && g_hash_table_contains(failures, patch->object_name))
            *reason = format_unsupported_reason(patch->object_name,
                                                g_hash_table_lookup(failures, patch->object_name));
    return true;
}

/* Returns the message for the first uninstrumented object in `closure`, or nullptr. A table counts
 * only if it is written. */
static char *describe_uninstrumented_object(const Instrumentation *instrumentation,
                                            const DependencyClosure *closure) {
    g_autoptr(GPtrArray) objects = closure_list_objects(closure->used_objects);
    EACH (const CatalogObject, object, objects) {
        const bool is_table =
            catalog_object_is_relation(object) && object->kind != CATALOG_OBJECT_VIEW;
        g_autofree char *object_name =
            g_strdup_printf(is_table                              ? "table %s"
                            : object->kind == CATALOG_OBJECT_VIEW ? "view %s"
                                                                  : "function %s()",
                            object->name);
        const char *cause =
            g_hash_table_lookup(instrumentation->uninstrumented_objects, object_name);
        if (cause && (!is_table || g_hash_table_contains(closure->written_objects, object)))
            return format_unsupported_reason(object_name, cause);
    }
    return nullptr;
}

bool instrumentation_find_unsupported_reason(const Instrumentation *instrumentation,
                                             InstrumentationTarget target, const char *sql,
                                             char **reason, GError **error) {
    if (*reason || (!g_hash_table_size(instrumentation->uninstrumented_objects) &&
                    !closure_has_property(target.closure, SQL_PROPERTY_OPAQUE_DO_BLOCK)))
        return true;
    g_autoptr(DependencyClosure) closure = closure_new(CLOSURE_DEPTH_ALL);
    sql_references_add_code(&closure->references, sql, CODE_STATEMENTS);
    if (!closure_resolve_dependencies(closure, target.catalog, target.control.connection, error))
        return false;
    *reason = describe_uninstrumented_object(instrumentation, closure);
    if (!*reason && closure_has_property(closure, SQL_PROPERTY_OPAQUE_DO_BLOCK))
        *reason = format_unsupported_reason(
            "a DO block",
            "it is inside a function, in another language than PL/pgSQL, or spelt with escapes");
    return true;
}
