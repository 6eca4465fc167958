#include "scheduler/backend.h"

#include "base/interrupt.h"
#include "instrument/pause_lock.h"
#include "pg/scratch_database.h"
#include "session/session_connection.h"

#include <signal.h>

constexpr int INITIAL_STALL_TIMEOUT_US = 40000;

static void init_backend(Backend *backend, BackendPool *pool, int index) {
    *backend = (Backend){.pool = pool,
                         .index = index,
                         .sender = sender_new(pool->run),
                         .timeouts = timeout_state_new()};
    access_log_init(&backend->access_log);
}

static void clear_backend(Backend *backend) {
    connection_free(backend->connection);
    sender_free(backend->sender);
    timeout_state_free(backend->timeouts);
    access_log_clear(&backend->access_log);
}

BackendPool *backend_pool_new(const Run *run) {
    BackendPool *pool = g_new0(BackendPool, 1);
    pool->run = run;
    pool->previously_blocked_sql = g_hash_table_new(nullptr, nullptr);
    for (int i = 0; i < MAX_SESSION_COUNT; i++)
        init_backend(&pool->backends[i], pool, i);
    return pool;
}

void backend_pool_free(BackendPool *pool) {
    for (int i = 0; i < MAX_SESSION_COUNT; i++)
        clear_backend(&pool->backends[i]);
    g_hash_table_unref(pool->previously_blocked_sql);
    g_free(pool);
}

void backend_pool_start_spec(BackendPool *pool) {
    g_hash_table_remove_all(pool->previously_blocked_sql);
    for (int i = 0; i < MAX_SESSION_COUNT; i++)
        pool->backends[i].is_configured = false;
}

void backend_pool_start_run(BackendPool *pool) {
    pool->stall_timeout_us = INITIAL_STALL_TIMEOUT_US;
}

void backend_pool_start_attempt(BackendPool *pool) {
    pool->wait_count = 0;
    pool->has_forced_resume = false;
}

void backend_pool_double_stall_timeout(BackendPool *pool) {
    pool->stall_timeout_us *= 2;
}

BitSet backend_pool_find_by_state(const BackendPool *pool, BackendState state) {
    BitSet found = 0;
    for (int i = 0; i < pool->backend_count; i++)
        found |= pool->backends[i].state == state ? BIT(i) : 0;
    return found;
}

BitSet backend_pool_get_sessions(const BackendPool *pool, BitSet backends) {
    BitSet sessions = 0;
    EACH_BIT (i, backends)
        sessions |= BIT(pool->backends[i].session);
    return sessions;
}

Connection *backend_get_control_connection(const Backend *backend) {
    const Run *run = backend->pool->run;
    return backend->is_on_standby ? run_get_workspace(run)->standby->control
                                  : fixture_get_control_connection(run->fixture);
}

TransactionStatus backend_get_transaction_status(const Backend *backend) {
    return backend->connection ? connection_get_transaction_status(backend->connection)
                               : TRANSACTION_IDLE;
}

void backend_set_execution(Backend *backend, const StepExecution *execution) {
    backend->execution = execution;
}

void backend_set_state(Backend *backend, BackendState state) {
    backend->state = state;
}

void backend_mark_sent(Backend *backend) {
    backend->state = BACKEND_RUNNING;
    backend->send_time_us = g_get_monotonic_time();
    backend->elapsed_us = 0;
    backend->blockers = 0;
}

void backend_add_elapsed_time(Backend *backend, int64_t duration_us) {
    backend->elapsed_us += duration_us;
}

/* Returns the key of the current execution in BackendPool.previously_blocked_sql. */
static void *get_sql_key(const Backend *backend) {
    return backend->is_connection_borrowed ? GSIZE_TO_POINTER(backend->execution->fingerprint)
                                           : (void *)backend->execution->position.pointer;
}

bool backend_has_sql_blocked_before(const Backend *backend) {
    return g_hash_table_contains(backend->pool->previously_blocked_sql, get_sql_key(backend));
}

void backend_mark_blocked(Backend *backend, const WaitStatus *status) {
    BackendPool *pool = backend->pool;
    backend->state = BACKEND_WAITING;
    backend->blockers = status->blockers;
    backend->is_blocked_by_secondary = status->is_blocked_by_secondary;
    backend->wait_kind = status->waits_for_standby ? WAIT_STANDBY
                         : status->blockers        ? WAIT_LOCK
                                                   : WAIT_PREPARED;
    /* Only the backend's own wait event shows that a commit waits for the standby, and a suspended
     * process cannot update that event. */
    if (run_get_workspace(pool->run)->server && !backend->is_suspended &&
        backend->wait_kind != WAIT_STANDBY)
        backend->is_suspended = kill(backend->connection->pid, SIGSTOP) == 0;
    if (!backend->execution->was_blocked) {
        backend->wait_order = ++pool->wait_count;
        g_hash_table_add(pool->previously_blocked_sql, get_sql_key(backend));
    }
}

