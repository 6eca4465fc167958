#include "proxy/backend_pool.h"

#include "instrument/pause_lock.h"
#include "proxy/forwarding.h"
#include "sql/fingerprint.h"
#include "sql/sql_text.h"

static uint64_t hash_settings(const GPtrArray *settings) {
    uint64_t digest = 0;
    EACH (const char, text, settings)
        digest = hash_add_string(digest, text);
    return digest;
}

static UpstreamConnection *acquire_idle_backend(const Proxy *proxy, uint64_t settings_digest) {
    EACH (const UpstreamConnection, upstream, proxy->idle_backends)
        if (upstream->settings_digest == settings_digest)
            return g_ptr_array_steal_index(proxy->idle_backends, upstream_index);
    return nullptr;
}

bool backend_pool_acquire(ProxyConnection *proxy_connection, GError **error) {
    Proxy *proxy = proxy_connection->proxy;
    const uint64_t settings_digest = hash_settings(proxy_connection->startup_settings);
    if (!(proxy_connection->upstream = acquire_idle_backend(proxy, settings_digest))) {
        Connection *connection = proxy->hooks.open_connection(
            proxy->hooks.context, proxy_connection->startup_settings, error);
        if (!connection ||
            !(proxy_connection->upstream = upstream_new(connection, settings_digest, error)))
            return false;
    }
    proxy_connection->upstream->connection->transport = proxy->transport;
    proxy_connection->upstream->connection->transport_context = proxy_connection;
    proxy_connection->transaction_block_state = TRANSACTION_IDLE;
    proxy_connection->is_in_implicit_transaction = proxy_connection->needs_sync = false;
    return true;
}

/* Replays the settings and prepared statements on a new backend. SQL errors are ignored: a
 * statement whose table was dropped fails when the application next uses it. */
[[nodiscard]] static bool restore_session_state(ProxyConnection *proxy_connection, GError **error) {
    Connection *connection = proxy_connection->upstream->connection;
    EACH_ITEM (const SessionSetting, setting, proxy_connection->settings) {
        g_autoptr(Reply) reply = connection_run_sql(connection, setting->sql, error);
        if (!reply)
            return false;
    }
    g_autoptr(GList) statements =
        g_hash_table_get_values(proxy_connection->statement_cache.statements);
    for (const GList *node = statements; node; node = node->next) {
        forward_prepared_statement(proxy_connection, node->data);
        g_autoptr(Reply) reply = connection_wait_for_reply(connection, error);
        if (!reply)
            return false;
    }
    return true;
}

Connection *proxy_connection_attach_backend(ProxyConnection *proxy_connection, GError **error) {
    return proxy_connection->upstream || (backend_pool_acquire(proxy_connection, error) &&
                                          restore_session_state(proxy_connection, error))
               ? proxy_connection->upstream->connection
               : nullptr;
}

/* Releases the pause lock first, because the control connection holds it and would keep it after
 * `upstream` closes. */
void backend_pool_discard(const Proxy *proxy, UpstreamConnection *upstream) {
    Connection *control = proxy_get_control_connection(proxy);
    bool has_stale_lock;
    if (control && !control->is_busy)
        (void)pause_lock_set_mode(upstream->connection, control, PAUSE_LOCK_DISABLED, false,
                                  &has_stale_lock, nullptr);
    upstream_free(upstream);
}

[[nodiscard]] static bool reset_backend(const ProxyConnection *proxy_connection) {
    Connection *connection = proxy_connection->upstream->connection;
    return proxy_connection->proxy->can_reuse_backends && !proxy_connection->upstream->is_lost &&
           !connection->is_busy && !connection->rejection_reason && !proxy_connection->needs_sync &&
           !connection->reports.length &&
           (proxy_connection->transaction_block_state == TRANSACTION_IDLE ||
            connection_exec_sql(connection, "ROLLBACK", nullptr)) &&
           connection_exec_sql(connection, DISCARD_SESSION_SQL, nullptr);
}

