/* Explains the outcome of a schedule and suggests fixes. Each explanation is derived from the trace
 * alone. */
#include "report/explanation/explanation.h"

#include "report/explanation/timeline.h"

constexpr int MAX_DIFFERENCE_COUNT = 6;

#define WRITE_SKEW_ANOMALY_MASK (BIT(ANOMALY_WRITE_SKEW) | BIT(ANOMALY_OTHER))
#define INCONSISTENT_READ_ANOMALY_MASK                                                             \
    (BIT(ANOMALY_READ_SKEW) | BIT(ANOMALY_NON_REPEATABLE_READ) | BIT(ANOMALY_PHANTOM))

typedef struct {
    BitSet anomalies;
    /* The level that the fix requires, or ISOLATION_LEVEL_COUNT if any level works. */
    IsolationLevel level;
    const char *advice;
} FixSuggestion;

static const FixSuggestion FIX_SUGGESTIONS[] = {
    {BIT(ANOMALY_LOST_UPDATE), ISOLATION_LEVEL_COUNT, "compute the new value in the UPDATE itself"},
    {BIT(ANOMALY_LOST_UPDATE), ISOLATION_LEVEL_COUNT, "read the row FOR UPDATE"},
    {BIT(ANOMALY_LOST_UPDATE), ISOLATION_LEVEL_COUNT, "compare a version in the UPDATE"},
    {BIT(ANOMALY_LOST_UPDATE), ISOLATION_LEVEL_REPEATABLE_READ, "use Repeatable Read with a retry"},
    {WRITE_SKEW_ANOMALY_MASK, ISOLATION_LEVEL_SERIALIZABLE, "use Serializable with a retry"},
    {BIT(ANOMALY_WRITE_SKEW), ISOLATION_LEVEL_COUNT, "add a constraint that states the rule"},
    {BIT(ANOMALY_WRITE_SKEW), ISOLATION_LEVEL_COUNT,
     "have both transactions first update one common row"},
    {BIT(ANOMALY_OTHER), ISOLATION_LEVEL_COUNT,
     "lock the rows that a decision rests on before reading them"},
    {BIT(ANOMALY_READ_SKEW), ISOLATION_LEVEL_COUNT, "read everything in one statement"},
    {BIT(ANOMALY_NON_REPEATABLE_READ), ISOLATION_LEVEL_COUNT, "read once and keep the value"},
    {BIT(ANOMALY_NON_REPEATABLE_READ), ISOLATION_LEVEL_COUNT, "lock the row with FOR SHARE"},
    {BIT(ANOMALY_PHANTOM), ISOLATION_LEVEL_COUNT,
     "lock a parent row or the table before the first read"},
    {INCONSISTENT_READ_ANOMALY_MASK, ISOLATION_LEVEL_REPEATABLE_READ,
     "read in one Repeatable Read transaction"},
    {BIT(ANOMALY_READ_ONLY), ISOLATION_LEVEL_SERIALIZABLE, "use Serializable for all of them"},
    {BIT(ANOMALY_READ_ONLY), ISOLATION_LEVEL_COUNT,
     "make a Serializable reader READ ONLY DEFERRABLE, so that it waits instead of failing"},
};

typedef struct {
    const char *sqlstate;
    const char *message_substring;
    const char *explanation;
} ErrorExplanation;

static const ErrorExplanation ERROR_EXPLANATIONS[] = {
    {"40001", "dependencies",
     "the transactions read what the others wrote in a pattern that might fit no serial order, so "
     "the server aborted one. That is the protection at work: retry the whole transaction."},
    {"40001", "concurrent",
     "the row had changed since its snapshot was taken, and at this level the server refuses to "
     "write over a change that the transaction has not seen. Retry the whole transaction."},
    {"40P01", "",
     "the sessions waited for each other in a circle, so the server cancelled one. Take locks in "
     "the same order everywhere, take the strongest one first, or retry the transaction."},
    {"55P03", "",
     "it would not wait any longer for a lock, which also frees those queued behind it. Try again "
     "later."},
    {"57014", "", "it ran into its statement timeout, or was cancelled."},
    {"23505", "",
     "that key was already taken, and a check beforehand cannot rule that out. This is an answer, "
     "which the application should pass on rather than retry; a spec accepts it with `allow` or "
     "`expect`."},
    {"23P01", "",
     "a conflicting row was already there, and a check beforehand cannot rule that out. This is an "
     "answer, which the application should pass on rather than retry; a spec accepts it with "
     "`allow` or `expect`."},
};

