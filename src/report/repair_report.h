/* Renders the reports of `fix`. Each RepairCandidate in `repairs` must have the findings of its
 * search. `repairs` is empty unless `original` fails. */
#pragma once

#include "repair/repair_candidates.h"
#include "report/report_writer.h"

void report_render_repairs(ReportWriter *writer, const SpecFindings *original,
                           const GPtrArray *repairs);
void report_render_repairs_json(ReportWriter *writer, const SpecFindings *original,
                                const GPtrArray *repairs);
