/* Classifies an anomaly from the tables and rows that each execution read and wrote, the order of
 * snapshots and commits, and the results. If no classification rule applies, the kind is
 * ANOMALY_OTHER. */
#pragma once

#include "serializability/checked_trace.h"
#include "serializability/history.h"

typedef struct {
    const TransactionHistory *history;
    /* For each session, the trace of its committed transactions run in isolation. An entry may be
     * nullptr. */
    const Trace *single_session_traces[MAX_SESSION_COUNT];
} AnomalyClassifierInput;

/* Sets the `anomaly`, `anomaly_cause`, `multi_transaction_sessions` and `rolled_back_sessions`
 * fields of `checked_trace`, whose comparison must be anomalous. */
void classify_anomaly(CheckedTrace *checked_trace, const AnomalyClassifierInput *input);
