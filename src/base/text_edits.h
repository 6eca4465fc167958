/* A list of edits to a text. The edits are collected in any order and then applied together.
 *
 * The list borrows the original text, into which all `start` and `end` pointers point, and copies
 * each replacement text. */
#pragma once

#include "base/base.h"

/* One edit, which replaces the range [start, end) with `text`. An insertion has an empty range. */
typedef struct {
    const char *start, *end;
    char *text;
} TextReplacement;

typedef struct {
    const char *original_text;
    GArray *replacements; /* TextReplacement elements; other modules only read them */
} TextEdits;

/* Initializes an empty list, which text_edits_build_text() or text_edits_clear() must release. */
void text_edits_init(TextEdits *edits, const char *original_text);
void text_edits_clear(TextEdits *edits);

void text_edits_replace_range(TextEdits *edits, const char *start, const char *end,
                              const char *text);

/* Inserts `text` before `position`. Insertions at the same position keep their order. */
void text_edits_insert_text(TextEdits *edits, const char *position, const char *text);

/* Sorts `edits->replacements` by `start`, then by `end`. The sort is stable. */
void text_edits_sort_by_position(TextEdits *edits);

/* Applies the edits, whose ranges must not overlap, and releases the list. Returns the edited text,
 * which the caller frees, or nullptr if the list was empty. */
char *text_edits_build_text(TextEdits *edits);
