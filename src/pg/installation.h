/* Finds the PostgreSQL programs on the local machine. Errors are ERROR_SERVER. */
#pragma once

#include "base/base.h"

constexpr int MIN_MAJOR_VERSION = 14;

/* Validates `bindir` and returns its absolute path. If `bindir` is nullptr, returns the directory
 * of the newest installed PostgreSQL server. The caller frees the string. */
[[nodiscard]] char *installation_find_bindir(const char *bindir, GError **error);
