/* Parses sessions, their clauses and their steps. */
#include "spec/parser.h"

#include "sql/sql_text.h"

constexpr int MAX_VARIABLE_COUNT = 1000;

/* The random generator computes in doubles, which represent integers exactly in this range. */
constexpr int64_t MAX_PICK_VALUE = INT64_C(1) << 52;

static const char *format_copy_name(SpecParser *parser, const SessionDef *def, const char *name,
                                    int copy) {
    return def->copy_count ? parser_track_allocation(parser, g_strdup_printf("%s%d", name, copy))
                           : name;
}

/* Parses a variable name and declares it in `def` if it is new. Returns the variable's index, or -1
 * on an error. */
[[nodiscard]] static int parse_variable(SpecParser *parser, SessionDef *def, bool is_picked) {
    const SpecToken *token = parser_peek_token(parser, 0);
    const char *name = parse_name(parser, "a variable's name");
    if (!name)
        return -1;
    const int existing_index = session_def_find_variable(def, name);

    const char *reason = nullptr;
    if (!sql_is_unquoted_identifier(name))
        reason = "is not a valid unquoted SQL identifier";
    else if (variable_is_built_in(name))
        reason = "is built in";
    else if (existing_index >= 0 &&
             (is_picked ||
              ((const SessionVariable *)def->variables->pdata[existing_index])->is_picked))
        reason = "is already picked";
    else if (def->variables->len >= MAX_VARIABLE_COUNT)
        reason = "exceeds the limit of 1000 variables per session";
    if (reason) {
        source_position_set_error(parser->error, token->position, "variable \"%s\" %s", name,
                                  reason);
        return -1;
    }
    if (existing_index >= 0)
        return existing_index;
    SessionVariable *variable = PARSER_NEW(parser, SessionVariable);
    *variable = (SessionVariable){name, is_picked, (int)def->steps->len};
    g_ptr_array_add(def->variables, variable);
    return (int)def->variables->len - 1;
}

[[nodiscard]] static bool parse_zipf_exponent(SpecParser *parser, PickClause *pick) {
    const SpecToken *token = parser_peek_token(parser, 0);
    char *end;
    pick->zipf_exponent = g_ascii_strtod(token->text, &end);
    if (token->kind != SPEC_TOKEN_NUMBER || *end ||
        !(pick->zipf_exponent > 0 && pick->zipf_exponent <= 10))
        return parser_set_syntax_error(parser, "a Zipf exponent above 0 and up to 10", "");
    return parser_consume_token(parser);
}

[[nodiscard]] static bool parse_pick(SpecParser *parser, SessionDef *def) {

    const SourcePosition position = parser_peek_token(parser, 0)->position;
    PickClause *pick = PARSER_NEW(parser, PickClause);
    g_ptr_array_add(def->picks, pick);
    pick->first_variable_index = (int)def->variables->len;
    do {
        if (parse_variable(parser, def, true) < 0)
            return false;
        pick->variable_count++;
    } while (parser_accept_symbol(parser, ","));
    if (!parser_require_keyword(parser, "in") ||
        !parse_integer(parser, -MAX_PICK_VALUE, MAX_PICK_VALUE, "the lowest value",
                       &pick->min_value) ||
        !parser_require_symbol(parser, "..") ||
        !parse_integer(parser, pick->min_value, MAX_PICK_VALUE, "the highest value",
                       &pick->max_value))
        return false;
    for (;;) {
        if (parser_accept_keyword(parser, "distinct"))
            pick->is_distinct = true;
        else if (!parser_accept_keyword(parser, "zipf"))
            break;
        else if (!parse_zipf_exponent(parser, pick))
            return false;
    }
    return !pick->is_distinct || pick->max_value - pick->min_value + 1 >= pick->variable_count ||
           source_position_set_error(parser->error, position,
                                     "range %" PRId64 "..%" PRId64
                                     " has fewer than %d distinct values",
                                     pick->min_value, pick->max_value, pick->variable_count);
}

[[nodiscard]] static bool parse_retry_clause(SpecParser *parser, SessionDef *def) {
    if (!parse_count(parser, 1, MAX_RETRY_COUNT, "the number of retries", &def->max_retry_count))
        return false;
    if (spec_token_is_keyword(parser_peek_token(parser, 0), "on") &&
        !spec_token_is_keyword(parser_peek_token(parser, 1), "standby"))
        return parser_consume_token(parser) && parse_sqlstates(parser, def->retry_sqlstates);
    g_ptr_array_add(def->retry_sqlstates, (char *)"40001");
    g_ptr_array_add(def->retry_sqlstates, (char *)"40P01");
    return true;
}

/* Parses a role name. As in SQL, an unquoted name is folded to lower case. */
[[nodiscard]] static bool parse_role(SpecParser *parser, SessionDef *def) {
    const bool is_quoted = parser_peek_token(parser, 0)->kind == SPEC_TOKEN_QUOTED;
    const char *name = parse_name(parser, "a role's name");
    def->role =
        name && !is_quoted ? parser_track_allocation(parser, g_ascii_strdown(name, -1)) : name;
    return name != nullptr;
}

