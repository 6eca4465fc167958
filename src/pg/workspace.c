#include "pg/workspace.h"

#include "pg/child_process.h"
#include "pg/installation.h"
#include "pg/scratch_database.h"

#include <locale.h>

constexpr int CLEANUP_TIMEOUT_US = 120 * G_USEC_PER_SEC;
constexpr int POOLING_PROBE_COUNT = 4;
constexpr int MAX_IDLE_BACKEND_COUNT = 1000;

static const char COMMON_CONFIGURATION[] = "fsync = off\nfull_page_writes = off\ntimezone = "
                                           "'UTC'\nlog_timezone = 'UTC'\ndatestyle = 'iso, mdy'\n"
                                           "max_prepared_transactions = 64\nrestart_after_crash = "
                                           "off\nlog_min_messages = log\nlog_checkpoints = off\n"
                                           "wal_sender_timeout = 0\n";

/* Autovacuum is off so that no background work changes a schedule. Small shared buffers make
 * TRUNCATE and DROP fast. */
static const char SCHEDULE_CONFIGURATION[] =
    "autovacuum = off\nshared_buffers = 16MB\nmax_wal_size = 128MB\nmin_wal_size = 2MB\n"
    "checkpoint_warning = 0\nwal_init_zero = off\n";

static const char *get_portable_locale(void) {
    locale_t utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!utf8_locale)
        return "C";
    freelocale(utf8_locale);
    return "C.UTF-8";
}

[[nodiscard]] static bool start_private_server(Workspace *workspace, StandbyMode mode,
                                               GError **error) {
    const ServerTarget *target = workspace->target;
    g_autofree char *configuration =
        g_strdup_printf("%s%smax_connections = %d\n", COMMON_CONFIGURATION,
                        target->is_stress_test ? "" : SCHEDULE_CONFIGURATION,
                        MAX(target->connection_count + 20, 100));
    const PrivateServerConfig config = {
        .cluster = {target->bindir, "postgres", get_portable_locale(), "UTF8",
                    .has_small_wal_segments = !target->is_stress_test},
        .is_on_disk = target->is_stress_test,
        .configuration = configuration,
        .settings = target->settings,
    };
    PrivateServer *servers[2] = {nullptr, nullptr};
    bool is_started = private_server_create_instances(&config, servers, mode ? 2 : 1, error);
    workspace->server = servers[0];
    if (is_started && mode)
        is_started = private_server_append_to_file(
            workspace->server, "postgresql.conf",
            mode == STANDBY_SYNC ? "wal_keep_size = 1GB\nsynchronous_standby_names = '*'\n"
                                 : "wal_keep_size = 1GB\n",
            error);
    if (!is_started || !private_server_start_postmaster(workspace->server, &config, error)) {
        private_server_free(servers[1]);
        return false;
    }
    if (mode &&
        !(workspace->standby = standby_start_server(servers[1], workspace->server, &config, error)))
        return false;
    workspace->database = g_strdup("postgres");
    workspace->is_superuser = workspace->can_set_deadlock_timeout = true;
    workspace->admin = private_server_wait_for_connection(workspace->server, "template1", error);
    return workspace->admin &&
           (!mode || standby_wait_for_streaming(workspace->standby, workspace->admin,
                                                mode == STANDBY_SYNC, error));
}

static ConnectionParams build_connection_params(const Workspace *workspace,
                                                const PrivateServer *server, const char *database) {
    ConnectionParams params =
        server ? private_server_get_params(server, database)
               : (ConnectionParams){.conninfo = workspace->target->dsn, .database = database};
    params.application_name = "pgweave";
    params.encoding = "UTF8";
    /* A .pgpass entry may match only the DSN's database, so the admin connection's password is
     * reused. */
    params.password = !server && workspace->admin ? PQpass(workspace->admin->libpq) : nullptr;
    return params;
}

