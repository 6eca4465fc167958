/* Runs SQL from a spec outside the sessions, and reports its errors at their position in the
 * spec. */
#pragma once

#include "pg/connection.h"
#include "spec/spec.h"

/* Returns true if the server's state (a full disk, a shutdown) caused `failure`, and not the
 * SQL. */
bool result_is_server_fault(const StatementResult *failure);

/* Sets `error` from `failure` at the position of `sql`, and returns false. `description` names the
 * block, such as "setup". If `is_verbatim` is true, the block was sent unchanged, so the server's
 * error position applies. */
bool user_sql_set_error(GError **error, const SqlBlock *sql, bool is_verbatim,
                        const char *description, const StatementResult *failure);

/* Runs `text`, which is the text of `sql` or was generated from `sql`. Any failure sets `error`. */
[[nodiscard]] Reply *user_sql_run_block(Connection *connection, const SqlBlock *sql,
                                        const char *text, const char *description, GError **error);

/* Returns a SELECT that evaluates the boolean expression or query `text`, with NULL as false. The
 * caller frees the string. */
char *user_sql_build_condition_query(const char *text);

#define CLUSTER_WIDE_ERROR_MESSAGE                                                                 \
    "this changes the whole server, not only the scratch database, so it is refused on a live "    \
    "server; run the spec on a private one"
