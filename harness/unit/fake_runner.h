/* A ScheduleRunner without a server. It models snapshots, row locks, rechecks after a concurrent
 * commit, pause points and the order of inserted rows. */
#pragma once

#include "trace/run_plan.h"

constexpr int MAX_FAKE_SESSION_COUNT = 4;
constexpr int MAX_FAKE_STEP_COUNT = 6;
constexpr int FAKE_ROW_COUNT = 4;

typedef enum : uint8_t {
    FAKE_READ,
    FAKE_READ_TWICE,  /* a function that tells whether two rows changed between its two reads */
    FAKE_WRITE,       /* pauses after its snapshot; changes the row if its value is even */
    FAKE_TRY_LOCK,    /* returns whether it got the row or the next one */
    FAKE_APPEND,      /* inserts `row` into a log */
    FAKE_READ_LOG,    /* returns the first visible entry */
    FAKE_HIDDEN_READ, /* reads a row that its footprint does not list */
    FAKE_COMMIT,
} FakeStepKind;

typedef struct {
    FakeStepKind kind;
    int row;
} FakeStep;

/* Each session runs its steps, then commits. */
typedef struct {
    IsolationLevel level;
    int session_count;
    int step_counts[MAX_FAKE_SESSION_COUNT];
    FakeStep steps[MAX_FAKE_SESSION_COUNT][MAX_FAKE_STEP_COUNT];
    /* Of the latest run: digests of each session's replies and waits, and of the final rows. */
    uint64_t session_outcomes[MAX_FAKE_SESSION_COUNT], row_outcome;
} FakeSpec;

ScheduleRunner fake_runner_create(FakeSpec *spec);
