/* Spelling suggestions for error messages. */
#pragma once

#include "base/base.h"

/* Returns `; did you mean "x"?` for the candidate with the smallest edit distance to `word`, or ""
 * if no candidate is similar. The candidates are the strings of `names`, which may be nullptr, and
 * the space-separated `words`. The caller frees the result. */
char *format_suggestion(const char *word, const GPtrArray *names, const char *words);
