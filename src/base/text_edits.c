#include "base/text_edits.h"

static void text_replacement_clear(void *data) {
    g_free(((TextReplacement *)data)->text);
}

void text_edits_init(TextEdits *edits, const char *original_text) {
    *edits = (TextEdits){original_text, g_array_new(FALSE, FALSE, sizeof(TextReplacement))};
    g_array_set_clear_func(edits->replacements, text_replacement_clear);
}

void text_edits_clear(TextEdits *edits) {
    g_clear_pointer(&edits->replacements, g_array_unref);
}

void text_edits_replace_range(TextEdits *edits, const char *start, const char *end,
                              const char *text) {
    const TextReplacement replacement = {start, end, g_strdup(text)};
    g_array_append_val(edits->replacements, replacement);
}

void text_edits_insert_text(TextEdits *edits, const char *position, const char *text) {
    text_edits_replace_range(edits, position, position, text);
}

static int compare_replacement_ranges(const void *left, const void *right) {
    const TextReplacement *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->end > b->end) - (a->end < b->end);
}

void text_edits_sort_by_position(TextEdits *edits) {
    g_array_sort(edits->replacements, compare_replacement_ranges);
}

char *text_edits_build_text(TextEdits *edits) {
    text_edits_sort_by_position(edits);
    g_autoptr(GArray) replacements = g_steal_pointer(&edits->replacements);
    if (!replacements->len)
        return nullptr;
    GString *edited_text = g_string_new(nullptr);
    const char *copied_end = edits->original_text;
    EACH_ITEM (const TextReplacement, replacement, replacements) {
        g_assert(replacement->start >= copied_end);
        g_string_append_len(edited_text, copied_end, replacement->start - copied_end);
        g_string_append(edited_text, replacement->text);
        copied_end = replacement->end;
    }
    g_string_append(edited_text, copied_end);
    return g_string_free(edited_text, FALSE);
}
