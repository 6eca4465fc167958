#include "spec/migrations.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

/* A directory that is nested deeper than this is reported as a symbolic link loop. */
constexpr int MAX_DIRECTORY_DEPTH = 32;
constexpr int PADDED_NUMBER_WIDTH = 30;

bool migration_is_rollback(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    return g_regex_match_simple("(^|\\.)(?i:down|undo)\\.|^U[0-9._]+__", name, 0, 0);
}

static void append_natural_sort_key(GString *key, const char *text) {
    while (*text) {
        const size_t digit_count = strspn(text, "0123456789");
        for (size_t width = digit_count; digit_count && width < PADDED_NUMBER_WIDTH; width++)
            g_string_append_c(key, '0');
        g_string_append_len(key, *text == '/' ? "\1" : text, (gssize)MAX(digit_count, 1));
        text += MAX(digit_count, 1);
    }
}

/* Flyway sorts versioned files by version, regardless of their directory, and then runs its
 * repeatable files and callbacks. */
char *migration_build_sort_key(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    GString *key = g_string_new(nullptr);
    if (g_regex_match_simple("^V[0-9][0-9._]*__", name, 0, 0)) {
        *strstr(name, "__") = '\0';
        g_string_append_c(key, 'b');
        append_natural_sort_key(key, g_strdelimit(name, "_", '.'));
    } else if (g_str_has_prefix(name, "R__")) {
        g_string_append_printf(key, "c%s", name);
    } else {
        g_string_append_c(key, g_str_has_prefix(name, "afterMigrate") ? 'd' : 'a');
    }
    g_string_append_c(key, '\1');
    append_natural_sort_key(key, path);
    return g_string_free(key, FALSE);
}

static int compare_sort_keys(const void *left, const void *right, [[maybe_unused]] void *unused) {
    return strcmp(left, right);
}

[[nodiscard]] static bool set_read_error(const char *path, int error_number, GError **error) {
    return error_set(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(error_number));
}

/* Adds the migration at `path`, or all migrations below it, to `files`, which maps sort keys to
 * paths. */
[[nodiscard]] static bool add_path(GTree *files, const char *path, int depth, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        if (!g_regex_match_simple("\\.sql$", path, G_REGEX_CASELESS, 0) ||
            migration_is_rollback(path))
            return true;
        g_autofree char *key = migration_build_sort_key(path);
        g_tree_insert(files, g_strconcat(key, "\1", path, nullptr), g_strdup(path));
        return access(path, R_OK) == 0 || set_read_error(path, errno, error);
    }
    g_autoptr(GDir) directory =
        depth < MAX_DIRECTORY_DEPTH ? g_dir_open(path, 0, nullptr) : nullptr;
    if (!directory)
        return set_read_error(path, depth < MAX_DIRECTORY_DEPTH ? errno : ELOOP, error);
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *child_path = g_build_filename(path, name, nullptr);
        if (*name != '.' && !add_path(files, child_path, depth + 1, error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool add_glob_matches(GTree *files, const char *pattern, GError **error) {
    glob_t matches = {0};
    bool succeeded = true;
    glob(pattern, 0, nullptr, &matches);
    for (size_t i = 0; succeeded && i < matches.gl_pathc; i++)
        succeeded = add_path(files, matches.gl_pathv[i], 0, error);
    globfree(&matches);
    return succeeded;
}

static gboolean collect_path([[maybe_unused]] void *key, void *path, void *paths) {
    g_ptr_array_add(paths, g_strdup(path));
    return FALSE;
}

GPtrArray *migration_find_files(const char *path, GError **error) {
    g_autoptr(GTree) files = g_tree_new_full(compare_sort_keys, nullptr, g_free, g_free);
    bool succeeded;
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
        succeeded = add_path(files, path, 0, error);
    } else if (!g_file_test(path, G_FILE_TEST_EXISTS) && strpbrk(path, "*?[")) {
        succeeded = add_glob_matches(files, path, error);
    } else {
        g_tree_insert(files, g_strdup(path), g_strdup(path));
        succeeded = access(path, R_OK) == 0 || set_read_error(path, errno, error);
    }
    GPtrArray *paths = succeeded ? g_ptr_array_new_with_free_func(g_free) : nullptr;
    if (paths)
        g_tree_foreach(files, collect_path, paths);
    return paths;
}
