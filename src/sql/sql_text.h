/* Lexical operations on SQL text: quoting, finding delimiters and formatting. No function here
 * interprets the SQL or can fail. A returned `const char *` points into the argument. */
#pragma once

#include "base/rows.h"
#include "sql/lexer.h"

/* Returns true if all of `name` is one unquoted word. */
bool sql_is_unquoted_identifier(const char *name);

/* Appends `value` as a string literal that is valid for either value of
 * standard_conforming_strings. */
void sql_append_literal(GString *sql, const char *value);
/* Appends `name` as a quoted identifier. */
void sql_append_identifier(GString *sql, const char *name);

/* Returns the start of the first token that is not a comment, or the end of `text`. */
const char *sql_skip_leading_comments(const char *text);

/* Returns true if `text` ends inside a quote or a block comment. */
bool sql_has_unterminated_token(const char *text);

/* Returns the first } outside quotes, or nullptr. Sets `*open_quote` to the start of an
 * unterminated quote if that quote ended the search, and to nullptr otherwise. */
const char *sql_find_closing_brace(const char *text, const char **open_quote);

/* Returns the first { or typographic opening quote outside quotes, or nullptr. Neither is valid in
 * SQL. */
const char *sql_find_invalid_symbol(const char *text);

/* Returns `text` without comments or a final semicolon, and with one space for any whitespace
 * between tokens. The caller frees the result. */
char *sql_format_single_line(const char *text);
/* Returns `text` without trailing semicolons and comments, so that it can be enclosed in
 * parentheses. The caller frees the result. */
char *sql_strip_trailing_semicolons(const char *text);

/* Returns true if the first statements of `left` and `right` differ only in whitespace, comments
 * and case. */
bool sql_has_equal_tokens(const char *left, const char *right);

/* The schema that holds the objects that pgweave adds to a scratch database. */
#define INTERNAL_SCHEMA "pgweave_internal"
#define GRANT_INTERNAL_SCHEMA                                                                      \
    "GRANT USAGE ON SCHEMA " INTERNAL_SCHEMA                                                       \
    " TO PUBLIC; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA " INTERNAL_SCHEMA " TO PUBLIC;"

/* Appends `rows` as a VALUES list of literals. `rows` must have at least one row and one column. */
void sql_append_values(GString *out, const Rows *rows);
