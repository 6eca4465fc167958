/* The sessions' server backends: their connections, processes and scheduling states. Private to
 * src/scheduler.
 *
 * Other modules read the fields of Backend and BackendPool, and only backend.c changes them.
 * Only one backend runs at a time. On a private server, blocked backends are suspended with
 * SIGSTOP, so that the scheduler and not the kernel decides when an unblocked backend continues. */
#pragma once

#include "pg/wait_status.h"
#include "scheduler/statement_sender.h"
#include "scheduler/timers.h"

typedef enum : uint8_t {
    BACKEND_IDLE,
    BACKEND_RUNNING,
    BACKEND_PAUSED,
    BACKEND_WAITING
} BackendState;

typedef struct BackendPool BackendPool;

/* A session's backend, or an orphan: a backend whose client lost the connection while a step was
 * still in transit. */
typedef struct {
    BackendPool *pool;
    int index; /* the position in BackendPool.backends */
    int session;
    Connection *connection; /* nullptr while disconnected */
    /* If true, `connection` belongs to an application, and `own_connection` holds the backend's own
     * connection or nullptr. */
    bool is_connection_borrowed;
    Connection *own_connection;
    bool is_orphan;
    bool is_on_standby;
    bool is_configured; /* The session settings for `level` are in effect. */
    IsolationLevel level;

    BackendState state;
    const StepExecution *execution; /* the current or latest execution; may be nullptr */
    int64_t send_time_us;           /* the monotonic time at which `execution` was sent */
    int64_t elapsed_us;             /* the running time of `execution` */

    BitSet blockers;              /* the indexes of the blocking backends */
    bool is_blocked_by_secondary; /* as in WaitStatus */
    WaitKind wait_kind;
    unsigned wait_order; /* the rank of `execution` by the time at which it first blocked */
    bool is_suspended;   /* The process has been sent SIGSTOP. */

    /* The backend owns these objects, and their own modules change them. */
    StatementSender *sender;
    TimeoutState *timeouts;
    AccessLog access_log;
} Backend;

struct BackendPool {
    const Run *run;
    Backend backends[MAX_SESSION_COUNT]; /* one for each session, followed by the orphans */
    int backend_count;
    /* The connection that holds the pause locks on the standby; may be nullptr. */
    Connection *standby_pause_lock_connection;
    bool is_failing_over;
    GHashTable *previously_blocked_sql; /* the keys of the loaded spec's SQL that has blocked */
    unsigned wait_count;                /* the executions that have blocked in this attempt */
    /* If a reply takes longer than this timeout, the pool resumes the suspended backends and sets
     * `has_forced_resume` for the rest of the attempt. */
    int64_t stall_timeout_us;
    bool has_forced_resume;
};

/* Borrows `run`. */
BackendPool *backend_pool_new(const Run *run);
void backend_pool_free(BackendPool *pool);

/* These functions reset the state that lasts for one spec, one run and one attempt. */
void backend_pool_start_spec(BackendPool *pool);
void backend_pool_start_run(BackendPool *pool);
void backend_pool_start_attempt(BackendPool *pool);

void backend_pool_double_stall_timeout(BackendPool *pool);

/* Connects and configures a backend for each session, after the database has been reset. */
[[nodiscard]] bool backend_pool_prepare_sessions(BackendPool *pool);

/* Leaves every session idle and without locks, regardless of where the run stopped. */
[[nodiscard]] bool backend_pool_reset_sessions(BackendPool *pool);

/* Closes all connections, except those to the standby during a failover. */
void backend_pool_close_connections(BackendPool *pool);

/* Kills the primary and promotes the standby, whose backends keep their connections. */
[[nodiscard]] bool backend_pool_promote_standby(BackendPool *pool);

/* Collects the notifications of all idle backends after a commit. The server notifies idle
 * listeners asynchronously, so this function makes a round trip on each connection. */
[[nodiscard]] bool backend_pool_deliver_notifications(BackendPool *pool);

/* Returns the indexes of the backends that are in `state`. */
BitSet backend_pool_find_by_state(const BackendPool *pool, BackendState state);

/* Returns the sessions of the backends whose indexes are in `backends`. */
BitSet backend_pool_get_sessions(const BackendPool *pool, BitSet backends);

[[nodiscard]] bool backend_ensure_connected(Backend *backend);

/* Closes the connection and waits until the server process has released its locks. */
[[nodiscard]] bool backend_close_connection(Backend *backend);

/* Moves the connection, with its transaction and locks, to a new orphan. `backend` is left
 * disconnected. */
void backend_orphan_connection(Backend *backend);

/* Substitutes an application's `connection` for the backend's own, for one execution. */
void backend_borrow_connection(Backend *backend, Connection *connection);
void backend_return_connection(Backend *backend);

/* Returns the control connection to the server on which `backend` runs. */
Connection *backend_get_control_connection(const Backend *backend);
TransactionStatus backend_get_transaction_status(const Backend *backend);

/* Sets the mode of the backend's pause lock. If `passes_pause` is true, the backend also continues
 * from its current pause. */
[[nodiscard]] bool backend_set_pause_lock(Backend *backend, PauseLockMode mode, bool passes_pause);

/* Passes the notifications that arrived with the latest reply to the trace and the client. */
void backend_collect_notifications(Backend *backend);

void backend_set_execution(Backend *backend, const StepExecution *execution);
void backend_set_state(Backend *backend, BackendState state);

/* Sets the state to BACKEND_RUNNING and starts timing the execution that has just been sent. */
void backend_mark_sent(Backend *backend);
void backend_add_elapsed_time(Backend *backend, int64_t duration_us);

/* Sets the state to BACKEND_WAITING, stores the blockers in `status` and suspends the process.
 * Call this function before the execution's `was_blocked` is set. */
void backend_mark_blocked(Backend *backend, const WaitStatus *status);

/* Returns true if the SQL of the current execution has blocked since the spec was loaded. */
bool backend_has_sql_blocked_before(const Backend *backend);

void backend_resume_process(Backend *backend);
