#include "report/repair_report.h"

#include "base/escape.h"

#include <jansson.h>
#include <stdlib.h>

/* Formats the first reason why `findings` does not pass. The caller frees the string. */
static char *format_failure_reason(const SpecFindings *findings) {
    EACH (const LevelFindings, level, findings->levels) {
        const char *reason = level->violations->len
                                 ? ((const Violation *)level->violations->pdata[0])->title
                                 : level->abort_reason.message;
        if (level->verdict != VERDICT_PASS && reason)
            return g_strdup_printf(
                "%.*s%s%s", (int)strcspn(reason, "\n"), reason,
                findings->levels->len > 1 ? ", at " : "",
                findings->levels->len > 1 ? isolation_level_get_title(level->level) : "");
    }
    return g_strdup("it was not searched to the end");
}

static char *format_repair_cost(const LevelFindings *level) {
    GString *cost = g_string_new(nullptr);
    g_string_printf(cost, "%s: of %" PRId64 " schedules, %" PRId64 " had a wait",
                    isolation_level_get_title(level->level), level->schedule_count,
                    level->blocked_count);
    EACH_ITEM (const SqlstateCount, sqlstate_count, level->sqlstate_counts)
        g_string_append_printf(cost, ", %" PRId64 " an abort with %s", sqlstate_count->count,
                               sqlstate_count->sqlstate);
    g_string_append(cost, level->sqlstate_counts->len ? "." : " and none an abort.");
    return g_string_free(cost, FALSE);
}

static void write_repair(ReportWriter *writer, const char *path, const RepairCandidate *repair) {
    g_autofree char *title = g_strconcat("✓ ", repair->title, nullptr);
    report_write_newline(writer);
    report_write_paragraph(writer, TEXT_STYLE_SUCCESS, "", title);
    EACH (const LevelFindings, level, repair->findings->levels) {
        g_autofree char *cost = format_repair_cost(level);
        report_write_paragraph(writer, TEXT_STYLE_PLAIN, "  ", cost);
    }
    g_autofree char *diff = g_strdup_printf("--- %s\n+++ %s\n%s", path, path, repair->diff);
    g_auto(GStrv) lines = g_strsplit(diff, "\n", -1);
    for (char **line = lines; line[1]; line++) {
        g_autofree char *printable = escape_unprintable_multiline(*line);
        report_write_text(writer, TEXT_STYLE_DIM, DETAIL_LINE_PREFIX, 0);
        report_write_text(writer,
                          **line == '+'   ? TEXT_STYLE_SUCCESS
                          : **line == '-' ? TEXT_STYLE_ERROR
                                          : TEXT_STYLE_DIM,
                          printable, 0);
        report_write_newline(writer);
    }
}

void report_render_repairs(ReportWriter *writer, const SpecFindings *original,
                           const GPtrArray *repairs) {
    if (spec_findings_get_verdict(original) != VERDICT_FAIL) {
        const bool passes = spec_findings_get_verdict(original) == VERDICT_PASS;
        report_write_paragraph(
            writer, TEXT_STYLE_PLAIN, "",
            passes ? "The spec passes, and needs no repair."
                   : "No failure was found, but the spec was not searched to the end.");
        return;
    }
    g_autofree char *failure = format_failure_reason(original);
    g_autofree char *heading = g_strdup_printf("The spec fails: %s.", failure);
    report_write_paragraph(writer, TEXT_STYLE_BOLD, "", heading);
    guint passing_count = 0;
    EACH (const RepairCandidate, repair, repairs)
        if (repair_candidate_is_passing(repair)) {
            write_repair(writer, original->path, repair);
            passing_count++;
        }
    if (passing_count < repairs->len)
        report_write_newline(writer);
    EACH (const RepairCandidate, repair, repairs) {
        g_autofree char *reason = format_failure_reason(repair->findings);
        g_autofree char *line = g_strdup_printf("✗ %s: %s", repair->title, reason);
        if (!repair_candidate_is_passing(repair))
            report_write_paragraph(writer, TEXT_STYLE_PLAIN, "", line);
    }
    g_autofree char *summary =
        g_strdup_printf("%u of %u repairs pass. No file was changed.", passing_count, repairs->len);
    report_write_newline(writer);
    report_write_paragraph(writer, TEXT_STYLE_PLAIN, "", summary);
}

static json_t *encode_repair(const RepairCandidate *repair) {
    json_int_t schedule_count = 0, blocked_count = 0, abort_count = 0;
    EACH (const LevelFindings, level, repair->findings->levels) {
        schedule_count += level->schedule_count;
        blocked_count += level->blocked_count;
        EACH_ITEM (const SqlstateCount, sqlstate_count, level->sqlstate_counts)
            abort_count += sqlstate_count->count;
    }
    g_autofree char *failure = format_failure_reason(repair->findings);
    g_autofree char *reason =
        repair_candidate_is_passing(repair) ? nullptr : g_utf8_make_valid(failure, -1);
    return json_pack("{ss ss sb ss? sI sI sI ss}", "kind", repair->kind, "title", repair->title,
                     "passes", repair_candidate_is_passing(repair), "reason", reason, "schedules",
                     schedule_count, "waits", blocked_count, "aborts", abort_count, "spec",
                     repair->spec_text);
}

void report_render_repairs_json(ReportWriter *writer, const SpecFindings *original,
                                const GPtrArray *repairs) {
    json_t *fixes = json_array();
    EACH (const RepairCandidate, repair, repairs)
        json_array_append_new(fixes, encode_repair(repair));
    json_auto_t *report =
        json_pack("{ss so}", "verdict", verdict_get_name(spec_findings_get_verdict(original)),
                  "fixes", fixes);
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    g_string_append_printf(writer->buffer, "%s\n", text);
    free(text);
}
