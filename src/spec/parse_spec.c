/* The top level of the grammar. */
#include "spec/parser.h"

#include "spec/migrations.h"

static SessionDef *get_current_session_def(const SpecParser *parser) {
    const Spec *spec = parser->spec;
    return spec->session_defs->len ? spec->session_defs->pdata[spec->session_defs->len - 1]
                                   : nullptr;
}

static SetupBlock *add_setup(SpecParser *parser) {
    SetupBlock *setup = PARSER_NEW(parser, SetupBlock);
    g_ptr_array_add(parser->spec->setups, setup);
    return setup;
}

[[nodiscard]] static bool parse_setup_files(SpecParser *parser) {
    parser->spec->is_extended = true;
    const SourcePosition position = parser_peek_token(parser, 0)->position;
    const char *pattern = parse_path(parser);
    if (!pattern)
        return false;
    g_autoptr(GError) cause = nullptr;
    g_autoptr(GPtrArray) paths = migration_find_files(pattern, &cause);
    if (!paths)
        return source_position_set_error(parser->error, position, "%s", cause->message);
    EACH (const char, path, paths)
        *add_setup(parser) = (SetupBlock){.path = parser_track_allocation(parser, g_strdup(path)),
                                          .position = position};
    return paths->len ||
           source_position_set_error(parser->error, position,
                                     "%s has no .sql file that is not a down migration", pattern);
}

[[nodiscard]] static bool parse_main_setup(SpecParser *parser) {
    const bool is_full_dialect = parser->dialect == SPEC_DIALECT_FULL;
    if (is_full_dialect && parser_accept_keyword(parser, "exec"))
        return (add_setup(parser)->command = parse_command(parser)) != nullptr;
    return is_full_dialect && parser_accept_keyword(parser, "from")
               ? parse_setup_files(parser)
               : parse_sql_block(parser, &add_setup(parser)->sql);
}

[[nodiscard]] static bool parse_setup(SpecParser *parser) {
    const SourcePosition position = parser_consume_token(parser)->position;
    SessionDef *def = get_current_session_def(parser);
    if (!def)
        return parse_main_setup(parser);
    if (def->setup || def->steps->len ||
        spec_token_is_keyword(parser_peek_token(parser, 0), "from exec"))
        return source_position_set_error(
            parser->error, position,
            "a session has one setup block, before its steps; the main setup comes "
            "before the first session");
    return parse_sql_block(parser, &def->setup);
}

[[nodiscard]] static bool parse_teardown(SpecParser *parser) {
    const SourcePosition position = parser_consume_token(parser)->position;
    SessionDef *def = get_current_session_def(parser);
    SqlBlock **teardown = def ? &def->teardown : &parser->spec->teardown;
    if (*teardown)
        return source_position_set_error(
            parser->error, position,
            "a second teardown; the main one comes before the first session");
    return parse_sql_block(parser, teardown);
}

[[nodiscard]] static bool parse_invariant(SpecParser *parser) {
    Invariant *invariant = PARSER_NEW(parser, Invariant);
    invariant->position = parser_peek_token(parser, 0)->position;
    if (!(invariant->name = parse_name(parser, "a name for the invariant")))
        return false;
    if (parser->spec->invariants->len >= MAX_STEP_COUNT)
        return source_position_set_error(parser->error, invariant->position,
                                         "more invariants than the limit of %d", MAX_STEP_COUNT);
    EACH (const Invariant, other, parser->spec->invariants)
        if (g_str_equal(other->name, invariant->name))
            return source_position_set_error(parser->error, invariant->position,
                                             "invariant \"%s\" is declared twice", invariant->name);
    g_ptr_array_add(parser->spec->invariants, invariant);
    while (parser_peek_token(parser, 0)->kind == SPEC_TOKEN_WORD) {
        if (parser_accept_keyword(parser, "empty"))
            invariant->expects_no_rows = true;
        else if (parser_accept_keyword(parser, "throughout"))
            invariant->is_checked_throughout = true;
        else
            return parser_set_syntax_error(parser, "an SQL block in { }", "empty throughout");
    }
    return parse_sql_block(parser, &invariant->sql);
}