[[nodiscard]] static int query_backend_pid(Connection *connection, GError **error) {
    g_autoptr(Rows) rows = connection_query_rows(connection, "SELECT pg_backend_pid()", error);
    return rows ? (int)rows_get_integer(rows, 0, 0) : 0;
}

[[nodiscard]] static Connection *open_connection(const Workspace *workspace,
                                                 const ConnectionParams *params, GError **error) {
    g_autoptr(Connection) connection = connection_new(params, error);
    /* Behind a pooler, libpq reports a synthetic process id. */
    if (connection && !workspace->server &&
        !(connection->pid = query_backend_pid(connection, error)))
        return nullptr;
    return g_steal_pointer(&connection);
}

/* Fails if a pooler uses transaction or statement mode. In those modes either two clients share a
 * backend or one client changes its backend, regardless of how the pooler assigns backends. */
[[nodiscard]] static bool reject_transaction_pooling(const Workspace *workspace, GError **error) {
    const ConnectionParams params = build_connection_params(workspace, nullptr, nullptr);
    g_autoptr(Connection) second_connection = open_connection(workspace, &params, error);
    if (!second_connection)
        return false;
    bool keeps_backends = second_connection->pid != workspace->admin->pid;
    for (int probe = 0; keeps_backends && probe < 3 * POOLING_PROBE_COUNT; probe++) {
        Connection *connection = probe % 3 ? workspace->admin : second_connection;
        const int pid = query_backend_pid(connection, error);
        if (!pid)
            return false;
        keeps_backends = pid == connection->pid;
    }
    return keeps_backends ||
           error_set(error, ERROR_SERVER,
                     "the server is behind a pooler in transaction or statement mode, where a "
                     "session does not keep its backend, its settings or its locks; connect "
                     "directly or through session pooling");
}

bool workspace_disable_timeouts(const Workspace *workspace, Connection *connection,
                                GError **error) {
    return workspace->server ||
           connection_exec_sql(connection, workspace->disable_timeouts_sql, error);
}

[[nodiscard]] static bool connect_to_live_server(Workspace *workspace, GError **error) {
    const ConnectionParams params = build_connection_params(workspace, nullptr, nullptr);
    if (!(workspace->admin = open_connection(workspace, &params, error))) {
        g_prefix_error(error, "cannot connect; check --dsn or PGWEAVE_DSN, or leave both out for a "
                              "private server:\n");
        return false;
    }
    if (PQserverVersion(workspace->admin->libpq) < MIN_MAJOR_VERSION * 10000)
        return error_set(error, ERROR_SERVER, "the server is older than PostgreSQL %d",
                         MIN_MAJOR_VERSION);
    g_autoptr(GPtrArray) disabled_timeouts = session_defaults_new();
    session_defaults_disable_timeouts(disabled_timeouts, workspace->admin);
    workspace->disable_timeouts_sql = session_defaults_format_sql(disabled_timeouts);
    workspace->is_pooled = workspace->admin->pid != PQbackendPID(workspace->admin->libpq);
    /* The admin connection must not time out, because its advisory locks prevent other runs from
     * dropping this workspace's databases. */
    if ((workspace->is_pooled && !reject_transaction_pooling(workspace, error)) ||
        !workspace_disable_timeouts(workspace, workspace->admin, error))
        return false;
    workspace->is_superuser =
        g_strcmp0(PQparameterStatus(workspace->admin->libpq, "is_superuser"), "on") == 0;
    workspace->can_set_deadlock_timeout =
        connection_exec_sql(workspace->admin, "SET deadlock_timeout = '1s'", nullptr);
    workspace->admin->is_uninterruptible = true;
    const ConnectionParams params_with_password =
        build_connection_params(workspace, nullptr, nullptr);
    (void)scratch_drop_stale_databases(workspace->admin, &params_with_password);
    return workspace_recreate_database(workspace, false, error);
}

