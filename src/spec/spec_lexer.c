#include "spec/spec_lexer.h"

#include "sql/sql_text.h"

static const char INLINE_WHITESPACE[] = " \t\r\f";

typedef struct {
    SourcePosition position;
    SpecDialect dialect;
    bool is_raw_block;
    GStringChunk *strings;
} SpecLexer;

static SpecToken make_token(const SpecLexer *lexer, SpecTokenKind kind, const char *text_start,
                            const char *text_end, const char *end) {
    return (SpecToken){kind,
                       g_string_chunk_insert_len(lexer->strings, text_start, text_end - text_start),
                       lexer->position, end};
}

static SpecToken make_error_token(const SpecLexer *lexer, const char *message, const char *end) {
    return make_token(lexer, SPEC_TOKEN_ERROR, message, message + strlen(message), end);
}

static SpecToken scan_quoted_name(const SpecLexer *lexer) {
    g_autoptr(GString) name = g_string_new(nullptr);
    const char *cursor = lexer->position.pointer + 1;
    for (; *cursor && *cursor != '\n'; cursor++) {
        if (*cursor == '"' && *++cursor != '"')
            return make_token(lexer, SPEC_TOKEN_QUOTED, name->str, name->str + name->len, cursor);
        g_string_append_c(name, *cursor);
    }
    if (lexer->dialect == SPEC_DIALECT_FULL)
        return make_error_token(lexer, "this quote is not closed on its line", cursor);
    return make_error_token(lexer,
                            *cursor ? "unexpected newline in quoted identifier"
                                    : "unterminated quoted identifier",
                            cursor);
}

static const char *find_matching_brace(const char *text) {
    for (int depth = 1; *text; text++)
        if (!(depth += (*text == '{') - (*text == '}')))
            return text;
    return nullptr;
}

static SpecToken scan_block(SpecLexer *lexer) {
    const char *start = lexer->position.pointer + 1;
    const char *open_quote = nullptr;
    const char *closing_brace = lexer->is_raw_block ? find_matching_brace(start)
                                : lexer->dialect == SPEC_DIALECT_CLASSIC_STRICT
                                    ? strchr(start, '}')
                                    : sql_find_closing_brace(start, &open_quote);
    if (!closing_brace) {
        const char *end = start + strlen(start);
        if (lexer->dialect != SPEC_DIALECT_FULL)
            return make_error_token(lexer, "unterminated sql block", end);
        if (!open_quote)
            return make_error_token(lexer, "this { has no closing }", end);
        lexer->position.pointer = open_quote;
        return make_error_token(lexer, "this SQL quote is never closed, so its block has no end",
                                end);
    }
    start += strspn(start, INLINE_WHITESPACE);
    const char *text_end = closing_brace;
    while (text_end > start && strchr(INLINE_WHITESPACE, text_end[-1]))
        text_end--;
    return make_token(lexer, SPEC_TOKEN_BLOCK, start, text_end, closing_brace + 1);
}

/* Returns an error message if `cursor` points to a typographic quote or space, which word
 * processors and web pages substitute for ASCII characters. Returns nullptr otherwise. */
static const char *describe_typographic_char(const char *cursor) {
    if ((unsigned char)*cursor < 0xC0)
        return nullptr;
    const gunichar code_point = g_utf8_get_char_validated(cursor, -1);
    if (code_point >= 0x2018 && code_point <= 0x201F)
        return "a curly quote; use a straight one (\" or ')";
    if (code_point == 0xA0 || code_point == 0x200B || code_point == 0x202F ||
        code_point == 0x3000 || code_point == 0xFEFF)
        return "a non-breaking, wide or invisible space; use a plain one";
    return nullptr;
}

static SpecToken scan_word(const SpecLexer *lexer) {
    const bool is_full_dialect = lexer->dialect == SPEC_DIALECT_FULL;
    const char *start = lexer->position.pointer, *end = start;
    while ((sql_is_identifier_char(*end) && !(is_full_dialect && describe_typographic_char(end))) ||
           (is_full_dialect && *end == '.' && g_ascii_isdigit(end[1])))
        end++;
    if (end == start)
        return make_error_token(lexer, describe_typographic_char(start), start + 1);
    return make_token(lexer, SPEC_TOKEN_WORD, start, end, end);
}

static SpecToken scan_number(const SpecLexer *lexer) {
    const bool is_full_dialect = lexer->dialect == SPEC_DIALECT_FULL;
    const char *start = lexer->position.pointer, *end = start + 1;
    while (g_ascii_isdigit(*end) ||
           (is_full_dialect && (g_ascii_isalpha(*end) || (*end == '.' && g_ascii_isdigit(end[1])))))
        end++;
    return make_token(lexer, SPEC_TOKEN_NUMBER, start, end, end);
}

SpecToken spec_lexer_read_token(SourcePosition start_position, SpecDialect dialect,
                                bool is_raw_block, GStringChunk *strings) {
    const bool is_full_dialect = dialect == SPEC_DIALECT_FULL;
    const char *cursor = start_position.pointer;
    while (*(cursor += strspn(cursor, " \t\r\f\n")) == '#')
        cursor += strcspn(cursor, "\r\n");
    SpecLexer lexer = {{start_position.source, cursor}, dialect, is_raw_block, strings};

    if (!*cursor)
        return make_token(&lexer, SPEC_TOKEN_END, cursor, cursor, cursor);
    if (*cursor == '{')
        return scan_block(&lexer);
    if (*cursor == '"')
        return scan_quoted_name(&lexer);
    if (sql_is_identifier_start(*cursor))
        return scan_word(&lexer);
    if (g_ascii_isdigit(*cursor) ||
        (is_full_dialect && *cursor == '-' && g_ascii_isdigit(cursor[1])))
        return scan_number(&lexer);
    if (is_full_dialect && cursor[0] == '.' && cursor[1] == '.')
        return make_token(&lexer, SPEC_TOKEN_SYMBOL, cursor, cursor + 2, cursor + 2);
    if (strchr(is_full_dialect ? ",()*:@" : ",()*", *cursor))
        return make_token(&lexer, SPEC_TOKEN_SYMBOL, cursor, cursor + 1, cursor + 1);

    const char *suggestion = "";
    if (is_full_dialect && *cursor == '\'')
        suggestion = "; names and paths take double quotes";
    else if (is_full_dialect && *cursor == '-' && cursor[1] == '-')
        suggestion = "; outside SQL a comment starts with #";
    else if (is_full_dialect && *cursor == '$' && cursor[1] == '(')
        suggestion = "; no `for` line declares this name";
    g_autofree char *message =
        g_strdup_printf("unexpected character \"%c\"%s", *cursor, suggestion);
    return make_error_token(&lexer, message, cursor + 1);
}

SourcePosition spec_token_get_block_position(const SpecToken *token) {
    const char *start = token->position.pointer + 1;
    return (SourcePosition){token->position.source, start + strspn(start, INLINE_WHITESPACE)};
}

bool spec_token_is_keyword(const SpecToken *token, const char *keywords) {
    return token->kind == SPEC_TOKEN_WORD && word_list_contains(token->text, keywords);
}

bool spec_token_is_symbol(const SpecToken *token, const char *symbol) {
    return token->kind == SPEC_TOKEN_SYMBOL && g_str_equal(token->text, symbol);
}
