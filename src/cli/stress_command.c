#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "stress/stress.h"

constexpr int DEFAULT_CLIENT_COUNT = 8;
constexpr int DEFAULT_DURATION_S = 5;
constexpr int DEFAULT_BACKOFF_US = 1000;
constexpr int DEFAULT_BACKOFF_CAP_US = 100000;

static void show_progress(const StressProgress *progress) {
    const LoadFindings *load = progress->findings;
    g_autofree char *rate =
        progress->is_warmup
            ? g_strdup("warming up")
            : g_strdup_printf("%" PRId64 " requests, %.0f/s", progress->request_count,
                              (double)progress->request_count /
                                  MAX(progress->elapsed_seconds, 1e-3));
    g_autofree char *line = g_strdup_printf(
        "%.1f s, %s: %d clients at %s, %s", progress->elapsed_seconds, rate, load->client_count,
        isolation_level_get_short_name(load->level), load->spec->path);
    output_set_progress_line(line);
}

[[nodiscard]] static bool parse_client_counts(const CommandLineArguments *arguments,
                                              GArray *client_counts, GError **error) {
    g_autoptr(GPtrArray) texts = arguments_get_list(arguments, OPTION_CLIENTS);
    gint64 count = DEFAULT_CLIENT_COUNT;
    if (!texts->len)
        g_array_append_val(client_counts, count);
    EACH (const char, text, texts) {
        if (!g_ascii_string_to_signed(text, 10, 1, MAX_CLIENT_COUNT, &count, nullptr))
            return error_set(error, ERROR_INPUT,
                             "--clients takes numbers from 1 to %d, such as 1,8,32, not \"%s\"",
                             MAX_CLIENT_COUNT, text);
        g_array_append_val(client_counts, count);
    }
    return true;
}

[[nodiscard]] static bool parse_drop_rate(const CommandLineArguments *arguments, double *rate,
                                          GError **error) {
    const char *text = arguments_get_string(arguments, OPTION_DROP_RATE);
    char *end = nullptr;
    *rate = text ? g_ascii_strtod(text, &end) : 0;
    return !text || (end != text && !*end && *rate >= 0 && *rate <= 1) ||
           error_set(error, ERROR_INPUT,
                     "--drop-rate takes a chance from 0 to 1, such as 0.01, not \"%s\"", text);
}

[[nodiscard]] static bool parse_stress_options(const CommandLineArguments *arguments,
                                               StressOptions *options, GError **error) {
    int64_t seed = 1;
    bool needs_examples = false;
    options->duration_us = arguments_has_option(arguments, OPTION_REQUESTS)
                               ? 0
                               : (int64_t)DEFAULT_DURATION_S * G_USEC_PER_SEC;
    if (!arguments_check_exclusive(arguments, OPTION_TIME, OPTION_REQUESTS, error) ||
        !arguments_parse_duration(arguments, OPTION_TIME, 1000, &options->duration_us, error) ||
        !arguments_parse_int64(arguments, OPTION_SEED, 0, INT64_MAX, &seed, error))
        return false;
    options->warmup_us = MIN(options->duration_us / 10, G_USEC_PER_SEC);
    options->seed = (guint32)(seed ^ seed >> 32);
    options->fail_fast = arguments_has_option(arguments, OPTION_FAIL_FAST);
    options->on_progress = output_is_progress_enabled() ? show_progress : nullptr;
    options->target.is_stress_test = true;
    return arguments_parse_int64(arguments, OPTION_REQUESTS, 1, INT64_MAX / 2,
                                 &options->request_count, error) &&
           arguments_parse_duration(arguments, OPTION_WARMUP, 0, &options->warmup_us, error) &&
           arguments_parse_int(arguments, OPTION_ADMIT, 1, MAX_CLIENT_COUNT,
                               &options->admission_limit, error) &&
           arguments_parse_duration(arguments, OPTION_DEADLINE, 1, &options->deadline_us, error) &&
           arguments_parse_duration(arguments, OPTION_BACKOFF, 0, &options->backoff_us, error) &&
           arguments_parse_duration(arguments, OPTION_BACKOFF_CAP, 0, &options->backoff_cap_us,
                                    error) &&
           parse_drop_rate(arguments, &options->drop_rate, error) &&
           output_check_report_options(arguments, &needs_examples, error);
}

static void add_load_findings(Findings *findings, const Spec *spec, IsolationLevel level,
                              const void *context) {
    const GArray *client_counts = context;
    for (guint i = 0; i < client_counts->len; i++)
        g_ptr_array_add(
            findings->loads,
            load_findings_new(spec, level, (int)g_array_index(client_counts, gint64, i)));
}

int cli_execute_stress_command(const CommandLineArguments *arguments, GError **error) {
    const int64_t start_time_us = g_get_monotonic_time();
    g_autoptr(Findings) findings = findings_new();
    g_autoptr(GPtrArray) files = inputs_list_files(arguments->operands);
    g_autoptr(GArray) client_counts = g_array_new(FALSE, FALSE, sizeof(gint64));
    StressOptions options = {.backoff_us = DEFAULT_BACKOFF_US,
                             .backoff_cap_us = DEFAULT_BACKOFF_CAP_US};
    findings->is_load_test = true;
    if ((!arguments->operands->len && !error_set(error, ERROR_INPUT, "stress needs a spec")) ||
        !inputs_parse_server_options(arguments, &options.target, findings, error) ||
        !parse_stress_options(arguments, &options, error) ||
        !parse_client_counts(arguments, client_counts, error) ||
        !inputs_load_specs(findings, arguments, files, &options.target, add_load_findings,
                           client_counts, nullptr, error))
        return EXIT_INVALID_INPUT;
    EACH (const LoadFindings, load, findings->loads)
        options.target.connection_count =
            MAX(options.target.connection_count,
                stress_count_connections(load->spec, load->client_count));
    if (findings->loads->len && inputs_find_server(arguments, &options.target, findings))
        stress_run_loads(findings, &options);
    findings->elapsed_seconds = (double)(g_get_monotonic_time() - start_time_us) / G_USEC_PER_SEC;
    return output_write_reports(arguments, findings, report_render_text, error);
}
