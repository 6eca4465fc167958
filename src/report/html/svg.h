/* Draws the SVG diagrams of the HTML report. report.css defines their colors. */
#pragma once

#include "report/explanation/timeline.h"

/* Appends the wait-for graph after `entry`, or nothing if no session is blocked. */
void svg_append_wait_graph(GString *out, const Timeline *timeline, const TimelineEntry *entry);

/* Appends a line chart of `get_metric` against the client count, with one series for each spec and
 * isolation level. */
void svg_append_load_chart(GString *out, const Findings *findings, const char *title,
                           double (*get_metric)(const LoadFindings *load));
