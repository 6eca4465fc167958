/* This code runs after fork() in a multithreaded program, so it makes only system calls. */
#include "process/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int EXIT_STATUS_EXEC_FAILED = 126;
constexpr int CONTROL_FD = 0;
constexpr int TERMINATION_TIMEOUT_NS = 200 * 1000 * 1000;

[[noreturn]] static void exec_command(const SupervisorConfig *config) {
    sigset_t empty_mask;
    sigemptyset(&empty_mask);
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(config->stdout_fd, STDOUT_FILENO) >= 0 &&
        dup2(config->stderr_fd, STDERR_FILENO) >= 0 &&
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) >= 0 &&
        chdir(config->working_directory) == 0) {
        closefrom(STDERR_FILENO + 1);
        execle("/bin/sh", "sh", "-c", config->command, (char *)nullptr, config->environment);
    }
    _exit(EXIT_STATUS_EXEC_FAILED);
}

static void handle_sigchld(int signal_number) {
    (void)signal_number;
}

/* Returns true on SIGCHLD. Returns false when `timeout` expires, or when the control socket closes
 * and `polls_control_socket` is set. */
static bool wait_for_child(bool polls_control_socket, const struct timespec *timeout) {
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGCHLD);
    return ppoll(&(struct pollfd){.fd = CONTROL_FD, .events = POLLIN}, polls_control_socket,
                 timeout, &mask) < 0;
}

static bool has_command_exited(pid_t command_pid, int *status) {
    int child_status;
    for (pid_t child_pid; (child_pid = waitpid(-1, &child_status, WNOHANG)) > 0;)
        if (child_pid == command_pid) {
            *status = child_status;
            return true;
        }
    return false;
}

/* Sends SIGKILL to every child process. Returns false if /proc does not list the children. */
[[nodiscard]] static bool kill_children(void) {
    const int children_fd = open("/proc/thread-self/children", O_RDONLY);
    pid_t child = 0;
    for (char digit; read(children_fd, &digit, 1) == 1;) {
        if (digit == ' ' && child)
            kill(child, SIGKILL);
        child = digit == ' ' ? 0 : child * 10 + (digit - '0');
    }
    return close(children_fd) == 0;
}

/* Kills the process group `group`, and then the descendants outside that group, which the
 * supervisor inherits as a subreaper one generation at a time. */
static void kill_descendants(pid_t group) {
    kill(-group, SIGKILL);
    while (waitpid(kill_children() ? -1 : -group, nullptr, 0) > 0)
        continue;
}

[[noreturn]] static void supervise_command(const SupervisorConfig *config) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = handle_sigchld}, nullptr);
    setsid();
    prctl(PR_SET_NAME, "supervisor");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t command_pid = fork();
    if (command_pid == 0)
        exec_command(config);
    if (command_pid < 0)
        _exit(EXIT_STATUS_EXEC_FAILED);
    setpgid(command_pid, command_pid);
    dup2(config->control_socket, CONTROL_FD);
    closefrom(CONTROL_FD + 1);

    int status = W_EXITCODE(0, SIGKILL);
    bool has_exited;
    while (!(has_exited = has_command_exited(command_pid, &status)) &&
           wait_for_child(true, nullptr))
        continue;
    if (!has_exited) {
        kill(-command_pid, SIGTERM);
        wait_for_child(false, &(struct timespec){.tv_nsec = TERMINATION_TIMEOUT_NS});
    }
    kill_descendants(command_pid);
    _exit(write(CONTROL_FD, &status, sizeof status) != sizeof status);
}

pid_t supervisor_start_process(const SupervisorConfig *config) {
    sigset_t full_mask, previous_mask;
    sigfillset(&full_mask);
    pthread_sigmask(SIG_SETMASK, &full_mask, &previous_mask);
    const pid_t supervisor_pid = fork();
    if (supervisor_pid == 0)
        supervise_command(config);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    return supervisor_pid;
}
