#include "session/session_connection.h"

#include "sql/sql_text.h"

static const char *get_effective_level_name(IsolationLevel level, bool is_on_standby) {
    return isolation_level_get_sql_name(is_on_standby && level == ISOLATION_LEVEL_SERIALIZABLE
                                            ? ISOLATION_LEVEL_REPEATABLE_READ
                                            : level);
}

GPtrArray *session_build_default_settings(const Fixture *fixture, IsolationLevel level,
                                          bool is_on_standby, const char *role,
                                          bool defers_deadlock_check) {
    GPtrArray *defaults = session_defaults_new();
    session_defaults_add_setting(defaults, "default_transaction_isolation",
                                 get_effective_level_name(level, is_on_standby));
    if (defers_deadlock_check && fixture_get_workspace(fixture)->can_set_deadlock_timeout)
        session_defaults_add_setting(defaults, "deadlock_timeout", "1h");
    if (role || fixture_get_session_role(fixture))
        session_defaults_add_setting(defaults, "role",
                                     role ? role : fixture_get_session_role(fixture));
    return defaults;
}

Connection *session_open_connection(const Fixture *fixture, IsolationLevel level,
                                    bool is_on_standby, const char *role, GError **error) {
    const Workspace *workspace = fixture_get_workspace(fixture);
    g_autoptr(GPtrArray) defaults =
        session_build_default_settings(fixture, level, is_on_standby, role, false);
    if (!workspace->server && !workspace->target->is_stress_test)
        session_defaults_disable_timeouts(defaults, workspace->admin);
    Connection *connection = workspace_open_connection(
        workspace, is_on_standby,
        fixture_get_spec_properties(fixture)->resets_settings ? defaults : nullptr, error);
    if (connection) {
        connection->has_reply_limits = true;
        connection->timeout_us = workspace->target->step_timeout_us;
    }
    return connection;
}

char *session_format_role_sql(const Fixture *fixture, const char *role) {
    role = role ? role : fixture_get_session_role(fixture);
    GString *sql = g_string_new(role ? "SET ROLE " : "RESET ROLE");
    if (role)
        sql_append_identifier(sql, role);
    return g_string_free(sql, FALSE);
}

char *session_format_isolation_sql(IsolationLevel level, bool is_on_standby) {
    return g_strdup_printf("SET default_transaction_isolation = '%s'",
                           get_effective_level_name(level, is_on_standby));
}

bool session_has_uncommitted_writes(Connection *query_connection, const Connection *session,
                                    bool has_run_ddl, bool *has_writes, GError **error) {
    *has_writes = false;
    if (connection_get_transaction_status(session) != TRANSACTION_OPEN)
        return true;
    /* A transaction id does not prove a write, because row locks and sequences also assign one. */
    g_autofree char *query = g_strdup_printf(
        "SELECT backend_xid IS NOT NULL AND (%s OR EXISTS (SELECT FROM pg_locks l WHERE l.pid = "
        "a.pid AND mode = 'RowExclusiveLock'"
        " AND relation NOT IN (SELECT seqrelid FROM pg_sequence))) FROM pg_stat_get_activity(%d) a",
        has_run_ddl ? "true" : "false", session->pid);
    g_autoptr(Rows) rows = connection_query_rows(query_connection, query, error);
    *has_writes = rows && rows->row_count && rows_get_boolean(rows, 0, 0);
    return rows != nullptr;
}
