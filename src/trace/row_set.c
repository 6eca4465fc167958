#include "trace/row_set.h"

struct RowSet {
    GHashTable *rows;         /* row digest to the row's table */
    GHashTable *tables;       /* the tables with at least one access */
    GHashTable *whole_tables; /* the tables with an access to unknown rows */
};

static void *compute_row_digest(const DataAccess *access) {
    return GSIZE_TO_POINTER(
        hash_add_integer(hash_add_integer(access->object, access->index), access->key));
}

RowSet *row_set_new(void) {
    RowSet *set = g_new(RowSet, 1);
    *set = (RowSet){g_hash_table_new(nullptr, nullptr), g_hash_table_new(nullptr, nullptr),
                    g_hash_table_new(nullptr, nullptr)};
    return set;
}

void row_set_free(RowSet *set) {
    g_hash_table_unref(set->rows);
    g_hash_table_unref(set->tables);
    g_hash_table_unref(set->whole_tables);
    g_free(set);
}

void row_set_add_segment(RowSet *set, const Trace *trace, const ExecutionSegment *segment,
                         BitSet kinds) {
    for (guint i = 0; i < segment->access_count; i++) {
        const DataAccess *access =
            &g_array_index(trace->accesses, DataAccess, segment->first_access_index + i);
        void *table = GSIZE_TO_POINTER(access->object);
        if (!bitset_contains(kinds, (int)access->kind))
            continue;
        g_hash_table_add(set->tables, table);
        if (access->key == ANY_KEY)
            g_hash_table_add(set->whole_tables, table);
        else
            g_hash_table_insert(set->rows, compute_row_digest(access), table);
    }
}

void row_set_add_execution(RowSet *set, const Trace *trace, const StepExecution *execution,
                           BitSet kinds) {
    EACH_ITEM (const ExecutionSegment, segment, trace->segments)
        if (segment->execution == execution)
            row_set_add_segment(set, trace, segment, kinds);
}

static void add_common_rows(RowSet *intersection, const RowSet *left, const RowSet *right) {
    GHashTableIter iterator;
    void *row, *table;
    for (g_hash_table_iter_init(&iterator, left->rows);
         g_hash_table_iter_next(&iterator, &row, &table);)
        if (g_hash_table_contains(right->rows, row)) {
            g_hash_table_insert(intersection->rows, row, table);
            g_hash_table_add(intersection->tables, table);
        }
    for (g_hash_table_iter_init(&iterator, left->whole_tables);
         g_hash_table_iter_next(&iterator, &table, nullptr);)
        if (g_hash_table_contains(right->tables, table)) {
            g_hash_table_add(intersection->whole_tables, table);
            g_hash_table_add(intersection->tables, table);
        }
}

RowSet *row_set_compute_intersection(const RowSet *left, const RowSet *right) {
    RowSet *intersection = row_set_new();
    add_common_rows(intersection, left, right);
    add_common_rows(intersection, right, left);
    return intersection;
}

static OverlapKind get_access_overlap(const RowSet *set, const DataAccess *access) {
    if (access->key != ANY_KEY && g_hash_table_contains(set->rows, compute_row_digest(access)))
        return OVERLAP_ROW;
    GHashTable *tables = access->key == ANY_KEY ? set->tables : set->whole_tables;
    return g_hash_table_contains(tables, GSIZE_TO_POINTER(access->object)) ? OVERLAP_TABLE
                                                                           : OVERLAP_NONE;
}

OverlapKind row_set_get_overlap(const RowSet *set, const Trace *trace,
                                const StepExecution *execution, BitSet kinds) {
    OverlapKind max_overlap = OVERLAP_NONE;
    EACH_ITEM (const ExecutionSegment, segment, trace->segments)
        for (guint i = 0; segment->execution == execution && i < segment->access_count; i++) {
            const DataAccess *access =
                &g_array_index(trace->accesses, DataAccess, segment->first_access_index + i);
            const OverlapKind overlap = bitset_contains(kinds, (int)access->kind)
                                            ? get_access_overlap(set, access)
                                            : OVERLAP_NONE;
            max_overlap = MAX(max_overlap, overlap);
        }
    return max_overlap;
}
