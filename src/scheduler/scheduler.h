/* Runs one schedule or serial order on a real server and returns its Trace, which the caller
 * unrefs. The scheduler neither prints nor checks results.
 *
 * A Scheduler belongs to one thread, and keeps its server and connections between runs. After any
 * error from these functions, the caller must load the spec again. */
#pragma once

#include "fixture/fixture.h"
#include "trace/run_plan.h"

typedef struct Scheduler Scheduler;

/* Overwrites the callbacks in `options` with the scheduler's own. */
Scheduler *scheduler_new(FixtureOptions options);
void scheduler_free(Scheduler *scheduler);
Fixture *scheduler_get_fixture(const Scheduler *scheduler);

/* Runs the setup of `spec`, unless `spec` is already loaded. */
[[nodiscard]] bool scheduler_load_spec(Scheduler *scheduler, const Spec *spec, bool with_pauses,
                                       GError **error);

/* Runs the spec's applications once, one session after another, unless they have run since the
 * latest setup. If a step exceeds the step timeout, stores the trace in `*timed_out_trace` and
 * unloads the spec. Otherwise sets `*timed_out_trace` to nullptr. */
[[nodiscard]] bool scheduler_warm_up_applications(Scheduler *scheduler, IsolationLevel level,
                                                  Trace **timed_out_trace, GError **error);

/* Fails with ERROR_INCOMPLETE if no attempt ran the schedule as `plan` specifies. */
[[nodiscard]] Trace *scheduler_run_schedule(Scheduler *scheduler, const RunPlan *plan,
                                            GError **error);

/* Returns a runner that calls scheduler_run_schedule(). */
ScheduleRunner scheduler_get_runner(Scheduler *scheduler);

/* Sets `is_infeasible` in the returned trace if a step blocks or has to poll. */
[[nodiscard]] Trace *scheduler_run_serial_order(Scheduler *scheduler, const SerialPlan *serial_plan,
                                                GError **error);
