#include "session/variable_bindings.h"

#include "pg/user_sql.h"
#include "sql/sql_text.h"
#include "sql/value_generators.h"

constexpr int MAX_CACHED_CONDITION_COUNT = 10000;

void bindings_init(VariableBindings *bindings) {
    *bindings =
        (VariableBindings){.type_names = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
                           .condition_cache = string_set_new()};
}

void bindings_clear(VariableBindings *bindings) {
    g_hash_table_unref(bindings->type_names);
    g_hash_table_unref(bindings->condition_cache);
}

void bindings_invalidate_caches(VariableBindings *bindings) {
    g_hash_table_remove_all(bindings->type_names);
    g_hash_table_remove_all(bindings->condition_cache);
}

static VariableValue format_integer_value(int64_t value, uint32_t type,
                                          char buffer[NUMBER_BUFFER_SIZE]) {
    g_snprintf(buffer, NUMBER_BUFFER_SIZE, "%" PRId64, value);
    return (VariableValue){value < 0 ? nullptr : buffer, type};
}

VariableValue bindings_get_value(const VariableBindings *bindings, const Placeholder *placeholder,
                                 const SessionVariables *own_variables,
                                 char buffer[NUMBER_BUFFER_SIZE]) {
    if (variable_is_request_counter(placeholder->kind)) {
        int64_t total = 0;
        EACH_BIT (session, placeholder->sessions)
            total += placeholder->kind == VARIABLE_SUCCEEDED
                         ? bindings->success_counts[session]
                         : bindings->unknown_outcome_counts[session];
        return format_integer_value(total, TYPE_INT8, buffer);
    }
    const SessionVariables *variables =
        placeholder->sessions
            ? bindings->session_variables[bitset_find_next(placeholder->sessions, 0)]
            : own_variables;
    switch (placeholder->kind) {
    case VARIABLE_COPY: return format_integer_value(variables->copy_number, TYPE_INT4, buffer);
    case VARIABLE_ATTEMPT: return format_integer_value(variables->attempt, TYPE_INT4, buffer);
    case VARIABLE_PID: return format_integer_value(variables->pid, TYPE_INT4, buffer);
    case VARIABLE_STATUS: return format_integer_value(variables->status, TYPE_INT4, buffer);
    case VARIABLE_ROW_COUNT: return format_integer_value(variables->row_count, TYPE_INT8, buffer);
    case VARIABLE_NOTIFICATIONS:
        return format_integer_value(variables->notification_count, TYPE_INT8, buffer);
    case VARIABLE_SQLSTATE:
        return (VariableValue){*variables->sqlstate ? (char *)variables->sqlstate : nullptr,
                               TYPE_TEXT};
    default: return variables->declared_values[placeholder->variable_index];
    }
}

static void set_connection_locked(const VariableBindings *bindings, bool is_locked) {
    if (bindings->connection_mutex)
        (is_locked ? pthread_mutex_lock : pthread_mutex_unlock)(bindings->connection_mutex);
}

const char *bindings_get_type_name(VariableBindings *bindings, uint32_t type, GError **error) {
    char *name = g_hash_table_lookup(bindings->type_names, GUINT_TO_POINTER(type));
    if (name)
        return name;
    /* The type modifier -1 prevents character and bit from defaulting to length 1, which would
     * truncate the value. */
    g_autofree char *query = g_strdup_printf(
        "SELECT format_type(oid, -1) FROM pg_type WHERE oid = %u AND typtype <> 'p'", type);
    set_connection_locked(bindings, true);
    g_autoptr(Rows) rows = connection_query_rows(bindings->connection, query, error);
    set_connection_locked(bindings, false);
    if (!rows)
        return nullptr;
    name = g_strdup(rows->row_count ? rows_get_cell(rows, 0, 0) : "");
    g_hash_table_insert(bindings->type_names, GUINT_TO_POINTER(type), name);
    return name;
}

[[nodiscard]] static bool append_typed_literal(VariableBindings *bindings, GString *out,
                                               const SqlBlock *sql, const Placeholder *placeholder,
                                               VariableValue value, GError **error) {
    const bool is_unsigned_integer = value.text &&
                                     (value.type_oid == TYPE_INT4 || value.type_oid == TYPE_INT8) &&
                                     *value.text != '-';
    if (out->len && sql_is_identifier_char(out->str[out->len - 1]))
        g_string_append_c(out, ' ');
    /* In ORDER BY, GROUP BY or DISTINCT ON, an integer without a cast would be a column number. */
    if (is_unsigned_integer && value.type_oid == TYPE_INT4 && !placeholder->needs_literal &&
        !sql_summary_has_property(&sql->summary, SQL_PROPERTY_COLUMN_NUMBERS)) {
        g_string_append(out, value.text);
        return true;
    }
    const char *type = value.type_oid && !placeholder->needs_literal
                           ? bindings_get_type_name(bindings, value.type_oid, error)
                           : "";
    if (!type)
        return false;
    g_string_append(out, *type ? "(" : "");
    if (!value.text || (is_unsigned_integer && *type))
        g_string_append(out, value.text ? value.text : "NULL");
    else
        sql_append_literal(out, value.text);
    if (*type)
        g_string_append_printf(out, "::%s)", type);
    return true;
}

