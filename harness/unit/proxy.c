#include "suites.h"

#include "proxy/startup_packet.h"
#include "proxy/value_decoding.h"

/* Returns one message for each character of `types`, for the unnamed statement and portal. */
static GString *build_messages(const char *types) {
    GString *bytes = g_string_new(nullptr);
    for (; *types; types++) {
        switch (*types) {
        case 'Q': wire_message_append(bytes, 'Q', "s", "SELECT 1"); break;
        case 'P': wire_message_append(bytes, 'P', "ss2", "", "SELECT 2", 0); break;
        case 'B': wire_message_append(bytes, 'B', "ss222", "", "", 0, 0, 0); break;
        case 'D':
        case 'C': wire_message_append(bytes, *types, "1s", 'P', ""); break;
        case 'E': wire_message_append(bytes, 'E', "s4", "", 0); break;
        default: wire_message_append(bytes, *types, "");
        }
    }
    return bytes;
}

/* Parses `bytes` in chunks of `chunk_size`, and returns the message types with a space between
 * batches. */
static char *format_batches(const GString *bytes, size_t chunk_size) {
    PreparedStatementCache cache;
    statement_cache_init(&cache);
    g_autoptr(GString) received = g_string_new(nullptr);
    GString *batches = g_string_new(nullptr);
    for (size_t received_size = 0; received_size < bytes->len; received_size += chunk_size) {
        g_string_append_len(received, bytes->str + received_size,
                            (gssize)MIN(chunk_size, bytes->len - received_size));
        for (MessageBatch batch; message_batch_parse(received, &cache, &batch) == FRAME_COMPLETE;) {
            WireMessage message;
            for (size_t offset = 0; offset < batch.size;
                 offset += wire_message_get_size(&message)) {
                ck_assert_int_eq(wire_message_parse_frame(received, offset, &message),
                                 FRAME_COMPLETE);
                g_string_append_c(batches, message.type);
            }
            g_string_append_c(batches, ' ');
            g_string_erase(received, 0, (gssize)batch.size);
            message_batch_clear(&batch);
        }
    }
    statement_cache_clear(&cache);
    return g_strchomp(g_string_free(batches, FALSE));
}

static const char *const BATCH_CASES[][2] = {
    {"QQX", "Q Q X"},
    {"PBDES", "PBDES"},
    {"PHBES", "PH BES"},
    {"PSBDES", "PS BDES"},
    {"PBDEPBDES", "PBDE PBDES"},
    {"PBEBEBES", "PBE BE BES"},
    {"PBEQ", "PBE Q"},
    {"CSS", "CS S"},
    {"QPBDE", "Q"},
};

START_TEST(batch_contains_at_most_one_statement) {
    g_autoptr(GString) bytes = build_messages(BATCH_CASES[_i][0]);
    g_autofree char *batches = format_batches(bytes, bytes->len);
    ck_assert_str_eq(batches, BATCH_CASES[_i][1]);
}

START_TEST(batch_boundaries_are_independent_of_chunk_size) {
    g_autoptr(GRand) rng = g_rand_new_with_seed((guint32)_i);
    for (int iteration = 0; iteration < 200; iteration++) {
        char types[16] = "";
        for (size_t i = 0; i + 2 < sizeof types; i++)
            types[i] = "QPBDECSH"[g_rand_int_range(rng, 0, 8)];
        types[sizeof types - 2] = 'S';
        g_autoptr(GString) bytes = build_messages(types);
        g_autofree char *expected = format_batches(bytes, bytes->len);
        g_autofree char *chunked = format_batches(bytes, (size_t)g_rand_int_range(rng, 1, 20));
        ck_assert_str_eq(chunked, expected);
        ck_assert(!g_regex_match_simple("[EQ]\\S*[EQ]", expected, 0, 0));
        g_autoptr(GString) joined = g_string_new(expected);
        g_string_replace(joined, " ", "", 0);
        ck_assert_str_eq(joined->str, types);
    }
}