[[nodiscard]] static bool parse_allowed_anomaly(SpecParser *parser) {
    AnomalyKind anomaly;
    if (!parse_anomaly_name(parser, &anomaly))
        return false;
    parser->spec->allowed_anomalies |= anomaly ? BIT(anomaly) : ALL_ANOMALIES;
    return true;
}

/* Parses a list of statuses. A number with five characters ends the list, because it is a
 * SQLSTATE. */
[[nodiscard]] static bool parse_allowed_statuses(SpecParser *parser) {
    for (int status; parse_count(parser, 0, MAX_STATUS_CODE, "a status", &status);
         parser_consume_token(parser)) {
        const SpecToken *after_comma = parser_peek_token(parser, 1);
        parser->spec->allowed_statuses[status] = true;
        if (!spec_token_is_symbol(parser_peek_token(parser, 0), ",") ||
            after_comma->kind != SPEC_TOKEN_NUMBER || strlen(after_comma->text) == strlen("40001"))
            return true;
    }
    return false;
}

[[nodiscard]] static bool parse_allow_item(SpecParser *parser) {
    if (parser_accept_keyword(parser, "status"))
        return parse_allowed_statuses(parser);
    if (parser_accept_keyword(parser, "anomaly"))
        return parse_allowed_anomaly(parser);
    if (!parser_accept_keyword(parser, "unfinished"))
        return parse_sqlstate(parser, parser->spec->allowed_sqlstates);
    parser->spec->allows_unfinished = true;
    return true;
}

[[nodiscard]] static bool parse_allow_list(SpecParser *parser) {
    do
        if (!parse_allow_item(parser))
            return false;
    while (parser_accept_symbol(parser, ","));
    return true;
}

[[nodiscard]] static bool parse_standby(SpecParser *parser) {
    const SpecToken *mode = parser_peek_token(parser, 0);
    if (!parser_accept_keyword(parser, "async sync"))
        return parser_set_syntax_error(parser, "\"async\" or \"sync\"", "async sync");
    if (parser->spec->standby_mode)
        return source_position_set_error(parser->error, mode->position, "a spec has one standby");
    parser->spec->standby_mode = spec_token_is_keyword(mode, "sync") ? STANDBY_SYNC : STANDBY_ASYNC;
    return true;
}

[[nodiscard]] static bool parse_requirement(SpecParser *parser) {
    SqlBlock *sql = nullptr;
    if (!parse_sql_block(parser, &sql))
        return false;
    g_ptr_array_add(parser->spec->requirements, sql);
    return true;
}

[[nodiscard]] static bool parse_for_row(SpecParser *parser, guint name_count, GPtrArray *rows) {
    const bool has_parentheses = parser_accept_symbol(parser, "(");
    if (name_count > 1 && !has_parentheses)
        return parser_require_symbol(parser, "(");
    for (guint i = 0; i < name_count; i++) {
        if (i && !parser_accept_symbol(parser, ","))
            return parser_set_syntax_error(parser, "\",\" and a value for each name", "");
        if (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_QUOTED)
            return parser_set_syntax_error(parser, "a value in double quotes", "");
        g_ptr_array_add(rows, (char *)parser_consume_token(parser)->text);
    }
    return !has_parentheses || parser_require_symbol(parser, ")");
}

bool parse_for_directive(SpecParser *parser, GPtrArray *names, GPtrArray *rows) {
    do {
        if (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_WORD)
            return parser_set_syntax_error(parser, "a name", "");
        g_ptr_array_add(names, (char *)parser_consume_token(parser)->text);
    } while (parser_accept_symbol(parser, ","));
    if (!parser_require_keyword(parser, "in"))
        return false;
    do
        if (!parse_for_row(parser, names->len, rows))
            return false;
    while (parser_accept_symbol(parser, ","));
    return true;
}

/* An expectation can refer to later declarations, so it is parsed after the rest of the spec. */
typedef struct {
    guint token_index;
    const Permutation *permutation;
} DeferredExpectation;

