#include "proxy/message_batch.h"

#include "sql/sql_text.h"
#include "sql/statement.h"

static GArray *uint32_array_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

static void read_integer_array(WireReader *reader, size_t element_size, GArray *numbers) {
    for (uint32_t count = wire_reader_read_integer(reader, 2); count > 0 && !reader->has_error;
         count--) {
        const uint32_t number = wire_reader_read_integer(reader, element_size);
        g_array_append_val(numbers, number);
    }
}

static PreparedStatement *prepared_statement_new(const char *name, const char *sql) {
    PreparedStatement *prepared = g_rc_box_new(PreparedStatement);
    *prepared = (PreparedStatement){g_strdup(name), g_strdup(sql), uint32_array_new(), nullptr};
    return prepared;
}

static void prepared_statement_clear(void *data) {
    PreparedStatement *prepared = data;
    g_free(prepared->name);
    g_free(prepared->sql);
    g_array_unref(prepared->parameter_types);
    rows_unref(prepared->columns);
}

static void prepared_statement_unref(void *prepared) {
    g_rc_box_release_full(prepared, prepared_statement_clear);
}

/* Takes ownership of the caller's reference to `prepared`. */
static Portal *portal_new(const char *name, PreparedStatement *prepared) {
    Portal *portal = g_rc_box_new(Portal);
    *portal = (Portal){g_strdup(name), prepared,
                       g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
                       uint32_array_new(), uint32_array_new()};
    return portal;
}

static void portal_clear(void *data) {
    Portal *portal = data;
    g_free(portal->name);
    prepared_statement_unref(portal->statement);
    g_ptr_array_unref(portal->parameter_values);
    g_array_unref(portal->parameter_formats);
    g_array_unref(portal->result_formats);
}

static void portal_unref(void *portal) {
    g_rc_box_release_full(portal, portal_clear);
}

bool is_binary_format(const GArray *formats, guint index) {
    index = formats->len == 1 ? 0 : index;
    return index < formats->len && g_array_index(formats, uint32_t, index);
}

void statement_cache_init(PreparedStatementCache *cache) {
    *cache = (PreparedStatementCache){
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, prepared_statement_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, portal_unref)};
}

void statement_cache_clear(PreparedStatementCache *cache) {
    g_hash_table_unref(cache->statements);
    g_hash_table_unref(cache->portals);
}

void statement_cache_handle_ack(PreparedStatementCache *cache, const MessageBatch *batch,
                                char type) {
    if (type == '1' && batch->statement)
        g_hash_table_replace(cache->statements, batch->statement->name,
                             g_rc_box_acquire(batch->statement));
    if (type == '2' && batch->portal)
        g_hash_table_replace(cache->portals, batch->portal->name, g_rc_box_acquire(batch->portal));
}

void statement_cache_handle_close(PreparedStatementCache *cache, const WireMessage *message) {
    WireReader reader = wire_message_create_reader(message);
    const bool is_statement = wire_reader_read_integer(&reader, 1) == 'S';
    if (message->type == 'C')
        g_hash_table_remove(is_statement ? cache->statements : cache->portals,
                            wire_reader_read_string(&reader));
}

void message_batch_clear(MessageBatch *batch) {
    g_clear_pointer(&batch->statement, prepared_statement_unref);
    g_clear_pointer(&batch->portal, portal_unref);
}

/* Returns a statement with the SQL `command` followed by `name`. A name that the client has not
 * parsed or bound may have been created by PREPARE or DECLARE. */
static PreparedStatement *create_placeholder_statement(const char *command, const char *name) {
    g_autoptr(GString) sql = g_string_new(command);
    sql_append_identifier(sql, name);
    return prepared_statement_new(name, sql->str);
}

/* Sets the statement of `batch` by `name`. Returns false if `batch` already has a portal or another
 * statement. */
static bool resolve_statement(MessageBatch *batch, const PreparedStatementCache *cache,
                              const char *name) {
    if (batch->statement)
        return !batch->portal && g_str_equal(batch->statement->name, name);
    PreparedStatement *cached = g_hash_table_lookup(cache->statements, name);
    batch->statement =
        cached ? g_rc_box_acquire(cached) : create_placeholder_statement("EXECUTE ", name);
    return true;
}

/* Sets the portal of `batch` by `name`. Returns false if `batch` already has a statement without
 * that portal. */
static bool resolve_portal(MessageBatch *batch, const PreparedStatementCache *cache,
                           const char *name) {
    if (batch->statement)
        return batch->portal && g_str_equal(batch->portal->name, name);
    Portal *cached = g_hash_table_lookup(cache->portals, name);
    batch->portal = cached
                        ? g_rc_box_acquire(cached)
                        : portal_new(name, create_placeholder_statement("FETCH ALL FROM ", name));
    batch->statement = g_rc_box_acquire(batch->portal->statement);
    return true;
}

static bool add_parse_message(MessageBatch *batch, WireReader *reader) {
    if (batch->statement)
        return false;
    const char *name = wire_reader_read_string(reader);
    batch->statement = prepared_statement_new(name, wire_reader_read_string(reader));
    read_integer_array(reader, 4, batch->statement->parameter_types);
    return true;
}

