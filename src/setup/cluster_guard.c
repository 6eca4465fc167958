#include "setup/cluster_guard.h"

#include "pg/user_sql.h"
#include "setup/cluster_wide_sql.h"

static const char TEMPLATE_FUNCTIONS_QUERY[] = {
#embed "function_bodies.sql" suffix(, )
    0};

static GPtrArray *collect_sql_blocks(const Spec *spec) {
    GPtrArray *blocks = spec_list_assertion_blocks(spec);
    EACH (SqlBlock, requirement, spec->requirements)
        g_ptr_array_add(blocks, requirement);
    EACH (const SetupBlock, setup, spec->setups)
        if (setup->sql)
            g_ptr_array_add(blocks, setup->sql);
    EACH (const SessionDef, def, spec->session_defs)
        g_ptr_array_extend_and_steal(blocks, session_def_list_blocks(def));
    if (spec->teardown)
        g_ptr_array_add(blocks, spec->teardown);
    return blocks;
}

/* The first pass records the function definitions, because a block can call a function that a later
 * block defines. */
[[nodiscard]] static bool check_blocks(const ServerTarget *target, const Spec *spec,
                                       GHashTable *functions, bool *is_cluster_wide,
                                       GError **error) {
    g_autoptr(GPtrArray) blocks = collect_sql_blocks(spec);
    for (int pass = 0; pass < (g_hash_table_size(functions) ? 2 : 1); pass++)
        EACH (const SqlBlock, sql, blocks) {
            const char *statement = sql_find_cluster_wide_statement(sql->text, functions);
            if (statement && target->dsn)
                return source_position_set_error(error, sql_block_get_position(sql, statement),
                                                 CLUSTER_WIDE_ERROR_MESSAGE);
            *is_cluster_wide |= statement != nullptr;
        }
    return true;
}

bool cluster_guard_check_spec(const ServerTarget *target, const Spec *spec, GError **error) {
    if (target->dsn && spec->standby_mode)
        return error_set(error, ERROR_INPUT,
                         "%s: a spec with a standby needs a private server: pgweave never pauses, "
                         "stops or promotes a server that it did not start; leave out --dsn",
                         spec->path);
    g_autoptr(GHashTable) functions = function_body_table_new();
    bool is_cluster_wide = false;
    return check_blocks(target, spec, functions, &is_cluster_wide, error);
}

ClusterGuard *cluster_guard_new(void) {
    const ClusterGuard guard = {.stub_roles = g_ptr_array_new_with_free_func(g_free),
                                .function_definitions = function_body_table_new()};
    return g_memdup2(&guard, sizeof guard);
}

void cluster_guard_free(ClusterGuard *guard) {
    g_ptr_array_unref(guard->stub_roles);
    g_hash_table_unref(guard->function_definitions);
    g_free(guard);
}

void cluster_guard_begin_spec(ClusterGuard *guard) {
    guard->is_server_modified |= guard->has_created_roles;
    guard->has_created_roles = false;
}

bool cluster_guard_recheck_spec(ClusterGuard *guard, const ServerTarget *target, const Spec *spec,
                                GError **error) {
    return check_blocks(target, spec, guard->function_definitions, &guard->is_server_modified,
                        error);
}

bool cluster_guard_begin_setup(ClusterGuard *guard, const ServerTarget *target, const Spec *spec,
                               Connection *connection, GError **error) {
    g_hash_table_remove_all(guard->function_definitions);
    if (!target->template_database)
        return cluster_guard_recheck_spec(guard, target, spec, error);
    g_autoptr(Rows) rows = connection_query_rows(connection, TEMPLATE_FUNCTIONS_QUERY, error);
    for (int row = 0; rows && row < rows->row_count; row++)
        function_body_table_add_body(guard->function_definitions, rows_get_cell(rows, row, 0),
                                     rows_get_cell(rows, row, 1));
    return rows && cluster_guard_recheck_spec(guard, target, spec, error);
}

const char *cluster_guard_scan_sql(ClusterGuard *guard, const char *sql) {
    return sql_find_cluster_wide_statement(sql, guard->function_definitions);
}

void cluster_guard_mark_server_modified(ClusterGuard *guard) {
    guard->is_server_modified = true;
}

void cluster_guard_mark_roles_created(ClusterGuard *guard) {
    guard->has_created_roles = true;
}

void cluster_guard_add_stub_role(ClusterGuard *guard, const char *role_name) {
    g_ptr_array_add(guard->stub_roles, g_strdup(role_name));
    guard->has_created_roles = true;
}

void cluster_guard_set_database_config_modified(ClusterGuard *guard, bool is_modified) {
    guard->is_database_config_modified = is_modified;
}

void cluster_guard_clear_changes(ClusterGuard *guard) {
    guard->is_server_modified = guard->is_database_config_modified = false;
    g_ptr_array_set_size(guard->stub_roles, 0);
}
