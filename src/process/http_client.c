#include "process/http_client.h"

#include "base/poll_set.h"
#include "process/subprocess.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

struct HttpClient {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    bool is_request_active;
    int socket, poll_events; /* as requested by libcurl; the events are CURL_POLL_* flags */
    HttpResponse response;
};

static size_t append_response_body(const char *bytes, [[maybe_unused]] size_t element_size,
                                   size_t count, void *data) {
    HttpResponse *response = data;
    g_string_append_len(response->body, bytes, (gssize)count);
    response->is_too_large = response->body->len > MAX_OUTPUT_BYTES;
    return response->is_too_large ? 0 : count;
}

static int record_socket_events([[maybe_unused]] CURL *easy, curl_socket_t socket, int events,
                                void *data, [[maybe_unused]] void *unused) {
    HttpClient *client = data;
    client->socket = socket;
    client->poll_events = events == CURL_POLL_REMOVE ? 0 : events;
    return 0;
}

static void init_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient *http_client_new(void) {
    static pthread_once_t init_once = PTHREAD_ONCE_INIT;
    pthread_once(&init_once, init_curl);
    HttpClient *client = g_new(HttpClient, 1);
    *client = (HttpClient){.multi = curl_multi_init(),
                           .easy = curl_easy_init(),
                           .response.body = g_string_new(nullptr)};
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, record_socket_events);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, append_response_body);
    curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, &client->response);
    curl_easy_setopt(client->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(client->easy, CURLOPT_COOKIEFILE, "");
    curl_easy_setopt(client->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(client->easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(client->easy, CURLOPT_USERAGENT, "pgweave/" PGWEAVE_VERSION);
    /* Forbid connection reuse, because libcurl resends a request that gets no response on a reused
     * connection. */
    curl_easy_setopt(client->easy, CURLOPT_FORBID_REUSE, 1L);
    return client;
}

void http_client_cancel_request(HttpClient *client) {
    curl_multi_remove_handle(client->multi, client->easy);
    g_clear_pointer(&client->headers, curl_slist_free_all);
    client->is_request_active = false;
    client->poll_events = 0;
}

void http_client_free(HttpClient *client) {
    http_client_cancel_request(client);
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    g_string_free(client->response.body, TRUE);
    g_free(client);
}

static bool can_connect_to_address(const void *address, socklen_t length) {
    const int probe_socket =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool is_connected =
        probe_socket >= 0 && connect(probe_socket, (const struct sockaddr *)address, length) == 0;
    if (probe_socket >= 0)
        close(probe_socket);
    return is_connected;
}

const char *http_client_find_listener(int port) {
    const struct sockaddr_in ipv4_address = {.sin_family = AF_INET,
                                             .sin_port = htons((uint16_t)port),
                                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct sockaddr_in6 ipv6_address = {
        .sin6_family = AF_INET6, .sin6_port = ipv4_address.sin_port, .sin6_addr = in6addr_loopback};
    return can_connect_to_address(&ipv4_address, sizeof ipv4_address)   ? "127.0.0.1"
           : can_connect_to_address(&ipv6_address, sizeof ipv6_address) ? "[::1]"
                                                                        : nullptr;
}

static void perform_socket_action(HttpClient *client, curl_socket_t socket) {
    int running_count;
    curl_multi_socket_action(client->multi, socket, 0, &running_count);
    const CURLMsg *message = curl_multi_info_read(client->multi, &running_count);
    if (!message)
        return;
    long status = 0;
    if (message->data.result == CURLE_OK)
        curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    client->response.is_done = true;
    client->response.status = (int)status;
    client->response.error_message = curl_easy_strerror(message->data.result);
    http_client_cancel_request(client);
}

/* Adds the cookies of `cookie_list` to libcurl's cookie store, replacing those with equal names,
 * because a request can have only one Cookie header. */
static void add_cookies(HttpClient *client, const char *url, const char *cookie_list) {
    g_autoptr(GUri) uri =
        g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, nullptr);
    g_auto(GStrv) pairs = g_strsplit(cookie_list, ";", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_autofree char *line =
            g_strdup_printf("Set-Cookie: %s; Domain=%s; Path=/", *pair, g_uri_get_host(uri));
        curl_easy_setopt(client->easy, CURLOPT_COOKIELIST, line);
    }
}

void http_client_start_request(HttpClient *client, const char *method, const char *url,
                               const GPtrArray *headers, const char *body) {
    client->response = (HttpResponse){.body = g_string_truncate(client->response.body, 0)};
    /* These empty headers stop libcurl from waiting for "100 Continue" before a long body, and from
     * adding a default Content-Type. */
    client->headers = curl_slist_append(curl_slist_append(nullptr, "Expect:"), "Content-Type:");
    EACH (const char, header, headers)
        if (g_ascii_strncasecmp(header, "Cookie:", strlen("Cookie:")) == 0)
            add_cookies(client, url, header + strlen("Cookie:"));
        else
            client->headers = curl_slist_append(client->headers, header);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(client->easy, CURLOPT_URL, url);
    curl_easy_setopt(client->easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(client->easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(client->easy, CURLOPT_NOBODY, (long)g_str_equal(method, "HEAD"));
    if (body || word_list_contains(method, "POST PUT PATCH"))
        curl_easy_setopt(client->easy, CURLOPT_COPYPOSTFIELDS, body ? body : "");
    curl_multi_add_handle(client->multi, client->easy);
    client->is_request_active = true;
    perform_socket_action(client, CURL_SOCKET_TIMEOUT);
}

void http_client_clear_cookies(HttpClient *client) {
    curl_easy_setopt(client->easy, CURLOPT_COOKIELIST, "ALL");
}

bool http_client_is_busy(const HttpClient *client) {
    return client->is_request_active;
}

void http_client_add_poll_fds(const HttpClient *client, GArray *sockets) {
    poll_set_add_socket(sockets, client->socket, client->poll_events & CURL_POLL_IN,
                        client->poll_events & CURL_POLL_OUT);
}

void http_client_handle_io(HttpClient *client, const GArray *sockets) {
    long timeout_ms = -1;
    if (client->poll_events && poll_set_is_socket_ready(sockets, client->socket))
        perform_socket_action(client, client->socket);
    if (client->is_request_active && curl_multi_timeout(client->multi, &timeout_ms) == CURLM_OK &&
        timeout_ms == 0)
        perform_socket_action(client, CURL_SOCKET_TIMEOUT);
}

const HttpResponse *http_client_get_response(const HttpClient *client) {
    return &client->response;
}
