/* Implements one load client as a state machine that executes requests in a loop. A client owns its
 * connections and is used by one thread at a time. Private to src/stress. */
#pragma once

#include "session/session_request.h"
#include "stress/histogram.h"
#include "stress/load_connection.h"

typedef struct {
    int64_t request_count, success_count, abandoned_count, attempt_count, commit_count,
        deadlock_count, skipped_step_count;
    GArray *sqlstate_counts;
    Histogram latency;
} LoadClientStats;

typedef enum : uint8_t {
    LOAD_CLIENT_IDLE,
    LOAD_CLIENT_BEFORE_ATTEMPT, /* waiting for admission, or backing off */
    LOAD_CLIENT_READY_TO_SEND,
    LOAD_CLIENT_RUNNING,
    LOAD_CLIENT_POLLING, /* waiting between two polls of an `until` step */
    LOAD_CLIENT_ROLLING_BACK,
    /* Waiting until the step on the dropped connection has finished. */
    LOAD_CLIENT_DISCARDING_REPLY,
    LOAD_CLIENT_AFTER_ATTEMPT,
    LOAD_CLIENT_AFTER_REQUEST,
    LOAD_CLIENT_DONE,
} LoadClientState;

typedef struct {
    LoadContext *load;
    LoadClientState state;
    Connection
        *awaited_connection; /* the connection whose reply the client waits for, or nullptr */
    int64_t wakeup_time_us;  /* when the client must run even without input */
    GRand *rng;
    LoadConnection connections[2]; /* index 0 is the primary, and index 1 the standby */
    VariableBindings bindings;     /* its success and unknown-outcome counts include the warm-up */
    SessionRequest *requests;      /* one for each SessionDef */
    LoadClientStats stats;
    bool is_measured;            /* true if the current request counts in `stats` */
    bool has_dropped_connection; /* true after an injected drop in the current request */
    SessionRequest *request;
    LoadConnection *active_connection;
    int64_t admission_ticket, start_time_us, resume_time_us, deadline_us;
    NextAction next_action;

    int step_index; /* the block that was sent last */
    int64_t send_time_us;
    int64_t polling_start_us; /* 0 unless the last execution was a failed poll */
    TransactionStatus state_before_step;
    bool is_cancelled;

    Connection *dropped_connection; /* a dropped connection whose last step is still outstanding */
    char *delayed_sql;
    int64_t delayed_send_time_us;
    GError *error;
} LoadClient;

void load_client_init(LoadClient *client, LoadContext *load, int client_number);
void load_client_clear(LoadClient *client);
void load_client_close_connections(LoadClient *client);
/* Advances `client` until it must wait for input or a timer. An error aborts the load. */
void load_client_run_until_blocked(LoadClient *client);
