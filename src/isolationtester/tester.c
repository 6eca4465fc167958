#include "isolationtester/tester_internal.h"

#include "base/interrupt.h"
#include "sql/sql_text.h"

constexpr int DEFAULT_TIMEOUT_S = 180;
constexpr int MAX_MARKER_POLL_INTERVAL_US = 10000;

int64_t tester_get_default_timeout_us(void) {
    const char *seconds = g_getenv("PG_TEST_TIMEOUT_DEFAULT");
    return 2 * (seconds ? g_ascii_strtoll(seconds, nullptr, 10) : DEFAULT_TIMEOUT_S) *
           G_USEC_PER_SEC;
}

static void emit_step_event(const TesterSession *session, TesterEventKind kind) {
    const char *sql =
        session_def_get_sql(session->spec_session->def, session->active_item->action.step)->text;
    tester_emit_event(
        session->tester,
        (TesterEvent){.kind = kind, .name = tester_get_active_step_name(session), .text = sql});
}

static void handle_notice(void *context, const char *text) {
    TesterSession *session = context;
    session->notice_count++;
    session->tester->notice_count++;
    tester_emit_event(session->tester, (TesterEvent){.kind = TESTER_EVENT_NOTICE,
                                                     .name = session->spec_session->name,
                                                     .text = text});
}

[[nodiscard]] static Connection *open_connection(const IsolationTester *tester,
                                                 int connection_number, const char *name) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(Connection) connection = connection_new(&tester->options->connection_params, &error);
    g_autoptr(GString) sql = g_string_new("SELECT pg_backend_pid(), set_config('application_name', "
                                          "current_setting('application_name') || '/' || ");
    sql_append_literal(sql, name);
    g_string_append(sql, ", false)");
    g_autoptr(Rows) rows =
        connection ? connection_query_rows(connection, sql->str, &error) : nullptr;
    if (!rows) {
        tester_emit_error(tester, "Connection %d failed: %s\n", connection_number, error->message);
        return nullptr;
    }
    connection->pid = (int)rows_get_integer(rows, 0, 0);
    connection->keeps_notifications = true;
    return g_steal_pointer(&connection);
}

[[nodiscard]] static bool open_all_connections(IsolationTester *tester) {
    if (!(tester->control_connection = open_connection(tester, 0, "control connection")))
        return false;
    EACH (const Session, spec_session, tester->spec->sessions) {
        TesterSession *session = &tester->sessions[tester->session_count];
        *session = (TesterSession){
            .tester = tester,
            .spec_session = spec_session,
            .connection = open_connection(tester, tester->session_count + 1, spec_session->name)};
        if (!session->connection)
            return false;
        connection_set_notice_handler(session->connection, handle_notice, session);
        tester->session_count++;
    }
    return true;
}

/* Runs a setup or teardown block, and emits its last result. `session` is the session name, or
 * nullptr for a block of the spec itself. */
static bool run_sql_block(const IsolationTester *tester, Connection *connection,
                          const SqlBlock *sql, const char *block_name, const char *session) {
    if (!sql)
        return true;
    g_autoptr(Reply) reply = connection_run_sql(connection, sql->text, nullptr);
    const StatementResult *last = reply ? reply_get_last_result(reply) : nullptr;
    if (last && last->rows)
        tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_RESULT, .result = last});
    if (last && last->tag && *last->tag && !g_str_has_prefix(last->tag, "PGRES_"))
        return true;
    return tester_emit_error(tester, "%s%s%s failed: %s", block_name, session ? " of session " : "",
                             session ? session : "", connection_get_error_text(connection));
}

static bool is_blocked_by_marker(const TesterSession *session) {
    EACH (const StepMarker, marker, session->active_item->markers) {
        const TesterSession *other = &session->tester->sessions[marker->session_index];
        if (marker->kind == STEP_MARKER_BLOCKING_STEP && other->active_item &&
            other->active_item->action.step == marker->step_index)
            return true;
        if (marker->kind == STEP_MARKER_NOTICES &&
            other->notice_count < session->required_notice_counts[marker_index])
            return true;
    }
    return false;
}

static void emit_notifications(const TesterSession *session) {
    const IsolationTester *tester = session->tester;
    for (Notification notification;
         connection_read_notification(session->connection, &notification);) {
        g_autofree char *channel = notification.channel;
        g_autofree char *payload = notification.payload;
        g_autofree char *sender_pid_text = g_strdup_printf("PID %d", notification.sender_pid);
        const char *sender = sender_pid_text;
        for (int i = 0; i < tester->session_count; i++)
            sender = tester->sessions[i].connection->pid == notification.sender_pid
                         ? tester->sessions[i].spec_session->name
                         : sender;
        tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_NOTIFY,
                                                .name = session->spec_session->name,
                                                .text = payload,
                                                .channel = channel,
                                                .sender = sender});
    }
}

