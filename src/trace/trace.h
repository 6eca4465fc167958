/* The record of one schedule, which can be interpreted without the spec. A trace is
 * reference-counted atomically and is immutable once complete, so threads can share it. Names and
 * source positions are borrowed from the clients, which outlive the trace. */
#pragma once

#include "base/reply.h"
#include "base/scheduler_action.h"
#include "base/source_file.h"
#include "sql/sql_references.h"
#include "trace/data_access.h"

/* What a session does after an execution. */
typedef enum : uint8_t {
    NEXT_ACTION_CONTINUE,
    NEXT_ACTION_POLL, /* repeats the step, because this poll failed */
    NEXT_ACTION_RETRY,
    NEXT_ACTION_STOP, /* no attempts remain, or the error is not retryable */
} NextAction;

static inline bool next_action_is_attempt_end(NextAction action) {
    return action == NEXT_ACTION_RETRY || action == NEXT_ACTION_STOP;
}

constexpr int NO_STATUS = -1;

/* The result of a step that runs an application. The step's output is the single value in the reply
 * of its execution. */
typedef struct {
    bool is_http;
    int status;
    char *status_text; /* a description, such as "exited with status 1" */
    char *stderr_tail; /* the end of the command's standard error */
    bool has_failed;
    bool has_timed_out; /* the step timed out and was terminated */
    bool has_sql_error, has_committed_write;
} StepResponse;

void step_response_free(StepResponse *response);

typedef struct StepExecution StepExecution;

/* One SQL block of one session, from request to reply. A step that runs an application has one
 * execution for each statement that the application sends, and a final one with the response. */
struct StepExecution {
    int session;
    int step; /* a step index, STEP_SETUP, STEP_TEARDOWN or STEP_ROLLBACK */
    int attempt;
    const char *name;
    SourcePosition position;
    char *sql;          /* the SQL; if `response` is set, the command or the HTTP request */
    char *sql_template; /* `sql` before the substitution of values; a GRefString */
    SqlSummary sql_summary;
    const Footprint *footprint; /* includes dependencies; nullptr unless a client sent `sql` */
    /* The earliest execution whose result `sql` uses; may be nullptr. */
    const StepExecution *source_execution;
    int captured_column_count; /* the columns captured from the first row; 0 if all may be used */

    Reply *reply; /* the server's reply; nullptr if the execution was skipped or never answered */
    bool is_skipped;
    bool is_error_caught; /* the client handles the error in `reply` */
    FaultKind fault;
    const char *fault_sqlstate; /* the SQLSTATE that the client received instead of `reply` */
    TransactionStatus status_before, status_after;
    bool was_blocked;
    BitSet blocking_sessions;
    bool is_victim;          /* the execution was chosen to run the deadlock check */
    bool is_timeout_awaited; /* the execution was allowed to reach its timeout */
    NextAction next_action;
    int pause_count;             /* the number of pauses reached */
    bool is_interleaved;         /* another session acted during the execution */
    int clock_tick;              /* the tick of the deterministic clock; 0 if none was assigned */
    uint32_t seed;               /* the seed of random(); 0 if none was set */
    uint64_t next_random_digest; /* a digest of the next random() value; 0 if not queried */
    unsigned other_session_action_count;    /* the actions of other sessions before the start */
    int start_event_index, end_event_index; /* indexes into Trace.events */

    StepResponse *response; /* may be nullptr */
    /* The remaining fields describe a statement that an application sent. */
    int statement_number; /* the 1-based number within the step; 0 for any other execution */
    const char *step_name;
    char *statement_name; /* the string that `name` points to */
    /* The driver sends the statement only in some runs, so the statement is not a scheduler action
     * and shares `statement_number` with the next statement. */
    bool is_driver_internal;
    bool is_notification_wait; /* the application waits for a notification instead of sending SQL */
    bool is_pipeline_end;      /* commits the implicit transaction that earlier statements began */
    /* Distinguishes the connections with concurrent transactions in one session. */
    int connection_slot;
    int reordered_statement_count; /* the statements on other connections that overtook this one */
    uint64_t fingerprint;
    char *settings_sql; /* the SET statements in effect on the connection; a GRefString */
};

