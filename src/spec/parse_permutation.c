/* Parses permutations: steps with their markers, and the keywords for other scheduler actions. */
#include "spec/parser.h"

#define ACTION_KEYWORDS "await continue wake deliver finish pick pause resume failover"
#define UNDEFINED_BLOCKER_FORMAT                                                                   \
    "undefined blocking step \"%s\" referenced in permutation step \"%s\""

static const SessionDef *get_action_session_def(const SpecParser *parser,
                                                const SchedulerAction *action) {
    return spec_get_session(parser->spec, action->session)->def;
}

[[nodiscard]] static const SpecSymbol *parse_unique_symbol(SpecParser *parser, GHashTable *table,
                                                           const char *description) {
    const SpecToken *token = parser_peek_token(parser, 0);
    const SpecSymbol *symbol = g_hash_table_lookup(table, token->text);
    if (!parser_is_at_name(parser))
        parser_set_syntax_error(parser, "a name", "");
    else if (!symbol)
        parser_set_unknown_name_error(parser, token, description,
                                      parser_list_symbol_names(parser, table, nullptr),
                                      ACTION_KEYWORDS " " STATEMENT_KEYWORDS);
    else if (symbol->is_ambiguous)
        source_position_set_error(parser->error, token->position,
                                  "\"%s\" is ambiguous: it is declared twice", token->text);
    else if (bitset_count_members(symbol->sessions) > 1)
        source_position_set_error(parser->error, token->position,
                                  "\"%s\" has copies; name one, such as \"%s1\"", token->text,
                                  token->text);
    else if (parser_consume_token(parser))
        return symbol;
    return nullptr;
}

[[nodiscard]] static bool parse_step_reference(SpecParser *parser, SchedulerAction *action) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (parser->dialect != SPEC_DIALECT_FULL &&
        !g_hash_table_contains(parser->step_symbols, token->text))
        return error_set(parser->error, ERROR_INPUT,
                         "undefined step \"%s\" specified in permutation", token->text);
    const SpecSymbol *symbol = parse_unique_symbol(parser, parser->step_symbols, "step");
    if (!symbol)
        return false;
    action->session = bitset_find_next(symbol->sessions, 0);
    action->step = symbol->step_index;
    return !parser_accept_symbol(parser, "@") ||
           parse_count(parser, 1, MAX_RETRY_COUNT + 1, "the attempt", &action->attempt);
}

[[nodiscard]] static bool parse_drop_marker(SpecParser *parser, SchedulerAction *action) {
    const SpecToken *timing_token = parser_peek_token(parser, 0);
    if (!parser_accept_keyword(parser, "before after late"))
        return parser_set_syntax_error(parser, "\"before\", \"after\" or \"late\"",
                                       "before after late");
    action->fault = spec_token_is_keyword(timing_token, "before")  ? FAULT_BEFORE
                    : spec_token_is_keyword(timing_token, "after") ? FAULT_AFTER
                                                                   : FAULT_LATE;
    return session_def_get_step(get_action_session_def(parser, action), action->step)->can_drop ||
           source_position_set_error(parser->error, timing_token->position,
                                     "this step is not declared with `may drop`");
}

[[nodiscard]] static bool parse_blocking_step(SpecParser *parser, const PermutationItem *item,
                                              StepMarker *marker) {
    const SpecToken *token = parser_peek_token(parser, 0);
    const bool is_classic = parser->dialect != SPEC_DIALECT_FULL;
    const char *step_name = session_get_step_name(
        spec_get_session(parser->spec, item->action.session), item->action.step);
    if (is_classic && parser_is_at_name(parser) &&
        !g_hash_table_contains(parser->step_symbols, token->text))
        return error_set(parser->error, ERROR_INPUT, UNDEFINED_BLOCKER_FORMAT, token->text,
                         step_name);
    if (token->kind == SPEC_TOKEN_WORD && !is_classic &&
        !g_hash_table_contains(parser->step_symbols, token->text))
        return parser_set_unknown_name_error(
            parser, token, "marker or step",
            parser_list_symbol_names(parser, parser->step_symbols, nullptr), "victim drop pause");
    const SpecSymbol *symbol = parse_unique_symbol(parser, parser->step_symbols, "step");
    if (!symbol)
        return false;
    *marker = (StepMarker){STEP_MARKER_BLOCKING_STEP, bitset_find_next(symbol->sessions, 0),
                           symbol->step_index, 0};
    if (!parser_accept_keyword(parser, "notices"))
        return true;
    marker->kind = STEP_MARKER_NOTICES;
    return parse_count(parser, 0, INT32_MAX, "the number of notices", &marker->notice_count);
}

