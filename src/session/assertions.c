#include "session/assertions.h"

#include "pg/user_sql.h"
#include "sql/sql_text.h"

InvariantResult invariant_create_result(const Invariant *invariant) {
    return (InvariantResult){.name = invariant->name, .returns_rows = invariant->expects_no_rows};
}

[[nodiscard]] static bool evaluate_invariant_rows(const Invariant *invariant, Rows *rows,
                                                  InvariantResult *result, GError **error) {
    if (!rows)
        return source_position_set_error(error, invariant->position,
                                         "invariant \"%s\" is not a query", invariant->name);
    if (!invariant->expects_no_rows &&
        (rows->row_count != 1 || rows->column_count != 1 || rows->columns[0].type_oid != TYPE_BOOL))
        return source_position_set_error(
            error, invariant->position,
            "invariant \"%s\" must return one boolean, but returns %d row%s of %d column%s%s; "
            "use bool_and(...), or `empty` for a query that lists offending rows",
            invariant->name, rows->row_count, get_plural_suffix(rows->row_count),
            rows->column_count, get_plural_suffix(rows->column_count),
            rows->row_count == 1 && rows->column_count == 1 ? " of another type" : "");
    result->is_violated =
        invariant->expects_no_rows ? rows->row_count > 0 : !rows_get_boolean(rows, 0, 0);
    result->violating_rows = result->is_violated ? rows_ref(rows) : nullptr;
    return true;
}

[[nodiscard]] static Reply *run_query_nowait(Connection *connection, const SqlBlock *sql,
                                             const char *text, const char *description,
                                             int *skipped_check_count, GError **error) {
    g_autofree char *nowait_sql = g_strconcat("SET LOCAL lock_timeout = 1;", text, nullptr);
    g_autoptr(Reply) reply = connection_run_sql(connection, nowait_sql, error);
    const StatementResult *failure = reply_get_error(reply);
    if (failure && g_str_equal(failure->sqlstate, "55P03"))
        ++*skipped_check_count;
    else if (failure && !user_sql_set_error(error, sql, false, description, failure))
        return nullptr;
    return g_steal_pointer(&reply);
}

bool assertions_check_invariant(VariableBindings *bindings, const Invariant *invariant,
                                InvariantResult *result, int *skipped_check_count, GError **error) {
    if (result->is_violated)
        return true;
    g_autofree char *text = bindings_render_check_sql(bindings, invariant->sql, nullptr, error);
    g_autofree char *description = g_strdup_printf("invariant \"%s\"", invariant->name);
    if (!text)
        return false;
    g_autoptr(Reply) reply =
        skipped_check_count
            ? run_query_nowait(bindings->connection, invariant->sql, text, description,
                               skipped_check_count, error)
            : user_sql_run_block(bindings->connection, invariant->sql, text, description, error);
    const bool is_checked =
        reply &&
        (reply_get_error(reply) ||
         evaluate_invariant_rows(invariant, reply_get_last_result(reply)->rows, result, error));
    result->sql = result->is_violated ? g_steal_pointer(&text) : nullptr;
    return is_checked;
}

[[nodiscard]] static bool append_cast(VariableBindings *bindings, GString *sql, const char *value,
                                      uint32_t type, GError **error) {
    const char *name = bindings_get_type_name(bindings, type, error);
    /* Compare json as jsonb, because json has no equality operator and its formatting is
     * insignificant. Compare integers as numeric, because a cast to integer would make 1.5 equal
     * 2. */
    g_string_append_printf(sql, "%s::text::%s", value,
                           !name || !*name                                       ? "text"
                           : g_str_equal(name, "json")                           ? "jsonb"
                           : word_list_contains(name, "smallint integer bigint") ? "numeric"
                                                                                 : name);
    return name != nullptr;
}

/* Appends a subquery that yields `rows`, cast to the column types of `type_source`. */
[[nodiscard]] static bool append_typed_rows(VariableBindings *bindings, GString *sql,
                                            const Rows *rows, const Rows *type_source,
                                            GError **error) {
    g_string_append(sql, "(SELECT ");
    for (int column = 0; column < type_source->column_count; column++) {
        g_autofree char *name = g_strdup_printf("%scolumn%d", column ? "," : "", column + 1);
        if (!append_cast(bindings, sql, name, type_source->columns[column].type_oid, error))
            return false;
    }
    sql_append_values(g_string_append(sql, " FROM ("), rows);
    g_string_append(sql, ") v)");
    return true;
}

