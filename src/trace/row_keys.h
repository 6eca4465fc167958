/* Describes the keys of a table, and converts the column values that a written row reports into
 * accesses by those keys. A TableKeys owns its strings and arrays. No function here fails. */
#pragma once

#include "trace/access_log.h"

/* A unique key or a foreign key. */
typedef struct {
    uint64_t object, index;
    bool is_strictly_unique; /* the index is unique, is not partial and has no expressions */
    GArray *columns;         /* guint indexes into TableKeys.reported_columns */
    GArray *hashed_columns;  /* the text-comparable `columns`, whose digest is DataAccess.key */
} KeyColumns;

typedef struct {
    char *name;
    uint64_t object;
    GPtrArray *reported_columns; /* the names of the key columns that the triggers report */
    GArray *column_types;        /* the uint32_t type OID of each reported column */
    GPtrArray *generated_columns;
    /* The events, such as "UPDATE OR DELETE", for which the table's own triggers lock a row before
     * the write. */
    char *locking_trigger_events;
    bool is_partitioned;
    bool has_primary_key;
    bool has_no_inheritance;    /* the table has no parent and no child table or partition */
    GArray *unique_keys;        /* KeyColumns; the one with PRIMARY_INDEX, if any, is first */
    GArray *foreign_keys;       /* KeyColumns, whose `object` is the referenced table */
    GArray *referencing_tables; /* the uint64_t `object` of each table that references this one */
} TableKeys;

TableKeys *table_keys_new(const char *name, const char *partition_root);
void table_keys_free(TableKeys *table);

/* Appends a key without columns to `keys` and returns it. The pointer is valid until the next
 * append. */
KeyColumns *table_keys_add_key(GArray *keys, uint64_t object, uint64_t index);
void table_keys_add_column(TableKeys *table, KeyColumns *key, const char *name, uint32_t type_oid,
                           bool is_hashed);

bool table_keys_has_primary_index(const TableKeys *table);

/* Returns an access to the rows that have `values` in `key`, which is a key of `table`. `values`
 * has one element per reported column. */
DataAccess table_keys_build_access(const TableKeys *table, const KeyColumns *key, AccessKind kind,
                                   const char *const *values);

/* The two versions of a row. Each has one value per reported column, or is nullptr if that version
 * does not exist. */
typedef struct {
    const char *const *old_values;
    const char *const *new_values;
} RowChange;

/* Records the accesses and the pending foreign key checks of a completed write of `row`. */
void access_log_record_row_write(AccessLog *log, const TableKeys *table, RowChange row);

/* Records that `row` is about to be inserted, or has been locked for modification. If `row` has
 * neither version, the accesses cover the whole table. */
void access_log_record_write_intent(AccessLog *log, const TableKeys *table, RowChange row);

/* Returns a label such as "row id = 1 of stock". The caller frees the string. */
char *row_change_format_label(const TableKeys *table, RowChange row);
