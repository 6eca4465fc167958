#include "report/html/html_report.h"

#include "base/escape.h"
#include "report/case_text.h"
#include "report/explanation/explanation.h"
#include "report/explanation/lock_summary.h"
#include "report/html/svg.h"
#include "report/lesson.h"
#include "report/load_table.h"
#include "trace/schedule_text.h"

static const unsigned char STYLE_SHEET[] = {
#embed "report.css" suffix(, )
    0};
static const unsigned char JAVASCRIPT_SOURCE[] = {
#embed "report.js" suffix(, )
    0};

constexpr int MAX_LEADING_MATRIX_SPEC_COUNT = 8;

static const char *const STYLE_CLASSES[] = {"plain", "bold", "dim", "success", "error", "warning"};

static void append_lines(GString *out, const char *css_class, const GPtrArray *lines) {
    if (!lines->len)
        return;
    markup_append_printf(out, "<div class=\"%s\">", css_class);
    EACH (const StyledLine, line, lines)
        markup_append_printf(out, "<p class=\"%s\">%s</p>", STYLE_CLASSES[line->style], line->text);
    g_string_append(out, "</div>");
}

static void append_entry_cell(GString *out, const TimelineEntry *entry, int column_span) {
    markup_append_printf(out, "<td colspan=\"%d\" class=\"%s\"><b>%s</b> <code>%s</code>",
                         column_span, entry->is_wait_start ? "active waiting" : "active",
                         entry->label, entry->sql ? entry->sql : "");
    append_lines(out, "results", entry->result_lines);
    g_string_append(out, "</td>");
}

static void append_lock_state(GString *out, const Timeline *timeline, const TimelineEntry *entry) {
    g_autoptr(GPtrArray) locks = styled_lines_new();
    styled_lines_append_locks(locks, timeline->trace, entry);
    markup_append_printf(out, "<div class=\"state\"><h5>After step %d</h5>", entry->number);
    svg_append_wait_graph(out, timeline, entry);
    append_lines(out, "locks", locks);
    g_string_append(out, "</div>\n");
}

static void append_timeline(GString *out, const Trace *trace) {
    g_autoptr(Timeline) timeline = timeline_new(trace);
    g_autoptr(GString) states = g_string_new(nullptr);
    if (timeline->omitted_entry_count)
        markup_append_printf(out, "<p class=\"dim\">The first %d steps are left out.</p>",
                             timeline->omitted_entry_count);
    markup_append_printf(out,
                         "<div class=\"timeline\"><div class=\"scroll\"><table "
                         "style=\"--sessions:%d\"><thead><tr><th class=\"number\"></th>",
                         bitset_count_members(timeline->sessions));
    EACH_BIT (session, timeline->sessions)
        markup_append_printf(out, "<th scope=\"col\">%s</th>",
                             trace_get_session(trace, session)->name);
    g_string_append(out, "</tr></thead><tbody>\n");
    EACH (const TimelineEntry, entry, timeline->entries) {
        markup_append_printf(out, "<tr><th class=\"number\" scope=\"row\">%d</th>", entry->number);
        if (entry->session_index < 0)
            append_entry_cell(out, entry, bitset_count_members(timeline->sessions));
        EACH_BIT (session, entry->session_index < 0 ? 0 : timeline->sessions)
            if (session == entry->session_index)
                append_entry_cell(out, entry, 1);
            else
                g_string_append(out, entry->waiting_sessions & BIT(session)
                                         ? "<td class=\"waiting\">waiting</td>"
                                         : "<td></td>");
        g_string_append(out, "</tr>\n");
        append_lock_state(states, timeline, entry);
    }
    g_string_append_printf(
        out,
        "</tbody></table></div><details><summary>Locks and waits</summary>%s</details></div>\n",
        states->str);
}

static void append_checked_trace(GString *out, const Findings *findings, const SpecFindings *spec,
                                 const LevelFindings *level, const CheckedTrace *checked_trace) {
    g_autoptr(GPtrArray) pass_note = styled_lines_new();
    explanation_append_pass_note(pass_note, level, checked_trace);
    append_lines(out, "explanation", pass_note);
    append_timeline(out, checked_trace->trace);
    for (guint i = 0; i < MIN(checked_trace->trace->table_changes->len, MAX_SHOWN_TABLE_COUNT);
         i++) {
        GPtrArray *columns[MAX_LESSON_COLUMN_COUNT];
        const int column_count = lesson_build_table_columns(
            checked_trace, checked_trace->trace->table_changes->pdata[i], columns);
        g_string_append(out, "<div class=\"tables\">");
        for (int column = 0; column < column_count; column++) {
            append_lines(out, "rows", columns[column]);
            g_ptr_array_unref(columns[column]);
        }
        g_string_append(out, "</div>");
    }
    g_autoptr(GPtrArray) lines = styled_lines_new();
    explanation_append_final_state(lines, checked_trace->trace, false);
    explanation_append_causes(lines, spec, checked_trace);
    append_lines(out, "explanation", lines);
    g_autofree char *replay = explanation_format_replay_command(findings, checked_trace);
    markup_append_printf(out,
                         "<div class=\"replay\"><p class=\"dim\">To replay this "
                         "schedule:</p><pre>%s</pre></div>\n",
                         replay);
}

