/* Cooperative cancellation by SIGINT, SIGTERM, SIGHUP or a deadline.
 *
 * The signal handler only records the signal. Every wait loop polls for it and returns an error, so
 * that normal cleanup runs. Any thread may poll. */
#pragma once

#include "base/base.h"

/* The maximum time that a wait loop may block between two checks for an interrupt. */
constexpr int INTERRUPT_POLL_INTERVAL_US = 50000;

/* Installs the signal handlers and ignores SIGPIPE. An ignored SIGHUP stays ignored. */
void interrupt_install_handlers(void);

/* Returns true if a signal has arrived. */
bool interrupt_is_pending(void);

/* Fails with ERROR_INTERRUPTED if a signal has arrived, or with ERROR_INCOMPLETE if the deadline
 * has passed. */
[[nodiscard]] bool interrupt_check_pending(GError **error);

/* Terminates the process with the pending signal, if any, so that a calling shell also stops. */
void interrupt_reraise_signal(void);

/* Makes interrupt_check_pending() fail with the message `reason`, which is not copied, from the
 * time `monotonic_us` on. Must be called before any thread starts. */
void interrupt_set_deadline(int64_t monotonic_us, const char *reason);
