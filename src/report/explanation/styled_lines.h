/* Builds arrays of styled text lines, independent of the output format. Each array owns its
 * lines. */
#pragma once

#include "checker/findings.h"

/* The maximum numbers of rows and columns that a table shows. */
constexpr int MAX_TABLE_ROW_COUNT = 10;
constexpr int MAX_TABLE_COLUMN_COUNT = 12;

typedef enum : uint8_t {
    TEXT_STYLE_PLAIN,
    TEXT_STYLE_BOLD,
    TEXT_STYLE_DIM,
    TEXT_STYLE_SUCCESS,
    TEXT_STYLE_ERROR,
    TEXT_STYLE_WARNING
} TextStyle;

typedef struct {
    TextStyle style;
    char *text; /* The text, with unprintable characters escaped. */
} StyledLine;

GPtrArray *styled_lines_new(void);
void styled_lines_append(GPtrArray *lines, TextStyle style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Appends `rows` as an aligned table. A truncated table states the number of omitted rows and
 * columns. */
void styled_lines_append_table(GPtrArray *lines, TextStyle style, const Rows *rows);

/* Returns `text` with unprintable characters escaped. A very long text is truncated and ends with
 * the number of omitted bytes. The caller frees the string. */
char *styled_line_sanitize_text(const char *text);

TextStyle verdict_get_style(Verdict verdict);
/* Returns the name of `verdict`, in upper case for a failure, an error or an incomplete search. */
const char *verdict_get_label(Verdict verdict);
