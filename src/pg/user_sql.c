#include "pg/user_sql.h"

#include "sql/sql_text.h"

bool result_is_server_fault(const StatementResult *failure) {
    return word_list_contains(failure->sqlstate,
                              "53100 53200 53300 57P01 57P02 57P03 58030 XX001 XX002") ||
           !failure->severity;
}

bool user_sql_set_error(GError **error, const SqlBlock *sql, bool is_verbatim,
                        const char *description, const StatementResult *failure) {
    SourcePosition position = sql->position;
    if (is_verbatim && failure->error_position > 0 &&
        failure->error_position <= g_utf8_strlen(sql->text, -1))
        position.pointer +=
            g_utf8_offset_to_pointer(sql->text, failure->error_position - 1) - sql->text;
    else
        position.pointer += sql_skip_leading_comments(sql->text) - sql->text;
    const char *detail = failure->detail ? failure->detail : failure->hint;
    source_position_set_error(error, position, "%s failed: %s (SQLSTATE %s)%s%s", description,
                              failure->message, failure->sqlstate, detail ? ". " : "",
                              detail ? detail : "");
    if (error && result_is_server_fault(failure))
        (*error)->code = ERROR_SERVER;
    return false;
}

Reply *user_sql_run_block(Connection *connection, const SqlBlock *sql, const char *text,
                          const char *description, GError **error) {
    g_autoptr(GError) cause = nullptr;
    g_autoptr(Reply) reply = connection_run_sql(connection, text, &cause);
    if (reply && !reply_get_error(reply))
        return g_steal_pointer(&reply);
    if (reply)
        user_sql_set_error(error, sql, g_str_equal(text, sql->text), description,
                           reply_get_error(reply));
    else if (cause->code == ERROR_INPUT || cause->code == ERROR_INCOMPLETE)
        source_position_set_error(error, sql->position, "%s failed: %s%s", description,
                                  cause->message,
                                  cause->code == ERROR_INCOMPLETE ? " (see --step-timeout)" : "");
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return nullptr;
}

char *user_sql_build_condition_query(const char *text) {
    g_autofree char *expression = sql_strip_trailing_semicolons(text);
    return g_strdup_printf("SELECT (%s) IS TRUE", expression);
}
