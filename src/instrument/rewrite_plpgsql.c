#include "instrument/rewrite_plpgsql.h"

#include "instrument/rewrite_query.h"
#include "sql/lexer.h"
#include "sql/sql_text.h"

/* The call is an IF condition because PERFORM would overwrite FOUND and ROW_COUNT. */
#define PAUSE_STATEMENT " IF " INTERNAL_SCHEMA ".pause(%d) THEN END IF; "

typedef enum : uint8_t {
    PLPGSQL_FRAGMENT_SYNTAX, /* executes nothing, such as BEGIN, ELSE or END IF */
    PLPGSQL_FRAGMENT_DECLARATION,
    PLPGSQL_FRAGMENT_STATEMENT,      /* a statement up to its semicolon */
    PLPGSQL_FRAGMENT_CONTROL_HEADER, /* the header of IF, CASE or a loop */
    PLPGSQL_FRAGMENT_ELSIF,
    PLPGSQL_FRAGMENT_WHEN,
    PLPGSQL_FRAGMENT_END_LOOP,
} PlpgsqlFragmentKind;

typedef struct {
    PlpgsqlFragmentKind kind;
    const char *label_start; /* start of the fragment, including its <<label>> */
    SqlToken first_token;
    const char *end;
} PlpgsqlFragment;

typedef struct {
    const char *function_name;
    const PausePointSink *sink;
    TextEdits edits;
    /* The WHILE and WHEN conditions that access the database. No pause point can be inserted
     * directly before each evaluation. */
    GString *conditions;
    bool is_after_access; /* the previous statement accessed the database */
    /* True after a COMMIT or ROLLBACK in the body, until the new transaction takes a snapshot. */
    bool is_before_snapshot;
    const char *line_scan_position;
    int line;
} PlpgsqlRewriter;

static PlpgsqlFragment parse_fragment(SqlToken first, bool is_in_declarations, const char **next) {
    const SqlToken second = sql_read_token(first.end);
    PlpgsqlFragment fragment = {
        .kind = PLPGSQL_FRAGMENT_SYNTAX, .first_token = first, .end = first.end};
    *next = first.end;
    if (token_is_keyword(first, "declare begin else loop") || token_is_symbol(first, ';') ||
        (token_is_keyword(first, "exception") && token_is_keyword(second, "when")))
        return fragment;
    if (!is_in_declarations &&
        token_is_keyword(first, "if elsif elseif when case while for foreach")) {
        const SqlToken terminator = token_find_keyword(
            sql_read_token(first.end), token_is_keyword(first, "case")                ? "when"
                                       : token_is_keyword(first, "while for foreach") ? "loop"
                                                                                      : "then");
        fragment.kind = token_is_keyword(first, "when")           ? PLPGSQL_FRAGMENT_WHEN
                        : token_is_keyword(first, "elsif elseif") ? PLPGSQL_FRAGMENT_ELSIF
                                                                  : PLPGSQL_FRAGMENT_CONTROL_HEADER;
        fragment.end = terminator.start;
        *next = token_is_keyword(first, "case") ? terminator.start : terminator.end;
        return fragment;
    }
    Statement statement;
    statement_read_next(first.start, &statement);
    fragment.end = statement.end;
    *next = statement.next;
    if (token_is_keyword(first, "end"))
        fragment.kind =
            token_is_keyword(second, "loop") ? PLPGSQL_FRAGMENT_END_LOOP : PLPGSQL_FRAGMENT_SYNTAX;
    else
        fragment.kind =
            is_in_declarations ? PLPGSQL_FRAGMENT_DECLARATION : PLPGSQL_FRAGMENT_STATEMENT;
    return fragment;
}

static const char *skip_tokens(const char *from, int count) {
    while (count-- > 0)
        from = sql_read_token(from).end;
    return from;
}

static GArray *split_into_fragments(const char *body) {
    constexpr int OPTION_TOKEN_COUNT = 3;
    constexpr int LABEL_TOKEN_COUNT = 5;
    GArray *fragments = g_array_new(FALSE, FALSE, sizeof(PlpgsqlFragment));
    bool is_in_declarations = false;
    const char *cursor = body;
    while (token_is_symbol(sql_read_token(cursor), '#'))
        cursor = skip_tokens(cursor, OPTION_TOKEN_COUNT);
    for (SqlToken start; (start = sql_read_token(cursor)).kind != SQL_TOKEN_END;) {
        const SqlToken first = token_is_symbol(start, '<')
                                   ? sql_read_token(skip_tokens(cursor, LABEL_TOKEN_COUNT))
                                   : start;
        PlpgsqlFragment fragment = parse_fragment(first, is_in_declarations, &cursor);
        fragment.label_start = start.start;
        is_in_declarations = token_is_keyword(first, "declare") ||
                             (is_in_declarations && !token_is_keyword(first, "begin"));
        g_array_append_val(fragments, fragment);
    }
    return fragments;
}

