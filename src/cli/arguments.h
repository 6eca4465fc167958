/* Parses the command line according to the option table. Every error has the code ERROR_INPUT. The
 * strings in CommandLineArguments point into argv. arguments_parse() uses getopt_long(), so it is
 * not thread-safe. */
#pragma once

#include "cli/options.h"

typedef struct {
    const char *program_name; /* The value of argv[0]. */
    /* For each option, one value per occurrence; nullptr for an option that takes no value. */
    GPtrArray *option_values[OPTION_COUNT];
    GPtrArray *operands;
} CommandLineArguments;

/* Parses `argv`, whose first element is the command name. The caller calls arguments_clear()
 * afterwards, even after a failure. */
[[nodiscard]] bool arguments_parse(CommandLineArguments *arguments, CommandId command, int argc,
                                   char **argv, GError **error);
void arguments_clear(CommandLineArguments *arguments);

bool arguments_has_option(const CommandLineArguments *arguments, OptionId option);
/* Returns the last value given for `option`, or nullptr if there is none. */
const char *arguments_get_string(const CommandLineArguments *arguments, OptionId option);

/* The parse functions below leave their output parameter unchanged if `option` was not given. They
 * fail if the value is out of range; both bounds are inclusive. */
[[nodiscard]] bool arguments_parse_int64(const CommandLineArguments *arguments, OptionId option,
                                         int64_t min_value, int64_t max_value, int64_t *value,
                                         GError **error);
[[nodiscard]] bool arguments_parse_int(const CommandLineArguments *arguments, OptionId option,
                                       int min_value, int max_value, int *value, GError **error);
/* Parses a duration such as "500ms", "2s" or "1.5min". A number without a unit is in seconds. */
[[nodiscard]] bool arguments_parse_duration(const CommandLineArguments *arguments, OptionId option,
                                            int64_t min_us, int64_t *microseconds, GError **error);

/* Returns all values of `option`, split at commas. The caller unrefs the array. */
GPtrArray *arguments_get_list(const CommandLineArguments *arguments, OptionId option);
/* Fails if both `first_option` and `second_option` were given. */
[[nodiscard]] bool arguments_check_exclusive(const CommandLineArguments *arguments,
                                             OptionId first_option, OptionId second_option,
                                             GError **error);
