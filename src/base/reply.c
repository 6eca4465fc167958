#include "base/reply.h"

StatementResult *statement_result_new_error(const char *sqlstate, const char *message) {
    StatementResult *result = g_new0(StatementResult, 1);
    g_strlcpy(result->sqlstate, sqlstate, sizeof result->sqlstate);
    result->message = g_strdup(message);
    return result;
}

void statement_result_free(StatementResult *result) {
    if (!result)
        return;
    rows_unref(result->rows);
    g_free(result->tag);
    g_free(result->severity);
    g_free(result->message);
    g_free(result->detail);
    g_free(result->hint);
    g_free(result->date_style_sql);
    g_free(result);
}

int64_t statement_result_get_row_count(const StatementResult *result) {
    const char *last_word = result->tag ? strrchr(result->tag, ' ') : nullptr;
    return last_word && g_ascii_isdigit(last_word[1]) ? g_ascii_strtoll(last_word, nullptr, 10)
                                                      : -1;
}

Reply *reply_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)statement_result_free);
}

const StatementResult *reply_get_last_result(const Reply *reply) {
    return reply->pdata[reply->len - 1];
}

const StatementResult *reply_get_error(const Reply *reply) {
    return reply && reply->len && reply_get_last_result(reply)->sqlstate[0]
               ? reply_get_last_result(reply)
               : nullptr;
}

bool reply_has_tag(const Reply *reply, const char *tag) {
    for (guint i = 0; reply && i < reply->len; i++)
        if (g_strcmp0(((const StatementResult *)reply->pdata[i])->tag, tag) == 0)
            return true;
    return false;
}

void table_change_free(TableChange *change) {
    g_free(change->name);
    rows_unref(change->initial_rows);
    rows_unref(change->removed_rows);
    rows_unref(change->added_rows);
    g_free(change);
}

Rows *table_change_compute_final_rows(const TableChange *change) {
    g_autoptr(Rows) unchanged_rows =
        rows_compute_difference(change->initial_rows, change->removed_rows);
    return rows_compute_union(unchanged_rows, change->added_rows);
}
