/* Runs a command under a supervisor process, which terminates all of the command's descendants when
 * the command exits or when pgweave exits, even by SIGKILL. Any thread may start a supervisor. */
#pragma once

#include <sys/types.h>

typedef struct {
    const char *command;
    const char *working_directory;
    char *const *environment;
    int stdout_fd, stderr_fd;
    /* The supervisor writes the command's wait status to this socket after all descendants have
     * exited, and terminates the command when the peer closes the socket. */
    int control_socket;
} SupervisorConfig;

/* Returns the supervisor's process id, which the caller must reap, or -1 with errno set. */
[[nodiscard]] pid_t supervisor_start_process(const SupervisorConfig *config);