[[nodiscard]] static bool parse_pause_marker(SpecParser *parser, SchedulerAction *action) {
    const SourcePosition position = parser_consume_token(parser)->position;
    if (action->kind != ACTION_STEP && action->kind != ACTION_CONTINUE)
        return source_position_set_error(parser->error, position,
                                         "only a step or `continue` can run up to a pause");
    const Step *step = session_def_get_step(get_action_session_def(parser, action), action->step);
    if (step->is_whole && !step_has_application(step))
        return source_position_set_error(parser->error, position,
                                         "this step is declared `whole`, so it has no pauses");
    return parse_count(parser, 1, MAX_PAUSE_COUNT, "the number of the pause",
                       &action->pause_number);
}

[[nodiscard]] static bool parse_marker(SpecParser *parser, PermutationItem *item) {
    if (parser->dialect == SPEC_DIALECT_FULL &&
        spec_token_is_keyword(parser_peek_token(parser, 0), "pause") &&
        (parser_peek_token(parser, 1)->kind == SPEC_TOKEN_NUMBER ||
         !g_hash_table_contains(parser->step_symbols, "pause")))
        return parse_pause_marker(parser, &item->action);
    const bool can_be_keyword =
        parser->dialect == SPEC_DIALECT_FULL &&
        !g_hash_table_contains(parser->step_symbols, parser_peek_token(parser, 0)->text);
    const bool has_drop_timing =
        parser->dialect == SPEC_DIALECT_FULL &&
        spec_token_is_keyword(parser_peek_token(parser, 1), "before after late");
    if (can_be_keyword && parser_accept_keyword(parser, "victim")) {
        item->is_victim = true;
        return true;
    }
    if ((can_be_keyword || has_drop_timing) && parser_accept_keyword(parser, "drop"))
        return parse_drop_marker(parser, &item->action);
    StepMarker *marker = PARSER_NEW(parser, StepMarker);
    g_ptr_array_add(item->markers, marker);
    return parser_accept_symbol(parser, "*") || parse_blocking_step(parser, item, marker);
}

[[nodiscard]] static bool parse_markers(SpecParser *parser, PermutationItem *item) {
    if (!parser_accept_symbol(parser, "("))
        return true;
    do
        if (!parse_marker(parser, item))
            return false;
    while (parser_accept_symbol(parser, ","));
    return parser_require_symbol(parser, ")");
}

[[nodiscard]] static bool parse_session_reference(SpecParser *parser, SchedulerAction *action) {
    const SpecSymbol *symbol = parse_unique_symbol(parser, parser->session_symbols, "session");
    if (symbol)
        action->session = bitset_find_next(symbol->sessions, 0);
    return symbol;
}

[[nodiscard]] static bool parse_picked_value(SpecParser *parser, SchedulerAction *action) {
    if (!parse_session_reference(parser, action))
        return false;
    const SessionDef *def = get_action_session_def(parser, action);
    action->step = session_def_find_variable(def, parser_peek_token(parser, 0)->text);
    const PickClause *pick = session_def_find_pick(def, action->step);
    if (!pick)
        return parser_set_syntax_error(parser, "a variable that this session picks", "");
    return parser_consume_token(parser) &&
           parse_integer(parser, pick->min_value, pick->max_value, "the value", &action->value);
}

[[nodiscard]] static bool parse_replication_action(SpecParser *parser, const SpecToken *keyword,
                                                   SchedulerAction *action) {
    const bool is_pause = spec_token_is_keyword(keyword, "pause");
    if (spec_token_is_keyword(keyword, "failover"))
        action->kind = ACTION_FAILOVER;
    else if (parser_accept_keyword(parser, "replication"))
        action->kind = is_pause ? ACTION_PAUSE_REPLICATION : ACTION_RESUME_REPLICATION;
    else if (parser_accept_keyword(parser, "replay"))
        action->kind = is_pause ? ACTION_PAUSE_REPLAY : ACTION_RESUME_REPLAY;
    else
        return parser_set_syntax_error(parser, "\"replication\" or \"replay\"",
                                       "replication replay");
    return parser->spec->standby_mode ||
           source_position_set_error(
               parser->error, keyword->position,
               "\"%s\" needs a `standby async` or `standby sync` line above it", keyword->text);
}

