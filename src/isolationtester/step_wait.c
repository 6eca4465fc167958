/* Waits until a step completes or blocks. isolationtester checks for a lock wait only after 10 ms
 * without input, and expected files depend on the steps that complete in that time. This module
 * checks sooner and gets the same result, because it reports a step as blocked only if every other
 * busy session is blocked or has input too. */
#include "isolationtester/tester_internal.h"

#include "base/interrupt.h"
#include "pg/wait_status.h"

constexpr int PEER_IDLE_TIMEOUT_US = 10000;
constexpr int INITIAL_POLL_INTERVAL_US = 400;
constexpr int MIN_POLL_INTERVAL_US = 70;

static void init_wait_statuses(const IsolationTester *tester, WaitStatus *statuses) {
    for (int i = 0; i < tester->session_count; i++) {
        const TesterSession *session = &tester->sessions[i];
        statuses[i] = (WaitStatus){.pid = session->connection->pid,
                                   .is_queried = session->active_item && !session->has_result};
    }
}

void tester_emit_wait_diagnostics(const IsolationTester *tester) {
    WaitStatus statuses[MAX_SESSION_COUNT];
    init_wait_statuses(tester, statuses);
    g_autoptr(Rows) locks = wait_status_query_blockers(tester->control_connection, statuses,
                                                       tester->session_count, false, nullptr)
                                ? wait_status_list_locks(tester->control_connection, statuses,
                                                         tester->session_count, nullptr)
                                : nullptr;
    for (int i = 0; locks && i < tester->session_count; i++) {
        const TesterSession *session = &tester->sessions[i];
        if (!statuses[i].is_queried)
            continue;
        g_autofree char *reason =
            statuses[i].blockers
                ? spec_format_session_names(tester->spec, statuses[i].blockers)
                : wait_status_describe_backend(tester->control_connection, statuses[i].pid);
        g_autoptr(GString) text = g_string_new(nullptr);
        g_string_printf(text, "step %s of session %s %s %s", tester_get_active_step_name(session),
                        session->spec_session->name,
                        statuses[i].blockers ? "waits for" : "has not ended:", reason);
        for (int row = 0; row < locks->row_count; row++)
            if (rows_get_integer(locks, row, LOCK_COLUMN_PID) == statuses[i].pid &&
                !rows_get_boolean(locks, row, LOCK_COLUMN_GRANTED))
                g_string_append_printf(text, "; it wants %s on %s",
                                       rows_get_cell(locks, row, LOCK_COLUMN_MODE),
                                       rows_get_cell(locks, row, LOCK_COLUMN_OBJECT));
        tester_emit_event(tester,
                          (TesterEvent){.kind = TESTER_EVENT_DIAGNOSTIC, .text = text->str});
    }
}

/* Returns true if the socket of `session` is readable. Does not read the input, because that would
 * emit the session's notices out of order. */
static bool has_input(const TesterSession *session) {
    return connection_poll_sockets(&session->connection, 1, 0);
}

static TesterWaitResult query_blocking_status(TesterSession *session,
                                              bool is_peer_timeout_expired) {
    IsolationTester *tester = session->tester;
    WaitStatus statuses[MAX_SESSION_COUNT];
    init_wait_statuses(tester, statuses);
    int queried_peer_count = 0;
    for (int i = 0; i < tester->session_count; i++) {
        const bool is_peer = &tester->sessions[i] != session;
        statuses[i].is_queried = !is_peer || (statuses[i].is_queried && !is_peer_timeout_expired &&
                                              !has_input(&tester->sessions[i]));
        queried_peer_count += is_peer && statuses[i].is_queried;
    }
    /* The query inspects backends one at a time, so with several backends a second query must
     * confirm the result. */
    for (int query_index = 0; query_index < (queried_peer_count ? 2 : 1); query_index++) {
        g_autoptr(GError) error = nullptr;
        if (!wait_status_query_blockers_classic(tester->control_connection, statuses,
                                                tester->session_count, &error)) {
            tester_emit_error(tester, "lock wait query failed: %s\n", error->message);
            return TESTER_WAIT_FAILED;
        }
        for (int i = 0; i < tester->session_count; i++) {
            if (statuses[i].is_queried && !statuses[i].blockers)
                return TESTER_WAIT_READY;
            statuses[i].blockers = 0;
        }
    }
    return TESTER_WAIT_BLOCKED;
}

/* Cancels the active step of `session` once `elapsed_us` exceeds the step timeout. Returns false
 * after twice the timeout or on an interrupt. */
[[nodiscard]] static bool enforce_step_timeout(TesterSession *session, int64_t elapsed_us,
                                               bool *is_cancelled) {
    const IsolationTester *tester = session->tester;
    const int64_t timeout_us = tester->options->step_timeout_us;
    const int seconds = (int)(elapsed_us / G_USEC_PER_SEC);
    if (interrupt_is_pending() || (elapsed_us > timeout_us && !*is_cancelled)) {
        tester_emit_wait_diagnostics(tester);
        connection_cancel_query(session->connection);
        if (interrupt_is_pending())
            return false;
        tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_CANCELLED,
                                                .name = tester_get_active_step_name(session),
                                                .number = seconds});
        *is_cancelled = true;
    }
    return elapsed_us <= 2 * timeout_us ||
           tester_emit_error(tester, "step %s timed out after %d seconds\n",
                             tester_get_active_step_name(session), seconds);
}

TesterWaitResult tester_wait_for_result(TesterSession *session, bool waits_while_blocked) {
    IsolationTester *tester = session->tester;
    const Step *step =
        session_def_get_step(session->spec_session->def, session->active_item->action.step);
    const int64_t start_time_us = g_get_monotonic_time();
    int64_t poll_interval_us = g_hash_table_contains(tester->previously_blocked_steps, step)
                                   ? MIN_POLL_INTERVAL_US
                                   : INITIAL_POLL_INTERVAL_US;
    if (g_ptr_array_find(tester->waiting_sessions, session, nullptr))
        poll_interval_us = 0;
    if (tester->is_timer_dependent || waits_while_blocked)
        poll_interval_us = PEER_IDLE_TIMEOUT_US;
    bool is_cancelled = false;
    for (bool is_readable = false; !connection_is_result_ready(session->connection, is_readable);) {
        if ((is_readable = connection_poll_sockets(&session->connection, 1, poll_interval_us)))
            continue;
        const int64_t elapsed_us = g_get_monotonic_time() - start_time_us;
        const TesterWaitResult wait_result =
            waits_while_blocked
                ? TESTER_WAIT_READY
                : query_blocking_status(session, elapsed_us >= PEER_IDLE_TIMEOUT_US);
        if (wait_result == TESTER_WAIT_BLOCKED &&
            !connection_is_result_ready(session->connection, true)) {
            g_hash_table_add(tester->previously_blocked_steps, (Step *)step);
            return TESTER_WAIT_BLOCKED;
        }
        if (wait_result == TESTER_WAIT_FAILED ||
            !enforce_step_timeout(session, elapsed_us, &is_cancelled))
            return TESTER_WAIT_FAILED;
        poll_interval_us =
            MIN(MAX(2 * poll_interval_us, MIN_POLL_INTERVAL_US), PEER_IDLE_TIMEOUT_US);
    }
    session->has_result = true;
    return TESTER_WAIT_READY;
}
