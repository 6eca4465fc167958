/* The interface between a search and a ScheduleRunner: the scheduler, or a fake in the unit tests.
 * A plan borrows everything that it points to for the duration of one run. */
#pragma once

#include "spec/spec.h"
#include "trace/trace.h"

/* The state of a session between two actions. */
typedef struct {
    int attempt;
    int next_step;
    int remaining_step_count;
    bool has_step;
    bool has_run_step;    /* a step has run in the current attempt */
    bool is_polling;      /* the latest poll of `next_step` failed */
    bool is_in_poll_loop; /* `is_polling` is true, or a further poll is in progress */
    /* The first execution of the poll in progress, unless that execution is the latest one. */
    const StepExecution *poll_start_execution;
    int statement_count; /* the statements that an application has sent so far in `next_step` */
    int pause_number; /* the latest pause that `next_step` has reached; 0 if it has not started */
    bool needs_setup;
    bool needs_teardown;
    bool is_stopped;
    bool has_exhausted_retries;
    bool has_succeeded; /* the session has succeeded so far */
} SessionStatus;

typedef struct {
    DecisionKind kind;
    const SchedulerAction *enabled_actions;
    int enabled_action_count;
    const SessionStatus *sessions;
    BitSet idle_sessions; /* the sessions that can be sent a step */
} DecisionPoint;

/* Returns one of `decision->enabled_actions`, optionally with other pause settings. At
 * DECISION_ACTION the callback may also return any step of an idle session, a replication action or
 * ACTION_END_SCHEDULE, and at DECISION_PICK any value. After RunPlan.reset_state, the callback must
 * return the same actions for the same decision points. */
typedef SchedulerAction DecisionCallback(void *state, const DecisionPoint *decision);

typedef struct {
    IsolationLevel level;
    const GArray *prefix; /* the SchedulerActions of the first decisions; may be nullptr */
    DecisionCallback *choose_action;  /* may be nullptr if `prefix` is the whole schedule */
    void (*reset_state)(void *state); /* called before the runner restarts the schedule */
    void *state;
    const Permutation *permutation; /* the permutation whose expectations apply; may be nullptr */
    /* The permutation that declares victims and timeouts in advance; may be nullptr. */
    const Permutation *followed_permutation;
    bool is_detailed; /* the trace also records locks and unchanged tables */
    bool is_warmup;   /* the run only warms up the applications, and is not checked */
} RunPlan;

typedef struct {
    Trace *(*run_schedule)(void *context, const RunPlan *plan, GError **error);
    void *context;
} ScheduleRunner;

/* One execution in a serial order. */
typedef struct {
    int session, step, attempt;
    const StepExecution *observed_execution;
    bool is_compared;      /* the result is compared with that of `observed_execution` */
    bool should_fail;      /* the step is not run, but fails as `observed_execution` did */
    bool should_roll_back; /* a rollback replaces the step */
    bool is_delayed;       /* a delayed commit, whose observed SQL is sent without the client */
    bool has_answer;       /* the execution ends a request whose answer is compared */
} SerialExecution;

/* A serial order that reuses the picks and the generated values of `observed_trace`. A nonzero
 * `variant` changes the values that may not have been reproduced exactly, to reveal which results
 * depend on them. */
typedef struct {
    const Trace *observed_trace;
    const GArray *executions; /* SerialExecution */
    int variant;
    bool should_reseed; /* interleaved executions get a new random seed */
    /* The delay before each execution that starts a transaction or reads a clock. */
    int64_t delay_us;
} SerialPlan;