void backend_resume_process(Backend *backend) {
    if (backend->is_suspended && backend->connection)
        kill(backend->connection->pid, SIGCONT);
    backend->is_suspended = false;
}

/* Resumes all suspended backends once a reply is overdue. A blocked backend whose timer fires just
 * before SIGSTOP arrives is suspended while it runs, and may hold an internal server lock that all
 * other backends need. Resuming can let a backend run out of order, so the attempt must restart. */
static void resume_backends_if_stalled(void *context, int64_t elapsed_us) {
    BackendPool *pool = context;
    for (int i = 0;
         pool->run->plan && elapsed_us > pool->stall_timeout_us && i < pool->backend_count; i++) {
        pool->has_forced_resume |= pool->backends[i].is_suspended;
        backend_resume_process(&pool->backends[i]);
    }
}

static void install_stall_handler(BackendPool *pool, Connection *connection) {
    connection->on_stall = resume_backends_if_stalled;
    connection->stall_context = pool;
}

void backend_borrow_connection(Backend *backend, Connection *connection) {
    install_stall_handler(backend->pool, connection);
    backend->own_connection = backend->connection;
    backend->connection = connection;
    backend->is_connection_borrowed = true;
}

void backend_return_connection(Backend *backend) {
    backend_resume_process(backend);
    backend->connection =
        backend->is_connection_borrowed ? backend->own_connection : backend->connection;
    backend->is_connection_borrowed = false;
}

/* Returns the connection that holds the pause lock of `backend`. Advisory locks are local to a
 * database, and the standby's control connection uses a different database. */
[[nodiscard]] static Connection *get_pause_lock_connection(const Backend *backend) {
    BackendPool *pool = backend->pool;
    const Run *run = pool->run;
    const bool began_on_standby =
        run_get_client(run, backend->session)->is_on_standby && pool->standby_pause_lock_connection;
    if (!backend->is_on_standby && !began_on_standby)
        return fixture_get_control_connection(run->fixture);
    if (!pool->standby_pause_lock_connection)
        pool->standby_pause_lock_connection =
            workspace_open_connection(run_get_workspace(run), true, nullptr, run->error);
    return pool->standby_pause_lock_connection;
}

bool backend_set_pause_lock(Backend *backend, PauseLockMode mode, bool passes_pause) {
    const Run *run = backend->pool->run;
    if (mode == PAUSE_LOCK_DISABLED && backend->connection->pause_lock.mode == PAUSE_LOCK_DISABLED)
        return true;
    Connection *holder = get_pause_lock_connection(backend);
    bool has_stale_lock;
    if (!holder || !pause_lock_set_mode(backend->connection, holder, mode, passes_pause,
                                        &has_stale_lock, run->error))
        return false;
    backend->is_configured &= !has_stale_lock;
    return !has_stale_lock || mode == PAUSE_LOCK_DISABLED ||
           run_set_abort_error(run, RUN_RESTART,
                               "a step of session \"%s\" was interrupted inside a pause",
                               run_get_client(run, backend->session)->name);
}

static void close_backend(Backend *backend) {
    backend_return_connection(backend);
    g_clear_pointer(&backend->connection, connection_free);
    timeout_state_reset(backend->timeouts);
    backend->is_configured = false;
    backend->state = BACKEND_IDLE;
}

/* Releases the pause lock first, because another connection holds that lock and outlives the
 * backend. */
[[nodiscard]] static bool close_backend_and_pause_lock(Backend *backend) {
    const bool is_released =
        !backend->connection || backend_set_pause_lock(backend, PAUSE_LOCK_DISABLED, false);
    close_backend(backend);
    return is_released;
}

void backend_pool_close_connections(BackendPool *pool) {
    for (int i = 0; i < MAX_SESSION_COUNT; i++)
        if (!(pool->is_failing_over && pool->backends[i].is_on_standby))
            close_backend(&pool->backends[i]);
    if (!pool->is_failing_over)
        g_clear_pointer(&pool->standby_pause_lock_connection, connection_free);
}

bool backend_pool_promote_standby(BackendPool *pool) {
    /* A suspended backend would delay the shutdown of the primary. */
    for (int i = 0; i < pool->backend_count; i++)
        if (!pool->backends[i].is_on_standby)
            backend_resume_process(&pool->backends[i]);
    pool->is_failing_over = true;
    const bool is_promoted = fixture_promote_standby(pool->run->fixture, pool->run->error);
    pool->is_failing_over = false;
    for (int i = 0; i < pool->backend_count; i++)
        pool->backends[i].is_on_standby = false;
    return is_promoted;
}

