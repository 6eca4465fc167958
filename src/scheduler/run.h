/* The context of one run, which is one schedule or one serial order. Private to src/scheduler.
 *
 * Only scheduler.c changes a Run. The other modules hold a const pointer to it, append to its trace
 * and keep their own state. In this directory, a [[nodiscard]] function without a GError parameter
 * reports failure by returning false or nullptr after setting `*Run.error`, which may hold a
 * RunAbortCode. */
#pragma once

#include "application/workload.h"

typedef struct {
    Fixture *fixture;
    Workload *workload; /* nullptr until a spec is loaded */
    int session_count;
    const RunPlan *plan;           /* nullptr between runs */
    const SerialPlan *serial_plan; /* nullptr unless the run is a serial order */
    Trace *trace;                  /* the trace of the current attempt */
    GError **error;
} Run;

/* The reasons for which a run ends early without a failure. They have their own error domain. */
typedef enum : uint8_t {
    RUN_RESTART,    /* The attempt deviated from the schedule, which must run again. */
    RUN_TIMEOUT,    /* A step exceeded the step timeout. */
    RUN_INFEASIBLE, /* A step of a serial order is blocked or has to poll. */
} RunAbortCode;

/* Sets `*run->error` to `code` with the formatted message, and returns false. */
bool run_set_abort_error(const Run *run, RunAbortCode code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
bool run_has_abort_code(const Run *run, RunAbortCode code);

static inline const Workspace *run_get_workspace(const Run *run) {
    return fixture_get_workspace(run->fixture);
}

static inline const SpecProperties *run_get_spec_properties(const Run *run) {
    return fixture_get_spec_properties(run->fixture);
}

/* Returns true if any SQL of the loaded spec has `property`. */
static inline bool run_has_sql_property(const Run *run, SqlProperty property) {
    return spec_properties_has_sql_property(run_get_spec_properties(run), property);
}

static inline Client *run_get_client(const Run *run, int session) {
    return workload_get_client(run->workload, session);
}

SessionStatus run_get_session_status(const Run *run, int session);

/* Starts the application processes of `sessions`, each of which must be certain to run its first
 * step. Call this function after all picks have been applied. */
[[nodiscard]] bool run_prestart_applications(const Run *run, BitSet sessions);

/* Returns an action of `kind` that refers to the step, attempt and statement of `execution`. */
SchedulerAction action_build_for_execution(const StepExecution *execution,
                                           SchedulerActionKind kind);
