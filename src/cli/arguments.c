#include "cli/arguments.h"

#include "base/suggestion.h"

#include <getopt.h>

constexpr int FIRST_LONG_OPTION_CODE = 256;

[[nodiscard]] static bool set_invalid_option_error(CommandId command, const char *argument,
                                                   bool is_value_missing, GError **error) {
    /* Omit the text after "=" from the message, because the text could be a password. */
    g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (command_accepts_option(command, id))
            g_ptr_array_add(names, g_strconcat("--", OPTIONS[id].name, nullptr));
    if (is_value_missing)
        return error_set(error, ERROR_INPUT, "%s needs a value", name);
    if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, nullptr))
        return error_set(error, ERROR_INPUT, "%s takes no value", name);
    g_autofree char *hint = format_suggestion(name, names, "");
    return error_set(error, ERROR_INPUT, "%s has no option %s%s\nSee pgweave %s --help.",
                     COMMANDS[command].name, name, hint, COMMANDS[command].name);
}

bool arguments_parse(CommandLineArguments *arguments, CommandId command, int argc, char **argv,
                     GError **error) {
    struct option long_options[OPTION_COUNT + 1] = {{0}};
    g_autoptr(GString) short_options = g_string_new(":");
    arguments->operands = g_ptr_array_new();
    for (int id = 0, long_option_count = 0; id < OPTION_COUNT; id++) {
        const OptionDefinition *option = &OPTIONS[id];
        arguments->option_values[id] = g_ptr_array_new();
        if (command_accepts_option(command, (OptionId)id))
            long_options[long_option_count++] = (struct option){
                option->name, option->argument_name ? required_argument : no_argument, nullptr,
                FIRST_LONG_OPTION_CODE + id};
        if (command_accepts_option(command, (OptionId)id) && option->short_name)
            g_string_append_printf(short_options, "%c%s", option->short_name,
                                   option->argument_name ? ":" : "");
    }
    for (int code;
         (code = getopt_long(argc, argv, short_options->str, long_options, nullptr)) != -1;) {
        const char short_option[] = {'-', (char)optopt, '\0'};
        if (code == '?' || code == ':')
            return set_invalid_option_error(
                command,
                optopt && optopt < FIRST_LONG_OPTION_CODE ? short_option : argv[optind - 1],
                code == ':', error);
        for (int id = 0; id < OPTION_COUNT; id++)
            if (code == FIRST_LONG_OPTION_CODE + id || code == OPTIONS[id].short_name)
                g_ptr_array_add(arguments->option_values[id], optarg);
    }
    for (int i = optind; i < argc; i++) {
        /* Reject a connection string here: an error about a missing file would print its password.
         */
        if (command != COMMAND_TRANSCRIPT &&
            (strstr(argv[i], "://") || strstr(argv[i], "password=")))
            return error_set(
                error, ERROR_INPUT,
                "an argument looks like a connection string; give that to --dsn, in quotes");
        g_ptr_array_add(arguments->operands, argv[i]);
    }
    return true;
}

void arguments_clear(CommandLineArguments *arguments) {
    for (int id = 0; id < OPTION_COUNT; id++)
        g_clear_pointer(&arguments->option_values[id], g_ptr_array_unref);
    g_clear_pointer(&arguments->operands, g_ptr_array_unref);
}

bool arguments_has_option(const CommandLineArguments *arguments, OptionId option) {
    return arguments->option_values[option]->len > 0;
}

const char *arguments_get_string(const CommandLineArguments *arguments, OptionId option) {
    const GPtrArray *values = arguments->option_values[option];
    return values->len ? values->pdata[values->len - 1] : nullptr;
}

bool arguments_parse_int64(const CommandLineArguments *arguments, OptionId option,
                           int64_t min_value, int64_t max_value, int64_t *value, GError **error) {
    const char *text = arguments_get_string(arguments, option);
    gint64 parsed = *value;
    if (text && !g_ascii_string_to_signed(text, 10, min_value, max_value, &parsed, nullptr))
        return error_set(error, ERROR_INPUT,
                         "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                         OPTIONS[option].name, min_value, max_value, text);
    *value = parsed;
    return true;
}

bool arguments_parse_int(const CommandLineArguments *arguments, OptionId option, int min_value,
                         int max_value, int *value, GError **error) {
    int64_t value64 = *value;
    const bool parsed =
        arguments_parse_int64(arguments, option, min_value, max_value, &value64, error);
    *value = (int)value64;
    return parsed;
}

bool arguments_parse_duration(const CommandLineArguments *arguments, OptionId option,
                              int64_t min_us, int64_t *microseconds, GError **error) {
    static const struct {
        const char *name;
        double microseconds;
    } UNITS[] = {{"", 1e6},  {"us", 1},    {"ms", 1e3}, {"s", 1e6},
                 {"m", 6e7}, {"min", 6e7}, {"h", 3.6e9}};
    const char *text = arguments_get_string(arguments, option);
    if (!text)
        return true;
    char *unit;
    const double amount = g_ascii_strtod(text, &unit);
    for (size_t i = 0; unit != text && i < G_N_ELEMENTS(UNITS); i++) {
        const double total = amount * UNITS[i].microseconds;
        if (g_str_equal(unit + (*unit == ' '), UNITS[i].name) && total >= (double)min_us &&
            total < 1e15) {
            *microseconds = (int64_t)total;
            return true;
        }
    }
    return error_set(error, ERROR_INPUT, "--%s takes a time such as 500ms, 10s or 2min, not \"%s\"",
                     OPTIONS[option].name, text);
}

GPtrArray *arguments_get_list(const CommandLineArguments *arguments, OptionId option) {
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    EACH (const char, value, arguments->option_values[option]) {
        g_auto(GStrv) parts = g_strsplit(value, ",", -1);
        for (char **part = parts; *part; part++)
            g_ptr_array_add(items, g_strdup(g_strstrip(*part)));
        if (!*value)
            g_ptr_array_add(items, g_strdup(""));
    }
    return items;
}

bool arguments_check_exclusive(const CommandLineArguments *arguments, OptionId first_option,
                               OptionId second_option, GError **error) {
    return !arguments_has_option(arguments, first_option) ||
           !arguments_has_option(arguments, second_option) ||
           error_set(error, ERROR_INPUT, "--%s and --%s do not go together",
                     OPTIONS[first_option].name, OPTIONS[second_option].name);
}
