/* Caches the duration of each test, so that a parallel run can start the longest tests first. */
#include "isolationtester/regress.h"

static char *build_duration_cache_path(const RegressOptions *options) {
    return g_strdup_printf("%s/pgweave/times-%016" PRIx64, g_get_user_cache_dir(),
                           hash_add_string(0, options->input_directory));
}

/* Estimates the duration in seconds of an uncached test from the size of its expected output. */
static double estimate_duration(const RegressOptions *options, const RegressTest *test) {
    const double seconds_per_byte = 3e-6;
    g_autofree char *path = regress_find_file(options, "expected", test->name, ".out");
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, nullptr);
    return file ? seconds_per_byte * (double)g_mapped_file_get_length(file) : 0;
}

void regress_load_durations(const RegressOptions *options, GPtrArray *tests) {
    g_autofree char *path = build_duration_cache_path(options);
    g_autoptr(GKeyFile) cache = g_key_file_new();
    g_key_file_load_from_file(cache, path, G_KEY_FILE_NONE, nullptr);
    EACH (RegressTest, test, tests) {
        g_autofree char *key = g_uri_escape_string(test->name, nullptr, FALSE);
        test->estimated_seconds = g_key_file_has_key(cache, "seconds", key, nullptr)
                                      ? g_key_file_get_double(cache, "seconds", key, nullptr)
                                      : estimate_duration(options, test);
    }
}

void regress_store_durations(const RegressOptions *options, const GPtrArray *tests) {
    g_autofree char *path = build_duration_cache_path(options);
    g_autoptr(GKeyFile) cache = g_key_file_new();
    g_key_file_load_from_file(cache, path, G_KEY_FILE_NONE, nullptr);
    EACH (const RegressTest, test, tests) {
        g_autofree char *key = g_uri_escape_string(test->name, nullptr, FALSE);
        if (test->has_passed)
            g_key_file_set_double(cache, "seconds", key, test->elapsed_seconds);
    }
    g_autofree char *text = g_key_file_to_data(cache, nullptr, nullptr);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, nullptr);
}
