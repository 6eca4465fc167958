#include "proxy/wire_message.h"

constexpr int LENGTH_FIELD_SIZE = 4;
constexpr int MAX_MESSAGE_LENGTH = 0x3FFFFFFF; /* the server's own limit */

FrameStatus wire_message_parse_frame(const GString *bytes, size_t offset, WireMessage *message) {
    if (bytes->len - offset < MESSAGE_HEADER_SIZE)
        return FRAME_PARTIAL;
    const char *start = bytes->str + offset;
    const uint32_t length = wire_reader_read_integer(
        &(WireReader){start + 1, start + MESSAGE_HEADER_SIZE, false}, LENGTH_FIELD_SIZE);
    if (length < LENGTH_FIELD_SIZE || length > MAX_MESSAGE_LENGTH)
        return FRAME_INVALID;
    *message = (WireMessage){*start, start + MESSAGE_HEADER_SIZE, length - LENGTH_FIELD_SIZE};
    return bytes->len - offset < wire_message_get_size(message) ? FRAME_PARTIAL : FRAME_COMPLETE;
}

WireReader wire_message_create_reader(const WireMessage *message) {
    return (WireReader){message->body, message->body + message->body_length, false};
}

static const char *consume_bytes(WireReader *reader, size_t byte_count) {
    reader->has_error |= byte_count > (size_t)(reader->end - reader->cursor);
    if (reader->has_error)
        return nullptr;
    reader->cursor += byte_count;
    return reader->cursor - byte_count;
}

uint32_t wire_reader_read_integer(WireReader *reader, size_t byte_count) {
    const char *bytes = consume_bytes(reader, byte_count);
    uint32_t number = 0;
    for (size_t i = 0; bytes && i < byte_count; i++)
        number = number << 8 | (unsigned char)bytes[i];
    return number;
}

const char *wire_reader_read_string(WireReader *reader) {
    const char *string =
        consume_bytes(reader, strnlen(reader->cursor, (size_t)(reader->end - reader->cursor)) + 1);
    return string ? string : "";
}

const char *wire_reader_read_value(WireReader *reader, size_t *length) {
    const uint32_t declared_length = wire_reader_read_integer(reader, LENGTH_FIELD_SIZE);
    const char *value =
        declared_length == UINT32_MAX ? nullptr : consume_bytes(reader, declared_length);
    *length = value ? declared_length : 0;
    return value;
}

const char *wire_message_get_error_field(const void *message, int code) {
    WireReader reader = wire_message_create_reader(message);
    for (uint32_t field_code; (field_code = wire_reader_read_integer(&reader, 1));) {
        const char *text = wire_reader_read_string(&reader);
        if (field_code == (uint32_t)code)
            return text;
    }
    return nullptr;
}

static void write_integer(char *destination, uint32_t number, size_t byte_count) {
    for (size_t i = 0; i < byte_count; i++)
        destination[i] = (char)(number >> 8 * (byte_count - 1 - i));
}

static void append_integer(GString *out, uint32_t number, size_t byte_count) {
    g_string_set_size(out, out->len + byte_count);
    write_integer(out->str + out->len - byte_count, number, byte_count);
}

/* Sets the length field of the message at offset `start`, so that the message extends to the end of
 * `out`. */
static void set_message_length(GString *out, size_t start) {
    write_integer(out->str + start + 1, (uint32_t)(out->len - start - 1), LENGTH_FIELD_SIZE);
}

void wire_message_append(GString *out, char type, const char *layout, ...) {
    const size_t start = out->len;
    append_integer(g_string_append_c(out, type), 0, LENGTH_FIELD_SIZE);
    va_list arguments;
    va_start(arguments, layout);
    for (; *layout; layout++) {
        if (*layout == 's')
            g_string_append_c(g_string_append(out, va_arg(arguments, const char *)), '\0');
        else
            append_integer(out, (uint32_t)va_arg(arguments, int), (size_t)(*layout - '0'));
    }
    va_end(arguments);
    set_message_length(out, start);
}

void wire_message_append_copy(GString *out, const WireMessage *message) {
    g_string_append_len(out, message->body - MESSAGE_HEADER_SIZE,
                        (gssize)wire_message_get_size(message));
}

void wire_message_append_parse(GString *out, const char *name, const char *sql,
                               const GArray *types) {
    const size_t start = out->len;
    wire_message_append(out, 'P', "ss2", name, sql, (int)types->len);
    EACH_ITEM (const uint32_t, type, types)
        append_integer(out, *type, sizeof *type);
    set_message_length(out, start);
}

void wire_message_append_fatal_error(GString *out, const char *sqlstate, const char *text) {
    g_autofree char *prefixed_text = g_strconcat("pgweave: ", text, nullptr);
    wire_message_append(out, 'E', "1s1s1s1s1", 'S', "FATAL", 'V', "FATAL", 'C', sqlstate, 'M',
                        prefixed_text, 0);
}
