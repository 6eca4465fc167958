/* The search's representation of a schedule: the operations of each session and their results.
 *
 * A transition is one scheduler action with all that it caused, such as the work of a waiter that
 * it freed. No other action can come between its operations. An operation is the work of one
 * session up to a pause point, a wait or the end of a statement. A record holds digests instead of
 * values, does not refer to its trace, and is immutable once built. */
#pragma once

#include "base/scheduler_action.h"

/* A set of tables, sequences and the pseudo-resources below. Several objects can share a bit. */
typedef BitSet ResourceSet;

constexpr ResourceSet RESOURCE_CLOCK = 1;
constexpr ResourceSet RESOURCE_TRANSACTION_ID = 2;
constexpr ResourceSet RESOURCE_ADVISORY_LOCK = 4;
constexpr ResourceSet RESOURCE_COMMIT_ORDER = 8;
constexpr ResourceSet RESOURCE_SAFE_SNAPSHOT = 16;
constexpr int PSEUDO_RESOURCE_COUNT = 5;
constexpr ResourceSet ALL_RESOURCES = ~(ResourceSet)0;

constexpr int NO_POSITION = -1;

typedef struct {
    int session;
    int transition; /* index in RunRecord.transitions */
    int position;   /* index among the operations of its session, as are the next three */
    int execution_start, execution_end;
    int transaction_snapshot; /* the snapshot that lasts for its transaction, or NO_POSITION */

    uint64_t site;   /* the session, step, attempt and the pause points passed */
    uint64_t label;  /* the site and all earlier results of the session; waits are left out */
    uint64_t result; /* the reply, the written rows, the pause point reached and the blockers */
    uint64_t control_path; /* as `label`, but with only the pause points, tags and SQLSTATEs */
    uint64_t write_digest; /* new row images minus old ones, so that sums give a table's contents */

    ResourceSet read_set;             /* read through a snapshot that this operation takes */
    ResourceSet transaction_read_set; /* read through `transaction_snapshot` in its execution */
    ResourceSet access_set;           /* resources that its statement may access */
    ResourceSet lock_set;             /* the subset that it may lock, write or advance */
    ResourceSet write_set, nextval_set;
    ResourceSet order_set;          /* in which it allocates a heap position, id or timestamp */
    ResourceSet observed_order_set; /* whose allocation order can affect its reads */

    /* These make dependencies that hold without validation; see operations_conflict. */
    ResourceSet
        unobserved_set;     /* its access_set, if its effects or its values cannot be compared */
    ResourceSet change_set; /* resources whose locks or contents it modifies */
    ResourceSet predicate_read_set, predicate_write_set;
    bool is_barrier;

    /* True if it updated a row. `successor` is then the index of the operation that replaced the
     * new version, or 0 if none did. */
    bool is_update;
    int successor;

    bool is_blocked;
    bool is_release; /* it may free locks */
    bool is_commit;
    bool is_transaction_end;
    bool is_final_check; /* it stands for the invariants and the serial comparison */
} Operation;

/* A choice that was enabled at one of a transition's decisions and was not made. */
typedef struct {
    int decision; /* 0 for the transition's own action */
    SchedulerAction action;
} AlternativeAction;

typedef struct {
    /* The acting session. NO_SESSION marks the start and the end of the schedule, in which every
     * session has an operation. */
    int session;
    int first_operation, operation_count;
    /* In RunRecord.actions: its action, then its wake orders, victims or picked values. */
    int first_action, action_count;
    int first_alternative, alternative_count;
    uint64_t digest; /* of its actions and of its operations' labels and results */
} Transition;

/* Two operations, as indexes in RunRecord.operations. */
typedef struct {
    int first, second;
} OperationPair;

typedef struct {
    int session_count;
    GArray *transitions, *operations, *actions, *alternatives;
    GArray **session_operations; /* for each session, the indexes of its operations */
    /* OperationPair: one waited for the other, or replaced a row version of the other. */
    GArray *observed_conflicts;
    /* Transitions from this index on follow a poll that failed without any effect. They are
     * searched in the schedules that omit that poll. */
    int searched_transition_count;
} RunRecord;

RunRecord *run_record_new(int session_count);
void run_record_free(RunRecord *record);

static inline int run_record_count_transitions(const RunRecord *record) {
    return (int)record->transitions->len;
}

static inline Transition *run_record_get_transition(const RunRecord *record, int index) {
    return &g_array_index(record->transitions, Transition, index);
}

static inline Operation *run_record_get_operation(const RunRecord *record, int index) {
    return &g_array_index(record->operations, Operation, index);
}

static inline int run_record_count_session_operations(const RunRecord *record, int session) {
    return (int)record->session_operations[session]->len;
}

static inline int run_record_get_operation_index(const RunRecord *record, int session,
                                                 int position) {
    return g_array_index(record->session_operations[session], int, position);
}

static inline Operation *run_record_get_session_operation(const RunRecord *record, int session,
                                                          int position) {
    return run_record_get_operation(record,
                                    run_record_get_operation_index(record, session, position));
}

/* Returns the index of the transition that contains the operation of `session` at `position`. */
static inline int run_record_get_transition_index(const RunRecord *record, int session,
                                                  int position) {
    return run_record_get_session_operation(record, session, position)->transition;
}

static inline const SchedulerAction *run_record_get_actions(const RunRecord *record,
                                                            const Transition *transition) {
    return &g_array_index(record->actions, SchedulerAction, transition->first_action);
}

/* Returns the index of the latest operation up to `operation`, within its execution, that takes a
 * snapshot for reading one of `resources`. Returns -1 if there is none. */
int run_record_find_snapshot(const RunRecord *record, const Operation *operation,
                             ResourceSet resources);

size_t run_record_estimate_size(const RunRecord *record);

/* Returns true if `left` and `right` are dependent regardless of observed results. */
static inline bool operations_conflict(const Operation *left, const Operation *right) {
    return left->is_barrier || right->is_barrier || (left->unobserved_set & right->change_set) ||
           (left->change_set & right->unobserved_set) ||
           (left->predicate_read_set & right->predicate_write_set) ||
           (left->predicate_write_set & right->predicate_read_set);
}

/* Returns a digest of what distinguishes `action` from the other choices at its decision. */
uint64_t action_hash_choice(const SchedulerAction *action);
