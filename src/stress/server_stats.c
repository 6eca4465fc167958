#include "stress/server_stats.h"

#define CLIENT_BACKENDS_SQL                                                                        \
    "FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"

[[nodiscard]] static bool query_integer(const Fixture *fixture, const char *query, int64_t *value,
                                        GError **error) {
    g_autoptr(Rows) rows =
        connection_query_rows(fixture_get_control_connection(fixture), query, error);
    *value = rows ? rows_get_integer(rows, 0, 0) : 0;
    return rows != nullptr;
}

[[nodiscard]] static bool read_counters(const Fixture *fixture, int64_t *wal_position,
                                        double *cpu_seconds, GError **error) {
    *cpu_seconds = fixture_get_workspace(fixture)->server
                       ? private_server_get_cpu_seconds(fixture_get_workspace(fixture)->server)
                       : 0;
    return query_integer(fixture, "SELECT pg_current_wal_insert_lsn() - '0/0'", wal_position,
                         error);
}

bool server_stats_begin_measurement(ServerStats *stats, const Fixture *fixture, GError **error) {
    *stats = (ServerStats){.fixture = fixture};
    return read_counters(fixture, &stats->wal_position, &stats->cpu_seconds, error);
}

bool server_stats_sample_lock_waits(ServerStats *stats, GError **error) {
    int64_t waiter_count;
    const Fixture *fixture = stats->fixture;
    if (!connection_prepare_statement(
            fixture_get_control_connection(fixture), "waiting",
            "AS SELECT count(*) " CLIENT_BACKENDS_SQL " AND wait_event_type = 'Lock'", error) ||
        !query_integer(fixture, "EXECUTE waiting", &waiter_count, error))
        return false;
    stats->sample_count++;
    stats->lock_waiter_count += waiter_count;
    return true;
}

bool server_stats_end_measurement(const ServerStats *stats, LoadFindings *findings,
                                  int retained_connection_count, GError **error) {
    const Fixture *fixture = stats->fixture;
    const bool is_pooled = fixture_get_control_connection(fixture)->pid !=
                           PQbackendPID(fixture_get_control_connection(fixture)->libpq);
    g_autofree char *disconnect_condition = g_strdup_printf(
        "SELECT count(*) <= %d " CLIENT_BACKENDS_SQL " AND application_name = 'pgweave'",
        retained_connection_count);
    int64_t wal_position, is_durable;
    double cpu_seconds;
    if ((!is_pooled &&
         !connection_wait_until(fixture_get_control_connection(fixture), disconnect_condition,
                                "the clients to disconnect", error)) ||
        !read_counters(fixture, &wal_position, &cpu_seconds, error) ||
        !query_integer(fixture, "SELECT coalesce(sum(n_dead_tup), 0) FROM pg_stat_user_tables",
                       &findings->dead_tuple_count, error) ||
        !query_integer(
            fixture,
            "SELECT bool_and(reset_val <> 'off')::int FROM pg_settings WHERE name IN ('fsync', "
            "'synchronous_commit')",
            &is_durable, error))
        return false;
    findings->is_durable =
        is_durable && !spec_properties_has_sql_property(fixture_get_spec_properties(fixture),
                                                        SQL_PROPERTY_SYNCHRONOUS_COMMIT);
    findings->lock_wait_ratio = stats->sample_count
                                    ? (double)stats->lock_waiter_count /
                                          (double)stats->sample_count / findings->client_count
                                    : -1;
    findings->wal_bytes_per_success =
        findings->success_count
            ? (double)(wal_position - stats->wal_position) / (double)findings->success_count
            : -1;
    findings->server_cpu_seconds =
        fixture_get_workspace(fixture)->server ? cpu_seconds - stats->cpu_seconds : -1;
    return true;
}

bool server_stats_check_capacity(const Fixture *fixture, int connection_count, int client_count,
                                 GError **error) {
    int64_t available_count;
    return query_integer(
               fixture,
               "SELECT least(current_setting('max_connections')::int - (SELECT count(*) FROM "
               "pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL) -"
               " CASE WHEN rolsuper THEN 0 ELSE "
               "current_setting('superuser_reserved_connections')::int + "
               "coalesce(current_setting('reserved_connections', true)::int, 0) END,"
               " CASE WHEN NOT rolsuper THEN nullif(rolconnlimit, -1) - (SELECT count(*) FROM "
               "pg_stat_activity WHERE usename = rolname) END)"
               " FROM pg_roles WHERE rolname = session_user",
               &available_count, error) &&
           (connection_count <= available_count ||
            error_set(
                error, ERROR_SERVER,
                "%d clients need %d connections, but the server has room for %" PRId64
                " more; lower --clients, or raise max_connections or the role's connection limit",
                client_count, connection_count, MAX(available_count, 0)));
}