/* A row that the server reported as written or locked. Each version is the text of row_to_json(),
 * or nullptr if the row did not exist. A write with neither version could not be decoded. */
typedef struct {
    uint64_t table; /* as in DataAccess.object; 0 for a lock */
    char *old_row, *new_row;
    bool is_lock; /* `old_row` holds the columns that the locking query returns */
} RowReport;

/* A column in which a schedule may have stored generated values. */
typedef struct {
    uint64_t table;   /* as in DataAccess.object */
    const char *name; /* interned */
    /* The sequence, as in DataAccess.object; or TRANSACTION_ID_OBJECT or UUID_OBJECT. */
    uint64_t generator;
    int64_t min_value, max_value; /* the range that the schedule generated */
} GeneratedColumn;

/* A part of an execution during which no other session acts. A segment ends at a pause, at a wait,
 * or with the execution. */
typedef struct {
    const StepExecution *execution;
    int event_index; /* the length of Trace.events when the segment started */
    guint first_access_index, access_count; /* a range of Trace.accesses */
    guint first_report_index, report_count; /* a range of Trace.row_reports */
    uint64_t pause_point_digest; /* identifies the pause point at which the segment ends; or 0 */
    BitSet properties;           /* the SqlProperty set of the statements that run in the segment */
    bool is_instrumented;        /* the statement reports its pause points and its rows */
    /* A statement starts, and takes a snapshot unless `is_snapshot_free`. */
    bool is_statement_start;
    bool is_snapshot_only; /* the statement only takes its snapshot and its table locks */
    bool is_snapshot_free;
    bool is_opaque;
    bool has_deferred_checks, has_deferred_foreign_keys;
    bool has_failed;
    bool may_commit;        /* the segment committed, or may have committed */
    bool may_release_locks; /* the segment released locks, or may have released them */
    bool is_transaction_end;
    bool is_execution_end;
    /* The segment ends after writing or locking the statement's only row. */
    bool ends_at_single_row;
    BitSet blocking_sessions; /* the sessions that block the execution at the segment's end */
    bool is_blocked;
} ExecutionSegment;

typedef struct {
    guint sequence_index; /* the index of the sequence in the fixture's list */
    int64_t last_value;
    bool is_called;
} SequencePosition;

/* Records that `execution` allocated consecutive values of a sequence, starting from `position`. */
typedef struct {
    const StepExecution *execution;
    SequencePosition position;
    int pause_count; /* the number of pauses that `execution` had reached */
    bool is_after_wait;
} SequenceAllocation;

typedef enum : uint8_t {
    TRACE_EVENT_SEND,
    TRACE_EVENT_WAIT,
    TRACE_EVENT_DONE,
    TRACE_EVENT_PAUSE, /* recorded only if another action occurs during the pause */
    TRACE_EVENT_CONTINUE,
    TRACE_EVENT_CONNECTION_LOST,    /* the client lost its connection */
    TRACE_EVENT_REPLICATION,        /* the replication action in `action_kind` */
    TRACE_EVENT_INVARIANT_VIOLATED, /* a `throughout` invariant was violated */
    TRACE_EVENT_NOTIFICATION,       /* `session` has received a notification */
} TraceEventKind;

typedef enum : uint8_t { WAIT_LOCK, WAIT_PREPARED, WAIT_STANDBY } WaitKind;

/* The query that lists locks returns these numeric values. */
typedef enum : uint8_t {
    LOCK_ON_OBJECT = 0,
    LOCK_ON_OWN_TRANSACTION = 1, /* held by every writing transaction */
    LOCK_ON_ROW_WAIT_QUEUE = 2,  /* held by the first transaction that waits for a row */
    LOCK_ON_OLDER_TRANSACTION = 3,
    LOCK_ON_ROW = 4, /* recorded in the row, and absent from pg_locks */
} LockKind;

typedef struct {
    int session;
    bool is_granted;
    LockKind kind;
    char *mode;
    char *object;
} LockRecord;

typedef struct {
    TraceEventKind kind;
    const StepExecution *execution;
    WaitKind wait_kind;
    BitSet blocking_sessions;
    SchedulerActionKind action_kind;
    int invariant_index;
    int pause_number;        /* the number of the pause within its step */
    char *pause_description; /* a description of the pause for reports */
    int session;
    char *channel, *payload;
    GPtrArray *locks; /* the LockRecords after the event; only in a detailed trace */
} TraceEvent;