static bool is_at_statement_start(const SpecParser *parser) {
    const SpecToken *previous = &g_array_index(parser->tokens, SpecToken, parser->token_index - 1);
    const SpecToken *next = parser_peek_token(parser, 1);
    const bool is_subject =
        spec_token_is_keyword(next, "succeeds fails waits affects returns breaks holds") &&
        (spec_token_is_keyword(previous, "expect always sometimes never all any one") ||
         spec_token_is_symbol(previous, ":"));
    const bool is_blocker = spec_token_is_keyword(previous, "for");
    const bool is_waits_for = spec_token_is_keyword(previous, "waits") &&
                              spec_token_is_keyword(parser_peek_token(parser, 0), "for") &&
                              !spec_token_is_keyword(parser_peek_token(parser, 2), "in") &&
                              !spec_token_is_symbol(parser_peek_token(parser, 2), ",");
    return spec_token_is_keyword(parser_peek_token(parser, 0), STATEMENT_KEYWORDS) && !is_subject &&
           !is_blocker && !is_waits_for;
}

static void defer_expectation(SpecParser *parser, GArray *deferred) {
    const GPtrArray *permutations = parser->spec->permutations;
    const DeferredExpectation entry = {
        parser->token_index,
        permutations->len ? permutations->pdata[permutations->len - 1] : nullptr};
    g_array_append_val(deferred, entry);
    do
        parser_consume_token(parser);
    while (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_END && !is_at_statement_start(parser));
}

[[nodiscard]] static bool parse_extension(SpecParser *parser, GArray *deferred) {
    parser->spec->is_extended = true;
    if (spec_token_is_keyword(parser_peek_token(parser, 0), "expect")) {
        defer_expectation(parser, deferred);
        return true;
    }
    if (spec_token_is_keyword(parser_peek_token(parser, 0), "answer"))
        return parse_answer(parser, get_current_session_def(parser));
    if (spec_token_is_keyword(parser_peek_token(parser, 0), "serve"))
        return parse_serve_command(parser, get_current_session_def(parser));
    if (parser_accept_keyword(parser, "isolation"))
        return parse_isolation_levels(parser, &parser->spec->levels);
    if (parser_accept_keyword(parser, "requires"))
        return parse_requirement(parser);
    if (parser_accept_keyword(parser, "invariant"))
        return parse_invariant(parser);
    if (parser_accept_keyword(parser, "allow"))
        return parse_allow_list(parser);
    if (parser_accept_keyword(parser, "standby"))
        return parse_standby(parser);
    if (parser_accept_keyword(parser, "for"))
        return parse_for_directive(parser, parser_new_array(parser), parser_new_array(parser));
    if (parser_accept_keyword(parser, "include"))
        return parser_set_syntax_error(parser, "a file name in double quotes", "");
    if (spec_token_is_keyword(parser_peek_token(parser, 0), "if"))
        return parser_set_syntax_error(parser, "\"when\" for a step's condition", "");
    return parser_set_syntax_error(parser, "a word such as session, step, invariant or expect",
                                   STATEMENT_KEYWORDS " " SESSION_CLAUSE_KEYWORDS
                                                      " " STEP_CLAUSE_KEYWORDS);
}

