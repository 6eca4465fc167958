/* Parses pg_regress schedule files, and locates the files of each test. */
#include "isolationtester/regress.h"

#include "base/source_file.h"

static void regress_test_free(void *data) {
    RegressTest *test = data;
    g_free(test->name);
    g_free(test->fatal_error);
    g_string_free(test->notes, TRUE);
    g_string_free(test->diff_output, TRUE);
    g_free(test);
}

static RegressTest *add_test(GPtrArray *tests, const char *name, int group_size,
                             bool is_first_in_group) {
    RegressTest *test = g_new(RegressTest, 1);
    *test = (RegressTest){.name = g_strdup(name),
                          .group_size = group_size,
                          .is_first_in_group = is_first_in_group,
                          .notes = g_string_new(nullptr),
                          .diff_output = g_string_new(nullptr)};
    g_ptr_array_add(tests, test);
    return test;
}

[[nodiscard]] static bool read_schedule_file(const RegressOptions *options, const char *path,
                                             GPtrArray *tests, GError **error) {
    g_autoptr(SourceFile) source = source_file_read_utf8(path, error);
    g_auto(GStrv) lines = source ? g_strsplit(source->text, "\n", -1) : nullptr;
    g_autoptr(GHashTable) ignored_names = string_set_new();
    for (int line_number = 1; lines && lines[line_number - 1]; line_number++) {
        const char *line = g_strchomp(lines[line_number - 1]);
        if (!*line || *line == '#')
            continue;
        if (g_str_has_prefix(line, "ignore: ")) {
            g_hash_table_add(ignored_names, g_strchug(g_strdup(line + strlen("ignore:"))));
            continue;
        }
        if (!g_str_has_prefix(line, "test: "))
            return error_set(error, ERROR_INPUT, "syntax error in schedule file \"%s\" line %d: %s",
                             path, line_number, line);
        g_auto(GStrv) names =
            g_regex_split_simple("\\s+", g_strchug(lines[line_number - 1] + strlen("test:")), 0, 0);
        const int group_size = (int)g_strv_length(names);
        if (options->max_concurrent_tests && group_size > options->max_concurrent_tests)
            return error_set(
                error, ERROR_INPUT,
                "too many parallel tests (more than %d) in schedule file \"%s\" line %d",
                options->max_concurrent_tests, path, line_number);
        for (int i = 0; i < group_size; i++)
            add_test(tests, names[i], group_size, i == 0)->is_failure_ignored =
                g_hash_table_contains(ignored_names, names[i]);
    }
    return source != nullptr;
}

GPtrArray *regress_read_tests(const RegressOptions *options, GError **error) {
    g_autoptr(GPtrArray) tests = g_ptr_array_new_with_free_func(regress_test_free);
    EACH (const char, path, options->schedule_paths)
        if (!read_schedule_file(options, path, tests, error))
            return nullptr;
    EACH (const char, name, options->extra_tests)
        add_test(tests, name, 1, true);
    return g_steal_pointer(&tests);
}

char *regress_find_file(const RegressOptions *options, const char *subdirectory, const char *name,
                        const char *extension) {
    g_autofree char *output_path =
        g_strdup_printf("%s/%s/%s%s", options->output_directory, subdirectory, name, extension);
    return g_file_test(output_path, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&output_path)
               : g_strdup_printf("%s/%s/%s%s", options->input_directory, subdirectory, name,
                                 extension);
}
