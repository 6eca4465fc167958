#include "report/explanation/timeline.h"

#include "base/escape.h"
#include "serializability/result_summary.h"
#include "sql/sql_text.h"

constexpr int MAX_ENTRY_COUNT = 400;
constexpr int MAX_RESULT_COUNT = 10;
constexpr int MAX_TEXT_LINE_COUNT = 12;

static char *format_single_line_sql(const char *sql) {
    g_autofree char *line = sql_format_single_line(sql);
    return styled_line_sanitize_text(line);
}

static void append_error_lines(GPtrArray *lines, const StatementResult *failure) {
    if (g_str_equal(failure->sqlstate, "25P02")) {
        styled_lines_append(lines, TEXT_STYLE_DIM, "→ ignored: the transaction has failed (25P02)");
        return;
    }
    styled_lines_append(lines, TEXT_STYLE_ERROR, "→ ERROR %s: %s", failure->sqlstate,
                        failure->message);
    g_auto(GStrv) details =
        g_strsplit(failure->detail ? failure->detail : "", "\n", MAX_TABLE_ROW_COUNT);
    for (char **detail = details; *detail; detail++)
        styled_lines_append(lines, TEXT_STYLE_DIM, "%s", *detail);
}

static void append_row_lines(GPtrArray *lines, const StatementResult *result) {
    const Rows *rows = result->rows;
    if (!g_str_has_prefix(result->tag, "SELECT") && !g_str_equal(result->tag, "SHOW"))
        styled_lines_append(lines, TEXT_STYLE_SUCCESS, "→ %s", result->tag);
    if (rows->row_count != 1 || rows->column_count > MAX_TABLE_COLUMN_COUNT ||
        !rows->column_count) {
        styled_lines_append(lines, TEXT_STYLE_SUCCESS, "→ %d row%s", rows->row_count,
                            get_plural_suffix(rows->row_count));
        if (rows->row_count && rows->column_count)
            styled_lines_append_table(lines, TEXT_STYLE_SUCCESS, rows);
        return;
    }
    g_autoptr(GString) line = g_string_new(nullptr);
    for (int column = 0; column < rows->column_count; column++) {
        g_autofree char *value = summary_format_value(rows_get_cell(rows, 0, column));
        const bool is_unnamed = g_str_equal(rows->columns[column].name, "?column?");
        g_string_append_printf(line, "%s%s%s%s", column ? ", " : "",
                               is_unnamed ? "" : rows->columns[column].name,
                               is_unnamed ? "" : " = ", value);
    }
    styled_lines_append(
        lines, TEXT_STYLE_SUCCESS, "→ %s%s",
        rows->column_count == 1 && rows->columns[0].type_oid == TYPE_VOID ? "" : "1 row: ",
        rows->column_count == 1 && rows->columns[0].type_oid == TYPE_VOID ? "done" : line->str);
}

static void append_text_lines(GPtrArray *lines, TextStyle style, const char *text) {
    g_auto(GStrv) parts = g_strsplit(text, "\n", MAX_TEXT_LINE_COUNT + 1);
    for (int i = 0; parts[i]; i++)
        styled_lines_append(lines, i < MAX_TEXT_LINE_COUNT ? style : TEXT_STYLE_DIM, "%s",
                            i < MAX_TEXT_LINE_COUNT ? parts[i] : "(more lines)");
}

static void append_response_lines(TimelineEntry *entry, const StepExecution *execution) {
    const StepResponse *response = execution->response;
    const TextStyle style = response->has_failed ? TEXT_STYLE_ERROR : TEXT_STYLE_SUCCESS;
    styled_lines_append(entry->result_lines, style, "→ %s", response->status_text);
    if (!response->has_timed_out)
        append_text_lines(entry->result_lines, style,
                          rows_get_cell(reply_get_last_result(execution->reply)->rows, 0, 0));
    if (!response->has_failed || !*response->stderr_tail)
        return;
    styled_lines_append(entry->result_lines, TEXT_STYLE_PLAIN, "Its last lines:");
    append_text_lines(entry->result_lines, TEXT_STYLE_DIM, response->stderr_tail);
}

