/* Formats the schedule of a trace in permutation syntax, so that it can be replayed. */
#pragma once

#include "trace/trace.h"

/* Returns the schedule of `trace`. If the trace followed a permutation, pass its
 * `permutation_text`; the result is then the picks followed by that text. The caller frees the
 * string. */
char *trace_format_schedule(const Trace *trace, const char *permutation_text);

/* Appends `name` to `text`, quoted if the spec language requires it. */
void schedule_append_name(GString *text, const char *name);
