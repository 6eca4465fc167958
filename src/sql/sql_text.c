#include "sql/sql_text.h"

static void append_quoted_text(GString *sql, const char *text, char quote,
                               const char *doubled_characters) {
    g_string_append_c(sql, quote);
    for (; *text; text++) {
        if (strchr(doubled_characters, *text))
            g_string_append_c(sql, *text);
        g_string_append_c(sql, *text);
    }
    g_string_append_c(sql, quote);
}

void sql_append_literal(GString *sql, const char *value) {
    if (strchr(value, '\\'))
        g_string_append(sql, " E");
    append_quoted_text(sql, value, '\'', "'\\");
}

void sql_append_identifier(GString *sql, const char *name) {
    append_quoted_text(sql, name, '"', "\"");
}

bool sql_is_unquoted_identifier(const char *name) {
    const SqlToken token = sql_read_token_or_comment(name);
    return token.kind == SQL_TOKEN_WORD && token.start == name && !*token.end;
}

const char *sql_skip_leading_comments(const char *text) {
    return sql_read_token(text).start;
}

bool sql_has_unterminated_token(const char *text) {
    SqlToken token = sql_read_token_or_comment(text);
    while (token.kind != SQL_TOKEN_END && !token.is_unterminated)
        token = sql_read_token_or_comment(token.end);
    return token.is_unterminated;
}

const char *sql_find_closing_brace(const char *text, const char **open_quote) {
    *open_quote = nullptr;
    for (SqlToken token = sql_read_token_or_comment(text); token.kind != SQL_TOKEN_END;
         token = sql_read_token_or_comment(token.end)) {
        const bool is_quoted =
            token.kind == SQL_TOKEN_STRING || token.kind == SQL_TOKEN_QUOTED_IDENTIFIER;
        const char *brace =
            is_quoted ? nullptr : memchr(token.start, '}', (size_t)(token.end - token.start));
        if (brace)
            return brace;
        if (is_quoted && token.is_unterminated)
            *open_quote = token.start;
    }
    return nullptr;
}

const char *sql_find_invalid_symbol(const char *text) {
    EACH_TOKEN (token, text) {
        const bool is_typographic_quote =
            token.kind == SQL_TOKEN_WORD &&
            (!strncmp(token.start, "\u2018", 3) || !strncmp(token.start, "\u201C", 3));
        if (is_typographic_quote || token_is_symbol(token, '{'))
            return token.start;
    }
    return nullptr;
}

char *sql_format_single_line(const char *text) {
    GString *line = g_string_new(nullptr);
    const char *end = text;
    EACH_TOKEN (token, text) {
        if (line->len && token.start > end)
            g_string_append_c(line, ' ');
        g_string_append_len(line, token.start, token.end - token.start);
        end = token.end;
    }
    if (g_str_has_suffix(line->str, ";"))
        g_string_truncate(line, line->len - 1);
    return g_string_free(line, FALSE);
}

char *sql_strip_trailing_semicolons(const char *text) {
    const char *end = text;
    EACH_TOKEN (token, text)
        if (!token_is_symbol(token, ';'))
            end = token.end;
    return g_strndup(text, (size_t)(end - text));
}

bool sql_has_equal_tokens(const char *left, const char *right) {
    for (SqlToken a = sql_read_token(left), b = sql_read_token(right);;
         a = sql_read_token(a.end), b = sql_read_token(b.end)) {
        if ((a.kind == SQL_TOKEN_END || token_is_symbol(a, ';')) &&
            (b.kind == SQL_TOKEN_END || token_is_symbol(b, ';')))
            return true;
        if (a.end - a.start != b.end - b.start ||
            g_ascii_strncasecmp(a.start, b.start, (size_t)(a.end - a.start)) != 0)
            return false;
    }
}

void sql_append_values(GString *out, const Rows *rows) {
    for (int row = 0; row < rows->row_count; row++)
        for (int column = 0; column < rows->column_count; column++) {
            g_string_append(out, column ? ", " : row ? "), (" : "VALUES (");
            if (rows_get_cell(rows, row, column))
                sql_append_literal(out, rows_get_cell(rows, row, column));
            else
                g_string_append(out, "NULL");
        }
    g_string_append_c(out, ')');
}