static void append_reply_lines(TimelineEntry *entry, const StepExecution *execution) {
    if (execution_is_rolled_back_commit(execution)) {
        styled_lines_append(entry->result_lines, TEXT_STYLE_ERROR,
                            "→ ROLLBACK: the transaction had failed, so nothing was committed");
        return;
    }
    EACH (const StatementResult, result, execution->reply) {
        if (result_index >= MAX_RESULT_COUNT && result_index + 1 < execution->reply->len) {
            if (result_index == MAX_RESULT_COUNT)
                styled_lines_append(entry->result_lines, TEXT_STYLE_DIM, "(%u more results)",
                                    execution->reply->len - MAX_RESULT_COUNT - 1);
        } else if (result->sqlstate[0]) {
            append_error_lines(entry->result_lines, result);
        } else if (result->rows) {
            append_row_lines(entry->result_lines, result);
        } else if (!entry->sql || statement_result_get_row_count(result) >= 0) {
            styled_lines_append(entry->result_lines, TEXT_STYLE_SUCCESS, "→ %s", result->tag);
        }
    }
}

static void append_next_action_lines(TimelineEntry *entry, const StepExecution *execution) {
    const bool failed = execution->fault_sqlstate ||
                        (reply_get_error(execution->reply) && !execution->is_error_caught);
    const bool ended_in_failure =
        failed || (execution->response && execution->response->has_failed &&
                   execution->next_action == NEXT_ACTION_STOP);
    const char *retry_reason = ended_in_failure ? "" : "`retry when` is true: ";
    if (execution->is_error_caught && !execution->statement_number)
        styled_lines_append(entry->result_lines, TEXT_STYLE_DIM, "the step catches this error");
    if (execution->next_action == NEXT_ACTION_POLL)
        styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING,
                            execution->statement_number
                                ? "it is polling, so it goes on once another has moved"
                                : "`until` is not true yet: it tries again later");
    else if (execution->next_action == NEXT_ACTION_RETRY)
        styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING,
                            "%sattempt %d ends, and another starts", retry_reason,
                            execution->attempt);
    else if (execution->next_action == NEXT_ACTION_STOP)
        styled_lines_append(entry->result_lines, TEXT_STYLE_ERROR, "%sthe session gives up",
                            retry_reason);
}

static void append_connection_loss_lines(TimelineEntry *entry, const StepExecution *execution) {
    static const char *const ACTUAL_OUTCOMES[] = {
        [FAULT_BEFORE] = "the step never arrived, and the server rolls back",
        [FAULT_AFTER] = "the step had taken effect",
        [FAULT_LATE] = "the step is still on its way",
        [FAULT_FAILOVER] = "the primary is gone, with all that it had not sent",
    };
    const bool is_outcome_unknown = g_str_equal(execution->fault_sqlstate, "08007");
    styled_lines_append(
        entry->result_lines, TEXT_STYLE_ERROR, "↯ connection lost (%s). The client believes: %s",
        execution->fault_sqlstate,
        is_outcome_unknown ? "it may or may not have committed" : "nothing was committed");
    styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING, "In fact: %s",
                        execution->fault == FAULT_AFTER && execution_is_committed(execution)
                            ? "it had committed"
                            : ACTUAL_OUTCOMES[execution->fault]);
    append_next_action_lines(entry, execution);
}

const LockRecord *lock_list_find_ungranted(const GPtrArray *locks, int session) {
    for (guint i = 0; locks && i < locks->len; i++) {
        const LockRecord *lock = locks->pdata[i];
        if (lock->session == session && !lock->is_granted)
            return lock;
    }
    return nullptr;
}

