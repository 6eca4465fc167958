#include "serializability/generated_identifiers.h"

#include "base/generated_token.h"

typedef struct {
    GHashTable *seen_by_session; /* set of hashes of (token, session) pairs */
    GHashTable *generated, *colliding;
} IdentifierOrigins;

bool value_token_is_identifier(const ValueToken *token) {
    return token->kind != VALUE_TOKEN_TIME &&
           token->end - token->start >= MIN_GENERATED_TOKEN_LENGTH;
}

static void record_text_identifiers(const IdentifierOrigins *origins, int session, const char *text,
                                    bool was_read) {
    for (ValueToken token; text && *text; text = token.end) {
        token = value_token_read_lenient(text);
        const uint64_t hash = value_token_hash(&token);
        const bool is_new =
            value_token_is_identifier(&token) &&
            g_hash_table_add(origins->seen_by_session,
                             GSIZE_TO_POINTER(hash_add_integer(hash, (uint64_t)session)));
        if (is_new && !was_read && !g_hash_table_add(origins->generated, GSIZE_TO_POINTER(hash)))
            g_hash_table_add(origins->colliding, GSIZE_TO_POINTER(hash));
    }
}

static void record_row_identifiers(const IdentifierOrigins *origins, const StepExecution *execution,
                                   const Rows *rows) {
    for (int row = 0; rows && row < rows->row_count; row++)
        for (int column = 0; column < rows->column_count; column++)
            record_text_identifiers(origins, execution->session, rows_get_cell(rows, row, column),
                                    !execution->response);
}

GHashTable *find_colliding_identifiers(const Trace *trace) {
    g_autoptr(GHashTable) seen_by_session = g_hash_table_new(nullptr, nullptr),
                          generated = g_hash_table_new(nullptr, nullptr);
    const IdentifierOrigins origins = {seen_by_session, generated,
                                       g_hash_table_new(nullptr, nullptr)};
    EACH (const StepExecution, execution, trace->executions) {
        record_text_identifiers(&origins, execution->session, execution->sql, false);
        for (guint i = 0; execution->reply && i < execution->reply->len; i++)
            record_row_identifiers(&origins, execution,
                                   ((const StatementResult *)execution->reply->pdata[i])->rows);
    }
    return origins.colliding;
}
