/* Splits a client's messages into batches that execute at most one statement each, and tracks the
 * client's prepared statements and portals. Batch boundaries depend only on the bytes, not on their
 * arrival times. The module performs no I/O. */
#pragma once

#include "base/reply.h"
#include "proxy/wire_message.h"

/* A statement that the client has parsed. PreparedStatement and Portal are reference-counted. */
typedef struct {
    char *name;
    char *sql;
    GArray *parameter_types; /* type OIDs as uint32_t; 0 for an unknown type */
    Rows *columns;           /* nullptr until the server has described the result */
} PreparedStatement;

typedef struct {
    char *name;
    PreparedStatement *statement;
    GPtrArray *parameter_values;                /* elements are GBytes, or nullptr for SQL NULL */
    GArray *parameter_formats, *result_formats; /* format codes as uint32_t */
} Portal;

/* Returns true if value `index` is binary. A single code in `formats` applies to all values. */
bool is_binary_format(const GArray *formats, guint index);

typedef struct {
    GHashTable *statements, *portals; /* keyed by name */
} PreparedStatementCache;

void statement_cache_init(PreparedStatementCache *cache);
void statement_cache_clear(PreparedStatementCache *cache);

typedef enum : uint8_t {
    BATCH_QUERY, /* a Query message of the simple protocol */
    BATCH_EXECUTE,
    BATCH_PREPARE, /* Parse, Bind or Describe messages without an Execute */
    BATCH_SYNC,    /* only Close, Flush or Sync messages */
    BATCH_FUNCTION_CALL,
    BATCH_TERMINATE, /* a Terminate message, or the end of the client's input */
} MessageBatchKind;

typedef struct {
    MessageBatchKind kind;
    size_t size; /* the byte count of the messages, at the start of the input buffer */
    bool expects_ready_for_query; /* true if the client expects ReadyForQuery after the batch */
    int expected_ack_count;       /* the number of messages that the server acknowledges */
    PreparedStatement
        *statement; /* the batch's statement, also for a simple query; may be nullptr */
    Portal *portal; /* nullptr unless the batch refers to a portal */
} MessageBatch;

/* Parses the batch at the start of `bytes`. Fills in `batch`, which the caller clears, only when
 * returning FRAME_COMPLETE. */
[[nodiscard]] FrameStatus
message_batch_parse(const GString *bytes, const PreparedStatementCache *cache, MessageBatch *batch);
void message_batch_clear(MessageBatch *batch);

/* Adds the statement or portal of `batch` to `cache` if `type` is ParseComplete or BindComplete.
 * Call for each acknowledgement of `batch`. */
void statement_cache_handle_ack(PreparedStatementCache *cache, const MessageBatch *batch,
                                char type);
/* Removes a statement or portal from `cache` if `message` is a Close. Call for each forwarded
 * client message. */
void statement_cache_handle_close(PreparedStatementCache *cache, const WireMessage *message);
