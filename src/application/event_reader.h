/* Waits for an application's next event: a statement, a response, or a wait for a notification. The
 * application's timing varies and several statements may be pending, so the reader selects events
 * such that the same schedule always yields the same executions. A reader belongs to one client and
 * is used by that client's thread. */
#pragma once

#include "application/application_process.h"
#include "application/connection_slots.h"
#include "application/determinism_log.h"
#include "fixture/statement_classifier.h"

/* A behavior is an observed property of an application, stored as a hint in the StatementRegistry.
 * Its value is one of these constants or the digest of a polling cycle that terminates by
 * itself. */
constexpr uint64_t BEHAVIOR_SQL_AFTER_RESPONSE = 1;
constexpr uint64_t BEHAVIOR_CONCURRENT_STATEMENTS = 2;

typedef struct {
    ApplicationActionKind kind;
    ProxyConnection *proxy_connection;
    const char *sql; /* the effective SQL, borrowed from the pending batch */
    StatementInfo statement_info;
    /* Identifies the statement that is executed or prepared; 0 if that statement has no effect. */
    uint64_t fingerprint;
    bool is_driver_internal; /* see StepExecution.is_driver_internal */
    bool needs_action;
    /* The number of statements that were selected while this statement was pending.
     */
    int bypass_count;
    StepResponse *response;
    char *request, *output;
} ApplicationEvent;

void application_event_clear(ApplicationEvent *event);

/* The client's progress, which decides how long the reader waits and which statement it selects.
 * The client writes these fields, and the reader only reads them. */
typedef struct {
    bool is_warmup;              /* true during a warm-up schedule */
    unsigned last_connection_id; /* the connection of the last statement that was started */

    /* The remaining fields describe the current step. */
    const char *step_name;
    SourcePosition position;
    /* The number of finished statements and notification waits, except driver-internal ones. */
    int statement_count;
    bool is_listening; /* true once the step has executed LISTEN */
} ApplicationProgress;

typedef struct {
    ApplicationProcess *process;
    const ApplicationProgress *progress;
    GArray *connection_slots; /* the client's array of ConnectionSlot */
    DeterminismLog *determinism_log;
    /* Maps a connection id to the number of the first statement that bypassed its pending batch. */
    GHashTable *deferred_connections;
    int64_t waited_us; /* time that the application has used of the current step's timeout */
} ApplicationEventReader;

/* Initializes `reader`, which borrows `process`, `progress` and `connection_slots`. */
void event_reader_init(ApplicationEventReader *reader, ApplicationProcess *process,
                       const ApplicationProgress *progress, GArray *connection_slots);
void event_reader_clear(ApplicationEventReader *reader);

/* Resets the per-step state of `reader`, and detects SQL that the server sent after its previous
 * response. Call before the step is started. */
[[nodiscard]] bool event_reader_begin_step(ApplicationEventReader *reader, GError **error);
/* Waits for the next event and stores it in `event`, which the caller clears. Fails with
 * ERROR_INCOMPLETE if the event differs from the action recorded earlier under `key`. */
[[nodiscard]] bool event_reader_wait_for_event(ApplicationEventReader *reader, DeterminismKey key,
                                               ApplicationEvent *event, GError **error);
/* Ends the current step, and replaces `event` with a response that reports `timeout_reason`. */
void event_reader_abort_step(ApplicationEventReader *reader, const char *timeout_reason,
                             ApplicationEvent *event);

/* Records `behavior` for the reader's session definition, shared by all workers. */
void event_reader_add_behavior(const ApplicationEventReader *reader, uint64_t behavior);
bool event_reader_has_behavior(const ApplicationEventReader *reader, uint64_t behavior);
