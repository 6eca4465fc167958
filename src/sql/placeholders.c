#include "sql/placeholders.h"

#include "sql/lexer.h"
#include "sql/statement.h"

typedef enum : uint8_t { BRACKET_GROUPING = '(', BRACKET_SUBSCRIPT = '[' } BracketKind;

static void placeholder_clear(void *data) {
    SqlPlaceholder *placeholder = data;
    g_free(placeholder->name);
    g_free(placeholder->member);
}

static char *copy_identifier_text(SqlToken token) {
    return token.kind == SQL_TOKEN_WORD ? g_strndup(token.start, (size_t)(token.end - token.start))
                                        : token_decode_value(token);
}

static bool is_operand_end(SqlToken token) {
    return token.kind != SQL_TOKEN_SYMBOL || token_is_symbol(token, ')') ||
           token_is_symbol(token, ']');
}

static void add_placeholder(GArray *placeholders, const Statement *statement, SqlToken previous,
                            SqlToken colon) {
    const SqlToken name = sql_read_token_or_comment(colon.end);
    if (name.start != colon.end || !token_is_identifier(name))
        return;
    SqlPlaceholder placeholder = {
        .start = colon.start,
        .name = copy_identifier_text(name),
        .name_end = name.end,
        .is_ambiguous =
            is_operand_end(previous) &&
            !token_is_keyword(previous, "select where and or not limit offset when then else"),
        .requires_literal = statement_needs_literals(statement),
    };
    if (name.end[0] == '.' && sql_is_identifier_start(name.end[1])) {
        placeholder.member = copy_identifier_text(sql_read_token_or_comment(name.end + 1));
        placeholder.member_end = name.end + 1 + strlen(placeholder.member);
    }
    g_array_append_val(placeholders, placeholder);
}

static void collect_placeholders(GArray *placeholders, const Statement *statement) {
    g_autoptr(GString) brackets = g_string_new("(");
    SqlToken previous = sql_read_token_or_comment(";");
    for (SqlToken token = sql_read_token_or_comment(statement->start); token.start < statement->end;
         previous = token, token = sql_read_token(token.end)) {
        const bool is_in_subscript = brackets->str[brackets->len - 1] == BRACKET_SUBSCRIPT;
        const bool is_slice_separator =
            is_in_subscript && (is_operand_end(previous) || token_is_symbol(previous, '['));
        const bool opens_subscript = token_is_symbol(token, '[') && is_operand_end(previous) &&
                                     !token_is_keyword(previous, "array");
        if (token_is_symbol(token, '(') || token_is_symbol(token, '['))
            g_string_append_c(brackets, opens_subscript ? BRACKET_SUBSCRIPT : BRACKET_GROUPING);
        else if (token_is_symbol(token, ')') || token_is_symbol(token, ']'))
            g_string_truncate(brackets, MAX(brackets->len - 1, 1));
        else if (token_is_symbol(token, ':') && !is_slice_separator)
            add_placeholder(placeholders, statement, previous, token);
    }
}

GArray *sql_find_placeholders(const char *text) {
    GArray *placeholders = g_array_new(FALSE, FALSE, sizeof(SqlPlaceholder));
    g_array_set_clear_func(placeholders, placeholder_clear);
    EACH_STATEMENT (statement, text)
        collect_placeholders(placeholders, &statement);
    return placeholders;
}
