/* Tables of values in text format, as queries return them.
 *
 * Rows is reference-counted, and may be shared between threads once it is filled. Every function
 * that returns `Rows *` returns a reference that the caller releases with rows_unref(). */
#pragma once

#include "base/base.h"

/* The OIDs of built-in types, from pg_type. */
constexpr int TYPE_BOOL = 16;
constexpr int TYPE_NAME = 19;
constexpr int TYPE_INT8 = 20;
constexpr int TYPE_INT2 = 21;
constexpr int TYPE_INT4 = 23;
constexpr int TYPE_TEXT = 25;
constexpr int TYPE_OID = 26;
constexpr int TYPE_XID = 28;
constexpr int TYPE_JSON = 114;
constexpr int TYPE_BPCHAR = 1042;
constexpr int TYPE_VARCHAR = 1043;
constexpr int TYPE_TIMESTAMP = 1114;
constexpr int TYPE_TIMESTAMPTZ = 1184;
constexpr int TYPE_VOID = 2278;
constexpr int TYPE_UUID = 2950;
constexpr int TYPE_JSONB = 3802;
constexpr int TYPE_XID8 = 5069;

/* A run that detects generated values advances each sequence by a multiple of this prime. */
constexpr int SEQUENCE_OFFSET_PRIME = 1009;

typedef struct {
    const char *name;
    uint32_t type_oid;
} ResultColumn;

/* A table of text values, in which nullptr represents SQL NULL. */
typedef struct {
    int column_count;
    int row_count;
    ResultColumn *columns;
    GPtrArray *cells;
    GStringChunk *string_pool;
} Rows;

Rows *rows_new(int column_count);
/* Returns an empty table with the columns of `prototype`. */
Rows *rows_new_with_columns(const Rows *prototype);
Rows *rows_ref(Rows *rows);
void rows_unref(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_unref)

void rows_set_column(Rows *rows, int column, const char *name, uint32_t type_oid);
/* Appends a copy of `value`, which may be nullptr. Increments `row_count` when a row is complete.
 */
void rows_add_cell(Rows *rows, const char *value);
/* Appends a copy of the row of `source` with the index `row`. */
void rows_add_row(Rows *rows, const Rows *source, int row);

static inline const char *rows_get_cell(const Rows *rows, int row, int column) {
    return rows->cells->pdata[(size_t)row * (size_t)rows->column_count + (size_t)column];
}
/* Both functions convert a cell's text. SQL NULL converts to false or 0. */
bool rows_get_boolean(const Rows *rows, int row, int column);
int64_t rows_get_integer(const Rows *rows, int row, int column);

uint64_t rows_hash_row(const Rows *rows, int row);
/* Returns a hash that does not depend on the order of the rows. `rows` may be nullptr. */
uint64_t rows_hash(const Rows *rows);
/* Returns the multiset difference of `left` and `right`, like EXCEPT ALL. */
Rows *rows_compute_difference(const Rows *left, const Rows *right);
/* Returns the rows of `first` followed by those of `second`, with the columns of `second`. */
Rows *rows_compute_union(const Rows *first, const Rows *second);

/* Returns a copy of `rows` sorted by all columns, with digit sequences in numeric order. */
Rows *rows_copy_sorted(const Rows *rows);
