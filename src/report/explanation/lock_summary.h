/* Describes the locks after a timeline entry, for the HTML report and `show --step`. */
#pragma once

#include "report/explanation/timeline.h"

/* Appends one line for each locked object in `entry`. Contended objects come first, and each line
 * lists the lock holders before the waiters. */
void styled_lines_append_locks(GPtrArray *lines, const Trace *trace, const TimelineEntry *entry);
