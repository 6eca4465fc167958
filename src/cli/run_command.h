/* Declares the parts of `run` that `show` and `fix` also use. */
#pragma once

#include "cli/output.h"
#include "search/explore.h"

/* Explores the specs in `files`, writes the reports and returns the exit status. Reports omit the
 * first `path_prefix_length` bytes of each path. */
[[nodiscard]] int cli_run_spec_files(const CommandLineArguments *arguments, const GPtrArray *files,
                                     size_t path_prefix_length, ReportRenderer *render,
                                     GError **error);

/* Parses the server, search and report options into `options`, and records in `findings` the
 * options that a replay command needs. */
[[nodiscard]] bool cli_parse_search_options(const CommandLineArguments *arguments,
                                            Findings *findings, ExploreOptions *options,
                                            GError **error);
