/* Sends one non-blocking HTTP request at a time to a server on the loopback interface. An
 * HttpClient is used by one thread and owns its HttpResponse, which also reports transport
 * errors. */
#pragma once

#include "base/base.h"

typedef struct HttpClient HttpClient;

typedef struct {
    bool is_done;
    int status;                /* 0 if no complete response arrived */
    const char *error_message; /* libcurl's reason if `status` is 0 */
    bool is_too_large;
    GString *body;
} HttpResponse;

HttpClient *http_client_new(void);
void http_client_free(HttpClient *client);

/* Returns the loopback address, in URL syntax, on which `port` accepts connections, or nullptr. */
const char *http_client_find_listener(int port);

/* Starts a request; `body` may be nullptr. Cookies persist across requests until
 * http_client_clear_cookies(). */
void http_client_start_request(HttpClient *client, const char *method, const char *url,
                               const GPtrArray *headers, const char *body);
void http_client_clear_cookies(HttpClient *client);
/* Cancels the active request, if there is one. */
void http_client_cancel_request(HttpClient *client);
bool http_client_is_busy(const HttpClient *client);

void http_client_add_poll_fds(const HttpClient *client, GArray *sockets);
/* Advances the active request. `sockets` is the poll set after polling. */
void http_client_handle_io(HttpClient *client, const GArray *sockets);
const HttpResponse *http_client_get_response(const HttpClient *client);
