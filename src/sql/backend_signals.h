/* Restricts pg_cancel_backend() and pg_terminate_backend() to backends of the current database. */
#pragma once

/* Rewrites each call in `text`, including those in function bodies and DO blocks, so that the
 * process id of any other backend becomes 0. For 0, both functions warn and return false, as they
 * do for a backend that does not exist. Returns nullptr if `text` needs no change. The caller frees
 * the result. */
char *sql_restrict_signals(const char *text);
