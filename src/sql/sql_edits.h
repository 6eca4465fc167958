/* Edits to SQL text, added to a TextEdits list: insertions that can be removed again, and string
 * literals. */
#pragma once

#include "base/text_edits.h"

/* The two SQL comments that enclose each insertion, and a regular expression that matches an
 * insertion with both comments. */
#define INSERTION_START_MARKER "/*pgweave(*/"
#define INSERTION_END_MARKER "/*)pgweave*/"
#define INSERTION_PATTERN "/\\*pgweave\\(\\*/.*?/\\*\\)pgweave\\*/"

/* Inserts the formatted text before `position`, between INSERTION_START_MARKER and
 * INSERTION_END_MARKER. The text must have no newline, so that line numbers do not change. */
void sql_edits_insert_marked(TextEdits *edits, const char *position, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Replaces the range [start, end) with a space and the string literal for `value`. */
void sql_edits_replace_with_literal(TextEdits *edits, const char *start, const char *end,
                                    const char *value);
