/* Writes reports and messages to standard output, standard error and files, and maintains the
 * progress line. Errors have the code ERROR_INPUT. The functions are not thread-safe. */
#pragma once

#include "cli/arguments.h"
#include "report/report.h"

[[nodiscard]] bool output_write_stdout(const char *text, GError **error);
/* Writes `prefix` and `message` to standard error, with the control characters of `message`
 * escaped. */
void output_write_stderr(const char *prefix, const char *message);

/* Returns an empty writer with the width and color support of standard output. The caller frees its
 * `buffer`. */
ReportWriter output_create_stdout_writer(void);

bool output_is_progress_enabled(void);
/* Replaces the progress line on standard error with `line`. An empty string erases the line. */
void output_set_progress_line(const char *line);

/* Fails if `path` cannot be opened for writing. Leaves an existing file unchanged. */
[[nodiscard]] bool output_check_file_writable(const char *path, GError **error);
[[nodiscard]] bool output_write_file(const char *path, const GString *text, GError **error);

/* Validates --format and every --report. Sets `*needs_examples` to true if one of the formats also
 * shows passing schedules. */
[[nodiscard]] bool output_check_report_options(const CommandLineArguments *arguments,
                                               bool *needs_examples, GError **error);
/* Writes every --report file, then the report on standard output, which uses `default_renderer`
 * unless --format names a format other than text. Returns the exit status. */
[[nodiscard]] int output_write_reports(const CommandLineArguments *arguments,
                                       const Findings *findings, ReportRenderer *default_renderer,
                                       GError **error);
