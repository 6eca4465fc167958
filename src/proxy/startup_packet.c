#include "proxy/startup_packet.h"

constexpr int MAX_STARTUP_PACKET_LENGTH = 10000;
constexpr int PROTOCOL_MAJOR_VERSION = 3;
constexpr int CANCEL_REQUEST_CODE = 80877102;
constexpr int TLS_REQUEST_CODE = 80877103;
constexpr int GSS_REQUEST_CODE = 80877104;

static void add_setting(GPtrArray *settings, const char *name, size_t length, const char *value) {
    g_ptr_array_add(settings, g_strdelimit(g_strndup(name, length), "-", '_'));
    g_ptr_array_add(settings, g_strdup(value));
}

/* Appends the settings in `options`, which the server accepts as `-c name=value`, `-cname=value` or
 * `--name=value`, with backslashes escaping spaces. */
static void parse_options(GPtrArray *settings, const char *options) {
    g_autoptr(GString) word = g_string_new(nullptr);
    while (*options) {
        for (g_string_truncate(word, 0); *options && !g_ascii_isspace(*options); options++)
            g_string_append_c(word, *(options += *options == '\\' && options[1]));
        options += *options != '\0';
        const char *name =
            word->str +
            (g_str_has_prefix(word->str, "-c") || g_str_has_prefix(word->str, "--") ? 2 : 0);
        const char *equals = strchr(name, '=');
        if (equals)
            add_setting(settings, name, (size_t)(equals - name), equals + 1);
    }
}

static void read_settings(WireReader *reader, StartupPacket *startup) {
    startup->settings = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; *(name = wire_reader_read_string(reader));) {
        const char *value = wire_reader_read_string(reader);
        if (g_str_equal(name, "options"))
            parse_options(startup->settings, value);
        else if (!word_list_contains(name, "user database replication") &&
                 !g_str_has_prefix(name, "_pq_."))
            add_setting(startup->settings, name, strlen(name), value);
    }
}

FrameStatus startup_packet_parse(const GString *bytes, StartupPacket *startup) {
    WireReader reader = {bytes->str, bytes->str + bytes->len, false};
    *startup = (StartupPacket){.size = wire_reader_read_integer(&reader, 4)};
    if (!reader.has_error && (startup->size < 8 || startup->size > MAX_STARTUP_PACKET_LENGTH))
        return FRAME_INVALID;
    if (reader.has_error || bytes->len < startup->size)
        return FRAME_PARTIAL;

    reader.end = bytes->str + startup->size;
    const uint32_t code = wire_reader_read_integer(&reader, 4);
    if (code == TLS_REQUEST_CODE || code == GSS_REQUEST_CODE) {
        startup->kind = STARTUP_PACKET_ENCRYPTION;
    } else if (code == CANCEL_REQUEST_CODE) {
        startup->kind = STARTUP_PACKET_CANCEL;
        startup->pid = wire_reader_read_integer(&reader, 4);
        startup->cancel_key = wire_reader_read_integer(&reader, 4);
    } else if (code >> 16 == PROTOCOL_MAJOR_VERSION) {
        startup->requests_newer_protocol = code & UINT16_MAX;
        read_settings(&reader, startup);
    } else {
        reader.has_error = true;
    }
    if (reader.has_error)
        g_clear_pointer(&startup->settings, g_ptr_array_unref);
    return reader.has_error ? FRAME_INVALID : FRAME_COMPLETE;
}
