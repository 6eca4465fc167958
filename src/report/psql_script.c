#include "report/psql_script.h"

#include "base/escape.h"
#include "report/case_text.h"
#include "report/explanation/explanation.h"
#include "sql/sql_text.h"

G_GNUC_PRINTF(2, 3) static void write_sql_comment(ReportWriter *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = escape_unprintable(text);
    report_write_paragraph(writer, TEXT_STYLE_DIM, "-- ", line);
}

static void write_statements(ReportWriter *writer, const char *sql) {
    EACH_STATEMENT (statement, sql) {
        g_autofree char *text = statement_copy_text(&statement);
        g_autofree char *printable = escape_unprintable_multiline(text);
        g_string_append_printf(writer->buffer, "%s;\n", printable);
    }
}

static void write_psql_include(ReportWriter *writer, const char *path) {
    g_autoptr(GString) quoted = g_string_new(path);
    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "'", "''", 0);
    g_autofree char *printable = escape_unprintable(quoted->str);
    g_string_append_printf(writer->buffer, "\\i '%s'\nRESET ALL;\n", printable);
}

static int get_window_number(const Timeline *timeline, int session) {
    return bitset_count_members(timeline->sessions & (BIT(session) - 1)) + 1;
}

static void write_psql_preamble(ReportWriter *writer, const Spec *spec, const Timeline *timeline) {
    const IsolationLevel level = timeline->trace->level;
    g_autofree char *label = spec_format_label(spec);
    write_sql_comment(writer, "%s at %s. Open %d psql windows on an empty scratch database:", label,
                      isolation_level_get_title(level), bitset_count_members(timeline->sessions));
    EACH_BIT (session, timeline->sessions)
        write_sql_comment(writer, "  window %d is %s%s", get_window_number(timeline, session),
                          spec_get_session(spec, session)->name,
                          spec_get_session(spec, session)->def->is_on_standby ? ", on the standby"
                                                                              : "");
    report_write_newline(writer);
    write_sql_comment(writer, "First, in window 1:");
    EACH (const SetupBlock, setup, spec->setups)
        if (setup->sql)
            write_statements(writer, setup->sql->text);
        else if (setup->command)
            write_sql_comment(writer, "Against that database, run: %s", setup->command->text);
        else
            write_psql_include(writer, setup->path);
    report_write_newline(writer);
    write_sql_comment(writer, "Then, in every window:");
    g_string_append_printf(writer->buffer, "SET default_transaction_isolation = '%s';\n",
                           isolation_level_get_sql_name(level));
}

static void write_psql_script(ReportWriter *writer, const CheckedTrace *checked_trace) {
    const Trace *trace = checked_trace->trace;
    g_autoptr(Timeline) timeline = timeline_new(trace);
    write_psql_preamble(writer, checked_trace->spec, timeline);
    int command_number = 0;
    EACH (const TimelineEntry, entry, timeline->entries) {
        const bool is_user_input = entry->is_send;
        report_write_newline(writer);
        if (is_user_input)
            write_sql_comment(writer, "%d. In window %d (%s):", ++command_number,
                              get_window_number(timeline, entry->session_index), entry->label);
        else if (entry->session_index >= 0)
            write_sql_comment(writer,
                              "Window %d (%s):", get_window_number(timeline, entry->session_index),
                              entry->label);
        else
            write_sql_comment(writer, "Now: %s", entry->label);
        if (is_user_input)
            write_statements(writer, entry->execution->sql);
        report_write_lines(writer, "--   ", entry->result_lines);
        if (entry->is_paused)
            write_sql_comment(writer,
                              "  This pause cannot be typed: psql runs the step in one piece. To "
                              "hold it there, put the statements in a transaction and type them "
                              "one by one, or call pg_sleep at that position.");
    }
    g_autoptr(GPtrArray) final_state_lines = styled_lines_new();
    explanation_append_final_state(final_state_lines, trace, true);
    report_write_newline(writer);
    report_write_lines(writer, "-- ", final_state_lines);
}

void report_render_psql(ReportWriter *writer, const Findings *findings) {
    EACH (const SpecFindings, spec, findings->specs)
        EACH (const LevelFindings, level, spec->levels)
            if (level->example) {
                write_psql_script(writer, level->example);
                report_write_newline(writer);
            }
    report_write_abort_reasons(writer, findings);
}
