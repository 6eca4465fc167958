#include "scheduler/wait_graph.h"

#include "pg/row_locks.h"

constexpr int MAX_PROBE_COUNT = 1000;

static void append_secondary_status(GArray *statuses, int owner_index, int pid) {
    const WaitStatus status = {.pid = pid, .is_secondary = true, .owner_index = owner_index};
    if (pid != g_array_index(statuses, WaitStatus, owner_index).pid)
        g_array_append_val(statuses, status);
}

/* Returns a WaitStatus for each backend, followed by one for each secondary connection of an
 * application. */
static GArray *build_wait_statuses(const BackendPool *pool, BitSet queried, bool on_standby) {
    const Run *run = pool->run;
    GArray *statuses =
        g_array_sized_new(FALSE, FALSE, sizeof(WaitStatus), (guint)pool->backend_count);
    for (int i = 0; i < pool->backend_count; i++) {
        const Backend *backend = &pool->backends[i];
        const bool is_on_server = backend->connection && backend->is_on_standby == on_standby;
        const WaitStatus status = {.pid = is_on_server ? backend->connection->pid : 0,
                                   .is_queried = is_on_server && bitset_contains(queried, i)};
        g_array_append_val(statuses, status);
    }
    for (int i = 0; i < run->session_count; i++) {
        const Client *client = run_get_client(run, i);
        if (!client->application_methods)
            continue;
        g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int));
        client->application_methods->list_backend_pids(client, pids);
        if (pool->backends[i].is_connection_borrowed && pool->backends[i].own_connection)
            g_array_append_val(pids, pool->backends[i].own_connection->pid);
        EACH_ITEM (const int, pid, pids)
            append_secondary_status(statuses, i, *pid);
    }
    return statuses;
}

static WaitStatus *get_first_status(const GArray *statuses) {
    return &g_array_index(statuses, WaitStatus, 0);
}

[[nodiscard]] static bool query_standby_edges(const BackendPool *pool, BitSet queried,
                                              WaitStatus *statuses) {
    const Run *run = pool->run;
    g_autoptr(GArray) status_array = build_wait_statuses(pool, queried, true);
    WaitStatus *standby_statuses = get_first_status(status_array);
    if (!wait_status_query_blockers(run_get_workspace(run)->standby->control, standby_statuses,
                                    pool->backend_count, false, run->error))
        return false;
    EACH_BIT (i, queried)
        if (standby_statuses[i].is_queried)
            statuses[i] =
                (WaitStatus){.blockers = standby_statuses[i].blockers,
                             .waits_for_standby = standby_statuses[i].is_blocked_externally};
    return true;
}

bool wait_graph_query_edges(BackendPool *pool, TimerController *timers, BitSet queried,
                            WaitStatus *statuses) {
    const Run *run = pool->run;
    const StandbyServer *standby = run_get_workspace(run)->standby;
    g_autoptr(GArray) status_array = build_wait_statuses(pool, queried, false);
    if (!wait_status_query_blockers(fixture_get_control_connection(run->fixture),
                                    get_first_status(status_array), (int)status_array->len,
                                    standby && standby->stopped_sender_pid, run->error))
        return false;
    memcpy(statuses, get_first_status(status_array),
           (size_t)pool->backend_count * sizeof *statuses);
    if (standby && !query_standby_edges(pool, queried, statuses))
        return false;
    if (!pool->has_forced_resume)
        return true;
    backend_pool_double_stall_timeout(pool);
    return timer_controller_restart_with_backoff(
        timers, "the server stalled while a blocked backend was suspended");
}

bool wait_graph_query_until_stable(BackendPool *pool, TimerController *timers, BitSet queried,
                                   WaitStatus *statuses) {
    if (!wait_graph_query_edges(pool, timers, queried, statuses))
        return false;
    bool is_stable = run_get_workspace(pool->run)->server || bitset_count_members(queried) == 1;
    for (int probe_count = 0; !is_stable && probe_count < MAX_PROBE_COUNT; probe_count++) {
        WaitStatus earlier[MAX_SESSION_COUNT];
        memcpy(earlier, statuses, sizeof earlier);
        if (!wait_graph_query_edges(pool, timers, queried, statuses))
            return false;
        is_stable = true;
        EACH_BIT (i, queried)
            is_stable &= earlier[i].blockers == statuses[i].blockers;
    }
    return is_stable || timer_controller_restart_with_backoff(
                            timers, "the wait graph of the blocked sessions did not become stable");
}

bool wait_status_is_blocked(const WaitStatus *status) {
    return status->blockers || status->is_blocked_by_prepared || status->waits_for_standby;
}

/* Returns `object` with the row's key from `row_locks` in place of its ctid, or with "a row" if the
 * key is unknown. The caller frees the string. */
