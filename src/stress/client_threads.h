/* Distributes the load clients over at most one thread per core. Each client is used only by its
 * own thread until client_threads_join() returns. Private to src/stress. */
#pragma once

#include "stress/load_client.h"

/* Starts the threads for `clients`, and returns them for client_threads_join(). A thread that
 * cannot start aborts `load`. */
GPtrArray *client_threads_start(LoadContext *load, LoadClient *clients, int client_count);
/* Waits for `threads` to exit, and frees the array. */
void client_threads_join(LoadContext *load, GPtrArray *threads);
