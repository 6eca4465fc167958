#include "pg/installation.h"

#include <glob.h>
#include <stdlib.h>

static const char *const DEFAULT_BINDIR_PATTERNS[] = {
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/libexec/postgresql*",
    "/usr/local/pgsql/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
};

static char *capture_program_output(const char *program, const char *argument) {
    const char *arguments[] = {program, argument, nullptr};
    char *output = nullptr;
    g_spawn_sync(nullptr, (char **)arguments, nullptr,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, nullptr, nullptr, &output,
                 nullptr, nullptr, nullptr);
    return output ? g_strstrip(output) : nullptr;
}

/* Returns the major version of the server in `directory`, or 0 if there is no server. */
static int get_major_version(const char *directory) {
    g_autofree char *server = g_build_filename(directory, "postgres", nullptr);
    g_autofree char *initdb = g_build_filename(directory, "initdb", nullptr);
    g_autofree char *version_text = g_file_test(server, G_FILE_TEST_IS_EXECUTABLE)
                                        ? capture_program_output(initdb, "--version")
                                        : nullptr;
    const char *number = version_text ? strpbrk(version_text, G_CSET_DIGITS) : nullptr;
    return number ? (int)g_ascii_strtoll(number, nullptr, 10) : 0;
}

static void add_candidate(GPtrArray *candidates, const char *directory) {
    g_autofree char *initdb = directory ? g_build_filename(directory, "initdb", nullptr) : nullptr;
    g_autofree char *real_path = initdb ? realpath(initdb, nullptr) : nullptr;
    g_autofree char *real_directory = real_path ? g_path_get_dirname(real_path) : nullptr;
    if (real_directory &&
        !g_ptr_array_find_with_equal_func(candidates, real_directory, g_str_equal, nullptr))
        g_ptr_array_add(candidates, g_steal_pointer(&real_directory));
}

static void add_default_candidates(GPtrArray *candidates) {
    g_auto(GStrv) path = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "", ":", -1);
    for (char **directory = path; *directory; directory++)
        add_candidate(candidates, *directory);
    g_autofree char *pg_config_bindir = capture_program_output("pg_config", "--bindir");
    add_candidate(candidates, pg_config_bindir);
    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULT_BINDIR_PATTERNS); i++) {
        glob_t found = {0};
        glob(DEFAULT_BINDIR_PATTERNS[i], 0, nullptr, &found);
        for (size_t match = 0; match < found.gl_pathc; match++)
            add_candidate(candidates, found.gl_pathv[match]);
        globfree(&found);
    }
}

char *installation_find_bindir(const char *bindir, GError **error) {
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(g_free);
    if (bindir)
        add_candidate(candidates, bindir);
    else
        add_default_candidates(candidates);

    const char *newest = nullptr;
    int newest_major = 0;
    EACH (const char, directory, candidates) {
        const int major = get_major_version(directory);
        if (major > newest_major) {
            newest = directory;
            newest_major = major;
        }
    }
    if (newest_major >= MIN_MAJOR_VERSION)
        return g_strdup(newest);
    if (newest)
        error_set(error, ERROR_SERVER, "%s holds PostgreSQL %d, and pgweave needs %d or later",
                  newest, newest_major, MIN_MAJOR_VERSION);
    else if (bindir)
        error_set(error, ERROR_SERVER,
                  "no PostgreSQL server in %s: --bindir takes the directory that holds initdb and "
                  "postgres",
                  bindir);
    else
        error_set(error, ERROR_SERVER,
                  "no PostgreSQL server found: install one (on Debian, apt-get install "
                  "postgresql), or name one with --bindir or --dsn");
    return nullptr;
}
