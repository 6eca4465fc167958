/* Finds each :name placeholder in the spec's SQL and binds it to its variable. */
#include "spec/parser.h"

#include "base/suggestion.h"
#include "sql/placeholders.h"

static const struct {
    const char *name;
    VariableKind kind;
} BUILT_IN_VARIABLES[] = {
    {"copy", VARIABLE_COPY},           {"attempt", VARIABLE_ATTEMPT},
    {"row_count", VARIABLE_ROW_COUNT}, {"pid", VARIABLE_PID},
    {"succeeded", VARIABLE_SUCCEEDED}, {"unknown", VARIABLE_UNKNOWN},
    {"sqlstate", VARIABLE_SQLSTATE},   {"notifications", VARIABLE_NOTIFICATIONS},
    {"status", VARIABLE_STATUS},
};

static VariableKind get_variable_kind(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(BUILT_IN_VARIABLES); i++)
        if (g_str_equal(BUILT_IN_VARIABLES[i].name, name))
            return BUILT_IN_VARIABLES[i].kind;
    return VARIABLE_DECLARED;
}

bool variable_is_built_in(const char *name) {
    /* A session may declare variables that shadow the built-in ones in this list. */
    return get_variable_kind(name) != VARIABLE_DECLARED &&
           !word_list_contains(name, "pid sqlstate notifications status");
}

int session_def_find_variable(const SessionDef *def, const char *name) {
    for (guint i = 0; def && i < def->variables->len; i++)
        if (g_str_equal(((const SessionVariable *)def->variables->pdata[i])->name, name))
            return (int)i;
    return -1;
}

static bool set_unknown_variable_error(SpecParser *parser, SourcePosition position,
                                       const SessionDef *def, const char *name) {
    GPtrArray *names = parser_new_array(parser);
    for (guint i = 0; def && i < def->variables->len; i++)
        g_ptr_array_add(names, (char *)((const SessionVariable *)def->variables->pdata[i])->name);
    g_autofree char *suggestion = format_suggestion(
        name, names,
        def ? "copy attempt row_count sqlstate notifications status succeeded unknown"
            : "succeeded unknown");
    return source_position_set_error(
        parser->error, position, "unknown variable \":%s\"%s", name,
        *suggestion || def ? suggestion
                           : "; outside its session a variable is written :SESSION.NAME");
}

[[nodiscard]] static bool bind_name(const SessionDef *def, const char *name,
                                    Placeholder *placeholder) {
    placeholder->variable_index = session_def_find_variable(def, name);
    placeholder->kind =
        placeholder->variable_index >= 0 ? VARIABLE_DECLARED : get_variable_kind(name);
    return placeholder->variable_index >= 0 || variable_is_request_counter(placeholder->kind) ||
           (def && placeholder->kind != VARIABLE_DECLARED &&
            (placeholder->kind != VARIABLE_STATUS || def->has_application));
}

[[nodiscard]] static bool bind_qualified_name(SpecParser *parser, SourcePosition position,
                                              const char *session_name, const char *name,
                                              Placeholder *placeholder) {
    const SpecSymbol *symbol = g_hash_table_lookup(parser->session_symbols, session_name);
    if (!symbol) {
        const SpecToken token = {.text = session_name, .position = position};
        return parser_set_unknown_name_error(
            parser, &token, "session",
            parser_list_symbol_names(parser, parser->session_symbols, nullptr), "");
    }
    const SessionDef *def =
        spec_get_session(parser->spec, bitset_find_next(symbol->sessions, 0))->def;
    placeholder->sessions = symbol->sessions;
    if (!bind_name(def, name, placeholder))
        return set_unknown_variable_error(parser, position, def, name);
    if (symbol->is_ambiguous || (bitset_count_members(symbol->sessions) > 1 &&
                                 !variable_is_request_counter(placeholder->kind)))
        return source_position_set_error(parser->error, position,
                                         "\":%s.%s\" is ambiguous; name one copy, such as :%s1.%s",
                                         session_name, name, session_name, name);
    return true;
}

