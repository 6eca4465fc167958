/* Renders findings as one self-contained HTML file. The content is complete without JavaScript; the
 * script adds stepping through timelines. */
#pragma once

#include "report/report_writer.h"

void report_render_html(ReportWriter *writer, const Findings *findings);
