/* Scheduler actions: the value type in which schedules are parsed, executed and recorded. All
 * returned strings are static. */
#pragma once

#include "base/base.h"
#include "base/isolation_level.h"

constexpr int MAX_SESSION_COUNT = 64;
constexpr int NO_SESSION = -1;
constexpr int MAX_PAUSE_COUNT = 200000; /* per step */

/* Step indexes for the parts of a session that are not steps. STEP_ANY matches any index. */
constexpr int STEP_SETUP = -1;
constexpr int STEP_TEARDOWN = -2;
constexpr int STEP_ROLLBACK = -3;
constexpr int STEP_ANY = -4;

/* The variable index with which an ACTION_PICK chooses the seed of random(). */
constexpr int PICK_SEED = -5;

typedef enum : uint8_t {
    FAULT_NONE,
    FAULT_BEFORE,   /* the connection is lost before the step reaches the server */
    FAULT_AFTER,    /* the step takes effect, and its reply is lost */
    FAULT_LATE,     /* the step reaches the server after the client has abandoned the connection */
    FAULT_FAILOVER, /* the connection is lost in a failover */
} FaultKind;

/* Returns the spec keyword for `fault`, such as "before", or "" for FAULT_NONE. */
const char *fault_get_name(FaultKind fault);

typedef enum : uint8_t {
    ACTION_STEP,     /* starts a step */
    ACTION_CONTINUE, /* resumes a paused step */
    ACTION_AWAIT,    /* lets a blocked step's timeout expire */
    ACTION_WAKE,     /* chooses which unblocked step resumes first */
    ACTION_DELIVER,  /* delivers a step that FAULT_LATE delayed */
    ACTION_FINISH,   /* runs a session's teardown before a pending timeout */
    ACTION_VICTIM,   /* chooses the victim of a deadlock */
    /* Requests no further step: the scheduler unblocks a waiting session or ends the schedule. */
    ACTION_END_SCHEDULE,
    ACTION_PICK, /* chooses a `value` for the variable with the index `step` */
    ACTION_PAUSE_REPLICATION,
    ACTION_PAUSE_REPLAY,
    ACTION_RESUME_REPLICATION,
    ACTION_RESUME_REPLAY,
    ACTION_FAILOVER,
} SchedulerActionKind;

/* Returns the spec keywords for `kind`, such as "pause replay", or nullptr if `kind` is not a
 * replication action. */
const char *action_get_replication_name(SchedulerActionKind kind);

static inline bool action_is_replication(SchedulerActionKind kind) {
    return action_get_replication_name(kind) != nullptr;
}

/* The `pause_number` of a step that is sent unmodified, with its pause points disabled. */
constexpr int PAUSE_NEVER = 0;
/* The `pause_number` of a step that runs past all of its remaining pause points. */
constexpr int PAUSE_AT_END = INT32_MAX;

/* One decision in a schedule. */
typedef struct {
    SchedulerActionKind kind;
    FaultKind fault;
    int session;
    int step;
    /* The 1-based attempt number; 0 in a permutation item, such as `await`, that specifies none. */
    int attempt;
    int pause_number; /* 1-based number of the pause at which the step stops */
    /* True if the step will be continued at each pause until it completes or blocks, so that it
     * does not have to stop. */
    bool is_auto_continued;
    /* The picked value, or the number of statements that an application has sent in this step. */
    int64_t value;
} SchedulerAction;

/* Returns true if `left` and `right` are the same choice. Ignores `pause_number` and
 * `is_auto_continued`. */
bool action_equal(const SchedulerAction *left, const SchedulerAction *right);

/* Returns true if `action` starts or continues a step without injecting a fault. */
static inline bool action_is_normal_step(const SchedulerAction *action) {
    return (action->kind == ACTION_STEP || action->kind == ACTION_CONTINUE) &&
           action->fault == FAULT_NONE;
}
