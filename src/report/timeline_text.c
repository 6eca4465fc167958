#include "report/timeline_text.h"

#include "base/escape.h"
#include "report/explanation/lock_summary.h"
#include "report/explanation/timeline.h"
#include "report/explanation/timeline_collapse.h"

constexpr int ENTRY_NUMBER_WIDTH = 5;
constexpr int MIN_COLUMN_WIDTH = 22;
constexpr int MAX_COLUMN_WIDTH = 62;
constexpr int MAX_LABELED_LIFELINE_COUNT = 10;

typedef struct {
    ReportWriter *writer;
    const Timeline *timeline;
    int text_width;
    int lifeline_width; /* 0 if each session has its own text column. */
} TimelineLayout;

static void append_wrapped_lines(GPtrArray *out, TextStyle style, const char *text, int width) {
    g_autoptr(GPtrArray) first_lines = text_wrap_lines(text, width);
    const char *rest = text + strlen(first_lines->pdata[0]);
    g_autoptr(GPtrArray) continuation_lines = text_wrap_lines(rest + strspn(rest, " "), width - 2);
    styled_lines_append(out, style, "%s", (const char *)first_lines->pdata[0]);
    for (guint i = 0; first_lines->len > 1 && i < continuation_lines->len; i++)
        styled_lines_append(out, style, "  %s", (const char *)continuation_lines->pdata[i]);
}

/* Returns the wrapped lines of `entry`. The first line starts with `label`, which write_row()
 * highlights. The caller unrefs the array. */
static GPtrArray *wrap_entry(const TimelineEntry *entry, const char *label, int width) {
    GPtrArray *lines = styled_lines_new();
    g_autofree char *first_line = g_strconcat(label, entry->sql ? ": " : "", entry->sql, nullptr);
    append_wrapped_lines(lines, TEXT_STYLE_PLAIN, first_line, width);
    EACH (const StyledLine, line, entry->result_lines)
        append_wrapped_lines(lines, line->style, line->text, width);
    return lines;
}

static void write_labeled_text(ReportWriter *writer, const StyledLine *line, const char *label,
                               int width) {
    const bool has_label = label && g_str_has_prefix(line->text, label);
    if (has_label)
        report_write_text(writer, TEXT_STYLE_BOLD, label, 0);
    report_write_text(writer, line->style, line->text + (has_label ? strlen(label) : 0),
                      width - (has_label ? text_get_width(label) : 0));
}

static void write_row(const TimelineLayout *layout, const TimelineEntry *entry,
                      const StyledLine *line, const char *label) {
    ReportWriter *writer = layout->writer;
    const bool spans_all_columns = layout->lifeline_width || entry->session_index < 0;
    if (spans_all_columns)
        report_write_text(writer, TEXT_STYLE_DIM, layout->lifeline_width ? "" : "╪ ", 0);
    EACH_BIT (session,
              spans_all_columns && !layout->lifeline_width ? 0 : layout->timeline->sessions) {
        const bool is_blocked = entry->waiting_sessions & BIT(session),
                   is_active = session == entry->session_index;
        const bool starts_waiting =
            is_active && entry->is_wait_start && line->style == TEXT_STYLE_WARNING;
        const char *lifeline_symbol = is_blocked || starts_waiting                   ? "┃"
                                      : is_active && label && layout->lifeline_width ? "●"
                                                                                     : "│";
        report_write_text(writer,
                          is_blocked || starts_waiting                   ? TEXT_STYLE_WARNING
                          : is_active && label && layout->lifeline_width ? TEXT_STYLE_BOLD
                                                                         : TEXT_STYLE_DIM,
                          lifeline_symbol, layout->lifeline_width ? layout->lifeline_width : 2);
        if (!layout->lifeline_width && is_active)
            write_labeled_text(writer, line, label, layout->text_width + 1);
        else if (!layout->lifeline_width)
            report_write_text(writer, TEXT_STYLE_WARNING, is_blocked && label ? "waiting" : "",
                              layout->text_width + 1);
    }
    if (spans_all_columns)
        write_labeled_text(writer, line, label, 0);
    report_write_newline(writer);
}

static void write_locks(const TimelineLayout *layout, const TimelineEntry *entry) {
    g_autoptr(GPtrArray) lines = styled_lines_new();
    styled_lines_append_locks(lines, layout->timeline->trace, entry);
    report_write_lines(layout->writer, "       locks: ", lines);
    g_string_append(layout->writer->buffer, REPORT_KEYPRESS_MARKER);
}

