#include "pg/scratch_database.h"

#include "sql/sql_text.h"

#define SCRATCH_NAME_PREFIX "pgweave_"

static int compute_name_checksum(const char *name) {
    return (int)(1000000000 + hash_add_string(0, name) % 1000000000);
}

static int64_t parse_lock_key(const char *name) {
    return g_ascii_strtoll(name + strlen(SCRATCH_NAME_PREFIX), nullptr, 16);
}

char *scratch_create_database(Connection *admin, const char *template, GError **error) {
    g_autofree char *name =
        g_strdup_printf(SCRATCH_NAME_PREFIX "%07x%08x", g_random_int() >> 4, g_random_int());
    g_autoptr(GString) sql = g_string_new(nullptr);
    g_string_printf(sql, "CREATE DATABASE %s CONNECTION LIMIT %d TEMPLATE ", name,
                    compute_name_checksum(name));
    sql_append_identifier(sql, template ? template : "template0");
    if (!connection_exec_sqlf(admin, error, "SELECT pg_advisory_lock(%" PRId64 ")",
                              parse_lock_key(name)))
        return nullptr;
    g_autoptr(Reply) reply = connection_run_sql(admin, sql->str, error);
    const StatementResult *failure = reply_get_error(reply);
    if (reply && !failure)
        return g_steal_pointer(&name);
    if (!failure)
        return nullptr;
    const char *hint = "";
    if (g_str_equal(failure->sqlstate, "42501"))
        hint = template ? "\nThe role needs CREATEDB (ALTER ROLE ... CREATEDB), and must own the "
                          "template unless that is marked IS_TEMPLATE."
                        : "\nThe role needs CREATEDB: ALTER ROLE ... CREATEDB.";
    else if (g_str_equal(failure->sqlstate, "55006"))
        hint = "\nA template must have no sessions; name another database in --dsn.";
    error_set(error, ERROR_SERVER, "cannot create a scratch database: %s%s", failure->message,
              hint);
    return nullptr;
}

bool rollback_prepared_transactions(Connection *connection, int *count, GError **error) {
    g_autoptr(Rows) prepared =
        connection_query_rows(connection,
                              "SELECT format('ROLLBACK PREPARED %L', gid) FROM "
                              "pg_prepared_xacts WHERE database = current_database()",
                              error);
    for (int row = 0; prepared && row < prepared->row_count; row++)
        if (!connection_exec_sql(connection, rows_get_cell(prepared, row, 0), error))
            return false;
    if (prepared && count)
        *count = prepared->row_count;
    return prepared != nullptr;
}

bool scratch_terminate_sessions(Connection *admin, const char *name, GError **error) {
    return connection_exec_sqlf(
        admin, error,
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = "
        "'%s' AND usename = session_user AND backend_type = 'client backend'",
        name);
}

/* WITH (FORCE) fails if there is a prepared transaction, or an autovacuum worker that the role may
 * not signal. A plain DROP DATABASE terminates such workers itself. */
[[nodiscard]] static bool drop_database_without_force(Connection *admin,
                                                      const ConnectionParams *server,
                                                      const char *name, GError **error) {
    ConnectionParams database_params = *server;
    database_params.database = name;
    g_autoptr(Connection) connection = connection_new(&database_params, nullptr);
    if (connection) {
        connection->is_uninterruptible = true;
        (void)rollback_prepared_transactions(connection, nullptr, nullptr);
        g_clear_pointer(&connection, connection_free);
    }
    return scratch_terminate_sessions(admin, name, error) &&
           connection_exec_sqlf(admin, error, "DROP DATABASE IF EXISTS %s", name);
}

bool scratch_drop_database(Connection *admin, const ConnectionParams *server, const char *name,
                           GError **error) {
    return (connection_exec_sqlf(admin, nullptr, "DROP DATABASE IF EXISTS %s WITH (FORCE)", name) ||
            drop_database_without_force(admin, server, name, error)) &&
           connection_exec_sqlf(admin, error, "SELECT pg_advisory_unlock(%" PRId64 ")",
                                parse_lock_key(name));
}

bool scratch_drop_stale_databases(Connection *admin, const ConnectionParams *server) {
    /* The query reads pg_database before pg_locks, and a creator locks before it creates, so a
     * database in use is never selected. Advisory locks are local to a database, but pg_locks lists
     * those of all databases. */
    g_autoptr(Rows) unlocked_databases = connection_query_rows(
        admin,
        "SELECT datname, datconnlimit FROM pg_database WHERE datname ~ '^" SCRATCH_NAME_PREFIX
        "[0-9a-f]{15}$' AND pg_get_userbyid(datdba) = current_user "
        "AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND "
        "datname = '" SCRATCH_NAME_PREFIX
        "' || lpad(to_hex(classid::int8), 7, '0') || lpad(to_hex(objid::int8), 8, '0'))",
        nullptr);
    bool has_dropped_all = unlocked_databases != nullptr;
    for (int row = 0; unlocked_databases && row < unlocked_databases->row_count; row++)
        if (rows_get_integer(unlocked_databases, row, 1) ==
            compute_name_checksum(rows_get_cell(unlocked_databases, row, 0)))
            has_dropped_all &= scratch_drop_database(
                admin, server, rows_get_cell(unlocked_databases, row, 0), nullptr);
    return has_dropped_all;
}
