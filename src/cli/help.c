#include "cli/help.h"

#include "base/escape.h"
#include "report/report_writer.h"

constexpr int HELP_WIDTH = 80;
constexpr int HELP_INDENT = 26;

static void append_help_row(GString *out, const char *term, const char *text) {
    g_autoptr(GPtrArray) lines = text_wrap_lines(text, HELP_WIDTH - HELP_INDENT);
    const bool fits = strlen(term) + 3 <= HELP_INDENT;
    g_string_append_printf(out, "  %-*s%s", fits ? HELP_INDENT - 2 : 0, term, fits ? "" : "\n");
    EACH (const char, line, lines)
        g_string_append_printf(out, "%*s%s\n", line_index || !fits ? HELP_INDENT : 0, "", line);
}

void cli_append_help(GString *out, CommandId command) {
    ReportWriter writer = {.buffer = out, .width = HELP_WIDTH};
    if (command == COMMAND_COUNT) {
        g_string_append(out, "pgweave: " PROGRAM_DESCRIPTION
                             "\n\nUsage: pgweave COMMAND [OPTION...]\n\n");
        for (CommandId id = 0; id < COMMAND_COUNT; id++) {
            g_autofree char *usage =
                g_strjoin(" ", COMMANDS[id].name, COMMANDS[id].operand_usage, nullptr);
            append_help_row(out, usage, COMMANDS[id].help_text);
        }
        report_write_paragraph(
            &writer, TEXT_STYLE_PLAIN, "",
            "\npgweave COMMAND --help lists a command's options, and pgweave --version the "
            "version. To see it at work: pgweave show write-skew\n\nExit "
            "status: " EXIT_STATUS_HELP);
        return;
    }
    g_string_append_printf(out, "Usage: pgweave %s [OPTION...] %s\n\n", COMMANDS[command].name,
                           COMMANDS[command].operand_usage);
    report_write_paragraph(&writer, TEXT_STYLE_PLAIN, "", COMMANDS[command].help_text);
    report_write_newline(&writer);
    for (OptionId id = 0; id < OPTION_COUNT; id++) {
        g_autofree char *usage = option_format_usage(&OPTIONS[id]);
        if (command_accepts_option(command, id))
            append_help_row(out, usage, OPTIONS[id].help_text);
    }
}