static void append_wait_line(TimelineEntry *entry, const Trace *trace, const TraceEvent *event) {
    const LockRecord *lock = lock_list_find_ungranted(event->locks, entry->session_index);
    g_autofree char *blockers =
        event->wait_kind == WAIT_LOCK
            ? trace_format_session_names(trace, event->blocking_sessions)
            : g_strdup(event->wait_kind == WAIT_STANDBY ? "the standby" : "a prepared transaction");
    const char *blocker_prefix =
        /* NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a wait always has a session. */
        event->blocking_sessions == BIT(entry->session_index) ? "the lost connection of " : "";
    if (lock)
        styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING,
                            "waits for %s%s: wants %s on %s", blocker_prefix, blockers, lock->mode,
                            lock->object);
    else
        styled_lines_append(
            entry->result_lines, TEXT_STYLE_WARNING, "waits for %s%s%s", blocker_prefix, blockers,
            event->locks && event->wait_kind == WAIT_LOCK ? ", to get a safe snapshot" : "");
    entry->is_wait_start = true;
}

static void timeline_entry_free(void *data) {
    TimelineEntry *entry = data;
    g_free(entry->label);
    g_free(entry->sql);
    g_ptr_array_unref(entry->result_lines);
    g_free(entry);
}

static char *format_event_label(const Trace *trace, const TraceEvent *event) {
    const StepExecution *execution = event->execution;
    if (!execution)
        return g_strdup(event->kind == TRACE_EVENT_REPLICATION
                            ? action_get_replication_name(event->action_kind)
                        : event->kind == TRACE_EVENT_NOTIFICATION ? "notified"
                                                                  : "check");
    g_autoptr(GString) label =
        g_string_new(execution->fault == FAULT_FAILOVER && !execution->sql ? "open transaction"
                                                                           : execution->name);
    if (execution->attempt > 1 && execution->step != STEP_ROLLBACK)
        g_string_append_printf(label, "@%d", execution->attempt);
    if (event != trace_get_event(trace, (guint)execution->start_event_index))
        g_string_append(label,
                        event->kind == TRACE_EVENT_SEND ? " arrives late"
                        : event->kind == TRACE_EVENT_CONTINUE || event->kind == TRACE_EVENT_PAUSE
                            ? " continues"
                        : event->kind == TRACE_EVENT_WAIT ? " still waits"
                                                          : " returns");
    return escape_unprintable(label->str);
}

static TimelineEntry *append_new_entry(Timeline *timeline, const Trace *trace,
                                       const TraceEvent *event, BitSet waiting) {
    const StepExecution *execution = event->execution;
    TimelineEntry *entry = g_new(TimelineEntry, 1);
    *entry =
        (TimelineEntry){.number = (int)timeline->entries->len + 1,
                        .session_index = execution ? execution->session
                                         : event->kind == TRACE_EVENT_NOTIFICATION ? event->session
                                                                                   : -1,
                        .label = format_event_label(trace, event),
                        .result_lines = styled_lines_new(),
                        .is_send = event->kind == TRACE_EVENT_SEND,
                        .execution = execution};
    entry->waiting_sessions = execution ? waiting & ~BIT(execution->session) : waiting;
    if (execution && execution->sql &&
        (event->kind == TRACE_EVENT_SEND ||
         event == trace_get_event(trace, (guint)execution->start_event_index)))
        entry->sql = execution->response ? styled_line_sanitize_text(execution->sql)
                                         : format_single_line_sql(execution->sql);
    g_ptr_array_add(timeline->entries, entry);
    return entry;
}

