/* Parses the psql syntax that SQL scripts use (meta-commands and variables), and the section
 * markers of migration tools. `variables` maps names to values. The caller frees each returned
 * string or string vector. */
#pragma once

#include "base/base.h"

/* Splits a `line` such as \set name 'a value' into its command and arguments, and substitutes
 * `variables` in them. */
GStrv psql_split_command(const char *line, GHashTable *variables);

/* Returns `sql` with :name, :'name' and :"name" substituted outside quotes, or nullptr if `sql`
 * references no variable that is set. */
char *psql_substitute_variables(const char *sql, GHashTable *variables);

typedef enum : uint8_t {
    MIGRATION_MARKER_NONE,
    MIGRATION_MARKER_UP,
    MIGRATION_MARKER_DOWN
} MigrationMarker;

/* Returns the migration section that a comment `line` such as `-- migrate:down` starts, or
 * MIGRATION_MARKER_NONE. */
MigrationMarker psql_parse_migration_marker(const char *line);