/* Appends whether `level` shows the same schedule as `first_level`. The report shows levels side by
 * side, so a reader would otherwise assume that they do. */
static void append_schedule_note(GString *out, const LevelFindings *first_level,
                                 const LevelFindings *level) {
    if (first_level == level || !report_get_primary_trace(first_level) ||
        !report_get_primary_trace(level))
        return;
    g_autofree char *first_schedule =
        trace_format_schedule(report_get_primary_trace(first_level)->trace, nullptr);
    g_autofree char *schedule =
        trace_format_schedule(report_get_primary_trace(level)->trace, nullptr);
    markup_append_printf(out, " · %s as at %s",
                         g_str_equal(schedule, first_schedule) ? "the same schedule"
                                                               : "not the same schedule",
                         isolation_level_get_title(first_level->level));
}

static void append_level_section(GString *out, const Findings *findings, const SpecFindings *spec,
                                 int spec_number, const LevelFindings *level) {
    g_autofree char *cell = explanation_format_matrix_cell(level);
    g_autofree char *coverage = explanation_format_coverage(level);
    markup_append_printf(
        out,
        "<article id=\"s%d-%s\" class=\"%s\"><h3>%s <span class=\"%s\">%s</span></h3><p "
        "class=\"coverage dim\">%s",
        spec_number, isolation_level_get_short_name(level->level),
        level->verdict == VERDICT_PASS ? "passed" : "", isolation_level_get_title(level->level),
        STYLE_CLASSES[verdict_get_style(level->verdict)], cell, coverage);
    append_schedule_note(out, spec->levels->pdata[0], level);
    g_string_append(out, "</p>");
    EACH (const Violation, violation, level->violations) {
        g_autofree char *text = explanation_format_violation(violation, level->schedule_count);
        markup_append_printf(out, "<p class=\"error\">%s</p>", text);
    }
    if (level->abort_reason.message)
        markup_append_printf(out, "<pre>%s</pre>", level->abort_reason.message);
    g_autoptr(GPtrArray) shown_traces = report_collect_counterexamples(level);
    if (!shown_traces->len && level->example)
        g_ptr_array_add(shown_traces, level->example);
    EACH (const CheckedTrace, checked_trace, shown_traces)
        append_checked_trace(out, findings, spec, level, checked_trace);
    EACH (const char, note, level->notes)
        markup_append_printf(out, "<p class=\"dim\">Note: %s.</p>", note);
    g_string_append(out, "</article>\n");
}

static void append_spec_section(GString *out, const Findings *findings, const SpecFindings *spec,
                                int spec_number) {
    g_autofree char *label = report_format_spec_label(spec);
    g_autofree char *description =
        spec->spec ? lesson_format_description(spec->spec) : g_strdup("");
    markup_append_printf(out, "<section id=\"s%d\"><h2>%s</h2><p class=\"description\">%s</p>",
                         spec_number, label + findings->path_prefix_length, description);
    if (spec->error.message)
        markup_append_printf(out, "<pre class=\"error\">%s</pre>", spec->error.message);
    markup_append_printf(out, "<div class=\"levels\" style=\"--sessions:%d\">",
                         spec->spec ? (int)spec->spec->sessions->len : 1);
    EACH (const LevelFindings, level, spec->levels)
        append_level_section(out, findings, spec, spec_number, level);
    g_string_append(out, "</div></section>\n");
}

static void append_breakable_path(GString *out, const char *path) {
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part; part++)
        markup_append_printf(out, part[1] ? "%s/<wbr>" : "%s", *part);
}

static void append_verdict_matrix(GString *out, const Findings *findings) {
    const BitSet levels = report_get_isolation_levels(findings);
    g_string_append(out, "<table class=\"matrix specs\"><thead><tr><th>Spec</th>");
    EACH_BIT (level, levels)
        markup_append_printf(out, "<th>%s</th>", isolation_level_get_title((IsolationLevel)level));
    g_string_append(out, "</tr></thead><tbody>\n");
    EACH (const SpecFindings, spec, findings->specs) {
        g_autofree char *label = report_format_spec_label(spec);
        markup_append_printf(out, "<tr><th><a href=\"#s%d\">", (int)spec_index);
        append_breakable_path(out, label + findings->path_prefix_length);
        markup_append_printf(out, "</a>%s</th>", spec->error.message ? " ERROR" : "");
        EACH_BIT (level_number, levels) {
            const LevelFindings *level =
                report_find_level_findings(spec, (IsolationLevel)level_number);
            g_autofree char *cell = level ? explanation_format_matrix_cell(level) : nullptr;
            if (level)
                markup_append_printf(out, "<td><a class=\"%s\" href=\"#s%d-%s\">%s</a></td>",
                                     STYLE_CLASSES[verdict_get_style(level->verdict)],
                                     (int)spec_index, isolation_level_get_short_name(level->level),
                                     cell);
            else
                g_string_append(out, "<td></td>");
        }
        g_string_append(out, "</tr>\n");
    }
    g_string_append(out, "</tbody></table>\n");
}

