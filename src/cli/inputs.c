#include "cli/inputs.h"

#include "base/escape.h"
#include "base/suggestion.h"
#include "pg/dsn.h"
#include "pg/installation.h"
#include "setup/cluster_guard.h"
#include "spec/spec_loader.h"

constexpr int DEFAULT_STEP_TIMEOUT_S = 30;

static void collect_spec_files(GPtrArray *files, const char *path) {
    g_autoptr(GDir) directory = g_dir_open(path, 0, nullptr);
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(g_free);
    if (!directory)
        g_ptr_array_add(files, g_strdup(path));
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (*name != '.')
            g_ptr_array_add(children, g_build_filename(path, name, nullptr));
    g_ptr_array_sort(children, compare_strings);
    EACH (const char, child, children) {
        const bool is_directory = g_file_test(child, G_FILE_TEST_IS_DIR);
        if (is_directory && !g_file_test(child, G_FILE_TEST_IS_SYMLINK))
            collect_spec_files(files, child);
        else if (!is_directory && g_str_has_suffix(child, ".spec"))
            g_ptr_array_add(files, g_strdup(child));
    }
}

GPtrArray *inputs_list_files(const GPtrArray *operands) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    EACH (const char, path, operands)
        collect_spec_files(files, path);
    return files;
}

typedef struct {
    BitSet isolation_levels;
    guint64 shard_number, shard_count;
} InputSelection;

[[nodiscard]] static bool parse_input_selection(const CommandLineArguments *arguments,
                                                InputSelection *selection, GError **error) {
    *selection = (InputSelection){.shard_number = 1, .shard_count = 1};
    g_autoptr(GPtrArray) names = arguments_get_list(arguments, OPTION_ISOLATION);
    EACH (const char, name, names) {
        g_autofree char *hint = format_suggestion(name, nullptr, "ser serializable all");
        if (!isolation_level_parse_set(name))
            return error_set(
                error, ERROR_INPUT,
                "--isolation takes ru, rc, rr, ser, all or the SQL names, not \"%s\"%s", name,
                hint);
        selection->isolation_levels |= isolation_level_parse_set(name);
    }
    const char *shard = arguments_get_string(arguments, OPTION_SHARD);
    g_auto(GStrv) parts = g_strsplit(shard ? shard : "1/1", "/", -1);
    return (g_strv_length(parts) == 2 &&
            g_ascii_string_to_unsigned(parts[1], 10, 1, INT32_MAX, &selection->shard_count,
                                       nullptr) &&
            g_ascii_string_to_unsigned(parts[0], 10, 1, selection->shard_count,
                                       &selection->shard_number, nullptr)) ||
           error_set(error, ERROR_INPUT,
                     "--shard takes K/N with K from 1 to N, such as 2/4, not \"%s\"", shard);
}

static bool is_selected_variant(const CommandLineArguments *arguments, const Spec *spec) {
    EACH (const char, selector, arguments->option_values[OPTION_VARIANT]) {
        bool matches = false;
        EACH (const VariantBinding, binding, spec->bindings) {
            g_autofree char *assignment = g_strconcat(binding->name, "=", binding->value, nullptr);
            matches |= g_str_equal(assignment, selector);
        }
        if (!matches)
            return false;
    }
    return true;
}

/* A spec at one isolation level, or a file that failed to load. */
typedef struct {
    const char *path;
    const Spec *spec;
    IsolationLevel level;
    GError *load_error;
} SpecInput;

static void load_spec_file(GArray *inputs, Findings *findings,
                           const CommandLineArguments *arguments, const char *path,
                           const ServerTarget *target, BitSet levels) {
    SpecInput input = {.path = path};
    GPtrArray *variants =
        spec_load_file(path, arguments_get_string(arguments, OPTION_SCHEDULE), &input.load_error);
    bool has_selected_variant = false;
    for (guint i = 0; variants && i < variants->len && !input.load_error; i++) {
        const Spec *spec = variants->pdata[i];
        if (!is_selected_variant(arguments, spec) ||
            (target->dsn && !cluster_guard_check_spec(target, spec, &input.load_error)))
            continue;
        has_selected_variant = true;
        EACH_BIT (level, levels ? levels : spec->levels) {
            const SpecInput pair = {path, spec, (IsolationLevel)level, nullptr};
            g_array_append_val(inputs, pair);
        }
    }
    if (!input.load_error && !has_selected_variant)
        error_set(&input.load_error, ERROR_INPUT, "%s: no variant matches --variant", path);
    if (input.load_error)
        g_array_append_val(inputs, input);
    if (variants)
        g_ptr_array_extend_and_steal(findings->owned_specs, variants);
}

