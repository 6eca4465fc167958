/* Defines the state that all clients of a load share. While threads run, a field is constant,
 * atomic or guarded by `mutex`, and any thread may call these functions. Private to src/stress. */
#pragma once

#include "checker/verdict_policy.h"
#include "fixture/fixture.h"
#include "stress/stress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

typedef struct {
    const StressOptions *options;
    const Fixture *fixture;
    LoadFindings *findings;
    bool needs_session_reset; /* true if requests leave session state that must be discarded */
    bool can_prepare_statements;
    int total_weight;
    /* With --admit, requests are admitted in ticket order. */
    atomic_int_fast64_t issued_ticket_count, released_ticket_count;
    GArray *wakeup_fds; /* one eventfd for each thread */
    atomic_bool is_measuring;
    atomic_bool is_draining; /* true once clients must start no new request */
    atomic_bool is_aborting; /* true once clients must stop immediately */
    atomic_int_fast64_t claimed_request_count;
    atomic_int_fast64_t finished_request_count;
    atomic_int running_thread_count;
    sem_t thread_exit_semaphore;

    pthread_mutex_t mutex; /* guards `findings->violations` and `error` */
    GError *error;
} LoadContext;

/* Adds a violation, or increments the count of the one with the same `position` and `title`. Takes
 * ownership of `title`. `example`, which may be nullptr, is shown for the first occurrence. */
void load_record_violation(LoadContext *load, SourcePosition position, char *title,
                           const char *example);
/* Stops all clients. Takes ownership of `error`, and stores it unless `load` is already aborting.
 */
void load_abort_run(LoadContext *load, GError *error);

/* Wakes the threads to recheck the flags and the admission tickets. Must be called several times a
 * second. */
void load_wake_threads(const LoadContext *load);

static inline VerdictPolicy load_get_policy(const LoadContext *load) {
    return (VerdictPolicy){load->findings->spec, load->findings->level, nullptr};
}
