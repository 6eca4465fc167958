/* Implements `run --save`, which writes the first failure as a spec file. */
#pragma once

#include "search/explore.h"

/* Fails unless `path` is a writable .spec path that is none of the input `files`. Call this
 * function before the search starts. */
[[nodiscard]] bool save_check_path(const char *path, const GPtrArray *files, GError **error);
/* Writes the first counterexample in `findings` to `path`, or nothing if there is none. Reports the
 * result on standard error. */
[[nodiscard]] bool save_first_failure(const Findings *findings, const ExploreOptions *options,
                                      const char *path, GError **error);