#define BYTES(literal) {literal, sizeof(literal) - 1}
static const struct {
    const char *bytes;
    gssize length;
} INVALID_MESSAGES[] = {
    BYTES("?"),          BYTES("Q\0\0\0\3"),           BYTES("Q\177\0\0\0"),
    BYTES("Q\0\0\0\5x"), BYTES("P\0\0\0\11\0x\0\0\1"), BYTES("B\0\0\0\16\0\0\0\0\0\1\0\0\0\77"),
};

START_TEST(invalid_messages_are_rejected) {
    g_autoptr(GString) bytes =
        g_string_new_len(INVALID_MESSAGES[_i].bytes, INVALID_MESSAGES[_i].length);
    PreparedStatementCache cache;
    statement_cache_init(&cache);
    MessageBatch batch;
    ck_assert_int_eq(message_batch_parse(bytes, &cache, &batch), FRAME_INVALID);
    statement_cache_clear(&cache);
}

START_TEST(portal_renders_named_statement_with_parameters) {
    g_autoptr(GString) parse = g_string_new(nullptr);
    wire_message_append(parse, 'P', "ss2444", "s1", "SELECT $1, '$1', $2, $3", 3, TYPE_INT4,
                        TYPE_TEXT, 0);
    wire_message_append(parse, 'S', "");
    g_autoptr(GString) bind = g_string_new(nullptr);
    /* The parameters are binary: the integer 7, the text a', and NULL. */
    wire_message_append(bind, 'B', "ss2224441142", "", "s1", 1, 1, 3, 4, 7, 2, 'a', '\'', -1, 0);
    wire_message_append(bind, 'S', "");

    PreparedStatementCache cache;
    statement_cache_init(&cache);
    MessageBatch batch;
    ck_assert_int_eq(message_batch_parse(parse, &cache, &batch), FRAME_COMPLETE);
    statement_cache_handle_ack(&cache, &batch, '1');
    message_batch_clear(&batch);
    ck_assert_int_eq(message_batch_parse(bind, &cache, &batch), FRAME_COMPLETE);
    g_autofree char *sql = portal_render_sql(batch.portal, nullptr);
    ck_assert_str_eq(sql, "SELECT 7, '$1', 'a''', NULL");
    message_batch_clear(&batch);
    statement_cache_clear(&cache);
}

START_TEST(startup_packet_yields_login_settings) {
    g_autoptr(GString) bytes = g_string_new(nullptr);
    wire_message_append(bytes, ' ', "22sssssss", 3, 0, "user", "u", "TimeZone", "UTC", "options",
                        "-c search_path=a,\\ b --lock-timeout=1s", "");
    g_string_erase(bytes, 0, 1);
    StartupPacket startup;
    ck_assert_int_eq(startup_packet_parse(bytes, &startup), FRAME_COMPLETE);
    g_autoptr(GPtrArray) settings = startup.settings;
    g_ptr_array_add(settings, nullptr);
    g_autofree char *joined = g_strjoinv("|", (char **)settings->pdata);
    ck_assert_str_eq(joined, "TimeZone|UTC|search_path|a, b|lock_timeout|1s");
    ck_assert_int_eq(startup_packet_parse(g_string_truncate(bytes, bytes->len - 1), &startup),
                     FRAME_PARTIAL);
    ck_assert_int_eq(startup_packet_parse(g_string_assign(bytes, "GET / HTTP/1.1"), &startup),
                     FRAME_INVALID);
}

void add_proxy_tests(TCase *tests) {
    tcase_add_loop_test(tests, batch_contains_at_most_one_statement, 0, G_N_ELEMENTS(BATCH_CASES));
    tcase_add_loop_test(tests, batch_boundaries_are_independent_of_chunk_size, 0, 5);
    tcase_add_loop_test(tests, invalid_messages_are_rejected, 0, G_N_ELEMENTS(INVALID_MESSAGES));
    tcase_add_test(tests, portal_renders_named_statement_with_parameters);
    tcase_add_test(tests, startup_packet_yields_login_settings);
}
