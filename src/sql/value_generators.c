#include "sql/value_generators.h"

#include "sql/lexer.h"
#include "sql/sql_edits.h"
#include "sql/sql_properties.h"
#include "sql/sql_text.h"
#include "sql/statement.h"

constexpr int NO_GENERATOR = -1;
constexpr int MAX_QUOTE_DEPTH = 4;

/* A token and the three tokens before it, the nearest first. */
typedef struct {
    SqlToken token, previous_tokens[3];
} TokenWindow;

static void advance_window(TokenWindow *window, SqlToken token) {
    *window = (TokenWindow){
        token, {window->token, window->previous_tokens[0], window->previous_tokens[1]}};
}

static bool is_qualified_name(const TokenWindow *window) {
    return token_is_symbol(window->previous_tokens[0], '.');
}

static bool is_clock_keyword(const TokenWindow *window) {
    return token_is_keyword(window->token, CLOCK_KEYWORDS " current_date") &&
           !is_qualified_name(window) && !token_is_keyword(window->previous_tokens[0], "as");
}

/* Returns the GeneratorKind of the built-in function that `window->token` calls, or NO_GENERATOR.
 */
static int get_generator_kind(const TokenWindow *window) {
    if (is_clock_keyword(window))
        return GENERATOR_CLOCKS;
    const SqlToken open_paren = sql_read_token(window->token.end);
    if (!token_is_identifier(window->token) || !token_is_symbol(open_paren, '(') ||
        !token_is_symbol(sql_read_token(open_paren.end), ')'))
        return NO_GENERATOR;
    const bool is_qualified = is_qualified_name(window);
    const bool is_definition =
        token_is_keyword(window->previous_tokens[is_qualified ? 2 : 0], "function routine exists");
    g_autofree char *name = token_decode_value(window->token);
    if (is_definition ||
        (is_qualified && token_is_keyword(window->previous_tokens[1], INTERNAL_SCHEMA)))
        return NO_GENERATOR;
    if (word_list_contains(name, UUID_FUNCTIONS))
        return GENERATOR_UUIDS;
    return word_list_contains(name, CLOCK_FUNCTIONS) &&
                   (!is_qualified || token_is_keyword(window->previous_tokens[1], "pg_catalog"))
               ? GENERATOR_CLOCKS
               : NO_GENERATOR;
}

static void redirect_generator_call(TextEdits *edits, const TokenWindow *window) {
    if (is_qualified_name(window))
        text_edits_replace_range(edits, window->previous_tokens[1].start,
                                 window->previous_tokens[1].end, INTERNAL_SCHEMA);
    else
        sql_edits_insert_marked(edits, window->token.start, INTERNAL_SCHEMA ".");
    if (!token_is_symbol(sql_read_token(window->token.end), '('))
        sql_edits_insert_marked(edits, window->token.end, "()");
}

static bool has_parsable_body(const Statement *statement) {
    bool has_body = statement->kind == STATEMENT_DO, is_supported_language = true;
    SqlToken previous = {0};
    for (SqlToken token = sql_read_token_or_comment(statement->start); token.start < statement->end;
         previous = token, token = sql_read_token(token.end)) {
        g_autofree char *language =
            token_is_keyword(previous, "language") ? token_decode_value(token) : nullptr;
        is_supported_language =
            language ? word_list_contains(language, "sql plpgsql") : is_supported_language;
        has_body |= token_is_keyword(token, "function procedure") &&
                    token_is_keyword(previous, "create replace");
    }
    return has_body && is_supported_language;
}

static void redirect_calls_in_body(TextEdits *edits, SqlToken string, BitSet generators) {
    g_autofree char *body = token_can_decode_exactly(string) ? token_decode_value(string) : nullptr;
    g_autofree char *rewritten = body ? generator_redirect_calls(body, generators) : nullptr;
    if (rewritten)
        sql_edits_replace_with_literal(edits, string.start, string.end, rewritten);
}

char *generator_redirect_calls(const char *text, BitSet generators) {
    TextEdits edits;
    text_edits_init(&edits, text);
    EACH_STATEMENT (statement, generators ? text : "") {
        const bool has_body = statement.kind != STATEMENT_WRITE && has_parsable_body(&statement);
        TokenWindow window = {0};
        for (SqlToken token = sql_read_token_or_comment(statement.start);
             token.start < statement.end; token = sql_read_token(token.end)) {
            advance_window(&window, token);
            const int generator = get_generator_kind(&window);
            if (generator != NO_GENERATOR && bitset_contains(generators, generator))
                redirect_generator_call(&edits, &window);
            else if (has_body && token.kind == SQL_TOKEN_STRING &&
                     (statement.kind == STATEMENT_DO ||
                      token_is_keyword(window.previous_tokens[0], "as")))
                redirect_calls_in_body(&edits, token, generators);
        }
    }
    return text_edits_build_text(&edits);
}

static BitSet get_token_properties(const TokenWindow *window, int depth);

static BitSet collect_code_properties(const char *code, int depth) {
    BitSet properties = 0;
    TokenWindow window = {0};
    EACH_TOKEN (token, code) {
        advance_window(&window, token);
        properties |= get_token_properties(&window, depth);
    }
    return properties;
}

static BitSet get_token_properties(const TokenWindow *window, int depth) {
    const BitSet system_clock_properties = BIT(SQL_PROPERTY_CLOCK) | BIT(SQL_PROPERTY_SYSTEM_CLOCK);
    const BitSet generator_properties =
        system_clock_properties | BIT(SQL_PROPERTY_STATEMENT_CLOCK) | BIT(SQL_PROPERTY_SLEEP) |
        BIT(SQL_PROPERTY_RANDOM) | BIT(SQL_PROPERTY_RANDOM_NUMBER) |
        BIT(SQL_PROPERTY_UNSEEDED_RANDOM) | BIT(SQL_PROPERTY_SETS_SEED);
    const SqlToken token = window->token;
    if (token.kind != SQL_TOKEN_STRING && !token_is_identifier(token))
        return 0;
    g_autofree char *value = token_decode_value(token);
    if (token.kind == SQL_TOKEN_STRING && g_ascii_strcasecmp(value, "now") == 0)
        return system_clock_properties;
    if (token.kind == SQL_TOKEN_STRING)
        return depth < MAX_QUOTE_DEPTH ? collect_code_properties(value, depth + 1) : 0;
    const BitSet properties =
        sql_get_name_properties(value, token_is_symbol(sql_read_token(token.end), '(')) &
        generator_properties;
    const int generator = properties ? get_generator_kind(window) : NO_GENERATOR;
    return properties | (generator == GENERATOR_CLOCKS  ? system_clock_properties
                         : generator == GENERATOR_UUIDS ? BIT(SQL_PROPERTY_UNSEEDED_RANDOM)
                                                        : 0);
}

BitSet generator_collect_properties(const char *code) {
    return collect_code_properties(code, 0);
}
