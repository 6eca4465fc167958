/* Distributes the tests among worker threads, each with its own server, and reports the results in
 * schedule order. */
#include "isolationtester/regress.h"

#include "base/interrupt.h"
#include "isolationtester/tester.h"
#include "isolationtester/transcript.h"
#include "pg/child_process.h"
#include "spec/spec_loader.h"

#include <errno.h>
#include <pthread.h>

typedef struct {
    const RegressOptions *options;
    pthread_mutex_t mutex;
    pthread_cond_t state_changed;
    GPtrArray *queue;
    guint next_test_index;
    int started_worker_count, running_worker_count;
    char *startup_message;
    GError *error;
    bool is_stopping;
} RegressSuite;

typedef struct {
    GString *output;
    RegressTest *test;
} TranscriptRecorder;

static void record_event(void *context, const TesterEvent *event) {
    const TranscriptRecorder *recorder = context;
    if (event->kind == TESTER_EVENT_DIAGNOSTIC)
        g_string_append_printf(recorder->test->notes, "%s\n", event->text);
    transcript_append_event(recorder->output, event);
}

/* Runs the spec in `file`, and returns the status with which isolationtester would exit. */
static int run_spec(const RegressOptions *options, ConnectionParams connection_params,
                    const char *path, FILE *file, TranscriptRecorder *recorder,
                    bool *is_connection_lost) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(SourceFile) source = source_file_read_bytes(path, file, &error);
    g_autoptr(Spec) spec = source ? spec_parse_classic(source, &error) : nullptr;
    if (!spec) {
        g_string_append_printf(recorder->output, "%s\n", error->message);
        return 1;
    }
    const TesterOptions tester = {connection_params, options->step_timeout_us, record_event,
                                  recorder};
    return tester_run_spec(spec, &tester, is_connection_lost) ? 0 : 1;
}

