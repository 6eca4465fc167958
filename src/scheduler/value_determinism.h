/* Gives each execution a deterministic clock value and random seed, and records its use of
 * sequences. Private to src/scheduler.
 *
 * In a serial run, an execution gets the values of the `observed` execution that it repeats.
 * `observed` is nullptr in a schedule, and for a statement without a counterpart. */
#pragma once

#include "scheduler/backend.h"

/* The values of SchedulerAction.value that are explored for PICK_SEED. */
enum { SEED_LOW, SEED_SPREAD, SEED_CHOICE_COUNT };

typedef struct ValueControl ValueControl;

/* Borrows `run`. */
ValueControl *value_control_new(const Run *run);
void value_control_free(ValueControl *values);
void value_control_start_attempt(ValueControl *values);

/* Sets the picked value from which the seeds of all executions are derived. */
void value_control_set_base_seed(ValueControl *values, int64_t base_seed);

/* Sets the clock and the seed of the backend's connection before its execution is sent. Stores each
 * value in `*clock_tick` or `*seed` if the execution needs that value. */
[[nodiscard]] bool value_control_set_clock_and_seed(ValueControl *values, const Backend *backend,
                                                    const StepExecution *observed, int *clock_tick,
                                                    uint32_t *seed);

/* Stores a digest of the next random number in `*digest` after the backend's execution has ended,
 * if that execution or `observed` was interleaved with another session. */
[[nodiscard]] bool value_control_query_random_state(const ValueControl *values,
                                                    const Backend *backend,
                                                    const StepExecution *observed,
                                                    uint64_t *digest);

/* Records the sequences that the backend's execution has advanced. Call this function when the
 * execution ends, pauses for another session or blocks (`is_blocked`). */
[[nodiscard]] bool value_control_record_sequence_use(ValueControl *values, const Backend *backend,
                                                     bool is_blocked);