[[nodiscard]] static bool parse_statement(SpecParser *parser, GArray *deferred) {
    const SpecToken *token = parser_peek_token(parser, 0);
    const bool is_full_dialect = parser->dialect == SPEC_DIALECT_FULL;
    if (spec_token_is_keyword(token, "setup teardown session step steps") &&
        parser->spec->permutations->len)
        return source_position_set_error(parser->error, token->position,
                                         "\"%s\" must come before the first permutation",
                                         token->text);
    if (spec_token_is_keyword(token, "step steps") && !get_current_session_def(parser))
        return source_position_set_error(parser->error, token->position,
                                         "a step needs a `session NAME` line above it");
    if (spec_token_is_keyword(token, "setup"))
        return parse_setup(parser);
    if (spec_token_is_keyword(token, "teardown"))
        return parse_teardown(parser);
    if (parser_accept_keyword(parser, "session"))
        return parse_session(parser);
    if (parser_accept_keyword(parser, "step"))
        return parse_step(parser, get_current_session_def(parser));
    if (is_full_dialect && parser_accept_keyword(parser, "steps"))
        return parse_steps(parser, get_current_session_def(parser));
    if (!parser_accept_keyword(parser, "permutation"))
        return parse_extension(parser, deferred);
    Permutation *permutation =
        parser_declare_step_copies(parser) ? parse_permutation(parser) : nullptr;
    if (permutation) {
        permutation->position = token->position;
        g_ptr_array_add(parser->spec->permutations, permutation);
    }
    return permutation;
}

/* Returns the keywords that can start the next statement. isolationtester accepts its sections in
 * only one order. */
static const char *get_next_classic_keywords(const SpecParser *parser) {
    const SessionDef *def = get_current_session_def(parser);
    if (parser->spec->permutations->len)
        return "permutation";
    if (!def)
        return parser->spec->teardown ? "session" : "setup teardown session";
    if (!def->steps->len)
        return def->setup ? "step" : "setup step";
    return def->teardown ? "session permutation" : "step teardown session permutation";
}

[[nodiscard]] static bool validate_session_defs(SpecParser *parser) {
    const Spec *spec = parser->spec;
    if (!spec->session_defs->len)
        return parser_set_syntax_error(parser, "at least one session", "");
    guint connection_count = spec->sessions->len;
    EACH (const SessionDef, def, spec->session_defs) {
        if (!def->steps->len)
            return parser->dialect == SPEC_DIALECT_FULL
                       ? source_position_set_error(parser->error, def->position,
                                                   "session \"%s\" has no steps", def->name)
                       : parser_set_syntax_error(parser, "a step", "");
        if (def->is_on_standby && !spec->standby_mode)
            return source_position_set_error(
                parser->error, def->position,
                "`on standby` needs a `standby async` or `standby sync` line");
        if (def->serve_command && !def->has_application)
            return source_position_set_error(
                parser->error, def->serve_command->position,
                "no `http` or `exec` step of session \"%s\" uses this server", def->name);
        if (def->has_application && spec->standby_mode)
            return source_position_set_error(parser->error, def->position,
                                             "a spec with a standby cannot run an application");
        connection_count += def->can_drop ? (guint)bitset_count_members(def->sessions) : 0;
        if (connection_count > MAX_SESSION_COUNT)
            return source_position_set_error(
                parser->error, def->position,
                "more sessions than the limit of %d; one that may drop counts twice",
                MAX_SESSION_COUNT);
    }
    return true;
}

bool parse_spec(SpecParser *parser) {
    g_autoptr(GArray) deferred = g_array_new(FALSE, FALSE, sizeof(DeferredExpectation));
    while (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_END) {
        if (parser->dialect != SPEC_DIALECT_FULL &&
            !spec_token_is_keyword(parser_peek_token(parser, 0), get_next_classic_keywords(parser)))
            return parser_set_syntax_error(parser, "", "");
        if (!parse_statement(parser, deferred))
            return false;
    }
    if (!validate_session_defs(parser) || !parser_declare_step_copies(parser))
        return false;
    if (!parser->spec->levels)
        parser->spec->levels = BIT(ISOLATION_LEVEL_READ_COMMITTED);
    for (guint i = 0; i < deferred->len; i++) {
        const DeferredExpectation *entry = &g_array_index(deferred, DeferredExpectation, i);
        parser->token_index = entry->token_index;
        if (!parse_expectation(parser, entry->permutation))
            return false;
        if (parser_peek_token(parser, 0)->kind != SPEC_TOKEN_END && !is_at_statement_start(parser))
            return parser_set_syntax_error(parser, "the end of the expectation",
                                           STATEMENT_KEYWORDS " if");
    }
    return !parser->spec->is_extended || resolve_variables(parser);
}
