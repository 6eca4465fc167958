#include "cli/commands.h"
#include "cli/output.h"
#include "isolationtester/tester.h"
#include "isolationtester/transcript.h"
#include "pg/dsn.h"
#include "spec/spec_loader.h"

static void print_event(void *buffer, const TesterEvent *event) {
    GString *text = g_string_truncate(buffer, 0);
    transcript_append_event(text, event);
    if (event->kind == TESTER_EVENT_DIAGNOSTIC)
        g_string_printf(text, "pgweave: %s\n", event->text);
    const bool to_stderr =
        transcript_is_stderr_event(event) || event->kind == TESTER_EVENT_DIAGNOSTIC;
    /* Flush standard output first, because both streams often go to one file. The flush below shows
     * the last step of a run that hangs. */
    if (to_stderr)
        fflush(stdout);
    fwrite(text->str, 1, text->len, to_stderr ? stderr : stdout);
    if (event->kind == TESTER_EVENT_PERMUTATION || event->kind == TESTER_EVENT_STEP_WAITING ||
        event->kind == TESTER_EVENT_CANCELLED)
        fflush(stdout);
}

int cli_execute_transcript_command(const CommandLineArguments *arguments, GError **error) {
    g_autoptr(GString) buffer = g_string_new(nullptr);
    TesterOptions options = {{.conninfo = arguments->operands->len ? arguments->operands->pdata[0]
                                                                   : "dbname = postgres"},
                             tester_get_default_timeout_us(),
                             print_event,
                             buffer};
    if (!arguments_parse_duration(arguments, OPTION_STEP_TIMEOUT, 1000, &options.step_timeout_us,
                                  error) ||
        !dsn_check_syntax(options.connection_params.conninfo, error))
        return EXIT_FAIL;
    g_autoptr(SourceFile) source = source_file_read_bytes("standard input", stdin, error);
    g_autoptr(GError) parse_error = nullptr;
    g_autoptr(Spec) spec = source ? spec_parse_classic(source, &parse_error) : nullptr;
    if (parse_error)
        fprintf(stderr, "%s\n", parse_error->message);
    bool is_connection_lost;
    const bool succeeded = spec && tester_run_spec(spec, &options, &is_connection_lost);
    if (fflush(stdout) != 0 || ferror(stdout))
        error_set(error, ERROR_INPUT, "cannot write to standard output");
    return succeeded && !*error ? EXIT_PASS : EXIT_FAIL;
}
