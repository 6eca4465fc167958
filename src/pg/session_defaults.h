/* Lists of session defaults: the initial values of a session's settings, which RESET restores.
 * Errors are ERROR_SERVER. */
#pragma once

#include "pg/connection.h"

/* Returns an empty list. A list holds alternating names and values, and owns those strings. */
GPtrArray *session_defaults_new(void);
void session_defaults_add_setting(GPtrArray *defaults, const char *name, const char *value);

/* Returns the last value of `name` in `defaults`, or `fallback` if there is none. */
const char *session_defaults_get_value(const GPtrArray *defaults, const char *name,
                                       const char *fallback);

/* Appends `defaults` to `options` in the syntax of libpq's `options` parameter. */
void session_defaults_append_options(const GPtrArray *defaults, GString *options);

/* Stores `defaults` for the session's role in `database`, or removes them if `should_remove` is
 * true. A pooler requires this method because it rejects the `options` parameter. */
[[nodiscard]] bool session_defaults_store_for_role(const GPtrArray *defaults, Connection *admin,
                                                   const char *database, bool should_remove,
                                                   GError **error);

/* Copies the ALTER DATABASE ... SET values of `template` to `database`, which CREATE DATABASE does
 * not do. Appends the settings that the role may not store to `unstored_defaults`. */
[[nodiscard]] bool session_defaults_copy_from_template(Connection *admin, const char *template,
                                                       const char *database,
                                                       GPtrArray *unstored_defaults,
                                                       GError **error);

/* Appends the value 0 for each timeout setting that `server` supports. */
void session_defaults_disable_timeouts(GPtrArray *defaults, const Connection *server);

/* Returns `defaults` as SET commands. The caller frees the string. */
char *session_defaults_format_sql(const GPtrArray *defaults);
