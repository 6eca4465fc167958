#include "cli/save_option.h"

#include "base/interrupt.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "report/spec_export.h"
#include "spec/spec_loader.h"

#include <sys/stat.h>

bool save_check_path(const char *path, const GPtrArray *files, GError **error) {
    struct stat output_stat, input_stat;
    if (!g_str_has_suffix(path, ".spec"))
        return error_set(error, ERROR_INPUT,
                         "--save takes a file name that ends in .spec, not \"%s\"", path);
    EACH (const char, file, files)
        if (stat(path, &output_stat) == 0 && stat(file, &input_stat) == 0 &&
            output_stat.st_dev == input_stat.st_dev && output_stat.st_ino == input_stat.st_ino)
            return error_set(error, ERROR_INPUT,
                             "--save would write over %s, which is one of the specs to run", path);
    return output_check_file_writable(path, error);
}

/* Returns true if the saved spec at `path` fails at `level`. A failure that only the application
 * can detect, such as its own crash, may not reproduce. */
static bool is_failure_reproducible(const char *path, IsolationLevel level,
                                    const ExploreOptions *options) {
    g_autoptr(GError) load_error = nullptr;
    g_autoptr(Findings) findings = findings_new();
    GPtrArray *variants = spec_load_file(path, nullptr, &load_error);
    if (!variants)
        return false;
    EACH (const Spec, spec, variants)
        inputs_add_level_findings(findings, spec, level, nullptr);
    g_ptr_array_extend_and_steal(findings->owned_specs, variants);
    const ExploreOptions replay_options = {.target = options->target,
                                           .worker_count = 1,
                                           .repeat_count = 1,
                                           .max_schedule_count = INT32_MAX,
                                           .preemption_bound = INT32_MAX};
    explore_specs(findings, &replay_options);
    return findings_get_verdict(findings) == VERDICT_FAIL;
}

[[nodiscard]] static bool save_violation(const LevelFindings *level, const Violation *violation,
                                         const ExploreOptions *options, const char *path,
                                         GError **error) {
    g_autofree char *spec = spec_export_format_failure(level, violation);
    g_autoptr(GString) text = g_string_new(spec);
    if (!output_write_file(path, text, error))
        return false;
    const bool should_verify = !interrupt_is_pending() && !explore_is_past_deadline(options);
    g_autofree char *message =
        g_strdup_printf("saved %s%s", path,
                        should_verify && !is_failure_reproducible(path, level->level, options)
                            ? ", but it does not fail without the application; add an expectation "
                              "that says what went wrong"
                            : "");
    output_write_stderr("pgweave: ", message);
    return true;
}

bool save_first_failure(const Findings *findings, const ExploreOptions *options, const char *path,
                        GError **error) {
    EACH (const SpecFindings, spec, findings->specs)
        EACH (const LevelFindings, level, spec->levels)
            EACH (const Violation, violation, level->violations)
                if (violation->counterexample)
                    return save_violation(level, violation, options, path, error);
    output_write_stderr("pgweave: ", "no schedule failed, so nothing was saved");
    return true;
}
