/* Sends the SQL of one execution and assembles its reply. Private to src/scheduler.
 *
 * An instrumented execution is sent in parts, so that it can pause between its statements and
 * before its commit. Each backend owns one StatementSender. */
#pragma once

#include "scheduler/run.h"
#include "trace/access_log.h"

typedef struct StatementSender StatementSender;

typedef enum : uint8_t {
    NEXT_PART_NONE,
    NEXT_PART_STATEMENT,
    NEXT_PART_HELD_COMMIT, /* the implicit commit of a single statement */
    NEXT_PART_COMMIT,      /* the commit of a transaction that the sender began */
} NextPartKind;

/* The sender borrows these pointers until the execution ends. */
typedef struct {
    const StepExecution *execution;
    Connection *connection;
    AccessLog *access_log;
    bool is_proxied;      /* `connection` belongs to an application. */
    bool is_instrumented; /* The execution runs with pause points. */
} SendRequest;

/* Borrows `run`. */
StatementSender *sender_new(const Run *run);
void sender_free(StatementSender *sender);

[[nodiscard]] bool sender_send_first_part(StatementSender *sender, SendRequest request);

/* Reads the server's complete reply to the latest part, and determines the next part. */
[[nodiscard]] bool sender_read_reply(StatementSender *sender);
[[nodiscard]] bool sender_send_next_part(StatementSender *sender);

NextPartKind sender_get_next_part(const StatementSender *sender);
bool sender_is_instrumented(const StatementSender *sender);

/* Returns true if the latest execution was split into its statements. */
bool sender_is_split(const StatementSender *sender);

/* Returns the kind of the first statement in the latest part. */
StatementKind sender_get_statement_kind(const StatementSender *sender);

/* Returns the results received so far. The sender keeps ownership. */
const Reply *sender_get_reply(const StatementSender *sender);

/* Transfers the results to the caller. */
Reply *sender_take_reply(StatementSender *sender);

/* Returns a description of the pause before the next part. The caller frees the string. */
char *sender_describe_next_part(const StatementSender *sender);
