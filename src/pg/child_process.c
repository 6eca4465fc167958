#include "pg/child_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_TAIL_BYTES = 8000;
constexpr int CRASH_LOG_TIMEOUT_US = 1000000;

static void prepare_child(void *account) {
    setsid();
    os_account_drop_privileges(account);
    /* Changing the user clears the parent-death signal, so that signal is set afterwards. */
    prctl(PR_SET_PDEATHSIG, SIGQUIT);
}

pid_t child_process_spawn_program(const GPtrArray *arguments, char **environment,
                                  const char *directory, OsAccount account, const char *log_path,
                                  GError **error) {
    const int output_fd =
        open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (output_fd < 0)
        return error_set(error, ERROR_SERVER, "cannot write %s: %s", log_path, g_strerror(errno));
    g_autofree char **argument_vector = g_new0(char *, arguments->len + 1);
    memcpy(argument_vector, arguments->pdata, arguments->len * sizeof(char *));
    GPid pid = 0;
    g_autoptr(GError) cause = nullptr;
    g_spawn_async_with_fds(directory, argument_vector, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                           prepare_child, &account, &pid, -1, output_fd, output_fd, &cause);
    close(output_fd);
    if (cause)
        return error_set(error, ERROR_SERVER, "%s%s", cause->message,
                         geteuid() == 0 ? "\nPostgreSQL does not run as root, so its directory "
                                          "must be readable by every user"
                                        : "");
    return pid;
}

int child_process_wait_for_exit(pid_t pid, int64_t timeout_us) {
    const int64_t start_time_us = g_get_monotonic_time();
    int status = 0;
    for (int64_t elapsed_us = 0; waitpid(pid, &status, WNOHANG) == 0;
         elapsed_us = g_get_monotonic_time() - start_time_us) {
        if (elapsed_us > timeout_us)
            kill(pid, SIGKILL);
        if (elapsed_us > 2 * timeout_us)
            return W_EXITCODE(0, SIGKILL);
        g_usleep((gulong)CLAMP(elapsed_us / 32, 100, 10000));
    }
    return status;
}

char *log_read_tail(const char *log_path, guint max_line_count) {
    char tail[MAX_TAIL_BYTES + 1] = "";
    const int input_fd = open(log_path, O_RDONLY | O_CLOEXEC);
    if (input_fd >= 0) {
        const off_t size = lseek(input_fd, 0, SEEK_END);
        const ssize_t byte_count =
            pread(input_fd, tail, MAX_TAIL_BYTES, MAX(size - MAX_TAIL_BYTES, 0));
        tail[MAX(byte_count, 0)] = '\0';
        close(input_fd);
    }
    g_auto(GStrv) lines = g_strsplit(g_strchomp(tail), "\n", -1);
    const guint count = g_strv_length(lines);
    g_autofree char *joined =
        g_strjoinv("\n    ", lines + (count > max_line_count ? count - max_line_count : 0));
    return g_strconcat("    ", joined, nullptr);
}

char *log_read_tail_after_crash(const char *log_path, guint max_line_count) {
    const int64_t deadline = g_get_monotonic_time() + CRASH_LOG_TIMEOUT_US;
    for (;; g_usleep(1000)) {
        g_autofree char *tail = log_read_tail(log_path, max_line_count);
        if (strstr(tail, "terminating any other") || g_get_monotonic_time() > deadline)
            return g_steal_pointer(&tail);
    }
}
