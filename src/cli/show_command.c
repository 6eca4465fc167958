#include "base/suggestion.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/run_command.h"
#include "report/lesson.h"
#include "report/psql_script.h"
#include "spec/spec_loader.h"

/* Finds the spec catalogue relative to the executable, in an installation prefix or above a build
 * directory. The caller frees the path. */
[[nodiscard]] static char *find_catalogue_directory(GError **error) {
    const char *const relative_paths[] = {"../share/pgweave/specs", "../specs", "../../specs"};
    g_autofree char *program = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *program_directory = g_path_get_dirname(program ? program : ".");
    for (size_t i = 0; i < G_N_ELEMENTS(relative_paths); i++) {
        g_autofree char *path = g_canonicalize_filename(relative_paths[i], program_directory);
        g_autofree char *anomalies_directory = g_build_filename(path, "anomalies", nullptr);
        if (g_file_test(anomalies_directory, G_FILE_TEST_IS_DIR))
            return g_steal_pointer(&path);
    }
    error_set(error, ERROR_INPUT,
              "the catalogue is not installed in %s/../share/pgweave/specs; name a spec file",
              program_directory);
    return nullptr;
}

/* Returns `path` relative to `catalogue` and without its extension, such as "anomalies/write-skew".
 * The caller frees the string. */
static char *get_catalogue_spec_name(const char *catalogue, const char *path) {
    return g_strndup(path + strlen(catalogue) + 1,
                     strlen(path) - strlen(catalogue) - strlen("/.spec"));
}

[[nodiscard]] static int print_catalogue(const char *catalogue, const GPtrArray *files,
                                         GError **error) {
    ReportWriter writer = output_create_stdout_writer();
    g_autoptr(GString) text = writer.buffer;
    EACH (const char, path, files) {
        g_autoptr(SourceFile) source = source_file_read_utf8(path, nullptr);
        g_autofree char *name = get_catalogue_spec_name(catalogue, path);
        g_autofree char *comment = spec_extract_header_comment(source ? source->text : "");
        g_auto(GStrv) sentences =
            g_regex_split_simple("(?<=[.?])\\s", g_strdelimit(comment, "\n", ' '), 0, 0);
        report_write_paragraph(&writer, TEXT_STYLE_BOLD, "", name);
        report_write_paragraph(&writer, TEXT_STYLE_PLAIN, "    ", sentences[0] ? sentences[0] : "");
    }
    report_write_newline(&writer);
    report_write_paragraph(&writer, TEXT_STYLE_DIM, "",
                           "Show one with its last name, such as: pgweave show write-skew");
    return output_write_stdout(text->str, error) ? EXIT_PASS : EXIT_INVALID_INPUT;
}

[[nodiscard]] static GPtrArray *find_specs_by_name(const char *catalogue, const GPtrArray *files,
                                                   const char *requested_name, GError **error) {
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path_suffix = g_strconcat(
        "/", requested_name, g_str_has_suffix(requested_name, ".spec") ? "" : ".spec", nullptr);
    EACH (const char, path, files) {
        g_autofree char *name = get_catalogue_spec_name(catalogue, path);
        g_ptr_array_add(names, g_path_get_basename(name));
        /* A name that ends in ".spec" is a missing file, and must not match a catalogue spec. */
        if (g_str_has_suffix(path, path_suffix) && !g_str_has_suffix(requested_name, ".spec"))
            g_ptr_array_add(matches, g_strdup(path));
    }
    if (matches->len)
        return g_steal_pointer(&matches);
    g_autofree char *hint = format_suggestion(requested_name, names, "");
    error_set(
        error, ERROR_INPUT,
        "\"%s\" is neither a file nor a spec of the catalogue%s\npgweave show lists the catalogue.",
        requested_name, hint);
    return nullptr;
}

int cli_execute_show_command(const CommandLineArguments *arguments, GError **error) {
    ReportRenderer *render =
        arguments_has_option(arguments, OPTION_PSQL) ? report_render_psql : report_render_lesson;
    const char *requested_name = arguments->operands->len ? arguments->operands->pdata[0] : nullptr;
    if (!arguments_check_exclusive(arguments, OPTION_STEP, OPTION_PSQL, error))
        return EXIT_INVALID_INPUT;
    if (arguments->operands->len > 1 ||
        (requested_name && g_file_test(requested_name, G_FILE_TEST_EXISTS))) {
        g_autoptr(GPtrArray) files = inputs_list_files(arguments->operands);
        return cli_run_spec_files(arguments, files, 0, render, error);
    }
    g_autofree char *catalogue = find_catalogue_directory(error);
    if (!catalogue)
        return EXIT_INVALID_INPUT;
    g_autoptr(GPtrArray) root = g_ptr_array_new();
    g_ptr_array_add(root, catalogue);
    g_autoptr(GPtrArray) catalogue_files = inputs_list_files(root);
    if (!requested_name)
        return print_catalogue(catalogue, catalogue_files, error);
    g_autoptr(GPtrArray) files =
        find_specs_by_name(catalogue, catalogue_files, requested_name, error);
    return files ? cli_run_spec_files(arguments, files, strlen(catalogue) + 1, render, error)
                 : EXIT_INVALID_INPUT;
}
