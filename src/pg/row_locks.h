/* Lists row locks by reading the rows' xmax, because pg_locks does not show them. */
#pragma once

#include "pg/wait_status.h"

enum { ROW_LOCK_COLUMN_PID, ROW_LOCK_COLUMN_CTID_LABEL, ROW_LOCK_COLUMN_KEY_LABEL };

/* Returns the committed rows that the backends in `statuses` have locked or that pg_locks lists.
 * The columns are the holder's process id or NULL, a label such as "row (0,2) of t", and a label
 * with the row's key. A table that is locked against reads is omitted. */
[[nodiscard]] Rows *row_locks_list_holders(Connection *control, const WaitStatus *statuses,
                                           int count, GError **error);
