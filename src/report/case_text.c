#include "report/case_text.h"

#include "base/escape.h"
#include "report/explanation/explanation.h"
#include "report/load_table.h"
#include "report/timeline_text.h"
#include "serializability/outcome_digest.h"
#include "trace/schedule_text.h"

constexpr int MAX_VIOLATION_COUNT = 12;
constexpr int DETAILS_WIDTH = 110;

static void write_heading(ReportWriter *writer, const ReportCase *report_case) {
    g_autofree char *heading = g_strdup_printf(
        "%s %s%s%s", verdict_get_label(report_case->verdict), report_case->suite_name,
        report_case->level_findings || report_case->load_findings ? " at " : "",
        report_case->level_findings || report_case->load_findings ? report_case->name : "");
    report_write_paragraph(writer, verdict_get_style(report_case->verdict), "", heading);
}

/* Writes `message`. Indented lines are not wrapped, because the caret of a spec error must stay
 * under its column. */
static void write_message(ReportWriter *writer, const char *message) {
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line; line++) {
        ReportWriter line_writer = *writer;
        line_writer.width = **line == ' ' ? INT32_MAX : writer->width;
        report_write_paragraph(&line_writer, TEXT_STYLE_PLAIN,
                               line == lines ? "  " : DETAIL_LINE_PREFIX, *line);
    }
}

static void write_replay_command(ReportWriter *writer, const Findings *findings,
                                 const CheckedTrace *checked_trace) {
    g_autofree char *command = explanation_format_replay_command(findings, checked_trace);
    g_autofree char *printable = escape_unprintable(command);
    g_string_append_printf(writer->buffer, "  Replay:\n    %s\n", printable);
}

static void write_counterexample(ReportWriter *writer, const Findings *findings,
                                 const ReportCase *report_case, const CheckedTrace *checked_trace) {
    g_autoptr(GPtrArray) lines = styled_lines_new();
    writer->is_failure_expected = report_case->verdict == VERDICT_PASS;
    report_write_newline(writer);
    report_write_timeline(writer, checked_trace->trace,
                          !report_case_has_explicit_schedule(report_case));
    report_write_newline(writer);
    explanation_append_pass_note(lines, report_case->level_findings, checked_trace);
    explanation_append_final_state(lines, checked_trace->trace, !checked_trace->anomaly);
    explanation_append_causes(lines, report_case->spec_findings, checked_trace);

    report_write_lines(writer, DETAIL_LINE_PREFIX, lines);
    writer->is_failure_expected = false;
    write_replay_command(writer, findings, checked_trace);
}

static void write_violations(ReportWriter *writer, const ReportCase *report_case) {
    for (guint i = 0;
         report_case->violations && i < MIN(report_case->violations->len, MAX_VIOLATION_COUNT);
         i++) {
        g_autofree char *text = explanation_format_violation(report_case->violations->pdata[i],
                                                             report_case->schedule_count);
        report_write_paragraph(writer, TEXT_STYLE_BOLD, "  ", text);
    }
    if (report_case->violations && report_case->violations->len > MAX_VIOLATION_COUNT)
        g_string_append_printf(writer->buffer, "  (%u more problems)\n",
                               report_case->violations->len - MAX_VIOLATION_COUNT);
    if (report_case->message)
        write_message(writer, report_case->message);
}

static void write_load_details(ReportWriter *writer, const LoadFindings *load) {
    g_autoptr(GPtrArray) lines = styled_lines_new();
    g_autofree char *footnote = load_table_format_footnote(load);
    EACH_ITEM (const InvariantResult, result, load->invariants)
        explanation_append_invariant_failure(lines, result);
    if (load->request_count)
        styled_lines_append(lines, TEXT_STYLE_DIM, "%s", footnote);
    report_write_lines(writer, DETAIL_LINE_PREFIX, lines);
}

/* Returns the findings of a lower isolation level that has a counterexample with the same schedule,
 * outcome and anomaly as `checked_trace`, or nullptr. */
