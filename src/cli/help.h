/* Formats the text of --help from the option table. */
#pragma once

#include "cli/options.h"

#define PROGRAM_DESCRIPTION "test PostgreSQL transactions under every interleaving"
#define EXIT_STATUS_HELP                                                                           \
    "0 pass, 1 fail, 2 wrong usage or a wrong spec, 3 no usable server, 4 incomplete or nothing "  \
    "run."

/* Appends the help of `command` to `out`, or the list of commands if `command` is COMMAND_COUNT. */
void cli_append_help(GString *out, CommandId command);
