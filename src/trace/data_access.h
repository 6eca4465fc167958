/* Describes what SQL reads, writes and locks, both as predicted from its text and the catalog and
 * as observed in a schedule. A Footprint is reference-counted atomically and is immutable once
 * built, so threads can share it. */
#pragma once

#include "sql/sql_properties.h"

typedef enum : uint8_t {
    ACCESS_READ,              /* a read through a snapshot */
    ACCESS_WRITE,             /* a write, which also locks the row */
    ACCESS_FOREIGN_KEY_WRITE, /* a write, indexed by a foreign key; takes no further lock */
    ACCESS_LOCK,              /* a lock on an unmodified row, or an advisory lock */
    ACCESS_KEY_CHANGE,        /* a key is added, removed or locked, which blocks ACCESS_KEY_CHECK */
    ACCESS_KEY_CHECK,         /* a foreign key's check that the referenced key exists */
    ACCESS_SCAN,    /* a possible lock attempt on a row that is skipped after a concurrent update */
    ACCESS_NEXTVAL, /* the allocation of a sequence value */
} AccessKind;

constexpr int PRIMARY_INDEX = 0;
constexpr int ANY_KEY = 0;
constexpr int ADVISORY_LOCK_OBJECT = 1; /* the DataAccess.object of every advisory lock */
/* Sources of generated values other than sequences, in place of a DataAccess.object. */
constexpr int CLOCK_OBJECT = 2;
constexpr int TRANSACTION_ID_OBJECT = 3;
constexpr int UUID_OBJECT = 4;

typedef struct {
    AccessKind kind;
    uint64_t object; /* a digest of the relation's name, or of its partition root's name */
    uint64_t index;  /* a digest of a unique index's column names, or PRIMARY_INDEX */
    uint64_t key;    /* a digest of the values of the index's columns, or ANY_KEY */
    bool is_insert;
} DataAccess;

/* Appends `access` to `accesses`, an array of DataAccess, unless one of the most recent elements is
 * equal to it. */
void access_list_append_unique(GArray *accesses, DataAccess access);

/* The accesses and properties that some SQL can have. */
typedef struct {
    GArray *accesses;
    BitSet properties;
    bool is_snapshot_free;      /* the SQL takes no snapshot and no lock */
    bool is_opaque;             /* the SQL may have effects that `accesses` does not list */
    bool reports_row_locks;     /* the SQL pauses before its first row lock and after each one */
    bool has_nested_statements; /* other statements can start and end while the SQL runs */
    bool has_deferred_checks;   /* the SQL defers triggers or unique checks until commit */
    bool has_deferred_foreign_keys; /* the SQL defers foreign key checks until commit */
    bool reads_one_row;             /* the SQL reads one table by a unique key */
} Footprint;

Footprint *footprint_new(void);
Footprint *footprint_copy(const Footprint *footprint);
const Footprint *footprint_ref(const Footprint *footprint);
void footprint_unref(const Footprint *footprint);

static inline bool footprint_has_property(const Footprint *footprint, SqlProperty property) {
    return footprint && bitset_contains(footprint->properties, (int)property);
}

bool footprint_has_access(const Footprint *footprint, AccessKind kind);
bool footprint_has_object_access(const Footprint *footprint, AccessKind kind, uint64_t object);

/* Returns true if `footprint` is not opaque and all its accesses are reads. */
bool footprint_is_read_only(const Footprint *footprint);
