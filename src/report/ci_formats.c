/* Renders the formats that CI systems read: JUnit XML, TAP, GitHub annotations and Markdown. */
#include "report/report.h"

#include "base/escape.h"
#include "report/case_text.h"
#include "report/explanation/explanation.h"
#include "report/load_table.h"

/* GitHub rejects a job summary that is larger than 1 MiB. */
constexpr int MAX_MARKDOWN_LENGTH = 900 * 1024;

static const char *get_junit_element_name(Verdict verdict) {
    return verdict == VERDICT_FAIL      ? "failure"
           : verdict == VERDICT_SKIPPED ? "skipped"
           : verdict == VERDICT_PASS    ? nullptr
                                        : "error";
}

static void append_junit_counts(GString *out, const GPtrArray *cases, guint first, guint end) {
    int counts[VERDICT_COUNT] = {0};
    double seconds = 0;
    for (guint i = first; i < end; i++) {
        counts[((const ReportCase *)cases->pdata[i])->verdict]++;
        seconds += ((const ReportCase *)cases->pdata[i])->elapsed_seconds;
    }
    g_string_append_printf(
        out, " tests=\"%u\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" time=\"%.3f\">\n",
        end - first, counts[VERDICT_FAIL], counts[VERDICT_ERROR] + counts[VERDICT_INCOMPLETE],
        counts[VERDICT_SKIPPED], seconds);
}

static void append_junit_case(GString *out, const Findings *findings,
                              const ReportCase *report_case) {
    const char *element = get_junit_element_name(report_case->verdict);
    markup_append_printf(out, "    <testcase classname=\"%s\" name=\"%s\" file=\"%s\"",
                         report_case->suite_name, report_case->name, report_case->path);
    g_string_append_printf(out, " time=\"%.3f\">", report_case->elapsed_seconds);
    g_autofree char *headline = report_case_format_headline(report_case);
    g_autofree char *details =
        verdict_needs_attention(report_case->verdict) || report_case->load_findings
            ? report_case_format_details(findings, report_case)
            : g_strdup("");
    if (element)
        markup_append_printf(out, "<%s message=\"%s\">%s</%s>", element, headline, details,
                             element);
    else if (*details)
        markup_append_printf(out, "<system-out>%s</system-out>", details);
    g_string_append(out, "</testcase>\n");
}

void report_append_junit(GString *out, const Findings *findings, const GPtrArray *cases) {
    g_string_append(out,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pgweave\"");
    append_junit_counts(out, cases, 0, cases->len);
    for (guint first = 0, end = 0; first < cases->len; first = end) {
        const char *suite = ((const ReportCase *)cases->pdata[first])->suite_name;
        while (end < cases->len &&
               g_str_equal(((const ReportCase *)cases->pdata[end])->suite_name, suite))
            end++;
        markup_append_printf(out, "  <testsuite name=\"%s\"", suite);
        append_junit_counts(out, cases, first, end);
        for (guint i = first; i < end; i++)
            append_junit_case(out, findings, cases->pdata[i]);
        g_string_append(out, "  </testsuite>\n");
    }
    g_string_append(out, "</testsuites>\n");
}

void report_render_junit(ReportWriter *writer, const Findings *findings) {
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    report_append_junit(writer->buffer, findings, cases);
}

/* Appends `text`, with a backslash before each character that is in `special_characters`. */
static void append_backslash_escaped_text(GString *out, const char *text,
                                          const char *special_characters) {
    g_autofree char *printable = escape_unprintable(text);
    for (const char *cursor = printable; *cursor; cursor++)
        g_string_append_printf(out, "%s%c", strchr(special_characters, *cursor) ? "\\" : "",
                               *cursor);
}

void report_render_tap(ReportWriter *writer, const Findings *findings) {
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    g_string_append_printf(writer->buffer, "TAP version 13\n1..%u\n", cases->len);
    EACH (const ReportCase, report_case, cases) {
        g_autofree char *name =
            g_strdup_printf("%s: %s", report_case->suite_name, report_case->name);
        g_string_append_printf(writer->buffer, "%sok %u - ",
                               verdict_needs_attention(report_case->verdict) ? "not " : "",
                               report_case_index + 1);
        append_backslash_escaped_text(writer->buffer, name, "#\\");
        g_string_append(writer->buffer, report_case->verdict == VERDICT_SKIPPED
                                            ? " # SKIP its `requires` is false\n"
                                            : "\n");
        g_autofree char *details =
            verdict_needs_attention(report_case->verdict) || report_case->load_findings
                ? report_case_format_details(findings, report_case)
                : g_strdup("");
        g_auto(GStrv) lines = g_strsplit(details, "\n", -1);
        for (char **line = lines; *line; line++)
            g_string_append_printf(writer->buffer, "#%s%s\n", **line ? " " : "", *line);
    }
}