/* Emits the completion of the active step of `session` and clears `active_item`, unless a lock or a
 * marker blocks the step. Returns false on error. */
[[nodiscard]] static bool try_complete_step(TesterSession *session, bool waits_while_blocked) {
    IsolationTester *tester = session->tester;
    const TesterWaitResult wait_result = tester_wait_for_result(session, waits_while_blocked);
    if (wait_result == TESTER_WAIT_FAILED)
        return false;
    if (wait_result == TESTER_WAIT_BLOCKED || is_blocked_by_marker(session))
        return true;
    if (connection_is_lost(session->connection))
        return tester_emit_error(tester, "PQconsumeInput failed: %s\n",
                                 connection_get_error_text(session->connection));
    emit_step_event(session, g_ptr_array_remove(tester->waiting_sessions, session)
                                 ? TESTER_EVENT_STEP_RESUMED
                                 : TESTER_EVENT_STEP_DONE);
    for (bool has_more_results = true, is_closing = false; has_more_results;) {
        /* After a FATAL error, let libpq detect the end of input itself, because expected files
         * contain its message. */
        if (!is_closing && tester_wait_for_result(session, true) == TESTER_WAIT_FAILED)
            return false;
        g_autoptr(StatementResult) result = connection_get_next_result(session->connection);
        is_closing |= result && g_strcmp0(result->severity, "FATAL") == 0;
        if ((has_more_results = result != nullptr))
            tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_RESULT, .result = result});
    }
    emit_notifications(session);
    session->active_item = nullptr;
    return true;
}

/* Completes every waiting step that is no longer blocked. Repeats the scan after a completion or a
 * notice, because either can release the marker of a step that is earlier in the list. */
[[nodiscard]] static bool complete_waiting_steps(IsolationTester *tester,
                                                 bool waits_while_blocked) {
    for (bool should_rescan = true; should_rescan;) {
        const guint previous_waiting_count = tester->waiting_sessions->len,
                    previous_notice_count = tester->notice_count;
        bool has_waiting_marker = false;
        for (guint i = 0; i < tester->waiting_sessions->len;) {
            TesterSession *session = tester->waiting_sessions->pdata[i];
            if (!try_complete_step(session, waits_while_blocked))
                return false;
            has_waiting_marker |= session->active_item && session->active_item->markers->len;
            i += session->active_item != nullptr;
        }
        should_rescan =
            has_waiting_marker && (tester->waiting_sessions->len < previous_waiting_count ||
                                   tester->notice_count != previous_notice_count);
    }
    return true;
}

[[nodiscard]] static bool wait_until_session_idle(TesterSession *session) {
    IsolationTester *tester = session->tester;
    const int64_t start_time_us = g_get_monotonic_time();
    while (session->active_item) {
        if (!try_complete_step(session, true) || !complete_waiting_steps(tester, false) ||
            interrupt_is_pending())
            return false;
        const int64_t elapsed_us = g_get_monotonic_time() - start_time_us;
        if (session->active_item && elapsed_us > 2 * tester->options->step_timeout_us) {
            g_autoptr(GString) active_step_names = g_string_new(nullptr);
            for (int i = 0; i < tester->session_count; i++)
                if (tester->sessions[i].active_item)
                    g_string_append_printf(active_step_names, " %s",
                                           tester_get_active_step_name(&tester->sessions[i]));
            return tester_emit_error(tester,
                                     "step %s timed out after %d seconds\nactive steps are:%s\n",
                                     tester_get_active_step_name(session),
                                     (int)(elapsed_us / G_USEC_PER_SEC), active_step_names->str);
        }
        if (session->active_item)
            g_usleep((gulong)MIN(elapsed_us / 4, MAX_MARKER_POLL_INTERVAL_US));
    }
    return true;
}

[[nodiscard]] static bool start_step(IsolationTester *tester, const PermutationItem *item) {
    TesterSession *session = &tester->sessions[item->action.session];
    if (!wait_until_session_idle(session))
        return false;
    session->active_item = item;
    session->has_result = false;
    connection_send_query(session->connection,
                          session_def_get_sql(session->spec_session->def, item->action.step)->text);
    if (!session->connection->is_busy)
        return tester_emit_error(tester, "failed to send query for step %s: %s\n",
                                 tester_get_active_step_name(session),
                                 connection_get_error_text(session->connection));

    bool report_as_waiting = false;
    session->required_notice_counts =
        g_renew(int, session->required_notice_counts, item->markers->len);
    EACH (const StepMarker, marker, item->markers) {
        session->required_notice_counts[marker_index] =
            tester->sessions[marker->session_index].notice_count + marker->notice_count;
        report_as_waiting |= marker->kind == STEP_MARKER_ONCE;
    }
    if (!report_as_waiting && !try_complete_step(session, false))
        return false;
    if (session->active_item)
        emit_step_event(session, TESTER_EVENT_STEP_WAITING);
    if (!complete_waiting_steps(tester, false))
        return false;
    if (session->active_item)
        g_ptr_array_add(tester->waiting_sessions, session);
    return true;
}