typedef enum : uint8_t {
    DECISION_ACTION, /* a step, a timeout, a delivery or ACTION_END_SCHEDULE */
    DECISION_WAKE,   /* the enabled actions are in the order in which the waits began */
    DECISION_VICTIM, /* the first enabled action is the most recent waiter */
    DECISION_PICK,
} DecisionKind;

/* A scheduling decision, with the chosen action and the actions that were enabled. */
typedef struct {
    DecisionKind kind;
    SchedulerAction action;
    const char *name; /* the name of the action's step or variable; nullptr if it has none */
    guint first_enabled_index, enabled_action_count; /* a range of Trace.enabled_actions */
    guint first_segment_index; /* the first segment that resulted from `action` */
    bool is_implicit;          /* `action` continues from a pause during which nothing else ran */
    int stop_pause_number;     /* the step's next pause during which another action ran; or 0 */
    int start_pause_number; /* counted over all statements of an application's step; otherwise 0 */
} DecisionRecord;

typedef struct {
    const char *name;
    bool returns_rows; /* the query returns violating rows instead of a boolean */
    bool is_violated;
    Rows *violating_rows; /* the rows that violate the invariant */
    char *sql;            /* the query that returned `violating_rows` */
} InvariantResult;

/* The results of evaluating the SQL blocks of an expectation. */
typedef struct {
    bool is_condition_true;
    bool is_assertion_true;
    BitSet matching_sessions; /* the sessions whose step returned the expected rows */
} ExpectationResult;

typedef struct {
    const char *name;
    bool has_succeeded;
    bool has_exhausted_retries;
    bool has_answer;                /* `answer` replaces the results of the session's executions */
    Rows *answer;                   /* nullptr if the session never started */
    bool is_atomic_block;           /* the session is one atomic block in a serial order */
    bool has_concurrent_statements; /* the application had several statements in flight */
} SessionResult;

typedef struct {
    IsolationLevel level;
    GArray *sessions;        /* SessionResult */
    GArray *decisions;       /* DecisionRecord, whose actions suffice to replay the schedule */
    GArray *enabled_actions; /* SchedulerAction */
    GPtrArray *executions;
    GArray *segments;
    GArray *accesses;
    GArray *row_reports;       /* RowReport */
    GArray *generated_columns; /* GeneratedColumn */
    GArray *sequence_allocations;
    GArray *events;
    GArray *invariants;          /* InvariantResult */
    GArray *expectations;        /* ExpectationResult */
    GPtrArray *table_changes;    /* TableChange */
    char *incomplete_reason;     /* why the schedule is incomplete; or nullptr */
    char *timeout_description;   /* what exceeded the step timeout, which ended all checks */
    char *uninstrumented_reason; /* why some SQL ran without its pause points; or nullptr */
    bool has_uncontrolled_race;  /* a live server made a choice that pgweave cannot control */
    bool is_infeasible;          /* the trace is of a serial order that cannot run */
    bool is_detailed;
    int64_t started_us, ended_us; /* on the monotonic clock */
    int skipped_check_count;
} Trace;

/* pgweave's clock stands still during a transaction. Sessions start this long after the setup. */
constexpr int SESSION_CLOCK_OFFSET_US = 10000;

/* Returns how long after the setup StepExecution.clock_tick `tick` is. */
static inline int64_t clock_tick_get_offset_us(int tick) {
    constexpr int64_t TICK_US = 10;
    return SESSION_CLOCK_OFFSET_US + tick * TICK_US;
}

Trace *trace_new(IsolationLevel level);
Trace *trace_ref(Trace *trace);
void trace_unref(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_unref)

/* Appends an execution to `trace` and returns it. */
StepExecution *trace_add_execution(Trace *trace, int session, int step, int attempt,
                                   TransactionStatus status);

/* Appends an event to `trace` and returns it. The pointer is valid until the next event is added.
 */
TraceEvent *trace_add_event(Trace *trace, TraceEventKind kind, const StepExecution *execution);

