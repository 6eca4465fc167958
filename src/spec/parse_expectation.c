/* Parses expectations. All sessions, steps and invariants are declared before these functions
 * run. */
#include "spec/parser.h"

#define PREDICATE_KEYWORDS "succeeds fails waits affects returns breaks holds"

/* Accepts one of `keywords`, unless a predicate follows. No keyword is reserved, so a word directly
 * before a predicate is the claim's subject. */
static bool accept_keyword(SpecParser *parser, const char *keywords) {
    const bool is_subject =
        spec_token_is_keyword(parser_peek_token(parser, 1), PREDICATE_KEYWORDS) &&
        !spec_token_is_keyword(parser_peek_token(parser, 2), PREDICATE_KEYWORDS);
    return !is_subject && parser_accept_keyword(parser, keywords);
}

[[nodiscard]] static bool parse_level_scope(SpecParser *parser, Expectation *expectation) {
    if (!accept_keyword(parser, "at")) {
        parser_accept_symbol(parser, ":");
        return true;
    }
    const SourcePosition position = parser_peek_token(parser, 0)->position;
    if (!parse_isolation_levels(parser, &expectation->levels))
        return false;
    const BitSet unlisted_levels = expectation->levels & ~parser->spec->levels;
    if (unlisted_levels)
        return source_position_set_error(
            parser->error, position, "the spec does not run at %s; add it to the `isolation` line",
            isolation_level_get_short_name((IsolationLevel)bitset_find_next(unlisted_levels, 0)));
    return parser_require_symbol(parser, ":");
}

bool parse_anomaly_name(SpecParser *parser, AnomalyKind *anomaly) {
    *anomaly = ANOMALY_NONE;
    if (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_QUOTED)
        return true;
    const SpecToken *name = parser_consume_token(parser);
    GPtrArray *names = parser_new_array(parser);
    for (AnomalyKind kind = ANOMALY_NONE + 1; kind < ANOMALY_COUNT; kind++) {
        if (g_ascii_strcasecmp(name->text, anomaly_get_name(kind)) == 0)
            *anomaly = kind;
        g_ptr_array_add(names, (char *)anomaly_get_name(kind));
    }
    return *anomaly || parser_set_unknown_name_error(parser, name, "anomaly", names, "");
}

[[nodiscard]] static bool parse_invariant_claim(SpecParser *parser, Expectation *expectation) {
    const SpecToken *name = parser_consume_token(parser);
    expectation->claim =
        spec_token_is_keyword(parser_consume_token(parser), "breaks") ? CLAIM_BREAKS : CLAIM_HOLDS;
    GPtrArray *names = parser_new_array(parser);
    EACH (const Invariant, invariant, parser->spec->invariants) {
        expectation->invariant_index = (int)invariant_index;
        if (g_str_equal(invariant->name, name->text))
            return true;
        g_ptr_array_add(names, (char *)invariant->name);
    }
    return parser_set_unknown_name_error(parser, name, "invariant", names, "");
}

[[nodiscard]] static bool parse_claim_subject(SpecParser *parser, Expectation *expectation) {
    const SpecToken *first = parser_peek_token(parser, 0);
    const bool has_quantifier = spec_token_is_keyword(first, "all any one");
    if (has_quantifier)
        expectation->quantifier = spec_token_is_keyword(first, "all")   ? QUANTIFIER_ALL
                                  : spec_token_is_keyword(first, "any") ? QUANTIFIER_ANY
                                                                        : QUANTIFIER_ONE;
    const bool is_bare_quantifier = has_quantifier && !accept_keyword(parser, "all any one");
    if (!parser_is_at_name(parser))
        return parser_set_syntax_error(
            parser, "a step, a session, an invariant, \"anomaly\" or an SQL block", "");

    const SpecToken *name = parser_consume_token(parser);
    const SpecSymbol *step = g_hash_table_lookup(parser->step_symbols, name->text);
    const SpecSymbol *session = g_hash_table_lookup(parser->session_symbols, name->text);
    const SpecSymbol *symbol = step ? step : session;
    if (is_bare_quantifier && symbol)
        return source_position_set_error(
            parser->error, name->position,
            "\"%s\" is ambiguous: put it in double quotes to mean the step or session", name->text);
    if (is_bare_quantifier) {
        expectation->sessions = bitset_create_range(0, (int)parser->spec->sessions->len);
        return true;
    }
    if (!symbol)
        return parser_set_unknown_name_error(
            parser, name, "step or session",
            parser_list_symbol_names(parser, parser->step_symbols, parser->session_symbols),
            "always sometimes never anomaly all any one");
    if ((step && session) || symbol->is_ambiguous)
        return source_position_set_error(parser->error, name->position,
                                         "\"%s\" is ambiguous: it names %s", name->text,
                                         step ? "a step and a session" : "two sessions");
    if (bitset_count_members(symbol->sessions) > 1 && !has_quantifier)
        return source_position_set_error(
            parser->error, name->position,
            "\"%s\" has copies; put all, any or one before it, or name one, such as \"%s1\"",
            name->text, name->text);
    expectation->sessions = symbol->sessions;
    expectation->step_index = symbol->step_index;
    return true;
}