static void append_unused_result_hint(GPtrArray *lines, const ResultDifference *difference) {
    if (difference->is_response) {
        styled_lines_append(
            lines, TEXT_STYLE_PLAIN,
            "The tables are those of that order; what differs is the response of %s. If its caller "
            "does not depend on that, say what it does depend on, as with `answer { :status }`.",
            difference->subject);
        return;
    }
    styled_lines_append(
        lines, TEXT_STYLE_PLAIN,
        "The tables are those of that order; what differs is %s%s%swhat %s returned. If the "
        "code does not use that, capture only what it does use with `into`, or say with "
        "`answer` what the request tells its caller.",
        difference->column_name ? "column " : "",
        difference->column_name ? difference->column_name : "",
        difference->column_name ? " of " : "", difference->subject);
}

static void append_anomaly_explanation(GPtrArray *lines, const CheckedTrace *checked_trace) {
    const SerialComparison *comparison = checked_trace->comparison;
    const char *name = anomaly_get_name(checked_trace->anomaly);
    styled_lines_append(lines, TEXT_STYLE_BOLD, "This is a %s: %s", name,
                        checked_trace->anomaly_cause
                            ? checked_trace->anomaly_cause
                            : "no serial order of the committed transactions gives this outcome.");
    styled_lines_append(lines, TEXT_STYLE_PLAIN, "It differs from the nearest serial order (%s):",
                        *comparison->closest_order_text ? comparison->closest_order_text
                                                        : "no transaction at all");
    for (guint i = 0; i < MIN(comparison->differences->len, MAX_DIFFERENCE_COUNT); i++) {
        const ResultDifference *difference = comparison->differences->pdata[i];
        for (guint row = 0; difference->row_descriptions && row < difference->row_descriptions->len;
             row++)
            styled_lines_append(lines, TEXT_STYLE_PLAIN, "  %s",
                                (const char *)difference->row_descriptions->pdata[row]);
        if (!difference->row_descriptions)
            styled_lines_append(lines, TEXT_STYLE_PLAIN, "  %s: %s, but serially %s",
                                difference->subject, difference->observed_text,
                                difference->serial_text);
    }
    if (comparison->differences->len > MAX_DIFFERENCE_COUNT)
        styled_lines_append(lines, TEXT_STYLE_DIM, "  (%u more differences)",
                            comparison->differences->len - MAX_DIFFERENCE_COUNT);
    if (comparison->has_only_result_differences && comparison->differences->len)
        append_unused_result_hint(lines, comparison->differences->pdata[0]);
    g_autofree char *reader_names =
        trace_format_session_names(checked_trace->trace, checked_trace->rolled_back_sessions &
                                                             comparison->mismatched_sessions);
    if (*reader_names)
        styled_lines_append(
            lines, TEXT_STYLE_WARNING,
            "%s only read and did not commit, but has seen all this. Serializable does not "
            "protect a reader that rolls back: end it with COMMIT.",
            reader_names);
}

static const char CONCURRENTLY_DEADLOCK_EXPLANATION[] =
    "a CONCURRENTLY command waited for an older transaction to end, while that one waited for a "
    "lock of its "
    "session. Poll for that lock, as with pg_try_advisory_lock, instead of waiting inside a "
    "statement.";

static bool has_wait_for_older_transaction(const Trace *trace) {
    EACH_ITEM (const TraceEvent, event, trace->events) {
        const LockRecord *requested_lock =
            event->kind == TRACE_EVENT_WAIT
                ? lock_list_find_ungranted(event->locks, event->execution->session)
                : nullptr;
        if (requested_lock && requested_lock->kind == LOCK_ON_OLDER_TRANSACTION)
            return true;
    }
    return false;
}

/* Explains the first error in `trace` that ERROR_EXPLANATIONS lists. Returns false if there is
 * none. */
static bool append_error_explanation(GPtrArray *lines, const Trace *trace) {
    EACH (const StepExecution, execution, trace->executions) {
        const StatementResult *failure =
            execution->fault_sqlstate ? nullptr : reply_get_error(execution->reply);
        for (size_t i = 0; failure && i < G_N_ELEMENTS(ERROR_EXPLANATIONS); i++)
            if (g_str_equal(failure->sqlstate, ERROR_EXPLANATIONS[i].sqlstate) &&
                strstr(failure->message, ERROR_EXPLANATIONS[i].message_substring)) {
                styled_lines_append(lines, TEXT_STYLE_PLAIN, "%s got %s at %s: %s",
                                    trace_get_session(trace, execution->session)->name,
                                    failure->sqlstate, execution->name,
                                    failure->is_deadlock && has_wait_for_older_transaction(trace)
                                        ? CONCURRENTLY_DEADLOCK_EXPLANATION
                                        : ERROR_EXPLANATIONS[i].explanation);
                return true;
            }
    }
    return false;
}