bool backend_pool_release(ProxyConnection *proxy_connection, GError **error) {
    g_hash_table_remove_all(proxy_connection->statement_cache.statements);
    g_hash_table_remove_all(proxy_connection->statement_cache.portals);
    if (!proxy_connection->upstream)
        return true;
    if (reset_backend(proxy_connection)) {
        g_ptr_array_add(proxy_connection->proxy->idle_backends,
                        g_steal_pointer(&proxy_connection->upstream));
        return true;
    }
    Connection *control = proxy_get_control_connection(proxy_connection->proxy);
    const int pid = proxy_connection->upstream->connection->pid;
    const bool is_terminated =
        proxy_connection->upstream->is_lost ||
        connection_exec_sqlf(control, error, "SELECT pg_terminate_backend(%d)", pid);
    backend_pool_discard(proxy_connection->proxy, g_steal_pointer(&proxy_connection->upstream));
    return is_terminated && connection_wait_for_backend_exit(control, pid, error);
}

static bool modifies_session_state(const PendingBatch *pending) {
    const BitSet session_state_kinds =
        BIT(STATEMENT_SET) | BIT(STATEMENT_RESET) | BIT(STATEMENT_LISTEN) | BIT(STATEMENT_PREPARE);
    const BitSet write_properties = BIT(SQL_PROPERTY_WRITE) | BIT(SQL_PROPERTY_SCHEMA_CHANGE);
    const bool calls_set_config = pending->summary.statement_kinds == BIT(STATEMENT_QUERY) &&
                                  !(pending->summary.properties & write_properties);
    return pending->kind != BATCH_PREPARE &&
           sql_summary_has_property(&pending->summary, SQL_PROPERTY_SESSION_STATE) &&
           (calls_set_config || (pending->summary.statement_kinds & session_state_kinds));
}

static void commit_settings(ProxyConnection *proxy_connection, const char *text) {
    EACH_STATEMENT (statement, text) {
        g_autofree char *sql = statement_copy_text(&statement);
        if (!modifies_session_state(
                &(PendingBatch){.sql = sql, .summary = sql_compute_summary(sql)}))
            continue;
        g_string_truncate(proxy_connection->settings_sql, 0);
        if (sql_has_equal_tokens(sql, "DISCARD ALL")) {
            g_array_set_size(proxy_connection->settings, 0);
            continue;
        }
        g_autofree char *template = sql_build_template(sql);
        const SessionSetting setting = {statement.kind == STATEMENT_QUERY
                                            ? hash_add_string(0, template)
                                            : sql_compute_fingerprint(sql),
                                        g_steal_pointer(&sql)};
        for (guint i = proxy_connection->settings->len; i-- > 0;)
            if (g_array_index(proxy_connection->settings, SessionSetting, i).key == setting.key)
                g_array_remove_index(proxy_connection->settings, i);
        g_array_append_val(proxy_connection->settings, setting);
    }
}

void proxy_connection_record_settings(ProxyConnection *proxy_connection) {
    GString *uncommitted = proxy_connection->uncommitted_settings;
    if (proxy_connection->has_failed ||
        sql_summary_has_kind(&proxy_connection->pending_batch.summary, STATEMENT_ROLLBACK))
        g_string_truncate(uncommitted, 0);
    else if (modifies_session_state(&proxy_connection->pending_batch))
        g_string_append_printf(uncommitted, "%s\n;", proxy_connection->pending_batch.sql);
    if (proxy_connection->transaction_block_state != TRANSACTION_IDLE ||
        proxy_connection->is_in_implicit_transaction)
        return;
    commit_settings(proxy_connection, uncommitted->str);
    g_string_truncate(uncommitted, 0);
}

const char *proxy_connection_get_settings_sql(ProxyConnection *proxy_connection) {
    GString *sql = proxy_connection->settings_sql;
    if (sql->len)
        return sql->str;
    for (guint i = 0; i < proxy_connection->startup_settings->len; i += 2) {
        if (word_list_contains(proxy_connection->startup_settings->pdata[i],
                               "application_name client_encoding"))
            continue;
        sql_append_literal(g_string_append(sql, "SELECT set_config("),
                           proxy_connection->startup_settings->pdata[i]);
        sql_append_literal(g_string_append(sql, ", "),
                           proxy_connection->startup_settings->pdata[i + 1]);
        g_string_append(sql, ", false); ");
    }
    EACH_ITEM (const SessionSetting, setting, proxy_connection->settings)
        g_string_append_printf(sql, "%s; ", setting->sql);
    return sql->str;
}
