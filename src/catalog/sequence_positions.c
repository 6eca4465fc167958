#include "catalog/sequence_positions.h"

#include "sql/sql_text.h"

static const char SEQUENCES_QUERY[] = {
#embed "readable_sequences.sql" suffix(, )
    0};

static const char GENERATED_COLUMNS_QUERY[] = {
#embed "generated_columns.sql" suffix(, )
    0};

typedef enum : uint8_t {
    COLUMN_TABLE,
    COLUMN_NAME,
    COLUMN_SEQUENCE,
    COLUMN_TYPE
} GeneratedColumnField;

/* Lower transaction ids are special values. */
constexpr int FIRST_NORMAL_TRANSACTION_ID = 3;

struct SequenceTracker {
    Rows *generated_columns; /* the result of GENERATED_COLUMNS_QUERY; nullptr until it is needed */
    GPtrArray *names;
    /* Each array has one SequencePosition for each element of `names`. */
    GArray *baseline_positions, *cached_positions;
};

GPtrArray *sequences_list_names(Connection *connection, const GPtrArray *candidates,
                                bool *caches_values, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (candidates && !candidates->len)
        return g_steal_pointer(&names);
    g_autoptr(Rows) rows = connection_query_rows(connection, SEQUENCES_QUERY, error);
    for (int row = 0; rows && row < rows->row_count; row++) {
        const char *name = rows_get_cell(rows, row, 0);
        if (candidates &&
            !g_ptr_array_find_with_equal_func((GPtrArray *)candidates, name, g_str_equal, nullptr))
            continue;
        g_ptr_array_add(names, g_strdup(name));
        *caches_values |= rows_get_boolean(rows, row, 1);
    }
    return rows ? g_steal_pointer(&names) : nullptr;
}

static bool can_advance_sequence(const Footprint *footprint, const char *name) {
    if (!footprint)
        return true;
    EACH_ITEM (const DataAccess, access, footprint->accesses)
        if (access->kind == ACCESS_NEXTVAL && access->object == hash_add_string(0, name))
            return true;
    return false;
}

bool sequence_tracker_find_changes(SequenceTracker *tracker, Connection *connection,
                                   BitSet sql_properties, const Footprint *footprint,
                                   GArray *previous_positions, GError **error) {
    g_autoptr(GString) query = g_string_new(nullptr);
    EACH (const char, name, tracker->names)
        if (can_advance_sequence(footprint, name))
            g_string_append_printf(query, "%sSELECT %u, last_value, is_called FROM %s",
                                   query->len ? " UNION ALL " : "", name_index, name);
    if (!query->len)
        return true;
    /* A step may have locked or dropped a sequence. The query then fails, and the positions stay
     * unknown. */
    if (sql_properties & (BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_TRUNCATE)))
        g_string_prepend(query, "SET LOCAL lock_timeout = 1;");
    g_autoptr(Reply) reply = connection_run_sql(connection, query->str, error);
    const Rows *rows = reply ? reply_get_last_result(reply)->rows : nullptr;
    for (int row = 0; rows && row < rows->row_count; row++) {
        const SequencePosition current = {(guint)rows_get_integer(rows, row, 0),
                                          rows_get_integer(rows, row, 1),
                                          rows_get_boolean(rows, row, 2)};
        SequencePosition *cached =
            &g_array_index(tracker->cached_positions, SequencePosition, current.sequence_index);
        if (cached->last_value != current.last_value || cached->is_called != current.is_called)
            g_array_append_val(previous_positions, *cached);
        *cached = current;
    }
    return reply != nullptr;
}

