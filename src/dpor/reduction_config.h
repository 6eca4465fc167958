/* The reduced search's configuration for a spec at one isolation level. A flag that is set
 * unnecessarily only adds schedules. */
#pragma once

#include "base/scheduler_action.h"

constexpr int MAX_CHECKED_OBJECT_COUNT = 64;

typedef struct {
    /* Both are true if sessions set their own isolation levels. */
    bool has_statement_snapshots, has_transaction_snapshots;
    bool is_serializable;
    bool has_read_only_transactions;
    bool has_listeners;
    bool checks_each_commit;
    bool can_change_schema;
    bool reads_transaction_ids;
    bool has_application;
    bool uses_real_clock;
    bool has_nondeterministic_values;
    /* The tables that invariants and expectations read, as in DataAccess.object. */
    uint64_t checked_objects[MAX_CHECKED_OBJECT_COUNT];
    int checked_object_count;
    bool checks_read_anything;
    /* For each session, the set of sessions that are interchangeable with it, itself included. The
     * set is empty if there is no other. */
    BitSet symmetric_sessions[MAX_SESSION_COUNT];
    /* The ContextKinds that are not validated. Only tests set one, to show that it is needed. */
    BitSet omitted_context_kinds;
} ReductionConfig;