static char *copy_text_range(const char *start, const char *end) {
    return g_strndup(start, (size_t)MAX(end - start, 0));
}

static bool has_database_access(const PlpgsqlRewriter *rewriter, const char *code) {
    return rewriter->sink->has_database_access(rewriter->sink->context, code, CODE_PLPGSQL);
}

static int add_pause_point(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment,
                           const char *code, bool is_dynamic) {
    for (; rewriter->line_scan_position < fragment->first_token.start;
         rewriter->line_scan_position++)
        rewriter->line += *rewriter->line_scan_position == '\n';
    g_autofree char *display_text = copy_text_range(fragment->first_token.start, fragment->end);
    const StatementPausePoint point = {rewriter->function_name,
                                       rewriter->line,
                                       display_text,
                                       code,
                                       CODE_PLPGSQL,
                                       is_dynamic,
                                       token_is_keyword(fragment->first_token, "for")};
    return rewriter->sink->add_pause_point(rewriter->sink->context, &point);
}

/* Returns the first token of the query or EXECUTE in `fragment`, or the fragment's first token if
 * it has no nested query. */
static SqlToken find_query_start(const PlpgsqlFragment *fragment) {
    const SqlToken second = sql_read_token(fragment->first_token.end);
    if (token_is_keyword(fragment->first_token, "return") && token_is_keyword(second, "query"))
        return sql_read_token(second.end);
    return token_is_keyword(fragment->first_token, "for")
               ? sql_read_token(
                     token_find_keyword(sql_read_token(fragment->first_token.end), "in").end)
               : fragment->first_token;
}

/* Wraps the command string of an EXECUTE in a call of dynamic(), which reports the string and
 * pauses before the command runs. */
static void wrap_dynamic_sql(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment,
                             SqlToken execute) {
    const char *end = MIN(token_find_keyword(sql_read_token(execute.end), "into using loop").start,
                          fragment->end);
    /* The INTO keyword is omitted from `arguments`, because it would be analyzed as SELECT INTO,
     * which creates a table. */
    const SqlToken into = token_find_keyword(sql_read_token(execute.end), "into");
    g_autofree char *before_into = copy_text_range(execute.end, MIN(into.start, fragment->end));
    g_autofree char *after_into = copy_text_range(MIN(into.end, fragment->end), fragment->end);
    g_autofree char *arguments = g_strconcat(before_into, ", ", after_into, nullptr);
    sql_edits_insert_marked(&rewriter->edits, execute.end, " " INTERNAL_SCHEMA ".dynamic(%d, (",
                            add_pause_point(rewriter, fragment, arguments, true));
    query_add_pauses(&rewriter->edits, execute.end, fragment->end, QUERY_EXTENT_SUBQUERIES);
    sql_edits_insert_marked(&rewriter->edits, end, ")::text) ");
}

static void add_inner_pauses(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment,
                             SqlToken query) {
    /* A cursor's query must stay unchanged for WHERE CURRENT OF, and DDL would store the inserted
     * calls in the catalog. */
    const bool must_stay_unchanged =
        token_is_keyword(fragment->first_token, "open create alter") ||
        (fragment->kind == PLPGSQL_FRAGMENT_DECLARATION &&
         sql_contains_keyword(fragment->first_token.start, fragment->end, "cursor"));
    if (must_stay_unchanged)
        return;
    query_redirect_catalog_reads(&rewriter->edits, fragment->first_token.start, fragment->end);
    query_add_pauses(&rewriter->edits, query.start, fragment->end,
                     token_is_keyword(query, "perform") ? QUERY_EXTENT_PERFORM : QUERY_EXTENT_FULL);
}

