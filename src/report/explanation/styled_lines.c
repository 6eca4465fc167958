#include "report/explanation/styled_lines.h"

#include "base/escape.h"
#include "serializability/result_summary.h"

constexpr int MAX_LINE_TEXT_LENGTH = 1500;

static void styled_line_free(void *data) {
    g_free(((StyledLine *)data)->text);
    g_free(data);
}

GPtrArray *styled_lines_new(void) {
    return g_ptr_array_new_with_free_func(styled_line_free);
}

char *styled_line_sanitize_text(const char *text) {
    if (strlen(text) <= MAX_LINE_TEXT_LENGTH)
        return escape_unprintable(text);
    const char *end = g_utf8_find_prev_char(text, text + MAX_LINE_TEXT_LENGTH + 1);
    g_autofree char *truncated = g_strdup_printf(
        "%.*s... (%zu more bytes)", end ? (int)(end - text) : 0, text, strlen(end ? end : text));
    return escape_unprintable(truncated);
}

void styled_lines_append(GPtrArray *lines, TextStyle style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    StyledLine *line = g_new(StyledLine, 1);
    *line = (StyledLine){style, styled_line_sanitize_text(text)};
    g_ptr_array_add(lines, line);
}

/* Formats one cell of `rows`, or the column name if `row` is -1. The caller frees the string. */
static char *format_table_cell(const Rows *rows, int row, int column) {
    g_autofree char *value = row < 0 ? g_strdup(rows->columns[column].name)
                                     : summary_format_value(rows_get_cell(rows, row, column));
    return escape_unprintable(value);
}

void styled_lines_append_table(GPtrArray *lines, TextStyle style, const Rows *rows) {
    const int shown_row_count = MIN(rows->row_count, MAX_TABLE_ROW_COUNT),
              columns = MIN(rows->column_count, MAX_TABLE_COLUMN_COUNT);
    int widths[MAX_TABLE_COLUMN_COUNT] = {0};
    for (int row = -1; row < shown_row_count; row++)
        for (int column = 0; column < columns; column++) {
            g_autofree char *text = format_table_cell(rows, row, column);
            widths[column] = MAX(widths[column], text_get_width(text));
        }
    for (int row = -1; row < shown_row_count; row++) {
        g_autoptr(GString) line = g_string_new(nullptr);
        for (int column = 0; column < columns; column++) {
            g_autofree char *text = format_table_cell(rows, row, column);
            g_string_append_printf(
                line, "%s%*s", text,
                column + 1 < columns ? widths[column] - text_get_width(text) + 2 : 0, "");
        }
        if (row < 0 && rows->column_count > columns)
            g_string_append_printf(line, "  (%d more columns)", rows->column_count - columns);
        styled_lines_append(lines, row < 0 ? TEXT_STYLE_DIM : style, "%s", line->str);
    }
    if (rows->row_count > shown_row_count || !rows->row_count)
        styled_lines_append(lines, TEXT_STYLE_DIM, rows->row_count ? "(%d more rows)" : "(%d rows)",
                            rows->row_count - shown_row_count);
}

TextStyle verdict_get_style(Verdict verdict) {
    return verdict_is_failure(verdict)  ? TEXT_STYLE_ERROR
           : verdict == VERDICT_PASS    ? TEXT_STYLE_SUCCESS
           : verdict == VERDICT_SKIPPED ? TEXT_STYLE_DIM
                                        : TEXT_STYLE_WARNING;
}

const char *verdict_get_label(Verdict verdict) {
    return verdict == VERDICT_FAIL         ? "FAIL"
           : verdict == VERDICT_ERROR      ? "ERROR"
           : verdict == VERDICT_INCOMPLETE ? "INCOMPLETE"
                                           : verdict_get_name(verdict);
}
