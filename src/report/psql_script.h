/* Renders the example schedule of each level as commands to type into psql, for `show --psql`. */
#pragma once

#include "report/report_writer.h"

void report_render_psql(ReportWriter *writer, const Findings *findings);