[[nodiscard]] static bool compare_row_values(VariableBindings *bindings,
                                             const Expectation *expectation, const Rows *actual,
                                             const Rows *expected, bool *is_equal, GError **error) {
    if (expected->row_count && expected->column_count != actual->column_count)
        return source_position_set_error(
            error, expectation->sql->position, "this has %d column%s, but the step returns %d",
            expected->column_count, get_plural_suffix(expected->column_count),
            actual->column_count);
    *is_equal = expected->row_count == actual->row_count;
    if (!*is_equal || rows_hash(actual) == rows_hash(expected))
        return true;
    /* Different texts can denote equal values, such as 1.0 and 1.00, so the server compares
     * them. */
    g_autoptr(GString) sql = g_string_new("SELECT NOT EXISTS (");
    if (!append_typed_rows(bindings, sql, expected, actual, error))
        return false;
    g_string_append(sql, " EXCEPT ALL ");
    if (!append_typed_rows(bindings, sql, actual, actual, error))
        return false;
    g_string_append_c(sql, ')');
    g_autoptr(Reply) reply = connection_run_sql(bindings->connection, sql->str, error);
    const StatementResult *failure = reply_get_error(reply);
    /* SQLSTATE 42883 means that a column type has no equality operator. */
    if (failure && !g_str_equal(failure->sqlstate, "42883"))
        return user_sql_set_error(error, expectation->sql, false,
                                  "reading these rows as the step's column types", failure);
    *is_equal = reply && !failure && rows_get_boolean(reply_get_last_result(reply)->rows, 0, 0);
    return reply != nullptr;
}

[[nodiscard]] static bool check_returned_rows(VariableBindings *bindings, const Trace *trace,
                                              const Expectation *expectation,
                                              BitSet *matching_sessions, GError **error) {
    g_autofree char *text = bindings_render_check_sql(bindings, expectation->sql, nullptr, error);
    g_autoptr(Reply) reply =
        text ? user_sql_run_block(bindings->connection, expectation->sql, text, "`returns`", error)
             : nullptr;
    if (!reply)
        return false;
    const Rows *expected = reply_get_last_result(reply)->rows;
    if (!expected)
        return source_position_set_error(error, expectation->sql->position,
                                         "`returns` takes a query, such as VALUES (1)");
    EACH_BIT (session, expectation->sessions) {
        const StepExecution *execution =
            trace_find_last_execution(trace, session, expectation->step_index);
        if (!execution || !execution->reply || execution->fault_sqlstate ||
            execution->statement_number || reply_get_error(execution->reply))
            continue;
        const Rows *actual = reply_get_last_result(execution->reply)->rows;
        if (!actual && g_str_equal(reply_get_last_result(execution->reply)->tag, "ROLLBACK"))
            continue;
        if (!actual)
            return source_position_set_error(
                error, expectation->position,
                "step \"%s\" does not end with a query, so it returns no rows; "
                "`affects` counts changed ones",
                execution->name);
        bool is_equal = false;
        if (!compare_row_values(bindings, expectation, actual, expected, &is_equal, error))
            return false;
        *matching_sessions |= is_equal ? BIT(session) : 0;
    }
    return true;
}

bool assertions_check_expectations(VariableBindings *bindings, const Spec *spec, Trace *trace,
                                   const Permutation *permutation, GError **error) {
    EACH (const Expectation, expectation, spec->expectations) {
        ExpectationResult *result = trace_get_expectation(trace, expectation_index);
        result->is_condition_true =
            expectation_is_applicable(expectation, trace->level, permutation);
        if (result->is_condition_true && expectation->condition &&
            !bindings_evaluate_condition(bindings, expectation->condition, nullptr,
                                         &result->is_condition_true, error))
            return false;
        if (!result->is_condition_true)
            continue;
        if (expectation->claim == CLAIM_SQL &&
            !bindings_evaluate_condition(bindings, expectation->sql, nullptr,
                                         &result->is_assertion_true, error))
            return false;
        if (expectation->claim == CLAIM_RETURNS &&
            !check_returned_rows(bindings, trace, expectation, &result->matching_sessions, error))
            return false;
    }
    return true;
}

bool assertions_run_teardown(VariableBindings *bindings, const Fixture *fixture, GError **error) {
    const SqlBlock *teardown = fixture_get_spec(fixture)->teardown;
    if (!fixture_get_spec_properties(fixture)->runs_teardown)
        return true;
    g_autofree char *text = bindings_render_check_sql(bindings, teardown, nullptr, error);
    g_autoptr(Reply) reply = text ? user_sql_run_block(fixture_get_main_connection(fixture),
                                                       teardown, text, "teardown", error)
                                  : nullptr;
    return reply != nullptr;
}
