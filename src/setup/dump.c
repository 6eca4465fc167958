#include "setup/dump.h"

#include "base/text_edits.h"
#include "sql/lexer.h"

/* A predefined role that exists on every server and that no session runs as. */
#define PLACEHOLDER_ROLE "pg_execute_server_program"

static SqlToken find_token_after_keyword(const char *text, const char *end, const char *word) {
    return sql_read_token(
        token_find_keyword_in_query(sql_read_token(text), word, end, nullptr).end);
}

static bool is_database_setting(SqlToken first) {
    const SqlToken second = sql_read_token(first.end),
                   action = sql_read_token(sql_read_token(second.end).end);
    return token_is_keyword(first, "alter") && token_is_keyword(second, "database") &&
           token_is_keyword(action, "set reset") &&
           !token_is_keyword(sql_read_token(action.end), "tablespace");
}

static bool is_skipped_statement(const Statement *statement, SqlToken first, SqlToken second) {
    if (token_is_keyword(first, "comment security"))
        return token_is_keyword(find_token_after_keyword(first.end, statement->end, "on"),
                                "database");
    if (token_is_keyword(first, "alter") && token_is_keyword(second, "role user"))
        return token_is_keyword(find_token_after_keyword(first.end, statement->end, "in"),
                                "database");
    return token_is_keyword(first, "create alter drop") && token_is_keyword(second, "database") &&
           !is_database_setting(first);
}

DumpStatementKind dump_classify_statement(const Statement *statement) {
    const SqlToken first = sql_read_token_or_comment(statement->start),
                   second = sql_read_token(first.end);
    if (is_skipped_statement(statement, first, second))
        return DUMP_STATEMENT_SKIPPED;
    const bool is_version_specific_setting =
        token_is_keyword(first, "set") &&
        token_is_keyword(second, "transaction_timeout default_tablespace default_with_oids");
    const bool creates_schema =
        token_is_keyword(first, "create") && token_is_keyword(second, "schema");
    if (is_version_specific_setting ||
        (creates_schema && token_is_keyword(sql_read_token(second.end), "public")))
        return DUMP_STATEMENT_OPTIONAL;
    if (creates_schema ||
        (token_is_keyword(first, "create alter") && token_is_keyword(second, "policy")))
        return DUMP_STATEMENT_ROLE_DEPENDENT;
    const bool changes_privileges =
        token_is_keyword(first, "alter set") &&
        sql_contains_keyword(first.end, statement->end, "owner privileges authorization");
    if (changes_privileges || token_is_keyword(first, "grant revoke comment") ||
        (token_is_keyword(first, "set") && token_is_keyword(second, "role")))
        return DUMP_STATEMENT_PRIVILEGES;
    return token_is_keyword(first, "set reset select") ||
                   token_is_keyword(second, "role user database")
               ? DUMP_STATEMENT_PREAMBLE
               : DUMP_STATEMENT_CONTENT;
}

char *dump_replace_database_name(const char *sql, const char *database) {
    const SqlToken first = sql_read_token(sql);
    const bool is_privilege_change = token_is_keyword(first, "grant revoke");
    if (!is_privilege_change && !is_database_setting(first))
        return nullptr;
    const SqlToken kind = is_privilege_change
                              ? find_token_after_keyword(sql, sql + strlen(sql), "on")
                              : sql_read_token(first.end);
    if (!token_is_keyword(kind, "database"))
        return nullptr;
    SqlToken last = sql_read_token(kind.end);
    while (token_is_symbol(sql_read_token(last.end), ','))
        last = sql_read_token(sql_read_token(last.end).end);
    return g_strdup_printf("%.*s %s%s", (int)(kind.end - sql), sql, database, last.end);
}

char *dump_replace_roles(const char *sql, RolePredicate *is_usable, void *context) {
    const bool is_policy = token_is_keyword(sql_read_token(sql_read_token(sql).end), "policy");
    TextEdits edits;
    text_edits_init(&edits, sql);
    for (SqlToken role =
             find_token_after_keyword(sql, sql + strlen(sql), is_policy ? "to" : "authorization");
         token_is_identifier(role); role = sql_read_token(sql_read_token(role.end).end)) {
        g_autofree char *name = token_decode_value(role);
        if (!token_is_keyword(role, "public current_user current_role session_user") &&
            !is_usable(context, name))
            text_edits_replace_range(&edits, role.start, role.end,
                                     is_policy ? PLACEHOLDER_ROLE : "CURRENT_USER");
        if (!token_is_symbol(sql_read_token(role.end), ','))
            break;
    }
    return text_edits_build_text(&edits);
}

char *dump_convert_to_plain_sql(const char *dump) {
    GString *sql = g_string_new("SET check_function_bodies = false;\n");
    for (Statement statement = {.next = dump}; statement_read_next(statement.next, &statement);) {
        if (*statement.start == '\\')
            statement.next = statement.start + strcspn(statement.start, "\n");
        else if (statement.kind != STATEMENT_SET &&
                 !sql_contains_keyword(statement.start,
                                       statement.kind == STATEMENT_QUERY ? statement.end
                                                                         : statement.start,
                                       "set_config"))
            g_string_append_printf(sql, "%.*s;\n", (int)(statement.end - statement.start),
                                   statement.start);
    }
    return g_string_free(sql, FALSE);
}
