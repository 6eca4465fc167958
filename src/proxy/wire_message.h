/* Parses and serializes messages of PostgreSQL's wire protocol in byte buffers. The input is
 * untrusted, so every read is bounds-checked. The module performs no I/O. */
#pragma once

#include "base/base.h"

constexpr int MESSAGE_HEADER_SIZE = 5; /* the type byte and the length field */

/* A parsed message, whose `body` points into the input buffer. */
typedef struct {
    char type;
    const char *body;
    size_t body_length;
} WireMessage;

typedef enum : uint8_t { FRAME_COMPLETE, FRAME_PARTIAL, FRAME_INVALID } FrameStatus;

/* Parses the message at `offset` in `bytes`. `message` is valid only after FRAME_COMPLETE. */
[[nodiscard]] FrameStatus wire_message_parse_frame(const GString *bytes, size_t offset,
                                                   WireMessage *message);

static inline size_t wire_message_get_size(const WireMessage *message) {
    return MESSAGE_HEADER_SIZE + message->body_length;
}

/* A cursor over a message body. A read past `end` sets `has_error` and returns 0, "" or nullptr. */
typedef struct {
    const char *cursor, *end;
    bool has_error;
} WireReader;

WireReader wire_message_create_reader(const WireMessage *message);
uint32_t wire_reader_read_integer(WireReader *reader, size_t byte_count);
const char *wire_reader_read_string(WireReader *reader);
/* Reads a length-prefixed value and sets `*length`. Returns nullptr for SQL NULL or on an error. */
const char *wire_reader_read_value(WireReader *reader, size_t *length);

/* Returns field `code` of `message`, a WireMessage with an error or a notice, or nullptr.
 * Implements ErrorFieldGetter. */
const char *wire_message_get_error_field(const void *message, int code);

/* Appends a message of `type` to `out`. Each character of `layout` consumes one argument: 's' a
 * string, and '1', '2' or '4' an int that is encoded in that many bytes. */
void wire_message_append(GString *out, char type, const char *layout, ...);
void wire_message_append_copy(GString *out, const WireMessage *message);
/* Appends a Parse message for statement `name`, with `sql` and the parameter `types`. */
void wire_message_append_parse(GString *out, const char *name, const char *sql,
                               const GArray *types);
void wire_message_append_fatal_error(GString *out, const char *sqlstate, const char *text);
