#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/run_command.h"
#include "report/repair_report.h"
#include "spec/spec_loader.h"

/* Parses each of `repairs` and adds its levels to `candidate_findings`. Removes a repair whose spec
 * text is invalid, for example because it uses a variable before its assignment. */
static void add_repair_candidates(Findings *candidate_findings, const char *path,
                                  GPtrArray *repairs) {
    for (guint i = 0; i < repairs->len;) {
        RepairCandidate *repair = repairs->pdata[i];
        g_autoptr(SourceFile) source = source_file_new(path, repair->spec_text);
        g_autoptr(GError) parse_error = nullptr;
        GPtrArray *specs = spec_parse_source(source, nullptr, &parse_error);
        if (!specs) {
            g_ptr_array_remove_index(repairs, i);
            continue;
        }
        const Spec *spec = specs->pdata[0];
        EACH_BIT (level, spec->levels)
            inputs_add_level_findings(candidate_findings, spec, (IsolationLevel)level, nullptr);
        repair->findings = candidate_findings->specs->pdata[i++];
        g_ptr_array_extend_and_steal(candidate_findings->owned_specs, specs);
    }
}

/* Runs a complete search for each repair that passes its listed permutations, because those
 * permutations may not cover every race. */
static void explore_passing_repairs(Findings *search_findings, const GPtrArray *repairs,
                                    ExploreOptions options) {
    EACH (RepairCandidate, repair, repairs) {
        const Spec *spec = repair->findings->spec;
        if (!spec->permutations->len || !repair_candidate_is_passing(repair))
            continue;
        EACH_BIT (level, spec->levels)
            inputs_add_level_findings(search_findings, spec, (IsolationLevel)level, nullptr);
        repair->findings = search_findings->specs->pdata[search_findings->specs->len - 1];
    }
    options.ignores_permutations = true;
    if (search_findings->specs->len)
        explore_specs(search_findings, &options);
}

[[nodiscard]] static int evaluate_and_print_repairs(const Findings *findings,
                                                    const ExploreOptions *options, bool as_json,
                                                    GError **error) {
    const SpecFindings *original = findings->specs->pdata[0];
    g_autoptr(Findings) candidate_findings = findings_new();
    g_autoptr(Findings) search_findings = findings_new();
    g_autoptr(GPtrArray) repairs = spec_findings_get_verdict(original) == VERDICT_FAIL
                                       ? repair_generate_candidates(original)
                                       : g_ptr_array_new();
    add_repair_candidates(candidate_findings, original->path, repairs);
    if (repairs->len)
        explore_specs(candidate_findings, options);
    explore_passing_repairs(search_findings, repairs, *options);
    bool passes = spec_findings_get_verdict(original) == VERDICT_PASS;
    EACH (const RepairCandidate, repair, repairs)
        passes |= repair_candidate_is_passing(repair);
    ReportWriter writer = output_create_stdout_writer();
    g_autoptr(GString) text = writer.buffer;
    output_set_progress_line("");
    (as_json ? report_render_repairs_json : report_render_repairs)(&writer, original, repairs);
    return !output_write_stdout(text->str, error) ? EXIT_INVALID_INPUT
           : passes                               ? EXIT_PASS
                                                  : EXIT_FAIL;
}

int cli_execute_fix_command(const CommandLineArguments *arguments, GError **error) {
    const char *format = arguments_get_string(arguments, OPTION_FORMAT);
    if (arguments->operands->len != 1)
        error_set(error, ERROR_INPUT, "fix takes one spec");
    else if (format && !word_list_contains(format, "text json"))
        error_set(error, ERROR_INPUT, "the --format of fix is text or json");
    g_autoptr(Findings) findings = findings_new();
    ExploreOptions options = {0};
    if (*error || !cli_parse_search_options(arguments, findings, &options, error) ||
        !inputs_load_specs(findings, arguments, arguments->operands, &options.target,
                           inputs_add_level_findings, nullptr, nullptr, error))
        return EXIT_INVALID_INPUT;
    const SpecFindings *original = findings->specs->pdata[0];
    if (original->spec && original->spec->bindings->len) {
        error_set(
            error, ERROR_INPUT,
            "%s has `for` variants; fix needs a copy with the failing one's values written out",
            original->path);
        return EXIT_INVALID_INPUT;
    }
    if (original->spec && original->spec->has_application) {
        error_set(
            error, ERROR_INPUT,
            "%s runs an application, whose code fix cannot change; `run` names the usual fixes",
            original->path);
        return EXIT_INVALID_INPUT;
    }
    if (original->spec && inputs_find_server(arguments, &options.target, findings))
        explore_specs(findings, &options);
    if (spec_findings_get_verdict(original) == VERDICT_ERROR)
        return output_write_reports(arguments, findings, report_render_text, error);
    return evaluate_and_print_repairs(findings, &options, format && g_str_equal(format, "json"),
                                      error);
}
