/* One connection to a server, through libpq or a ConnectionTransport. Only one thread may use a
 * connection at a time. Errors are ERROR_SERVER unless a function states otherwise. The caller owns
 * each returned Reply, Rows and StatementResult. */
#pragma once

#include "base/reply.h"

#include <libpq-fe.h>

/* The limits of one reply on a connection with `has_reply_limits`. */
constexpr int MAX_REPLY_ROW_COUNT = 100000;
constexpr int MAX_REPLY_BYTES = 64 * 1024 * 1024;

/* For a field that is nullptr, the value from `conninfo` or libpq's default applies. */
typedef struct {
    const char *conninfo;
    const char *host;
    const char *port;
    const char *user;
    const char *database;
    const char *options;
    const char *application_name;
    const char *encoding;
    const char *password;
} ConnectionParams;

/* The default of Connection.timeout_us. Internal SQL includes copying tables and databases, and
 * loading a dump. */
constexpr int64_t DEFAULT_TIMEOUT_US = INT64_C(1800) * G_USEC_PER_SEC;

/* The equivalent of DISCARD ALL without DISCARD PLANS. Unlike DISCARD ALL, these statements can
 * share a round trip with other SQL. */
#define DISCARD_SESSION_SQL                                                                        \
    "CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; DEALLOCATE ALL; UNLISTEN *;"         \
    "SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES;"

/* The callback that runs periodically while a reply is outstanding. */
typedef void StallHandler(void *context, int64_t elapsed_us);

typedef void NoticeHandler(void *context, const char *text);

/* The SQLSTATE of the notice with which a pause point reports that a session has reached that
 * point. */
#define PAUSE_REPORT_SQLSTATE "PW001"

typedef struct {
    int point_id;
    char *detail;
} PauseReport;

void pause_report_free(PauseReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PauseReport, pause_report_free)

typedef enum : uint8_t { COMMIT_AUTOMATIC, COMMIT_HELD, COMMIT_SENT } CommitState;

typedef enum : uint8_t { PAUSE_LOCK_DISABLED, PAUSE_LOCK_RELEASED, PAUSE_LOCK_HELD } PauseLockMode;

/* The state of a session's pause lock, which instrument/pause_lock.h describes. */
typedef struct {
    PauseLockMode mode;
    bool holds_second_key; /* In PAUSE_LOCK_HELD, the second of the two keys is held. */
} PauseLock;

typedef enum : uint8_t {
    SEND_PLAIN,
    SEND_AFTER_BEGIN,
    /* The server stops before the implicit commit of the single statement. After the reply, the
     * caller must call connection_send_commit(), whose reply is empty unless the commit fails. */
    SEND_HOLDING_COMMIT,
} SendMode;

/* The functions that replace libpq, after authentication, on a connection that relays an
 * application's messages. `context` is Connection.transport_context. */
typedef struct {
    /* Sends SQL whose reply the application does not receive. */
    void (*send_internal_sql)(void *context, const char *sql);
    void (*send_session_sql)(void *context, const char *sql, SendMode mode);
    void (*send_commit)(void *context);
    /* Appends a struct pollfd to `sockets` for each socket to wait for. */
    void (*add_poll_fds)(void *context, GArray *sockets);
    void (*handle_io)(void *context);
    TransactionStatus (*get_transaction_status)(const void *context);
    bool (*is_lost)(const void *context);
} ConnectionTransport;

typedef struct {
    PGconn *libpq;
    const ConnectionTransport *transport; /* may be nullptr */
    void *transport_context;
    PauseLock pause_lock;
    int pid;
    bool is_busy;
    bool has_reply_limits;    /* Rejects COPY and replies that exceed the limits. */
    bool keeps_notifications; /* Buffers notifications until they are read. */
    bool restricts_signals;   /* Applies sql_restrict_signals() to the SQL that is sent. */
    bool is_uninterruptible;  /* Ignores interrupts, for the cleanup after Ctrl-C. */
    int64_t timeout_us;       /* the timeout of connection_wait_for_reply() */
    StallHandler *on_stall;   /* may be nullptr */
    void *stall_context;
    /* The reason for which the last reply was rejected, or nullptr. A rejection makes the
     * connection unusable. */
    const char *rejection_reason;

    CommitState commit_state;
    GQueue reports; /* the unread PauseReport objects, oldest first */
    GHashTable *prepared_names;
    Reply *reply; /* the results received so far */
    Rows *streamed_rows;
    size_t reply_row_count, reply_byte_count;
} Connection;

[[nodiscard]] Connection *connection_new(const ConnectionParams *params, GError **error);
void connection_free(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_free)

