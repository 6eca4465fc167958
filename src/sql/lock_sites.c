#include "sql/lock_sites.h"

#include "sql/lexer.h"

static void non_locking_read_clear(void *data) {
    g_free(((NonLockingRead *)data)->table_name);
}

GArray *sql_find_non_locking_reads(const Statement *statement) {
    GArray *reads = g_array_new(FALSE, FALSE, sizeof(NonLockingRead));
    g_array_set_clear_func(reads, non_locking_read_clear);
    for (SqlToken token = sql_read_token_or_comment(statement->start);
         token.kind != SQL_TOKEN_END && token.start < statement->end;
         token = sql_read_token(token.end)) {
        if (!token_is_keyword(token, "select"))
            continue;
        const char *end = token.end;
        const SqlToken from = token_find_keyword_in_query(token, "from", statement->end, &end);
        const SqlToken table = token_skip_qualifiers(sql_read_token(from.end));
        if (token_is_keyword(from, "from") && token_is_identifier(table) &&
            !token_is_keyword(token_find_keyword_in_query(from,
                                                          "for returning union intersect except",
                                                          statement->end, &end),
                              "for union intersect except")) {
            const NonLockingRead read = {token_decode_value(table), end};
            g_array_append_val(reads, read);
        }
    }
    return reads;
}

bool sql_find_locked_rows(const Statement *statement, char **table, char **condition) {
    const SqlToken first = sql_read_token_or_comment(statement->start);
    const char *end = first.end;
    const bool locks_rows =
        token_is_keyword(first, "update delete") ||
        (token_is_keyword(first, "select") &&
         token_is_keyword(token_find_keyword_in_query(first, "for", statement->end, &end), "for"));
    const SqlToken name =
        sql_read_token(token_is_keyword(first, "update")
                           ? first.end
                           : token_find_keyword_in_query(first, "from", statement->end, &end).end);
    const SqlToken after_name = sql_read_token(token_skip_qualifiers(name).end);
    const SqlToken where =
        token_find_keyword_in_query(after_name, "where from", statement->end, &end);
    if (!locks_rows || !token_is_identifier(name) || !token_is_keyword(after_name, "set where") ||
        !token_is_keyword(where, "where"))
        return false;
    const SqlToken start = sql_read_token(where.end);
    end = start.start;
    token_find_keyword_in_query(start, "returning for order limit", statement->end, &end);
    *table = g_strndup(name.start, (size_t)(token_skip_qualifiers(name).end - name.start));
    *condition = g_strndup(start.start, (size_t)(end - start.start));
    return true;
}

char *sql_format_begin_statement(const Statement *begin, const char *level) {
    const bool is_read_only = sql_contains_keyword(begin->start, begin->end, "only");
    g_autofree char *name = g_ascii_strup(level, -1);
    return g_strconcat("BEGIN ISOLATION LEVEL ", name, is_read_only ? " READ ONLY" : "", nullptr);
}

bool sql_is_relative_update(const char *text) {
    const char *const limit = text + strlen(text);
    const char *end = text;
    const SqlToken column =
        sql_read_token(token_find_keyword_in_query(sql_read_token(text), "set", limit, &end).end);
    if (!token_is_keyword(sql_read_token(text), "update") || !token_is_identifier(column))
        return false;
    g_autofree char *name = token_decode_value(column);
    token_find_keyword_in_query(column, "from where returning", limit, &end);
    return sql_contains_keyword(column.end, end, name);
}
