#include "pg/cluster.h"

#include "base/interrupt.h"
#include "pg/child_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <unistd.h>

constexpr int INITDB_TIMEOUT_US = 300 * G_USEC_PER_SEC;
constexpr int LOCK_POLL_INTERVAL_US = 300;

static GPtrArray *build_initdb_arguments(const ClusterConfig *config) {
    GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arguments, g_build_filename(config->bindir, "initdb", nullptr));
    const char *const fixed_arguments[] = {"--pgdata=data", "--auth-local=trust",
                                           "--auth-host=reject", "--no-sync", "--lc-messages=C"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_arguments); i++)
        g_ptr_array_add(arguments, g_strdup(fixed_arguments[i]));
    g_ptr_array_add(arguments, g_strconcat("--username=", config->superuser, nullptr));
    if (config->locale)
        g_ptr_array_add(arguments, g_strconcat("--locale=", config->locale, nullptr));
    if (config->encoding)
        g_ptr_array_add(arguments, g_strconcat("--encoding=", config->encoding, nullptr));
    if (config->has_small_wal_segments)
        g_ptr_array_add(arguments, g_strdup("--wal-segsize=1"));
    for (char *const *argument = config->extra_arguments; argument && *argument; argument++)
        g_ptr_array_add(arguments, g_strdup(*argument));
    return arguments;
}

static char *compute_cache_key(const ClusterConfig *config) {
    g_autoptr(GPtrArray) arguments = build_initdb_arguments(config);
    g_autofree char *server_path = g_build_filename(config->bindir, "postgres", nullptr);
    struct stat status = {0};
    stat(server_path, &status);
    uint64_t key = hash_add_integer((uint64_t)status.st_size, (uint64_t)status.st_mtime);
    EACH (const char, argument, arguments)
        key = hash_add_string(key, argument);
    const char *const inherited_variables[] = {
        "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME", "LANG", "TZ"};
    for (size_t i = 0; !config->locale && i < G_N_ELEMENTS(inherited_variables); i++)
        key = hash_add_string(key, g_getenv(inherited_variables[i]));
    return g_strdup_printf("initdb-%016" PRIx64, key);
}

/* Returns a temporary directory whose subdirectory "data" is the new cluster. */
[[nodiscard]] static TempDirectory *run_initdb(const ClusterConfig *config, GError **error) {
    g_autoptr(TempDirectory) directory =
        temp_directory_new(os_account_get_initdb_user(), true, error);
    if (!directory)
        return nullptr;
    g_autoptr(GPtrArray) arguments = build_initdb_arguments(config);
    g_autofree char *log_path = g_build_filename(directory->path, "log", nullptr);
    const pid_t pid = child_process_spawn_program(arguments, nullptr, directory->path,
                                                  os_account_get_initdb_user(), log_path, error);
    const int status = pid ? child_process_wait_for_exit(pid, INITDB_TIMEOUT_US) : 0;
    if (!pid || !interrupt_check_pending(error))
        return nullptr;
    if (status == 0)
        return g_steal_pointer(&directory);
    g_autofree char *tail = log_read_tail(log_path, DEFAULT_TAIL_LINE_COUNT);
    error_set(error, ERROR_SERVER, "initdb failed:\n%s", tail);
    return nullptr;
}

/* Locks `cache_directory` and returns the lock's file descriptor. Returns -1 if the directory is
 * unusable, for example without a home directory, or if another process keeps the lock past the
 * timeout. */
static int lock_cache(const char *cache_directory) {
    struct stat status;
    if (g_mkdir_with_parents(cache_directory, 0700) != 0 || stat(cache_directory, &status) != 0 ||
        status.st_uid != geteuid() || chmod(cache_directory, 0700) != 0)
        return -1;
    const int lock_fd = open(cache_directory, O_RDONLY | O_CLOEXEC);
    const int64_t deadline = g_get_monotonic_time() + INITDB_TIMEOUT_US;
    while (lock_fd >= 0 && flock(lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (interrupt_is_pending() || g_get_monotonic_time() > deadline) {
            close(lock_fd);
            return -1;
        }
        g_usleep(LOCK_POLL_INTERVAL_US);
    }
    return lock_fd;
}

static void store_cache_entry(const char *cluster, const char *cache_directory,
                              const char *entry_path) {
    g_autofree char *partial_path = g_build_filename(cache_directory, "partial", nullptr);
    directory_remove_tree(partial_path);
    if (!directory_copy_tree(cluster, partial_path, (OsAccount){geteuid(), getegid()}, nullptr) ||
        rename(partial_path, entry_path) != 0)
        directory_remove_tree(partial_path);
}

bool cluster_create_data_directories(const ClusterConfig *config, char *const *directories,
                                     int count, GError **error) {
    g_autofree char *cache_directory = g_build_filename(g_get_user_cache_dir(), "pgweave", nullptr);
    g_autofree char *key = compute_cache_key(config);
    g_autofree char *source_path = g_build_filename(cache_directory, key, nullptr);
    g_autoptr(TempDirectory) initdb_directory = nullptr;

    const int lock_fd = lock_cache(cache_directory);
    bool is_ready = lock_fd >= 0 && g_file_test(source_path, G_FILE_TEST_IS_DIR);
    if (!is_ready && (initdb_directory = run_initdb(config, error))) {
        g_autofree char *entry_path = g_steal_pointer(&source_path);
        source_path = g_build_filename(initdb_directory->path, "data", nullptr);
        if (lock_fd >= 0)
            store_cache_entry(source_path, cache_directory, entry_path);
        is_ready = true;
    }
    if (lock_fd >= 0)
        close(lock_fd);
    for (int i = 0; is_ready && i < count; i++)
        is_ready =
            directory_copy_tree(source_path, directories[i], os_account_get_server_user(), error);
    return is_ready;
}
