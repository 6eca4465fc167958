#include "scheduler/replication.h"

static void handle_primary_loss(Executor *executor, Backend *backend) {
    const Run *run = executor->run;
    if (!backend->connection || backend->is_on_standby || backend->is_orphan)
        return;
    Client *client = run_get_client(run, backend->session);
    const bool is_busy = backend->state != BACKEND_IDLE;
    if (!is_busy && !run_get_session_status(run, backend->session).has_run_step) {
        client->methods->invalidate_setup(client);
        return;
    }
    if (!is_busy && backend_get_transaction_status(backend) == TRANSACTION_IDLE)
        return;
    const bool is_in_commit =
        backend->state == BACKEND_WAITING && backend->wait_kind == WAIT_STANDBY;
    executor_record_failover(executor, backend, is_in_commit ? "08007" : "08006");
}

[[nodiscard]] static bool execute_failover(Executor *executor) {
    BackendPool *pool = executor->pool;
    for (int i = 0; i < pool->backend_count; i++)
        handle_primary_loss(executor, &pool->backends[i]);
    const bool is_promoted = backend_pool_promote_standby(pool);
    workload_refresh_connection(executor->run->workload);
    return is_promoted;
}

bool replication_apply_action(Executor *executor, SchedulerActionKind kind) {
    const Run *run = executor->run;
    StandbyServer *standby = run_get_workspace(run)->standby;
    g_assert(standby);
    trace_add_event(run->trace, TRACE_EVENT_REPLICATION, nullptr)->action_kind = kind;
    if (kind == ACTION_FAILOVER)
        return execute_failover(executor);
    if (kind == ACTION_PAUSE_REPLICATION || kind == ACTION_RESUME_REPLICATION)
        return standby_pause_replication(standby, kind == ACTION_PAUSE_REPLICATION, run->error);
    return standby_pause_replay(standby, kind == ACTION_PAUSE_REPLAY, run->error);
}
