/* Runs the shell commands that build or dump the initial state. Each command connects through its
 * own proxy. A command that fails or times out causes an error at its position in the spec. */
#pragma once

#include "setup/setup_context.h"

[[nodiscard]] bool setup_command_run(SetupContext context, const ShellCommand *command,
                                     GError **error);

/* Runs pg_dump, and returns plain SQL that rebuilds the database. The caller frees the result. */
[[nodiscard]] char *setup_command_dump_database(SetupContext context, GError **error);
