#include "sql/lexer.h"

static SqlToken scan_quoted_token(SqlTokenKind kind, const char *start, const char *quote,
                                  bool has_escapes) {
    const char *cursor = quote + 1;
    for (; *cursor; cursor++) {
        if ((has_escapes && *cursor == '\\' && cursor[1]) ||
            (*cursor == *quote && cursor[1] == *quote))
            cursor++;
        else if (*cursor == *quote)
            return (SqlToken){kind, start, cursor + 1, false};
    }
    return (SqlToken){kind, start, cursor, true};
}

/* Returns the length of the $tag$ delimiter at `start`, or 0 if there is none. */
static size_t get_dollar_tag_length(const char *start) {
    const char *cursor = start + 1;
    if (sql_is_identifier_start(*cursor))
        while (sql_is_identifier_char(*cursor) && *cursor != '$')
            cursor++;
    return *start == '$' && *cursor == '$' ? (size_t)(cursor + 1 - start) : 0;
}

static SqlToken scan_dollar_quoted_string(const char *start, size_t tag_length) {
    for (const char *cursor = start + tag_length; (cursor = strchr(cursor, '$')); cursor++)
        if (strncmp(cursor, start, tag_length) == 0)
            return (SqlToken){SQL_TOKEN_STRING, start, cursor + tag_length, false};
    return (SqlToken){SQL_TOKEN_STRING, start, start + strlen(start), true};
}

static SqlToken scan_block_comment(const char *start) {
    const char *cursor = start + 2;
    int depth = 1;
    while (*cursor && depth) {
        const int depth_change =
            (cursor[0] == '/' && cursor[1] == '*') - (cursor[0] == '*' && cursor[1] == '/');
        depth += depth_change;
        cursor += depth_change ? 2 : 1;
    }
    return (SqlToken){SQL_TOKEN_COMMENT, start, cursor, depth > 0};
}

SqlToken sql_read_token_or_comment(const char *text) {
    while (g_ascii_isspace(*text))
        text++;
    if (!*text)
        return (SqlToken){SQL_TOKEN_END, text, text, false};
    if (text[0] == '-' && text[1] == '-')
        return (SqlToken){SQL_TOKEN_COMMENT, text, text + strcspn(text, "\r\n"), false};
    if (text[0] == '/' && text[1] == '*')
        return scan_block_comment(text);
    if (*text == '\'' || *text == '"')
        return scan_quoted_token(*text == '"' ? SQL_TOKEN_QUOTED_IDENTIFIER : SQL_TOKEN_STRING,
                                 text, text, false);
    if (g_ascii_tolower(*text) == 'e' && text[1] == '\'')
        return scan_quoted_token(SQL_TOKEN_STRING, text, text + 1, true);
    if (*text == '$' && get_dollar_tag_length(text))
        return scan_dollar_quoted_string(text, get_dollar_tag_length(text));

    const char *end = text + 1;
    if (sql_is_identifier_start(*text)) {
        while (sql_is_identifier_char(*end))
            end++;
        return (SqlToken){SQL_TOKEN_WORD, text, end, false};
    }
    if (g_ascii_isdigit(*text)) {
        while (g_ascii_isdigit(*end) || *end == '.')
            end++;
        return (SqlToken){SQL_TOKEN_NUMBER, text, end, false};
    }
    return (SqlToken){SQL_TOKEN_SYMBOL, text, end + (text[0] == ':' && text[1] == ':'), false};
}

SqlToken sql_read_token(const char *text) {
    SqlToken token = sql_read_token_or_comment(text);
    while (token.kind == SQL_TOKEN_COMMENT)
        token = sql_read_token_or_comment(token.end);
    return token;
}

bool token_is_keyword(SqlToken token, const char *words) {
    char word[64];
    const size_t length = (size_t)(token.end - token.start);
    if (token.kind != SQL_TOKEN_WORD || length >= sizeof word)
        return false;
    for (size_t i = 0; i < length; i++)
        word[i] = g_ascii_tolower(token.start[i]);
    word[length] = '\0';
    return word_list_contains(word, words);
}

bool token_is_symbol(SqlToken token, char symbol) {
    return token.kind == SQL_TOKEN_SYMBOL && *token.start == symbol && token.end == token.start + 1;
}

bool token_is_identifier(SqlToken token) {
    return token.kind == SQL_TOKEN_WORD || token.kind == SQL_TOKEN_QUOTED_IDENTIFIER;
}

char *token_decode_value(SqlToken token) {
    if (token.kind != SQL_TOKEN_STRING && token.kind != SQL_TOKEN_QUOTED_IDENTIFIER)
        return g_ascii_strdown(token.start, token.end - token.start);
    if (*token.start == '$') {
        const size_t tag_length = get_dollar_tag_length(token.start);
        return g_strndup(token.start + tag_length,
                         (size_t)(token.end - token.start) -
                             (token.is_unterminated ? tag_length : 2 * tag_length));
    }
    const bool has_escapes = g_ascii_isalpha(*token.start);
    const char quote = token.start[has_escapes];
    GString *value = g_string_new(nullptr);
    for (const char *cursor = token.start + has_escapes + 1;
         cursor < token.end - !token.is_unterminated; cursor++) {
        const bool is_escaped = has_escapes && *cursor == '\\' && cursor[1];
        cursor += is_escaped || *cursor == quote;
        g_string_append_c(value, is_escaped && strchr("nrt", *cursor) ? '\n' : *cursor);
    }
    return g_string_free(value, FALSE);
}

bool token_can_decode_exactly(SqlToken token) {
    for (const char *cursor = token.start; g_ascii_isalpha(*token.start) && cursor + 1 < token.end;
         cursor++)
        if (*cursor == '\\' && !strchr("\\'n", *++cursor))
            return false;
    return !token.is_unterminated;
}

bool sql_contains_keyword(const char *start, const char *end, const char *words) {
    for (SqlToken token = sql_read_token(start); token.kind != SQL_TOKEN_END && token.start < end;
         token = sql_read_token(token.end))
        if (token_is_keyword(token, words))
            return true;
    return false;
}

SqlToken token_find_closing_paren(SqlToken open_paren) {
    SqlToken token = open_paren;
    for (int depth = 1; depth > 0 && token.kind != SQL_TOKEN_END;) {
        token = sql_read_token(token.end);
        depth += token_is_symbol(token, '(') - token_is_symbol(token, ')');
    }
    return token;
}

static const char *find_group_end(SqlToken token) {
    return (token_is_symbol(token, '(') ? token_find_closing_paren(token) : token).end;
}

SqlToken token_skip_group(SqlToken token) {
    return sql_read_token(find_group_end(token));
}

SqlToken token_find_keyword(SqlToken token, const char *words) {
    while (token.kind != SQL_TOKEN_END && !token_is_symbol(token, ';') &&
           !token_is_keyword(token, words))
        token = token_skip_group(token);
    return token;
}

SqlToken token_find_keyword_in_query(SqlToken token, const char *words, const char *limit,
                                     const char **previous_end) {
    while (token.kind != SQL_TOKEN_END && token.start < limit && !token_is_symbol(token, ')') &&
           !token_is_keyword(token, words)) {
        const char *group_end = find_group_end(token);
        if (previous_end)
            *previous_end = group_end;
        token = sql_read_token(group_end);
    }
    return token.start < limit ? token
                               : (SqlToken){.kind = SQL_TOKEN_END, .start = limit, .end = limit};
}

SqlToken token_skip_qualifiers(SqlToken name) {
    while (token_is_symbol(sql_read_token(name.end), '.'))
        name = sql_read_token(sql_read_token(name.end).end);
    return name;
}
