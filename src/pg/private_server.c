#include "pg/private_server.h"

#include "base/interrupt.h"
#include "pg/child_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int STARTUP_TIMEOUT_US = 120 * G_USEC_PER_SEC;
constexpr int SHUTDOWN_TIMEOUT_US = 30 * G_USEC_PER_SEC;

bool private_server_append_to_file(const PrivateServer *server, const char *name, const char *text,
                                   GError **error) {
    g_autofree char *path = g_build_filename(server->data_directory, name, nullptr);
    const OsAccount owner = os_account_get_server_user();
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const bool is_written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) &&
                            (geteuid() != 0 || fchown(fd, owner.uid, owner.gid) == 0);
    if (!is_written)
        error_set(error, ERROR_SERVER, "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_written;
}

bool private_server_create_instances(const PrivateServerConfig *config, PrivateServer **servers,
                                     int count, GError **error) {
    char *directories[2] = {nullptr, nullptr};
    for (int i = 0; i < count; i++) {
        TempDirectory *directory =
            temp_directory_new(os_account_get_server_user(), !config->is_on_disk, error);
        if (!directory)
            return false;
        servers[i] = g_new(PrivateServer, 1);
        *servers[i] = (PrivateServer){
            .temp_directory = directory,
            .data_directory = g_build_filename(directory->path, "data", nullptr),
            .log_path = config->log_path ? g_strdup(config->log_path)
                                         : g_build_filename(directory->path, "log", nullptr),
            .port = g_strdup(config->port ? config->port : "5432"),
            .superuser = g_strdup(config->cluster.superuser),
        };
        directories[i] = servers[i]->data_directory;
    }
    bool is_ready = cluster_create_data_directories(&config->cluster, directories, count, error);
    for (int i = 0; is_ready && i < count; i++)
        is_ready = private_server_append_to_file(servers[i], "postgresql.conf",
                                                 config->configuration, error);
    return is_ready;
}

bool private_server_start_postmaster(PrivateServer *server, const PrivateServerConfig *config,
                                     GError **error) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arguments, g_build_filename(config->cluster.bindir, "postgres", nullptr));
    g_ptr_array_add(arguments, g_strconcat("-D", server->data_directory, nullptr));
    for (guint i = 0; config->settings && i < config->settings->len; i++)
        g_ptr_array_add(arguments, g_strconcat("--", config->settings->pdata[i], nullptr));
    g_ptr_array_add(arguments, g_strdup("--listen_addresses="));
    g_ptr_array_add(arguments, g_strconcat("--unix_socket_directories=",
                                           server->temp_directory->path, nullptr));
    g_ptr_array_add(arguments, g_strconcat("--port=", server->port, nullptr));

    /* These variables make dblink and postgres_fdw connect to this server by default. */
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "PGHOST", server->temp_directory->path, TRUE);
    environment = g_environ_setenv(environment, "PGPORT", server->port, TRUE);
    environment = g_environ_setenv(environment, "PGUSER", server->superuser, TRUE);
    server->pid =
        child_process_spawn_program(arguments, environment, server->temp_directory->path,
                                    os_account_get_server_user(), server->log_path, error);
    return server->pid != 0;
}

ConnectionParams private_server_get_params(const PrivateServer *server, const char *database) {
    return (ConnectionParams){.host = server->temp_directory->path,
                              .port = server->port,
                              .user = server->superuser,
                              .database = database};
}

/* Reads postmaster.pid instead of connecting, so that the log contains no rejected connections. */
static bool is_postmaster_ready(const PrivateServer *server) {
    g_autofree char *path = g_build_filename(server->data_directory, "postmaster.pid", nullptr);
    g_autofree char *text = nullptr;
    return g_file_get_contents(path, &text, nullptr, nullptr) &&
           (strstr(text, "\nready") || strstr(text, "\nstandby"));
}

Connection *private_server_wait_for_connection(PrivateServer *server, const char *database,
                                               GError **error) {
    const int64_t deadline = g_get_monotonic_time() + STARTUP_TIMEOUT_US;
    const ConnectionParams params = private_server_get_params(server, database);
    while (server->pid && g_get_monotonic_time() < deadline) {
        Connection *connection =
            is_postmaster_ready(server) ? connection_new(&params, nullptr) : nullptr;
        if (connection || !interrupt_check_pending(error))
            return connection;
        if (waitpid(server->pid, nullptr, WNOHANG) != 0)
            server->pid = 0;
        g_usleep(500);
    }
    g_autofree char *tail = log_read_tail(server->log_path, DEFAULT_TAIL_LINE_COUNT);
    error_set(error, ERROR_SERVER, "the private server did not start; its log ends:\n%s", tail);
    return nullptr;
}

void private_server_kill_postmaster(PrivateServer *server) {
    if (!server->pid)
        return;
    kill(server->pid, SIGQUIT);
    child_process_wait_for_exit(server->pid, SHUTDOWN_TIMEOUT_US);
    server->pid = 0;
}

void private_server_free(PrivateServer *server) {
    if (!server)
        return;
    private_server_kill_postmaster(server);
    temp_directory_free(server->temp_directory);
    g_free(server->data_directory);
    g_free(server->log_path);
    g_free(server->port);
    g_free(server->superuser);
    g_free(server);
}

double private_server_get_cpu_seconds(const PrivateServer *server) {
    /* The field indexes in /proc/PID/stat, counted from the field after the program name. */
    constexpr int PARENT_PID_FIELD = 1;
    constexpr int FIRST_TIME_FIELD = 11;
    constexpr int LAST_TIME_FIELD = 14;
    int64_t ticks = 0;
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, nullptr);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        g_autofree char *path = g_build_filename("/proc", name, "stat", nullptr);
        g_autofree char *text = nullptr;
        if (!g_ascii_isdigit(*name) || !g_file_get_contents(path, &text, nullptr, nullptr) ||
            !strrchr(text, ')'))
            continue;
        g_auto(GStrv) fields = g_strsplit(strrchr(text, ')') + 2, " ", -1);
        if (g_strv_length(fields) > LAST_TIME_FIELD &&
            (g_ascii_strtoll(name, nullptr, 10) == server->pid ||
             g_ascii_strtoll(fields[PARENT_PID_FIELD], nullptr, 10) == server->pid))
            for (int field = FIRST_TIME_FIELD; field <= LAST_TIME_FIELD; field++)
                ticks += g_ascii_strtoll(fields[field], nullptr, 10);
    }
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

void private_server_clear_environment(void) {
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "PG") && !g_str_has_prefix(*name, "PG_"))
            g_unsetenv(*name);
}