static const LevelFindings *find_duplicate_at_lower_level(const ReportCase *report_case,
                                                          const CheckedTrace *checked_trace) {
    OutcomeDigest digest, other_digest;
    outcome_digest_init(checked_trace->trace, &(OutcomeMask){0}, &digest);
    g_autofree char *schedule = trace_format_schedule(checked_trace->trace, nullptr);
    EACH (const LevelFindings, lower_level, report_case->spec_findings->levels) {
        g_autoptr(GPtrArray) counterexamples =
            lower_level->level < report_case->level_findings->level
                ? report_collect_counterexamples(lower_level)
                : g_ptr_array_new();
        EACH (const CheckedTrace, other, counterexamples) {
            g_autofree char *other_schedule = trace_format_schedule(other->trace, nullptr);
            outcome_digest_init(other->trace, &(OutcomeMask){0}, &other_digest);
            if (g_str_equal(schedule, other_schedule) &&
                outcome_digest_hash(&digest) == outcome_digest_hash(&other_digest) &&
                other->anomaly == checked_trace->anomaly)
                return lower_level;
        }
    }
    return nullptr;
}

bool report_case_has_explicit_schedule(const ReportCase *report_case) {
    return report_case->level_findings && report_case->level_findings->spec->schedule &&
           report_case->level_findings->example;
}

static void write_case(ReportWriter *writer, const Findings *findings,
                       const ReportCase *report_case, bool is_standalone) {
    write_heading(writer, report_case);
    write_violations(writer, report_case);
    if (report_case->load_findings)
        write_load_details(writer, report_case->load_findings);
    g_autoptr(GPtrArray) counterexamples =
        report_case->level_findings ? report_collect_counterexamples(report_case->level_findings)
                                    : g_ptr_array_new();
    if (!counterexamples->len && report_case_has_explicit_schedule(report_case))
        g_ptr_array_add(counterexamples, report_case->level_findings->example);
    bool has_written_counterexample = false;
    EACH (const CheckedTrace, checked_trace, counterexamples) {
        const LevelFindings *lower_level =
            is_standalone ? nullptr : find_duplicate_at_lower_level(report_case, checked_trace);
        if (lower_level) {
            if (!checked_trace_index)
                g_string_append_printf(writer->buffer, "  It fails in the same way as at %s.\n",
                                       isolation_level_get_title(lower_level->level));
            write_replay_command(writer, findings, checked_trace);
        } else {
            write_counterexample(writer, findings, report_case, checked_trace);
            has_written_counterexample = true;
        }
    }
    if (has_written_counterexample && report_case->verdict == VERDICT_FAIL &&
        !report_case->spec_findings->spec->bindings->len &&
        !report_case->spec_findings->spec->has_application)
        report_write_paragraph(writer, TEXT_STYLE_PLAIN, "  ",
                               "`pgweave fix` tries repairs on this spec.");
}

void report_write_case(ReportWriter *writer, const Findings *findings,
                       const ReportCase *report_case) {
    write_case(writer, findings, report_case, true);
}

void report_write_deduplicated_case(ReportWriter *writer, const Findings *findings,
                                    const ReportCase *report_case) {
    write_case(writer, findings, report_case, false);
}

char *report_case_format_details(const Findings *findings, const ReportCase *report_case) {
    ReportWriter writer = {.buffer = g_string_new(report_case->details), .width = DETAILS_WIDTH};
    if (!report_case->details)
        report_write_case(&writer, findings, report_case);
    return g_strchomp(g_string_free(writer.buffer, FALSE));
}

void report_write_abort_reasons(ReportWriter *writer, const Findings *findings) {
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    g_autoptr(GHashTable) written_headlines = string_set_new();
    EACH (const ReportCase, report_case, cases)
        if (report_case->verdict != VERDICT_PASS && report_case->verdict != VERDICT_FAIL &&
            g_hash_table_add(written_headlines, report_case_format_headline(report_case)))
            report_write_case(writer, findings, report_case);
}
