#include "proxy/upstream.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

constexpr int IO_CHUNK_SIZE = 65536;

#define REPORTED_PARAMETERS                                                                        \
    "server_version server_encoding client_encoding application_name DateStyle IntervalStyle "     \
    "TimeZone integer_datetimes standard_conforming_strings is_superuser session_authorization "   \
    "default_transaction_read_only in_hot_standby search_path scram_iterations"

UpstreamConnection *upstream_new(Connection *connection, uint64_t settings_digest, GError **error) {
    void *tls = PQsslInUse(connection->libpq) ? PQsslStruct(connection->libpq, "OpenSSL") : nullptr;
    if (PQgssEncInUse(connection->libpq)) {
        connection_free(connection);
        error_set(error, ERROR_SERVER,
                  "an application cannot be relayed under GSSAPI encryption; add "
                  "gssencmode=disable to --dsn");
        return nullptr;
    }
    UpstreamConnection *upstream = g_new(UpstreamConnection, 1);
    *upstream = (UpstreamConnection){connection,
                                     tls,
                                     g_string_new(nullptr),
                                     g_string_new(nullptr),
                                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                                     settings_digest,
                                     false};
    g_auto(GStrv) names = g_strsplit(REPORTED_PARAMETERS, " ", -1);
    for (char **name = names; *name; name++)
        if (PQparameterStatus(connection->libpq, *name))
            g_hash_table_insert(upstream->parameters, g_strdup(*name),
                                g_strdup(PQparameterStatus(connection->libpq, *name)));
    return upstream;
}

void upstream_free(UpstreamConnection *upstream) {
    connection_free(upstream->connection);
    g_string_free(upstream->input, TRUE);
    g_string_free(upstream->output, TRUE);
    g_hash_table_unref(upstream->parameters);
    g_free(upstream);
}

static bool is_retryable_socket_error(ssize_t result) {
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

bool socket_read_input(int socket, GString *input) {
    char chunk[IO_CHUNK_SIZE];
    const ssize_t read_count = recv(socket, chunk, sizeof chunk, MSG_DONTWAIT);
    g_string_append_len(input, chunk, MAX(read_count, 0));
    return read_count > 0 || is_retryable_socket_error(read_count);
}

bool socket_write_output(int socket, GString *output) {
    const ssize_t sent_count =
        output->len ? send(socket, output->str, output->len, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    g_string_erase(output, 0, MAX(sent_count, 0));
    return sent_count >= 0 || is_retryable_socket_error(sent_count);
}

static bool is_retryable_tls_error(const SSL *tls, int result) {
    const int error_code = SSL_get_error(tls, result);
    return error_code == SSL_ERROR_WANT_READ || error_code == SSL_ERROR_WANT_WRITE;
}

void upstream_read_input(UpstreamConnection *upstream) {
    if (!upstream->tls) {
        upstream->is_lost |=
            !socket_read_input(connection_get_socket(upstream->connection), upstream->input);
        return;
    }
    /* `chunk` holds a complete TLS record, so OpenSSL buffers no data that poll() would miss. */
    char chunk[IO_CHUNK_SIZE];
    ERR_clear_error();
    const int read_count = SSL_read(upstream->tls, chunk, sizeof chunk);
    g_string_append_len(upstream->input, chunk, MAX(read_count, 0));
    upstream->is_lost |= read_count <= 0 && !is_retryable_tls_error(upstream->tls, read_count);
}

void upstream_write_output(UpstreamConnection *upstream) {
    if (!upstream->tls) {
        upstream->is_lost |=
            !socket_write_output(connection_get_socket(upstream->connection), upstream->output);
    } else if (upstream->output->len) {
        ERR_clear_error();
        const int sent_count = SSL_write(upstream->tls, upstream->output->str,
                                         (int)MIN(upstream->output->len, IO_CHUNK_SIZE));
        g_string_erase(upstream->output, 0, MAX(sent_count, 0));
        upstream->is_lost |= sent_count <= 0 && !is_retryable_tls_error(upstream->tls, sent_count);
    }
}
