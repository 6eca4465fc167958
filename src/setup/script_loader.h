/* Loads an SQL file, such as a plain pg_dump, with only one statement in memory at a time. An error
 * in the file is reported with its path and line. */
#pragma once

#include "setup/setup_context.h"

/* Runs the file at `path` on a separate connection, because a dump changes its session's settings.
 * `setup_index` is the index of the file in Spec.setups. Sets *has_database_settings to true if the
 * file changed the database's settings, which only new connections see. */
[[nodiscard]] bool script_load_file(SetupContext context, const char *path, guint setup_index,
                                    bool *has_database_settings, GError **error);
