/* Handles a connection's startup phase: encryption requests, authentication and cancel requests.
 * Private to src/proxy. */
#pragma once

#include "proxy/proxy_internal.h"

/* Processes the buffered startup messages. Rejects the connection on invalid input or a wrong
 * password. */
void handshake_process_input(ProxyConnection *proxy_connection);
