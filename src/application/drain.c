#include "application/drain.h"

#include "fixture/statement_classifier.h"

constexpr int DRAIN_POLL_INTERVAL_US = 500;
constexpr int CANCEL_TIMEOUT_US = 10000;
constexpr int DRAIN_TIMEOUT_US = 2 * G_USEC_PER_SEC;

static bool is_process_busy(const ApplicationProcess *process) {
    EACH (const ProxyConnection, proxy_connection, proxy_get_connections(process->proxy)) {
        const Connection *connection = proxy_connection_get_backend(proxy_connection);
        if (connection && (connection->is_busy || connection->commit_state != COMMIT_AUTOMATIC ||
                           connection_get_transaction_status(connection) != TRANSACTION_IDLE))
            return true;
    }
    return process->command || (process->http_client && http_client_is_busy(process->http_client));
}

static bool has_busy_process(const GPtrArray *processes) {
    EACH (const ApplicationProcess, process, processes)
        if (is_process_busy(process))
            return true;
    return false;
}

static bool can_keep_running(const ApplicationProcess *process) {
    EACH (const ProxyConnection, proxy_connection, proxy_get_connections(process->proxy))
        if (proxy_connection_get_backend(proxy_connection) &&
            proxy_connection_get_backend(proxy_connection)->rejection_reason)
            return false;
    return process->server != nullptr;
}

/* Registers the SQL of `pending`, because the database reset must restore every table that is
 * written. */
[[nodiscard]] static bool register_statement(void *fixture, const PendingBatch *pending,
                                             GError **error) {
    StatementInfo statement_info = {0};
    const bool is_registered =
        pending->kind == BATCH_PREPARE ||
        (classifier_classify_statement(fixture, pending->sql, &pending->summary, false,
                                       &statement_info, error) &&
         classifier_register_statement(fixture, pending->sql, &pending->summary, &statement_info,
                                       error));
    statement_info_clear(&statement_info);
    return is_registered;
}

/* Cancels one running query, because requests may be deadlocked while deadlock detection is
 * deferred. */
static void cancel_first_query(const GPtrArray *processes) {
    EACH (const ApplicationProcess, process, processes)
        EACH (const ProxyConnection, proxy_connection, proxy_get_connections(process->proxy))
            if (proxy_connection_get_backend(proxy_connection) &&
                proxy_connection_get_backend(proxy_connection)->is_busy) {
                connection_cancel_query(proxy_connection_get_backend(proxy_connection));
                return;
            }
}

[[nodiscard]] static bool wait_for_requests(const GPtrArray *processes, GError **error) {
    const int64_t start_us = g_get_monotonic_time();
    int64_t last_progress_us = start_us;
    for (int64_t now = start_us; has_busy_process(processes) && now < start_us + DRAIN_TIMEOUT_US;
         now = g_get_monotonic_time()) {
        EACH (ApplicationProcess, process, processes) {
            const unsigned batch_count = proxy_get_stats(process->proxy)->batch_count;
            bool is_busy;
            if (!application_process_poll_io(process, DRAIN_POLL_INTERVAL_US, error) ||
                !proxy_forward_pending_batches(process->proxy, register_statement, process->fixture,
                                               &is_busy, error))
                return false;
            last_progress_us =
                proxy_get_stats(process->proxy)->batch_count > batch_count ? now : last_progress_us;
        }
        if (now - last_progress_us > CANCEL_TIMEOUT_US) {
            cancel_first_query(processes);
            last_progress_us = now;
        }
    }
    return true;
}

[[nodiscard]] static bool discard_session_state(const ApplicationProcess *process, GError **error) {
    for (guint i = 0; i < proxy_get_connections(process->proxy)->len; i++) {
        Connection *connection =
            proxy_connection_get_backend(proxy_get_connections(process->proxy)->pdata[i]);
        if (connection && !connection_is_lost(connection) &&
            !connection_exec_sql(
                connection, "SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD SEQUENCES", error))
            return false;
    }
    return true;
}

[[nodiscard]] static bool interrupt_processes(const GPtrArray *processes, GError **error) {
    EACH (ApplicationProcess, process, processes) {
        if (process->command)
            application_process_end_step(process);
        if (!proxy_release_pause_locks(process->proxy, error) ||
            (!can_keep_running(process) && !application_process_stop(process, error)))
            return false;
    }
    if (!wait_for_requests(processes, error))
        return false;
    EACH (ApplicationProcess, process, processes) {
        if (is_process_busy(process) ? !application_process_stop(process, error)
                                     : !discard_session_state(process, error))
            return false;
        application_process_end_step(process);
        /* Detach the backends, because the scheduler may have changed their timeout settings. */
        proxy_detach_backends(process->proxy);
        fixture_invalidate_changes(process->fixture);
    }
    return true;
}

bool drain_applications(const GPtrArray *processes, GError **error) {
    bool is_in_step = false;
    EACH (const ApplicationProcess, process, processes)
        is_in_step |= process->step != nullptr;
    if (is_in_step || has_busy_process(processes))
        return interrupt_processes(processes, error);
    EACH (const ApplicationProcess, process, processes) {
        const SpecProperties *properties = fixture_get_spec_properties(process->fixture);
        if ((spec_properties_has_sql_property(properties, SQL_PROPERTY_ADVISORY_LOCK) ||
             properties->caches_sequence_values) &&
            !discard_session_state(process, error))
            return false;
    }
    return true;
}
