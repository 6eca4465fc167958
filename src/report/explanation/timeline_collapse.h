/* Shortens a long timeline by merging the entries that are irrelevant to a race. */
#pragma once

#include "report/explanation/timeline.h"

/* Replaces each sequence of a session's uncontended entries with one entry that lists their labels.
 * An entry is uncontended if its statement succeeded without blocking and conflicts with no row
 * access of another session. A short timeline is left unchanged. */
void timeline_collapse_entries(Timeline *timeline);
