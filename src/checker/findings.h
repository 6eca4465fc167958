/* The results of a run, which are the only input of every report format.
 *
 * A Findings owns its SpecFindings, LevelFindings and LoadFindings, and the specs in `owned_specs`.
 * None of these types is thread-safe. */
#pragma once

#include "serializability/checked_trace.h"

typedef enum : uint8_t {
    VERDICT_SKIPPED,
    VERDICT_PASS,
    VERDICT_INCOMPLETE,
    VERDICT_FAIL,
    VERDICT_ERROR,
    VERDICT_COUNT
} Verdict;

const char *verdict_get_name(Verdict verdict);

static inline bool verdict_is_failure(Verdict verdict) {
    return verdict == VERDICT_FAIL || verdict == VERDICT_ERROR;
}

static inline bool verdict_needs_attention(Verdict verdict) {
    return verdict_is_failure(verdict) || verdict == VERDICT_INCOMPLETE;
}

/* The reason why a spec, a level or a load test did not start or did not finish. */
typedef struct {
    char *message; /* nullptr if there was no abort */
    ErrorCode code;
    ErrorLocation location;
} AbortReason;

/* Both functions leave `reason` unchanged if it is already set. abort_reason_set_incomplete() uses
 * the code ERROR_INCOMPLETE. */
void abort_reason_set_from_error(AbortReason *reason, const GError *error);
void abort_reason_set_incomplete(AbortReason *reason, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One cause of a failing verdict. */
typedef struct {
    char *title;
    SourcePosition position;
    int64_t schedule_count;
    /* The lowest-cost schedule with the violation; nullptr if no single schedule demonstrates it,
     * as for an unmet `sometimes` expectation. */
    CheckedTrace *counterexample;
} Violation;

typedef struct {
    char sqlstate[6];
    int64_t count;
} SqlstateCount;

/* Adds `count` to the entry for `sqlstate` in `counts`, a GArray of SqlstateCount that is sorted by
 * SQLSTATE. */
void sqlstate_counts_add(GArray *counts, const char *sqlstate, int64_t count);

typedef struct {
    const Spec *spec;
    IsolationLevel level;
    Verdict verdict;
    AbortReason abort_reason;
    bool is_complete;
    bool is_sampled;
    bool is_partial; /* The options limited the search to a preemption bound or to one shard. */
    /* The preemption bound up to which an incomplete search is complete; -1 if there is none. */
    int completed_preemption_bound;
    bool uses_whole_steps;
    bool is_reduced; /* Equivalent schedules were skipped. */
    int64_t schedule_count, outcome_count, anomalous_count, undecided_count, racy_count,
        unfinished_count, blocked_count, skipped_check_count;
    uint64_t outcome_digest; /* equal for equal sets of outcomes */
    int64_t anomaly_counts[ANOMALY_COUNT];
    int64_t *invariant_violation_counts; /* indexed by invariant */
    /* For each expectation, true if it was checked on all of its schedules. */
    bool *is_expectation_checked;
    bool *is_step_executed; /* For each expectation, true if the step that it names ran. */
    GArray *sqlstate_counts;
    GPtrArray *violations;
    GPtrArray *notes;
    CheckedTrace *example; /* the most informative schedule */
    /* A GRefString with the SQL dump of an initial state that setup commands built; may be
     * nullptr. */
    char *initial_state_dump;
    /* The argument for fixture_set_observed_relations(). It changes only while no task runs. */
    GPtrArray *observed_relations;
    double elapsed_seconds;
} LevelFindings;

LevelFindings *level_findings_new(const Spec *spec, IsolationLevel level);
/* Resets `findings` to the state that level_findings_new() returns. */
void level_findings_reset(LevelFindings *findings);
/* Adds the formatted note to `level`, unless `level` already has an equal note. */
void level_findings_add_note(LevelFindings *level, const char *format, ...) G_GNUC_PRINTF(2, 3);
void violation_free(Violation *violation);

typedef struct {
    char *path;
    const Spec *spec; /* nullptr if the file could not be read */
    AbortReason error;
    GPtrArray *levels;
} SpecFindings;

Verdict spec_findings_get_verdict(const SpecFindings *findings);
/* Returns the lowest level above `base_level` whose search is complete and found no anomaly,
 * undecided comparison or invariant violation. Returns nullptr if there is none. */
const LevelFindings *find_lowest_passing_level(const SpecFindings *findings,
                                               IsolationLevel base_level);

/* The results of one `stress` run. A metric that could not be measured is negative. */
typedef struct {
    const Spec *spec;
    IsolationLevel level;
    int client_count;
    Verdict verdict;
    AbortReason abort_reason;
    double elapsed_seconds;
    int64_t request_count, success_count, retries_exhausted_count, attempt_count, commit_count,
        deadlock_count, skipped_step_count;
    double p50_ms, p95_ms, p99_ms;
    double lock_wait_ratio, wal_bytes_per_success, server_cpu_seconds;
    int64_t dead_tuple_count;
    bool is_durable;
    GArray *sqlstate_counts;
    GArray *invariants; /* InvariantResult */
    GPtrArray *violations;
    GPtrArray *notes;
} LoadFindings;

LoadFindings *load_findings_new(const Spec *spec, IsolationLevel level, int client_count);

typedef struct {
    bool is_load_test;
    GPtrArray *specs; /* SpecFindings; for a load test, only the specs that could not be read */
    GPtrArray *loads;
    GPtrArray *owned_specs;
    char *replay_prefix; /* the program name from the command line */
    char *replay_suffix; /* the options that select the server */
    bool uses_whole_steps;
    /* The length of the catalogue directory prefix, which reports omit from each spec path. */
    size_t path_prefix_length;
    char *server_version; /* may be nullptr */
    double elapsed_seconds;
} Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)
SpecFindings *findings_add_spec(Findings *findings, const char *path, const Spec *spec);

/* Sets the verdict of every level and load test to VERDICT_ERROR, with `error` as the abort reason.
 * Used when no server is available. */
void findings_set_error(Findings *findings, const GError *error);

Verdict findings_get_verdict(const Findings *findings);

enum { EXIT_PASS, EXIT_FAIL, EXIT_INVALID_INPUT, EXIT_NO_SERVER, EXIT_INCOMPLETE };
int findings_get_exit_status(const Findings *findings);
