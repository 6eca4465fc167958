#include "serializability/row_differences.h"

#include "serializability/result_summary.h"

constexpr int MAX_LISTED_ROW_COUNT = 4;
constexpr int MAX_LISTED_COLUMN_COUNT = 6;

/* A reference to one row of `rows`. A negative `index` denotes a missing row. */
typedef struct {
    const Rows *rows;
    int index;
} RowReference;

static BitSet find_differing_columns(RowReference left, RowReference right) {
    BitSet columns = 0;
    for (int column = 0; column < MIN(left.rows->column_count, 64); column++)
        if (g_strcmp0(rows_get_cell(left.rows, left.index, column),
                      rows_get_cell(right.rows, right.index, column)) != 0)
            columns |= BIT(column);
    return columns;
}

static int find_row_by_key(RowReference row, const Rows *rows, BitSet key_columns) {
    for (int index = 0; index < rows->row_count; index++)
        if (!(find_differing_columns(row, (RowReference){rows, index}) & key_columns))
            return index;
    return -1;
}

static BitSet exclude_uuid_and_time_columns(const Rows *rows, BitSet columns) {
    BitSet deterministic_columns = 0;
    EACH_BIT (column, columns) {
        const uint32_t type = rows->columns[column].type_oid;
        deterministic_columns |=
            type != TYPE_UUID && type != TYPE_TIMESTAMP && type != TYPE_TIMESTAMPTZ ? BIT(column)
                                                                                    : 0;
    }
    return deterministic_columns;
}

/* Returns `columns` without the UUID and timestamp columns, which are uninformative in a report,
 * unless no other column would remain. */
static BitSet select_display_columns(const Rows *rows, BitSet columns) {
    return exclude_uuid_and_time_columns(rows, columns)
               ? exclude_uuid_and_time_columns(rows, columns)
               : columns;
}

/* Finds an unmatched row of `other_rows` that differs from `row` only in generated values,
 * including the key, and marks it in `is_matched`. Returns true if there is such a row. */
static bool mark_equivalent_row(RowReference row, const Rows *other_rows, BitSet key_columns,
                                bool *is_matched) {
    const BitSet deterministic_columns = exclude_uuid_and_time_columns(
        other_rows, bitset_create_range(0, MIN(other_rows->column_count, 63)));
    for (RowReference other = {other_rows, 0};
         !(key_columns & deterministic_columns) && other.index < other_rows->row_count;
         other.index++)
        if (!is_matched[other.index] && find_row_by_key(other, row.rows, key_columns) < 0 &&
            !(find_differing_columns(row, other) & deterministic_columns))
            return is_matched[other.index] = true;
    return false;
}

/* Appends the values of `columns`. Unless `separator` is nullptr, each value is preceded by its
 * column name and `separator`. */
static void append_column_values(GString *text, RowReference row, BitSet columns,
                                 const char *separator) {
    int value_count = 0;
    EACH_BIT (column, columns) {
        g_autofree char *value = summary_format_value(rows_get_cell(row.rows, row.index, column));
        if (value_count < MAX_LISTED_COLUMN_COUNT)
            g_string_append_printf(text, "%s%s%s%s", value_count ? ", " : "",
                                   separator ? row.rows->columns[column].name : "",
                                   separator ? separator : "", value);
        value_count++;
    }
    g_string_append(text, value_count > MAX_LISTED_COLUMN_COUNT ? ", ..." : "");
}

static void append_row_version(GString *text, RowReference row, BitSet columns,
                               bool includes_names) {
    if (row.index < 0 || !columns)
        g_string_append(text, row.index < 0 ? "no such row" : "the row exists");
    else
        append_column_values(text, row, columns, includes_names ? " " : nullptr);
}

static char *format_row_difference(const char *table, BitSet key_columns, RowReference observed,
                                   RowReference serial) {
    const bool is_in_both_runs = observed.index >= 0 && serial.index >= 0;
    const BitSet all_columns = bitset_create_range(0, MIN(observed.rows->column_count, 63));
    const BitSet columns = select_display_columns(
        observed.rows,
        is_in_both_runs ? find_differing_columns(observed, serial) : all_columns & ~key_columns);
    GString *text = g_string_new(table);
    g_string_append_c(text, ' ');
    append_column_values(text, observed.index >= 0 ? observed : serial, key_columns, " = ");
    g_string_append(text, ": ");
    append_row_version(text, observed, columns, true);
    g_string_append(text, ", but serially ");
    append_row_version(text, serial, columns,
                       !is_in_both_runs || bitset_count_members(columns) > 1);
    return g_string_free(text, FALSE);
}

GPtrArray *format_row_differences(const char *table, BitSet key_columns, const Rows *observed,
                                  const Rows *serial) {
    constexpr int MAX_MATCHED_ROW_COUNT = 1000;
    if (!key_columns || observed->column_count != serial->column_count ||
        (key_columns & ~bitset_create_range(0, MIN(observed->column_count, 63))) ||
        observed->row_count + serial->row_count > MAX_MATCHED_ROW_COUNT ||
        !(observed->row_count + serial->row_count))
        return nullptr;
    GPtrArray *descriptions = g_ptr_array_new_with_free_func(g_free);
    g_autofree bool *is_matched = g_new0(bool, (size_t)serial->row_count + 1);
    for (RowReference row = {observed, 0}; row.index < observed->row_count; row.index++) {
        const RowReference serial_row = {serial, find_row_by_key(row, serial, key_columns)};
        if (serial_row.index >= 0 || !mark_equivalent_row(row, serial, key_columns, is_matched))
            g_ptr_array_add(descriptions,
                            format_row_difference(table, key_columns, row, serial_row));
    }
    for (RowReference row = {serial, 0}; row.index < serial->row_count; row.index++)
        if (!is_matched[row.index] && find_row_by_key(row, observed, key_columns) < 0)
            g_ptr_array_add(descriptions, format_row_difference(table, key_columns,
                                                                (RowReference){observed, -1}, row));
    if (!descriptions->len)
        g_clear_pointer(&descriptions, g_ptr_array_unref);
    else if (descriptions->len > MAX_LISTED_ROW_COUNT + 1) {
        char *remainder_text = g_strdup_printf("(%u more rows of %s)",
                                               descriptions->len - MAX_LISTED_ROW_COUNT, table);
        g_ptr_array_set_size(descriptions, MAX_LISTED_ROW_COUNT);
        g_ptr_array_add(descriptions, remainder_text);
    }
    return descriptions;
}
