#include "instrument/row_security.h"

#include "sql/sql_text.h"

/* The columns of ROW_SECURITY_TABLES_QUERY. */
enum { COLUMN_IS_ACTIVE, COLUMN_SESSION_ROLE };

static const char ROW_SECURITY_TABLES_QUERY[] = {
#embed "row_security_tables.sql" suffix(, )
    0};

static const char TRANSFER_OWNERSHIP_QUERY[] = {
#embed "transfer_ownership.sql" suffix(, )
    0};

/* The function is declared IMMUTABLE so that the planner folds it to a constant. A policy then
 * applies either completely or not at all, and the plans of the sessions do not change. */
static const char BYPASS_FUNCTION_SQL[] =
    "CREATE SCHEMA IF NOT EXISTS " INTERNAL_SCHEMA ";"
    "CREATE OR REPLACE FUNCTION " INTERNAL_SCHEMA
    ".sees_all() RETURNS bool LANGUAGE sql IMMUTABLE PARALLEL SAFE"
    " RETURN pg_catalog.current_setting('pgweave.sees_all', true) IS NOT DISTINCT FROM "
    "'on';" GRANT_INTERNAL_SCHEMA;

static const char BYPASS_POLICIES_QUERY[] = {
#embed "bypass_policies.sql" suffix(, )
    0};

/* Runs `prologue` and then each statement that `query` returns, with `suffix` appended. Runs
 * nothing if `query` returns no rows. */
[[nodiscard]] static bool run_generated_statements(ControlContext control, const char *query,
                                                   const char *prologue, const char *suffix,
                                                   GError **error) {
    g_autoptr(Rows) statements = connection_query_rows(control.connection, query, error);
    if (!statements || !statements->row_count)
        return statements != nullptr;
    g_autoptr(GString) sql = g_string_new(control_get_trigger_bypass_sql(control));
    g_string_append(sql, prologue);
    for (int row = 0; row < statements->row_count; row++)
        g_string_append_printf(sql, "%s%s", rows_get_cell(statements, row, 0), suffix);
    return connection_exec_sql(control.connection, sql->str, error);
}

bool row_security_create_bypass_policies(const RowSecurity *security, ControlContext control,
                                         GError **error) {
    if (!security->needs_bypass ||
        run_generated_statements(control, BYPASS_POLICIES_QUERY, BYPASS_FUNCTION_SQL, "", error))
        return true;
    g_prefix_error(error, "row-level security would hide rows from the checks; connect as the "
                          "tables' owner, or as a role with BYPASSRLS: ");
    return false;
}

[[nodiscard]] static bool transfer_ownership(ControlContext control, const char *role,
                                             GError **error) {
    g_autoptr(GString) suffix = g_string_new(nullptr);
    sql_append_identifier(suffix, role);
    g_string_append_c(suffix, ';');
    return run_generated_statements(control, TRANSFER_OWNERSHIP_QUERY, "", suffix->str, error);
}

[[nodiscard]] static bool check_session_roles(Connection *connection, const Spec *spec,
                                              GError **error) {
    EACH (const SessionDef, def, spec->session_defs) {
        if (!def->role)
            continue;
        g_autoptr(GString) sql = g_string_new("SELECT; SET LOCAL ROLE ");
        sql_append_identifier(sql, def->role);
        g_autoptr(Reply) reply = connection_run_sql(connection, sql->str, error);
        if (!reply)
            return false;
        if (reply_get_error(reply))
            return source_position_set_error(error, def->position,
                                             "session \"%s\" cannot run as %s: %s", def->name,
                                             def->role, reply_get_error(reply)->message);
    }
    return true;
}

bool row_security_detect(RowSecurity *security, ControlContext control, const Spec *spec,
                         bool changes_schema, GError **error) {
    g_autoptr(Rows) tables =
        connection_query_rows(control.connection, ROW_SECURITY_TABLES_QUERY, error);
    for (int row = 0; tables && row < tables->row_count; row++) {
        security->needs_bypass |= rows_get_boolean(tables, row, COLUMN_IS_ACTIVE);
        if (!security->session_role)
            security->session_role = g_strdup(rows_get_cell(tables, row, COLUMN_SESSION_ROLE));
    }
    security->needs_bypass |= !control.is_superuser && changes_schema;
    return tables && check_session_roles(control.connection, spec, error);
}

void row_security_clear(RowSecurity *security) {
    g_free(security->session_role);
    *security = (RowSecurity){};
}

bool row_security_configure_database(const RowSecurity *security, ControlContext control,
                                     GError **error) {
    return (!security->session_role ||
            transfer_ownership(control, security->session_role, error)) &&
           row_security_create_bypass_policies(security, control, error);
}

bool row_security_enable_bypass(const RowSecurity *security, Connection *connection,
                                GError **error) {
    return !security->needs_bypass ||
           connection_exec_sql(connection, "SET pgweave.sees_all = on; DISCARD PLANS", error);
}
