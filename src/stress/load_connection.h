/* Manages one server connection of a load client, and prepares the statements that run on it. A
 * connection is used by its client's thread. Private to src/stress. */
#pragma once

#include "session/variable_bindings.h"
#include "stress/load_context.h"

/* A server connection and its prepared statements. */
typedef struct {
    Connection *connection;
    bool is_on_standby;
    const char *role;       /* the role that the current session declares, or nullptr */
    GHashTable *statements; /* maps an SqlBlock to its LoadStatement */
    GPtrArray *unprepared_statements;
} LoadConnection;

/* Connects if necessary, and switches to the role of the session `definition`. */
[[nodiscard]] bool load_connection_open(LoadConnection *load_connection, const LoadContext *load,
                                        const SessionDef *definition, GError **error);
void load_connection_close(LoadConnection *load_connection);
[[nodiscard]] bool load_connection_reset_session(LoadConnection *load_connection,
                                                 const LoadContext *load, GError **error);
/* Sends `sql`, as a prepared statement if one exists for the types of the current values. */
[[nodiscard]] bool load_connection_send_sql(LoadConnection *load_connection,
                                            const LoadContext *load, const SqlBlock *sql,
                                            VariableBindings *bindings,
                                            const SessionVariables *own_variables, GError **error);
/* Prepares the statements that were first sent as text since the previous call. Call outside a
 * transaction, because a failed Parse would abort the transaction. */
[[nodiscard]] bool load_connection_prepare_statements(LoadConnection *load_connection,
                                                      GError **error);
