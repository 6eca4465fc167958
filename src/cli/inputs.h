/* Resolves the inputs that the command line names: spec files, their variants and isolation levels,
 * and the server. Errors in options have the code ERROR_INPUT. */
#pragma once

#include "checker/findings.h"
#include "cli/arguments.h"
#include "pg/workspace.h"

/* Returns the paths in `operands`, with each directory replaced by the sorted .spec files below it.
 * The caller unrefs the array. */
GPtrArray *inputs_list_files(const GPtrArray *operands);

/* Identifies this process's partition of every search, when there are more shards than searches. */
typedef struct {
    guint shard_index, shard_count;
} SearchShard;

typedef void SpecLevelCallback(Findings *findings, const Spec *spec, IsolationLevel level,
                               const void *context);

/* A SpecLevelCallback that adds empty LevelFindings for `spec` at `level`, for a search to fill
 * in. */
void inputs_add_level_findings(Findings *findings, const Spec *spec, IsolationLevel level,
                               const void *context);

/* Loads `files` into `findings`, and calls `add_level` for each spec and level that --isolation,
 * --variant and --shard select. An invalid file becomes an entry with an error. Sets
 * `*search_shard` if each search must be partitioned; if `search_shard` is nullptr, no search
 * is. */
[[nodiscard]] bool inputs_load_specs(Findings *findings, const CommandLineArguments *arguments,
                                     const GPtrArray *files, const ServerTarget *target,
                                     SpecLevelCallback *add_level, const void *context,
                                     SearchShard *search_shard, GError **error);

/* Parses the server options into `target`, and sets the replay prefix and suffix of `findings`.
 * Does not search for a PostgreSQL installation. */
[[nodiscard]] bool inputs_parse_server_options(const CommandLineArguments *arguments,
                                               ServerTarget *target, Findings *findings,
                                               GError **error);
/* Sets `target->bindir` if `target` is a private server. If no PostgreSQL installation is found,
 * records the error in every level and load test of `findings` and returns false. */
[[nodiscard]] bool inputs_find_server(const CommandLineArguments *arguments, ServerTarget *target,
                                      Findings *findings);
