/* The advisory locks with which a holder connection blocks a session at its pause points.
 *
 * A pause point does nothing unless the session's enable lock is held. Otherwise the pause point
 * sends a report, and then waits for the one of two pause locks that was held before the report.
 * The holder can therefore resume the session and block it at the next pause point in one round
 * trip, without a race: the holder acquires the other lock and releases the first. */
#pragma once

#include "pg/connection.h"

/* Acquires and releases locks on `holder` to put `session` into `mode`. Call only while `session`
 * is idle, blocked or paused. If the mode stays PAUSE_LOCK_HELD and `resumes` is true, a paused
 * session continues to its next pause point. Sets *has_stale_lock to true if an interrupted pause
 * left a lock held. */
[[nodiscard]] bool pause_lock_set_mode(Connection *session, Connection *holder, PauseLockMode mode,
                                       bool resumes, bool *has_stale_lock, GError **error);

/* Appends to `script` the SQL that creates INTERNAL_SCHEMA and the functions that pause points
 * call. Omits the optional functions and views that SQL with `sql_properties` cannot use. */
void pause_lock_append_functions(GString *script, BitSet sql_properties);
