/* The connection on which pgweave runs its own DDL in the scratch database. */
#pragma once

#include "pg/connection.h"

/* Borrows `connection`, and is passed by value. */
typedef struct {
    Connection *connection;
    bool is_superuser;
} ControlContext;

/* Returns the SQL to put before pgweave's own DDL, so that the spec's event triggers do not
 * fire. */
static inline const char *control_get_trigger_bypass_sql(ControlContext control) {
    return control.is_superuser ? "SET LOCAL session_replication_role = replica;" : "";
}
