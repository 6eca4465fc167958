/* Applies a list of text edits line by line, and describes the changed lines as a unified diff. */
#pragma once

#include "base/text_edits.h"

/* Sets `*text` to the edited text and `*diff` to the hunks of the diff, without a file header. The
 * caller frees both strings, and still owns `edits`. */
void unified_diff_apply_edits(TextEdits *edits, char **text, char **diff);
