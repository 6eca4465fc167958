/* Makes timeouts and the choice of a deadlock victim deterministic. Private to src/scheduler.
 *
 * The timers are the server's own, so that the server raises real errors, but this module sets
 * them: a timer is disabled for a step that must stay blocked, and short for a step that must time
 * out or detect a deadlock. If the required timer becomes known only after the step was sent, the
 * module stores a hint and aborts the attempt with RUN_RESTART.
 *
 * SET and SHOW take no snapshot and no lock, so they can be sent inside a session's transaction. */
#pragma once

#include "scheduler/run.h"

/* The timer hints of a run. They persist across the run's attempts. */
typedef struct TimerController TimerController;

/* The timeout settings of one connection, and the SQL that reverts their overrides. */
typedef struct TimeoutState TimeoutState;

/* Borrows `run`. */
TimerController *timer_controller_new(const Run *run);
void timer_controller_free(TimerController *timers);

/* Replaces the hints with those for the victims and timeouts that the run's plan names. */
void timer_controller_start_run(TimerController *timers);
guint timer_controller_get_hint_count(const TimerController *timers);

TimeoutState *timeout_state_new(void);
void timeout_state_free(TimeoutState *state);

/* Discards the record of overrides. Call this function when the connection is closed or reset. */
void timeout_state_reset(TimeoutState *state);
bool timeout_state_is_overridden(const TimeoutState *state);

/* Returns true if a lock or statement timeout applies to the connection's latest execution. */
bool timeout_state_has_timeout(const TimeoutState *state);

/* Sets the timers of `connection` before `execution` is sent. `control` is the control connection
 * to the same server if any backend is blocked, and otherwise nullptr. */
[[nodiscard]] bool timer_controller_apply_overrides(TimerController *timers, TimeoutState *state,
                                                    Connection *connection,
                                                    const StepExecution *execution,
                                                    Connection *control);

/* Reverts the overrides after `execution`, for a session that may use another connection next. */
[[nodiscard]] bool timer_controller_revert_overrides(TimerController *timers, TimeoutState *state,
                                                     Connection *connection,
                                                     const StepExecution *execution);

/* Call this function before `execution` continues from a pause at which other sessions have run.
 * `control` has the same meaning as for timer_controller_apply_overrides(). */
[[nodiscard]] bool timer_controller_prepare_continuation(TimerController *timers,
                                                         const StepExecution *execution,
                                                         Connection *control);

int timer_controller_get_deadlock_timeout_ms(TimerController *timers, const StepExecution *victim);

/* Aborts with RUN_RESTART unless `execution` was sent with the timer that an action of `kind`
 * (ACTION_VICTIM or ACTION_AWAIT) requires. */
[[nodiscard]] bool timer_controller_require_for_action(TimerController *timers,
                                                       const TimeoutState *state,
                                                       const StepExecution *execution,
                                                       SchedulerActionKind kind);

/* Aborts with RUN_RESTART if the reply of `execution` shows that a timer fired unexpectedly.
 * `send_time_us` is the monotonic time of sending, and `elapsed_us` is the time spent running. */
[[nodiscard]] bool timer_controller_check_reply(TimerController *timers, const TimeoutState *state,
                                                const StepExecution *execution,
                                                int64_t send_time_us, int64_t elapsed_us);

/* Lengthens every timer for the next attempt, aborts with RUN_RESTART and returns false. */
bool timer_controller_restart_with_backoff(TimerController *timers, const char *reason);