static void send_backend_settings(Backend *backend, const char *prefix_sql) {
    const Run *run = backend->pool->run;
    const Workspace *workspace = run_get_workspace(run);
    g_autofree char *level = session_format_isolation_sql(run->plan->level, backend->is_on_standby);
    g_autofree char *role =
        session_format_role_sql(run->fixture, run_get_client(run, backend->session)->role);
    g_autofree char *sql = g_strconcat(
        prefix_sql, level,
        workspace->can_set_deadlock_timeout ? "; SET ROLE NONE; SET deadlock_timeout = '1h'" : "",
        ";", workspace->server ? "" : workspace->disable_timeouts_sql, role, nullptr);
    backend->connection->keeps_notifications = run_has_sql_property(run, SQL_PROPERTY_LISTEN);
    connection_send_query(backend->connection, sql);
    timeout_state_reset(backend->timeouts);
    backend->is_configured = true;
    backend->level = run->plan->level;
}

[[nodiscard]] static bool read_settings_reply(const Run *run, Connection *connection) {
    g_autoptr(Reply) reply = connection_wait_for_reply(connection, run->error);
    connection_discard_notifications(connection);
    const StatementResult *failure = reply_get_error(reply);
    return reply && (!failure || error_set(run->error, ERROR_SERVER, "cannot reset a session: %s",
                                           failure->message));
}

bool backend_ensure_connected(Backend *backend) {
    const Run *run = backend->pool->run;
    Client *client = run_get_client(run, backend->session);
    if (!client->needs_connection) {
        install_stall_handler(backend->pool, backend_get_control_connection(backend));
        return true;
    }
    if (!backend->connection) {
        backend->is_on_standby = client->is_on_standby && run_get_workspace(run)->standby;
        if (!(backend->connection =
                  session_open_connection(run->fixture, run->plan->level, backend->is_on_standby,
                                          client->role, run->error)))
            return false;
        install_stall_handler(backend->pool, backend->connection);
        connection_collect_reports(backend->connection);
    }
    install_stall_handler(backend->pool, backend_get_control_connection(backend));
    client->methods->set_backend_pid(client, backend->connection->pid);
    if (backend->is_configured && backend->level == run->plan->level)
        return true;
    send_backend_settings(backend, "");
    return read_settings_reply(run, backend->connection);
}

bool backend_close_connection(Backend *backend) {
    const Run *run = backend->pool->run;
    if (!backend->connection)
        return true;
    const int pid = backend->connection->pid;
    /* A pooler would keep the server process alive for its next client. */
    const bool is_pooled = pid != PQbackendPID(backend->connection->libpq);
    if (is_pooled && !connection_exec_sqlf(backend_get_control_connection(backend), run->error,
                                           "SELECT pg_terminate_backend(%d)", pid))
        return false;
    return close_backend_and_pause_lock(backend) &&
           connection_wait_for_backend_exit(backend_get_control_connection(backend), pid,
                                            run->error);
}

void backend_orphan_connection(Backend *backend) {
    BackendPool *pool = backend->pool;
    g_assert(pool->backend_count < MAX_SESSION_COUNT);
    const int orphan_index = pool->backend_count++;
    Backend *orphan = &pool->backends[orphan_index];
    clear_backend(orphan);
    *orphan = *backend;
    orphan->index = orphan_index;
    orphan->is_orphan = true;
    init_backend(backend, pool, backend->index);
    backend->session = orphan->session;
    backend->execution = orphan->execution;
}

bool backend_pool_prepare_sessions(BackendPool *pool) {
    const Run *run = pool->run;
    pool->backend_count = run->session_count;
    for (int i = 0; i < run->session_count; i++) {
        Backend *backend = &pool->backends[i];
        backend->session = i;
        backend->execution = nullptr;
        backend->is_orphan = false;
        const bool is_on_wrong_server =
            backend->is_on_standby != run_get_client(run, i)->is_on_standby;
        const bool resets_to_wrong_level =
            run_get_spec_properties(run)->resets_settings && backend->level != run->plan->level;
        if ((is_on_wrong_server || resets_to_wrong_level ||
             !run_get_client(run, i)->needs_connection) &&
            !close_backend_and_pause_lock(backend))
            return false;
        if (!backend_ensure_connected(backend))
            return false;
    }
    return true;
}

static bool is_backend_busy(const Backend *backend) {
    return backend->connection && backend->connection->is_busy;
}

[[nodiscard]] static bool drain_cancelled_backend(Backend *backend) {
    Connection *connection = backend->connection;
    Reply *discarded_reply =
        connection->is_busy ? connection_wait_for_reply(connection, nullptr) : nullptr;
    g_clear_pointer(&discarded_reply, g_ptr_array_unref);
    g_queue_clear_full(&connection->reports, (GDestroyNotify)pause_report_free);
    backend->state = BACKEND_IDLE;
    /* A held commit cannot be withdrawn, so its connection must be closed. */
    const bool is_reusable = !connection->is_busy && !connection_is_lost(connection) &&
                             connection->commit_state == COMMIT_AUTOMATIC && backend->is_configured;
    return is_reusable || backend_close_connection(backend);
}

