#include "sql/backend_signals.h"

#include "sql/lexer.h"
#include "sql/sql_edits.h"

constexpr int MAX_QUOTE_DEPTH = 4;

/* The prefix and suffix enclose the process id argument. The argument stays outside the subquery,
 * so that it is evaluated once and at its original query level. */
static const char PID_FILTER_PREFIX[] =
    "coalesce(((SELECT jsonb_object_agg(pgweave_own.pid, pgweave_own.pid) FROM "
    "pg_catalog.pg_stat_get_activity(NULL) pgweave_own JOIN pg_catalog.pg_database pgweave_here ON "
    "pgweave_here.oid = pgweave_own.datid AND pgweave_here.datname = current_database()) ->> (";
static const char PID_FILTER_SUFFIX[] = ")::text)::int, 0)";

static void restrict_signal_call(TextEdits *edits, SqlToken name) {
    g_autofree char *value = token_decode_value(name);
    const SqlToken open_paren = sql_read_token(name.end);
    if (!word_list_contains(value, "pg_cancel_backend pg_terminate_backend") ||
        !token_is_symbol(open_paren, '('))
        return;
    SqlToken end = sql_read_token(open_paren.end);
    while (end.kind != SQL_TOKEN_END && !token_is_symbol(end, ',') && !token_is_symbol(end, ')'))
        end = token_skip_group(end);
    if (end.kind == SQL_TOKEN_END)
        return;
    sql_edits_insert_marked(edits, open_paren.end, "%s", PID_FILTER_PREFIX);
    sql_edits_insert_marked(edits, end.start, "%s", PID_FILTER_SUFFIX);
}

static char *restrict_signals_in_code(const char *text, int depth);

static void restrict_signals_in_string(TextEdits *edits, SqlToken string, int depth) {
    g_autofree char *code = token_decode_value(string);
    g_autofree char *rewritten =
        depth < MAX_QUOTE_DEPTH ? restrict_signals_in_code(code, depth + 1) : nullptr;
    if (rewritten)
        sql_edits_replace_with_literal(edits, string.start, string.end, rewritten);
}

static char *restrict_signals_in_code(const char *text, int depth) {
    if (!strcasestr(text, "l_backend") && !strcasestr(text, "e_backend"))
        return nullptr;
    TextEdits edits;
    text_edits_init(&edits, text);
    bool is_in_code = depth > 0, is_function_reference = false;
    SqlToken previous = {0};
    EACH_TOKEN (token, text) {
        is_in_code = token_is_symbol(token, ';')
                         ? depth > 0
                         : is_in_code || token_is_keyword(token, "do function procedure");
        if (!token_is_symbol(token, '.') && !token_is_symbol(previous, '.'))
            is_function_reference = token_is_keyword(previous, "function routine");
        if (token_is_identifier(token) && !is_function_reference)
            restrict_signal_call(&edits, token);
        else if (token.kind == SQL_TOKEN_STRING && is_in_code)
            restrict_signals_in_string(&edits, token, depth);
        previous = token;
    }
    return text_edits_build_text(&edits);
}

char *sql_restrict_signals(const char *text) {
    return restrict_signals_in_code(text, 0);
}
