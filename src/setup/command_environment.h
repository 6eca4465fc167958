/* Connects external commands to the scratch database through the proxy, and confines their SQL to
 * that database. The module has no state. */
#pragma once

#include "process/subprocess.h"
#include "proxy/proxy.h"
#include "setup/cluster_guard.h"

/* Opens a backend connection for ProxyHooks.open_connection. Applies `defaults`, which may be
 * nullptr, and then the application's own `settings`. Both arrays alternate names and values. */
[[nodiscard]] Connection *command_env_connect(const Workspace *workspace, const GPtrArray *defaults,
                                              const GPtrArray *settings, GError **error);

/* Returns the text to send for `sql`, which the caller frees. Fails with ERROR_INPUT if `sql` is
 * cluster-wide and `workspace` is on a live server. */
[[nodiscard]] char *command_env_guard_sql(ClusterGuard *guard, const Workspace *workspace,
                                          const Spec *spec, const char *sql, GError **error);

/* Returns the environment of a command that connects to `proxy`. The caller frees the result with
 * g_strfreev(). */
char **command_env_build_variables(const Workspace *workspace, int worker_number,
                                   const Proxy *proxy);

/* Starts the shell command `text` in the directory that contains `spec`. */
[[nodiscard]] Subprocess *command_env_start_command(const Spec *spec, const char *text,
                                                    char **environment, bool keeps_output,
                                                    GError **error);

/* Sets an error at `position` whose message ends with `log_tail`, the last lines of the command's
 * output. Returns false. */
bool command_env_set_error(GError **error, SourcePosition position, const char *log_tail,
                           const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Returns a phrase that explains why a command sent no SQL. `initial_stats` holds the statistics of
 * `proxy` from when the command started. The caller frees the result. */
char *command_env_explain_missing_sql(const Proxy *proxy, const ProxyStats *initial_stats);
