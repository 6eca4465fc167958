/* Defines the events that tester_run_spec() emits. The pointers in an event are valid only during
 * the callback. */
#pragma once

#include "base/reply.h"
#include "spec/spec.h"

typedef enum : uint8_t {
    TESTER_EVENT_UNUSED_STEP,  /* No permutation lists the step `name`. */
    TESTER_EVENT_PARSED,       /* The spec has `number` sessions. */
    TESTER_EVENT_PERMUTATION,  /* A permutation starts; `text` has each step name after a space. */
    TESTER_EVENT_STEP_DONE,    /* The step `name`, with the SQL `text`, completed. */
    TESTER_EVENT_STEP_WAITING, /* The step `name`, with the SQL `text`, is blocked. */
    TESTER_EVENT_STEP_RESUMED, /* The blocked step `name` completed. */
    TESTER_EVENT_RESULT,       /* A statement returned `result`. */
    TESTER_EVENT_NOTICE,       /* The session `name` received the notice `text`. */
    TESTER_EVENT_NOTIFY,       /* The session `name` received `text` on `channel` from `sender`. */
    TESTER_EVENT_CANCELLED,    /* The step `name` was cancelled after `number` seconds. */
    TESTER_EVENT_ERROR,        /* `text` is a message for standard error. */
    TESTER_EVENT_DIAGNOSTIC,   /* `text` is a message that isolationtester does not print. */
} TesterEventKind;

typedef struct {
    TesterEventKind kind;
    const char *name;
    const char *text;
    const char *channel;
    const char *sender;
    int number;
    const StatementResult *result;
} TesterEvent;
