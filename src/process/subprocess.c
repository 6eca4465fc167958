#include "process/subprocess.h"

#include "base/poll_set.h"
#include "process/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_LOG_BYTES = 4000;
constexpr int LOG_TAIL_LINE_COUNT = 12;
constexpr int READ_BUFFER_BYTES = 65536;
constexpr int PIPE_CAPACITY_BYTES = 1024 * 1024;
constexpr int EXIT_STATUS_NOT_EXECUTABLE = 126;
constexpr int EXIT_STATUS_NOT_FOUND = 127;
constexpr int EXIT_STATUS_SIGNAL_BASE = 128;

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

Subprocess *subprocess_start_command(const char *command, const char *working_directory,
                                     char *const *environment, bool keeps_output, GError **error) {
    int control_sockets[2] = {-1, -1}, stdout_pipe[2] = {-1, -1}, stderr_pipe[2] = {-1, -1};
    const bool is_open = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control_sockets) == 0 &&
                         pipe2(stdout_pipe, O_CLOEXEC) == 0 && pipe2(stderr_pipe, O_CLOEXEC) == 0;
    const pid_t supervisor_pid =
        is_open ? supervisor_start_process(&(SupervisorConfig){
                      command, working_directory, environment, stdout_pipe[1],
                      keeps_output ? stderr_pipe[1] : stdout_pipe[1], control_sockets[1]})
                : -1;
    if (supervisor_pid < 0)
        error_set(error, ERROR_SERVER, "cannot start a command: %s", g_strerror(errno));
    close_descriptor(&control_sockets[1]);
    close_descriptor(&stdout_pipe[1]);
    close_descriptor(&stderr_pipe[1]);

    g_autoptr(Subprocess) subprocess = g_new(Subprocess, 1);
    *subprocess = (Subprocess){.supervisor_pid = supervisor_pid,
                               .control_socket = control_sockets[0],
                               .pipes = {stdout_pipe[0], stderr_pipe[0]},
                               .output = keeps_output ? g_string_new(nullptr) : nullptr,
                               .log = g_string_new(nullptr)};
    for (size_t i = 0; i < G_N_ELEMENTS(subprocess->pipes); i++) {
        fcntl(subprocess->pipes[i], F_SETFL, O_NONBLOCK);
        /* Enlarge the pipe, because pgweave does not read it while a statement of the command
         * runs. */
        fcntl(subprocess->pipes[i], F_SETPIPE_SZ, PIPE_CAPACITY_BYTES);
    }
    return supervisor_pid < 0 ? nullptr : g_steal_pointer(&subprocess);
}

void subprocess_free(Subprocess *subprocess) {
    /* Use shutdown(), because a supervisor forked by another thread may briefly hold a duplicate of
     * this socket. */
    shutdown(subprocess->control_socket, SHUT_RDWR);
    while (subprocess->supervisor_pid > 0 && waitpid(subprocess->supervisor_pid, nullptr, 0) < 0 &&
           errno == EINTR)
        continue;
    close_descriptor(&subprocess->control_socket);
    close_descriptor(&subprocess->pipes[0]);
    close_descriptor(&subprocess->pipes[1]);
    if (subprocess->output)
        g_string_free(subprocess->output, TRUE);
    g_string_free(subprocess->log, TRUE);
    g_free(subprocess);
}

void subprocess_add_poll_fds(const Subprocess *subprocess, GArray *sockets) {
    poll_set_add_socket(sockets, subprocess->control_socket, true, false);
    for (size_t i = 0; i < G_N_ELEMENTS(subprocess->pipes); i++)
        poll_set_add_socket(sockets, subprocess->pipes[i],
                            !subprocess_has_output_overflow(subprocess), false);
}

static void read_pipe(Subprocess *subprocess, size_t index) {
    GString *text = index == 0 && subprocess->output ? subprocess->output : subprocess->log;
    char chunk[READ_BUFFER_BYTES];
    ssize_t byte_count = -1;
    while (!subprocess_has_output_overflow(subprocess) &&
           (byte_count = read(subprocess->pipes[index], chunk, sizeof chunk)) > 0) {
        subprocess->output_byte_count += (size_t)byte_count;
        g_string_append_len(text, chunk, byte_count);
        g_string_erase(subprocess->log, 0, MAX((gssize)subprocess->log->len - MAX_LOG_BYTES, 0));
    }
    if (byte_count == 0)
        close_descriptor(&subprocess->pipes[index]);
}

void subprocess_handle_io(Subprocess *subprocess, const GArray *sockets) {
    int status = W_EXITCODE(0, SIGKILL);
    const bool has_exit_status =
        !subprocess->has_exited &&
        (!sockets || poll_set_is_socket_ready(sockets, subprocess->control_socket)) &&
        recv(subprocess->control_socket, &status, sizeof status, MSG_DONTWAIT) >= 0;
    for (size_t i = 0; i < G_N_ELEMENTS(subprocess->pipes); i++)
        if (subprocess->pipes[i] >= 0 && (has_exit_status || !sockets ||
                                          poll_set_is_socket_ready(sockets, subprocess->pipes[i])))
            read_pipe(subprocess, i);
    if (!has_exit_status)
        return;
    subprocess->has_exited = true;
    subprocess->wait_status = status;
    close_descriptor(&subprocess->control_socket);
}

void subprocess_clear_log(Subprocess *subprocess) {
    subprocess_handle_io(subprocess, nullptr);
    g_string_truncate(subprocess->log, 0);
    subprocess->output_byte_count = 0;
}

int subprocess_get_exit_status(const Subprocess *subprocess) {
    return WIFSIGNALED(subprocess->wait_status)
               ? EXIT_STATUS_SIGNAL_BASE + WTERMSIG(subprocess->wait_status)
               : WEXITSTATUS(subprocess->wait_status);
}

char *subprocess_describe_exit(const Subprocess *subprocess) {
    const int status = subprocess_get_exit_status(subprocess);
    if (status > EXIT_STATUS_SIGNAL_BASE && status < EXIT_STATUS_SIGNAL_BASE + SIGRTMIN)
        return g_strdup_printf("was killed by SIG%s (status %d)",
                               sigabbrev_np(status - EXIT_STATUS_SIGNAL_BASE), status);
    if (status == EXIT_STATUS_NOT_FOUND || status == EXIT_STATUS_NOT_EXECUTABLE)
        return g_strdup_printf(
            "%s (status %d)",
            status == EXIT_STATUS_NOT_FOUND ? "was not found" : "cannot be executed", status);
    return g_strdup_printf("exited with status %d", status);
}

char *subprocess_get_log_tail(const Subprocess *subprocess, const char *secret) {
    const GString *source =
        subprocess->log->len || !subprocess->output ? subprocess->log : subprocess->output;
    const size_t tail_length = MIN(source->len, MAX_LOG_BYTES);
    g_autofree char *valid_text =
        g_utf8_make_valid(source->str + source->len - tail_length, (gssize)tail_length);
    g_autoptr(GString) text = g_string_new(g_strchomp(valid_text));
    g_string_replace(text, secret, "***", 0);
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    const guint line_count = g_strv_length(lines);
    return g_strjoinv(
        "\n", lines + (line_count > LOG_TAIL_LINE_COUNT ? line_count - LOG_TAIL_LINE_COUNT : 0));
}