/* Explains the last lock wait in `trace`, which is the consequence of any earlier waits. Returns
 * false if no session was blocked by another. */
static bool append_wait_explanation(GPtrArray *lines, const Trace *trace) {
    for (guint i = trace->events->len; i-- > 0;) {
        const TraceEvent *event = trace_get_event(trace, i);
        if (event->kind != TRACE_EVENT_WAIT || !event->blocking_sessions)
            continue;
        const int blocker = bitset_find_next(event->blocking_sessions, 0);
        const char *waiter_name = trace_get_session(trace, event->execution->session)->name,
                   *blocker_name = trace_get_session(trace, blocker)->name;
        const LockRecord *requested_lock =
                             lock_list_find_ungranted(event->locks, event->execution->session),
                         *blocker_request = lock_list_find_ungranted(event->locks, blocker);
        if (requested_lock && blocker_request &&
            g_str_equal(requested_lock->object, blocker_request->object))
            styled_lines_append(
                lines, TEXT_STYLE_PLAIN,
                "%s had to queue behind %s, which was itself only waiting for %s on %s: a "
                "lock request also waits for conflicting requests ahead of it. A short "
                "lock_timeout on the stronger request keeps the queue moving.",
                waiter_name, blocker_name, blocker_request->mode, blocker_request->object);
        else
            styled_lines_append(
                lines, TEXT_STYLE_PLAIN,
                "%s waited at %s until %s was done, so the two took turns where it mattered.",
                waiter_name, event->execution->name, blocker_name);
        return true;
    }
    return false;
}

/* Explains the first injected commit ambiguity or replication lag in `trace`. Returns false if
 * there is none. */
static bool append_fault_explanation(GPtrArray *lines, const Trace *trace) {
    for (guint i = 0; i < trace->events->len; i++) {
        const TraceEvent *event = trace_get_event(trace, i);
        if (event->kind == TRACE_EVENT_CONNECTION_LOST &&
            g_str_equal(event->execution->fault_sqlstate, "08007"))
            styled_lines_append(
                lines, TEXT_STYLE_PLAIN,
                "%s lost its connection at %s and cannot know whether it committed. Only a "
                "retry under a key that the database holds unique is safe either way.",
                trace_get_session(trace, event->execution->session)->name, event->execution->name);
        else if (event->kind == TRACE_EVENT_REPLICATION &&
                 (event->action_kind == ACTION_PAUSE_REPLICATION ||
                  event->action_kind == ACTION_PAUSE_REPLAY))
            styled_lines_append(
                lines, TEXT_STYLE_PLAIN,
                "While it lags, a standby does not know of newer commits: it answers without "
                "them, and a failover loses those that it has not received. Ask the primary, "
                "and use synchronous replication for commits that must survive.");
        else
            continue;
        return true;
    }
    return false;
}

/* Appends the fixes for the anomaly of `checked_trace`. Omits an isolation level that all
 * transactions already use. If a session spans several transactions, first suggests merging them,
 * because no level helps until then. */
static void append_fix_suggestions(GPtrArray *lines, const CheckedTrace *checked_trace) {
    IsolationLevel level = checked_trace->trace->level;
    IsolationLevel lowest_declared_level = ISOLATION_LEVEL_SERIALIZABLE;
    EACH (const StepExecution, execution, checked_trace->trace->executions)
        if (sql_summary_has_kind(&execution->sql_summary, STATEMENT_BEGIN)) {
            const IsolationLevel declared_level =
                sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_SERIALIZABLE)
                    ? ISOLATION_LEVEL_SERIALIZABLE
                : sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_REPEATABLE_READ)
                    ? ISOLATION_LEVEL_REPEATABLE_READ
                : sql_summary_has_property(&execution->sql_summary,
                                           SQL_PROPERTY_SETS_ISOLATION_LEVEL)
                    ? ISOLATION_LEVEL_READ_COMMITTED
                    : checked_trace->trace->level;
            lowest_declared_level = MIN(lowest_declared_level, declared_level);
            level = lowest_declared_level;
        }
    g_autoptr(GPtrArray) fixes = g_ptr_array_new();
    if (checked_trace->multi_transaction_sessions)
        g_ptr_array_add(fixes, (char *)"put the steps into one transaction, and then");
    const guint first_fix_index = fixes->len;
    for (size_t i = 0; i < G_N_ELEMENTS(FIX_SUGGESTIONS); i++)
        if (bitset_contains(FIX_SUGGESTIONS[i].anomalies, (int)checked_trace->anomaly) &&
            FIX_SUGGESTIONS[i].level > level)
            g_ptr_array_add(fixes, (char *)FIX_SUGGESTIONS[i].advice);
    GString *text = g_string_new(nullptr);
    EACH (const char, fix, fixes)
        g_string_append_printf(text, "%s%s",
                               !fix_index                     ? ""
                               : fix_index == first_fix_index ? " "
                               : fix_index + 1 == fixes->len  ? ", or "
                                                              : ", ",
                               fix);
    styled_lines_append(lines, TEXT_STYLE_PLAIN, "Usual fixes: %s.", text->str);
    g_string_free(text, TRUE);
}

