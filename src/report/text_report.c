/* Renders the terminal report: a matrix of verdicts by spec and isolation level, followed by the
 * details of each failure. */
#include "report/report.h"

#include "base/escape.h"
#include "report/case_text.h"
#include "report/explanation/explanation.h"
#include "report/load_table.h"

constexpr int COLUMN_GAP_WIDTH = 2;
constexpr int MIN_COLLAPSED_VARIANT_COUNT = 8;

/* A row of the verdict matrix: one spec, or many variants of one spec that all passed. */
typedef struct {
    char *label;
    Verdict verdict;
    char *cells[ISOLATION_LEVEL_COUNT];
    Verdict level_verdicts[ISOLATION_LEVEL_COUNT];
} VerdictMatrixRow;

static void verdict_matrix_row_clear(void *data) {
    VerdictMatrixRow *row = data;
    g_free(row->label);
    for (IsolationLevel level = 0; level < ISOLATION_LEVEL_COUNT; level++)
        g_free(row->cells[level]);
}

/* Returns the number of specs, starting at index `first`, that share one matrix row. */
static guint count_collapsible_variants(const Findings *findings, guint first) {
    const char *path = ((const SpecFindings *)findings->specs->pdata[first])->path;
    guint end = first;
    while (end < findings->specs->len &&
           g_str_equal(((const SpecFindings *)findings->specs->pdata[end])->path, path) &&
           spec_findings_get_verdict(findings->specs->pdata[end]) == VERDICT_PASS)
        end++;
    return end - first >= MIN_COLLAPSED_VARIANT_COUNT ? end - first : 1;
}

static VerdictMatrixRow build_matrix_row(const Findings *findings, guint first, guint count,
                                         bool is_compact) {
    const SpecFindings *spec = findings->specs->pdata[first];
    g_autofree char *label = count > 1 ? g_strdup_printf("%s [%u variants]", spec->path, count)
                                       : report_format_spec_label(spec);
    VerdictMatrixRow row = {.label = escape_unprintable(label),
                            .verdict = spec_findings_get_verdict(spec)};
    EACH (const LevelFindings, level, spec->levels) {
        row.level_verdicts[level->level] = level->verdict;
        row.cells[level->level] = count > 1 || is_compact
                                      ? g_strdup(verdict_get_label(level->verdict))
                                      : explanation_format_matrix_cell(level);
    }
    return row;
}

/* Fills `rows`, and `widths` with the width of each level's column. Returns the total width of
 * those columns. */
static int build_matrix_rows(const Findings *findings, bool is_compact, GArray *rows, int *widths) {
    g_array_set_size(rows, 0);
    for (guint i = 0, count; i < findings->specs->len; i += count) {
        count = count_collapsible_variants(findings, i);
        const VerdictMatrixRow row = build_matrix_row(findings, i, count, is_compact);
        g_array_append_val(rows, row);
    }
    int total_width = 0;
    EACH_BIT (level, report_get_isolation_levels(findings)) {
        widths[level] =
            (int)strlen(is_compact ? "ser" : isolation_level_get_title((IsolationLevel)level));
        for (guint i = 0; i < rows->len; i++) {
            const char *cell = g_array_index(rows, VerdictMatrixRow, i).cells[level];
            widths[level] = MAX(widths[level], cell ? text_get_width(cell) : 0);
        }
        total_width += widths[level] + COLUMN_GAP_WIDTH;
    }
    return total_width;
}

static void write_verdict_matrix(ReportWriter *writer, const Findings *findings) {
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(VerdictMatrixRow));
    g_array_set_clear_func(rows, verdict_matrix_row_clear);
    int widths[ISOLATION_LEVEL_COUNT], label_width = 0;
    int cells_width = build_matrix_rows(findings, false, rows, widths);
    const bool is_compact = cells_width + 4 > writer->width;
    if (is_compact)
        cells_width = build_matrix_rows(findings, true, rows, widths);
    for (guint i = 0; i < rows->len; i++)
        label_width =
            MAX(label_width, text_get_width(g_array_index(rows, VerdictMatrixRow, i).label));
    /* A label that is wider than its column is written on a separate line. */
    label_width =
        MAX(MIN(label_width + COLUMN_GAP_WIDTH, writer->width - cells_width), COLUMN_GAP_WIDTH);
    const BitSet levels = report_get_isolation_levels(findings);

    report_write_text(writer, TEXT_STYLE_PLAIN, "", label_width + 2);
    EACH_BIT (level, levels)
        report_write_text(writer, TEXT_STYLE_BOLD,
                          (is_compact ? isolation_level_get_short_name
                                      : isolation_level_get_title)((IsolationLevel)level),
                          widths[level] + COLUMN_GAP_WIDTH);
    report_write_newline(writer);
    for (guint i = 0; i < rows->len; i++) {
        const VerdictMatrixRow *row = &g_array_index(rows, VerdictMatrixRow, i);
        const char *verdict_symbol = row->verdict == VERDICT_PASS       ? "✓ "
                                     : verdict_is_failure(row->verdict) ? "✗ "
                                     : row->verdict == VERDICT_SKIPPED  ? "- "
                                                                        : "? ";
        g_autoptr(GPtrArray) label = text_wrap_lines(row->label, writer->width - 2);
        EACH (const char, part, label) {
            report_write_text(writer, verdict_get_style(row->verdict),
                              part_index ? "… " : verdict_symbol, 0);
            report_write_text(writer, TEXT_STYLE_PLAIN, part, label_width);
            if (text_get_width(row->label) >= label_width)
                report_write_newline(writer);
        }
        report_write_text(writer, TEXT_STYLE_PLAIN, "",
                          text_get_width(row->label) >= label_width ? label_width + 2 : 0);
        EACH_BIT (level, levels)
            report_write_text(writer, verdict_get_style(row->level_verdicts[level]),
                              row->cells[level] ? row->cells[level] : "",
                              widths[level] + COLUMN_GAP_WIDTH);
        report_write_newline(writer);
    }
}

