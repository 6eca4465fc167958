/* Configures row-level security so that policies restrict the sessions as they would restrict the
 * tables' owner, and hide no rows from pgweave's own connections. */
#pragma once

#include "instrument/control_context.h"
#include "spec/spec.h"

/* The result of row_security_detect(). A zeroed value means that no policy applies. */
typedef struct {
    /* True if policies can hide rows from pgweave's own connections. */
    bool needs_bypass;
    /* The role of a session that specifies none, or nullptr for the connection's role. Owned. */
    char *session_role;
} RowSecurity;

/* Fills the zeroed `*security`, and checks that each session of `spec` can assume its role. Call
 * after the first setup. `changes_schema` is true if SQL that runs after setup can run DDL. The
 * caller clears `*security`, also after an error. */
[[nodiscard]] bool row_security_detect(RowSecurity *security, ControlContext control,
                                       const Spec *spec, bool changes_schema, GError **error);
void row_security_clear(RowSecurity *security);

/* Transfers objects to the session role and creates the bypass policies. Call after each setup. */
[[nodiscard]] bool row_security_configure_database(const RowSecurity *security,
                                                   ControlContext control, GError **error);

/* Creates a bypass policy on each table that needs one and has none. */
[[nodiscard]] bool row_security_create_bypass_policies(const RowSecurity *security,
                                                       ControlContext control, GError **error);

/* Activates the bypass policies for `connection`, which then sees every row. */
[[nodiscard]] bool row_security_enable_bypass(const RowSecurity *security, Connection *connection,
                                              GError **error);
