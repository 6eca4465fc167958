/* Writes one ReportCase in the text format: its violations and the timelines of their
 * counterexamples. */
#pragma once

#include "report/report_case.h"
#include "report/report_writer.h"

/* Returns the text format of `report_case`, without color. The caller frees the string. */
char *report_case_format_details(const Findings *findings, const ReportCase *report_case);
void report_write_case(ReportWriter *writer, const Findings *findings,
                       const ReportCase *report_case);

/* Works like report_write_case(), but replaces a counterexample that a lower isolation level also
 * has with a reference to that level. */
void report_write_deduplicated_case(ReportWriter *writer, const Findings *findings,
                                    const ReportCase *report_case);

/* Returns true if `report_case` ran the schedule given by --schedule, whose timeline is shown even
 * if the case passes. */
bool report_case_has_explicit_schedule(const ReportCase *report_case);

/* Writes each case of `findings` that neither passed nor failed, once per distinct headline. */
void report_write_abort_reasons(ReportWriter *writer, const Findings *findings);
