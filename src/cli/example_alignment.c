#include "cli/example_alignment.h"

#include "cli/inputs.h"
#include "report/report_case.h"
#include "spec/spec_loader.h"
#include "trace/schedule_text.h"

/* Reloads the variant of `spec` with the primary schedule of its first level as the only
 * permutation. Returns the variant, which `findings` owns, or nullptr if no replay is possible. */
static const Spec *load_variant_with_example_schedule(Findings *findings,
                                                      const SpecFindings *spec) {
    /* Skip a spec with commands, because a replay would start its application and setup again. */
    const CheckedTrace *primary_trace = spec->levels->len > 1 && !spec->spec->has_commands
                                            ? report_get_primary_trace(spec->levels->pdata[0])
                                            : nullptr;
    g_autofree char *schedule =
        primary_trace ? trace_format_schedule(primary_trace->trace, nullptr) : nullptr;
    g_autoptr(GError) ignored_error = nullptr;
    g_autoptr(GPtrArray) variants =
        schedule && *schedule ? spec_load_file(spec->path, schedule, &ignored_error) : nullptr;
    for (guint i = 0; variants && i < variants->len; i++) {
        g_autofree char *label = spec_format_label(variants->pdata[i]),
                        *expected_label = spec_format_label(spec->spec);
        if (g_str_equal(label, expected_label)) {
            Spec *variant = g_ptr_array_steal_index(variants, i);
            g_ptr_array_add(findings->owned_specs, variant);
            return variant;
        }
    }
    return nullptr;
}

void align_level_examples(Findings *findings, const ExploreOptions *options) {
    g_autoptr(Findings) replays = findings_new();
    g_autoptr(GPtrArray) originals = g_ptr_array_new();
    EACH (const SpecFindings, spec, findings->specs) {
        const Spec *variant = load_variant_with_example_schedule(findings, spec);
        EACH (LevelFindings, level, spec->levels)
            if (variant && level_index && level->verdict == VERDICT_PASS && level->example) {
                inputs_add_level_findings(replays, variant, level->level, nullptr);
                g_ptr_array_add(originals, level);
            }
    }
    const ExploreOptions replay_options = {.target = options->target,
                                           .worker_count = options->worker_count,
                                           .should_examine_examples = true,
                                           .repeat_count = 1,
                                           .uses_fresh_setups = options->uses_fresh_setups,
                                           .max_schedule_count = 1,
                                           .preemption_bound = INT32_MAX,
                                           .deadline = options->deadline};
    if (originals->len)
        explore_specs(replays, &replay_options);
    guint original_index = 0;
    EACH (const SpecFindings, spec, replays->specs)
        EACH (const LevelFindings, replay, spec->levels) {
            LevelFindings *original = originals->pdata[original_index++];
            if (replay->verdict != VERDICT_PASS || !replay->example)
                continue;
            checked_trace_unref(original->example);
            original->example = checked_trace_ref(replay->example);
        }
}
