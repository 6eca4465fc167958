/* Formats text for a terminal of a given width into a buffer that the caller owns. No output line
 * starts with user-supplied text, so a CI system cannot interpret that text as a workflow
 * command. */
#pragma once

#include "report/explanation/styled_lines.h"

/* Marks the positions at which `show --step` waits for a key. Escaped user text cannot contain the
 * marker. */
#define REPORT_KEYPRESS_MARKER "\f"

#define DETAIL_LINE_PREFIX "  │ "

typedef struct {
    GString *buffer;
    int width;
    bool is_color_enabled;
    bool is_step_mode;
    bool is_failure_expected; /* If true, errors use the warning style. */
} ReportWriter;

/* Appends `text`, which must already be escaped, padded with spaces to `width` terminal cells. */
void report_write_text(ReportWriter *writer, TextStyle style, const char *text, int width);
/* Removes trailing spaces from the current line and ends the line. */
void report_write_newline(ReportWriter *writer);

/* Escapes and wraps `text`, and writes `line_prefix` before each line. */
void report_write_paragraph(ReportWriter *writer, TextStyle style, const char *line_prefix,
                            const char *text);
/* Wraps the StyledLines in `lines`, and writes `line_prefix` before each line. */
void report_write_lines(ReportWriter *writer, const char *line_prefix, const GPtrArray *lines);
/* Writes `columns`, each an array of StyledLines, side by side, or stacked vertically if they
 * exceed the width of `writer`. */
void report_write_columns(ReportWriter *writer, const char *line_prefix, GPtrArray *const *columns,
                          int column_count);
