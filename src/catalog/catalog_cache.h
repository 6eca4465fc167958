/* Maps names to the relations and functions that have them, in any schema. Each name is read from
 * the system catalogs once, when it is first requested. The cache owns its objects, which stay
 * valid until catalog_cache_free(). Errors are those of the connection. One thread at a time may
 * use a cache. */
#pragma once

#include "pg/connection.h"
#include "sql/sql_references.h"

/* The value of a relation's kind is its pg_class.relkind. */
typedef enum : uint8_t {
    CATALOG_OBJECT_TABLE = 'r',
    CATALOG_OBJECT_PARTITIONED_TABLE = 'p',
    CATALOG_OBJECT_VIEW = 'v',
    CATALOG_OBJECT_MATERIALIZED_VIEW = 'm',
    CATALOG_OBJECT_FOREIGN_TABLE = 'f',
    CATALOG_OBJECT_SEQUENCE = 'S',
    CATALOG_OBJECT_SQL_FUNCTION = 'Q',
    CATALOG_OBJECT_PLPGSQL_FUNCTION = 'P', /* also a user-defined aggregate */
    CATALOG_OBJECT_COMPILED_FUNCTION = 'C',
    CATALOG_OBJECT_OTHER_FUNCTION = 'O', /* in a procedural language that pgweave cannot parse */
    CATALOG_OBJECT_BUILT_IN_FUNCTION = 'B',
} CatalogObjectKind;

/* The operation on an object that activates one of its dependencies. */
typedef enum : uint8_t {
    DEPENDENCY_ON_USE = 'r',     /* any use: child tables, and an aggregate's support functions */
    DEPENDENCY_ON_WRITE = 'w',   /* any write: child tables and trigger functions */
    DEPENDENCY_ON_DEFAULT = 'f', /* the evaluation of column defaults: owned sequences */
    /* The remaining events activate the checks and referential actions of foreign keys. */
    DEPENDENCY_ON_INSERT = 'i',
    DEPENDENCY_ON_UPDATE = 'u',
    DEPENDENCY_ON_DELETE = 'd',
    DEPENDENCY_ON_KEY_CHANGE = 'k', /* an update of one of CatalogObject.referenced_columns */
} DependencyEvent;

/* The operation that the server performs on the target of a dependency. */
typedef enum : uint8_t {
    DEPENDENCY_READ = 'r',
    DEPENDENCY_CALL = 'c',
    DEPENDENCY_DELETE = 'd',
    DEPENDENCY_WRITE = 'w',          /* any WriteOperation */
    DEPENDENCY_WRITE_DEFAULTS = 'f', /* any WriteOperation, which also evaluates column defaults */
} DependencyKind;

/* A dependency that the system catalogs record and that no SQL text of the object names. */
typedef struct {
    DependencyEvent event;
    DependencyKind kind;
    char *target_name; /* without a schema or quotes */
} CatalogDependency;

/* A relation or a function. A string that does not apply to the object's kind is empty. */
typedef struct {
    CatalogObjectKind kind;
    char volatility;        /* a function's pg_proc.provolatile: 'i', 's' or 'v' */
    uint32_t oid;           /* 0 for an aggregate or a built-in function */
    char *name;             /* for a relation, qualified and quoted as SQL requires */
    char *unqualified_name; /* without a schema or quotes */
    char *partition_root;   /* the `name` of a partition's root, or else the relation's own */
    char *on_use_sql;       /* a function's body, a view's query, or a table's policies */
    /* The SQL that a write evaluates: the partition key, trigger conditions, rules, check
     * constraints and index expressions. */
    char *on_write_sql;
    char *default_sql;       /* the default expressions of the columns */
    GPtrArray *dependencies; /* CatalogDependency */
    /* The names of the columns in unique indexes, which foreign keys can reference. The array is
     * empty if the table has no triggers, and therefore no foreign key references it. */
    GPtrArray *referenced_columns;
    bool has_deferrable_foreign_key; /* the table is at either end of a deferrable foreign key */
    bool has_deferrable_constraint;  /* the table has another deferrable constraint or trigger */
    bool is_instrumented;            /* the function has pause points */
} CatalogObject;

bool catalog_object_is_relation(const CatalogObject *object);

/* Returns true if `object` is a table that other tables inherit from. Partitions do not count. */
bool catalog_object_has_child_tables(const CatalogObject *object);

/* Returns true if `event` activates at least one dependency of `object`. */
bool catalog_object_has_dependency(const CatalogObject *object, DependencyEvent event);

/* Returns true if a trigger of `table` calls a function named `function_name`. */
bool catalog_object_has_trigger_function(const CatalogObject *table, const char *function_name);

typedef struct {
    GHashTable *objects_by_name; /* unqualified name to GPtrArray of CatalogObject */
    /* The unqualified names of the relations that the server has written although they are not in
     * the dependency closure of the SQL. Borrowed; may be nullptr. */
    const GPtrArray *observed_relations;
    /* The remaining fields describe what any statement can run without naming it. */
    GPtrArray *implicit_function_names; /* the functions of user-defined operators and casts */
    char *implicit_sql; /* the constraints and defaults of domains, and the database's settings */
    bool has_event_trigger;
} CatalogCache;

[[nodiscard]] CatalogCache *catalog_cache_new(Connection *connection, GError **error);
void catalog_cache_free(CatalogCache *catalog);

/* Fetches the objects for each name in the set `names`. On success, `objects_by_name` has an entry,
 * possibly empty, for each name. */
[[nodiscard]] bool catalog_cache_fetch_objects(CatalogCache *catalog, Connection *connection,
                                               GHashTable *names, GError **error);

/* Fetches every user-defined function. */
[[nodiscard]] bool catalog_cache_fetch_functions(CatalogCache *catalog, Connection *connection,
                                                 GError **error);

/* Fetches every user-defined relation. */
[[nodiscard]] bool catalog_cache_fetch_relations(CatalogCache *catalog, Connection *connection,
                                                 GError **error);

/* Returns the already fetched object with `name` and `oid`, or nullptr if there is none. */
CatalogObject *catalog_cache_find_object(const CatalogCache *catalog, const char *name,
                                         uint32_t oid);
