/* The verdict policy that `run` and `stress` share: which errors, anomalies and invariant
 * violations a spec allows, and which verdict results from the remaining violations. */
#pragma once

#include "checker/findings.h"

/* The context that determines which expectations apply. */
typedef struct {
    const Spec *spec;
    IsolationLevel level;
    const Trace *trace; /* nullptr in a load test, which evaluates no expectation's condition */
} VerdictPolicy;

/* Returns true if `step` may fail with `sqlstate`. `sessions` is the set of sessions that may have
 * run the step. */
bool policy_is_error_allowed(const VerdictPolicy *policy, BitSet sessions, int step,
                             const char *sqlstate);
bool policy_can_violate_invariant(const VerdictPolicy *policy, guint invariant_index);
bool policy_is_unfinished_allowed(const VerdictPolicy *policy);
bool policy_is_anomaly_allowed(const VerdictPolicy *policy, AnomalyKind anomaly);

/* Returns true if `spec` allows every kind of anomaly in every schedule at `level`. */
bool policy_is_every_anomaly_allowed(const Spec *spec, IsolationLevel level);

Verdict policy_compute_verdict(const GPtrArray *violations, const AbortReason *reason,
                               bool is_skipped);
