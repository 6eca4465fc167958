/* Declares the state and the functions that tester.c, step_wait.c and event_dispatch.c share. No
 * other file includes this header. */
#pragma once

#include "isolationtester/tester.h"

typedef struct IsolationTester IsolationTester;

typedef struct {
    IsolationTester *tester;
    const Session *spec_session;
    Connection *connection;
    const PermutationItem *active_item; /* The step that was sent and is not yet complete. */
    bool has_result;
    int notice_count;
    int *required_notice_counts; /* One count for each marker of `active_item`. */
} TesterSession;

struct IsolationTester {
    const Spec *spec;
    const TesterOptions *options;
    Connection *control_connection;
    TesterSession sessions[MAX_SESSION_COUNT];
    int session_count;
    /* The TesterSessions whose step was reported as waiting, oldest first. */
    GPtrArray *waiting_sessions;
    GHashTable *previously_blocked_steps;
    bool is_timer_dependent;
    unsigned notice_count;
};

void tester_emit_event(const IsolationTester *tester, TesterEvent event);
/* Emits a TESTER_EVENT_ERROR with the formatted message, and returns false. */
bool tester_emit_error(const IsolationTester *tester, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *tester_get_active_step_name(const TesterSession *session);

typedef enum : uint8_t {
    TESTER_WAIT_READY,
    TESTER_WAIT_BLOCKED,
    TESTER_WAIT_FAILED
} TesterWaitResult;

/* Waits until the next result of the active step of `session` is available. If
 * `waits_while_blocked` is false, also returns when another session blocks the step. */
[[nodiscard]] TesterWaitResult tester_wait_for_result(TesterSession *session,
                                                      bool waits_while_blocked);

/* Emits a TESTER_EVENT_DIAGNOSTIC for each unfinished step, with its blocking sessions and its
 * ungranted locks. */
void tester_emit_wait_diagnostics(const IsolationTester *tester);