static void append_percent_encoded_text(GString *out, const char *text,
                                        const char *special_characters) {
    g_autofree char *printable = escape_unprintable_multiline(text);
    for (const char *cursor = printable; *cursor; cursor++)
        if (strchr(special_characters, *cursor))
            g_string_append_printf(out, "%%%02X", (unsigned char)*cursor);
        else
            g_string_append_c(out, *cursor);
}

static void append_github_annotation(GString *out, const char *path, int line, const char *title,
                                     const char *message) {
    g_string_append(out, "::error file=");
    /* GitHub resolves only paths without "." and ".." components, so normalize a relative path
     * against a placeholder directory. */
    g_autofree char *normalized_path = g_canonicalize_filename(path, "/here");
    append_percent_encoded_text(out,
                                *path != '/' && g_str_has_prefix(normalized_path, "/here/")
                                    ? normalized_path + strlen("/here/")
                                    : path,
                                "%\n:,");
    g_string_append_printf(out, ",line=%d,title=", line);
    append_percent_encoded_text(out, title, "%\n:,");
    g_string_append(out, "::");
    append_percent_encoded_text(out, message, "%\n");
    g_string_append_c(out, '\n');
}

void report_render_github(ReportWriter *writer, const Findings *findings) {
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    EACH (const ReportCase, report_case, cases) {
        g_autofree char *title =
            g_strdup_printf("%s: %s", report_case->suite_name, report_case->name);
        if (report_case->verdict == VERDICT_FAIL) {
            g_autofree char *details = report_case_format_details(findings, report_case);
            EACH (const Violation, violation, report_case->violations)
                append_github_annotation(writer->buffer, violation->position.source->path,
                                         source_position_get_line(violation->position), title,
                                         violation_index ? violation->title : details);
        } else if (verdict_needs_attention(report_case->verdict)) {
            const ErrorLocation location = report_case->location.path
                                               ? report_case->location
                                               : (ErrorLocation){report_case->path, 1};
            append_github_annotation(writer->buffer, location.path, location.line, title,
                                     report_case->message);
        }
    }
    report_render_text(writer, findings);
}

static void append_markdown_text(GString *out, const char *text) {
    append_backslash_escaped_text(out, text, "\\`*_[]<>|&~#!$@:");
}

static void append_markdown_row(GString *out, const GPtrArray *cells, bool is_heading) {
    EACH (const char, cell, cells) {
        g_string_append(out, "| ");
        append_markdown_text(out, cell);
        g_string_append_c(out, ' ');
    }
    g_string_append(out, "|\n");
    for (guint i = 0; is_heading && i <= cells->len; i++)
        g_string_append(out, i < cells->len ? "|---" : "|\n");
}

static void append_markdown_matrix(GString *out, const Findings *findings) {
    const BitSet levels = report_get_isolation_levels(findings);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(cells, g_strdup("Spec"));
    EACH_BIT (level, levels)
        g_ptr_array_add(cells, g_strdup(isolation_level_get_title((IsolationLevel)level)));
    append_markdown_row(out, cells, true);
    EACH (const SpecFindings, spec, findings->specs) {
        g_ptr_array_set_size(cells, 0);
        g_ptr_array_add(cells, report_format_spec_label(spec));
        EACH_BIT (level_number, levels)
            g_ptr_array_add(cells, report_find_level_findings(spec, (IsolationLevel)level_number)
                                       ? explanation_format_matrix_cell(report_find_level_findings(
                                             spec, (IsolationLevel)level_number))
                                       : g_strdup(spec->error.message ? "ERROR" : ""));
        append_markdown_row(out, cells, false);
    }
}

/* Appends `text` as an indented code block, because `text` could contain the closing delimiter of a
 * fenced block. */
static void append_code_block(GString *out, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        g_string_append_printf(out, "%s%s\n", **line ? "    " : "", *line);
}

void report_render_markdown(ReportWriter *writer, const Findings *findings) {
    GString *out = writer->buffer;
    g_autofree char *summary = explanation_format_summary(findings);
    g_string_append_printf(out, "## pgweave: %s\n\n%s\n\n",
                           verdict_get_label(findings_get_verdict(findings)), summary);
    g_autoptr(GPtrArray) table = load_table_new(findings);
    for (guint i = 0; findings->is_load_test && i < table->len; i++)
        append_markdown_row(out, table->pdata[i], i == 0);
    if (!findings->is_load_test)
        append_markdown_matrix(out, findings);
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    int omitted_count = 0;
    EACH (const ReportCase, report_case, cases) {
        if (!verdict_needs_attention(report_case->verdict) ||
            (omitted_count += out->len > MAX_MARKDOWN_LENGTH))
            continue;
        g_autofree char *details = report_case_format_details(findings, report_case);
        g_string_append(out, "\n### ");
        append_markdown_text(out, report_case->suite_name);
        g_string_append_printf(out, ": %s\n\n", report_case->name);
        append_code_block(out, details);
    }
    if (omitted_count)
        g_string_append_printf(out, "\n%d more failures are left out.\n", omitted_count);
}
