/* Implements `regress`, with the options, environment variables, output and files of
 * pg_isolation_regress. */
#include "cli/commands.h"
#include "cli/output.h"
#include "isolationtester/regress.h"
#include "isolationtester/tester.h"
#include "pg/installation.h"

#include <errno.h>

constexpr int TEST_NAME_WIDTH = 36;
constexpr int MAX_WORKER_COUNT = 256;

typedef struct {
    const RegressOptions *options;
    GString *summary; /* The contents of regression.out. */
    GString *diff_text;
    int failed_count, ignored_count;
} TapReporter;

G_GNUC_PRINTF(3, 4)
static void print_tap_text(TapReporter *tap, FILE *stream, const char *format, ...) {
    const size_t start = tap->summary->len;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(tap->summary, format, arguments);
    va_end(arguments);
    fputs(tap->summary->str + start, stream);
    fflush(stream);
}

static void print_tap_comment(TapReporter *tap, FILE *stream, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            print_tap_text(tap, stream, "# %s\n", *line);
}

static void handle_note(void *tap, const char *note) {
    print_tap_comment(tap, stdout, note);
}

static void print_parallel_group(TapReporter *tap, const GPtrArray *tests, guint first_index) {
    const int size = ((const RegressTest *)tests->pdata[first_index])->group_size,
              max_connections = tap->options->max_connections;
    print_tap_text(tap, stdout, "# parallel group (%d tests", size);
    if (max_connections && max_connections < size)
        print_tap_text(tap, stdout, ", in groups of %d", max_connections);
    print_tap_text(tap, stdout, "): ");
    for (int i = 0; i < size; i++)
        print_tap_text(tap, stdout, " %s%s",
                       ((const RegressTest *)tests->pdata[first_index + (guint)i])->name,
                       i + 1 < size ? "" : "\n");
}

static void handle_test_result(void *context, const GPtrArray *tests, guint index) {
    TapReporter *tap = context;
    const RegressTest *test = tests->pdata[index];
    if (test->is_first_in_group && test->group_size > 1)
        print_parallel_group(tap, tests, index);
    print_tap_text(tap, stdout, "%sok %-*u %c %-*s %8.0f ms%s\n", test->has_passed ? "" : "not ",
                   test->has_passed ? 9 : 5, index + 1, test->group_size > 1 ? '+' : '-',
                   TEST_NAME_WIDTH, test->name, test->elapsed_seconds * 1000,
                   !test->has_passed && test->is_failure_ignored ? " # TODO ignored" : "");
    print_tap_comment(tap, test->has_passed ? stdout : stderr, test->notes->str);
    g_string_append(tap->diff_text, test->diff_output->str);
    tap->failed_count += !test->has_passed && !test->is_failure_ignored;
    tap->ignored_count += !test->has_passed && test->is_failure_ignored;
}

static void set_environment_variable(const char *name, const char *value) {
    if (value)
        g_setenv(name, value, TRUE);
}

/* Sets the environment variables that pg_regress sets, because expected output files depend on
 * them. */