static int run_spec_with_launcher(const RegressOptions *options, ConnectionParams connection_params,
                                  const char *path, GString *output) {
    g_autofree char *executable_path = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *command =
        g_strdup_printf("%s \"$1\" transcript '' < \"$2\" 2>&1", options->launcher);
    const char *arguments[] = {"/bin/sh", "-c", command, "sh", executable_path, path, nullptr};
    const char *const variables[][2] = {{"PGHOST", connection_params.host},
                                        {"PGPORT", connection_params.port},
                                        {"PGUSER", connection_params.user},
                                        {"PGDATABASE", connection_params.database},
                                        {"PGAPPNAME", connection_params.application_name}};
    g_auto(GStrv) environment = g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        environment = variables[i][1]
                          ? g_environ_setenv(environment, variables[i][0], variables[i][1], TRUE)
                          : environment;
    g_autofree char *captured_output = nullptr;
    int status = 1 << 8;
    g_spawn_sync(nullptr, (char **)arguments, environment, G_SPAWN_DEFAULT, nullptr, nullptr,
                 &captured_output, nullptr, &status, nullptr);
    g_string_append(output, captured_output ? captured_output : "");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void report_connection_loss(RegressTest *test, PrivateServer *server) {
    if (!server) {
        g_string_append(test->notes, "the connection to the server was lost; see its log\n");
        return;
    }
    g_autofree char *tail =
        log_read_tail_after_crash(server->log_path, 2 * DEFAULT_TAIL_LINE_COUNT);
    /* Wait for crash recovery to finish, so that the next test does not fail too. */
    g_autoptr(GError) error = nullptr;
    g_autoptr(Connection) connection =
        private_server_wait_for_connection(server, "postgres", &error);
    g_string_append_printf(test->notes, "the connection to the server was lost; %s ends:\n%s\n",
                           server->log_path, tail);
    if (!connection && !test->fatal_error)
        test->fatal_error = g_strdup(error->message);
}

[[nodiscard]] static bool run_test_iteration(const RegressOptions *options, PrivateServer *server,
                                             RegressTest *test, int iteration) {
    g_autofree char *spec_path = regress_find_file(options, "specs", test->name, ".spec");
    g_autofree char *application_name = g_strconcat("isolation/", test->name, nullptr);
    g_autoptr(GString) output = g_string_new(nullptr);
    ConnectionParams connection_params =
        server ? private_server_get_params(server, options->databases->pdata[0])
               : (ConnectionParams){.database = options->databases->pdata[0]};
    connection_params.application_name = application_name;
    FILE *file = fopen(spec_path, "rbe");
    if (!file) {
        test->fatal_error = g_strdup_printf("could not open file \"%s\" for reading: %s", spec_path,
                                            g_strerror(errno));
        return false;
    }
    bool is_connection_lost = false;
    const int status = options->launcher
                           ? run_spec_with_launcher(options, connection_params, spec_path, output)
                           : run_spec(options, connection_params, spec_path, file,
                                      &(TranscriptRecorder){output, test}, &is_connection_lost);
    fclose(file);

    g_autofree char *result_path =
        iteration > 1 ? g_strdup_printf("%s/results/%s.%d.out", options->output_directory,
                                        test->name, iteration)
                      : g_strdup_printf("%s/results/%s.out", options->output_directory, test->name);
    g_autofree char *directory = g_path_get_dirname(result_path);
    g_autoptr(GError) error = nullptr;
    g_mkdir_with_parents(directory, 0777);
    if (!g_file_set_contents_full(result_path, output->str, (gssize)output->len,
                                  G_FILE_SET_CONTENTS_NONE, 0666, &error))
        test->fatal_error = g_strdup(error->message);
    const bool passed = !test->fatal_error && !interrupt_is_pending() &&
                        regress_compare_output(options, test, result_path, output,
                                               options->should_update_expected && iteration == 1 &&
                                                   !status && !is_connection_lost) &&
                        !status;
    if (status)
        g_string_append_printf(test->notes, "(test process exited with exit code %d)\n", status);
    if (is_connection_lost && !passed && !interrupt_is_pending())
        report_connection_loss(test, server);
    if (!passed && options->repeat_count > 1)
        g_string_append_printf(test->notes, "run %d of %d differed: %s\n", iteration,
                               options->repeat_count, result_path);
    if (passed && iteration > 1)
        remove(result_path);
    return passed;
}

static void run_test(const RegressOptions *options, PrivateServer *server, RegressTest *test) {
    const int64_t start_time_us = g_get_monotonic_time();
    test->has_passed = true;
    for (int iteration = 1;
         iteration <= options->repeat_count && !test->fatal_error && !interrupt_is_pending();
         iteration++)
        test->has_passed &= run_test_iteration(options, server, test, iteration);
    test->elapsed_seconds =
        (double)(g_get_monotonic_time() - start_time_us) / G_USEC_PER_SEC / options->repeat_count;
}

static void *run_worker_thread(void *argument) {
    RegressSuite *suite = argument;
    const RegressOptions *options = suite->options;
    pthread_mutex_lock(&suite->mutex);
    const int worker_index = suite->started_worker_count++;
    pthread_mutex_unlock(&suite->mutex);
    g_autoptr(GError) error = nullptr;
    PrivateServer *server =
        options->bindir ? regress_start_instance(options, worker_index, &error) : nullptr;
    const bool is_ready = !error && regress_prepare_databases(options, server, &error);

    pthread_mutex_lock(&suite->mutex);
    if (!is_ready && !suite->error)
        suite->error = g_steal_pointer(&error);
    if (server && !suite->startup_message)
        suite->startup_message = g_strdup_printf("using temp instance on port %s with PID %ld",
                                                 server->port, (long)server->pid);
    while (!suite->error && !suite->is_stopping && suite->next_test_index < suite->queue->len &&
           !interrupt_is_pending()) {
        RegressTest *test = suite->queue->pdata[suite->next_test_index++];
        pthread_cond_signal(&suite->state_changed);
        pthread_mutex_unlock(&suite->mutex);
        run_test(options, server, test);
        pthread_mutex_lock(&suite->mutex);
        test->is_done = !interrupt_is_pending();
        suite->is_stopping |= test->fatal_error && options->worker_count == 1;
    }
    suite->running_worker_count--;
    pthread_cond_signal(&suite->state_changed);
    pthread_mutex_unlock(&suite->mutex);
    private_server_free(server);
    return nullptr;
}

static int compare_durations_descending(const void *left, const void *right) {
    const double difference = (*(RegressTest *const *)right)->estimated_seconds -
                              (*(RegressTest *const *)left)->estimated_seconds;
    return (difference > 0) - (difference < 0);
}

/* Passes each result to `listener` as soon as all earlier tests are done. The caller holds
 * `suite->mutex`. */
static void report_results_in_order(RegressSuite *suite, const GPtrArray *tests,
                                    const RegressListener *listener) {
    bool is_startup_reported = false;
    for (guint reported_count = 0; reported_count < tests->len && !suite->error;) {
        const RegressTest *test = tests->pdata[reported_count];
        if (suite->startup_message && !is_startup_reported)
            listener->on_note(listener->context, suite->startup_message);
        is_startup_reported = suite->startup_message != nullptr;
        if (test->is_done && test->fatal_error)
            error_set(&suite->error, ERROR_INPUT, "%s", test->fatal_error);
        else if (test->is_done)
            listener->on_test(listener->context, tests, reported_count++);
        else if (suite->running_worker_count)
            pthread_cond_wait(&suite->state_changed, &suite->mutex);
        else
            error_set(&suite->error, ERROR_INTERRUPTED, "interrupted%s%s",
                      test->notes->len ? ": " : "", g_strchomp(test->notes->str));
    }
}

bool regress_run_tests(const RegressOptions *options, GPtrArray *tests,
                       const RegressListener *listener, GError **error) {
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    RegressSuite suite = {.options = options,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .state_changed = PTHREAD_COND_INITIALIZER,
                          .queue = queue};
    const int thread_count = CLAMP((int)tests->len, 1, options->worker_count);
    g_ptr_array_extend(queue, tests, nullptr, nullptr);
    if (thread_count > 1) {
        regress_load_durations(options, tests);
        g_ptr_array_sort(queue, compare_durations_descending);
    }
    g_autofree pthread_t *threads = g_new0(pthread_t, (size_t)thread_count);
    pthread_mutex_lock(&suite.mutex);
    while (suite.running_worker_count < thread_count &&
           pthread_create(&threads[suite.running_worker_count], nullptr, run_worker_thread,
                          &suite) == 0)
        suite.running_worker_count++;
    const int created_thread_count = suite.running_worker_count;
    report_results_in_order(&suite, tests, listener);
    pthread_mutex_unlock(&suite.mutex);
    for (int i = 0; i < created_thread_count; i++)
        pthread_join(threads[i], nullptr);
    g_free(suite.startup_message);
    if (suite.error)
        g_propagate_error(error, suite.error);
    else if (options->bindir && tests->len > 1)
        regress_store_durations(options, tests);
    return !suite.error;
}
