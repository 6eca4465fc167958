#include "base/rows.h"

Rows *rows_new(int column_count) {
    Rows *rows = g_atomic_rc_box_new0(Rows);
    rows->column_count = column_count;
    rows->columns = g_new0(ResultColumn, (size_t)column_count);
    rows->cells = g_ptr_array_new();
    rows->string_pool = g_string_chunk_new(256);
    return rows;
}

Rows *rows_new_with_columns(const Rows *prototype) {
    Rows *rows = rows_new(prototype->column_count);
    for (int column = 0; column < prototype->column_count; column++)
        rows_set_column(rows, column, prototype->columns[column].name,
                        prototype->columns[column].type_oid);
    return rows;
}

Rows *rows_ref(Rows *rows) {
    return g_atomic_rc_box_acquire(rows);
}

static void rows_clear(void *data) {
    Rows *rows = data;
    g_free(rows->columns);
    g_ptr_array_unref(rows->cells);
    g_string_chunk_free(rows->string_pool);
}

void rows_unref(Rows *rows) {
    if (rows)
        g_atomic_rc_box_release_full(rows, rows_clear);
}

void rows_set_column(Rows *rows, int column, const char *name, uint32_t type_oid) {
    rows->columns[column] =
        (ResultColumn){g_string_chunk_insert(rows->string_pool, name), type_oid};
}

void rows_add_cell(Rows *rows, const char *value) {
    g_ptr_array_add(rows->cells, value ? g_string_chunk_insert(rows->string_pool, value) : nullptr);
    rows->row_count = (int)rows->cells->len / rows->column_count;
}

void rows_add_row(Rows *rows, const Rows *source, int row) {
    for (int column = 0; column < source->column_count; column++)
        rows_add_cell(rows, rows_get_cell(source, row, column));
    rows->row_count += rows->column_count == 0;
}

bool rows_get_boolean(const Rows *rows, int row, int column) {
    return g_strcmp0(rows_get_cell(rows, row, column), "t") == 0;
}

int64_t rows_get_integer(const Rows *rows, int row, int column) {
    const char *cell = rows_get_cell(rows, row, column);
    return cell ? g_ascii_strtoll(cell, nullptr, 10) : 0;
}

uint64_t rows_hash_row(const Rows *rows, int row) {
    uint64_t hash = 1;
    for (int column = 0; column < rows->column_count; column++)
        hash = hash_add_string(hash, rows_get_cell(rows, row, column));
    return hash;
}

uint64_t rows_hash(const Rows *rows) {
    uint64_t sum = 0;
    for (int row = 0; rows && row < rows->row_count; row++)
        sum += rows_hash_row(rows, row);
    return sum;
}

Rows *rows_compute_difference(const Rows *left, const Rows *right) {
    g_autofree uint64_t *hashes = g_new(uint64_t, (size_t)right->row_count);
    g_autoptr(GHashTable) unmatched_counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (int row = 0; row < right->row_count; row++) {
        hashes[row] = rows_hash_row(right, row);
        const int count = GPOINTER_TO_INT(g_hash_table_lookup(unmatched_counts, &hashes[row]));
        g_hash_table_insert(unmatched_counts, &hashes[row], GINT_TO_POINTER(count + 1));
    }
    Rows *difference = rows_new_with_columns(left);
    for (int row = 0; row < left->row_count; row++) {
        uint64_t hash = rows_hash_row(left, row);
        const int unmatched_count = GPOINTER_TO_INT(g_hash_table_lookup(unmatched_counts, &hash));
        if (unmatched_count)
            g_hash_table_insert(unmatched_counts, &hash, GINT_TO_POINTER(unmatched_count - 1));
        else
            rows_add_row(difference, left, row);
    }
    return difference;
}

Rows *rows_compute_union(const Rows *first, const Rows *second) {
    Rows *combined = rows_new_with_columns(second);
    for (int row = 0; row < first->row_count; row++)
        rows_add_row(combined, first, row);
    for (int row = 0; row < second->row_count; row++)
        rows_add_row(combined, second, row);
    return combined;
}

static int compare_rows_by_values(const void *left, const void *right, void *context) {
    const Rows *rows = context;
    for (int column = 0; column < rows->column_count; column++) {
        const char *a = rows_get_cell(rows, *(const int *)left, column),
                   *b = rows_get_cell(rows, *(const int *)right, column);
        const int order = a && b ? strverscmp(a, b) : !a - !b;
        if (order)
            return order;
    }
    return 0;
}

Rows *rows_copy_sorted(const Rows *rows) {
    g_autofree int *order = g_new(int, (size_t)rows->row_count + 1);
    for (int row = 0; row < rows->row_count; row++)
        order[row] = row;
    qsort_r(order, (size_t)rows->row_count, sizeof *order, compare_rows_by_values, (Rows *)rows);
    Rows *sorted = rows_new_with_columns(rows);
    for (int row = 0; row < rows->row_count; row++)
        rows_add_row(sorted, rows, order[row]);
    return sorted;
}
