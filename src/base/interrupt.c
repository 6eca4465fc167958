#include "base/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int pending_signal;

static void record_signal(int signal_number) {
    pending_signal = signal_number;
}

void interrupt_install_handlers(void) {
    const struct sigaction action = {.sa_handler = record_signal};
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, nullptr);
    /* SIGPIPE must not terminate the process, which has to stop its servers before it exits. */
    signal(SIGPIPE, SIG_IGN);
}

bool interrupt_is_pending(void) {
    return pending_signal != 0;
}

static int64_t deadline_us;
static const char *deadline_reason;

void interrupt_set_deadline(int64_t monotonic_us, const char *reason) {
    deadline_us = monotonic_us;
    deadline_reason = reason;
}

bool interrupt_check_pending(GError **error) {
    if (interrupt_is_pending())
        return error_set(error, ERROR_INTERRUPTED, "interrupted");
    return !deadline_us || g_get_monotonic_time() < deadline_us ||
           error_set(error, ERROR_INCOMPLETE, "%s", deadline_reason);
}

void interrupt_reraise_signal(void) {
    if (!interrupt_is_pending())
        return;
    signal(pending_signal, SIG_DFL);
    raise(pending_signal);
}
