/* The registry of pause points: the positions at which instrumented SQL sends a report, identified
 * by the ID in that report. The registry owns its points and tables. One thread uses a registry at
 * a time. */
#pragma once

#include "instrument/rewrite.h"
#include "trace/row_keys.h"

typedef struct {
    PausePointKind kind;
    /* The position as reports show it, or nullptr if the text depends on the row. */
    char *description;
    /* The code that runs up to the next point, or nullptr if the point is not before a statement.
     */
    char *code;
    CodeKind code_kind;
    bool is_loop;
    /* The table of a trigger's point, otherwise nullptr. */
    const TableKeys *table;
} PausePoint;

typedef struct PausePointRegistry PausePointRegistry;

PausePointRegistry *pause_registry_new(void);
void pause_registry_free(PausePointRegistry *registry);

/* Returns the ID of the point before `statement`. The same statement at the same position always
 * gets the same ID. */
int pause_registry_add_statement(PausePointRegistry *registry,
                                 const StatementPausePoint *statement);

/* Returns the ID of the point of `kind` in the triggers of `table`. */
int pause_registry_add_trigger(PausePointRegistry *registry, PausePointKind kind,
                               const TableKeys *table);

/* Takes ownership of `table`, which replaces any registered table with the same name. */
void pause_registry_add_table(PausePointRegistry *registry, TableKeys *table);
const TableKeys *pause_registry_find_table(const PausePointRegistry *registry, const char *name);

/* Returns nullptr if `point_id` is unknown, which happens if a spec raises a notice with the
 * SQLSTATE of a report. */
const PausePoint *pause_registry_get_point(const PausePointRegistry *registry, int point_id);

/* Returns `sql` on one line, truncated and without instrumentation. The caller frees the result. */
char *pause_point_format_excerpt(const char *sql);