bool sequence_tracker_set_position(const SequenceTracker *tracker, Connection *connection,
                                   const SequencePosition *position, bool adds_offset,
                                   GError **error) {
    g_autoptr(GString) name = g_string_new(nullptr);
    sql_append_literal(name, tracker->names->pdata[position->sequence_index]);
    const char *is_called = position->is_called ? "true" : "false";
    g_autoptr(GString) sql = g_string_new(nullptr);
    g_string_printf(sql, "SET LOCAL lock_timeout = 1; SELECT setval(%s, %" PRId64 ", %s);",
                    name->str, position->last_value, is_called);
    if (adds_offset)
        g_string_append_printf(
            sql,
            "SELECT setval(seqrelid, %" PRId64
            " + %u * seqincrement, %s) FROM pg_sequence WHERE seqrelid = %s::regclass",
            position->last_value, SEQUENCE_OFFSET_PRIME * (position->sequence_index + 1), is_called,
            name->str);
    g_autoptr(Reply) reply = connection_run_sql(connection, sql->str, error);
    return reply != nullptr;
}

/* Sets the range of `column` to the values that the sequence `name` has generated since the
 * baseline. Returns false if there are none. */
static bool find_generated_range(const SequenceTracker *tracker, const char *name,
                                 GeneratedColumn *column) {
    guint index;
    if (!g_ptr_array_find_with_equal_func(tracker->names, name, g_str_equal, &index))
        return false;
    const SequencePosition *first =
                               &g_array_index(tracker->baseline_positions, SequencePosition, index),
                           *last =
                               &g_array_index(tracker->cached_positions, SequencePosition, index);
    if (first->last_value == last->last_value && first->is_called == last->is_called)
        return false;
    const bool is_ascending = first->last_value <= last->last_value;
    column->generator = hash_add_string(0, name);
    column->min_value = is_ascending ? first->last_value + first->is_called : last->last_value;
    column->max_value = is_ascending ? last->last_value : first->last_value - first->is_called;
    return true;
}

bool sequence_tracker_list_generated_columns(SequenceTracker *tracker, Connection *connection,
                                             GArray *columns, GError **error) {
    if (!tracker->generated_columns)
        tracker->generated_columns =
            connection_query_rows(connection, GENERATED_COLUMNS_QUERY, error);
    const Rows *rows = tracker->generated_columns;
    for (int row = 0; rows && row < rows->row_count; row++) {
        const char *sequence = rows_get_cell(rows, row, COLUMN_SEQUENCE);
        const bool is_uuid = rows_get_integer(rows, row, COLUMN_TYPE) == TYPE_UUID;
        GeneratedColumn column = {.table =
                                      hash_add_string(0, rows_get_cell(rows, row, COLUMN_TABLE)),
                                  .name = g_intern_string(rows_get_cell(rows, row, COLUMN_NAME)),
                                  .generator = is_uuid ? UUID_OBJECT : TRANSACTION_ID_OBJECT,
                                  .min_value = FIRST_NORMAL_TRANSACTION_ID,
                                  .max_value = is_uuid ? 0 : INT64_MAX};
        if (!sequence || find_generated_range(tracker, sequence, &column))
            g_array_append_val(columns, column);
    }
    return rows != nullptr;
}

SequenceTracker *sequence_tracker_new(Connection *connection, GPtrArray *names,
                                      BitSet sql_properties, GError **error) {
    g_autoptr(GArray) unused = g_array_new(FALSE, FALSE, sizeof(SequencePosition));
    SequenceTracker *tracker = g_new0(SequenceTracker, 1);
    tracker->names = g_ptr_array_ref(names);
    tracker->cached_positions =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(SequencePosition)), names->len);
    const bool succeeded =
        sequence_tracker_find_changes(tracker, connection, sql_properties, nullptr, unused, error);
    tracker->baseline_positions = g_array_copy(tracker->cached_positions);
    if (!succeeded)
        g_clear_pointer(&tracker, sequence_tracker_free);
    return tracker;
}

void sequence_tracker_free(SequenceTracker *tracker) {
    rows_unref(tracker->generated_columns);
    g_ptr_array_unref(tracker->names);
    g_array_unref(tracker->baseline_positions);
    g_array_unref(tracker->cached_positions);
    g_free(tracker);
}

void sequence_tracker_reset_cache(SequenceTracker *tracker) {
    g_array_append_vals(g_array_set_size(tracker->cached_positions, 0),
                        tracker->baseline_positions->data, tracker->baseline_positions->len);
}
