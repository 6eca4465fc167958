#include "proxy/handshake.h"

#include "proxy/backend_pool.h"
#include "proxy/frontend.h"
#include "proxy/startup_packet.h"

constexpr int AUTHENTICATION_OK = 0;
constexpr int AUTHENTICATION_PASSWORD = 3;
constexpr int PROTOCOL_3_0 = 3 << 16;
constexpr int MAX_PASSWORD_LENGTH = 1000;

static void handle_cancel_request(const Proxy *proxy, const StartupPacket *startup) {
    EACH (ProxyConnection, proxy_connection, proxy->connections)
        if (proxy_connection->cancel_key == startup->cancel_key && proxy_connection->is_executing &&
            proxy_connection->upstream && proxy_connection->upstream->connection->is_busy) {
            proxy_connection->is_cancelled = true;
            connection_cancel_query(proxy_connection->upstream->connection);
        }
}

static FrameStatus handle_startup_packet(ProxyConnection *proxy_connection) {
    StartupPacket startup;
    const FrameStatus frame_status = startup_packet_parse(proxy_connection->input, &startup);
    if (frame_status != FRAME_COMPLETE)
        return frame_status;
    g_string_erase(proxy_connection->input, 0, (gssize)startup.size);
    if (startup.kind == STARTUP_PACKET_ENCRYPTION) {
        g_string_append_c(proxy_connection->output, 'N');
    } else if (startup.kind == STARTUP_PACKET_CANCEL) {
        handle_cancel_request(proxy_connection->proxy, &startup);
        frontend_close_socket(proxy_connection);
    } else {
        if (startup.requests_newer_protocol)
            wire_message_append(proxy_connection->output, 'v', "44", PROTOCOL_3_0, 0);
        wire_message_append(proxy_connection->output, 'R', "4", AUTHENTICATION_PASSWORD);
        proxy_connection->startup_settings = startup.settings;
        proxy_connection->phase = PROXY_CONNECTION_PASSWORD;
    }
    return frame_status;
}

static void append_parameter_status(void *name, void *value, void *output) {
    wire_message_append(output, 'S', "ss", name, value);
}

static void complete_login(ProxyConnection *proxy_connection) {
    GError *error = nullptr;
    if (!backend_pool_acquire(proxy_connection, &error)) {
        proxy_defer_error(proxy_connection->proxy, error);
        frontend_reject_connection(proxy_connection, "08006", "the server gave no connection");
        return;
    }
    wire_message_append(proxy_connection->output, 'R', "4", AUTHENTICATION_OK);
    g_hash_table_foreach(proxy_connection->upstream->parameters, append_parameter_status,
                         proxy_connection->output);
    wire_message_append(proxy_connection->output, 'K', "44",
                        proxy_connection->upstream->connection->pid,
                        (int)proxy_connection->cancel_key);
    wire_message_append(proxy_connection->output, 'Z', "1", 'I');
    proxy_connection->phase = PROXY_CONNECTION_READY;
    proxy_connection->proxy->stats.login_count++;
}

static FrameStatus handle_password_message(ProxyConnection *proxy_connection) {
    WireMessage message;
    const FrameStatus frame_status = wire_message_parse_frame(proxy_connection->input, 0, &message);
    if (frame_status != FRAME_COMPLETE)
        return proxy_connection->input->len > MAX_PASSWORD_LENGTH ? FRAME_INVALID : frame_status;
    WireReader reader = wire_message_create_reader(&message);
    const bool is_authenticated =
        message.type == 'p' &&
        g_str_equal(wire_reader_read_string(&reader), proxy_connection->proxy->password);
    g_string_erase(proxy_connection->input, 0, (gssize)wire_message_get_size(&message));
    if (is_authenticated)
        complete_login(proxy_connection);
    else
        frontend_reject_connection(proxy_connection, "28P01",
                                   "it did not give the password of DATABASE_URL and PGPASSWORD");
    return frame_status;
}

void handshake_process_input(ProxyConnection *proxy_connection) {
    FrameStatus frame_status = FRAME_COMPLETE;
    while (proxy_connection->client_socket >= 0 &&
           proxy_connection->phase != PROXY_CONNECTION_READY && frame_status == FRAME_COMPLETE)
        frame_status = (proxy_connection->phase == PROXY_CONNECTION_STARTUP
                            ? handle_startup_packet
                            : handle_password_message)(proxy_connection);
    if (frame_status == FRAME_INVALID)
        frontend_reject_connection(proxy_connection, "08P01", PROTOCOL_VIOLATION_MESSAGE);
}
