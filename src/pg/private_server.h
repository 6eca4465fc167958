/* A temporary PostgreSQL server that listens only on a Unix socket in a directory of mode 0700. The
 * server must be stopped by the thread that started it, or before that thread ends. Errors are
 * ERROR_SERVER. */
#pragma once

#include "pg/cluster.h"
#include "pg/connection.h"

typedef struct {
    TempDirectory *temp_directory;
    char *data_directory;
    char *log_path;
    char *port;
    char *superuser;
    pid_t pid;
} PrivateServer;

typedef struct {
    ClusterConfig cluster;
    bool is_on_disk;
    const char *port;          /* part of the socket's name; nullptr for 5432 */
    const char *log_path;      /* nullptr for a file in the server's directory */
    const char *configuration; /* lines for postgresql.conf */
    const GPtrArray *settings; /* NAME=VALUE overrides; may be nullptr */
} PrivateServerConfig;

/* Creates `count` servers, one or two, from the same cluster, without starting them. The caller
 * frees the entries of `servers`, also after an error. */
[[nodiscard]] bool private_server_create_instances(const PrivateServerConfig *config,
                                                   PrivateServer **servers, int count,
                                                   GError **error);
/* Appends `text` to the file `name` in the data directory. */
[[nodiscard]] bool private_server_append_to_file(const PrivateServer *server, const char *name,
                                                 const char *text, GError **error);
[[nodiscard]] bool private_server_start_postmaster(PrivateServer *server,
                                                   const PrivateServerConfig *config,
                                                   GError **error);
/* Waits until `server` accepts connections, and returns a connection to `database`. */
[[nodiscard]] Connection *private_server_wait_for_connection(PrivateServer *server,
                                                             const char *database, GError **error);

ConnectionParams private_server_get_params(const PrivateServer *server, const char *database);

/* Stops `server` immediately, without a checkpoint. */
void private_server_kill_postmaster(PrivateServer *server);
void private_server_free(PrivateServer *server);

/* Returns the CPU seconds that the postmaster and its running and exited children have used. */
double private_server_get_cpu_seconds(const PrivateServer *server);

/* Unsets libpq's environment variables, which describe other servers. Call this function before
 * starting any thread. */
void private_server_clear_environment(void);
