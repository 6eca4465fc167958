/* Lays out a timeline for a terminal, with one text column per session. If those columns would be
 * too narrow, each session gets a lifeline and the text is written to the right of all lifelines.
 */
#pragma once

#include "report/report_writer.h"

/* Writes the timeline of `trace`. If `should_collapse` is true, a long timeline lists only the
 * names of its uncontended steps. */
void report_write_timeline(ReportWriter *writer, const Trace *trace, bool should_collapse);