[[nodiscard]] static bool run_permutation(IsolationTester *tester, const GPtrArray *items) {
    const Spec *spec = tester->spec;
    g_autoptr(GString) names = g_string_new(nullptr);
    EACH (const PermutationItem, item, items)
        g_string_append_printf(
            names, " %s",
            session_get_step_name(spec_get_session(spec, item->action.session), item->action.step));
    tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_PERMUTATION, .text = names->str});

    EACH (const SetupBlock, setup, spec->setups)
        if (!run_sql_block(tester, tester->control_connection, setup->sql, "setup", nullptr))
            return false;
    EACH (const Session, session, spec->sessions)
        if (!run_sql_block(tester, tester->sessions[session->index].connection, session->def->setup,
                           "setup", session->name))
            return false;
    EACH (const PermutationItem, item, items)
        if (!start_step(tester, item))
            return false;
    if (!complete_waiting_steps(tester, true))
        return false;
    if (tester->waiting_sessions->len)
        return tester_emit_error(tester,
                                 "failed to complete permutation due to mutually-blocking steps\n");
    EACH (const Session, session, spec->sessions)
        run_sql_block(tester, tester->sessions[session->index].connection, session->def->teardown,
                      "teardown", session->name);
    run_sql_block(tester, tester->control_connection, spec->teardown, "teardown", nullptr);
    return !interrupt_is_pending();
}

/* Runs every interleaving that extends the prefix `items`. `step_counts` holds the number of steps
 * of each session in that prefix. */
[[nodiscard]] static bool run_all_interleavings(IsolationTester *tester, GPtrArray *items,
                                                int *step_counts, GPtrArray *no_markers) {
    bool is_complete = true;
    for (int session = 0; session < tester->session_count; session++) {
        if (step_counts[session] == (int)tester->sessions[session].spec_session->def->steps->len)
            continue;
        is_complete = false;
        PermutationItem item = {.action = {.session = session, .step = step_counts[session]++},
                                .markers = no_markers};
        g_ptr_array_add(items, &item);
        const bool succeeded = run_all_interleavings(tester, items, step_counts, no_markers);
        g_ptr_array_set_size(items, (int)items->len - 1);
        step_counts[session]--;
        if (!succeeded)
            return false;
    }
    return !is_complete || run_permutation(tester, items);
}

[[nodiscard]] static bool run_permutations(IsolationTester *tester) {
    EACH (const Permutation, permutation, tester->spec->permutations)
        if (!run_permutation(tester, permutation->items))
            return false;
    int step_counts[MAX_SESSION_COUNT] = {0};
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    g_autoptr(GPtrArray) no_markers = g_ptr_array_new();
    return tester->spec->permutations->len ||
           run_all_interleavings(tester, items, step_counts, no_markers);
}

static void emit_unused_steps(const IsolationTester *tester) {
    const Spec *spec = tester->spec;
    g_autoptr(GHashTable) used = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    EACH (const Permutation, permutation, spec->permutations)
        EACH (const PermutationItem, item, permutation->items)
            g_hash_table_add(
                used, (char *)session_get_step_name(spec_get_session(spec, item->action.session),
                                                    item->action.step));
    EACH (const Session, session, spec->sessions)
        EACH (char, name, session->step_names)
            if (spec->permutations->len && !g_hash_table_contains(used, name))
                g_ptr_array_add(unused, name);
    g_ptr_array_sort(unused, compare_strings);
    EACH (const char, name, unused)
        tester_emit_event(tester, (TesterEvent){.kind = TESTER_EVENT_UNUSED_STEP, .name = name});
}

bool tester_run_spec(const Spec *spec, const TesterOptions *options, bool *is_connection_lost) {
    IsolationTester tester = {.spec = spec,
                              .options = options,
                              .waiting_sessions = g_ptr_array_new(),
                              .previously_blocked_steps = g_hash_table_new(nullptr, nullptr),
                              .is_timer_dependent = sql_can_cancel_immediately(
                                  ((const SourceFile *)spec->sources->pdata[0])->text)};
    emit_unused_steps(&tester);
    tester_emit_event(
        &tester, (TesterEvent){.kind = TESTER_EVENT_PARSED, .number = (int)spec->sessions->len});
    const bool succeeded = open_all_connections(&tester) && run_permutations(&tester);

    *is_connection_lost =
        !tester.control_connection || connection_is_lost(tester.control_connection);
    for (int i = 0; i < tester.session_count; i++) {
        *is_connection_lost |= connection_is_lost(tester.sessions[i].connection);
        connection_free(tester.sessions[i].connection);
        g_free(tester.sessions[i].required_notice_counts);
    }
    connection_free(tester.control_connection);
    g_ptr_array_unref(tester.waiting_sessions);
    g_hash_table_unref(tester.previously_blocked_steps);
    return succeeded;
}
