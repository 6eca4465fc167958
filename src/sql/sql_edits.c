#include "sql/sql_edits.h"

#include "sql/sql_text.h"

void sql_edits_insert_marked(TextEdits *edits, const char *position, const char *format, ...) {
    g_autoptr(GString) text = g_string_new(INSERTION_START_MARKER);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    g_string_append(text, INSERTION_END_MARKER);
    text_edits_insert_text(edits, position, text->str);
}

void sql_edits_replace_with_literal(TextEdits *edits, const char *start, const char *end,
                                    const char *value) {
    g_autoptr(GString) literal = g_string_new(" ");
    sql_append_literal(literal, value);
    text_edits_replace_range(edits, start, end, literal->str);
}
