#include "serializability/result_difference.h"

#include "serializability/result_summary.h"
#include "serializability/row_differences.h"

/* Returns the rows that `run` has and the other run may lack: the rows that `run` added, and the
 * rows that only the other run removed. */
static Rows *collect_run_specific_rows(const ComparedResultSet *result_set, ComparedRunKind run) {
    const TableChange *own_change = result_set->changes[run];
    const TableChange *other_change =
        result_set
            ->changes[run == COMPARED_RUN_OBSERVED ? COMPARED_RUN_SERIAL : COMPARED_RUN_OBSERVED];
    if (!own_change || !other_change)
        return rows_ref(own_change ? own_change->added_rows : other_change->removed_rows);
    g_autoptr(Rows) retained_rows =
        rows_compute_difference(other_change->removed_rows, own_change->removed_rows);
    return rows_compute_union(retained_rows, own_change->added_rows);
}

static ResultDifference build_table_difference(const ComparedResultSet *result_set) {
    g_autoptr(Rows) observed = collect_run_specific_rows(result_set, COMPARED_RUN_OBSERVED);
    g_autoptr(Rows) serial = collect_run_specific_rows(result_set, COMPARED_RUN_SERIAL);
    g_autoptr(Rows) only_observed = rows_compute_difference(observed, serial);
    g_autoptr(Rows) only_serial = rows_compute_difference(serial, observed);
    const BitSet key_columns =
        result_set
            ->changes[result_set->changes[COMPARED_RUN_OBSERVED] ? COMPARED_RUN_OBSERVED
                                                                 : COMPARED_RUN_SERIAL]
            ->primary_key_columns;
    return (ResultDifference){
        .subject = g_strconcat("table ", result_set->name, nullptr),
        .row_descriptions =
            format_row_differences(result_set->name, key_columns, only_observed, only_serial),
        .observed_text =
            only_observed->row_count ? summary_format_rows(only_observed) : g_strdup("no such row"),
        .serial_text =
            only_serial->row_count ? summary_format_rows(only_serial) : g_strdup("no such row")};
}

static char *find_first_differing_column(const Rows *observed, const Rows *serial) {
    const bool has_same_dimensions = observed && serial &&
                                     observed->column_count == serial->column_count &&
                                     observed->row_count == serial->row_count;
    for (int column = 0; has_same_dimensions && column < observed->column_count; column++) {
        uint64_t hash_difference = 0;
        for (int row = 0; row < observed->row_count; row++)
            hash_difference += hash_add_string(0, rows_get_cell(observed, row, column)) -
                               hash_add_string(0, rows_get_cell(serial, row, column));
        if (hash_difference)
            return g_strdup(observed->columns[column].name);
    }
    return nullptr;
}

static ResultDifference build_step_difference(const ComparedResultSet *result_set) {
    const StepExecution *serial = result_set->executions[COMPARED_RUN_SERIAL];
    return (ResultDifference){
        .subject = g_strdup(result_set->name),
        .is_response = result_set->executions[COMPARED_RUN_OBSERVED]->response != nullptr,
        .column_name = find_first_differing_column(result_set->rows[COMPARED_RUN_OBSERVED],
                                                   result_set->rows[COMPARED_RUN_SERIAL]),
        .observed_text = summary_format_execution(result_set->executions[COMPARED_RUN_OBSERVED]),
        .serial_text = serial ? summary_format_execution(serial) : g_strdup("not reached")};
}

static ResultDifference build_answer_difference(const ComparedResultSet *result_set) {
    return (ResultDifference){
        .subject = g_strconcat("the answer of ", result_set->name, nullptr),
        .observed_text = summary_format_rows(result_set->rows[COMPARED_RUN_OBSERVED]),
        .serial_text = summary_format_rows(result_set->rows[COMPARED_RUN_SERIAL])};
}

ResultDifference *result_difference_new(const ComparedResultSet *result_set) {
    const ResultDifference difference =
        result_set->kind == RESULT_SET_TABLE       ? build_table_difference(result_set)
        : result_set->kind == RESULT_SET_STATEMENT ? build_step_difference(result_set)
                                                   : build_answer_difference(result_set);
    return g_memdup2(&difference, sizeof difference);
}

char *result_difference_format_column(const ComparedResultSet *result_set, int column) {
    const char *name = result_set->rows[COMPARED_RUN_SERIAL]->columns[column].name;
    if (result_set->kind == RESULT_SET_ANSWER)
        return g_strconcat("the answer of ", result_set->name, nullptr);
    return result_set->kind == RESULT_SET_TABLE
               ? g_strdup_printf("%s.%s", result_set->name, name)
               : g_strdup_printf("%s in step %s", name, result_set->name);
}