static bool set_duplicate_clause_error(SpecParser *parser, const SpecToken *clause) {
    return source_position_set_error(parser->error, clause->position, "\"%s\" is given twice",
                                     clause->text);
}

[[nodiscard]] static bool parse_session_clause(SpecParser *parser, SessionDef *def) {
    const SpecToken *clause = parser_consume_token(parser);
    parser->spec->is_extended = true;
    if (spec_token_is_keyword(clause, "copies"))
        return def->copy_count ? set_duplicate_clause_error(parser, clause)
                               : parse_count(parser, 1, MAX_SESSION_COUNT, "the number of sessions",
                                             &def->copy_count);
    if (spec_token_is_keyword(clause, "retry"))
        return def->max_retry_count ? set_duplicate_clause_error(parser, clause)
                                    : parse_retry_clause(parser, def);
    if (spec_token_is_keyword(clause, "weight"))
        return parse_count(parser, 0, 1000000, "the weight", &def->weight);
    if (spec_token_is_keyword(clause, "pick"))
        return parse_pick(parser, def);
    if (spec_token_is_keyword(clause, "as"))
        return def->role ? set_duplicate_clause_error(parser, clause) : parse_role(parser, def);
    if (spec_token_is_keyword(clause, "stop")) {
        def->stops_on_error = true;
        return parser_require_keyword(parser, "on") && parser_require_keyword(parser, "error");
    }
    def->is_on_standby = true;
    return parser_require_keyword(parser, "standby");
}

[[nodiscard]] static bool add_sessions(SpecParser *parser, SessionDef *def) {
    GPtrArray *sessions = parser->spec->sessions;
    const int count = MAX(def->copy_count, 1);
    if ((int)sessions->len + count > MAX_SESSION_COUNT)
        return source_position_set_error(parser->error, def->position,
                                         "more sessions than the limit of %d", MAX_SESSION_COUNT);
    def->sessions = bitset_create_range((int)sessions->len, count);
    for (int copy = 1; copy <= count; copy++) {
        Session *session = PARSER_NEW(parser, Session);
        *session = (Session){format_copy_name(parser, def, def->name, copy), def,
                             (int)sessions->len, copy, parser_new_array(parser)};
        parser_declare_symbol(parser->session_symbols, session->name, BIT(session->index),
                              STEP_ANY);
        g_ptr_array_add(sessions, session);
    }
    if (def->copy_count)
        parser_declare_symbol(parser->session_symbols, def->name, def->sessions, STEP_ANY);
    return true;
}

bool parse_session(SpecParser *parser) {
    SessionDef *def = PARSER_NEW(parser, SessionDef);
    *def = (SessionDef){.position = parser_peek_token(parser, 0)->position,
                        .weight = 1,
                        .retry_sqlstates = parser_new_array(parser),
                        .picks = parser_new_array(parser),
                        .variables = parser_new_array(parser),
                        .steps = parser_new_array(parser)};
    if (!(def->name = parse_name(parser, "a name for the session")))
        return false;
    g_ptr_array_add(parser->spec->session_defs, def);
    while (parser->dialect == SPEC_DIALECT_FULL &&
           spec_token_is_keyword(parser_peek_token(parser, 0), SESSION_CLAUSE_KEYWORDS))
        if (!parse_session_clause(parser, def))
            return false;
    return add_sessions(parser, def);
}

[[nodiscard]] static bool add_step(SpecParser *parser, SessionDef *def, Step *step) {
    parser->step_count += bitset_count_members(def->sessions);
    if (parser->step_count > MAX_STEP_COUNT)
        return source_position_set_error(parser->error, step->position,
                                         "more steps than the limit of %d", MAX_STEP_COUNT);
    if (def->answer)
        return source_position_set_error(parser->error, step->position,
                                         "a session's steps come before its `answer`");
    g_ptr_array_add(def->steps, step);
    if (!def->copy_count)
        g_ptr_array_add(
            spec_get_session(parser->spec, bitset_find_next(def->sessions, 0))->step_names,
            (char *)step->name);
    return parser_declare_step(parser, step, step->name, def->sessions, (int)def->steps->len - 1);
}

static Step *step_new(SpecParser *parser, SourcePosition position) {
    Step *step = PARSER_NEW(parser, Step);
    *step = (Step){.position = position,
                   .caught_sqlstates = parser_new_array(parser),
                   .into_variables = parser_new_array(parser)};
    return step;
}

[[nodiscard]] static bool parse_into_clause(SpecParser *parser, SessionDef *def, Step *step) {
    do {
        const int variable = parse_variable(parser, def, false);
        if (variable < 0)
            return false;
        g_ptr_array_add(step->into_variables, GINT_TO_POINTER(variable));
    } while (parser_accept_symbol(parser, ","));
    return true;
}

