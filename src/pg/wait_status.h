/* Queries the server for the backends that are blocked, their blockers and their locks. Errors are
 * ERROR_SERVER. */
#pragma once

#include "pg/connection.h"

/* One backend and its blockers. The caller sets the first four fields, and a query fills the
 * rest. */
typedef struct {
    int pid; /* 0 for an unused entry */
    bool is_queried;
    bool is_secondary; /* another connection of `owner_index`; never queried */
    int owner_index;
    BitSet blockers; /* indexes into the same array */
    bool is_blocked_by_prepared;
    bool is_blocked_externally; /* for example by autovacuum, or by WAL replay */
    bool waits_for_standby;
    /* The deadlock detector does not detect the following two kinds of wait. */
    bool waits_for_snapshot;      /* The backend waits for a safe snapshot. */
    bool is_blocked_by_secondary; /* A blocker has `is_secondary` set. */
} WaitStatus;

/* Fills in the entries of `statuses` that have `is_queried` set. If `is_synchronous` is true, also
 * detects commits that wait for the standby. */
[[nodiscard]] bool wait_status_query_blockers(Connection *control, WaitStatus *statuses, int count,
                                              bool is_synchronous, GError **error);

/* Works like wait_status_query_blockers(), but calls isolationtester's function, which extensions
 * override. That function reports only that some other backend is a blocker, so all `count` bits of
 * a blocked backend's `blockers` are set. */
[[nodiscard]] bool wait_status_query_blockers_classic(Connection *control, WaitStatus *statuses,
                                                      int count, GError **error);

enum {
    LOCK_COLUMN_PID,
    LOCK_COLUMN_GRANTED,
    LOCK_COLUMN_MODE,
    LOCK_COLUMN_OBJECT,
    LOCK_COLUMN_KIND
};

/* Returns the granted and awaited locks of the backends in `statuses`, in the LOCK_COLUMN columns.
 * LOCK_COLUMN_OBJECT is a description for users. */
[[nodiscard]] Rows *wait_status_list_locks(Connection *control, const WaitStatus *statuses,
                                           int count, GError **error);

/* Returns a phrase that describes the current activity or wait event of the backend `pid`. The
 * caller frees the string. */
char *wait_status_describe_backend(Connection *control, int pid);
