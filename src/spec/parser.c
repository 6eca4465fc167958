#include "spec/parser.h"

#include "base/suggestion.h"
#include "sql/sql_text.h"

void parser_init(SpecParser *parser, const char *path, SpecDialect dialect,
                 GHashTable *sources_by_path, GError **error) {
    *parser = (SpecParser){
        .spec = spec_new(path),
        .dialect = dialect,
        .tokens = g_array_new(FALSE, FALSE, sizeof(SpecToken)),
        .strings = g_string_chunk_new(4096),
        .step_symbols = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free),
        .session_symbols = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free),
        .sources_by_path = sources_by_path,
        .error = error,
    };
}

void parser_clear(SpecParser *parser) {
    g_array_unref(parser->tokens);
    g_string_chunk_free(parser->strings);
    g_hash_table_unref(parser->step_symbols);
    g_hash_table_unref(parser->session_symbols);
    g_clear_pointer(&parser->spec, spec_free);
}

void *parser_track_allocation(SpecParser *parser, void *block) {
    g_ptr_array_add(parser->spec->owned_allocations, block);
    return block;
}

GPtrArray *parser_new_array(SpecParser *parser) {
    GPtrArray *array = g_ptr_array_new();
    g_ptr_array_add(parser->spec->owned_arrays, array);
    return array;
}

const SpecToken *parser_peek_token(const SpecParser *parser, guint offset) {
    return &g_array_index(parser->tokens, SpecToken,
                          MIN(parser->token_index + offset, parser->tokens->len - 1));
}

const SpecToken *parser_consume_token(SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0);
    parser->token_index += token->kind != SPEC_TOKEN_END;
    return token;
}

bool parser_accept_keyword(SpecParser *parser, const char *keywords) {
    return spec_token_is_keyword(parser_peek_token(parser, 0), keywords) &&
           parser_consume_token(parser);
}

bool parser_accept_symbol(SpecParser *parser, const char *symbol) {
    return spec_token_is_symbol(parser_peek_token(parser, 0), symbol) &&
           parser_consume_token(parser);
}

static bool set_classic_syntax_error(SpecParser *parser, const SpecToken *token) {
    const int line = source_position_get_line((SourcePosition){token->position.source, token->end});
    if (token->kind != SPEC_TOKEN_ERROR)
        return error_set(parser->error, ERROR_INPUT, "syntax error at line %d", line);
    if (g_str_has_prefix(token->text, "unexpected character"))
        return error_set(parser->error, ERROR_INPUT, "syntax error at line %d: %s", line,
                         token->text);
    return error_set(parser->error, ERROR_INPUT, "%s at line %d", token->text, line);
}

bool parser_set_syntax_error(SpecParser *parser, const char *description, const char *keywords) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (parser->dialect != SPEC_DIALECT_FULL)
        return set_classic_syntax_error(parser, token);
    if (token->kind == SPEC_TOKEN_ERROR)
        return source_position_set_error(parser->error, token->position, "%s", token->text);
    if (token->kind == SPEC_TOKEN_END || token->kind == SPEC_TOKEN_BLOCK)
        return source_position_set_error(
            parser->error, token->position, "expected %s, found %s", description,
            token->kind == SPEC_TOKEN_END ? "the end" : "an SQL block");
    g_autofree char *suggestion = format_suggestion(token->text, nullptr, keywords);
    return source_position_set_error(parser->error, token->position,
                                     "expected %s, found \"%.80s\"%s", description, token->text,
                                     suggestion);
}

bool parser_set_unknown_name_error(SpecParser *parser, const SpecToken *token,
                                   const char *description, const GPtrArray *names,
                                   const char *keywords) {
    g_autofree char *suggestion = format_suggestion(token->text, names, keywords);
    return source_position_set_error(parser->error, token->position, "unknown %s \"%.80s\"%s",
                                     description, token->text, suggestion);
}

bool parser_require_keyword(SpecParser *parser, const char *keyword) {
    g_autofree char *description = g_strdup_printf("\"%s\"", keyword);
    return parser_accept_keyword(parser, keyword) ||
           parser_set_syntax_error(parser, description, keyword);
}

bool parser_require_symbol(SpecParser *parser, const char *symbol) {
    g_autofree char *description = g_strdup_printf("\"%s\"", symbol);
    return parser_accept_symbol(parser, symbol) || parser_set_syntax_error(parser, description, "");
}

bool parser_is_at_name(const SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (parser->dialect != SPEC_DIALECT_FULL &&
        spec_token_is_keyword(token, "notices permutation session setup step teardown"))
        return false;
    return token->kind == SPEC_TOKEN_WORD || token->kind == SPEC_TOKEN_QUOTED;
}

const char *parse_name(SpecParser *parser, const char *description) {
    if (parser_is_at_name(parser))
        return parser_track_allocation(parser, g_strdup(parser_consume_token(parser)->text));
    parser_set_syntax_error(parser, description, "");
    return nullptr;
}

