#include "cli/run_command.h"

#include "cli/commands.h"
#include "cli/example_alignment.h"
#include "cli/inputs.h"
#include "cli/save_option.h"
#include "search/explore.h"

#include <math.h>

constexpr int DEFAULT_MAX_SCHEDULE_COUNT = 1000000;
constexpr int MAX_WORKER_COUNT = 256;

static void show_progress(const ExploreProgress *progress) {
    g_autoptr(GString) line = g_string_new(nullptr);
    const LevelFindings *level = progress->current_findings;
    g_string_printf(line, "[%u/%u] ", progress->completed_search_count, progress->search_count);
    if (level && level->schedule_count) {
        const double remaining_seconds =
            progress->elapsed_seconds *
            (progress->estimated_schedule_count / (double)level->schedule_count - 1);
        g_string_append_printf(
            line, "%" PRId64 " of about %.*g schedules, %.*g s left%s: ", level->schedule_count,
            progress->estimated_schedule_count < 1e9 ? 9 : 2,
            floor(progress->estimated_schedule_count), remaining_seconds < 1e6 ? 6 : 2,
            ceil(remaining_seconds), level->violations->len ? ", already failing" : "");
    }
    if (level)
        g_string_append_printf(line, "%s at %s", level->spec->path,
                               isolation_level_get_short_name(level->level));
    output_set_progress_line(line->str);
}

bool cli_parse_search_options(const CommandLineArguments *arguments, Findings *findings,
                              ExploreOptions *options, GError **error) {
    if (!inputs_parse_server_options(arguments, &options->target, findings, error))
        return false;
    options->repeat_count = 1;
    options->preemption_bound = INT32_MAX;
    int64_t seed = 1, time_limit_us = 0;
    options->worker_count =
        options->target.dsn ? 1 : (int)MIN(g_get_num_processors(), MAX_WORKER_COUNT);
    options->ignores_permutations = arguments_has_option(arguments, OPTION_EXPLORE);
    options->is_exhaustive = arguments_has_option(arguments, OPTION_EXHAUSTIVE);
    options->shares_applications = arguments_has_option(arguments, OPTION_JOBS);
    options->should_dump_database = arguments_has_option(arguments, OPTION_SAVE);
    options->uses_whole_steps = findings->uses_whole_steps =
        arguments_has_option(arguments, OPTION_WHOLE_STEPS);
    options->uses_fresh_setups = arguments_has_option(arguments, OPTION_FRESH_SETUP);
    options->fail_fast = arguments_has_option(arguments, OPTION_FAIL_FAST);
    options->on_progress = output_is_progress_enabled() ? show_progress : nullptr;
    options->target.connection_count = MAX_SESSION_COUNT;
    const bool is_valid =
        arguments_parse_int(arguments, OPTION_JOBS, 1, MAX_WORKER_COUNT, &options->worker_count,
                            error) &&
        arguments_parse_int(arguments, OPTION_REPEAT, 1, 100000, &options->repeat_count, error) &&
        arguments_parse_int64(arguments, OPTION_SAMPLE, 1, INT32_MAX, &options->sample_count,
                              error) &&
        arguments_parse_int64(arguments, OPTION_MAX_SCHEDULES, 1, INT64_MAX,
                              &options->max_schedule_count, error) &&
        arguments_parse_int(arguments, OPTION_MAX_SWITCHES, 0, MAX_PAUSE_COUNT,
                            &options->preemption_bound, error) &&
        arguments_parse_duration(arguments, OPTION_TIME_LIMIT, 1000, &time_limit_us, error) &&
        arguments_check_exclusive(arguments, OPTION_MAX_SWITCHES, OPTION_SAMPLE, error) &&
        arguments_check_exclusive(arguments, OPTION_MAX_SWITCHES, OPTION_SCHEDULE, error) &&
        arguments_parse_int64(arguments, OPTION_SEED, 0, INT64_MAX, &seed, error) &&
        arguments_check_exclusive(arguments, OPTION_SCHEDULE, OPTION_EXPLORE, error) &&
        arguments_check_exclusive(arguments, OPTION_SCHEDULE, OPTION_SAMPLE, error) &&
        arguments_check_exclusive(arguments, OPTION_EXHAUSTIVE, OPTION_SAMPLE, error);
    options->deadline = time_limit_us ? g_get_monotonic_time() + time_limit_us : 0;
    options->seed = (guint32)(seed ^ seed >> 32);
    if (!options->max_schedule_count)
        options->max_schedule_count =
            MAX(DEFAULT_MAX_SCHEDULE_COUNT, options->sample_count * options->repeat_count);
    return is_valid &&
           output_check_report_options(arguments, &options->should_examine_examples, error);
}

int cli_run_spec_files(const CommandLineArguments *arguments, const GPtrArray *files,
                       size_t path_prefix_length, ReportRenderer *render, GError **error) {
    const int64_t start_time_us = g_get_monotonic_time();
    g_autoptr(Findings) findings = findings_new();
    ExploreOptions options = {.should_examine_examples =
                                  render != report_render_text ||
                                  arguments_has_option(arguments, OPTION_SCHEDULE)};
    SearchShard search_shard = {0};
    findings->path_prefix_length = path_prefix_length;
    const char *save_path = arguments_get_string(arguments, OPTION_SAVE);
    if ((save_path && !save_check_path(save_path, files, error)) ||
        !cli_parse_search_options(arguments, findings, &options, error) ||
        !inputs_load_specs(findings, arguments, files, &options.target, inputs_add_level_findings,
                           nullptr, &search_shard, error))
        return EXIT_INVALID_INPUT;
    const bool has_html_report = render == report_render_text && options.should_examine_examples;
    options.shard_index = search_shard.shard_index;
    options.shard_count = search_shard.shard_count;
    if (findings->owned_specs->len && inputs_find_server(arguments, &options.target, findings)) {
        explore_specs(findings, &options);
        if (has_html_report && !arguments_has_option(arguments, OPTION_SCHEDULE))
            align_level_examples(findings, &options);
    }
    if (!findings->specs->len)
        output_write_stderr("pgweave: ",
                            "nothing was run: there is no .spec file there, or none in this shard");
    findings->elapsed_seconds = (double)(g_get_monotonic_time() - start_time_us) / G_USEC_PER_SEC;
    const int status = output_write_reports(arguments, findings, render, error);
    return *error || !save_path || save_first_failure(findings, &options, save_path, error)
               ? status
               : EXIT_INVALID_INPUT;
}

int cli_execute_run_command(const CommandLineArguments *arguments, GError **error) {
    if (!arguments->operands->len) {
        error_set(error, ERROR_INPUT, "run needs a spec or a directory of specs");
        return EXIT_INVALID_INPUT;
    }
    g_autoptr(GPtrArray) files = inputs_list_files(arguments->operands);
    return cli_run_spec_files(arguments, files, 0, report_render_text, error);
}
