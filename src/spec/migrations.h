/* Finds and sorts the SQL files that `setup from` designates by a file, a directory or a glob.
 * Errors are ERROR_INPUT. */
#pragma once

#include "base/base.h"

/* Returns the paths of the files that `path` designates, in execution order. The array owns its
 * strings and may be empty. */
[[nodiscard]] GPtrArray *migration_find_files(const char *path, GError **error);

/* Returns true if the file name in `path` is that of a down or undo migration. */
bool migration_is_rollback(const char *path);

/* Returns a key for `path` whose strcmp() order is the execution order. The caller frees the
 * key. */
char *migration_build_sort_key(const char *path);