static void write_entry(const TimelineLayout *layout, const TimelineEntry *entry) {
    g_autofree char *session =
        entry->session_index >= 0 && layout->lifeline_width
            ? escape_unprintable(
                  trace_get_session(layout->timeline->trace, entry->session_index)->name)
            : nullptr;
    g_autofree char *label =
        session ? g_strdup_printf("%s · %s", session, entry->label) : g_strdup(entry->label);
    g_autoptr(GPtrArray) lines = wrap_entry(entry, label,
                                            entry->session_index < 0 && !layout->lifeline_width
                                                ? layout->writer->width - ENTRY_NUMBER_WIDTH - 2
                                                : layout->text_width);
    EACH (const StyledLine, line, lines) {
        g_autofree char *number_text =
            line_index ? g_strdup("")
                       : g_strdup_printf("%*d", ENTRY_NUMBER_WIDTH - 1, entry->number);
        report_write_text(layout->writer, TEXT_STYLE_DIM, number_text, ENTRY_NUMBER_WIDTH);
        write_row(layout, entry, line, line_index ? nullptr : label);
    }
    if (layout->writer->is_step_mode)
        write_locks(layout, entry);
}

static void write_column_headers(const TimelineLayout *layout) {
    ReportWriter *writer = layout->writer;
    report_write_text(writer, TEXT_STYLE_PLAIN, "", ENTRY_NUMBER_WIDTH);
    EACH_BIT (session, layout->timeline->sessions) {
        g_autofree char *name =
            escape_unprintable(trace_get_session(layout->timeline->trace, session)->name);
        g_autoptr(GPtrArray) wrapped_lines = text_wrap_lines(name, layout->text_width);
        report_write_text(writer, TEXT_STYLE_DIM, "┌ ", 0);
        report_write_text(writer, TEXT_STYLE_BOLD, wrapped_lines->pdata[0], layout->text_width + 1);
    }
    report_write_newline(writer);
}

/* Writes each session name at the top of its lifeline, one name per line. */
static void write_lifeline_headers(const TimelineLayout *layout) {
    ReportWriter *writer = layout->writer;
    int lifeline_index = 0;
    EACH_BIT (session,
              bitset_count_members(layout->timeline->sessions) <= MAX_LABELED_LIFELINE_COUNT
                  ? layout->timeline->sessions
                  : 0) {
        g_autofree char *name =
            escape_unprintable(trace_get_session(layout->timeline->trace, session)->name);
        g_autoptr(GPtrArray) wrapped_lines = text_wrap_lines(name, layout->text_width);
        report_write_text(writer, TEXT_STYLE_PLAIN, "", ENTRY_NUMBER_WIDTH);
        for (int column = 0; column <= lifeline_index; column++)
            report_write_text(writer, TEXT_STYLE_DIM, column < lifeline_index ? "│" : "┌",
                              layout->lifeline_width);
        report_write_text(writer, TEXT_STYLE_BOLD, wrapped_lines->pdata[0], 0);
        report_write_newline(writer);
        lifeline_index++;
    }
}

void report_write_timeline(ReportWriter *writer, const Trace *trace, bool should_collapse) {
    g_autoptr(Timeline) timeline = timeline_new(trace);
    if (should_collapse)
        timeline_collapse_entries(timeline);
    const int session_count = MAX(bitset_count_members(timeline->sessions), 1),
              available_width = writer->width - ENTRY_NUMBER_WIDTH;
    TimelineLayout layout = {writer, timeline,
                             MIN((available_width + 1) / session_count - 3, MAX_COLUMN_WIDTH), 0};
    if (layout.text_width < MIN_COLUMN_WIDTH) {
        layout.lifeline_width = session_count * 2 + 2 * MIN_COLUMN_WIDTH <= available_width ? 2 : 1;
        layout.text_width =
            MAX(available_width - session_count * layout.lifeline_width, MIN_COLUMN_WIDTH / 2);
    }
    (layout.lifeline_width ? write_lifeline_headers : write_column_headers)(&layout);
    if (timeline->omitted_entry_count)
        g_string_append_printf(writer->buffer, "     (%d earlier steps left out)\n",
                               timeline->omitted_entry_count);
    EACH (const TimelineEntry, entry, timeline->entries)
        write_entry(&layout, entry);
}
