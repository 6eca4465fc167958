/* Runs a spec with the semantics of isolationtester: all interleavings run if no permutation is
 * listed, markers delay completion reports, only the spec's teardown resets the database, and the
 * server's timers run normally. Output and errors are delivered as TesterEvents on the calling
 * thread. */
#pragma once

#include "isolationtester/tester_event.h"
#include "pg/connection.h"

typedef struct {
    ConnectionParams connection_params;
    /* A step is cancelled after this time, and the run aborts after twice this time. */
    int64_t step_timeout_us;
    void (*on_event)(void *context, const TesterEvent *event);
    void *context;
} TesterOptions;

/* Returns false in the cases in which isolationtester exits with status 1. Sets
 * `*is_connection_lost` to whether a connection was lost. */
[[nodiscard]] bool tester_run_spec(const Spec *spec, const TesterOptions *options,
                                   bool *is_connection_lost);

/* Returns the default step timeout: twice PG_TEST_TIMEOUT_DEFAULT, or 360 seconds if that variable
 * is not set. */
int64_t tester_get_default_timeout_us(void);
