#include "stress/load_context.h"

#include <sys/eventfd.h>

void load_record_violation(LoadContext *load, SourcePosition position, char *title,
                           const char *example) {
    g_autofree char *base_title = title;
    pthread_mutex_lock(&load->mutex);
    Violation *found = nullptr;
    EACH (Violation, violation, load->findings->violations)
        found = violation->position.pointer == position.pointer &&
                        g_str_has_prefix(violation->title, base_title)
                    ? violation
                    : found;
    if (!found) {
        found = g_new(Violation, 1);
        *found = (Violation){.title = example ? g_strdup_printf("%s (%s)", base_title, example)
                                              : g_strdup(base_title),
                             .position = position};
        g_ptr_array_add(load->findings->violations, found);
    }
    found->schedule_count++;
    pthread_mutex_unlock(&load->mutex);
}

void load_abort_run(LoadContext *load, GError *error) {
    pthread_mutex_lock(&load->mutex);
    if (!load->error && !load->is_aborting)
        load->error = g_steal_pointer(&error);
    load->is_aborting = true;
    pthread_mutex_unlock(&load->mutex);
    g_clear_error(&error);
}

void load_wake_threads(const LoadContext *load) {
    EACH_ITEM (const int, wakeup_fd, load->wakeup_fds)
        eventfd_write(*wakeup_fd, 1);
}
