#include "report/report_writer.h"

#include "base/escape.h"

constexpr int COLUMN_GAP_WIDTH = 4;

void report_write_text(ReportWriter *writer, TextStyle style, const char *text, int width) {
    style = writer->is_failure_expected && style == TEXT_STYLE_ERROR ? TEXT_STYLE_WARNING : style;
    static const char *const ANSI_STYLE_CODES[] = {[TEXT_STYLE_BOLD] = "1",
                                                   [TEXT_STYLE_DIM] = "2",
                                                   [TEXT_STYLE_SUCCESS] = "32",
                                                   [TEXT_STYLE_ERROR] = "1;31",
                                                   [TEXT_STYLE_WARNING] = "33"};
    if (writer->is_color_enabled && style && *text)
        g_string_append_printf(writer->buffer, "\033[%sm%s\033[0m", ANSI_STYLE_CODES[style], text);
    else
        g_string_append(writer->buffer, text);
    for (int used_width = width ? text_get_width(text) : 0; used_width < width; used_width++)
        g_string_append_c(writer->buffer, ' ');
}

void report_write_newline(ReportWriter *writer) {
    while (writer->buffer->len && writer->buffer->str[writer->buffer->len - 1] == ' ')
        g_string_truncate(writer->buffer, writer->buffer->len - 1);
    g_string_append_c(writer->buffer, '\n');
}

static void write_wrapped_line(ReportWriter *writer, TextStyle style, const char *line_prefix,
                               const char *printable) {
    const int indent = (int)MIN(strspn(printable, " "), 8);
    g_autoptr(GPtrArray) lines =
        text_wrap_lines(printable + indent, writer->width - text_get_width(line_prefix) - indent);
    EACH (const char, line, lines) {
        const bool could_be_ci_command =
            !line_prefix[strspn(line_prefix, " ")] && line[strspn(line, " ")] == ':';
        report_write_text(writer, TEXT_STYLE_DIM, line_prefix,
                          text_get_width(line_prefix) + indent);
        report_write_text(writer, TEXT_STYLE_DIM, could_be_ci_command ? "·" : "", 0);
        report_write_text(writer, style, line, 0);
        report_write_newline(writer);
    }
}

void report_write_paragraph(ReportWriter *writer, TextStyle style, const char *line_prefix,
                            const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = escape_unprintable(*line);
        write_wrapped_line(writer, style, line_prefix, printable);
    }
}

void report_write_lines(ReportWriter *writer, const char *line_prefix, const GPtrArray *lines) {
    EACH (const StyledLine, line, lines)
        write_wrapped_line(writer, line->style, line_prefix, line->text);
}

static int get_max_line_width(const GPtrArray *lines) {
    int width = 0;
    EACH (const StyledLine, line, lines)
        width = MAX(width, text_get_width(line->text));
    return width;
}

void report_write_columns(ReportWriter *writer, const char *line_prefix, GPtrArray *const *columns,
                          int column_count) {
    int total_width = text_get_width(line_prefix) - COLUMN_GAP_WIDTH;
    guint height = 0;
    for (int i = 0; i < column_count; i++) {
        total_width += get_max_line_width(columns[i]) + COLUMN_GAP_WIDTH;
        height = MAX(height, columns[i]->len);
    }
    for (int i = 0; total_width > writer->width && i < column_count; i++)
        report_write_lines(writer, line_prefix, columns[i]);
    for (guint row = 0; total_width <= writer->width && row < height; row++) {
        report_write_text(writer, TEXT_STYLE_DIM, line_prefix, 0);
        for (int i = 0; i < column_count; i++) {
            const StyledLine *line = row < columns[i]->len ? columns[i]->pdata[row] : nullptr;
            report_write_text(writer, line ? line->style : TEXT_STYLE_PLAIN, line ? line->text : "",
                              get_max_line_width(columns[i]) + COLUMN_GAP_WIDTH);
        }
        report_write_newline(writer);
    }
}