char *bindings_render_sql(VariableBindings *bindings, const SqlBlock *sql,
                          const SessionVariables *own_variables, GError **error) {
    g_autoptr(GString) out = g_string_new(nullptr);
    size_t copied_length = 0;
    EACH (const Placeholder, placeholder, sql->placeholders) {
        char buffer[NUMBER_BUFFER_SIZE];
        g_string_append_len(out, sql->text + copied_length,
                            (gssize)(placeholder->start_offset - copied_length));
        if (!append_typed_literal(bindings, out, sql, placeholder,
                                  bindings_get_value(bindings, placeholder, own_variables, buffer),
                                  error))
            return nullptr;
        copied_length = placeholder->end_offset;
    }
    g_string_append(out, sql->text + copied_length);
    return g_string_free(g_steal_pointer(&out), FALSE);
}

char *bindings_render_check_sql(VariableBindings *bindings, const SqlBlock *sql,
                                const SessionVariables *own_variables, GError **error) {
    g_autofree char *text = bindings_render_sql(bindings, sql, own_variables, error);
    const bool needs_seed = text && bindings->redirected_generators &&
                            sql_summary_has_property(&sql->summary, SQL_PROPERTY_RANDOM_NUMBER);
    if (needs_seed && !connection_exec_sql(bindings->connection, "SET seed = 0.5", error))
        return nullptr;
    char *redirected =
        text ? generator_redirect_calls(text, bindings->redirected_generators) : nullptr;
    return redirected ? redirected : g_steal_pointer(&text);
}

bool bindings_evaluate_condition(VariableBindings *bindings, const SqlBlock *condition,
                                 const SessionVariables *own_variables, bool *is_true,
                                 GError **error) {
    g_autofree char *text = bindings_render_check_sql(bindings, condition, own_variables, error);
    void *cached_result;
    if (!text)
        return false;
    if (g_hash_table_lookup_extended(bindings->condition_cache, text, nullptr, &cached_result)) {
        *is_true = cached_result != nullptr;
        return true;
    }
    g_autofree char *query = user_sql_build_condition_query(text);
    set_connection_locked(bindings, true);
    g_autoptr(Reply) reply =
        user_sql_run_block(bindings->connection, condition, query, "the condition", error);
    set_connection_locked(bindings, false);
    if (!reply)
        return false;
    *is_true = rows_get_boolean(reply_get_last_result(reply)->rows, 0, 0);
    if (g_hash_table_size(bindings->condition_cache) < MAX_CACHED_CONDITION_COUNT &&
        sql_is_constant_expression(condition->text))
        g_hash_table_insert(bindings->condition_cache, g_steal_pointer(&text),
                            GINT_TO_POINTER(*is_true));
    return true;
}

Rows *bindings_evaluate_expression(VariableBindings *bindings, const SqlBlock *expression,
                                   const SessionVariables *own_variables, GError **error) {
    g_autofree char *text = bindings_render_check_sql(bindings, expression, own_variables, error);
    if (!text)
        return nullptr;
    g_autofree char *expression_sql = sql_strip_trailing_semicolons(text);
    g_autofree char *query = g_strdup_printf("SELECT (%s) AS answer", expression_sql);
    g_autoptr(Reply) reply =
        user_sql_run_block(bindings->connection, expression, query, "the answer", error);
    return reply ? rows_ref(reply_get_last_result(reply)->rows) : nullptr;
}

bool bindings_normalize_value(VariableBindings *bindings, const StatementResult *result, int column,
                              char **text, GError **error) {
    const char *value = result->rows->row_count ? rows_get_cell(result->rows, 0, column) : nullptr;
    const char *type =
        value && result->date_style_sql
            ? bindings_get_type_name(bindings, result->rows->columns[column].type_oid, error)
            : "";
    *text = type && !*type ? g_strdup(value) : nullptr;
    if (!type || !*type)
        return type != nullptr;
    /* The server parses the literal under the session's styles, and formats the result after
     * set_config() has changed them. */
    g_autoptr(GString) sql = g_string_new(result->date_style_sql);
    g_string_append(sql, "SELECT ");
    sql_append_literal(sql, value);
    g_string_append_printf(
        sql,
        "::%s, set_config('DateStyle', 'ISO', true), set_config('IntervalStyle', 'postgres', true)",
        type);
    set_connection_locked(bindings, true);
    g_autoptr(Reply) reply = connection_run_sql(bindings->connection, sql->str, error);
    set_connection_locked(bindings, false);
    if (reply)
        *text = g_strdup(reply_get_error(reply)
                             ? value
                             : rows_get_cell(reply_get_last_result(reply)->rows, 0, 0));
    return reply != nullptr;
}