/* Each function returns an empty array that owns its elements. */
GPtrArray *lock_list_new(void);
GArray *invariant_result_list_new(void);

static inline const TraceEvent *trace_get_event(const Trace *trace, guint index) {
    return &g_array_index(trace->events, TraceEvent, index);
}

static inline const DecisionRecord *trace_get_decision(const Trace *trace, guint index) {
    return &g_array_index(trace->decisions, DecisionRecord, index);
}

static inline const SchedulerAction *trace_get_enabled_actions(const Trace *trace,
                                                               const DecisionRecord *decision) {
    return decision->enabled_action_count ? &g_array_index(trace->enabled_actions, SchedulerAction,
                                                           decision->first_enabled_index)
                                          : nullptr;
}

static inline SessionResult *trace_get_session(const Trace *trace, int session) {
    return &g_array_index(trace->sessions, SessionResult, session);
}

static inline InvariantResult *trace_get_invariant(const Trace *trace, guint index) {
    return &g_array_index(trace->invariants, InvariantResult, index);
}

static inline ExpectationResult *trace_get_expectation(const Trace *trace, guint index) {
    return &g_array_index(trace->expectations, ExpectationResult, index);
}

/* Returns the SchedulerAction of each decision of `trace`. The caller unrefs the array. */
GArray *trace_collect_actions(const Trace *trace);

/* Returns the latest execution of `step` in `session`, or nullptr if there is none. STEP_ANY
 * matches every step. */
const StepExecution *trace_find_last_execution(const Trace *trace, int session, int step);

/* Returns the change to `table`, or nullptr if the table is unchanged or `trace` is nullptr. */
const TableChange *trace_find_table_change(const Trace *trace, const char *table);

/* Returns the names of `sessions`, separated by commas. The caller frees the string. */
char *trace_format_session_names(const Trace *trace, BitSet sessions);

/* Copies the name, position, SQL, summary and footprint of `source` to the new `execution`. */
void execution_copy_request(StepExecution *execution, const StepExecution *source);

/* Returns whichever of `left` and `right` started first. Either may be nullptr. */
const StepExecution *execution_select_earlier(const StepExecution *left,
                                              const StepExecution *right);

/* Returns the SQLSTATE that the client received, or nullptr. In an already failed transaction,
 * 25P02 only repeats an earlier error and yields nullptr. */
const char *execution_get_sqlstate(const StepExecution *execution);

/* Returns true if `execution` can release a lock other than by failing or by ending its
 * transaction. */
bool execution_can_release_locks_early(const StepExecution *execution);

/* Returns true if `reply`, which left the connection in `status_after`, committed a transaction. */
bool reply_is_committed(const Reply *reply, TransactionStatus status_after);
bool execution_is_committed(const StepExecution *execution);

/* Returns true if `execution` sent COMMIT and the server replied with ROLLBACK. */
bool execution_is_rolled_back_commit(const StepExecution *execution);

/* Returns true if a serial run may get other sequence values than `trace` did from the same
 * sequence positions. An interleaved execution can call nextval() twice for one row, or take
 * another branch. */
bool trace_has_unrepeatable_nextval(const Trace *trace, bool caches_sequence_values);

/* Returns true if `execution` succeeded and may have written rows or changed the schema. */
bool execution_has_possible_write(const StepExecution *execution);
/* Returns true if the application's statement `execution` succeeded and its transaction later
 * committed. */
bool execution_is_eventually_committed(const Trace *trace, const StepExecution *execution);
/* Returns true if `execution` is a statement of the request that `response_execution` ends. */
bool execution_is_in_request(const StepExecution *execution,
                             const StepExecution *response_execution);
/* Returns the same as execution_is_in_request(), but false if `execution` was rolled back and a
 * later statement of the request repeated it. */
bool execution_is_effective_in_request(const Trace *trace, const StepExecution *execution,
                                       const StepExecution *response_execution);
/* Returns the last failed statement of the request that `response_execution` ends, or nullptr. */
const StepExecution *execution_find_last_request_error(const Trace *trace,
                                                       const StepExecution *response_execution);
/* Returns true if reports omit `execution`: it is driver-internal, succeeded without blocking, and
 * is not a SET inside a transaction. */
bool execution_is_hidden(const StepExecution *execution);
