/* Defines the interface through which the scheduler drives a session, so the scheduler need not
 * know the session's SQL in advance. SqlClient implements it for a spec's steps, and
 * ApplicationClient for an application behind the proxy.
 *
 * The Workload owns each Client, which is used by one thread. A method with an `error` parameter
 * returns false and sets `error` on failure. */
#pragma once

#include "pg/connection.h"
#include "trace/run_plan.h"

typedef struct Client Client;

/* The properties of a step that are known before the step is sent. */
typedef struct {
    /* The scheduler may inject a connection loss at this step. */
    bool may_drop;
    bool is_whole; /* true if the step has no pause points */
    bool is_polling;
    bool begins_transaction;
    bool is_snapshot_free; /* true if the step takes no snapshot and no lock */
    bool is_read_only;
    bool runs_application;
} StepPreview;

constexpr int MAX_PICK_ACTION_COUNT = 1002;

typedef struct {
    /* Resets `client` to the first attempt of a new request. */
    void (*restart_request)(Client *client);
    SessionStatus (*get_status)(const Client *client);

    /* Returns the name of the step or variable of `action`, borrowed. */
    const char *(*get_action_name)(const Client *client, const SchedulerAction *action);

    /* Fills `actions` with the candidate values of the next unset `pick` variable, and returns
     * their count. */
    int (*list_pick_actions)(const Client *client, SchedulerAction actions[MAX_PICK_ACTION_COUNT]);
    void (*apply_pick)(Client *client, const SchedulerAction *action);

    bool (*preview_step)(Client *client, int step, StepPreview *preview, GError **error);

    /* Records the backend process id `pid` of the session's new connection. */
    void (*set_backend_pid)(Client *client, int pid);

    /* Fills in the name, position, SQL, summary, footprint and source execution of `execution`, and
     * marks `execution` as skipped if its step must not run. */
    bool (*start_execution)(Client *client, StepExecution *execution, GError **error);

    /* Processes `execution->reply` and sets `execution->next_action`. `may_retry` is false in a
     * serial run, which selects each attempt with advance_to_attempt() instead. */
    bool (*finish_execution)(Client *client, StepExecution *execution, bool may_retry,
                             GError **error);
    void (*advance_to_attempt)(Client *client, int attempt);

    void (*record_notification)(Client *client);

    /* Stops a polling request whose condition no remaining action can satisfy. */
    void (*stop_request)(Client *client);

    /* Handles a connection loss with `sqlstate` during an execution, and returns the session's next
     * action. */
    NextAction (*handle_connection_loss)(Client *client, const char *sqlstate);
    /* Handles a connection loss before the first step, after which setup must run again. */
    void (*invalidate_setup)(Client *client);

    /* Returns true if a rollback of the open transaction may undo a schema change or a TRUNCATE. */
    bool (*may_have_changed_schema)(const Client *client);

    /* Records that the session has no further executions in this schedule. */
    void (*end_request)(Client *client);

    /* Fills in `result` with the request's outcome. Call after every session has ended. */
    bool (*collect_result)(Client *client, SessionResult *result, GError **error);
    void (*free)(Client *client);
} ClientMethods;

/* The next statement of a step that runs an application. */
typedef struct {
    /* True if the step consists of SQL or is skipped; the other fields are then unset. */
    bool is_sql_block;
    bool needs_action; /* false if the statement belongs to the previous scheduler action */
    bool is_whole;     /* true if the statement has no pause points */
    /* Where to send the statement; nullptr for a response or a notification wait. */
    Connection *connection;
    uint64_t fingerprint; /* 0 unless there is a statement that is not driver-internal */
} PendingStatement;

/* The additional methods of a Client that runs an application. */
typedef struct {
    /* Starts the command of the first step early, so that all sessions' commands start in
     * parallel. */
    bool (*prestart_process)(Client *client, GError **error);
    /* Starts `step` if necessary, runs the application until it sends a statement or responds, and
     * describes the event in `pending`. Call before start_execution(). */
    bool (*wait_for_statement)(Client *client, const Trace *trace, int step,
                               PendingStatement *pending, GError **error);
    /* Appends the process id of each of the client's backends to `pids`, an array of int. */
    void (*list_backend_pids)(const Client *client, GArray *pids);
    /* Terminates the client's processes, which releases the transactions and locks of their
     * connections. */
    bool (*stop_processes)(Client *client, GError **error);
    bool (*has_open_transaction)(const Client *client);
    /* Returns true if a successful step has left writes uncommitted. */
    bool (*has_uncommitted_writes)(const Client *client);
    /* Returns true if the application has ever had several statements pending concurrently. */
    bool (*has_concurrent_statements)(const Client *client);
} ApplicationMethods;

struct Client {
    const ClientMethods *methods;
    const ApplicationMethods
        *application_methods; /* nullptr unless the client runs an application */
    /* True if the session has SQL blocks, which need a dedicated connection. */
    bool needs_connection;
    const char *name;
    bool is_on_standby;
    const char *role; /* the role that the session declares, or nullptr */
};
