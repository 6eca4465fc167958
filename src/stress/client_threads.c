/* Each thread serves many clients, because a thread per client would waste CPU time on context
 * switches. */
#include "stress/client_threads.h"

#include "base/interrupt.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

constexpr int SPIN_DURATION_US = 200;
constexpr int MAX_POLL_TIMEOUT_US = 500000;

typedef struct {
    LoadContext *load;
    LoadClient *clients;
    int client_count;
    int wakeup_fd; /* signalled periodically, and when another request may be admitted */
    bool can_spin;
    int core_index; /* -1 for no CPU affinity */
    pthread_t id;
    bool is_started;
} ClientThread;

/* Waits for input or a client's wakeup time. Returns false once all clients of `thread` are done.
 * `sockets` has one entry per client, followed by one for `wakeup_fd`. */
static bool wait_for_events(const ClientThread *thread, struct pollfd *sockets) {
    const int64_t now = g_get_monotonic_time();
    int64_t wakeup_time_us = INT64_MAX;
    bool has_active_client = false;
    for (int i = 0; i < thread->client_count; i++) {
        const LoadClient *client = &thread->clients[i];
        sockets[i] = (struct pollfd){.fd = client->awaited_connection
                                               ? connection_get_socket(client->awaited_connection)
                                               : -1,
                                     .events = POLLIN};
        wakeup_time_us = MIN(wakeup_time_us, client->wakeup_time_us);
        has_active_client |= client->state != LOAD_CLIENT_DONE;
    }
    sockets[thread->client_count] = (struct pollfd){.fd = thread->wakeup_fd, .events = POLLIN};
    /* If cores are idle, spin first, because a reply usually arrives sooner than a sleeping core
     * wakes. */
    const nfds_t count = (nfds_t)thread->client_count + 1;
    for (int64_t spin_time_us = now; has_active_client && thread->can_spin &&
                                     spin_time_us < MIN(now + SPIN_DURATION_US, wakeup_time_us);
         spin_time_us = g_get_monotonic_time())
        if (poll(sockets, count, 0) > 0)
            return true;
    /* A timer on every wait reduces throughput, so distant timeouts rely on load_wake_threads(). */
    const struct timespec timeout = {
        .tv_nsec = CLAMP(wakeup_time_us - now, 0, MAX_POLL_TIMEOUT_US) * 1000};
    if (has_active_client)
        ppoll(sockets, count, wakeup_time_us - now < MAX_POLL_TIMEOUT_US ? &timeout : nullptr,
              nullptr);
    return has_active_client;
}

/* Pins the calling thread to the allowed core `core_index`, unless `core_index` is negative. The
 * kernel then tends to run the thread's local backends on the same core. */
static void set_cpu_affinity(int core_index) {
    cpu_set_t allowed_cores, selected_cores;
    CPU_ZERO(&selected_cores);
    if (core_index < 0 || sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) != 0)
        return;
    core_index %= CPU_COUNT(&allowed_cores);
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed_cores) && core_index-- == 0)
            CPU_SET(core, &selected_cores);
    sched_setaffinity(0, sizeof selected_cores, &selected_cores);
}

static void *run_client_thread(void *argument) {
    ClientThread *thread = argument;
    LoadContext *load = thread->load;
    set_cpu_affinity(thread->core_index);
    g_autofree struct pollfd *sockets = g_new0(struct pollfd, (size_t)thread->client_count + 1);
    while (!load->is_aborting && !interrupt_is_pending() && wait_for_events(thread, sockets)) {
        const int64_t now = g_get_monotonic_time();
        eventfd_t wakeup_count = 0;
        if (sockets[thread->client_count].revents)
            eventfd_read(thread->wakeup_fd, &wakeup_count);
        for (int i = 0; i < thread->client_count && !load->is_aborting; i++) {
            LoadClient *client = &thread->clients[i];
            if (sockets[i].revents || client->wakeup_time_us <= now ||
                (wakeup_count && client->state == LOAD_CLIENT_BEFORE_ATTEMPT))
                load_client_run_until_blocked(client);
        }
    }
    for (int i = 0; i < thread->client_count; i++)
        load_client_close_connections(&thread->clients[i]);
    load->running_thread_count--;
    sem_post(&load->thread_exit_semaphore);
    return nullptr;
}

GPtrArray *client_threads_start(LoadContext *load, LoadClient *clients, int client_count) {
    const int thread_count = MIN(client_count, (int)g_get_num_processors());
    GPtrArray *threads = g_ptr_array_new_with_free_func(g_free);
    load->wakeup_fds = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; i < thread_count; i++) {
        const int first_index = client_count * i / thread_count;
        ClientThread *thread = g_new(ClientThread, 1);
        *thread =
            (ClientThread){.load = load,
                           .clients = clients + first_index,
                           .core_index = thread_count == (int)g_get_num_processors() ? i : -1,
                           .can_spin = 2 * client_count <= (int)g_get_num_processors(),
                           .client_count = client_count * (i + 1) / thread_count - first_index,
                           .wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
        g_ptr_array_add(threads, thread);
        g_array_append_val(load->wakeup_fds, thread->wakeup_fd);
    }
    EACH (ClientThread, thread, threads) {
        thread->is_started = thread->wakeup_fd >= 0 &&
                             pthread_create(&thread->id, nullptr, run_client_thread, thread) == 0;
        load->running_thread_count += thread->is_started;
        GError *error = nullptr;
        if (!thread->is_started &&
            !error_set(&error, ERROR_INPUT, "out of threads or files; lower --clients"))
            load_abort_run(load, error);
    }
    return threads;
}

void client_threads_join(LoadContext *load, GPtrArray *threads) {
    EACH (const ClientThread, thread, threads)
        if (thread->is_started)
            pthread_join(thread->id, nullptr);
    EACH (const ClientThread, thread, threads)
        close(thread->wakeup_fd);
    g_clear_pointer(&load->wakeup_fds, g_array_unref);
    g_ptr_array_unref(threads);
}
