#include "report/explanation/timeline_collapse.h"

#include "trace/row_set.h"

constexpr int MAX_UNCOLLAPSED_ENTRY_COUNT = 16;
constexpr int MAX_LABEL_LIST_LENGTH = 200;

#define LOCKING_ACCESS_MASK (WRITE_ACCESS_KINDS | BIT(ACCESS_LOCK))

/* The rows written and accessed by all sessions except one. */
typedef struct {
    RowSet *written_rows, *accessed_rows;
} OtherSessionRowSets;

static OtherSessionRowSets collect_other_session_rows(const Trace *trace, int session) {
    const OtherSessionRowSets others = {row_set_new(), row_set_new()};
    EACH_ITEM (const ExecutionSegment, segment, trace->segments)
        if (segment->execution->session != session) {
            row_set_add_segment(others.written_rows, trace, segment, WRITE_ACCESS_KINDS);
            row_set_add_segment(others.accessed_rows, trace, segment,
                                READ_ACCESS_KINDS | BIT(ACCESS_WRITE) | BIT(ACCESS_LOCK));
        }
    return others;
}

static bool is_uncontended_entry(const Trace *trace, const TimelineEntry *entry,
                                 const OtherSessionRowSets *others) {
    const StepExecution *execution = entry->execution;
    const bool completed_normally = execution->reply && !reply_get_error(execution->reply) &&
                                    !execution->was_blocked && !execution->is_interleaved &&
                                    !execution->fault_sqlstate &&
                                    execution->next_action == NEXT_ACTION_CONTINUE;
    return completed_normally && !execution->response && execution->footprint &&
           !execution->footprint->is_opaque && !execution->footprint->is_snapshot_free &&
           !sql_summary_has_kind(&execution->sql_summary, STATEMENT_COMMIT) &&
           !row_set_get_overlap(others->written_rows, trace, execution, READ_ACCESS_KINDS) &&
           !row_set_get_overlap(others->accessed_rows, trace, execution, LOCKING_ACCESS_MASK);
}

/* Adds the label of `entry` to `collapsed`. A long list of labels is shortened to its first and
 * last label. */
static void merge_collapsed_entry(TimelineEntry *collapsed, const TimelineEntry *entry) {
    g_autofree char *labels = collapsed->sql;
    const bool is_range = strlen(labels) > MAX_LABEL_LIST_LENGTH || strstr(labels, " ... ");
    collapsed->sql =
        is_range ? g_strdup_printf("%.*s ... %s", (int)strcspn(labels, ", "), labels, entry->label)
                 : g_strconcat(labels, ", ", entry->label, nullptr);
}

static void convert_to_collapsed_entry(TimelineEntry *entry) {
    g_free(entry->sql);
    entry->sql = entry->label;
    entry->label = g_strdup("uncontested");
    g_ptr_array_set_size(entry->result_lines, 0);
}

void timeline_collapse_entries(Timeline *timeline) {
    GPtrArray *entries = timeline->entries;
    if (entries->len <= MAX_UNCOLLAPSED_ENTRY_COUNT)
        return;
    OtherSessionRowSets others[MAX_SESSION_COUNT] = {0};
    EACH_BIT (session, timeline->sessions)
        others[session] = collect_other_session_rows(timeline->trace, session);
    TimelineEntry *collapsed = nullptr;
    for (guint i = 0; i < entries->len; i++) {
        TimelineEntry *entry = entries->pdata[i];
        if (!entry->execution ||
            !is_uncontended_entry(timeline->trace, entry, &others[entry->session_index])) {
            collapsed = nullptr;
        } else if (collapsed && collapsed->session_index == entry->session_index) {
            merge_collapsed_entry(collapsed, entry);
            g_ptr_array_remove_index(entries, i--);
        } else {
            convert_to_collapsed_entry(collapsed = entry);
        }
    }
    EACH_BIT (session, timeline->sessions) {
        row_set_free(others[session].written_rows);
        row_set_free(others[session].accessed_rows);
    }
}