static char *format_lock_object(const char *object, const Rows *row_locks) {
    g_autoptr(GString) text = g_string_new(object);
    for (int row = 0; row < row_locks->row_count; row++)
        if (g_str_has_suffix(object, rows_get_cell(row_locks, row, ROW_LOCK_COLUMN_CTID_LABEL))) {
            g_string_truncate(text, text->len - strlen(rows_get_cell(row_locks, row,
                                                                     ROW_LOCK_COLUMN_CTID_LABEL)));
            return g_strconcat(text->str, rows_get_cell(row_locks, row, ROW_LOCK_COLUMN_KEY_LABEL),
                               nullptr);
        }
    g_autoptr(GRegex) ctid_pattern =
        g_regex_new("row \\([0-9]+,[0-9]+\\) of", G_REGEX_RAW, 0, nullptr);
    return g_regex_replace_literal(ctid_pattern, object, -1, 0, "a row of", 0, nullptr);
}

static void append_lock_copy(GPtrArray *locks, LockRecord lock) {
    g_ptr_array_add(locks, g_memdup2(&lock, sizeof lock));
}

static void append_backend_locks(GPtrArray *locks, int session, int pid, const Rows *lock_rows,
                                 const Rows *row_locks) {
    for (int row = 0; row < row_locks->row_count; row++)
        if (rows_get_cell(row_locks, row, ROW_LOCK_COLUMN_PID) &&
            rows_get_integer(row_locks, row, ROW_LOCK_COLUMN_PID) == pid)
            append_lock_copy(
                locks,
                (LockRecord){session, true, LOCK_ON_ROW, g_strdup("it"),
                             g_strdup(rows_get_cell(row_locks, row, ROW_LOCK_COLUMN_KEY_LABEL))});
    for (int row = 0; row < lock_rows->row_count; row++)
        if (rows_get_integer(lock_rows, row, LOCK_COLUMN_PID) == pid)
            append_lock_copy(
                locks,
                (LockRecord){session, rows_get_boolean(lock_rows, row, LOCK_COLUMN_GRANTED),
                             (LockKind)rows_get_integer(lock_rows, row, LOCK_COLUMN_KIND),
                             g_strdup(rows_get_cell(lock_rows, row, LOCK_COLUMN_MODE)),
                             format_lock_object(rows_get_cell(lock_rows, row, LOCK_COLUMN_OBJECT),
                                                row_locks)});
}

bool wait_graph_record_locks(const BackendPool *pool) {
    const Run *run = pool->run;
    GArray *events = run->trace->events;
    if (!run->trace->is_detailed || !events->len)
        return true;
    g_autoptr(GArray) statuses = build_wait_statuses(pool, 0, false);
    Connection *control = fixture_get_control_connection(run->fixture);
    g_autoptr(Rows) lock_rows =
        wait_status_list_locks(control, get_first_status(statuses), (int)statuses->len, run->error);
    g_autoptr(Rows) row_locks = lock_rows
                                    ? row_locks_list_holders(control, get_first_status(statuses),
                                                             (int)statuses->len, run->error)
                                    : nullptr;
    if (!row_locks)
        return false;
    TraceEvent *event = &g_array_index(events, TraceEvent, events->len - 1);
    g_clear_pointer(&event->locks, g_ptr_array_unref);
    event->locks = lock_list_new();
    EACH_ITEM (const WaitStatus, status, statuses)
        append_backend_locks(event->locks,
                             status->is_secondary ? status->owner_index
                                                  : pool->backends[status_index].session,
                             status->pid, lock_rows, row_locks);
    return true;
}

static void replace_pid_with_name(GString *text, const char *prefix, int pid, const char *name,
                                  const char *suffix) {
    g_autofree char *pid_text = g_strdup_printf("%s %d%s", prefix, pid, suffix);
    g_autofree char *name_text = g_strconcat(name, suffix, nullptr);
    g_string_replace(text, pid_text, name_text, 0);
}

char *wait_graph_normalize_error_detail(const BackendPool *pool, const StatementResult *failure) {
    const Run *run = pool->run;
    static const char *const REPLACEMENTS[][2] = {
        {"(virtual )?transaction [0-9/]+", "a transaction"},
        {"tuple \\([0-9,]+\\) of relation [0-9]+ of database [0-9]+", "a row"},
        {"(relation|object) [0-9]+( of class [0-9]+)? of database [0-9]+", "a \\1"},
        {"advisory lock \\[[0-9,]+\\]", "an advisory lock"},
        {"pivot [0-9]+", "pivot"},
    };
    g_autoptr(GString) detail = g_string_new(failure->detail);
    for (int i = 0; i < pool->backend_count; i++) {
        const Backend *backend = &pool->backends[i];
        if (backend->connection && failure->is_deadlock) {
            replace_pid_with_name(detail, "Process", backend->connection->pid,
                                  run_get_client(run, backend->session)->name, " ");
            replace_pid_with_name(detail, "process", backend->connection->pid,
                                  run_get_client(run, backend->session)->name, ".");
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(REPLACEMENTS) && strpbrk(detail->str, G_CSET_DIGITS); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(REPLACEMENTS[i][0], G_REGEX_RAW, 0, nullptr);
        g_autofree char *replaced =
            g_regex_replace(pattern, detail->str, -1, 0, REPLACEMENTS[i][1], 0, nullptr);
        g_string_assign(detail, replaced);
    }
    return g_strdup(detail->str);
}
