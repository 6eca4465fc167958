/* Finds the placeholders :name and :name.member in SQL text. A colon in a string, a comment, a cast
 * or an array slice does not start a placeholder. */
#pragma once

#include "base/base.h"

typedef struct {
    const char *start; /* position of the colon */
    char *name;
    const char *name_end;
    char *member; /* the name after the dot; nullptr if there is none */
    const char *member_end;
    bool is_ambiguous;     /* the colon may be SQL syntax, as in JSON_OBJECT('a':b) */
    bool requires_literal; /* the enclosing statement accepts literals but no expressions */
} SqlPlaceholder;

/* Returns a GArray of SqlPlaceholder in source order. The array owns each `name` and `member`; the
 * other pointers point into `text`. The caller frees the array. */
GArray *sql_find_placeholders(const char *text);
