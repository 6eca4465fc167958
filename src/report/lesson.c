#include "report/lesson.h"

#include "report/case_text.h"
#include "report/explanation/explanation.h"
#include "report/timeline_text.h"

static GPtrArray *build_table_column(const TableChange *table, const char *state_label,
                                     const Rows *rows) {
    GPtrArray *lines = styled_lines_new();
    styled_lines_append(lines, TEXT_STYLE_BOLD, "%s %s%s", table->name, state_label,
                        table->is_partial ? " (changed rows)" : "");
    g_autoptr(Rows) sorted = rows_copy_sorted(rows);
    styled_lines_append_table(lines, TEXT_STYLE_PLAIN, sorted);
    return lines;
}

int lesson_build_table_columns(const CheckedTrace *checked_trace, const TableChange *change,
                               GPtrArray *columns[MAX_LESSON_COLUMN_COUNT]) {
    g_autoptr(Rows) final_rows = table_change_compute_final_rows(change);
    columns[0] = build_table_column(change, "before", change->initial_rows);
    columns[1] = build_table_column(change, "after", final_rows);
    if (!checked_trace->comparison || !checked_trace->comparison->serial_trace)
        return 2;
    const TableChange *serial_change =
        trace_find_table_change(checked_trace->comparison->serial_trace, change->name);
    g_autoptr(Rows) serial_final_rows = serial_change
                                            ? table_change_compute_final_rows(serial_change)
                                            : rows_ref(change->initial_rows);
    columns[2] = build_table_column(change, "if run serially", serial_final_rows);
    return MAX_LESSON_COLUMN_COUNT;
}

char *lesson_format_description(const Spec *spec) {
    char *description = g_strdup(spec->header_comment);
    for (char *cursor = description; (cursor = strchr(cursor, '\n'));
         cursor += 1 + strspn(cursor + 1, "\n"))
        *cursor = cursor[1] == '\n' || cursor[1] == ' ' ? '\n' : ' ';
    return description;
}

static void write_level_section(ReportWriter *writer, const SpecFindings *spec,
                                const LevelFindings *level) {
    const CheckedTrace *checked_trace = level->example;
    g_autofree char *observations = explanation_format_observations(level);
    g_autofree char *coverage = explanation_format_coverage(level);
    g_autofree char *heading =
        g_strdup_printf("── %s: %s (%s)", isolation_level_get_title(level->level),
                        *observations ? observations : "nothing goes wrong", coverage);
    report_write_paragraph(writer, TEXT_STYLE_BOLD, "", heading);
    report_write_newline(writer);
    writer->is_failure_expected = level->verdict == VERDICT_PASS;
    report_write_timeline(writer, checked_trace->trace, false);
    for (guint i = 0; i < MIN(checked_trace->trace->table_changes->len, MAX_SHOWN_TABLE_COUNT);
         i++) {
        GPtrArray *columns[MAX_LESSON_COLUMN_COUNT];
        const int column_count = lesson_build_table_columns(
            checked_trace, checked_trace->trace->table_changes->pdata[i], columns);
        report_write_newline(writer);
        report_write_columns(writer, DETAIL_LINE_PREFIX, columns, column_count);
        for (int column = 0; column < column_count; column++)
            g_ptr_array_unref(columns[column]);
    }
    g_autoptr(GPtrArray) lines = styled_lines_new();
    EACH (const Violation, violation, level->violations) {
        g_autofree char *text = explanation_format_violation(violation, level->schedule_count);
        styled_lines_append(lines, TEXT_STYLE_ERROR, "FAIL %s", text);
    }
    explanation_append_pass_note(lines, level, checked_trace);
    explanation_append_final_state(lines, checked_trace->trace, false);
    explanation_append_causes(lines, spec, checked_trace);
    report_write_newline(writer);
    report_write_lines(writer, DETAIL_LINE_PREFIX, lines);
    writer->is_failure_expected = false;
    g_string_append(writer->buffer, writer->is_step_mode ? REPORT_KEYPRESS_MARKER : "");
}

void report_render_lesson(ReportWriter *writer, const Findings *findings) {
    const char *previous_comment = "";
    EACH (const SpecFindings, spec, findings->specs) {
        if (!spec->spec)
            continue;
        g_autofree char *label = report_format_spec_label(spec);
        g_autofree char *description = lesson_format_description(spec->spec);
        report_write_paragraph(writer, TEXT_STYLE_BOLD, "", label + findings->path_prefix_length);
        if (!g_str_equal(previous_comment, spec->spec->header_comment)) {
            report_write_newline(writer);
            report_write_paragraph(writer, TEXT_STYLE_PLAIN, "  ", description);
        }
        previous_comment = spec->spec->header_comment;
        EACH (const LevelFindings, level, spec->levels)
            if (level->example) {
                report_write_newline(writer);
                write_level_section(writer, spec, level);
            }
        report_write_newline(writer);
    }
    report_write_abort_reasons(writer, findings);
}
