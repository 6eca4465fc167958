#include "report/report_case.h"

#include "report/explanation/explanation.h"

constexpr int MAX_COUNTEREXAMPLE_COUNT = 3;

char *report_format_spec_label(const SpecFindings *spec) {
    return spec->spec ? spec_format_label(spec->spec) : g_strdup(spec->path);
}

BitSet report_get_isolation_levels(const Findings *findings) {
    BitSet levels = 0;
    EACH (const SpecFindings, spec, findings->specs)
        EACH (const LevelFindings, level, spec->levels)
            levels |= BIT(level->level);
    return levels;
}

const LevelFindings *report_find_level_findings(const SpecFindings *spec, IsolationLevel level) {
    EACH (const LevelFindings, findings, spec->levels)
        if (findings->level == level)
            return findings;
    return nullptr;
}

GPtrArray *report_collect_counterexamples(const LevelFindings *level) {
    GPtrArray *counterexamples = g_ptr_array_new();
    EACH (const Violation, violation, level->violations)
        if (violation->counterexample && counterexamples->len < MAX_COUNTEREXAMPLE_COUNT &&
            !g_ptr_array_find(counterexamples, violation->counterexample, nullptr))
            g_ptr_array_add(counterexamples, violation->counterexample);
    return counterexamples;
}

static void report_case_free(void *data) {
    ReportCase *report_case = data;
    g_free(report_case->suite_name);
    g_free(report_case->name);
    g_free(report_case);
}

static void append_case(GPtrArray *cases, ReportCase report_case) {
    g_ptr_array_add(cases, g_memdup2(&report_case, sizeof report_case));
}

GPtrArray *report_collect_cases(const Findings *findings) {
    GPtrArray *cases = g_ptr_array_new_with_free_func(report_case_free);
    EACH (const SpecFindings, spec, findings->specs) {
        if (spec->error.message)
            append_case(cases,
                        (ReportCase){report_format_spec_label(spec), g_strdup("spec"), spec->path,
                                     VERDICT_ERROR, spec->error.message, .spec_findings = spec,
                                     .location = spec->error.location});
        EACH (const LevelFindings, level, spec->levels)
            append_case(cases,
                        (ReportCase){report_format_spec_label(spec),
                                     g_strdup(isolation_level_get_title(level->level)), spec->path,
                                     level->verdict, level->abort_reason.message, level->violations,
                                     level->schedule_count, level->elapsed_seconds,
                                     .spec_findings = spec, .level_findings = level,
                                     .location = level->abort_reason.location});
    }
    EACH (const LoadFindings, load, findings->loads)
        append_case(
            cases,
            (ReportCase){spec_format_label(load->spec),
                         g_strdup_printf("%s, %d client%s", isolation_level_get_title(load->level),
                                         load->client_count, get_plural_suffix(load->client_count)),
                         load->spec->path, load->verdict, load->abort_reason.message,
                         load->violations, 0, load->elapsed_seconds, .load_findings = load,
                         .location = load->abort_reason.location});
    return cases;
}

char *report_case_format_headline(const ReportCase *report_case) {
    if (report_case->verdict == VERDICT_FAIL && report_case->violations)
        return explanation_format_violation(report_case->violations->pdata[0],
                                            report_case->schedule_count);
    if (report_case->verdict == VERDICT_SKIPPED)
        return g_strdup("its `requires` is false on this server");
    return report_case->message
               ? g_strndup(report_case->message, strcspn(report_case->message, "\n"))
               : g_strdup("");
}

const CheckedTrace *report_get_primary_trace(const LevelFindings *level) {
    g_autoptr(GPtrArray) counterexamples = report_collect_counterexamples(level);
    return counterexamples->len ? counterexamples->pdata[0] : level->example;
}
