#include "repair/failure_summary.h"

#include "analysis/lookups.h"
#include "sql/sql_text.h"

constexpr int MAX_COMPARED_ROW_COUNT = 100;
constexpr int MAX_DUPLICATE_KEY_COUNT = 3;

void repair_append_identifier(GString *sql, const char *name) {
    if (!name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_")])
        g_string_append(sql, name);
    else
        sql_append_identifier(sql, name);
}

static void add_unique_name(GPtrArray *names, const char *name) {
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr))
        g_ptr_array_add(names, g_strdup(name));
}

static void add_written_tables(FailureSummary *summary, const StepExecution *execution) {
    SqlReferences references;
    sql_references_init(&references);
    sql_references_add_code(&references, execution->sql ? execution->sql : "", CODE_STATEMENTS);
    GHashTableIter iterator;
    void *name;
    for (g_hash_table_iter_init(&iterator, references.write_targets);
         g_hash_table_iter_next(&iterator, &name, nullptr);)
        add_unique_name(summary->written_tables, name);
    sql_references_clear(&references);
}

/* Adds to `columns` the columns that the first lookup of `table` in `trace` compares for equality.
 * Returns false if that lookup has further conditions, which a unique index could not express. */
static bool find_lookup_columns(const Trace *trace, const char *table, GPtrArray *columns) {
    EACH (const StepExecution, execution, trace->executions) {
        g_autoptr(GArray) lookups = sql_find_lookups(execution->sql ? execution->sql : "");
        EACH_ITEM (const TableLookup, lookup, lookups) {
            g_autoptr(GString) name = g_string_new(nullptr);
            repair_append_identifier(name, lookup->table);
            if (!name->len || !g_str_has_suffix(table, name->str) || !lookup->equalities->len)
                continue;
            EACH_ITEM (const EqualityPredicate, equality, lookup->equalities)
                add_unique_name(columns, equality->column);
            return lookup->conjunct_count == (int)lookup->equalities->len;
        }
    }
    return true;
}

/* Records as a duplicate key the columns in which the added rows `first` and `second` are equal. If
 * `lookup_columns` is not empty, the key must consist of exactly those columns. */
static void add_equal_columns_as_key(FailureSummary *summary, const TableChange *replacement,
                                     GPtrArray *lookup_columns, int first, int second) {
    const Rows *rows = replacement->added_rows;
    g_autoptr(GString) key = g_string_new(replacement->name);
    guint equal_column_count = 0;
    for (int column = 0; column < rows->column_count; column++) {
        const char *name = rows->columns[column].name, *value = rows_get_cell(rows, first, column);
        if (!value || g_strcmp0(value, rows_get_cell(rows, second, column)) != 0 ||
            (lookup_columns->len &&
             !g_ptr_array_find_with_equal_func(lookup_columns, name, g_str_equal, nullptr)))
            continue;
        g_string_append(key, equal_column_count++ ? ", " : " (");
        repair_append_identifier(key, name);
    }
    if (equal_column_count && equal_column_count >= lookup_columns->len)
        add_unique_name(summary->duplicate_keys, g_string_append_c(key, ')')->str);
}

static void add_duplicate_keys(FailureSummary *summary, const Trace *trace,
                               const TableChange *replacement) {
    g_autoptr(GPtrArray) lookup_columns = g_ptr_array_new_with_free_func(g_free);
    if (replacement->added_rows->row_count < replacement->removed_rows->row_count + 2 ||
        !find_lookup_columns(trace, replacement->name, lookup_columns))
        return;
    for (int row = 1; row < MIN(replacement->added_rows->row_count, MAX_COMPARED_ROW_COUNT); row++)
        for (int earlier_row = 0;
             earlier_row < row && summary->duplicate_keys->len < MAX_DUPLICATE_KEY_COUNT;
             earlier_row++)
            add_equal_columns_as_key(summary, replacement, lookup_columns, earlier_row, row);
}

static void analyze_counterexample(FailureSummary *summary, const CheckedTrace *counterexample) {
    const Trace *trace = counterexample->trace;
    bool has_error = false, has_violated_invariant = false;
    EACH (const StepExecution, execution, trace->executions) {
        const char *sqlstate =
            execution_get_sqlstate(execution) ? execution_get_sqlstate(execution) : "";
        summary->has_deadlock |= g_str_equal(sqlstate, "40P01");
        summary->has_unique_violation |= g_str_equal(sqlstate, "23505");
        has_error |= word_list_contains(sqlstate, "40P01 23505");
        add_written_tables(summary, execution);
    }
    for (guint i = 0; i < trace->invariants->len; i++)
        has_violated_invariant |= trace_get_invariant(trace, i)->is_violated;
    summary->has_incorrect_outcome |=
        counterexample->anomaly || has_violated_invariant || !has_error;
    summary->needs_transaction |= counterexample->multi_transaction_sessions != 0;
    EACH (const TableChange, replacement, trace->table_changes)
        add_duplicate_keys(summary, trace, replacement);
}

void failure_summary_init(FailureSummary *summary, const SpecFindings *findings) {
    *summary = (FailureSummary){.written_tables = g_ptr_array_new_with_free_func(g_free),
                                .duplicate_keys = g_ptr_array_new_with_free_func(g_free)};
    EACH (const LevelFindings, level, findings->levels) {
        summary->levels |= BIT(level->level);
        EACH (const Violation, violation, level->violations) {
            summary->highest_failing_level = MAX(summary->highest_failing_level, level->level);
            if (violation->counterexample)
                analyze_counterexample(summary, violation->counterexample);
        }
    }
}

void failure_summary_clear(FailureSummary *summary) {
    g_ptr_array_unref(summary->written_tables);
    g_ptr_array_unref(summary->duplicate_keys);
}
