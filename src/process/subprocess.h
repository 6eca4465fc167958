/* Runs a shell command and captures its output. A supervisor process ensures that neither the
 * command nor its descendants outlive pgweave. A Subprocess is used by one thread, and only these
 * functions modify it. */
#pragma once

#include "base/base.h"

constexpr int MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

#define OUTPUT_OVERFLOW_MESSAGE "printed more than the limit of 16 MiB"

typedef struct {
    pid_t supervisor_pid;
    int control_socket, pipes[2]; /* each descriptor is -1 after it is closed */
    GString *output;              /* standard output; nullptr unless `keeps_output` was set */
    GString *log; /* the tail of standard error, and of standard output if `output` is nullptr */
    size_t output_byte_count;
    bool has_exited;
    int wait_status;
} Subprocess;

/* Starts `command` with /bin/sh. Returns nullptr and sets `error` if the supervisor cannot
 * start. */
[[nodiscard]] Subprocess *subprocess_start_command(const char *command,
                                                   const char *working_directory,
                                                   char *const *environment, bool keeps_output,
                                                   GError **error);
/* Terminates the command and all its descendants, and frees `subprocess`. */
void subprocess_free(Subprocess *subprocess);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Subprocess, subprocess_free)

void subprocess_add_poll_fds(const Subprocess *subprocess, GArray *sockets);
/* Reads available output and the exit status. `sockets` is the poll set after polling, or nullptr
 * to read every descriptor. */
void subprocess_handle_io(Subprocess *subprocess, const GArray *sockets);

static inline bool subprocess_has_output_overflow(const Subprocess *subprocess) {
    return subprocess->output_byte_count > MAX_OUTPUT_BYTES;
}

/* Discards the log, and resets the byte count to which MAX_OUTPUT_BYTES applies. */
void subprocess_clear_log(Subprocess *subprocess);

/* Returns the exit status as a shell reports it. Requires `subprocess->has_exited`. */
int subprocess_get_exit_status(const Subprocess *subprocess);
/* Returns a phrase such as "exited with status 1". The caller frees the result. */
char *subprocess_describe_exit(const Subprocess *subprocess);
/* Returns the last lines of the log, or of the output if the log is empty, with `secret` masked.
 * The caller frees the result. */
char *subprocess_get_log_tail(const Subprocess *subprocess, const char *secret);