/* Writes the load table, with each spec's label above its rows. Columns that exceed the width of
 * `writer` continue in another table. */
static void write_load_table(ReportWriter *writer, const Findings *findings) {
    constexpr int KEY_COLUMN_COUNT = 3;
    constexpr int VERDICT_COLUMN = 3;
    g_autoptr(GPtrArray) table = load_table_new(findings);
    const guint column_count = ((const GPtrArray *)table->pdata[0])->len;
    g_autofree int *widths = g_new0(int, column_count);
    EACH (const GPtrArray, row, table)
        for (guint column = 1; column < column_count; column++)
            widths[column] =
                MAX(widths[column], text_get_width(row->pdata[column]) + COLUMN_GAP_WIDTH);
    for (guint first = KEY_COLUMN_COUNT, end; first < column_count; first = end) {
        int used_width = COLUMN_GAP_WIDTH + widths[1] + widths[2] + widths[first];
        for (end = first + 1; end < column_count && used_width + widths[end] <= writer->width;)
            used_width += widths[end++];
        EACH (const GPtrArray, row, table) {
            if (load_table_is_first_spec_row(table, row_index))
                report_write_paragraph(writer, TEXT_STYLE_BOLD, "", row->pdata[0]);
            report_write_text(writer, TEXT_STYLE_PLAIN, "", COLUMN_GAP_WIDTH);
            for (guint column = 1; column < end;
                 column = column + 1 == KEY_COLUMN_COUNT ? first : column + 1) {
                const TextStyle style =
                    !row_index ? TEXT_STYLE_DIM
                    : column == VERDICT_COLUMN
                        ? verdict_get_style(
                              ((const LoadFindings *)findings->loads->pdata[row_index - 1])
                                  ->verdict)
                        : TEXT_STYLE_PLAIN;
                report_write_text(writer, TEXT_STYLE_PLAIN, "",
                                  widths[column] - text_get_width(row->pdata[column]));
                report_write_text(writer, style, row->pdata[column], 0);
            }
            report_write_newline(writer);
        }
        if (end < column_count)
            report_write_newline(writer);
    }
}

static void write_notes(ReportWriter *writer, const GPtrArray *cases) {
    g_autoptr(GHashTable) seen = string_set_new();
    EACH (const ReportCase, report_case, cases) {
        const GPtrArray *notes = report_case->level_findings  ? report_case->level_findings->notes
                                 : report_case->load_findings ? report_case->load_findings->notes
                                                              : nullptr;
        for (guint i = 0; notes && i < notes->len; i++) {
            char *note =
                g_strdup_printf("note: %s: %s", report_case->path, (const char *)notes->pdata[i]);
            if (!g_hash_table_size(seen))
                report_write_newline(writer);
            if (g_hash_table_add(seen, note))
                report_write_paragraph(writer, TEXT_STYLE_DIM, "", note);
        }
    }
}

void report_render_text(ReportWriter *writer, const Findings *findings) {
    if (findings->loads->len)
        write_load_table(writer, findings);
    else if (report_get_isolation_levels(findings))
        write_verdict_matrix(writer, findings);
    g_autoptr(GPtrArray) cases = report_collect_cases(findings);
    g_autoptr(GHashTable) messages = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const ReportCase, report_case, cases) {
        const bool is_duplicate_message = report_case->verdict != VERDICT_FAIL &&
                                          report_case->message &&
                                          !g_hash_table_add(messages, (char *)report_case->message);
        if ((!verdict_needs_attention(report_case->verdict) || is_duplicate_message) &&
            !(report_case->load_findings && report_case->load_findings->request_count) &&
            !report_case_has_explicit_schedule(report_case))
            continue;
        if (writer->buffer->len)
            report_write_newline(writer);
        report_write_deduplicated_case(writer, findings, report_case);
    }
    write_notes(writer, cases);
    g_autofree char *summary = explanation_format_summary(findings);
    report_write_newline(writer);
    report_write_paragraph(writer, verdict_get_style(findings_get_verdict(findings)), "", summary);
}