[[nodiscard]] static bool parse_keyword_action(SpecParser *parser, PermutationItem *item) {
    const SpecToken *keyword = parser_consume_token(parser);
    SchedulerAction *action = &item->action;
    if (spec_token_is_keyword(keyword, "pause resume failover"))
        return parse_replication_action(parser, keyword, action);
    if (spec_token_is_keyword(keyword, "seed")) {
        *action = (SchedulerAction){.kind = ACTION_PICK, .step = PICK_SEED};
        return parse_integer(parser, 0, INT32_MAX, "the seed", &action->value);
    }
    if (spec_token_is_keyword(keyword, "setup")) {
        action->step = STEP_SETUP;
        return parse_session_reference(parser, action);
    }
    if (spec_token_is_keyword(keyword, "pick")) {
        action->kind = ACTION_PICK;
        return parse_picked_value(parser, action);
    }
    if (spec_token_is_keyword(keyword, "continue")) {
        *action = (SchedulerAction){.kind = ACTION_CONTINUE, .pause_number = PAUSE_AT_END};
        return parse_step_reference(parser, action) && parse_markers(parser, item);
    }
    if (spec_token_is_keyword(keyword, "finish")) {
        *action = (SchedulerAction){.kind = ACTION_FINISH, .step = STEP_TEARDOWN};
        return parse_session_reference(parser, action) && parse_markers(parser, item);
    }
    action->kind = spec_token_is_keyword(keyword, "await")  ? ACTION_AWAIT
                   : spec_token_is_keyword(keyword, "wake") ? ACTION_WAKE
                                                            : ACTION_DELIVER;
    /* A session's name denotes the block in which that session is blocked, including its setup and
     * teardown. */
    const char *name = parser_peek_token(parser, 0)->text;
    if (!g_hash_table_contains(parser->step_symbols, name) &&
        g_hash_table_contains(parser->session_symbols, name)) {
        action->step = STEP_ANY;
        return parse_session_reference(parser, action);
    }
    return parse_step_reference(parser, action) &&
           (action->kind != ACTION_DELIVER || parse_markers(parser, item));
}

/* Returns true at a `setup SESSION` or `seed NUMBER` item. The next token distinguishes these items
 * from steps with the same names. */
static bool is_at_setup_or_seed(const SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0), *next = parser_peek_token(parser, 1);
    const bool names_session = next->kind != SPEC_TOKEN_BLOCK &&
                               g_hash_table_contains(parser->session_symbols, next->text);
    return parser->dialect == SPEC_DIALECT_FULL &&
           ((spec_token_is_keyword(token, "setup") && names_session) ||
            (spec_token_is_keyword(token, "seed") && next->kind == SPEC_TOKEN_NUMBER));
}

static bool is_at_permutation_item(const SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (!parser_is_at_name(parser) || spec_token_is_keyword(token, "permutation"))
        return false;
    return parser->dialect != SPEC_DIALECT_FULL ||
           !spec_token_is_keyword(token, STATEMENT_KEYWORDS) ||
           g_hash_table_contains(parser->step_symbols, token->text) || is_at_setup_or_seed(parser);
}

[[nodiscard]] static bool check_marker(SpecParser *parser, const Permutation *permutation,
                                       const PermutationItem *item, const StepMarker *marker) {
    const char *step_name = session_get_step_name(
        spec_get_session(parser->spec, item->action.session), item->action.step);
    const char *blocker_name = session_get_step_name(
        spec_get_session(parser->spec, marker->session_index), marker->step_index);
    bool is_blocker_listed = false;
    EACH (const PermutationItem, candidate, permutation->items)
        is_blocker_listed |= candidate->action.kind == ACTION_STEP &&
                             candidate->action.session == marker->session_index &&
                             candidate->action.step == marker->step_index;
    if (is_blocker_listed && marker->session_index != item->action.session)
        return true;
    g_autofree char *message =
        is_blocker_listed
            ? g_strdup_printf("permutation step \"%s\" cannot block on its own session", step_name)
            : g_strdup_printf(UNDEFINED_BLOCKER_FORMAT, blocker_name, step_name);
    return parser->dialect == SPEC_DIALECT_FULL
               ? source_position_set_error(parser->error, permutation->position, "%s", message)
               : error_set(parser->error, ERROR_INPUT, "%s", message);
}

