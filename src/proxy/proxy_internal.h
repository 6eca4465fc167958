/* Defines the state of a proxy and its connections. Only files in src/proxy include this header. */
#pragma once

#include "proxy/proxy.h"
#include "proxy/upstream.h"

struct Proxy {
    ProxyHooks hooks;
    const ConnectionTransport *transport;
    int listen_socket, port;
    char *password;
    GPtrArray *connections;
    GPtrArray *idle_backends; /* pooled UpstreamConnection objects */
    bool can_reuse_backends;
    unsigned accepted_count;
    ProxyStats stats;
    GError *deferred_error; /* the first error raised in a function that cannot return one */
};

typedef enum : uint8_t {
    PROXY_CONNECTION_STARTUP,
    PROXY_CONNECTION_PASSWORD,
    PROXY_CONNECTION_READY
} ProxyConnectionPhase;

/* The state of the messages that were sent to the server and await its reply. */
typedef struct {
    bool is_for_client;
    bool is_protocol_converted; /* true if a simple query was sent in the extended protocol */
    bool has_injected_begin;
    bool expects_ready_for_query;
    /* Acknowledgements that end the exchange, unless `expects_ready_for_query`. */
    int pending_ack_count;
    bool is_copy_in;
    Rows *rows;
    size_t row_byte_count;
} ProtocolExchange;

/* A committed statement that changed the session's state. */
typedef struct {
    uint64_t key; /* equal for a later statement that supersedes this one */
    char *sql;
} SessionSetting;

struct ProxyConnection {
    Proxy *proxy;
    unsigned id;
    uint32_t cancel_key;
    ProxyConnectionPhase phase;
    int client_socket; /* -1 after the socket is closed */
    GString *input, *output;
    GPtrArray *startup_settings; /* alternating names and values from the startup packet */
    GArray *settings;
    GString *settings_sql;
    GString *uncommitted_settings;
    PreparedStatementCache statement_cache;

    bool has_pending_batch;
    MessageBatch batch;
    PendingBatch pending_batch;
    bool is_executing; /* true once the pending batch has been forwarded */
    /* True while the client's messages are discarded after an error. */
    bool is_discarding_until_sync;
    bool is_cancelled; /* true if the client has cancelled the executing batch */
    bool has_failed;   /* true if the executing batch has failed */

    UpstreamConnection *upstream; /* nullptr while no backend is attached */
    ProtocolExchange exchange;
    TransactionStatus transaction_block_state; /* the status of the explicit transaction block */
    /* True if statements have run outside a transaction block since the last Sync. */
    bool is_in_implicit_transaction;
    bool needs_sync;
    unsigned notification_count;
};

static inline Connection *proxy_get_control_connection(const Proxy *proxy) {
    return proxy->hooks.get_control_connection(proxy->hooks.context);
}

/* Takes ownership of `error`, and stores it unless `proxy` already has a deferred error. */
static inline void proxy_defer_error(Proxy *proxy, GError *error) {
    g_propagate_error(proxy->deferred_error ? nullptr : &proxy->deferred_error, error);
}