[[nodiscard]] static bool parse_step_clause(SpecParser *parser, SessionDef *def, Step *step) {
    const SpecToken *clause = parser_consume_token(parser);
    parser->spec->is_extended = true;
    if (spec_token_is_keyword(clause, "retry restart") && !def->max_retry_count)
        return source_position_set_error(
            parser->error, clause->position,
            "clause `%s` requires `retry N` on the line of session \"%s\"", clause->text,
            def->name);
    if (spec_token_is_keyword(clause, "into"))
        return step->into_variables->len ? set_duplicate_clause_error(parser, clause)
                                         : parse_into_clause(parser, def, step);
    if (spec_token_is_keyword(clause, "when"))
        return step->when_condition ? set_duplicate_clause_error(parser, clause)
                                    : parse_sql_block(parser, &step->when_condition);
    if (spec_token_is_keyword(clause, "retry"))
        return step->retry_condition ? set_duplicate_clause_error(parser, clause)
                                     : parser_require_keyword(parser, "when") &&
                                           parse_sql_block(parser, &step->retry_condition);
    if (spec_token_is_keyword(clause, "until"))
        return step->until_condition ? set_duplicate_clause_error(parser, clause)
                                     : parse_sql_block(parser, &step->until_condition);
    if (spec_token_is_keyword(clause, "catch"))
        return step->caught_sqlstates->len ? set_duplicate_clause_error(parser, clause)
                                           : parse_sqlstates(parser, step->caught_sqlstates);
    if (spec_token_is_keyword(clause, "whole")) {
        step->is_whole = true;
        return true;
    }
    if (spec_token_is_keyword(clause, "restart")) {
        step->is_restart_point = true;
        return true;
    }
    step->can_drop = def->can_drop = true;
    return parser_require_keyword(parser, "drop");
}

bool parse_step(SpecParser *parser, SessionDef *def) {
    Step *step = step_new(parser, parser_peek_token(parser, 0)->position);
    if (!(step->name = parse_name(parser, "a name for the step")))
        return false;
    const bool runs_application = parser->dialect == SPEC_DIALECT_FULL &&
                                  spec_token_is_keyword(parser_peek_token(parser, 0), "exec http");
    if (!(runs_application ? parse_application_step(parser, def, step)
                           : parse_sql_block(parser, &step->sql)))
        return false;
    while (parser->dialect == SPEC_DIALECT_FULL &&
           spec_token_is_keyword(parser_peek_token(parser, 0), STEP_CLAUSE_KEYWORDS))
        if (!parse_step_clause(parser, def, step))
            return false;
    return (!runs_application || check_application_step(parser, step)) &&
           add_step(parser, def, step);
}

[[nodiscard]] static SqlBlock *parse_sql_file(SpecParser *parser) {
    const SourcePosition position = parser_peek_token(parser, 0)->position;
    const char *path = parse_path(parser);
    const SourceFile *file = path ? parser_read_file(parser, path, position) : nullptr;
    if (!file)
        return nullptr;
    parser->byte_count += file->length;
    if (parser->byte_count > MAX_SPEC_BYTES) {
        source_position_set_error(parser->error, position,
                                  "with this file the spec is larger than the limit of 16 MiB");
        return nullptr;
    }
    SourceFile *source = source_file_new(file->path, file->text);
    g_ptr_array_add(parser->spec->sources, source);
    return parser_new_sql_block(parser, (SourcePosition){source, source->text}, source->length);
}

bool parse_steps(SpecParser *parser, SessionDef *def) {
    parser->spec->is_extended = true;
    const SourcePosition position = parser_peek_token(parser, 0)->position;
    const char *name = parse_name(parser, "a name for the steps");
    SqlBlock *block = nullptr;
    if (!name ||
        !(parser_accept_keyword(parser, "from") ? (block = parse_sql_file(parser)) != nullptr
                                                : parse_sql_block(parser, &block)))
        return false;
    if (!block->summary.statement_count)
        return source_position_set_error(parser->error, position,
                                         "\"%s\" contains no SQL statement", name);
    int step_number = 1;
    EACH_STATEMENT (statement, block->text) {
        Step *step = step_new(parser, sql_block_get_position(block, statement.start));
        step->name = parser_track_allocation(parser, g_strdup_printf("%s_%d", name, step_number++));

        step->sql =
            parser_new_sql_block(parser, step->position, (size_t)(statement.end - statement.start));
        if (!add_step(parser, def, step))
            return false;
    }
    return true;
}

bool parse_answer(SpecParser *parser, SessionDef *def) {
    const SpecToken *keyword = parser_consume_token(parser);
    if (!def || !def->steps->len || parser->spec->permutations->len)
        return source_position_set_error(parser->error, keyword->position,
                                         "`answer` comes after a session's steps");
    return def->answer ? set_duplicate_clause_error(parser, keyword)
                       : parse_sql_block(parser, &def->answer);
}