void connection_set_notice_handler(Connection *connection, NoticeHandler *handler, void *context);
int connection_get_socket(const Connection *connection);
bool connection_is_lost(const Connection *connection);
/* Fails with libpq's error message if the connection is lost. */
[[nodiscard]] bool connection_check_status(const Connection *connection, GError **error);
TransactionStatus connection_get_transaction_status(const Connection *connection);
void connection_cancel_query(const Connection *connection);

/* These functions do not wait for the reply. A failure to send appears as an error in the reply. */
void connection_send_query(Connection *connection, const char *sql);
void connection_send_prepare(Connection *connection, const char *name, const char *sql,
                             int parameter_count, const Oid *types);
void connection_send_prepared(Connection *connection, const char *name, int parameter_count,
                              const char *const *values);

/* Sends a session's own SQL. A transport forwards the reply to its application. */
void connection_send_session_sql(Connection *connection, const char *sql, SendMode mode);
void connection_send_commit(Connection *connection);

/* Makes `connection` queue each PauseReport and discard all other notices. */
void connection_collect_reports(Connection *connection);

/* Reads the available input. Returns true once the reply is complete or rejected, after which
 * connection_take_reply() transfers the reply to the caller. */
bool connection_read_input(Connection *connection);
Reply *connection_take_reply(Connection *connection);

/* These functions read a reply one result at a time. Once connection_is_result_ready() is true,
 * connection_get_next_result() returns the next result, or nullptr at the end of the reply. New
 * input is read only if `should_read` is true, and notices are handled only during these calls. */
bool connection_is_result_ready(Connection *connection, bool should_read);
StatementResult *connection_get_next_result(Connection *connection);

typedef struct {
    char *channel;
    char *payload;
    int sender_pid;
} Notification;

/* Returns the number of discarded notifications. */
int connection_discard_notifications(Connection *connection);

/* Returns false if no notification has arrived. The caller frees `channel` and `payload`. */
bool connection_read_notification(Connection *connection, Notification *notification);
/* Returns libpq's full text of the last error. */
const char *connection_get_error_text(const Connection *connection);

/* Returns true if any of `connections` has input within `timeout_us`. */
bool connection_poll_sockets(Connection *const *connections, int count, int64_t timeout_us);

/* These functions wait for the reply. An SQL error is part of the reply, a lost connection is an
 * ERROR_SERVER, a timeout is an ERROR_INCOMPLETE, and a rejected reply is an ERROR_INPUT. */
[[nodiscard]] Reply *connection_wait_for_reply(Connection *connection, GError **error);
[[nodiscard]] Reply *connection_run_sql(Connection *connection, const char *sql, GError **error);

/* These functions run internal SQL, so an SQL error also sets `error`. connection_query_rows()
 * returns the rows of the last statement. */
[[nodiscard]] Reply *connection_run_internal_sql(Connection *connection, const char *sql,
                                                 GError **error);
[[nodiscard]] bool connection_exec_sql(Connection *connection, const char *sql, GError **error);
[[nodiscard]] bool connection_exec_sqlf(Connection *connection, GError **error, const char *format,
                                        ...) G_GNUC_PRINTF(3, 4);
[[nodiscard]] Rows *connection_query_rows(Connection *connection, const char *sql, GError **error);
/* Runs `PREPARE name definition`, unless `connection` has already prepared `name`. */
[[nodiscard]] bool connection_prepare_statement(Connection *connection, const char *name,
                                                const char *definition, GError **error);
/* Repeats the query `sql` until its result is true. `description` names the condition in the
 * timeout error. */
[[nodiscard]] bool connection_wait_until(Connection *connection, const char *sql,
                                         const char *description, GError **error);

/* Waits until the backend with process id `pid` has exited and released its locks. */
[[nodiscard]] bool connection_wait_for_backend_exit(Connection *connection, int pid,
                                                    GError **error);

/* Converts a libpq result, and frees `libpq_result`. */
StatementResult *result_new_from_libpq(PGresult *libpq_result);

/* Returns the field of the error or notice `message` that has the PG_DIAG `code`, or nullptr. */
typedef const char *ErrorFieldGetter(const void *message, int code);
/* Returns the failed result that `message` describes. `fallback` replaces a missing primary
 * message. */
StatementResult *result_new_from_error_fields(ErrorFieldGetter *get_field, const void *message,
                                              const char *fallback);
/* Queues `notice` and returns true if that notice is a pause report. */
bool connection_enqueue_report(Connection *connection, ErrorFieldGetter *get_field,
                               const void *notice);
