#include "repair/unified_diff.h"

/* The diff so far, and the number of lines before the next hunk in the old and the new text. */
typedef struct {
    GString *diff;
    int old_line, new_line;
} UnifiedDiffWriter;

/* Appends a hunk that changes `old_text` to `new_text`. A hunk has few lines, so a greedy match
 * suffices: a new line is unchanged if it equals the next old line. */
static void append_hunk(UnifiedDiffWriter *writer, const char *old_text, const char *new_text) {
    g_auto(GStrv) old_lines = g_strsplit(old_text, "\n", -1);
    g_auto(GStrv) new_lines = g_strsplit(new_text, "\n", -1);
    const int old_count = (int)g_strv_length(old_lines), new_count = (int)g_strv_length(new_lines);
    g_string_append_printf(writer->diff, "@@ -%d,%d +%d,%d @@\n", writer->old_line + 1, old_count,
                           writer->new_line + 1, new_count);
    for (char **old = old_lines, **new = new_lines; *old || *new;) {
        if (*old && !g_strv_contains((const char *const *)new, *old)) {
            g_string_append_printf(writer->diff, "-%s\n", *old++);
            continue;
        }
        const bool is_unchanged = *old && g_str_equal(*old, *new);
        g_string_append_printf(writer->diff, "%c%s\n", is_unchanged ? ' ' : '+', *new++);
        old += is_unchanged;
    }
    writer->old_line += old_count - 1;
    writer->new_line += new_count - 1;
}

/* Appends the edited line at `*cursor`, and any further lines that its replacements span. Advances
 * `*cursor` to the end of the last line, and `*next_index` past the applied replacements. */
static void rewrite_line(const TextEdits *edits, const char **cursor, guint *next_index,
                         GString *out) {
    for (; *next_index < edits->replacements->len; ++*next_index) {
        const TextReplacement *replacement =
            &g_array_index(edits->replacements, TextReplacement, *next_index);
        if (replacement->start > *cursor + strcspn(*cursor, "\n"))
            break;
        g_string_append_len(out, *cursor, MAX(replacement->start - *cursor, 0));
        g_string_append(out, replacement->text);
        *cursor = MAX(replacement->end, *cursor);
    }
    g_string_append_len(out, *cursor, (gssize)strcspn(*cursor, "\n"));
    *cursor += strcspn(*cursor, "\n");
}

void unified_diff_apply_edits(TextEdits *edits, char **text, char **diff) {
    text_edits_sort_by_position(edits);
    GString *out = g_string_new(nullptr);
    UnifiedDiffWriter writer = {.diff = g_string_new(nullptr)};
    guint next_index = 0;
    for (const char *cursor = edits->original_text; *cursor; writer.old_line++, writer.new_line++) {
        const char *start = cursor;
        const size_t line_offset = out->len;
        const guint first_index = next_index;
        rewrite_line(edits, &cursor, &next_index, out);
        g_autofree char *old_text = g_strndup(start, (size_t)(cursor - start));
        if (next_index != first_index)
            append_hunk(&writer, old_text, out->str + line_offset);
        if (*cursor)
            g_string_append_c(out, *cursor++);
    }
    *text = g_string_free(out, FALSE);
    *diff = g_string_free(writer.diff, FALSE);
}