Workspace *workspace_new(const ServerTarget *target, StandbyMode standby, GError **error) {
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->target = target;
    workspace->defaults = session_defaults_new();
    if (target->dsn ? connect_to_live_server(workspace, error)
                    : start_private_server(workspace, standby, error))
        return workspace;
    workspace_free(workspace);
    return nullptr;
}

[[nodiscard]] static bool drop_database(Workspace *workspace, char **name, GError **error) {
    g_autofree char *database = g_steal_pointer(name);
    const ConnectionParams params = build_connection_params(workspace, workspace->server, nullptr);
    return !database || g_str_equal(database, "postgres") ||
           scratch_drop_database(workspace->admin, &params, database, error);
}

static void clean_up_live_server(Workspace *workspace) {
    const ConnectionParams params = build_connection_params(workspace, nullptr, nullptr);
    workspace->admin->timeout_us = CLEANUP_TIMEOUT_US;
    if (drop_database(workspace, &workspace->database, nullptr) &&
        drop_database(workspace, &workspace->template_database, nullptr))
        return;
    /* After the admin connection releases its locks, the workspace's databases count as stale. */
    g_autoptr(Connection) second_connection = connection_new(&params, nullptr);
    (void)connection_exec_sql(workspace->admin, "SELECT pg_advisory_unlock_all()", nullptr);
    if (second_connection) {
        second_connection->is_uninterruptible = true;
        second_connection->timeout_us = CLEANUP_TIMEOUT_US;
        (void)workspace_disable_timeouts(workspace, second_connection, nullptr);
    }
    if (!second_connection || !scratch_drop_stale_databases(second_connection, &params))
        g_printerr("pgweave: a scratch database could not be dropped; the next run tries again\n");
}

void workspace_free(Workspace *workspace) {
    if (!workspace)
        return;
    if (workspace->admin && !workspace->server)
        clean_up_live_server(workspace);
    connection_free(workspace->admin);
    standby_free(workspace->standby);
    private_server_free(workspace->server);
    g_free(workspace->database);
    g_free(workspace->template_database);
    g_free(workspace->disable_timeouts_sql);
    g_ptr_array_unref(workspace->defaults);
    g_free(workspace);
}

/* Connects through a pooler to a newly started backend. A pooler's idle backends have the defaults
 * from their start time, so each older backend is terminated. */
[[nodiscard]] static Connection *
connect_to_new_backend(const Workspace *workspace, const ConnectionParams *params, GError **error) {
    g_autoptr(Rows) server_time =
        connection_query_rows(workspace->admin, "SELECT extract(epoch FROM now())", error);
    g_autofree char *terminate_if_old_sql =
        server_time ? g_strdup_printf("SELECT pg_terminate_backend(pid) FROM "
                                      "pg_stat_get_activity(pg_backend_pid()) WHERE "
                                      "extract(epoch FROM backend_start) < %s",
                                      rows_get_cell(server_time, 0, 0))
                    : nullptr;
    for (int attempt_count = 0; server_time && attempt_count < MAX_IDLE_BACKEND_COUNT;
         attempt_count++) {
        g_autoptr(Connection) connection = open_connection(workspace, params, error);
        if (!connection || connection_exec_sql(connection, terminate_if_old_sql, nullptr))
            return g_steal_pointer(&connection);
    }
    if (server_time)
        error_set(error, ERROR_SERVER,
                  "the pooler assigned no new backend in %d connection attempts",
                  MAX_IDLE_BACKEND_COUNT);
    return nullptr;
}

[[nodiscard]] static Connection *connect_through_pooler(const Workspace *workspace,
                                                        const ConnectionParams *params,
                                                        const GPtrArray *defaults, GError **error) {
    if (!session_defaults_store_for_role(defaults, workspace->admin, params->database, false,
                                         error))
        return nullptr;
    g_autoptr(Connection) connection = connect_to_new_backend(workspace, params, error);
    return connection && session_defaults_store_for_role(defaults, workspace->admin,
                                                         params->database, true, error)
               ? g_steal_pointer(&connection)
               : nullptr;
}

