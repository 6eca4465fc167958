/* Rejects SQL that would act outside the scratch database of a live server, with ERROR_INPUT. On a
 * private server such SQL is allowed, and the guard records that the server must be replaced.
 *
 * One ClusterGuard serves one thread. Other modules may read its fields, but only this module
 * changes them. */
#pragma once

#include "pg/workspace.h"

typedef struct {
    /* True if state outside the scratch database has changed. */
    bool is_server_modified;
    /* True if a script has created roles, which may remain until the next spec is loaded. */
    bool has_created_roles;
    /* True if the database's own settings or grants have changed. Only recreating the database
     * undoes that change. */
    bool is_database_config_modified;
    /* The names of the roles that were created because a dump references them. */
    GPtrArray *stub_roles;
    /* The functions defined so far, as a table from function_body_table_new(). */
    GHashTable *function_definitions;
} ClusterGuard;

/* Fails if `target` is a live server and the text of `spec` has a standby or cluster-wide SQL. */
[[nodiscard]] bool cluster_guard_check_spec(const ServerTarget *target, const Spec *spec,
                                            GError **error);

ClusterGuard *cluster_guard_new(void);
void cluster_guard_free(ClusterGuard *guard);

/* Marks the server as modified if the previous spec created roles. Call before loading a spec. */
void cluster_guard_begin_spec(ClusterGuard *guard);

/* Replaces the known functions with those of the template database, if any, and checks `spec`. Call
 * before setup runs in the database of `connection`. */
[[nodiscard]] bool cluster_guard_begin_setup(ClusterGuard *guard, const ServerTarget *target,
                                             const Spec *spec, Connection *connection,
                                             GError **error);

/* Checks `spec` again, including its calls to the functions that setup has defined so far. */
[[nodiscard]] bool cluster_guard_recheck_spec(ClusterGuard *guard, const ServerTarget *target,
                                              const Spec *spec, GError **error);

/* Records the functions that `sql` defines. Returns the start of the first cluster-wide statement
 * or call in `sql`, or nullptr. */
const char *cluster_guard_scan_sql(ClusterGuard *guard, const char *sql);

/* These functions record changes to the server. `role_name` is copied. */
void cluster_guard_mark_server_modified(ClusterGuard *guard);
void cluster_guard_mark_roles_created(ClusterGuard *guard);
void cluster_guard_add_stub_role(ClusterGuard *guard, const char *role_name);
void cluster_guard_set_database_config_modified(ClusterGuard *guard, bool is_modified);

/* Discards the recorded changes to the server and the database. Call when the workspace closes. */
void cluster_guard_clear_changes(ClusterGuard *guard);
