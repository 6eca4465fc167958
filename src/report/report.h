/* Declares the text, JSON and CI report formats. Each renderer appends to `writer->buffer`,
 * performs no I/O and cannot fail. */
#pragma once

#include "report/report_case.h"
#include "report/report_writer.h"

typedef void ReportRenderer(ReportWriter *writer, const Findings *findings);

void report_render_text(ReportWriter *writer, const Findings *findings);
void report_render_json(ReportWriter *writer, const Findings *findings);
void report_render_junit(ReportWriter *writer, const Findings *findings);
void report_render_tap(ReportWriter *writer, const Findings *findings);
void report_render_github(ReportWriter *writer, const Findings *findings);
void report_render_markdown(ReportWriter *writer, const Findings *findings);

/* Appends the ReportCases in `cases` to `out` as a JUnit XML document. `findings` may be nullptr if
 * every case has `details`. */
void report_append_junit(GString *out, const Findings *findings, const GPtrArray *cases);
