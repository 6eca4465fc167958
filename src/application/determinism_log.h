/* Records an application's next action in each state, so that later schedules can verify that the
 * application is deterministic. Two digests identify a state: one of the replies received, and one
 * of the schedule prefix. The reply digest also matches in other schedules; the schedule digest
 * also matches when replies contain nondeterministic values.
 *
 * A log is used by one thread, and copies the actions that it records. */
#pragma once

#include "base/base.h"

typedef enum : uint8_t {
    APPLICATION_ACTION_STATEMENT,
    APPLICATION_ACTION_RESPONSE,
    APPLICATION_ACTION_LISTEN
} ApplicationActionKind;

typedef struct {
    ApplicationActionKind kind;
    uint64_t fingerprint;
    guint concurrent_statement_count; /* the number of statements that were pending */
    const char *sql;
} ApplicationAction;

typedef struct {
    uint64_t reply_digest, schedule_digest; /* each is 0 if unknown */
} DeterminismKey;

typedef struct DeterminismLog DeterminismLog;

DeterminismLog *determinism_log_new(void);
void determinism_log_free(DeterminismLog *log);
/* Returns the action recorded under either digest of `key`, borrowed, or nullptr for a new
 * state. */
const ApplicationAction *determinism_log_find_action(const DeterminismLog *log, DeterminismKey key);
void determinism_log_record_action(DeterminismLog *log, DeterminismKey key,
                                   const ApplicationAction *action);