[[nodiscard]] static bool add_placeholder(SpecParser *parser, SqlBlock *sql, const SessionDef *def,
                                          const SqlPlaceholder *reference) {
    const SourcePosition position = sql_block_get_position(sql, reference->start);
    const bool is_qualified =
        reference->member && (g_hash_table_contains(parser->session_symbols, reference->name) ||
                              !reference->is_ambiguous);
    Placeholder placeholder = {
        .start_offset = (size_t)(reference->start - sql->text),
        .end_offset =
            (size_t)((is_qualified ? reference->member_end : reference->name_end) - sql->text),
        .needs_literal = reference->requires_literal};
    if (is_qualified) {
        if (!bind_qualified_name(parser, position, reference->name, reference->member,
                                 &placeholder))
            return false;
    } else if (!bind_name(def, reference->name, &placeholder)) {
        return reference->is_ambiguous ||
               set_unknown_variable_error(parser, position, def, reference->name);
    } else if (variable_is_request_counter(placeholder.kind)) {
        placeholder.sessions = bitset_create_range(0, (int)parser->spec->sessions->len);
    }
    g_ptr_array_add(sql->placeholders,
                    parser_track_allocation(parser, g_memdup2(&placeholder, sizeof placeholder)));
    return true;
}

[[nodiscard]] static bool resolve_block(SpecParser *parser, SqlBlock *sql, const SessionDef *def) {
    g_autoptr(GArray) references = sql_find_placeholders(sql->text);
    EACH_ITEM (const SqlPlaceholder, reference, references)
        if (!add_placeholder(parser, sql, def, reference))
            return false;
    return true;
}

/* Rejects a `condition` that reads a table. A condition runs outside its session's transaction, so
 * it would see a different database state. */
[[nodiscard]] static bool reject_table_references(SpecParser *parser, const SqlBlock *condition) {
    const char *table = sql_find_table(condition->text);
    return !table || source_position_set_error(
                         parser->error, sql_block_get_position(condition, table),
                         "a condition or an answer reads variables, not tables; capture "
                         "the value in a step with `into`");
}

[[nodiscard]] static bool resolve_blocks(SpecParser *parser, GPtrArray *owned_blocks,
                                         const SessionDef *def) {
    g_autoptr(GPtrArray) blocks = owned_blocks;
    EACH (SqlBlock, sql, blocks)
        if (!resolve_block(parser, sql, def))
            return false;
    return true;
}

/* Binds each {{name}} placeholder in `part`, which belongs to an HTTP request. */
[[nodiscard]] static bool resolve_request_part(SpecParser *parser, SqlBlock *part,
                                               const SessionDef *def) {
    g_autoptr(GRegex) pattern =
        g_regex_new("\\{\\{ *([^\\s{}\"]+) *\\}\\}", G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match(pattern, part->text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        int start, end;
        g_match_info_fetch_pos(match, 0, &start, &end);
        Placeholder *placeholder = PARSER_NEW(parser, Placeholder);
        *placeholder = (Placeholder){.start_offset = (size_t)start, .end_offset = (size_t)end};
        if (!bind_name(def, name, placeholder) || variable_is_request_counter(placeholder->kind))
            return set_unknown_variable_error(
                parser, sql_block_get_position(part, part->text + start), def, name);
        g_ptr_array_add(part->placeholders, placeholder);
    }
    return true;
}

[[nodiscard]] static bool resolve_request(SpecParser *parser, const HttpRequest *request,
                                          const SessionDef *def) {
    EACH (SqlBlock, header, request->headers)
        if (!resolve_request_part(parser, header, def))
            return false;
    return resolve_request_part(parser, request->path, def) &&
           (!request->body || resolve_request_part(parser, request->body, def));
}

bool resolve_variables(SpecParser *parser) {
    Spec *spec = parser->spec;
    EACH (const SessionDef, def, spec->session_defs) {
        if (!resolve_blocks(parser, session_def_list_blocks(def), def))
            return false;
        EACH (const Step, step, def->steps)
            if (step->http_request && !resolve_request(parser, step->http_request, def))
                return false;
        g_autoptr(GPtrArray) expressions = session_def_list_expressions(def);
        EACH (const SqlBlock, expression, expressions)
            if (!reject_table_references(parser, expression))
                return false;
    }
    return resolve_blocks(parser, spec_list_assertion_blocks(spec), nullptr) &&
           (!spec->teardown || resolve_block(parser, spec->teardown, nullptr));
}