static bool is_failed_or_incomplete(const SpecFindings *spec) {
    return verdict_needs_attention(spec_findings_get_verdict(spec));
}

static void append_failure_links(GString *out, const Findings *findings) {
    g_autoptr(GString) items = g_string_new(nullptr);
    EACH (const SpecFindings, spec, findings->specs) {
        if (!is_failed_or_incomplete(spec))
            continue;
        g_autofree char *label = report_format_spec_label(spec);
        markup_append_printf(items, "<li><a href=\"#s%d\">%s</a>", (int)spec_index,
                             label + findings->path_prefix_length);
        EACH (const LevelFindings, level, spec->levels) {
            g_autofree char *cell = explanation_format_matrix_cell(level);
            if (verdict_needs_attention(level->verdict))
                markup_append_printf(items, " · <a class=\"%s\" href=\"#s%d-%s\">%s at %s</a>",
                                     STYLE_CLASSES[verdict_get_style(level->verdict)],
                                     (int)spec_index, isolation_level_get_short_name(level->level),
                                     cell, isolation_level_get_title(level->level));
        }
        g_string_append(items, spec->error.message ? " · <span class=\"error\">ERROR</span></li>\n"
                                                   : "</li>\n");
    }
    if (items->len)
        g_string_append_printf(out, "<ul class=\"failures\">%s</ul>\n", items->str);
}

static void append_spec_sections(GString *out, const Findings *findings, bool is_failing) {
    EACH (const SpecFindings, spec, findings->specs)
        if (is_failed_or_incomplete(spec) == is_failing)
            append_spec_section(out, findings, spec, (int)spec_index);
}

static double compute_throughput(const LoadFindings *load) {
    return load->elapsed_seconds > 0 ? (double)load->success_count / load->elapsed_seconds : 0;
}

static double get_p99_latency(const LoadFindings *load) {
    return load->p99_ms;
}

static void append_load_results(GString *out, const Findings *findings) {
    g_string_append(out, "<div class=\"charts\">");
    svg_append_load_chart(out, findings, "Successful requests per second", compute_throughput);
    svg_append_load_chart(out, findings, "99th percentile of a request, in ms", get_p99_latency);
    g_string_append(out, "</div>\n<div class=\"scroll\"><table class=\"matrix metrics\">");
    g_autoptr(GPtrArray) table = load_table_new(findings);
    EACH (const GPtrArray, row, table) {
        if (load_table_is_first_spec_row(table, row_index))
            markup_append_printf(out, "<tr><th class=\"group\" colspan=\"%d\">%s</th></tr>",
                                 (int)row->len - 1, (const char *)row->pdata[0]);
        g_string_append(out, "<tr>");
        for (guint column = 1; column < row->len; column++)
            markup_append_printf(out, row_index ? "<td>%s</td>" : "<th>%s</th>",
                                 (const char *)row->pdata[column]);
        g_string_append(out, "</tr>\n");
    }
    g_string_append(out, "</table></div>\n");
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    EACH (const ReportCase, report_case, cases) {
        g_autofree char *details = report_case->load_findings
                                       ? report_case_format_details(findings, report_case)
                                       : nullptr;
        if (details)
            markup_append_printf(out, "<pre>%s</pre>\n", details);
    }
}

void report_render_html(ReportWriter *writer, const Findings *findings) {
    GString *out = writer->buffer;
    const Verdict verdict = findings_get_verdict(findings);
    g_autofree char *summary = explanation_format_summary(findings);
    g_string_append_printf(out,
                           "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta "
                           "name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
                           "<title>pgweave: %s</title>\n<style>\n%s</style></head><body>\n",
                           verdict_get_label(verdict), (const char *)STYLE_SHEET);
    g_string_append(
        out, "<svg width=\"0\" height=\"0\" aria-hidden=\"true\"><marker id=\"arrow\" viewBox=\"0 "
             "0 10 10\" refX=\"8\" refY=\"5\" markerWidth=\"6\" "
             "markerHeight=\"6\" orient=\"auto\"><path d=\"M0 0L10 5L0 10z\"/></marker></svg>\n");
    markup_append_printf(out, "<h1>pgweave <span class=\"%s\">%s</span></h1><p>%s</p>\n",
                         STYLE_CLASSES[verdict_get_style(verdict)], verdict_get_label(verdict),
                         summary);
    append_failure_links(out, findings);
    const bool is_matrix_first = findings->specs->len <= MAX_LEADING_MATRIX_SPEC_COUNT;
    if (findings->loads->len)
        append_load_results(out, findings);
    else if (is_matrix_first)
        append_verdict_matrix(out, findings);
    append_spec_sections(out, findings, true);
    if (!findings->loads->len && !is_matrix_first)
        append_verdict_matrix(out, findings);
    append_spec_sections(out, findings, false);
    g_string_append_printf(out, "<script>\n%s</script></body></html>\n",
                           (const char *)JAVASCRIPT_SOURCE);
}