static void instrument_statement(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment) {
    const SqlToken query = find_query_start(fragment);
    const bool is_dynamic =
        token_is_keyword(query, "execute") && !token_is_symbol(sql_read_token(query.end), ':');
    const bool evaluates_conditions = token_is_keyword(fragment->first_token, "case continue");
    const char *start = is_dynamic ? query.end : fragment->first_token.start;
    g_autofree char *statement_code = copy_text_range(start, fragment->end);
    g_autofree char *code = g_strconcat(
        statement_code, "\n;", evaluates_conditions ? rewriter->conditions->str : "", nullptr);
    const bool accesses_database = has_database_access(rewriter, code);
    /* SET TRANSACTION and LOCK must precede the transaction's first snapshot, which a pause point
     * would take. */
    const bool must_precede_snapshot =
        rewriter->is_before_snapshot && token_is_keyword(fragment->first_token, "set lock");

    /* A statement without database access can still fail and release the locks of the previous
     * statement, so it also gets a pause point after an access. */
    if ((accesses_database || (rewriter->is_after_access && !is_dynamic)) && !must_precede_snapshot)
        sql_edits_insert_marked(&rewriter->edits, fragment->label_start, PAUSE_STATEMENT,
                                add_pause_point(rewriter, fragment, code, false));
    if (is_dynamic)
        wrap_dynamic_sql(rewriter, fragment, query);
    else
        add_inner_pauses(rewriter, fragment, query);
    rewriter->is_after_access = accesses_database || is_dynamic;
    rewriter->is_before_snapshot =
        must_precede_snapshot || token_is_keyword(fragment->first_token, "commit rollback");
}

/* Inserts a declaration before `fragment` whose initializer pauses, if the initializer of
 * `fragment` accesses the database. */
static void instrument_declaration(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment) {
    SqlToken token = fragment->first_token;
    while (token.start < fragment->end && !token_is_symbol(token, '=') &&
           !token_is_keyword(token, "default cursor"))
        token = sql_read_token(token.end);
    g_autofree char *code = copy_text_range(token.end, fragment->end);
    if (token_is_keyword(token, "cursor") || !has_database_access(rewriter, code))
        return;
    const int point_id = add_pause_point(rewriter, fragment, code, false);
    sql_edits_insert_marked(&rewriter->edits, fragment->label_start,
                            " pgweave_%u boolean := " INTERNAL_SCHEMA ".pause(%d); ",
                            rewriter->edits.replacements->len, point_id);
    add_inner_pauses(rewriter, fragment, sql_read_token(token.end));
    rewriter->is_after_access = true;
}

static void instrument_fragment(PlpgsqlRewriter *rewriter, const PlpgsqlFragment *fragment) {
    g_autofree char *code = copy_text_range(fragment->first_token.end, fragment->end);
    switch (fragment->kind) {
    case PLPGSQL_FRAGMENT_STATEMENT:
    case PLPGSQL_FRAGMENT_CONTROL_HEADER: instrument_statement(rewriter, fragment); break;
    case PLPGSQL_FRAGMENT_DECLARATION: instrument_declaration(rewriter, fragment); break;
    case PLPGSQL_FRAGMENT_ELSIF:
        if (has_database_access(rewriter, code))
            sql_edits_insert_marked(&rewriter->edits, fragment->label_start,
                                    " ELSIF " INTERNAL_SCHEMA ".pause(%d) THEN ",
                                    add_pause_point(rewriter, fragment, code, false));
        add_inner_pauses(rewriter, fragment, fragment->first_token);
        break;
    case PLPGSQL_FRAGMENT_END_LOOP:
        if (rewriter->conditions->len)
            sql_edits_insert_marked(
                &rewriter->edits, fragment->label_start, PAUSE_STATEMENT,
                add_pause_point(rewriter, fragment, rewriter->conditions->str, false));
        break;
    case PLPGSQL_FRAGMENT_WHEN: add_inner_pauses(rewriter, fragment, fragment->first_token); break;
    case PLPGSQL_FRAGMENT_SYNTAX: break;
    }
}

char *rewrite_plpgsql_body(const char *body, const char *function_name,
                           const PausePointSink *sink) {
    g_autoptr(GArray) fragments = split_into_fragments(body);
    g_autoptr(GString) conditions = g_string_new(nullptr);
    PlpgsqlRewriter rewriter = {.function_name = function_name,
                                .sink = sink,
                                .conditions = conditions,
                                .line_scan_position = body,
                                .line = 1};
    text_edits_init(&rewriter.edits, body);
    EACH_ITEM (const PlpgsqlFragment, fragment, fragments) {
        g_autofree char *code = token_is_keyword(fragment->first_token, "while when")
                                    ? copy_text_range(fragment->first_token.end, fragment->end)
                                    : nullptr;
        if (code && has_database_access(&rewriter, code))
            g_string_append_printf(conditions, "%s\n;", code);
    }
    EACH_ITEM (const PlpgsqlFragment, fragment, fragments)
        instrument_fragment(&rewriter, fragment);
    return text_edits_build_text(&rewriter.edits);
}
