/* The database of one worker: a database on a private server, or a scratch database on a live
 * server. A Workspace belongs to one thread. Errors are ERROR_SERVER. */
#pragma once

#include "pg/session_defaults.h"
#include "pg/standby.h"
#include "spec/spec.h"

/* The server to use. All workers share one ServerTarget, which never changes. */
typedef struct {
    const char *dsn; /* nullptr for private servers */
    const char *template_database;
    const char *bindir;
    const GPtrArray *settings; /* NAME=VALUE */
    int connection_count;      /* the concurrent connections that a private server must accept */
    bool is_stress_test;       /* selects disk storage, autovacuum and default buffers */
    int64_t step_timeout_us;
} ServerTarget;

typedef struct {
    const ServerTarget *target;
    PrivateServer *server; /* nullptr on a live server */
    StandbyServer *standby;
    Connection *admin; /* a connection to a database other than `database` */
    char *database;
    char *template_database;
    bool is_superuser;
    bool is_pooled;
    GPtrArray *defaults;        /* the template's settings that the role could not store */
    char *disable_timeouts_sql; /* SET commands; nullptr on a private server */
    bool can_set_deadlock_timeout;
} Workspace;

[[nodiscard]] Workspace *workspace_new(const ServerTarget *target, StandbyMode standby,
                                       GError **error);
/* Removes the servers and databases that `workspace` created, also after Ctrl-C. */
void workspace_free(Workspace *workspace);

/* Opens a connection to `workspace->database` with its timeouts disabled, on the standby if
 * `on_standby` is true and a standby exists. `defaults` may be nullptr. */
[[nodiscard]] Connection *workspace_open_connection(const Workspace *workspace, bool on_standby,
                                                    const GPtrArray *defaults, GError **error);

/* Disables a live server's timeouts on `connection`. Those timeouts are meant for applications, and
 * DISCARD ALL restores them. */
[[nodiscard]] bool workspace_disable_timeouts(const Workspace *workspace, Connection *connection,
                                              GError **error);

/* These two functions require that no connection to `workspace->database` is open.
 * workspace_create_template() copies that database to `workspace->template_database`.
 * workspace_recreate_database() replaces the database with a copy of that template if
 * `from_template` is true, and otherwise with a copy of ServerTarget.template_database or an empty
 * database. */
[[nodiscard]] bool workspace_create_template(Workspace *workspace, GError **error);
[[nodiscard]] bool workspace_recreate_database(Workspace *workspace, bool from_template,
                                               GError **error);

/* Promotes the standby to `workspace->server`. All connections to the old primary are lost. */
[[nodiscard]] bool workspace_perform_failover(Workspace *workspace, GError **error);

/* Returns a description such as "PostgreSQL 18.1, private". The caller frees the string. */
char *workspace_describe_server(const Workspace *workspace);

/* Appends the last lines of a private server's log to `*error`, if that error is an ERROR_SERVER.
 */
void workspace_append_log_to_error(const Workspace *workspace, GError **error);
