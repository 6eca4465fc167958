/* Renders a spec as a lesson for `show`: its description and an example schedule for each isolation
 * level. The HTML report reuses the description and the table columns. */
#pragma once

#include "report/report_writer.h"

constexpr int MAX_LESSON_COLUMN_COUNT = 3;
constexpr int MAX_SHOWN_TABLE_COUNT = 6;

void report_render_lesson(ReportWriter *writer, const Findings *findings);

/* Fills `columns` with arrays of StyledLines that show the table of `change` before the schedule,
 * after the schedule and, if known, after the closest serial order. Returns the number of columns.
 * The caller unrefs each column. */
int lesson_build_table_columns(const CheckedTrace *checked_trace, const TableChange *change,
                               GPtrArray *columns[MAX_LESSON_COLUMN_COUNT]);

/* Returns the header comment of `spec` with each paragraph on one line. The caller frees the
 * string. */
char *lesson_format_description(const Spec *spec);
