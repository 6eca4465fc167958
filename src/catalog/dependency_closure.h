/* Computes the objects and the code that some SQL can use, by resolving its names transitively
 * through views, functions, triggers, defaults, policies, rules and foreign keys. The result is an
 * over-approximation. A closure borrows its objects from a CatalogCache, which must outlive it.
 * Errors are those of the connection. One thread at a time may resolve a closure. */
#pragma once

#include "catalog/catalog_cache.h"
#include "sql/sql_references.h"

typedef enum : uint8_t {
    CLOSURE_DEPTH_ALL,
    /* Omits instrumented functions and foreign keys, whose accesses are reported at run time. */
    CLOSURE_DEPTH_UNINSTRUMENTED,
} ClosureDepth;

/* One of the SQL texts of `object`. */
typedef struct {
    const CatalogObject *object;
    const char *text;
    CodeKind kind;
} DependencyCode;

typedef struct {
    SqlReferences references; /* of the caller's SQL and of all its dependencies */
    ClosureDepth depth;
    GHashTable *used_objects;    /* a set of CatalogObject */
    GHashTable *read_objects;    /* a subset of `used_objects` */
    GHashTable *written_objects; /* a subset of `used_objects` */

    GHashTable *visited_texts;         /* the set of the texts in `dependency_code` */
    GArray *dependency_code;           /* DependencyCode, in the order of discovery */
    GHashTable *active_dependencies;   /* a set of CatalogDependency */
    SqlReferences indirect_references; /* of `dependency_code` and `active_dependencies` only */
    bool has_instrumented_function;    /* a used function has pause points */
    /* SQL_PROPERTY_SCHEMA_CHANGE is set only because of dynamic SQL in which no DDL was found. */
    bool is_schema_change_assumed;
} DependencyClosure;

DependencyClosure *closure_new(ClosureDepth depth);
void closure_free(DependencyClosure *closure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DependencyClosure, closure_free)

/* Adds what any statement can run without naming it to `closure->references`: the functions of
 * operators and casts, the expressions of domains, and event triggers. */
void closure_add_implicit_dependencies(DependencyClosure *closure, const CatalogCache *catalog);

/* Makes `closure` read and write each of `catalog->observed_relations`. Call before
 * closure_resolve_dependencies(). */
void closure_add_observed_relations(DependencyClosure *closure, const CatalogCache *catalog);

/* Extends `closure` to a fixed point, starting from the SQL that the caller has added to
 * `closure->references`. */
[[nodiscard]] bool closure_resolve_dependencies(DependencyClosure *closure, CatalogCache *catalog,
                                                Connection *connection, GError **error);

static inline bool closure_has_property(const DependencyClosure *closure, SqlProperty property) {
    return bitset_contains(closure->references.properties, (int)property);
}

/* Returns true if `closure` has a schema change that is not merely assumed for dynamic SQL. */
static inline bool closure_can_change_schema(const DependencyClosure *closure) {
    return closure_has_property(closure, SQL_PROPERTY_SCHEMA_CHANGE) &&
           !closure->is_schema_change_assumed;
}

/* Returns the CatalogObjects in the set `objects`, sorted by name. The caller unrefs the array. */
GPtrArray *closure_list_objects(GHashTable *objects);

/* Returns the sorted, distinct SQL names of the members of `objects` that are of `kind`. The caller
 * unrefs the array, which borrows the names. */
GPtrArray *closure_list_names(GHashTable *objects, CatalogObjectKind kind);

/* Returns an SQL condition that is true if `column` is the OID of a member of `objects`. The caller
 * frees the string. */
char *closure_build_oid_condition(GHashTable *objects, const char *column);
