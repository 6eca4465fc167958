#include "isolationtester/transcript.h"

static bool is_numeric_text(const char *value) {
    const size_t length = strlen(value);
    return strspn(value, "0123456789.Ee -") == length && !strchr("Ee", value[0]) &&
           g_ascii_isdigit(value[length - 1]);
}

static void append_table_row(GString *out, const Rows *rows, int row, const int *widths) {
    for (int column = 0; column < rows->column_count; column++) {
        const char *value = row < 0 ? rows->columns[column].name : rows_get_cell(rows, row, column);
        g_string_append_printf(out, "%*s%c", widths[column], value ? value : "",
                               column + 1 < rows->column_count ? '|' : '\n');
    }
}

/* Appends `rows` in the layout of libpq's PQprint(): widths are in bytes, and numeric columns are
 * right-aligned. */
static void append_table(GString *out, const Rows *rows) {
    if (!rows->column_count)
        return;
    g_autofree int *widths = g_new(int, (size_t)rows->column_count);
    for (int column = 0; column < rows->column_count; column++) {
        size_t width = strlen(rows->columns[column].name);
        bool is_numeric = true;
        for (int row = 0; row < rows->row_count; row++) {
            const char *value = rows_get_cell(rows, row, column);
            width = MAX(width, value ? strlen(value) : 0);
            is_numeric &= !value || !*value || is_numeric_text(value);
        }
        widths[column] = is_numeric ? (int)width : -(int)width;
    }
    append_table_row(out, rows, -1, widths);
    for (int column = 0; column < rows->column_count; column++) {
        for (int dash = 0; dash < ABS(widths[column]); dash++)
            g_string_append_c(out, '-');
        g_string_append_c(out, column + 1 < rows->column_count ? '+' : '\n');
    }
    for (int row = 0; row < rows->row_count; row++)
        append_table_row(out, rows, row, widths);
    g_string_append_printf(out, "(%d row%s)\n\n", rows->row_count,
                           get_plural_suffix(rows->row_count));
}

static void append_result(GString *out, const StatementResult *result) {
    if (result->rows)
        append_table(out, result->rows);
    else if (result->severity)
        g_string_append_printf(out, "%s:  %s\n", result->severity, result->message);
    else if (result->message)
        g_string_append_printf(out, "%s\n", result->message);
    else if (g_str_has_prefix(result->tag, "PGRES_"))
        g_string_append_printf(out, "unexpected result status: %s\n", result->tag);
}

void transcript_append_event(GString *out, const TesterEvent *event) {
    switch (event->kind) {
    case TESTER_EVENT_UNUSED_STEP:
        g_string_append_printf(out, "unused step name: %s\n", event->name);
        break;
    case TESTER_EVENT_PARSED:
        g_string_append_printf(out, "Parsed test spec with %d sessions\n", event->number);
        break;
    case TESTER_EVENT_PERMUTATION:
        g_string_append_printf(out, "\nstarting permutation:%s\n", event->text);
        break;
    case TESTER_EVENT_STEP_DONE:
        g_string_append_printf(out, "step %s: %s\n", event->name, event->text);
        break;
    case TESTER_EVENT_STEP_WAITING:
        g_string_append_printf(out, "step %s: %s <waiting ...>\n", event->name, event->text);
        break;
    case TESTER_EVENT_STEP_RESUMED:
        g_string_append_printf(out, "step %s: <... completed>\n", event->name);
        break;
    case TESTER_EVENT_RESULT: append_result(out, event->result); break;
    case TESTER_EVENT_NOTICE:
        g_string_append_printf(out, "%s: %s", event->name, event->text);
        break;
    case TESTER_EVENT_NOTIFY:
        g_string_append_printf(out, "%s: NOTIFY \"%s\" with payload \"%s\" from %s\n", event->name,
                               event->channel, event->text, event->sender);
        break;
    case TESTER_EVENT_CANCELLED:
        g_string_append_printf(out, "isolationtester: canceling step %s after %d seconds\n",
                               event->name, event->number);
        break;
    case TESTER_EVENT_ERROR: g_string_append(out, event->text); break;
    case TESTER_EVENT_DIAGNOSTIC: break;
    }
}

bool transcript_is_stderr_event(const TesterEvent *event) {
    return event->kind == TESTER_EVENT_UNUSED_STEP || event->kind == TESTER_EVENT_ERROR;
}
