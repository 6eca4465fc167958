#include "checker/example_selection.h"

/* The weights of an example's score. Each weight exceeds the sum of all lower weights. */
constexpr int SCORE_VIOLATION = 2048;
constexpr int SCORE_VIOLATED_INVARIANT = 1024;
constexpr int SCORE_PER_EXISTENTIAL = 64;
constexpr int MAX_SCORED_EXISTENTIAL_COUNT = 7;
constexpr int SCORE_ANOMALY = 32;
constexpr int SCORE_ERROR_OR_RETRY = 16;
constexpr int SCORE_FAULT = 8;
constexpr int SCORE_CLASSIFIED_ANOMALY = 4;
constexpr int MAX_SCORED_WAIT_COUNT = 3;

static int count_context_switches(const Trace *trace) {
    int switch_count = 0;
    for (guint i = 1; i < trace->executions->len; i++)
        switch_count += ((const StepExecution *)trace->executions->pdata[i])->session !=
                        ((const StepExecution *)trace->executions->pdata[i - 1])->session;
    return switch_count;
}

static int count_events(const Trace *trace) {
    int count = 0;
    EACH_ITEM (const TraceEvent, event, trace->events)
        count += event->kind != TRACE_EVENT_PAUSE && event->kind != TRACE_EVENT_CONTINUE &&
                 !(event->execution && event->execution->is_driver_internal);
    return count;
}

static int64_t compare_actions(const SchedulerAction *a, const SchedulerAction *b) {
    const int64_t keys[] = {a->session - b->session, (int64_t)a->kind - b->kind,
                            (int64_t)a->fault - b->fault, a->value - b->value};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i])
            return keys[i];
    return 0;
}

/* Returns true if `candidate` precedes `best` in a total order: by pause count, event count and
 * context switch count, then by the first differing action. */
static bool has_lower_trace_cost(const CheckedTrace *candidate, const CheckedTrace *best) {
    const Trace *left = candidate->trace, *right = best->trace;
    if (candidate->pause_count != best->pause_count)
        return candidate->pause_count < best->pause_count;
    if (count_events(left) != count_events(right))
        return count_events(left) < count_events(right);
    if (count_context_switches(left) != count_context_switches(right))
        return count_context_switches(left) < count_context_switches(right);
    for (guint i = 0; i < MIN(left->decisions->len, right->decisions->len); i++) {
        const int64_t order = compare_actions(&trace_get_decision(left, i)->action,
                                              &trace_get_decision(right, i)->action);
        if (order)
            return order < 0;
    }
    return false;
}

static void replace_best_trace(CheckedTrace **best, CheckedTrace *checked_trace) {
    checked_trace_unref(*best);
    *best = checked_trace_ref(checked_trace);
}

void select_lower_cost_counterexample(CheckedTrace **best, CheckedTrace *candidate) {
    if (!*best || has_lower_trace_cost(candidate, *best))
        replace_best_trace(best, candidate);
}

static int compute_example_score(const CheckedTrace *checked_trace, ExampleScore score_inputs) {
    bool has_violated_invariant = false, has_error_or_retry = false, has_fault = false;
    int wait_count = 0;
    EACH_ITEM (const InvariantResult, invariant, checked_trace->trace->invariants)
        has_violated_invariant |= invariant->is_violated;
    EACH (const StepExecution, execution, checked_trace->trace->executions) {
        has_error_or_retry |=
            execution_get_sqlstate(execution) || execution->next_action == NEXT_ACTION_RETRY;
        has_fault |= execution->fault_sqlstate != nullptr;
        wait_count += execution->was_blocked;
    }
    const bool is_anomalous = checked_trace->anomaly != ANOMALY_NONE;
    return score_inputs.has_violation * SCORE_VIOLATION +
           has_violated_invariant * SCORE_VIOLATED_INVARIANT +
           MIN(score_inputs.satisfied_existential_count, MAX_SCORED_EXISTENTIAL_COUNT) *
               SCORE_PER_EXISTENTIAL +
           is_anomalous * SCORE_ANOMALY + has_error_or_retry * SCORE_ERROR_OR_RETRY +
           has_fault * SCORE_FAULT +
           (is_anomalous && checked_trace->anomaly != ANOMALY_OTHER) * SCORE_CLASSIFIED_ANOMALY +
           MIN(wait_count, MAX_SCORED_WAIT_COUNT);
}

int select_best_example(CheckedTrace **best, int *best_score, CheckedTrace *candidate,
                        ExampleScore score_inputs) {
    const int score = compute_example_score(candidate, score_inputs);
    bool is_better = !*best || score > *best_score;
    if (*best && score == *best_score) {
        /* Among schedules with score 0, the most interleaved one best demonstrates that the
         * sessions do not interfere. */
        const bool prefers_more_switches = !score && candidate->pause_count == (*best)->pause_count;
        const int switch_count_difference =
            prefers_more_switches
                ? count_context_switches(candidate->trace) - count_context_switches((*best)->trace)
                : 0;
        is_better = switch_count_difference ? switch_count_difference > 0
                                            : has_lower_trace_cost(candidate, *best);
    }
    if (is_better) {
        replace_best_trace(best, candidate);
        *best_score = score;
    }
    return score;
}
