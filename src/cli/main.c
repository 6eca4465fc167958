#include "base/interrupt.h"
#include "base/suggestion.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/output.h"

static CommandHandler *const COMMAND_HANDLERS[COMMAND_COUNT] = {
    [COMMAND_RUN] = cli_execute_run_command,
    [COMMAND_SHOW] = cli_execute_show_command,
    [COMMAND_FIX] = cli_execute_fix_command,
    [COMMAND_STRESS] = cli_execute_stress_command,
    [COMMAND_CHECK] = cli_execute_check_command,
    [COMMAND_REGRESS] = cli_execute_regress_command,
    [COMMAND_TRANSCRIPT] = cli_execute_transcript_command,
    [COMMAND_GENERATE] = cli_execute_generate_command,
};

[[nodiscard]] static int print_help(CommandId command, GError **error) {
    g_autoptr(GString) help = g_string_new(nullptr);
    cli_append_help(help, command);
    return output_write_stdout(help->str, error) ? EXIT_PASS : EXIT_INVALID_INPUT;
}

[[nodiscard]] static int print_version(GError **error) {
    return output_write_stdout("pgweave " PGWEAVE_VERSION "\n", error) ? EXIT_PASS
                                                                       : EXIT_INVALID_INPUT;
}

[[nodiscard]] static CommandId find_command(const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (CommandId id = 0; id < COMMAND_COUNT; id++) {
        if (g_str_equal(name, COMMANDS[id].name))
            return id;
        g_ptr_array_add(names, (char *)COMMANDS[id].name);
    }
    g_autofree char *redacted_name = g_strndup(name, strcspn(name, "=:"));
    g_autofree char *hint = g_str_has_suffix(name, ".spec")
                                ? g_strdup("; to run a spec, put \"run\" before it")
                                : format_suggestion(redacted_name, names, "");
    error_set(error, ERROR_INPUT, "unknown command \"%s\"%s\nSee pgweave --help.", redacted_name,
              hint);
    return COMMAND_COUNT;
}

[[nodiscard]] static int dispatch_command(int argc, char **argv, CommandLineArguments *arguments,
                                          GError **error) {
    if (argc < 2) {
        (void)print_help(COMMAND_COUNT, error);
        return EXIT_INVALID_INPUT;
    }
    if (word_list_contains(argv[1], "--version -V"))
        return print_version(error);
    const bool is_help_requested = word_list_contains(argv[1], "--help -h help");
    if (is_help_requested && argc == 2)
        return print_help(COMMAND_COUNT, error);
    const CommandId command = find_command(argv[1 + is_help_requested], error);
    if (command == COMMAND_COUNT)
        return EXIT_INVALID_INPUT;
    /* `transcript` follows isolationtester, which exits with status 1 for every error. */
    if (!arguments_parse(arguments, command, argc - 1, argv + 1, error))
        return command == COMMAND_TRANSCRIPT ? EXIT_FAIL : EXIT_INVALID_INPUT;
    if (is_help_requested || arguments_has_option(arguments, OPTION_HELP))
        return print_help(command, error);
    return arguments_has_option(arguments, OPTION_VERSION)
               ? print_version(error)
               : COMMAND_HANDLERS[command](arguments, error);
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = nullptr;
    CommandLineArguments arguments = {.program_name = argv[0]};
    interrupt_install_handlers();
    const int status = dispatch_command(argc, argv, &arguments, &error);
    if (error)
        output_write_stderr("pgweave: ", error->message);
    arguments_clear(&arguments);
    interrupt_reraise_signal();
    return status;
}