static void append_event_lines(TimelineEntry *entry, const Trace *trace, const TraceEvent *event) {
    const StepExecution *execution = event->execution;
    if (event->kind == TRACE_EVENT_INVARIANT_VIOLATED)
        styled_lines_append(entry->result_lines, TEXT_STYLE_ERROR, "invariant %s breaks here",
                            trace_get_invariant(trace, (guint)event->invariant_index)->name);
    if (event->kind == TRACE_EVENT_NOTIFICATION)
        styled_lines_append(entry->result_lines, TEXT_STYLE_SUCCESS, "on channel %s%s%s",
                            event->channel, *event->payload ? ": " : "", event->payload);
    if (!execution)
        return;
    if (event->kind == TRACE_EVENT_WAIT) {
        append_wait_line(entry, trace, event);
    } else if (event->kind == TRACE_EVENT_PAUSE) {
        styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING, "pauses %s",
                            event->pause_description);
        entry->is_paused = true;
    } else if (event->kind == TRACE_EVENT_CONNECTION_LOST) {
        append_connection_loss_lines(entry, execution);
    } else if (event->kind == TRACE_EVENT_DONE && execution->is_skipped) {
        styled_lines_append(entry->result_lines, TEXT_STYLE_DIM,
                            "→ skipped: its `when` is false or NULL");
    } else if (event->kind == TRACE_EVENT_DONE && execution->is_notification_wait) {
        styled_lines_append(entry->result_lines, TEXT_STYLE_WARNING, "waits for a notification");
    } else if (event->kind == TRACE_EVENT_DONE && execution->reply) {
        (execution->response ? append_response_lines : append_reply_lines)(entry, execution);
        if (!execution->fault_sqlstate)
            append_next_action_lines(entry, execution);
    }
}

/* Copies each lock snapshot to the preceding entries that have none. Locks are sampled only when
 * the server is quiescent, and one step can produce several entries before then. */
static void propagate_lock_snapshots(GPtrArray *entries) {
    const TimelineEntry *snapshot_entry = nullptr;
    for (guint i = entries->len; i-- > 0;) {
        TimelineEntry *entry = entries->pdata[i];
        snapshot_entry = entry->locks ? entry : snapshot_entry;
        if (!snapshot_entry)
            continue;
        entry->lock_snapshot_entry_number = snapshot_entry->number;
        entry->locks = snapshot_entry->locks;
        memmove(entry->blockers_by_session, snapshot_entry->blockers_by_session,
                sizeof entry->blockers_by_session);
    }
}

Timeline *timeline_new(const Trace *trace) {
    Timeline *timeline = g_new(Timeline, 1);
    *timeline =
        (Timeline){.trace = trace, .entries = g_ptr_array_new_with_free_func(timeline_entry_free)};
    BitSet waiting = 0, blockers_of_session[MAX_SESSION_COUNT] = {0};
    TimelineEntry *entry = nullptr;
    for (guint i = 0; i < trace->events->len; i++) {
        const TraceEvent *event = trace_get_event(trace, i);
        const StepExecution *execution = event->execution;
        if (execution && execution_is_hidden(execution)) {
            if (entry && event->locks)
                entry->locks = event->locks;
            continue;
        }
        if (!entry || !execution || entry->execution != execution || entry->is_wait_start ||
            entry->is_paused || event->kind == TRACE_EVENT_SEND)
            entry = append_new_entry(timeline, trace, event, waiting);
        append_event_lines(entry, trace, event);
        timeline->sessions |= entry->session_index >= 0 ? BIT(entry->session_index) : 0;
        if (execution) {
            waiting = event->kind == TRACE_EVENT_WAIT ? waiting | BIT(execution->session)
                      : execution->was_blocked        ? waiting & ~BIT(execution->session)
                                                      : waiting;
            blockers_of_session[execution->session] =
                event->kind == TRACE_EVENT_WAIT     ? event->blocking_sessions
                : waiting & BIT(execution->session) ? blockers_of_session[execution->session]
                                                    : 0;
        }
        entry->locks = event->locks;
        /* An unblocked session loses its wait-for edges before its own entry appears. */
        EACH_BIT (session, waiting)
            entry->blockers_by_session[session] =
                !entry->locks || lock_list_find_ungranted(entry->locks, session) ||
                        event->kind == TRACE_EVENT_WAIT
                    ? blockers_of_session[session]
                    : 0;
    }
    propagate_lock_snapshots(timeline->entries);
    timeline->omitted_entry_count = MAX((int)timeline->entries->len - MAX_ENTRY_COUNT, 0);
    g_ptr_array_remove_range(timeline->entries, 0, (guint)timeline->omitted_entry_count);
    return timeline;
}

void timeline_free(Timeline *timeline) {
    g_ptr_array_unref(timeline->entries);
    g_free(timeline);
}