bool inputs_load_specs(Findings *findings, const CommandLineArguments *arguments,
                       const GPtrArray *files, const ServerTarget *target,
                       SpecLevelCallback *add_level, const void *context, SearchShard *search_shard,
                       GError **error) {
    InputSelection selection;
    if (!parse_input_selection(arguments, &selection, error))
        return false;
    g_assert(selection.shard_count > 0);
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(SpecInput));
    EACH (const char, path, files)
        load_spec_file(inputs, findings, arguments, path, target, selection.isolation_levels);
    guint64 pair_count = 0, pair_index = 0;
    EACH_ITEM (const SpecInput, input, inputs)
        pair_count += input->spec != nullptr;
    const bool is_search_partitioned = search_shard && pair_count < selection.shard_count;
    if (is_search_partitioned)
        *search_shard =
            (SearchShard){(guint)selection.shard_number - 1, (guint)selection.shard_count};
    EACH_ITEM (SpecInput, input, inputs) {
        if (input->load_error)
            abort_reason_set_from_error(&findings_add_spec(findings, input->path, nullptr)->error,
                                        input->load_error);
        else if (is_search_partitioned ||
                 pair_index++ % selection.shard_count == selection.shard_number - 1)
            add_level(findings, input->spec, input->level, context);
        g_clear_error(&input->load_error);
    }
    return true;
}

void inputs_add_level_findings(Findings *findings, const Spec *spec, IsolationLevel level,
                               [[maybe_unused]] const void *context) {
    SpecFindings *last =
        findings->specs->len ? findings->specs->pdata[findings->specs->len - 1] : nullptr;
    if (!last || last->spec != spec)
        last = findings_add_spec(findings, spec->path, spec);
    g_ptr_array_add(last->levels, level_findings_new(spec, level));
}

static char *format_replay_options(const CommandLineArguments *arguments) {
    const OptionId replayed_options[] = {OPTION_BINDIR, OPTION_SET, OPTION_DSN, OPTION_TEMPLATE,
                                         OPTION_STEP_TIMEOUT};
    GString *options = g_string_new(nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(replayed_options); i++)
        EACH (const char, value, arguments->option_values[replayed_options[i]]) {
            g_autofree char *redacted =
                replayed_options[i] == OPTION_DSN ? dsn_strip_password(value) : g_strdup(value);
            g_autofree char *quoted = escape_shell_argument(redacted);
            g_string_append_printf(options, " --%s %s", OPTIONS[replayed_options[i]].name, quoted);
        }
    return g_string_free(options, FALSE);
}

bool inputs_parse_server_options(const CommandLineArguments *arguments, ServerTarget *target,
                                 Findings *findings, GError **error) {
    const char *environment_dsn = g_getenv("PGWEAVE_DSN");
    const bool has_private_server_option = arguments_has_option(arguments, OPTION_BINDIR) ||
                                           arguments_has_option(arguments, OPTION_SET);
    *target = (ServerTarget){
        .dsn = arguments_has_option(arguments, OPTION_DSN)
                   ? arguments_get_string(arguments, OPTION_DSN)
               : environment_dsn && *environment_dsn && !has_private_server_option ? environment_dsn
                                                                                   : nullptr,
        .template_database = arguments_get_string(arguments, OPTION_TEMPLATE),
        .settings = arguments->option_values[OPTION_SET],
        .step_timeout_us = (int64_t)DEFAULT_STEP_TIMEOUT_S * G_USEC_PER_SEC,
    };
    if (!arguments_check_exclusive(arguments, OPTION_DSN, OPTION_BINDIR, error) ||
        !arguments_check_exclusive(arguments, OPTION_DSN, OPTION_SET, error) ||
        !arguments_parse_duration(arguments, OPTION_STEP_TIMEOUT, 1000, &target->step_timeout_us,
                                  error) ||
        (target->dsn && !dsn_check_syntax(target->dsn, error)))
        return false;
    if (target->dsn && !*target->dsn)
        return error_set(error, ERROR_INPUT,
                         "--dsn is empty; name a server, or leave it out for a private one");
    if (target->template_database && !target->dsn)
        return error_set(error, ERROR_INPUT,
                         "--template names a database of a live server, so it needs --dsn");
    EACH (const char, setting, target->settings)
        if (!g_regex_match_simple("^[A-Za-z_][\\w.]*=", setting, G_REGEX_RAW, 0) ||
            g_regex_match_simple(
                "^(data_directory|config_file|hba_file|listen_addresses|port|unix_socket_\\w+)=",
                setting, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return error_set(
                error, ERROR_INPUT,
                "--set takes NAME=VALUE, and not where the private server lives or listens: \"%s\"",
                setting);
    findings->replay_prefix = escape_shell_argument(arguments->program_name);
    findings->replay_suffix = format_replay_options(arguments);
    return true;
}

bool inputs_find_server(const CommandLineArguments *arguments, ServerTarget *target,
                        Findings *findings) {
    if (target->dsn)
        return true;
    private_server_clear_environment();
    g_autoptr(GError) error = nullptr;
    g_autofree char *bindir =
        installation_find_bindir(arguments_get_string(arguments, OPTION_BINDIR), &error);
    target->bindir = g_intern_string(bindir);
    if (error)
        findings_set_error(findings, error);
    return !error;
}