const char *parse_path(SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (token->kind == SPEC_TOKEN_QUOTED)
        return parser_track_allocation(
            parser,
            source_file_resolve_path(token->position.source, parser_consume_token(parser)->text));
    parser_set_syntax_error(parser, "a file name in double quotes", "");
    return nullptr;
}

bool parse_integer(SpecParser *parser, int64_t min_value, int64_t max_value,
                   const char *description, int64_t *value) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (token->kind != SPEC_TOKEN_NUMBER)
        return parser_set_syntax_error(parser, description, "");
    gint64 parsed;
    if (!g_ascii_string_to_signed(token->text, 10, min_value, max_value, &parsed, nullptr))
        return source_position_set_error(parser->error, token->position,
                                         "%s must be a whole number from %" PRId64
                                         " to the limit of %" PRId64,
                                         description, min_value, max_value);
    *value = parsed;
    return parser_consume_token(parser);
}

bool parse_count(SpecParser *parser, int min_value, int max_value, const char *description,
                 int *value) {
    int64_t wide_value = 0;
    const bool parsed = parse_integer(parser, min_value, max_value, description, &wide_value);
    *value = (int)wide_value;
    return parsed;
}

bool parse_sqlstate(SpecParser *parser, GPtrArray *sqlstates) {
    const SpecToken *token = parser_peek_token(parser, 0);
    const bool is_word_or_number = token->kind == SPEC_TOKEN_NUMBER ||
                                   token->kind == SPEC_TOKEN_WORD ||
                                   token->kind == SPEC_TOKEN_QUOTED;
    char *sqlstate = parser_track_allocation(parser, g_ascii_strup(token->text, -1));
    if (!is_word_or_number || strlen(sqlstate) != 5 ||
        strspn(sqlstate, G_CSET_DIGITS G_CSET_A_2_Z) != 5)
        return parser_set_syntax_error(parser,
                                       "a SQLSTATE of five letters or digits, such as 40001",
                                       "anomaly unfinished status");
    g_ptr_array_add(sqlstates, sqlstate);
    return parser_consume_token(parser);
}

bool parse_sqlstates(SpecParser *parser, GPtrArray *sqlstates) {
    do
        if (!parse_sqlstate(parser, sqlstates))
            return false;
    while (parser_accept_symbol(parser, ","));
    return true;
}

bool parse_isolation_levels(SpecParser *parser, BitSet *levels) {
    do {
        const SpecToken *first = parser_peek_token(parser, 0),
                        *second = parser_peek_token(parser, 1);
        g_autofree char *two_word_name = g_strjoin(" ", first->text, second->text, nullptr);
        const bool has_two_words =
            second->kind == SPEC_TOKEN_WORD && isolation_level_parse_set(two_word_name);
        const BitSet parsed_levels =
            isolation_level_parse_set(has_two_words ? two_word_name : first->text);
        if (!parsed_levels || !parser_is_at_name(parser))
            return parser_set_syntax_error(parser, "an isolation level (ru, rc, rr, ser or all)",
                                           "ser serializable all");
        *levels |= parsed_levels;
        parser->token_index += has_two_words ? 2 : 1;
    } while (parser_accept_symbol(parser, ","));
    return true;
}

SqlBlock *parser_new_sql_block(SpecParser *parser, SourcePosition position, size_t length) {
    SqlBlock *sql = PARSER_NEW(parser, SqlBlock);
    sql->text = parser_track_allocation(parser, g_strndup(position.pointer, length));
    sql->position = position;
    sql->placeholders = parser_new_array(parser);
    sql->summary = sql_compute_summary(sql->text);
    return sql;
}

[[nodiscard]] static bool reject_invalid_symbols(SpecParser *parser, const SqlBlock *sql) {
    const char *invalid_symbol = sql_find_invalid_symbol(sql->text);
    if (!invalid_symbol)
        return true;
    if (*invalid_symbol != '{')
        return source_position_set_error(parser->error, sql_block_get_position(sql, invalid_symbol),
                                         "a curly quote; SQL takes straight ones (' or \")");
    return source_position_set_error(
        parser->error, sql_block_get_position(sql, invalid_symbol),
        "a { inside the SQL that starts on line %d; is that block's } missing?",
        source_position_get_line(sql->position));
}

bool parse_sql_block(SpecParser *parser, SqlBlock **sql) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (token->kind != SPEC_TOKEN_BLOCK)
        return parser_set_syntax_error(parser, "an SQL block in { }", "");
    *sql = parser_new_sql_block(parser, spec_token_get_block_position(token), strlen(token->text));
    parser_consume_token(parser);
    return parser->dialect != SPEC_DIALECT_FULL || reject_invalid_symbols(parser, *sql);
}

static void collect_key(void *key, [[maybe_unused]] void *value, void *names) {
    g_ptr_array_add(names, key);
}

GPtrArray *parser_list_symbol_names(SpecParser *parser, GHashTable *first, GHashTable *second) {
    GPtrArray *names = parser_new_array(parser);
    g_hash_table_foreach(first, collect_key, names);
    if (second)
        g_hash_table_foreach(second, collect_key, names);
    g_ptr_array_sort(names, compare_strings);
    return names;
}