/* Cancels all busy backends before waiting for any, because they may block each other. */
[[nodiscard]] static bool cancel_busy_backends(BackendPool *pool) {
    for (int i = 0; i < pool->backend_count; i++) {
        Backend *backend = &pool->backends[i];
        if (is_backend_busy(backend) &&
            (!connection_exec_sqlf(backend_get_control_connection(backend), pool->run->error,
                                   "SELECT pg_cancel_backend(%d)", backend->connection->pid) ||
             !backend_set_pause_lock(backend, PAUSE_LOCK_DISABLED, false)))
            return false;
        backend_resume_process(backend);
    }
    for (int i = 0; i < pool->backend_count; i++)
        if (pool->backends[i].connection && !drain_cancelled_backend(&pool->backends[i]))
            return false;
    return true;
}

[[nodiscard]] static bool resume_standby(const Run *run) {
    StandbyServer *standby = run_get_workspace(run)->standby;
    return !standby ||
           ((!standby->stopped_sender_pid ||
             standby_pause_replication(standby, false, run->error)) &&
            (!standby->is_replay_paused || standby_pause_replay(standby, false, run->error)));
}

/* Returns the borrowed connections. workload_drain_applications() ends their statements, except for
 * a split execution, whose connection is marked as unusable. */
static void return_borrowed_connections(BackendPool *pool) {
    for (int i = 0; i < pool->run->session_count; i++) {
        Backend *backend = &pool->backends[i];
        if (!backend->is_connection_borrowed)
            continue;
        if (sender_is_split(backend->sender))
            backend->connection->rejection_reason = "it was broken off between two statements";
        backend_return_connection(backend);
        backend->state = BACKEND_IDLE;
        timeout_state_reset(backend->timeouts);
    }
}

bool backend_pool_reset_sessions(BackendPool *pool) {
    const Run *run = pool->run;
    const SpecProperties *properties = run_get_spec_properties(run);
    return_borrowed_connections(pool);
    if (!cancel_busy_backends(pool))
        return false;
    for (int i = 0; i < pool->backend_count; i++) {
        Backend *backend = &pool->backends[i];
        if (backend_get_transaction_status(backend) != TRANSACTION_IDLE &&
            !connection_exec_sql(backend->connection, "ROLLBACK", run->error))
            return false;
        if (backend->connection &&
            (properties->has_session_state || timeout_state_is_overridden(backend->timeouts)))
            send_backend_settings(backend, DISCARD_SESSION_SQL);
    }
    for (int i = 0; i < pool->backend_count; i++) {
        Backend *backend = &pool->backends[i];
        if (is_backend_busy(backend) && !read_settings_reply(run, backend->connection))
            return false;
        if ((backend->is_orphan || properties->uses_custom_settings) &&
            !close_backend_and_pause_lock(backend))
            return false;
    }
    return workload_drain_applications(run->workload, run->error) && resume_standby(run) &&
           (!spec_properties_has_sql_property(properties, SQL_PROPERTY_PREPARED_TRANSACTION) ||
            rollback_prepared_transactions(fixture_get_control_connection(run->fixture), nullptr,
                                           run->error));
}

void backend_collect_notifications(Backend *backend) {
    const Run *run = backend->pool->run;
    Client *client = run_get_client(run, backend->session);
    for (Notification received; backend->connection->keeps_notifications && !backend->is_orphan &&
                                connection_read_notification(backend->connection, &received);) {
        TraceEvent *event = trace_add_event(run->trace, TRACE_EVENT_NOTIFICATION, nullptr);
        event->session = backend->session;
        event->channel = received.channel;
        event->payload = received.payload;
        client->methods->record_notification(client);
    }
}

bool backend_pool_deliver_notifications(BackendPool *pool) {
    const Run *run = pool->run;
    if (!run_has_sql_property(run, SQL_PROPERTY_LISTEN))
        return true;
    EACH_BIT (i, backend_pool_find_by_state(pool, BACKEND_IDLE)) {
        Backend *backend = &pool->backends[i];
        if (!backend->connection || backend->is_orphan ||
            backend_get_transaction_status(backend) != TRANSACTION_IDLE)
            continue;
        /* A step may have terminated this backend. The session's next step detects that error. */
        [[maybe_unused]] g_autoptr(Reply) reply =
            connection_run_sql(backend->connection, "", nullptr);
        backend_collect_notifications(backend);
    }
    return interrupt_check_pending(run->error);
}