static const char *format_consumed_tokens(SpecParser *parser, guint first) {
    GString *text = g_string_new(nullptr);
    for (guint i = first; i < parser->token_index; i++) {
        const SpecToken *token = &g_array_index(parser->tokens, SpecToken, i);
        if (i > first && token->kind != SPEC_TOKEN_SYMBOL &&
            !strchr("(@", text->str[text->len - 1]))
            g_string_append_c(text, ' ');
        g_string_append_len(text, token->position.pointer, token->end - token->position.pointer);
    }
    return parser_track_allocation(parser, g_string_free(text, FALSE));
}

/* Returns true if the latest item of `permutation` for the step named at token `offset` stops at a
 * pause. */
static bool is_step_paused(const SpecParser *parser, const Permutation *permutation, guint offset) {
    const SpecSymbol *symbol =
        g_hash_table_lookup(parser->step_symbols, parser_peek_token(parser, offset)->text);
    bool is_paused = false;
    EACH (const PermutationItem, item, permutation->items)
        if (symbol && action_is_normal_step(&item->action) &&
            symbol->sessions == BIT(item->action.session) &&
            symbol->step_index == item->action.step)
            is_paused = item->action.pause_number != PAUSE_NEVER &&
                        item->action.pause_number != PAUSE_AT_END;
    return is_paused;
}

/* Returns true at an action keyword. A step with the same name takes precedence, except that
 * `continue` before a paused step is always the keyword. */
static bool is_at_keyword_action(const SpecParser *parser, const Permutation *permutation) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (parser->dialect != SPEC_DIALECT_FULL || !spec_token_is_keyword(token, ACTION_KEYWORDS))
        return false;
    return !g_hash_table_contains(parser->step_symbols, token->text) ||
           (spec_token_is_keyword(token, "continue") && is_step_paused(parser, permutation, 1));
}

Permutation *parse_permutation(SpecParser *parser) {
    Permutation *permutation = PARSER_NEW(parser, Permutation);
    permutation->position = parser_peek_token(parser, 0)->position;
    permutation->items = parser_new_array(parser);
    const guint first = parser->token_index;
    bool has_failover = false;
    while (is_at_permutation_item(parser)) {
        const SpecToken *token = parser_peek_token(parser, 0);
        PermutationItem *item = PARSER_NEW(parser, PermutationItem);
        item->markers = parser_new_array(parser);
        const bool is_keyword_action =
            is_at_keyword_action(parser, permutation) || is_at_setup_or_seed(parser);
        if (is_keyword_action && spec_token_is_keyword(token, "continue") &&
            g_hash_table_contains(parser->step_symbols, parser_peek_token(parser, 1)->text) &&
            !is_step_paused(parser, permutation, 1)) {
            source_position_set_error(
                parser->error, token->position,
                "this step is not paused here; list it before as STEP(pause N)");
            return nullptr;
        }
        item->action.attempt = is_keyword_action ? 0 : 1;
        if (!(is_keyword_action
                  ? parse_keyword_action(parser, item)
                  : parse_step_reference(parser, &item->action) && parse_markers(parser, item)))
            return nullptr;
        if (has_failover && action_is_replication(item->action.kind)) {
            source_position_set_error(parser->error, token->position,
                                      "after a failover there is no standby");
            return nullptr;
        }
        item->has_application =
            action_is_normal_step(&item->action) && item->action.step >= 0 &&
            step_has_application(session_def_get_step(get_action_session_def(parser, &item->action),
                                                      item->action.step));
        permutation->has_pauses |= item->action.pause_number != PAUSE_NEVER;
        permutation->has_setups |= item->action.step == STEP_SETUP;
        has_failover |= item->action.kind == ACTION_FAILOVER;
        g_ptr_array_add(permutation->items, item);
    }
    EACH (const PermutationItem, item, permutation->items)
        EACH (const StepMarker, marker, item->markers)
            if (marker->kind != STEP_MARKER_ONCE &&
                !check_marker(parser, permutation, item, marker))
                return nullptr;
    permutation->text = format_consumed_tokens(parser, first);
    return permutation->items->len || parser_set_syntax_error(parser, "a step's name", "")
               ? permutation
               : nullptr;
}
