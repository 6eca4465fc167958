#include "base/poll_set.h"

#include "base/interrupt.h"

bool poll_set_wait_until_ready(GArray *sockets, int64_t timeout_us) {
    const struct timespec timeout = {.tv_nsec =
                                         CLAMP(timeout_us, 0, INTERRUPT_POLL_INTERVAL_US) * 1000};
    return ppoll((struct pollfd *)sockets->data, sockets->len, &timeout, nullptr) > 0;
}

void poll_set_add_socket(GArray *sockets, int socket, bool polls_read, bool polls_write) {
    const struct pollfd entry = {
        .fd = polls_read || polls_write ? socket : -1,
        .events = (short)((polls_read ? POLLIN : 0) | (polls_write ? POLLOUT : 0))};
    g_array_append_val(sockets, entry);
}

GArray *poll_set_new(void) {
    return g_array_sized_new(FALSE, FALSE, sizeof(struct pollfd), 8);
}

bool poll_set_is_socket_ready(const GArray *sockets, int socket) {
    EACH_ITEM (const struct pollfd, entry, sockets)
        if (entry->fd == socket && entry->revents)
            return true;
    return false;
}
