#include "proxy/startup_packet.h"
#include "proxy/value_decoding.h"

#include <stdlib.h>

static void fuzz_startup_packet(const GString *bytes) {
    StartupPacket startup;
    if (startup_packet_parse(bytes, &startup) != FRAME_COMPLETE)
        return;
    if (startup.size > bytes->len || (startup.settings && startup.settings->len % 2))
        abort();
    g_clear_pointer(&startup.settings, g_ptr_array_unref);
}

static void fuzz_backend_messages(const GString *bytes) {
    const WireMessage message = {'T', bytes->str, bytes->len};
    g_autoptr(GArray) types = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    wire_message_get_error_field(&message, 'C');
    /* Skip inputs with 256 or more columns, which only slow the fuzzer. */
    if (*bytes->str)
        return;
    decode_parameter_description(&message, types);
    g_autoptr(Rows) rows = decode_row_description(&message);
    decode_data_row(&message, types, nullptr, rows);
}

static void fuzz_message_batches(GString *bytes) {
    PreparedStatementCache cache;
    statement_cache_init(&cache);
    for (MessageBatch batch; message_batch_parse(bytes, &cache, &batch) == FRAME_COMPLETE;) {
        if (!batch.size || batch.size > bytes->len)
            abort();
        WireMessage message;
        for (size_t offset = 0; offset < batch.size; offset += wire_message_get_size(&message)) {
            if (wire_message_parse_frame(bytes, offset, &message) != FRAME_COMPLETE)
                abort();
            statement_cache_handle_close(&cache, &message);
        }
        statement_cache_handle_ack(&cache, &batch, '1');
        statement_cache_handle_ack(&cache, &batch, '2');
        g_free(batch.portal ? portal_render_sql(batch.portal, nullptr) : nullptr);
        g_string_erase(bytes, 0, (gssize)batch.size);
        message_batch_clear(&batch);
    }
    statement_cache_clear(&cache);
}

/* Converts each line of `bytes` into a message whose type is the line's first byte, because random
 * input rarely has a valid length field. */
static GString *frame_lines(const GString *bytes) {
    GString *framed = g_string_new(nullptr);
    for (const char *cursor = bytes->str, *end = cursor + bytes->len; cursor < end;) {
        const char *line_end = memchr(cursor + 1, '\n', (size_t)(end - cursor - 1));
        const size_t length = (size_t)((line_end ? line_end : end) - cursor - 1);
        const uint32_t declared_length = GUINT32_TO_BE((uint32_t)(length + sizeof declared_length));
        g_string_append_len(g_string_append_c(framed, *cursor), (const char *)&declared_length,
                            sizeof declared_length);
        g_string_append_len(framed, cursor + 1, (gssize)length);
        cursor += length + 1 + (line_end != nullptr);
    }
    return framed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GString) bytes = g_string_new_len((const char *)data, (gssize)size);
    g_autoptr(GString) framed = frame_lines(bytes);
    fuzz_startup_packet(bytes);
    fuzz_backend_messages(bytes);
    fuzz_message_batches(bytes);
    fuzz_message_batches(framed);
    return 0;
}
