/* Validates and formats connection strings so that no message contains a password. Errors are
 * ERROR_INPUT. */
#pragma once

#include "base/base.h"

[[nodiscard]] bool dsn_check_syntax(const char *dsn, GError **error);

/* Returns `dsn` without its passwords and keys. The caller frees the string. */
char *dsn_strip_password(const char *dsn);