Connection *workspace_open_connection(const Workspace *workspace, bool on_standby,
                                      const GPtrArray *defaults, GError **error) {
    ConnectionParams params = build_connection_params(
        workspace,
        on_standby && workspace->standby ? workspace->standby->server : workspace->server,
        workspace->database);
    g_autoptr(GPtrArray) all_defaults = g_ptr_array_new();
    g_ptr_array_extend(all_defaults, workspace->defaults, nullptr, nullptr);
    if (defaults)
        g_ptr_array_extend(all_defaults, (GPtrArray *)defaults, nullptr, nullptr);
    params.application_name =
        session_defaults_get_value(all_defaults, "application_name", params.application_name);
    params.encoding = session_defaults_get_value(all_defaults, "client_encoding", params.encoding);
    g_autoptr(GString) options = g_string_new(PQoptions(workspace->admin->libpq));
    session_defaults_append_options(all_defaults, options);
    params.options = workspace->is_pooled ? nullptr : options->str;
    g_autoptr(Connection) connection =
        workspace->is_pooled ? connect_through_pooler(workspace, &params, all_defaults, error)
                             : open_connection(workspace, &params, error);
    if (!connection || !workspace_disable_timeouts(workspace, connection, error)) {
        g_prefix_error(error, "cannot connect to the scratch database: ");
        return nullptr;
    }
    connection->restricts_signals = !workspace->server;
    return g_steal_pointer(&connection);
}

[[nodiscard]] static bool create_database(Workspace *workspace, const char *template, char **name,
                                          GError **error) {
    return (*name = scratch_create_database(workspace->admin, template, error)) &&
           (!template || session_defaults_copy_from_template(workspace->admin, template, *name,
                                                             workspace->defaults, error));
}

bool workspace_create_template(Workspace *workspace, GError **error) {
    if (!drop_database(workspace, &workspace->template_database, error))
        return false;
    return (!workspace->is_pooled ||
            scratch_terminate_sessions(workspace->admin, workspace->database, error)) &&
           create_database(workspace, workspace->database, &workspace->template_database, error);
}

bool workspace_recreate_database(Workspace *workspace, bool from_template, GError **error) {
    if (!drop_database(workspace, &workspace->database, error))
        return false;
    if (!from_template)
        g_ptr_array_set_size(workspace->defaults, 0);
    return create_database(workspace,
                           from_template ? workspace->template_database
                                         : workspace->target->template_database,
                           &workspace->database, error);
}

bool workspace_perform_failover(Workspace *workspace, GError **error) {
    if (!standby_perform_failover(workspace->standby, workspace->server, error))
        return false;
    connection_free(workspace->admin);
    private_server_free(workspace->server);
    workspace->server = g_steal_pointer(&workspace->standby->server);
    workspace->admin = g_steal_pointer(&workspace->standby->control);
    g_clear_pointer(&workspace->standby, standby_free);
    return true;
}

char *workspace_describe_server(const Workspace *workspace) {
    const int version = PQserverVersion(workspace->admin->libpq);
    return g_strdup_printf("PostgreSQL %d.%d, %s", version / 10000, version % 10000,
                           workspace->server ? "private" : "live");
}

void workspace_append_log_to_error(const Workspace *workspace, GError **error) {
    if (!workspace || !workspace->server || !error || !*error ||
        !error_has_code(*error, ERROR_SERVER))
        return;
    g_autofree char *tail =
        (error_get_details(*error)->is_connection_lost ? log_read_tail_after_crash : log_read_tail)(
            workspace->server->log_path, DEFAULT_TAIL_LINE_COUNT);
    if (g_str_has_suffix(tail, "ready to accept connections"))
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    error_set(error, ERROR_SERVER, "%s\nThe private server's log ends:\n%s", cause->message, tail);
    *error_get_details(*error) = *error_get_details(cause);
}
