/* Opens and configures a session's connection, in the same way for `run` and `stress`. The module
 * has no state. A `role` of nullptr selects the fixture's session role. */
#pragma once

#include "fixture/fixture.h"

/* Returns `level` and `role` as session defaults, because only defaults survive RESET ALL.
 * `defers_deadlock_check` also raises deadlock_timeout, as the scheduler requires. The caller
 * unrefs the array. */
GPtrArray *session_build_default_settings(const Fixture *fixture, IsolationLevel level,
                                          bool is_on_standby, const char *role,
                                          bool defers_deadlock_check);

/* Returns a new connection that the caller frees, or nullptr with `error` set. The caller must
 * still send the statements that set `level` and `role`. */
[[nodiscard]] Connection *session_open_connection(const Fixture *fixture, IsolationLevel level,
                                                  bool is_on_standby, const char *role,
                                                  GError **error);

/* Each function returns the statement that sets `level` or `role`. The caller frees the result. */
char *session_format_isolation_sql(IsolationLevel level, bool is_on_standby);
char *session_format_role_sql(const Fixture *fixture, const char *role);

/* Sets `*has_writes` to true if a rollback of `session` would discard writes. The query runs on
 * `query_connection`. `has_run_ddl` is true if the transaction may have changed the schema. */
[[nodiscard]] bool session_has_uncommitted_writes(Connection *query_connection,
                                                  const Connection *session, bool has_run_ddl,
                                                  bool *has_writes, GError **error);

#define UNCOMMITTED_WRITES_FORMAT                                                                  \
    "%s ends with writes that were never committed; is a COMMIT missing?"
