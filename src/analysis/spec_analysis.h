/* Determines what the SQL of a spec can do after setup, and therefore what a reset must undo. A
 * SpecAnalysis is immutable: new application SQL produces a new value. */
#pragma once

#include "analysis/spec_properties.h"
#include "catalog/dependency_closure.h"
#include "instrument/deterministic_values.h"

/* A block of the spec that runs after setup. */
typedef struct {
    const SqlBlock *sql;
    CodeKind kind;
} AnalyzedSqlBlock;

typedef struct {
    const Spec *spec;
    /* A connection to a database in which setup has run. */
    Connection *connection;
    CatalogCache *catalog;
    /* The SQL that the spec's applications have sent so far. */
    const GPtrArray *application_statements;
    const DeterministicValues *values;
} SpecAnalysisInput;

/* Borrows the spec, the catalog cache and the statement texts of its input. */
typedef struct {
    const Spec *spec;
    const CatalogCache *catalog;
    GArray *blocks; /* The elements are AnalyzedSqlBlock. */
    GPtrArray *application_statements;
    /* The dependencies of `blocks` and `application_statements`. */
    DependencyClosure *closure;
    /* The analysis does not determine `is_skipped` and
     * `has_nondeterministic_setup`, and leaves them false. */
    SpecProperties properties;
    /* The names of the tables that `closure` writes, or nullptr if the SQL may change the
     * schema or reads catalogs. */
    GPtrArray *written_tables;
    /* The set of those names whose tables can get new row versions. nullptr if `written_tables`
     * is. */
    GHashTable *new_version_tables;
    /* The names of the tables that a reset must restore, or nullptr if steps can run DDL. */
    GPtrArray *writable_tables;
    /* The names of the sequences that the SQL can use. */
    GPtrArray *sequence_names;
} SpecAnalysis;

/* `previous` is nullptr for the analysis directly after setup. Otherwise the result takes
 * `writable_tables`, `sequence_names` and the configured timeouts from `previous`, which makes the
 * call safe during a schedule. */
[[nodiscard]] SpecAnalysis *spec_analysis_new(const SpecAnalysisInput *input,
                                              const SpecAnalysis *previous, GError **error);
void spec_analysis_free(SpecAnalysis *analysis);
