/* Finds the expected output files of a test, compares the actual output with them, and reports the
 * shortest diff. */
#include "isolationtester/regress.h"

#include <sys/utsname.h>

constexpr int MAX_ALTERNATIVE_FILE_COUNT = 10;

/* Returns the file name that `resultmap` specifies for `test` on this platform, or nullptr. The
 * last matching entry takes precedence. The caller frees the string. */
static char *find_resultmap_file(const RegressOptions *options, RegressTest *test) {
    g_autofree char *path = g_build_filename(options->input_directory, "resultmap", nullptr);
    g_autofree char *text = nullptr;
    struct utsname system;
    if (!g_file_get_contents(path, &text, nullptr, nullptr) || uname(&system) != 0)
        return nullptr;
    g_autofree char *platform =
        g_strdup_printf("%s-%s-linux-gnu", system.machine,
                        g_str_has_suffix(system.machine, "86_64") ? "pc" : "unknown");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    char *mapped_name = nullptr;
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields =
            g_regex_split_simple("^([^:]*):([^:]*):([^=]*)=", g_strchomp(*line), 0, 0);
        if (g_strv_length(fields) != 5) {
            if (**line && !test->fatal_error)
                test->fatal_error =
                    g_strdup_printf("incorrectly formatted resultmap entry: %s", *line);
        } else if (g_str_equal(fields[1], test->name) && g_str_equal(fields[2], "out") &&
                   g_regex_match_simple(fields[3], platform, G_REGEX_ANCHORED, 0)) {
            g_free(mapped_name);
            mapped_name = g_strdup(fields[4]);
        }
    }
    return mapped_name;
}

static void add_path_with_alternatives(GPtrArray *candidates, const char *default_path,
                                       const char *mapped_name) {
    g_autofree char *directory = g_path_get_dirname(default_path);
    char *primary_path =
        mapped_name ? g_build_filename(directory, mapped_name, nullptr) : g_strdup(default_path);
    const char *dot = strrchr(primary_path, '.');
    g_ptr_array_add(candidates, primary_path);
    for (int number = 0; dot && number < MAX_ALTERNATIVE_FILE_COUNT; number++)
        g_ptr_array_add(candidates, g_strdup_printf("%.*s_%d%s", (int)(dot - primary_path),
                                                    primary_path, number, dot));
    if (mapped_name)
        g_ptr_array_add(candidates, g_strdup(default_path));
}

/* Returns the candidate expected files of `test`. pg_isolation_regress accepts --expecteddir but
 * ignores it, so this function searches both that directory and the default one. */
static GPtrArray *collect_expected_paths(const RegressOptions *options, RegressTest *test) {
    g_autofree char *mapped_name = find_resultmap_file(options, test);
    g_autofree char *default_path = regress_find_file(options, "expected", test->name, ".out");
    g_autofree char *override_path =
        options->expected_directory
            ? g_strdup_printf("%s/expected/%s.out", options->expected_directory, test->name)
            : nullptr;
    const bool has_default_file = g_file_test(default_path, G_FILE_TEST_EXISTS);
    GPtrArray *candidates = g_ptr_array_new_with_free_func(g_free);
    if (override_path && (!has_default_file || g_file_test(override_path, G_FILE_TEST_EXISTS)))
        add_path_with_alternatives(candidates, override_path, mapped_name);
    if (!override_path || has_default_file)
        add_path_with_alternatives(candidates, default_path, mapped_name);
    return candidates;
}

static const char *get_diff_options(void) {
    return g_getenv("PG_REGRESS_DIFF_OPTS") ? g_getenv("PG_REGRESS_DIFF_OPTS") : "-U3";
}

/* Returns the output of diff, which the caller frees. The shell expands `options`, as in
 * pg_regress, but not the file paths. */
static char *run_diff(const char *options, const char *expected, const char *result) {
    g_autofree char *command = g_strdup_printf("exec diff %s \"$1\" \"$2\" 2>&1", options);
    const char *arguments[] = {"/bin/sh", "-c", command, "sh", expected, result, nullptr};
    char *output = nullptr;
    g_spawn_sync(nullptr, (char **)arguments, nullptr, G_SPAWN_DEFAULT, nullptr, nullptr, &output,
                 nullptr, nullptr, nullptr);
    return output ? output : g_strdup("diff could not be run\n");
}

static const char *find_closest_expected_file(const GPtrArray *existing_paths,
                                              const char *result_path) {
    const char *closest_path = existing_paths->pdata[0];
    size_t min_line_count = SIZE_MAX;
    for (guint i = 0; existing_paths->len > 1 && i < existing_paths->len; i++) {
        g_autofree char *diff = run_diff("", existing_paths->pdata[i], result_path);
        size_t line_count = 0;
        for (const char *cursor = diff; (cursor = strchr(cursor, '\n')); cursor++)
            line_count++;
        closest_path = line_count < min_line_count ? existing_paths->pdata[i] : closest_path;
        min_line_count = MIN(min_line_count, line_count);
    }
    return closest_path;
}

[[nodiscard]] static bool update_expected_file(RegressTest *test, const char *path,
                                               const GString *output) {
    g_autoptr(GError) error = nullptr;
    g_autofree char *directory = g_path_get_dirname(path);
    g_mkdir_with_parents(directory, 0777);
    if (g_file_set_contents(path, output->str, (gssize)output->len, &error))
        g_string_append_printf(test->notes, "updated %s\n", path);
    else
        test->fatal_error = g_strdup(error->message);
    return !error;
}

bool regress_compare_output(const RegressOptions *options, RegressTest *test,
                            const char *result_path, const GString *output, bool may_update) {
    g_autoptr(GPtrArray) candidates = collect_expected_paths(options, test);
    g_autoptr(GPtrArray) existing_paths = g_ptr_array_new();
    EACH (char, path, candidates) {
        g_autofree char *expected = nullptr;
        size_t length;
        if (!g_file_get_contents(path, &expected, &length, nullptr)) {
            if (path_index == 0 && !may_update && !test->fatal_error)
                test->fatal_error =
                    g_strdup_printf("the expected file \"%s\" is missing; check \"%s\", "
                                    "then accept it with --update",
                                    path, result_path);
        } else if (length == output->len && memcmp(expected, output->str, length) == 0) {
            return !test->fatal_error;
        } else {
            g_ptr_array_add(existing_paths, path);
        }
    }
    if (test->fatal_error)
        return false;
    const char *closest_path = existing_paths->len
                                   ? find_closest_expected_file(existing_paths, result_path)
                                   : candidates->pdata[0];
    if (may_update)
        return update_expected_file(test, closest_path, output);
    g_autofree char *diff = run_diff(get_diff_options(), closest_path, result_path);
    g_string_append_printf(test->diff_output, "diff %s %s %s\n%s", get_diff_options(), closest_path,
                           result_path, diff);
    return false;
}
