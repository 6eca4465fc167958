/* Converts the server's messages into a Reply, and queues those that the client must receive.
 * Private to src/proxy. */
#pragma once

#include "proxy/proxy_internal.h"

/* Processes every complete message in the upstream input buffer. If the backend is lost, adds an
 * 08006 error to the reply and closes the client's socket. */
void backend_process_messages(ProxyConnection *proxy_connection);
