/* Splits SQL text into tokens, and navigates between them.
 *
 * The lexer recognizes quotes and comments but no grammar. The lexer keeps no state and never
 * fails: an unterminated quote or comment extends to the end of the text. A token points into the
 * text, which must outlive the token. */
#pragma once

#include "base/base.h"

static inline bool sql_is_identifier_start(char c) {
    return g_ascii_isalpha(c) || c == '_' || (unsigned char)c >= 0x80;
}

static inline bool sql_is_identifier_char(char c) {
    return sql_is_identifier_start(c) || g_ascii_isdigit(c) || c == '$';
}

typedef enum : uint8_t {
    SQL_TOKEN_END,
    SQL_TOKEN_WORD,
    SQL_TOKEN_QUOTED_IDENTIFIER,
    SQL_TOKEN_STRING, /* includes dollar-quoted strings */
    SQL_TOKEN_NUMBER,
    SQL_TOKEN_COMMENT,
    SQL_TOKEN_SYMBOL, /* one character, or :: */
} SqlTokenKind;

typedef struct {
    SqlTokenKind kind;
    const char *start;
    const char *end;
    bool is_unterminated; /* the text ends inside this quote or comment */
} SqlToken;

/* Both functions return the first token at or after `text`. sql_read_token() skips comments. */
SqlToken sql_read_token_or_comment(const char *text);
SqlToken sql_read_token(const char *text);

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define EACH_TOKEN(token, text)                                                                    \
    for (SqlToken token = sql_read_token(text); (token).kind != SQL_TOKEN_END;                     \
         (token) = sql_read_token((token).end))

/* Returns true if `token` is an unquoted word that equals, ignoring case, one of the
 * space-separated lowercase `words`. */
bool token_is_keyword(SqlToken token, const char *words);
bool token_is_symbol(SqlToken token, char symbol);
bool token_is_identifier(SqlToken token);

/* Returns the content of a quoted `token`, or the lowercase text of any other token. The caller
 * frees the result. */
char *token_decode_value(SqlToken token);

/* Returns false if `token` is unterminated, or has an escape sequence that token_decode_value()
 * only approximates. */
bool token_can_decode_exactly(SqlToken token);

/* Returns true if one of `words` occurs in [start, end), outside quotes and comments. */
bool sql_contains_keyword(const char *start, const char *end, const char *words);

/* Returns the parenthesis that closes `open_paren`, or SQL_TOKEN_END if there is none. */
SqlToken token_find_closing_paren(SqlToken open_paren);

/* Returns the token after `token`. If `token` is an opening parenthesis, returns the token after
 * the matching closing parenthesis. */
SqlToken token_skip_group(SqlToken token);

/* Returns the first token from `token` on that is one of `words` and is not in nested parentheses.
 * If there is none, returns the statement's semicolon or SQL_TOKEN_END. */
SqlToken token_find_keyword(SqlToken token, const char *words);

/* Like token_find_keyword(), but the search ends at `limit` or at an unmatched closing parenthesis,
 * and not at a semicolon. Returns an SQL_TOKEN_END at `limit` if the search gets there. If any
 * token is skipped and `previous_end` is not nullptr, sets `*previous_end` to the end of the last
 * skipped token. */
SqlToken token_find_keyword_in_query(SqlToken token, const char *words, const char *limit,
                                     const char **previous_end);

/* Returns the last part of the possibly qualified name that starts at `name`. */
SqlToken token_skip_qualifiers(SqlToken name);