[[nodiscard]] static bool parse_blockers(SpecParser *parser, Expectation *expectation) {
    const SpecToken *token_after_name = parser_peek_token(parser, 2);
    if (spec_token_is_keyword(token_after_name, "in") ||
        spec_token_is_symbol(token_after_name, ",") || !parser_accept_keyword(parser, "for"))
        return true;
    if (!parser_is_at_name(parser))
        return parser_set_syntax_error(parser, "a session", "");
    const SpecToken *name = parser_consume_token(parser);
    const SpecSymbol *symbol = g_hash_table_lookup(parser->session_symbols, name->text);
    if (!symbol)
        return parser_set_unknown_name_error(
            parser, name, "session",
            parser_list_symbol_names(parser, parser->session_symbols, nullptr), "");
    expectation->blockers = symbol->sessions;
    return !symbol->is_ambiguous ||
           source_position_set_error(parser->error, name->position,
                                     "\"%s\" is ambiguous: it names two sessions", name->text);
}

[[nodiscard]] static bool parse_claim_predicate(SpecParser *parser, Expectation *expectation) {
    const SpecToken *predicate = parser_peek_token(parser, 0);
    if (spec_token_is_keyword(predicate, "affects returns") && expectation->step_index == STEP_ANY)
        return source_position_set_error(parser->error, predicate->position,
                                         "\"%s\" applies to a step, not to a session",
                                         predicate->text);
    if (spec_token_is_keyword(predicate, "affects") &&
        step_has_application(session_def_get_step(
            spec_get_session(parser->spec, bitset_find_next(expectation->sessions, 0))->def,
            expectation->step_index)))
        return source_position_set_error(
            parser->error, predicate->position,
            "\"affects\" applies to SQL, not to a step that runs an application");
    if (parser_accept_keyword(parser, "succeeds")) {
        expectation->claim = CLAIM_SUCCEEDS;
        return true;
    }
    if (parser_accept_keyword(parser, "fails")) {
        expectation->claim = CLAIM_FAILS;
        return parse_sqlstates(parser, expectation->sqlstates);
    }
    if (parser_accept_keyword(parser, "waits")) {
        expectation->claim = CLAIM_WAITS;
        return parse_blockers(parser, expectation);
    }
    if (parser_accept_keyword(parser, "affects")) {
        expectation->claim = CLAIM_AFFECTS;
        return parse_integer(parser, 0, INT64_MAX, "the number of rows", &expectation->row_count);
    }
    if (parser_accept_keyword(parser, "returns")) {
        expectation->claim = CLAIM_RETURNS;
        return parse_sql_block(parser, &expectation->sql);
    }
    return parser_set_syntax_error(parser, "succeeds, fails, waits, affects or returns",
                                   PREDICATE_KEYWORDS);
}

static bool is_invariant_name(const SpecParser *parser, const SpecToken *token) {
    EACH (const Invariant, invariant, parser->spec->invariants)
        if (g_str_equal(invariant->name, token->text))
            return !g_hash_table_contains(parser->step_symbols, token->text) &&
                   !g_hash_table_contains(parser->session_symbols, token->text);
    return false;
}

[[nodiscard]] static bool parse_claim(SpecParser *parser, Expectation *expectation) {
    if (parser_peek_token(parser, 0)->kind == SPEC_TOKEN_BLOCK) {
        expectation->claim = CLAIM_SQL;
        return parse_sql_block(parser, &expectation->sql);
    }
    if (accept_keyword(parser, "anomaly")) {
        expectation->claim = CLAIM_ANOMALY;
        return parse_anomaly_name(parser, &expectation->anomaly);
    }
    if (parser_is_at_name(parser) &&
        spec_token_is_keyword(parser_peek_token(parser, 1), "breaks holds"))
        return parse_invariant_claim(parser, expectation);
    if (parser_is_at_name(parser) && is_invariant_name(parser, parser_peek_token(parser, 0)))
        return parser_consume_token(parser) &&
               parser_set_syntax_error(parser, "\"breaks\" or \"holds\"", "breaks holds");
    return parse_claim_subject(parser, expectation) && parse_claim_predicate(parser, expectation);
}

/* Returns the source text from `first` to the last consumed token, on one line. */
static const char *format_expectation_text(SpecParser *parser, const SpecToken *first) {
    const SpecToken *last = &g_array_index(parser->tokens, SpecToken, parser->token_index - 1);
    const char *end = last->position.source == first->position.source ? last->end : first->end;
    GString *text = g_string_new(nullptr);
    for (const char *cursor = first->position.pointer; cursor < end; cursor++)
        if (!g_ascii_isspace(*cursor))
            g_string_append_c(text, *cursor);
        else if (!g_ascii_isspace(cursor[1]))
            g_string_append_c(text, ' ');
    return parser_track_allocation(parser, g_string_free(text, FALSE));
}

bool parse_expectation(SpecParser *parser, const Permutation *permutation) {
    const SpecToken *first = parser_consume_token(parser);
    Expectation *expectation = PARSER_NEW(parser, Expectation);
    *expectation = (Expectation){.position = first->position,
                                 .permutation = permutation,
                                 .step_index = STEP_ANY,
                                 .sqlstates = parser_new_array(parser)};
    if (!parse_level_scope(parser, expectation))
        return false;
    const SpecToken *mode = parser_peek_token(parser, 0);
    if (accept_keyword(parser, "always sometimes never"))
        expectation->mode = spec_token_is_keyword(mode, "always")  ? EXPECT_ALWAYS
                            : spec_token_is_keyword(mode, "never") ? EXPECT_NEVER
                                                                   : EXPECT_SOMETIMES;
    if (!parse_claim(parser, expectation) ||
        (parser_accept_keyword(parser, "if") && !parse_sql_block(parser, &expectation->condition)))
        return false;
    expectation->text = format_expectation_text(parser, first);
    g_ptr_array_add(parser->spec->expectations, expectation);
    return true;
}
