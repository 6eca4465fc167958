/* Adds pause points to the functions and tables of the scratch database, and to the statements that
 * sessions send.
 *
 * One Instrumentation serves one loaded spec on one thread. Other modules may read its fields, but
 * only this module changes them. `error` must not be nullptr. */
#pragma once

#include "catalog/dependency_closure.h"
#include "instrument/control_context.h"
#include "instrument/pause_points.h"

typedef struct {
    /* True if the database contains the functions that pause points call. */
    bool has_functions;
    /* `registry` and `script` are nullptr until the first instrumentation_patch_database(). */
    PausePointRegistry *registry;
    /* The SQL that adds the same pause points after another run of setup. */
    GString *script;
    /* Maps the description of each object that cannot be instrumented to the reason. */
    GHashTable *uninstrumented_objects;
    /* The values at the end of setup, which identify the objects that steps create later. */
    struct {
        uint32_t max_relation_oid, snapshot_xmin;
    } setup_watermark;
} Instrumentation;

/* The database to instrument. All pointers are borrowed for one call. `catalog` and `closure` may
 * be nullptr while an application starts during the first setup. */
typedef struct {
    ControlContext control;
    CatalogCache *catalog;
    /* The dependencies of all SQL that runs after setup. */
    const DependencyClosure *closure;
    bool has_application;
} InstrumentationTarget;

Instrumentation *instrumentation_new(void);
void instrumentation_free(Instrumentation *instrumentation);

/* Creates the functions that pause points call, unless the database already contains them. */
[[nodiscard]] bool instrumentation_create_functions(Instrumentation *instrumentation,
                                                    InstrumentationTarget target, GError **error);

/* Records that the database does not contain those functions. */
void instrumentation_mark_functions_dropped(Instrumentation *instrumentation);

/* Adds pause points to the functions and tables. Call after each setup, before footprints are
 * computed. If `is_template_copy` is true, the database already has the pause points, and only the
 * watermark is recorded. */
[[nodiscard]] bool instrumentation_patch_database(Instrumentation *instrumentation,
                                                  InstrumentationTarget target,
                                                  bool is_template_copy, GError **error);

/* Adds pause points to the tables and functions that steps have created and committed. If an object
 * cannot be instrumented and *reason is nullptr, sets *reason to a message that the caller
 * frees. */
[[nodiscard]] bool instrumentation_patch_new_objects(Instrumentation *instrumentation,
                                                     InstrumentationTarget target, char **reason,
                                                     GError **error);

/* Records each view in `closure` whose query locks rows as uninstrumented. Call when the closure
 * has grown. */
void instrumentation_skip_locking_views(Instrumentation *instrumentation,
                                        const DependencyClosure *closure);

/* Returns the text to send for `sql`, which the caller frees. If `is_instrumented` is false, only
 * the statements that `sql` prepares get pause points. */
[[nodiscard]] char *instrumentation_rewrite_sql(Instrumentation *instrumentation,
                                                InstrumentationTarget target, const char *sql,
                                                bool is_instrumented, GError **error);

/* If the statements in `sql` depend on code without pause points and *reason is nullptr, sets
 * *reason to a message that the caller frees. */
[[nodiscard]] bool instrumentation_find_unsupported_reason(const Instrumentation *instrumentation,
                                                           InstrumentationTarget target,
                                                           const char *sql, char **reason,
                                                           GError **error);
