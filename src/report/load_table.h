/* Formats the metrics of `stress` as a table of strings, for the text, Markdown and HTML reports.
 */
#pragma once

#include "checker/findings.h"

/* Returns an array of rows, each a GPtrArray of strings. Row 0 holds the column headings, and
 * column 0 the spec labels. The caller unrefs the array. */
GPtrArray *load_table_new(const Findings *findings);

/* Returns true if the row at index `row` is the first row of its spec in `table`. */
bool load_table_is_first_spec_row(const GPtrArray *table, guint row);

/* Formats the metrics of `load` that have no column in the table. The caller frees the string. */
char *load_table_format_footnote(const LoadFindings *load);
