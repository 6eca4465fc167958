/* Performs buffered, non-blocking I/O with the server, on a connection that libpq has authenticated
 * and no longer reads. An I/O error sets `is_lost`. */
#pragma once

#include "pg/connection.h"

typedef struct {
    Connection *connection;
    void *tls; /* OpenSSL's SSL object, or nullptr without TLS */
    GString *input, *output;
    GHashTable *parameters;   /* the latest ParameterStatus values, keyed by name */
    uint64_t settings_digest; /* a digest of the connection's startup settings */
    bool is_lost;
} UpstreamConnection;

/* Takes ownership of `connection`, even on failure. Fails if `connection` uses GSSAPI encryption.
 */
[[nodiscard]] UpstreamConnection *upstream_new(Connection *connection, uint64_t settings_digest,
                                               GError **error);
void upstream_free(UpstreamConnection *upstream);

/* These functions read into `upstream->input` and write from `upstream->output` without blocking.
 */
void upstream_read_input(UpstreamConnection *upstream);
void upstream_write_output(UpstreamConnection *upstream);

/* These functions perform non-blocking I/O on a plain `socket`, and return false once it is
 * closed. */
[[nodiscard]] bool socket_read_input(int socket, GString *input);
bool socket_write_output(int socket, GString *output);
