#include "instrument/rewrite.h"

#include "instrument/rewrite_plpgsql.h"
#include "sql/lexer.h"

static void rewrite_do_block(TextEdits *edits, const Statement *statement,
                             const PausePointSink *sink) {
    SqlToken body = {0}, previous = {0};
    bool is_plpgsql = true;
    for (SqlToken token = sql_read_token_or_comment(statement->start); token.start < statement->end;
         previous = token, token = sql_read_token(token.end)) {
        g_autofree char *language =
            token_is_keyword(previous, "language") ? token_decode_value(token) : nullptr;
        if (language)
            is_plpgsql = g_str_equal(language, "plpgsql");
        else if (token.kind == SQL_TOKEN_STRING)
            body = token;
    }
    g_autofree char *text = is_plpgsql && body.start && token_can_decode_exactly(body)
                                ? token_decode_value(body)
                                : nullptr;
    g_autofree char *rewritten = text ? rewrite_plpgsql_body(text, nullptr, sink) : nullptr;
    if (rewritten)
        sql_edits_replace_with_literal(edits, body.start, body.end, rewritten);
}

/* A prepared statement always gets pause points, because the step that executes it may be
 * instrumented even if the step that prepares it is not. */
static void rewrite_prepare_statement(TextEdits *edits, const Statement *statement) {
    const SqlToken token = token_find_keyword_in_query(sql_read_token(statement->start), "as",
                                                       statement->end, nullptr);
    if (!token_is_keyword(token, "as"))
        return;
    const char *query = sql_read_token(token.end).start;
    query_redirect_catalog_reads(edits, query, statement->end);
    query_add_pauses(edits, query, statement->end, QUERY_EXTENT_FULL);
}

static void rewrite_statement(TextEdits *edits, const Statement *statement,
                              const PausePointSink *sink) {
    const bool runs_queries = statement->kind == STATEMENT_QUERY ||
                              statement->kind == STATEMENT_WRITE ||
                              statement->kind == STATEMENT_CALL;
    if (sink && statement->kind == STATEMENT_DO)
        rewrite_do_block(edits, statement, sink);
    if (statement->kind == STATEMENT_PREPARE)
        rewrite_prepare_statement(edits, statement);
    if (!runs_queries)
        return;
    query_redirect_catalog_reads(edits, statement->start, statement->end);
    /* SELECT INTO is not allowed in a subquery, so the statement cannot be wrapped. */
    const bool creates_table = statement->kind == STATEMENT_QUERY &&
                               sql_contains_keyword(statement->start, statement->end, "into");
    if (sink)
        query_add_pauses(edits, statement->start, statement->end,
                         creates_table ? QUERY_EXTENT_SUBQUERIES : QUERY_EXTENT_FULL);
}

char *rewrite_statements(const char *text, const PausePointSink *sink) {
    TextEdits edits;
    text_edits_init(&edits, text);
    EACH_STATEMENT (statement, text)
        rewrite_statement(&edits, &statement, sink);
    return text_edits_build_text(&edits);
}

/* Returns true if `body` is one statement that accesses no table. The planner may inline such a
 * function, and a pause point would prevent that. */
static bool can_be_inlined(const char *body) {
    const SqlSummary summary = sql_compute_summary(body);
    return summary.statement_count == 1 &&
           !sql_summary_has_property(&summary, SQL_PROPERTY_WRITE) && !sql_find_table(body);
}

/* Adds pause points to the statements of an SQL function. The range [body, end) lies in the
 * original text of `edits`. */
static void instrument_sql_body(TextEdits *edits, const char *body, const char *end,
                                const char *name, const PausePointSink *sink) {
    g_autofree char *statements = g_strndup(body, (size_t)(end - body));
    const bool is_inlinable = can_be_inlined(statements);
    StatementPausePoint point = {.function_name = name, .line = 1, .code_kind = CODE_STATEMENTS};
    const char *line_scan_position = body;
    for (Statement statement = {.next = body};
         statement_read_next(statement.next, &statement) && statement.start < end;) {
        g_autofree char *text = statement_copy_text(&statement);
        const bool is_return = token_is_keyword(sql_read_token_or_comment(text), "return");
        g_autofree char *code =
            is_return ? g_strconcat("SELECT", text + strlen("return"), nullptr) : g_strdup(text);
        for (; line_scan_position < statement.start; line_scan_position++)
            point.line += *line_scan_position == '\n';
        point.display_text = text;
        point.code = code;
        if (!is_inlinable)
            sql_edits_insert_marked(edits, statement.start,
                                    "SELECT " INTERNAL_SCHEMA ".pause(%d); ",
                                    sink->add_pause_point(sink->context, &point));
        statement.kind = is_return ? STATEMENT_QUERY : statement.kind;
        rewrite_statement(edits, &statement, sink);
    }
}

/* Adds pause points to the SQL-standard body that starts at `first`. pg_get_functiondef() prints
 * such a body last, as BEGIN ATOMIC ... END or as RETURN. */
static void instrument_standard_body(TextEdits *edits, SqlToken first, const char *name,
                                     const PausePointSink *sink) {
    SqlToken last = first;
    EACH_TOKEN (token, first.end)
        last = token;
    if (token_is_keyword(first, "begin")) {
        instrument_sql_body(edits, sql_read_token(first.end).end, last.start, name, sink);
    } else if (!can_be_inlined(first.start)) {
        sql_edits_insert_marked(edits, first.start, "BEGIN ATOMIC ");
        instrument_sql_body(edits, first.start, last.end, name, sink);
        sql_edits_insert_marked(edits, last.end, "; END");
    }
}

static char *rewrite_sql_body(const char *body, const char *name, const PausePointSink *sink) {
    TextEdits edits;
    text_edits_init(&edits, body);
    instrument_sql_body(&edits, body, body + strlen(body), name, sink);
    return text_edits_build_text(&edits);
}

char *rewrite_function(const char *definition, const char *name, bool is_plpgsql,
                       const PausePointSink *sink) {
    SqlToken token = sql_read_token(definition);
    while (token.kind != SQL_TOKEN_END && !token_is_keyword(token, "as return") &&
           !(token_is_keyword(token, "begin") &&
             token_is_keyword(sql_read_token(token.end), "atomic")))
        token = token_skip_group(token);
    TextEdits edits;
    text_edits_init(&edits, definition);
    if (token_is_keyword(token, "as")) {
        const SqlToken string = sql_read_token(token.end);
        g_autofree char *body = token_decode_value(string);
        g_autofree char *rewritten =
            (is_plpgsql ? rewrite_plpgsql_body : rewrite_sql_body)(body, name, sink);
        if (rewritten)
            sql_edits_replace_with_literal(&edits, string.start, string.end, rewritten);
    } else if (token.kind != SQL_TOKEN_END) {
        instrument_standard_body(&edits, token, name, sink);
    }
    return text_edits_build_text(&edits);
}

char *rewrite_strip_instrumentation(const char *text) {
    g_auto(GStrv) fragments =
        g_regex_split_simple(INSERTION_PATTERN "|" INTERNAL_SCHEMA "\\.", text, G_REGEX_RAW, 0);
    return g_strjoinv("", fragments);
}
