/* Creates and drops scratch databases, the only objects that pgweave creates or drops on a live
 * server. Errors are ERROR_SERVER.
 *
 * A scratch database is named after a random key. CREATE DATABASE sets its connection limit to a
 * checksum of that name, so the proof of origin is created atomically with the database. The
 * creator holds an advisory lock on the key while the database is in use. */
#pragma once

#include "pg/connection.h"

/* Creates a copy of `template`, or of template0 if `template` is nullptr, and returns the new name,
 * which the caller frees. `admin` must stay open while the database is in use. */
[[nodiscard]] char *scratch_create_database(Connection *admin, const char *template,
                                            GError **error);

/* Drops the database `name`, with its sessions and prepared transactions. `server` holds the
 * parameters of `admin`. */
[[nodiscard]] bool scratch_drop_database(Connection *admin, const ConnectionParams *server,
                                         const char *name, GError **error);

/* Terminates the current role's sessions in the database `name`, such as a pooler's idle sessions.
 */
[[nodiscard]] bool scratch_terminate_sessions(Connection *admin, const char *name, GError **error);

/* Drops the scratch databases that killed runs of the same role left. Returns false if any may
 * remain. */
[[nodiscard]] bool scratch_drop_stale_databases(Connection *admin, const ConnectionParams *server);

/* Rolls back the prepared transactions of the current database, and stores their number in `*count`
 * unless `count` is nullptr. */
[[nodiscard]] bool rollback_prepared_transactions(Connection *connection, int *count,
                                                  GError **error);
