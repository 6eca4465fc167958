#include "pg/standby.h"

#include <signal.h>

StandbyServer *standby_start_server(PrivateServer *server, const PrivateServer *primary,
                                    const PrivateServerConfig *config, GError **error) {
    StandbyServer *standby = g_new0(StandbyServer, 1);
    standby->server = server;
    g_autofree char *configuration =
        g_strdup_printf("primary_conninfo = 'host=''%s'' port=%s user=%s'\n"
                        "hot_standby_feedback = on\nmax_standby_streaming_delay = 0\n"
                        "wal_retrieve_retry_interval = 5ms\nwal_receiver_timeout = 0\n",
                        primary->temp_directory->path, primary->port, primary->superuser);
    if (private_server_append_to_file(server, "postgresql.conf", configuration, error) &&
        private_server_append_to_file(server, "standby.signal", "", error) &&
        private_server_start_postmaster(server, config, error))
        return standby;
    standby_free(standby);
    return nullptr;
}

bool standby_wait_for_streaming(StandbyServer *standby, Connection *primary, bool is_synchronous,
                                GError **error) {
    standby->primary = primary;
    standby->control = private_server_wait_for_connection(standby->server, "template1", error);
    /* A standby becomes synchronous only after it has confirmed some WAL, so the primary writes a
     * record. */
    return standby->control &&
           connection_exec_sql(
               primary,
               "SET synchronous_commit = local; SELECT pg_logical_emit_message(true, '', '')",
               error) &&
           connection_wait_until(
               primary,
               is_synchronous
                   ? "SELECT state = 'streaming' AND sync_state = 'sync' FROM pg_stat_replication"
                   : "SELECT state = 'streaming' FROM pg_stat_replication",
               "the standby to connect", error);
}

static void signal_wal_sender(StandbyServer *standby, int signal_number) {
    if (standby->stopped_sender_pid)
        kill(standby->stopped_sender_pid, signal_number);
    standby->stopped_sender_pid = 0;
}

void standby_free(StandbyServer *standby) {
    if (!standby)
        return;
    signal_wal_sender(standby, SIGCONT);
    connection_free(standby->control);
    private_server_free(standby->server);
    g_free(standby);
}

bool standby_wait_for_lsn(StandbyServer *standby, GError **error) {
    g_autofree char *condition_sql = nullptr;
    if (standby->stopped_sender_pid) {
        condition_sql = g_strdup("SELECT pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn()");
        return standby->is_replay_paused || connection_wait_until(standby->control, condition_sql,
                                                                  "the standby to catch up", error);
    }
    /* The commit flushes all earlier WAL, so `position` is the end of a complete record. */
    g_autoptr(Rows) position = connection_query_rows(
        standby->primary, "SELECT pg_logical_emit_message(true, '', '')", error);
    if (!position)
        return false;
    condition_sql = g_strdup_printf("SELECT pg_last_wal_%s_lsn() > '%s'",
                                    standby->is_replay_paused ? "receive" : "replay",
                                    rows_get_cell(position, 0, 0));
    return connection_wait_until(standby->control, condition_sql, "the standby to catch up", error);
}

bool standby_pause_replication(StandbyServer *standby, bool should_pause, GError **error) {
    if (!should_pause)
        signal_wal_sender(standby, SIGCONT);
    if (!standby_wait_for_lsn(standby, error))
        return false;
    if (!should_pause || standby->stopped_sender_pid)
        return true;
    /* The WAL sender holds no lock if it is suspended while idle, after it has read the standby's
     * last reply. */
    if (!connection_wait_until(
            standby->primary,
            "SELECT a.wait_event = 'WalSenderMain' AND r.flush_lsn = r.sent_lsn AND "
            "r.sent_lsn >= pg_current_wal_flush_lsn() "
            "FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)",
            "the WAL sender to rest", error))
        return false;
    g_autoptr(Rows) sender =
        connection_query_rows(standby->primary, "SELECT max(pid) FROM pg_stat_replication", error);
    if (sender && (standby->stopped_sender_pid = (pid_t)rows_get_integer(sender, 0, 0)))
        kill(standby->stopped_sender_pid, SIGSTOP);
    return sender != nullptr;
}

bool standby_pause_replay(StandbyServer *standby, bool should_pause, GError **error) {
    if (!should_pause) {
        standby->is_replay_paused = false;
        return connection_exec_sql(standby->control, "SELECT pg_wal_replay_resume()", error) &&
               standby_wait_for_lsn(standby, error);
    }
    if (!standby_wait_for_lsn(standby, error))
        return false;
    standby->is_replay_paused = true;
    return connection_exec_sql(standby->control, "SELECT pg_wal_replay_pause()", error) &&
           connection_wait_until(standby->control,
                                 "SELECT pg_get_wal_replay_pause_state() = 'paused'",
                                 "replay to pause", error);
}

bool standby_perform_failover(StandbyServer *standby, PrivateServer *primary, GError **error) {
    /* The WAL sender is killed while suspended. If resumed, it could send the WAL that the pause
     * withheld. */
    kill(primary->pid, SIGQUIT);
    signal_wal_sender(standby, SIGKILL);
    private_server_kill_postmaster(primary);
    return connection_exec_sql(standby->control, "SELECT pg_wal_replay_resume(), pg_promote(false)",
                               error) &&
           connection_wait_until(standby->control, "SELECT NOT pg_is_in_recovery()",
                                 "the promotion", error);
}
