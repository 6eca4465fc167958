/* Implements pg_isolation_regress: runs a schedule of specs and compares the output of each with
 * its expected file. regress_run_tests() starts worker threads, and joins them before it returns.
 */
#pragma once

#include "pg/private_server.h"

typedef struct {
    const char *input_directory, *output_directory; /* Absolute paths. */
    const char *expected_directory;                 /* An absolute path, or nullptr. */
    const GPtrArray *schedule_paths, *extra_tests;
    const GPtrArray *databases, *roles, *extensions, *temp_configs;
    const char *encoding;
    const char *launcher;
    const char *bindir; /* nullptr unless the tests run on a temporary instance. */
    const char *port;
    bool no_locale, debug, use_existing, should_update_expected;
    int max_connections, max_concurrent_tests;
    int worker_count, repeat_count;
    int64_t step_timeout_us;
} RegressOptions;

typedef struct {
    char *name;
    int group_size; /* The number of tests on the same schedule line. */
    bool is_first_in_group;
    bool is_failure_ignored;  /* True if an `ignore:` line of the schedule names the test. */
    double estimated_seconds; /* The cached or estimated duration. */

    bool is_done, has_passed;
    double elapsed_seconds;
    GString *notes;       /* The lines to print after the status line. */
    GString *diff_output; /* The text to append to regression.diffs. */
    char *fatal_error;    /* The error that aborts the suite, or nullptr. */
} RegressTest;

typedef struct {
    /* Both callbacks run on the thread that calls regress_run_tests(). `on_test` is called in
     * schedule order. */
    void (*on_note)(void *context, const char *note);
    void (*on_test)(void *context, const GPtrArray *tests, guint index);
    void *context;
} RegressListener;

/* Returns the RegressTests of the schedule files, followed by those of the command line, or nullptr
 * on error. The caller unrefs the array. */
[[nodiscard]] GPtrArray *regress_read_tests(const RegressOptions *options, GError **error);
/* Sets `estimated_seconds` of each test, from the duration cache if the cache has an entry. */
void regress_load_durations(const RegressOptions *options, GPtrArray *tests);
/* Writes the durations of the passed tests to the duration cache. */
void regress_store_durations(const RegressOptions *options, const GPtrArray *tests);
/* Returns the path of `subdirectory`/`name` with `extension` in the output directory if that file
 * exists, or else in the input directory. The caller frees the string. */
char *regress_find_file(const RegressOptions *options, const char *subdirectory, const char *name,
                        const char *extension);

/* Returns true if `output`, the contents of `result_path`, matches an expected file of `test`. On a
 * mismatch, overwrites the closest expected file and returns true if `may_update` is true, or else
 * appends a diff to `test->diff_output`. Errors set `test->fatal_error`. */
[[nodiscard]] bool regress_compare_output(const RegressOptions *options, RegressTest *test,
                                          const char *result_path, const GString *output,
                                          bool may_update);

/* Creates and starts the temporary instance of the worker with `worker_index`. Returns nullptr on
 * error. The caller frees the server. */
[[nodiscard]] PrivateServer *regress_start_instance(const RegressOptions *options, int worker_index,
                                                    GError **error);
/* Creates the databases, extensions and roles of `options`. `server` is nullptr for an existing
 * server. */
[[nodiscard]] bool regress_prepare_databases(const RegressOptions *options,
                                             const PrivateServer *server, GError **error);

/* Runs `tests` and reports each result to `listener`. Returns false if a fatal error or an
 * interrupt stopped the run; a failed test is not an error. */
[[nodiscard]] bool regress_run_tests(const RegressOptions *options, GPtrArray *tests,
                                     const RegressListener *listener, GError **error);
