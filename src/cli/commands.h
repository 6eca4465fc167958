/* Declares the entry point of each subcommand. Each function returns the exit status of the
 * process. If a function sets `*error`, main() prints the message. `error` must not be nullptr. */
#pragma once

#include "cli/arguments.h"

typedef int CommandHandler(const CommandLineArguments *arguments, GError **error);

[[nodiscard]] int cli_execute_run_command(const CommandLineArguments *arguments, GError **error);
[[nodiscard]] int cli_execute_show_command(const CommandLineArguments *arguments, GError **error);
[[nodiscard]] int cli_execute_fix_command(const CommandLineArguments *arguments, GError **error);
[[nodiscard]] int cli_execute_stress_command(const CommandLineArguments *arguments, GError **error);
[[nodiscard]] int cli_execute_check_command(const CommandLineArguments *arguments, GError **error);
[[nodiscard]] int cli_execute_regress_command(const CommandLineArguments *arguments,
                                              GError **error);
[[nodiscard]] int cli_execute_transcript_command(const CommandLineArguments *arguments,
                                                 GError **error);
[[nodiscard]] int cli_execute_generate_command(const CommandLineArguments *arguments,
                                               GError **error);