static bool add_bind_message(MessageBatch *batch, const PreparedStatementCache *cache,
                             WireReader *reader) {
    const char *name = wire_reader_read_string(reader);
    if (!resolve_statement(batch, cache, wire_reader_read_string(reader)))
        return false;
    Portal *portal = batch->portal = portal_new(name, g_rc_box_acquire(batch->statement));
    read_integer_array(reader, 2, portal->parameter_formats);
    for (uint32_t count = wire_reader_read_integer(reader, 2); count > 0 && !reader->has_error;
         count--) {
        size_t length;
        const char *value = wire_reader_read_value(reader, &length);
        g_ptr_array_add(portal->parameter_values, value ? g_bytes_new(value, length) : nullptr);
    }
    read_integer_array(reader, 2, portal->result_formats);
    return true;
}

static bool add_describe_message(MessageBatch *batch, const PreparedStatementCache *cache,
                                 WireReader *reader) {
    const bool is_statement = wire_reader_read_integer(reader, 1) == 'S';
    const char *name = wire_reader_read_string(reader);
    if (is_statement && batch->statement)
        return g_str_equal(batch->statement->name, name);
    return (is_statement ? resolve_statement : resolve_portal)(batch, cache, name);
}

/* The position of the batch boundary relative to the current message. */
typedef enum : uint8_t {
    BATCH_BOUNDARY_NONE,
    BATCH_BOUNDARY_AFTER,
    BATCH_BOUNDARY_BEFORE
} BatchBoundary;

static BatchBoundary add_standalone_message(MessageBatch *batch, MessageBatchKind kind,
                                            const char *sql) {
    if (batch->expected_ack_count)
        return BATCH_BOUNDARY_BEFORE;
    batch->kind = kind;
    batch->expects_ready_for_query = sql != nullptr;
    batch->statement = sql ? prepared_statement_new("", sql) : nullptr;
    return BATCH_BOUNDARY_AFTER;
}

static BatchBoundary add_extended_query_message(MessageBatch *batch,
                                                const PreparedStatementCache *cache, char type,
                                                WireReader *reader) {
    const bool is_in_batch =
        batch->kind != BATCH_EXECUTE &&
        (type == 'P'   ? add_parse_message(batch, reader)
         : type == 'B' ? add_bind_message(batch, cache, reader)
         : type == 'D' ? add_describe_message(batch, cache, reader)
                       : resolve_portal(batch, cache, wire_reader_read_string(reader)));
    if (!is_in_batch)
        return BATCH_BOUNDARY_BEFORE;
    batch->kind = type == 'E' ? BATCH_EXECUTE : BATCH_PREPARE;
    batch->expected_ack_count++;
    /* End the batch at COPY FROM STDIN, because the server ignores a Sync that arrives during the
     * COPY. */
    Statement statement;
    return type == 'E' && statement_read_next(batch->statement->sql, &statement) &&
                   statement_is_copy_from_stdin(&statement)
               ? BATCH_BOUNDARY_AFTER
               : BATCH_BOUNDARY_NONE;
}

static BatchBoundary add_message(MessageBatch *batch, const PreparedStatementCache *cache,
                                 char type, WireReader *reader) {
    switch (type) {
    case 'Q': return add_standalone_message(batch, BATCH_QUERY, wire_reader_read_string(reader));
    case 'F':
        /* Drivers send FunctionCall messages only for large objects. */
        return add_standalone_message(batch, BATCH_FUNCTION_CALL,
                                      "SELECT lo_open(/* a call of a function by its number */)");
    case 'X': return add_standalone_message(batch, BATCH_TERMINATE, nullptr);
    case 'P':
    case 'B':
    case 'D':
    case 'E': return add_extended_query_message(batch, cache, type, reader);
    case 'C': batch->expected_ack_count++; return BATCH_BOUNDARY_NONE;
    case 'S':
    case 'H': batch->expects_ready_for_query = type == 'S'; return BATCH_BOUNDARY_AFTER;
    default:
        /* These are the remaining data messages of a failed COPY. */
        return batch->expected_ack_count ? BATCH_BOUNDARY_BEFORE : BATCH_BOUNDARY_AFTER;
    }
}

FrameStatus message_batch_parse(const GString *bytes, const PreparedStatementCache *cache,
                                MessageBatch *batch) {
    MessageBatch parsed = {.kind = BATCH_SYNC};
    FrameStatus frame_status = FRAME_COMPLETE;
    for (BatchBoundary boundary = BATCH_BOUNDARY_NONE;
         boundary == BATCH_BOUNDARY_NONE && frame_status == FRAME_COMPLETE;) {
        WireMessage message;
        const char type = bytes->str[parsed.size];
        const bool is_unknown =
            parsed.size < bytes->len && (!type || !strchr("QFXPBDECSHdcf", type));
        if ((frame_status = is_unknown ? FRAME_INVALID
                                       : wire_message_parse_frame(bytes, parsed.size, &message)) !=
            FRAME_COMPLETE)
            break;
        WireReader reader = wire_message_create_reader(&message);
        boundary = add_message(&parsed, cache, type, &reader);
        parsed.size += boundary == BATCH_BOUNDARY_BEFORE ? 0 : wire_message_get_size(&message);
        frame_status = reader.has_error ? FRAME_INVALID : FRAME_COMPLETE;
    }
    if (frame_status == FRAME_COMPLETE)
        *batch = parsed;
    else
        message_batch_clear(&parsed);
    return frame_status;
}
