/* Replaces output_write_reports(): prints one line for each level, with a digest of its set of
 * outcomes. */
#include "cli/output.h"

static void print_level(const LevelFindings *level) {
    printf("%s\t%" PRId64 "\t%s\t%s outcomes=%" PRId64 "/%016" PRIx64, level->spec->path,
           level->schedule_count,
           level->abort_reason.message ? g_strdelimit(level->abort_reason.message, "\t\n", ' ')
                                       : "",
           verdict_get_name(level->verdict), level->outcome_count, level->outcome_digest);
    printf("%s%s%s", level->anomalous_count ? " anomalous" : "",
           level->blocked_count ? " waits" : "", level->unfinished_count ? " unfinished" : "");
    for (guint i = 0; i < level->spec->invariants->len; i++)
        printf(" %s", level->invariant_violation_counts[i] ? "broken" : "holds");
    for (guint i = 0; i < level->sqlstate_counts->len; i++)
        printf(" %s", g_array_index(level->sqlstate_counts, SqlstateCount, i).sqlstate);
    putchar('\n');
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for the replacement */
int __wrap_output_write_reports([[maybe_unused]] const CommandLineArguments *arguments,
                                const Findings *findings,
                                [[maybe_unused]] ReportRenderer *default_renderer,
                                [[maybe_unused]] GError **error) {
    EACH (const SpecFindings, spec, findings->specs) {
        if (spec->error.message)
            printf("%s\t0\t%s\terror\n", spec->path,
                   g_strdelimit(spec->error.message, "\t\n", ' '));
        EACH (const LevelFindings, level, spec->levels)
            print_level(level);
    }
    return findings_get_exit_status(findings);
}