/* Returns true if the schedule finished without waits, and each session ran all its steps before
 * the next session started. */
static bool is_serial_schedule(const Trace *trace) {
    BitSet started_sessions = 0;
    int current_session = -1;
    EACH_ITEM (const TraceEvent, event, trace->events) {
        if (event->kind == TRACE_EVENT_WAIT)
            return false;
        if (!event->execution || event->execution->step < 0 ||
            event->execution->session == current_session)
            continue;
        if (bitset_contains(started_sessions, event->execution->session))
            return false;
        current_session = event->execution->session;
        started_sessions |= BIT(current_session);
    }
    return !trace->incomplete_reason;
}

void explanation_append_causes(GPtrArray *lines, const SpecFindings *spec,
                               const CheckedTrace *checked_trace) {
    const Trace *trace = checked_trace->trace;
    bool is_invariant_violated = false;
    for (guint i = 0; i < trace->invariants->len; i++)
        is_invariant_violated |= trace_get_invariant(trace, i)->is_violated;
    const bool has_fault = append_fault_explanation(lines, trace);
    if (checked_trace->anomaly)
        append_anomaly_explanation(lines, checked_trace);
    g_autofree char *multi_transaction_names = trace_format_session_names(
        trace, has_fault ? 0 : checked_trace->multi_transaction_sessions);
    if (*multi_transaction_names)
        styled_lines_append(
            lines, TEXT_STYLE_WARNING,
            "%s read in one transaction and acted on it in another, where no isolation level "
            "helps. Is a BEGIN missing?",
            multi_transaction_names);
    if (checked_trace->anomaly && !has_fault &&
        !bitset_contains(checked_trace->spec->allowed_anomalies, (int)checked_trace->anomaly))
        append_fix_suggestions(lines, checked_trace);
    const bool is_explained = checked_trace->anomaly || append_error_explanation(lines, trace) ||
                              has_fault || trace->timeout_description ||
                              append_wait_explanation(lines, trace);
    if (!checked_trace->anomaly && !has_fault && is_invariant_violated && is_serial_schedule(trace))
        styled_lines_append(lines, TEXT_STYLE_PLAIN,
                            "The sessions ran one after another here, so no isolation level "
                            "would prevent it. Check the steps and the invariant itself.");
    else if (!is_explained && !is_invariant_violated && checked_trace->comparison &&
             checked_trace->comparison->closest_order_text && !trace->incomplete_reason)
        styled_lines_append(lines, TEXT_STYLE_PLAIN,
                            "Nothing waited, and the outcome is that of a serial order (%s).",
                            checked_trace->comparison->closest_order_text);
    const LevelFindings *passing_level = checked_trace->anomaly || is_invariant_violated
                                             ? find_lowest_passing_level(spec, trace->level)
                                             : nullptr;
    if (passing_level)
        styled_lines_append(
            lines, TEXT_STYLE_SUCCESS, "In this run it is gone at %s%s.",
            isolation_level_get_title(passing_level->level),
            passing_level->sqlstate_counts->len ? ", at the price of errors to retry" : "");
}

void explanation_append_pass_note(GPtrArray *lines, const LevelFindings *level,
                                  const CheckedTrace *checked_trace) {
    bool has_failure_symptom = checked_trace->anomaly || checked_trace->trace->incomplete_reason;
    EACH_ITEM (const InvariantResult, invariant, checked_trace->trace->invariants)
        has_failure_symptom |= invariant->is_violated;
    EACH (const StepExecution, execution, checked_trace->trace->executions)
        has_failure_symptom |= execution_get_sqlstate(execution) != nullptr;
    if (level->verdict == VERDICT_PASS && has_failure_symptom)
        styled_lines_append(lines, TEXT_STYLE_SUCCESS,
                            "This is expected or allowed, so the level passes.");
}
