/* Implements `generate`, which derives the man page and the shell completions from the option
 * table. */
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/output.h"

static void append_roff_line(GString *out, const char *prefix, const char *text) {
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "-", "\\-", 0);
    g_string_append_printf(out, "%s%s\n", prefix, escaped->str);
}

static void append_man_page(GString *out) {
    g_string_append(
        out,
        ".TH PGWEAVE 1 2027-01-02 \"pgweave " PGWEAVE_VERSION
        "\"\n.SH NAME\npgweave \\- " PROGRAM_DESCRIPTION "\n.SH SYNOPSIS\n.B pgweave\n.I COMMAND\n"
        ".RI [ OPTION ...]\n.SH DESCRIPTION\nA spec file lists the steps of several database "
        "sessions.\n"
        "pgweave interleaves them on a real server and explains what went wrong.\n"
        "Unless a live server is named, it starts private ones and removes them.\n.SH COMMANDS\n");
    for (CommandId command = 0; command < COMMAND_COUNT; command++) {
        g_string_append_printf(out, ".SS %s %s\n", COMMANDS[command].name,
                               COMMANDS[command].operand_usage);
        append_roff_line(out, "", COMMANDS[command].help_text);
        for (OptionId id = 0; id < OPTION_COUNT; id++) {
            g_autofree char *usage = option_format_usage(&OPTIONS[id]);
            if (!command_accepts_option(command, id))
                continue;
            append_roff_line(out, ".TP\n.B ", usage);
            append_roff_line(out, "", OPTIONS[id].help_text);
        }
    }
    g_string_append(out, ".SH ENVIRONMENT\n.TP\n.B PGWEAVE_DSN\nA live server, as with "
                         "\\-\\-dsn.\n.TP\n.B TMPDIR\nWhere private servers live.\n"
                         ".TP\n.B NO_COLOR\nTurns colour off.\n.SH FILES\n.TP\n.I "
                         "~/.cache/pgweave\nOne initdb per PostgreSQL build; safe to delete.\n"
                         ".TP\n.I share/doc/pgweave\nThe manual, under the prefix that pgweave is "
                         "installed in.\n.SH EXIT STATUS\n" EXIT_STATUS_HELP "\n");
}

static void append_bash_completion(GString *out) {
    g_string_append(
        out,
        "# bash completion for pgweave\n_pgweave() {\n    local word=${COMP_WORDS[COMP_CWORD]} "
        "words=\n    if ((COMP_CWORD == 1)); then\n        words='--help --version");
    for (CommandId command = 0; command < COMMAND_COUNT; command++)
        g_string_append_printf(out, " %s", COMMANDS[command].name);
    g_string_append(out, "'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n");
    for (CommandId command = 0; command < COMMAND_COUNT; command++) {
        g_string_append_printf(out, "        %s) words='", COMMANDS[command].name);
        for (OptionId id = 0; id < OPTION_COUNT; id++)
            if (command_accepts_option(command, id))
                g_string_append_printf(out, " --%s", OPTIONS[id].name);
        g_string_append(out, "' ;;\n");
    }
    g_string_append(out, "        esac\n    else\n        case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (OPTIONS[id].choices)
            g_string_append_printf(out, "        --%s) words='%s' ;;\n", OPTIONS[id].name,
                                   OPTIONS[id].choices);
    g_string_append(out, "        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" "
                         "-- \"$word\")\n}\ncomplete -o default -F _pgweave pgweave\n");
}

static void append_zsh_word(GString *out, char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(out, " \\\n        %s", quoted);
    g_free(word);
}

static void append_zsh_completion(GString *out) {
    g_string_append(out, "#compdef pgweave\nif ((CURRENT == 2)); then\n    _values command");
    for (CommandId command = 0; command < COMMAND_COUNT; command++)
        append_zsh_word(
            out, g_strdup_printf("%s[%s]", COMMANDS[command].name, COMMANDS[command].help_text));
    g_string_append(out, "\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (CommandId command = 0; command < COMMAND_COUNT; command++) {
        g_string_append_printf(out, "%s)\n    _arguments '*:file:_files'", COMMANDS[command].name);
        for (OptionId id = 0; id < OPTION_COUNT; id++) {
            const OptionDefinition *option = &OPTIONS[id];
            const bool is_path =
                option->argument_name && word_list_contains(option->argument_name, "DIR FILE");
            g_autofree char *action = option->choices ? g_strdup_printf("(%s)", option->choices)
                                                      : g_strdup(is_path ? "_files" : " ");
            if (command_accepts_option(command, id))
                append_zsh_word(
                    out, option->argument_name
                             ? g_strdup_printf("*--%s=[%s]:%s:%s", option->name, option->help_text,
                                               option->argument_name, action)
                             : g_strdup_printf("--%s[%s]", option->name, option->help_text));
        }
        g_string_append(out, "\n    ;;\n");
    }
    g_string_append(out, "esac\n");
}

int cli_execute_generate_command(const CommandLineArguments *arguments, GError **error) {
    const char *output_kind = arguments->operands->len == 1 ? arguments->operands->pdata[0] : "";
    g_autoptr(GString) out = g_string_new(nullptr);
    if (!word_list_contains(output_kind, "man bash zsh")) {
        error_set(error, ERROR_INPUT, "generate takes man, bash or zsh");
        return EXIT_INVALID_INPUT;
    }
    (g_str_equal(output_kind, "man")    ? append_man_page
     : g_str_equal(output_kind, "bash") ? append_bash_completion
                                        : append_zsh_completion)(out);
    return output_write_stdout(out->str, error) ? EXIT_PASS : EXIT_INVALID_INPUT;
}
