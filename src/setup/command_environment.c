#include "setup/command_environment.h"

#include "pg/session_defaults.h"
#include "pg/user_sql.h"
#include "process/environment.h"
#include "sql/backend_signals.h"

Connection *command_env_connect(const Workspace *workspace, const GPtrArray *defaults,
                                const GPtrArray *settings, GError **error) {
    g_autoptr(GPtrArray) all_settings = session_defaults_new();
    if (!workspace->server)
        session_defaults_disable_timeouts(all_settings, workspace->admin);
    const GPtrArray *const lists[] = {defaults, settings};
    for (size_t list_index = 0; list_index < G_N_ELEMENTS(lists); list_index++)
        for (guint i = 0; lists[list_index] && i < lists[list_index]->len; i += 2)
            session_defaults_add_setting(all_settings, lists[list_index]->pdata[i],
                                         lists[list_index]->pdata[i + 1]);
    g_autoptr(Connection) connection =
        workspace_open_connection(workspace, false, all_settings, error);
    /* workspace_open_connection() has also disabled the application's own timeouts, and RESET ALL
     * restores them. */
    return connection && (workspace->server || connection_exec_sql(connection, "RESET ALL", error))
               ? g_steal_pointer(&connection)
               : nullptr;
}

char *command_env_guard_sql(ClusterGuard *guard, const Workspace *workspace, const Spec *spec,
                            const char *sql, GError **error) {
    const char *cluster_wide_sql = cluster_guard_scan_sql(guard, sql);
    const bool is_live = !workspace->server;
    if (cluster_wide_sql && is_live) {
        /* The message quotes only two words, because the rest of the statement may contain a
         * password. */
        g_auto(GStrv) words = g_strsplit_set(cluster_wide_sql, " \t\n(", 3);
        error_set(error, ERROR_INPUT,
                  "%s: a command sent \"%s %s ...\": " CLUSTER_WIDE_ERROR_MESSAGE, spec->path,
                  words[0], words[1] ? words[1] : "");
        return nullptr;
    }
    if (cluster_wide_sql)
        cluster_guard_mark_server_modified(guard);
    char *restricted_sql = is_live ? sql_restrict_signals(sql) : nullptr;
    return restricted_sql ? restricted_sql : g_strdup(sql);
}

char **command_env_build_variables(const Workspace *workspace, int worker_number,
                                   const Proxy *proxy) {
    const ProxyCredentials credentials = {
        proxy_get_port(proxy), PQuser(workspace->admin->libpq), proxy_get_password(proxy),
        workspace->database, workspace->server ? nullptr : PQpass(workspace->admin->libpq)};
    return environment_set_number(environment_build_for_proxy(g_get_environ(), &credentials),
                                  "PGWEAVE_WORKER", MAX(worker_number, 1));
}

Subprocess *command_env_start_command(const Spec *spec, const char *text, char **environment,
                                      bool keeps_output, GError **error) {
    g_autofree char *directory = g_path_get_dirname(spec->path);
    return subprocess_start_command(text, directory, environment, keeps_output, error);
}

bool command_env_set_error(GError **error, SourcePosition position, const char *log_tail,
                           const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    source_position_set_error(error, position, "%s", cause);
    g_autoptr(GString) lines = g_string_new(log_tail);
    g_string_replace(lines, "\n", "\n    ", 0);
    if (error && lines->len) {
        g_autofree char *summary = (*error)->message;
        (*error)->message = g_strdup_printf("%s\nIts last lines:\n    %s", summary, lines->str);
    }
    return false;
}

char *command_env_explain_missing_sql(const Proxy *proxy, const ProxyStats *initial_stats) {
    const ProxyStats *stats = proxy_get_stats(proxy);
    if (stats->last_rejection_reason)
        return g_strconcat("pgweave closed its connection because ", stats->last_rejection_reason,
                           nullptr);
    return g_strdup(stats->login_count > initial_stats->login_count
                        ? "it connected, but sent nothing"
                        : "it never connected to pgweave. Does it take its database from "
                          "DATABASE_URL, or from PGHOST and PGPORT?");
}
