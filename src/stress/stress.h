/* Runs a spec's sessions as unscheduled concurrent load, and then checks the spec's invariants. The
 * module starts and joins its own threads, and reports errors in the findings. */
#pragma once

#include "checker/findings.h"
#include "pg/workspace.h"

constexpr int MAX_CLIENT_COUNT = 4096;

typedef struct {
    const LoadFindings *findings;
    bool is_warmup;
    double elapsed_seconds;
    int64_t request_count;
} StressProgress;

typedef struct {
    ServerTarget target;
    int64_t duration_us; /* 0 to run `request_count` requests instead */
    int64_t request_count;
    int64_t warmup_us;
    int64_t deadline_us; /* the time limit of one request; 0 for no limit */
    int64_t backoff_us, backoff_cap_us;
    int admission_limit; /* the maximum number of concurrent requests; 0 for no limit */
    double drop_rate;
    guint32 seed;
    bool fail_fast;
    /* Called periodically on the caller's thread; may be nullptr. */
    void (*on_progress)(const StressProgress *progress);
} StressOptions;

/* Runs each load in `findings->loads` sequentially, and fills in its results. */
void stress_run_loads(Findings *findings, const StressOptions *options);

/* Returns the maximum number of connections that `client_count` clients need for `spec`. */
int stress_count_connections(const Spec *spec, int client_count);