static void set_test_environment(const CommandLineArguments *arguments,
                                 const RegressOptions *options) {
    g_autofree char *session_options =
        g_strconcat(g_getenv("PGOPTIONS") ? g_getenv("PGOPTIONS") : "",
                    " -c intervalstyle=postgres_verbose", nullptr);
    g_auto(GStrv) unset_names =
        g_strsplit(options->no_locale ? "LANGUAGE LC_ALL PGCLIENTENCODING PGDATABASE LC_COLLATE "
                                        "LC_CTYPE LC_MONETARY LC_NUMERIC LC_TIME LANG"
                                      : "LANGUAGE LC_ALL PGCLIENTENCODING PGDATABASE",
                   " ", -1);
    for (char **name = unset_names; *name; name++)
        g_unsetenv(*name);
    if (options->bindir)
        private_server_clear_environment();
    const char *const variables[][2] = {
        {"LC_MESSAGES", "C"},
        {"PGTZ", "America/Los_Angeles"},
        {"PGDATESTYLE", "Postgres, MDY"},
        {"PGOPTIONS", session_options},
        {"PGAPPNAME", "pg_regress"},
        {"PGCLIENTENCODING", options->encoding},
        {"PG_ABS_SRCDIR", options->input_directory},
        {"PG_ABS_BUILDDIR", options->output_directory},
        {"PG_LIBDIR", arguments_get_string(arguments, OPTION_DLPATH)},
        {"PG_DLSUFFIX", ".so"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        set_environment_variable(variables[i][0], variables[i][1]);
    if (options->bindir)
        return;
    if (arguments_has_option(arguments, OPTION_HOST))
        g_unsetenv("PGHOSTADDR");
    set_environment_variable("PGHOST", arguments_get_string(arguments, OPTION_HOST));
    set_environment_variable("PGPORT", options->port);
    set_environment_variable("PGUSER", arguments_get_string(arguments, OPTION_USER));
}

[[nodiscard]] static bool write_junit_report(const char *path, const GPtrArray *tests,
                                             GError **error) {
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) owned_strings = g_ptr_array_new_with_free_func(g_free);
    EACH (const RegressTest, test, tests) {
        char *details = g_strconcat(test->notes->str, test->diff_output->str, nullptr);
        char *file = g_strdup_printf("specs/%s.spec", test->name);
        const ReportCase entry = {.suite_name = (char *)"isolation",
                                  .name = test->name,
                                  .path = file,
                                  .elapsed_seconds = test->elapsed_seconds,
                                  .details = details,
                                  .verdict = !test->is_done || test->fatal_error ? VERDICT_ERROR
                                             : test->has_passed                  ? VERDICT_PASS
                                             : test->is_failure_ignored          ? VERDICT_SKIPPED
                                                                                 : VERDICT_FAIL,
                                  .message = test->fatal_error ? test->fatal_error
                                             : test->is_done
                                                 ? "the output differs from the expected file"
                                                 : "not run"};
        g_ptr_array_add(owned_strings, details);
        g_ptr_array_add(owned_strings, file);
        g_ptr_array_add(cases, g_memdup2(&entry, sizeof entry));
    }
    g_autoptr(GString) report = g_string_new(nullptr);
    report_append_junit(report, nullptr, cases);
    return output_write_file(path, report, error);
}

[[nodiscard]] static bool create_directory(const char *parent, const char *name, GError **error) {
    g_autofree char *path = g_build_filename(parent, name, nullptr);
    return g_mkdir_with_parents(path, 0777) == 0 ||
           error_set(error, ERROR_INPUT, "could not create directory \"%s\": %s", path,
                     g_strerror(errno));
}

[[nodiscard]] static int run_suite(const RegressOptions *options, const char *junit_path,
                                   GError **error) {
    g_autofree char *summary_path =
        g_build_filename(options->output_directory, "regression.out", nullptr);
    g_autofree char *diff_path =
        g_build_filename(options->output_directory, "regression.diffs", nullptr);
    g_autoptr(GString) summary = g_string_new(nullptr);
    g_autoptr(GString) diff_text = g_string_new(nullptr);
    TapReporter tap = {options, summary, diff_text, 0, 0};
    g_autoptr(GError) suite_error = nullptr;
    if (!options->bindir)
        print_tap_text(&tap, stdout, "# using postmaster on %s, %s%s\n",
                       g_getenv("PGHOST") ? g_getenv("PGHOST") : "Unix socket",
                       g_getenv("PGPORT") ? "port " : "default port",
                       g_getenv("PGPORT") ? g_getenv("PGPORT") : "");
    g_autoptr(GPtrArray) tests = regress_read_tests(options, &suite_error);
    if (!tests || !create_directory(options->output_directory, "results", &suite_error) ||
        (options->bindir && !create_directory(options->output_directory, "log", &suite_error)) ||
        !regress_run_tests(options, tests,
                           &(RegressListener){handle_note, handle_test_result, &tap},
                           &suite_error)) {
        print_tap_comment(&tap, stderr, suite_error->message);
        print_tap_text(&tap, stdout, "Bail out!\n");
    } else if (tap.failed_count) {
        print_tap_text(&tap, stdout, "1..%u\n", tests->len);
        print_tap_text(&tap, stderr, "# %d of %u tests failed.\n", tap.failed_count, tests->len);
        if (diff_text->len)
            print_tap_text(
                &tap, stderr,
                "# The differences that caused some tests to fail can be viewed in the file "
                "\"%s\".\n",
                diff_path);
        print_tap_text(
            &tap, stderr,
            "# A copy of the test summary that you see above is saved in the file \"%s\".\n",
            summary_path);
    } else if (tap.ignored_count) {
        print_tap_text(&tap, stdout,
                       "1..%u\n# %d of %u tests failed, and the schedule ignores those.\n",
                       tests->len, tap.ignored_count, tests->len);
    } else {
        print_tap_text(&tap, stdout, "1..%u\n# All %u tests passed.\n", tests->len, tests->len);
    }
    remove(summary_path);
    remove(diff_path);
    const bool written =
        ((!tap.failed_count && !suite_error) ||
         output_write_file(summary_path, summary, suite_error ? nullptr : error)) &&
        (!diff_text->len || output_write_file(diff_path, diff_text, error)) &&
        (!junit_path || !tests || write_junit_report(junit_path, tests, error));
    return suite_error || !written ? EXIT_INVALID_INPUT : tap.failed_count ? EXIT_FAIL : EXIT_PASS;
}

static char *get_absolute_path_option(const CommandLineArguments *arguments, OptionId option) {
    return g_canonicalize_filename(
        arguments_has_option(arguments, option) ? arguments_get_string(arguments, option) : ".",
        nullptr);
}

/* Returns the bin directory for a temporary instance. An empty --bindir selects the PostgreSQL on
 * PATH. */
[[nodiscard]] static char *find_bindir(const CommandLineArguments *arguments, GError **error) {
    const char *option_value = arguments_get_string(arguments, OPTION_BINDIR);
    g_autofree char *initdb =
        option_value && !*option_value ? g_find_program_in_path("initdb") : nullptr;
    g_autofree char *path_bindir = initdb ? g_path_get_dirname(initdb) : nullptr;
    return installation_find_bindir(option_value && *option_value ? option_value : path_bindir,
                                    error);
}

[[nodiscard]] static bool parse_numeric_options(const CommandLineArguments *arguments,
                                                RegressOptions *options, GError **error) {
    int port = 0;
    return arguments_parse_int(arguments, OPTION_JOBS, 1, MAX_WORKER_COUNT, &options->worker_count,
                               error) &&
           arguments_parse_int(arguments, OPTION_REPEAT, 1, 100000, &options->repeat_count,
                               error) &&
           arguments_parse_int(arguments, OPTION_MAX_CONNECTIONS, 0, INT32_MAX,
                               &options->max_connections, error) &&
           arguments_parse_int(arguments, OPTION_PORT, 1, UINT16_MAX, &port, error) &&
           arguments_parse_int(arguments, OPTION_MAX_CONCURRENT_TESTS, 0, INT32_MAX,
                               &options->max_concurrent_tests, error) &&
           arguments_parse_duration(arguments, OPTION_STEP_TIMEOUT, 1000, &options->step_timeout_us,
                                    error) &&
           (options->worker_count == 1 || arguments_has_option(arguments, OPTION_TEMP_INSTANCE) ||
            error_set(error, ERROR_INPUT,
                      "-j needs --temp-instance: tests on one server would disturb each other"));
}

int cli_execute_regress_command(const CommandLineArguments *arguments, GError **error) {
    if (arguments_has_option(arguments, OPTION_CONFIG_AUTH))
        return EXIT_PASS;
    g_autofree char *input_directory = get_absolute_path_option(arguments, OPTION_INPUTDIR);
    g_autofree char *output_directory = get_absolute_path_option(arguments, OPTION_OUTPUTDIR);
    g_autofree char *expected_directory =
        arguments_has_option(arguments, OPTION_EXPECTEDDIR)
            ? get_absolute_path_option(arguments, OPTION_EXPECTEDDIR)
            : nullptr;
    g_autoptr(GPtrArray) roles = arguments_get_list(arguments, OPTION_CREATE_ROLE);
    g_auto(GStrv) names = g_strsplit(arguments_has_option(arguments, OPTION_DBNAME)
                                         ? arguments_get_string(arguments, OPTION_DBNAME)
                                         : "isolation_regression",
                                     ",", -1);
    g_autoptr(GPtrArray) databases = g_ptr_array_new();
    for (char **name = names; *name; name++)
        g_ptr_array_add(databases, *name);
    RegressOptions options = {
        .input_directory = input_directory,
        .output_directory = output_directory,
        .expected_directory = expected_directory,
        .schedule_paths = arguments->option_values[OPTION_SCHEDULE_FILE],
        .extra_tests = arguments->operands,
        .databases = databases,
        .roles = roles,
        .extensions = arguments->option_values[OPTION_LOAD_EXTENSION],
        .temp_configs = arguments->option_values[OPTION_TEMP_CONFIG],
        .encoding = arguments_get_string(arguments, OPTION_ENCODING),
        .launcher = arguments_get_string(arguments, OPTION_LAUNCHER),
        .port = arguments_get_string(arguments, OPTION_PORT),
        .no_locale = arguments_has_option(arguments, OPTION_NO_LOCALE),
        .debug = arguments_has_option(arguments, OPTION_DEBUG),
        .use_existing = arguments_has_option(arguments, OPTION_USE_EXISTING),
        .should_update_expected = arguments_has_option(arguments, OPTION_UPDATE),
        .worker_count = 1,
        .repeat_count = 1,
        .step_timeout_us = tester_get_default_timeout_us(),
    };
    const char *junit_path = arguments_get_string(arguments, OPTION_JUNIT);
    if (!databases->len)
        error_set(error, ERROR_INPUT, "no database name was specified");
    if (*error || !parse_numeric_options(arguments, &options, error) ||
        !create_directory(
            output_directory,
            arguments_has_option(arguments, OPTION_MAKE_TESTTABLESPACE_DIR) ? "testtablespace" : "",
            error) ||
        (junit_path && !output_check_file_writable(junit_path, error)))
        return EXIT_INVALID_INPUT;
    g_autofree char *bindir = arguments_has_option(arguments, OPTION_TEMP_INSTANCE)
                                  ? find_bindir(arguments, error)
                                  : nullptr;
    if (*error)
        return EXIT_INVALID_INPUT;
    options.bindir = bindir;
    set_test_environment(arguments, &options);
    return run_suite(&options, junit_path, error);
}
