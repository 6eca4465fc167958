/* Parses shell commands and HTTP requests. */
#include "spec/parser.h"

const ShellCommand *parse_command(SpecParser *parser) {
    const SpecToken *token = parser_peek_token(parser, 0);
    if (token->kind != SPEC_TOKEN_BLOCK || !token->text[strspn(token->text, " \t\n")]) {
        parser_set_syntax_error(parser, "a command in { }", "");
        return nullptr;
    }
    ShellCommand *command = PARSER_NEW(parser, ShellCommand);
    *command = (ShellCommand){parser_track_allocation(parser, g_strstrip(g_strdup(token->text))),
                              spec_token_get_block_position(token)};
    parser->spec->is_extended = parser->spec->has_commands = true;
    parser_consume_token(parser);
    return command;
}

bool parse_serve_command(SpecParser *parser, SessionDef *def) {
    const SourcePosition position = parser_consume_token(parser)->position;
    if (!def || def->serve_command || def->steps->len)
        return source_position_set_error(parser->error, position,
                                         "a session has one `serve`, before its steps");
    return (def->serve_command = parse_command(parser)) != nullptr;
}

static SqlBlock *consume_request_part(SpecParser *parser) {
    const SpecToken *token = parser_consume_token(parser);
    SqlBlock *text = PARSER_NEW(parser, SqlBlock);
    *text = (SqlBlock){
        .text = parser_track_allocation(parser, g_strdup(token->text)),
        .position = token->kind == SPEC_TOKEN_BLOCK
                        ? spec_token_get_block_position(token)
                        : (SourcePosition){token->position.source, token->position.pointer + 1},
        .placeholders = parser_new_array(parser)};
    return text;
}

static bool is_at_quoted_match(const SpecParser *parser, const char *pattern) {
    const SpecToken *token = parser_peek_token(parser, 0);
    return token->kind == SPEC_TOKEN_QUOTED &&
           g_regex_match_simple(pattern, token->text, G_REGEX_RAW, 0);
}

[[nodiscard]] static bool parse_http_request(SpecParser *parser, HttpRequest *request) {
    const SpecToken *method = parser_peek_token(parser, 0);
    if (method->kind != SPEC_TOKEN_WORD ||
        method->text[strspn(method->text, G_CSET_A_2_Z G_CSET_a_2_z)])
        return parser_set_syntax_error(parser, "a method, such as GET or POST", "");
    request->method =
        parser_track_allocation(parser, g_ascii_strup(parser_consume_token(parser)->text, -1));
    if (!is_at_quoted_match(parser, "^/"))
        return parser_set_syntax_error(parser, "a path in double quotes that starts with /", "");
    request->path = consume_request_part(parser);
    request->headers = parser_new_array(parser);
    while (parser_accept_keyword(parser, "header")) {
        if (!is_at_quoted_match(parser, "^[\\w.-]+:[^\r]*$"))
            return parser_set_syntax_error(
                parser, "a header in double quotes, such as \"Name: value\"", "");
        g_ptr_array_add(request->headers, consume_request_part(parser));
    }
    request->body = parser_peek_token(parser, 0)->kind == SPEC_TOKEN_BLOCK
                        ? consume_request_part(parser)
                        : nullptr;
    return true;
}

bool parse_application_step(SpecParser *parser, SessionDef *def, Step *step) {
    const SpecToken *keyword = parser_consume_token(parser);
    def->has_application = parser->spec->has_application = true;
    step->sql = parser_new_sql_block(parser, keyword->position, 0);

    if (spec_token_is_keyword(keyword, "exec"))
        return (step->exec_command = parse_command(parser)) != nullptr;
    if (!def->serve_command)
        return source_position_set_error(
            parser->error, keyword->position,
            "`http` needs `serve { COMMAND }` before the steps of session \"%s\"", def->name);
    HttpRequest *request = PARSER_NEW(parser, HttpRequest);
    step->http_request = request;
    return parse_http_request(parser, request);
}

bool check_application_step(SpecParser *parser, const Step *step) {
    const char *reason = step->into_variables->len > 1
                             ? "has one output, so `into` takes one variable"
                         : step->caught_sqlstates->len
                             ? "handles its own SQL errors; instead of `catch`, use `allow status`"
                         : step->until_condition
                             ? "takes no `until`; polling in the application itself is recognised"
                         : step->can_drop ? "takes no `may drop`"
                                          : nullptr;
    return !reason || source_position_set_error(parser->error, step->position,
                                                "a step that runs an application %s", reason);
}
