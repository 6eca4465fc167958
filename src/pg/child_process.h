/* Runs PostgreSQL's programs as child processes that cannot outlive pgweave, and reads their logs.
 * Errors are ERROR_SERVER. */
#pragma once

#include "pg/temp_directory.h"

/* Starts `arguments` in `directory` as `account`, with its output appended to `log_path`. The child
 * gets SIGQUIT when the calling thread ends, and no signals from the terminal. Returns the child's
 * process id, or 0 on an error. */
[[nodiscard]] pid_t child_process_spawn_program(const GPtrArray *arguments, char **environment,
                                                const char *directory, OsAccount account,
                                                const char *log_path, GError **error);

/* Waits for the child `pid` to exit, and kills the child after `timeout_us`. Returns the wait
 * status. */
int child_process_wait_for_exit(pid_t pid, int64_t timeout_us);

constexpr int DEFAULT_TAIL_LINE_COUNT = 12;

/* Returns the last `max_line_count` lines of `log_path`, indented. The caller frees the string. */
char *log_read_tail(const char *log_path, guint max_line_count);

/* Works like log_read_tail(), but first waits up to a second for the log to report a crash, because
 * a client loses its connection before the server logs the cause. */
char *log_read_tail_after_crash(const char *log_path, guint max_line_count);
