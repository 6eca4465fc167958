#include "serializability/result_summary.h"

constexpr int MAX_SUMMARY_ROW_COUNT = 4;
constexpr int MAX_SUMMARY_COLUMN_COUNT = 12;
constexpr int MAX_SUMMARY_VALUE_LENGTH = 200;

char *summary_format_value(const char *value) {
    if (!value)
        return g_strdup("NULL");
    g_autofree char *valid_utf8 = g_utf8_make_valid(value, -1);
    const long length = g_utf8_strlen(valid_utf8, -1);
    if (length > MAX_SUMMARY_VALUE_LENGTH)
        return g_strdup_printf(
            "%.*s... (%ld more characters)",
            (int)(g_utf8_offset_to_pointer(valid_utf8, MAX_SUMMARY_VALUE_LENGTH) - valid_utf8),
            valid_utf8, length - MAX_SUMMARY_VALUE_LENGTH);
    const bool is_ambiguous = !length || g_str_equal(valid_utf8, "NULL") || *valid_utf8 == '\'' ||
                              g_ascii_isspace(*valid_utf8) ||
                              g_ascii_isspace(valid_utf8[strlen(valid_utf8) - 1]);
    return is_ambiguous ? g_strdup_printf("'%s'", valid_utf8) : g_steal_pointer(&valid_utf8);
}

char *summary_format_rows(const Rows *rows) {
    if (!rows || !rows->row_count)
        return g_strdup("no rows");
    const bool is_single_value = rows->row_count == 1 && rows->column_count == 1;
    GString *text = g_string_new(nullptr);
    for (int row = 0; row < MIN(rows->row_count, MAX_SUMMARY_ROW_COUNT); row++) {
        g_string_append(text, is_single_value ? "" : row ? ", (" : "(");
        for (int column = 0; column < MIN(rows->column_count, MAX_SUMMARY_COLUMN_COUNT); column++) {
            g_autofree char *value = summary_format_value(rows_get_cell(rows, row, column));
            g_string_append_printf(text, "%s%s", column ? ", " : "", value);
        }
        g_string_append(text, is_single_value                                 ? ""
                              : rows->column_count > MAX_SUMMARY_COLUMN_COUNT ? ", ...)"
                                                                              : ")");
    }
    if (rows->row_count > MAX_SUMMARY_ROW_COUNT)
        g_string_append_printf(text, " and %d more", rows->row_count - MAX_SUMMARY_ROW_COUNT);
    return g_string_free(text, FALSE);
}

char *summary_format_execution(const StepExecution *execution) {
    if (!execution->reply)
        return g_strdup(execution->is_skipped ? "skipped" : "no reply");
    if (execution->response) {
        g_autofree char *output =
            summary_format_rows(reply_get_last_result(execution->reply)->rows);
        return g_strdup_printf("%s with %s", reply_get_last_result(execution->reply)->tag, output);
    }
    g_autoptr(GPtrArray) summaries = g_ptr_array_new_with_free_func(g_free);
    EACH (const StatementResult, result, execution->reply) {
        if (result->sqlstate[0])
            g_ptr_array_add(summaries, g_strconcat("error ", result->sqlstate, nullptr));
        else
            g_ptr_array_add(summaries, result->rows ? summary_format_rows(result->rows)
                                                    : g_strdup(result->tag));
    }
    return join_strings(summaries, "; ");
}
