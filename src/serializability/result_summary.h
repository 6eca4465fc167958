/* Formats results as short text for use inside a sentence. The caller frees each returned
 * string. */
#pragma once

#include "trace/trace.h"

/* Returns `value`, truncated if it is long and single-quoted if it would be ambiguous. Returns the
 * unquoted text NULL for a null `value`. */
char *summary_format_value(const char *value);
/* Returns text such as `2`, `(1, alice)`, `no rows` or `(1), (2), (3), (4) and 5 more`. */
char *summary_format_rows(const Rows *rows);
/* Returns the rows, command tag or SQLSTATE of each result of `execution`. */
char *summary_format_execution(const StepExecution *execution);
