/* Builds the triggers that report and pause the writes to a table.
 *
 * The triggers do all their work in WHEN conditions, which always evaluate to false. The condition
 * of an AFTER trigger runs immediately after its row is written. Unlike a BEFORE trigger, an AFTER
 * trigger takes no row lock. */
#pragma once

#include "instrument/pause_points.h"
#include "pg/connection.h"

/* The SQL that adds pause points to one object. */
typedef struct {
    char *object_name;
    char *sql; /* nullptr if the object cannot be instrumented. */
} InstrumentationPatch;

/* Returns an empty array that owns its InstrumentationPatch elements. */
GPtrArray *patch_list_new(void);

/* Copies `object_name`, and takes ownership of `sql`. */
void patch_list_add_patch(GPtrArray *patches, const char *object_name, char *sql);

/* Appends to `patches` a patch for each table in pg_class `c` that satisfies `condition` and has no
 * pause triggers. If `changes_schema` is true, the triggers reference no column, so that they do
 * not prevent ALTER TABLE. */
[[nodiscard]] bool pause_triggers_plan_patches(Connection *connection, PausePointRegistry *registry,
                                               const char *condition, bool changes_schema,
                                               GPtrArray *patches, GError **error);
