#include "checker/verdict_accumulator.h"

#include "checker/claims.h"
#include "checker/concurrent_statements.h"
#include "checker/example_selection.h"
#include "checker/http_rejections.h"
#include "checker/notes.h"
#include "checker/verdict_policy.h"
#include "serializability/transaction_spans.h"

/* Beyond these limits, `outcome_count` is a lower bound. The verdict does not depend on that
 * count. */
constexpr int MAX_OUTCOME_COUNT = 500000;
constexpr int MAX_SYMMETRIC_OUTCOME_COUNT = 5040;

typedef struct {
    /* the number of schedules in which the expectation's condition is true */
    int64_t applicable_count;
    int64_t satisfied_count;
} ExpectationCounts;

struct VerdictAccumulator {
    LevelFindings *findings;
    GHashTable *outcome_hashes;
    GHashTable *violations_by_key;     /* maps a source position and a title to a Violation */
    GHashTable *executed_permutations; /* set of Permutations */
    ExpectationCounts *expectation_counts;
    GHashTable *executed_steps; /* set of the Steps that some schedule sent */
    GHashTable *reached_steps;
    GHashTable *masked_columns; /* set of the column names that the serial comparison masked */
    HttpRejections *http_rejections;
    int example_score;
    /* The first reason why a schedule represented orders that were not run; may be NULL. */
    char *incomplete_reason;
    GPtrArray *current_violations; /* the Violations of the trace that is being added */
};

VerdictAccumulator *accumulator_new(LevelFindings *findings) {
    VerdictAccumulator *accumulator = g_new(VerdictAccumulator, 1);
    *accumulator = (VerdictAccumulator){
        .findings = findings,
        .outcome_hashes = g_hash_table_new(nullptr, nullptr),
        .violations_by_key = string_set_new(),
        .executed_permutations = g_hash_table_new(nullptr, nullptr),
        .expectation_counts = g_new0(ExpectationCounts, findings->spec->expectations->len),
        .executed_steps = g_hash_table_new(nullptr, nullptr),
        .reached_steps = g_hash_table_new(nullptr, nullptr),
        .masked_columns = string_set_new(),
        .http_rejections = http_rejections_new(),
        .example_score = -1,
        .current_violations = g_ptr_array_new()};
    return accumulator;
}

void accumulator_free(VerdictAccumulator *accumulator) {
    g_hash_table_unref(accumulator->outcome_hashes);
    g_hash_table_unref(accumulator->violations_by_key);
    g_hash_table_unref(accumulator->executed_permutations);
    g_hash_table_unref(accumulator->executed_steps);
    g_hash_table_unref(accumulator->reached_steps);
    g_hash_table_unref(accumulator->masked_columns);
    http_rejections_free(accumulator->http_rejections);
    g_ptr_array_unref(accumulator->current_violations);
    g_free(accumulator->expectation_counts);
    g_free(accumulator->incomplete_reason);
    g_free(accumulator);
}

G_GNUC_PRINTF(4, 5)
static void record_violation(VerdictAccumulator *accumulator, CheckedTrace *checked_trace,
                             SourcePosition position, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *title = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *key = g_strdup_printf("%p %s", (const void *)position.pointer, title);
    Violation *violation = g_hash_table_lookup(accumulator->violations_by_key, key);
    if (!violation) {
        violation = g_new(Violation, 1);
        *violation = (Violation){.title = g_steal_pointer(&title), .position = position};
        g_ptr_array_add(accumulator->findings->violations, violation);
        g_hash_table_insert(accumulator->violations_by_key, g_steal_pointer(&key), violation);
    }
    if (!checked_trace || g_ptr_array_find(accumulator->current_violations, violation, nullptr))
        return;
    g_ptr_array_add(accumulator->current_violations, violation);
    violation->schedule_count++;
    select_lower_cost_counterexample(&violation->counterexample, checked_trace);
}

static VerdictPolicy build_policy(const CheckedTrace *checked_trace) {
    return (VerdictPolicy){checked_trace->spec, checked_trace->trace->level, checked_trace->trace};
}

static SourcePosition get_spec_position(const Spec *spec) {
    return ((const SessionDef *)spec->session_defs->pdata[0])->position;
}

static SourcePosition get_execution_position(const Spec *spec, const StepExecution *execution) {
    return execution->position.source ? execution->position
                                      : spec_get_session(spec, execution->session)->def->position;
}

static void check_response(VerdictAccumulator *accumulator, CheckedTrace *checked_trace,
                           const StepExecution *execution, const Step *step) {
    if (!execution->response->has_failed ||
        spec_is_status_allowed(checked_trace->spec, execution->response->status))
        return;
    const StepExecution *cause = execution_find_last_request_error(checked_trace->trace, execution);
    record_violation(accumulator, checked_trace, execution->position, "step %s %s%s%s", step->name,
                     execution->response->status_text, cause ? ", after " : "",
                     cause ? execution_get_sqlstate(cause) : "");
}

/* Records the violations of `execution`. The titles use the names from the spec, so the copies of a
 * session share their violations. */
static void check_execution(VerdictAccumulator *accumulator, CheckedTrace *checked_trace,
                            const StepExecution *execution) {
    const Trace *trace = checked_trace->trace;
    const VerdictPolicy policy = build_policy(checked_trace);
    const SessionDef *session_def = spec_get_session(checked_trace->spec, execution->session)->def;
    const SourcePosition position = get_execution_position(checked_trace->spec, execution);
    const char *sqlstate = execution_get_sqlstate(execution);
    if (execution->fault_sqlstate || execution->is_error_caught ||
        execution->next_action == NEXT_ACTION_RETRY)
        return;
    if (execution->next_action == NEXT_ACTION_STOP &&
        trace_get_session(trace, execution->session)->has_exhausted_retries) {
        record_violation(accumulator, checked_trace, session_def->position,
                         "session %s runs out of attempts (retry %d)", session_def->name,
                         session_def->max_retry_count);
        return;
    }
    if (execution->response)
        check_response(accumulator, checked_trace, execution,
                       session_def_get_step(session_def, execution->step));
    if (!sqlstate ||
        policy_is_error_allowed(&policy, BIT(execution->session), execution->step, sqlstate) ||
        !execution_is_final_attempt(trace, execution))
        return;
    /* SQLSTATE class 42 is an error in the SQL text, which only the message identifies. */
    if (execution->step >= 0 && g_str_has_prefix(sqlstate, "42"))
        record_violation(accumulator, checked_trace, position, "step %s fails with %s (%s)",
                         session_def_get_step(session_def, execution->step)->name, sqlstate,
                         reply_get_error(execution->reply)->message);
    else if (execution->step >= 0)
        record_violation(accumulator, checked_trace, position, "step %s fails with %s",
                         session_def_get_step(session_def, execution->step)->name, sqlstate);
    else
        record_violation(accumulator, checked_trace, position, "the %s of %s fails with %s",
                         execution->name, session_def->name, sqlstate);
}

static void check_executions(VerdictAccumulator *accumulator, CheckedTrace *checked_trace) {
    g_autoptr(GPtrArray) seen_sqlstates = g_ptr_array_new();
    bool was_blocked = false;
    EACH (const StepExecution, execution, checked_trace->trace->executions) {
        const char *sqlstate = execution_get_sqlstate(execution);
        if (sqlstate && !sqlstate_is_in_list(seen_sqlstates, sqlstate)) {
            g_ptr_array_add(seen_sqlstates, (char *)sqlstate);
            sqlstate_counts_add(accumulator->findings->sqlstate_counts, sqlstate, 1);
        }
        const SessionDef *session_def =
            spec_get_session(checked_trace->spec, execution->session)->def;
        Step *step = execution->step >= 0 ? session_def->steps->pdata[execution->step] : nullptr;
        g_hash_table_add(accumulator->reached_steps, step);
        g_hash_table_add(accumulator->executed_steps, execution->is_skipped ? nullptr : step);
        if (execution->response && !checked_trace->permutation)
            http_rejections_record_response(accumulator->http_rejections, checked_trace->spec, step,
                                            execution);
        was_blocked |= execution->was_blocked;
        check_execution(accumulator, checked_trace, execution);
    }
    accumulator->findings->blocked_count += was_blocked;
}

static bool is_step_expectation(const Expectation *expectation) {
    return claim_has_session_subject(expectation->claim) && expectation->step_index != STEP_ANY;
}

static bool is_expectation_step_executed(const CheckedTrace *checked_trace,
                                         const Expectation *expectation) {
    const bool is_in_scope =
        !expectation->permutation || expectation->permutation == checked_trace->permutation;
    EACH_BIT (session,
              is_in_scope && is_step_expectation(expectation) ? expectation->sessions : 0) {
        const StepExecution *execution =
            trace_find_last_execution(checked_trace->trace, session, expectation->step_index);
        if (execution && !execution->is_skipped)
            return true;
    }
    return false;
}

/* Checks `checked_trace` against each expectation. Returns the number of `sometimes` expectations
 * that are satisfied. */
static int check_trace_expectations(VerdictAccumulator *accumulator, CheckedTrace *checked_trace) {
    const Trace *trace = checked_trace->trace;
    int existential_count = 0;
    EACH (const Expectation, expectation, checked_trace->spec->expectations) {
        bool *is_executed = &accumulator->findings->is_step_executed[expectation_index];
        *is_executed = *is_executed || is_expectation_step_executed(checked_trace, expectation);
        const bool is_undecided = expectation->claim == CLAIM_ANOMALY &&
                                  checked_trace->comparison &&
                                  checked_trace->comparison->is_undecided;
        if (!trace_get_expectation(trace, expectation_index)->is_condition_true || is_undecided)
            continue;
        const bool is_satisfied = claim_is_satisfied(checked_trace, expectation_index);
        accumulator->expectation_counts[expectation_index].applicable_count++;
        accumulator->expectation_counts[expectation_index].satisfied_count += is_satisfied;
        existential_count += is_satisfied && expectation->mode == EXPECT_SOMETIMES;
        if (expectation->mode != EXPECT_SOMETIMES &&
            is_satisfied != (expectation->mode == EXPECT_ALWAYS))
            record_violation(accumulator, checked_trace, expectation->position, "not met: %s",
                             expectation->text);
    }
    return existential_count;
}

static void check_final_state(VerdictAccumulator *accumulator, CheckedTrace *checked_trace) {
    const Trace *trace = checked_trace->trace;
    const Spec *spec = checked_trace->spec;
    const VerdictPolicy policy = build_policy(checked_trace);
    LevelFindings *findings = accumulator->findings;
    EACH (const Invariant, invariant, spec->invariants) {
        const bool is_violated = trace_get_invariant(trace, invariant_index)->is_violated;
        findings->invariant_violation_counts[invariant_index] += is_violated;
        if (is_violated && !policy_can_violate_invariant(&policy, invariant_index))
            record_violation(accumulator, checked_trace, invariant->position, "invariant %s breaks",
                             invariant->name);
    }
    findings->unfinished_count += trace->incomplete_reason != nullptr;
    if (trace->incomplete_reason && !policy_is_unfinished_allowed(&policy))
        record_violation(accumulator, checked_trace, get_spec_position(spec),
                         "a schedule is left unfinished");

    for (guint i = 0;
         checked_trace->comparison && i < checked_trace->comparison->masked_columns->len; i++)
        g_hash_table_add(accumulator->masked_columns,
                         g_strdup(checked_trace->comparison->masked_columns->pdata[i]));
    findings->undecided_count +=
        checked_trace->comparison && checked_trace->comparison->is_undecided;
    findings->anomalous_count += checked_trace->anomaly != ANOMALY_NONE;
    findings->anomaly_counts[checked_trace->anomaly] += checked_trace->anomaly != ANOMALY_NONE;
    if (checked_trace->anomaly && !policy_is_anomaly_allowed(&policy, checked_trace->anomaly))
        record_violation(accumulator, checked_trace, get_spec_position(spec),
                         "%s: the outcome matches no serial order",
                         anomaly_get_name(checked_trace->anomaly));
}

/* Adds the outcome for each permutation of the symmetric sessions from `first_session` on, and
 * decrements `*remaining_count` for each. Stops when that count reaches 0. */
static void add_symmetric_outcomes(VerdictAccumulator *accumulator, OutcomeDigest *outcome,
                                   const BitSet *symmetric_sessions, int first_session,
                                   int *remaining_count) {
    while (first_session < outcome->session_count &&
           !(symmetric_sessions && symmetric_sessions[first_session]))
        first_session++;
    if (first_session >= outcome->session_count) {
        const uint64_t hash = outcome_digest_hash(outcome);
        if (g_hash_table_add(accumulator->outcome_hashes, GSIZE_TO_POINTER(hash)))
            accumulator->findings->outcome_digest += hash;
        --*remaining_count;
        return;
    }
    EACH_BIT (other_session, *remaining_count > 0
                                 ? symmetric_sessions[first_session] & ~(BIT(first_session) - 1)
                                 : 0) {
        const uint64_t first_digest = outcome->session_digests[first_session],
                       other_digest = outcome->session_digests[other_session];
        if (other_session != first_session && first_digest == other_digest)
            continue;
        outcome->session_digests[first_session] = other_digest;
        outcome->session_digests[other_session] = first_digest;
        add_symmetric_outcomes(accumulator, outcome, symmetric_sessions, first_session + 1,
                               remaining_count);
        outcome->session_digests[other_session] = other_digest;
        outcome->session_digests[first_session] = first_digest;
    }
}

static void add_outcome(VerdictAccumulator *accumulator, const OutcomeDigest *outcome,
                        const BitSet *symmetric_sessions) {
    if (g_hash_table_size(accumulator->outcome_hashes) >= MAX_OUTCOME_COUNT ||
        g_hash_table_contains(accumulator->outcome_hashes,
                              GSIZE_TO_POINTER(outcome_digest_hash(outcome))))
        return;
    OutcomeDigest permuted = *outcome;
    int remaining_count = MAX_SYMMETRIC_OUTCOME_COUNT;
    add_symmetric_outcomes(accumulator, &permuted, symmetric_sessions, 0, &remaining_count);
    accumulator->findings->outcome_count = g_hash_table_size(accumulator->outcome_hashes);
}

uint64_t accumulator_add_trace(VerdictAccumulator *accumulator, CheckedTrace *checked_trace,
                               const OutcomeDigest *outcome, const BitSet *symmetric_sessions) {
    const Trace *trace = checked_trace->trace;
    LevelFindings *findings = accumulator->findings;
    findings->schedule_count++;
    findings->racy_count += trace->has_uncontrolled_race;
    accumulator->incomplete_reason = accumulator->incomplete_reason
                                         ? accumulator->incomplete_reason
                                         : g_strdup(trace->uninstrumented_reason);
    if (!accumulator->incomplete_reason && !findings->uses_whole_steps)
        accumulator->incomplete_reason =
            concurrent_statements_find_race(checked_trace->spec, trace);
    findings->skipped_check_count += trace->skipped_check_count;
    g_hash_table_add(accumulator->executed_permutations, (Permutation *)checked_trace->permutation);
    g_ptr_array_set_size(accumulator->current_violations, 0);
    ExampleScore score_inputs = {0};
    if (trace->timeout_description) {
        const StepExecution *execution = trace_get_event(trace, trace->events->len - 1)->execution;
        record_violation(accumulator, checked_trace,
                         execution ? get_execution_position(checked_trace->spec, execution)
                                   : get_spec_position(checked_trace->spec),
                         "%s", trace->timeout_description);
    } else {
        add_outcome(accumulator, outcome, symmetric_sessions);
        check_executions(accumulator, checked_trace);
        score_inputs.satisfied_existential_count =
            check_trace_expectations(accumulator, checked_trace);
        check_final_state(accumulator, checked_trace);
        notes_add_from_trace(findings, checked_trace);
    }
    score_inputs.has_violation = accumulator->current_violations->len > 0;
    uint64_t kind = (uint64_t)select_best_example(&findings->example, &accumulator->example_score,
                                                  checked_trace, score_inputs);
    EACH (const Violation, violation, accumulator->current_violations)
        kind = hash_add_string(kind, violation->title);
    return kind;
}

bool accumulator_has_met_existentials(const VerdictAccumulator *accumulator) {
    EACH (const Expectation, expectation, accumulator->findings->spec->expectations)
        if (expectation->mode == EXPECT_SOMETIMES &&
            !accumulator->expectation_counts[expectation_index].satisfied_count &&
            expectation_is_applicable(expectation, accumulator->findings->level,
                                      expectation->permutation))
            return false;
    return true;
}

static void finalize_expectations(VerdictAccumulator *accumulator, SearchCoverage coverage) {
    LevelFindings *findings = accumulator->findings;
    EACH (const Expectation, expectation, findings->spec->expectations) {
        const ExpectationCounts *counts = &accumulator->expectation_counts[expectation_index];
        const bool is_executed =
            !expectation->permutation ||
            g_hash_table_contains(accumulator->executed_permutations, expectation->permutation);
        if (!expectation_is_applicable(expectation, findings->level, expectation->permutation) ||
            coverage == SEARCH_COVERAGE_ONE_SCHEDULE)
            continue;
        findings->is_expectation_checked[expectation_index] =
            is_executed && coverage == SEARCH_COVERAGE_ALL;
        if (expectation->claim == CLAIM_ANOMALY && findings->undecided_count &&
            !(expectation->mode == EXPECT_SOMETIMES && counts->satisfied_count))
            abort_reason_set_incomplete(&findings->abort_reason,
                                        "the serial comparison cannot settle: %s",
                                        expectation->text);
        else if (!is_executed && coverage != SEARCH_COVERAGE_ABORTED)
            level_findings_add_note(
                findings,
                "expectations that belong to a permutation were left out, with the permutations");
        else if (expectation->mode == EXPECT_SOMETIMES && !counts->satisfied_count &&
                 coverage == SEARCH_COVERAGE_ALL && !findings->racy_count)
            record_violation(accumulator, nullptr, expectation->position, "met in no schedule: %s",
                             expectation->text);
        else if (expectation->mode == EXPECT_SOMETIMES && !counts->satisfied_count)
            abort_reason_set_incomplete(&findings->abort_reason, "not yet met: %s",
                                        expectation->text);
        else if (!counts->applicable_count && coverage == SEARCH_COVERAGE_ALL)
            level_findings_add_note(findings, "its condition held in no schedule: %s",
                                    expectation->text);
    }
}

/* Orders violations with a counterexample first, then by line in the spec, then by title. */
static int compare_violations(const void *left, const void *right) {
    const Violation *a = *(Violation *const *)left, *b = *(Violation *const *)right;
    if (!a->counterexample != !b->counterexample)
        return a->counterexample ? -1 : 1;
    const int line_difference =
        source_position_get_line(a->position) - source_position_get_line(b->position);
    return line_difference ? line_difference : strcmp(a->title, b->title);
}

void accumulator_finalize_findings(VerdictAccumulator *accumulator, SearchCoverage coverage) {
    LevelFindings *findings = accumulator->findings;
    g_autoptr(GError) rejection_error = nullptr;
    if (coverage != SEARCH_COVERAGE_ABORTED &&
        !http_rejections_check_steps(accumulator->http_rejections, findings->spec,
                                     &rejection_error))
        abort_reason_set_from_error(&findings->abort_reason, rejection_error);
    if (accumulator->incomplete_reason && coverage != SEARCH_COVERAGE_ONE_SCHEDULE)
        abort_reason_set_incomplete(&findings->abort_reason, "%s", accumulator->incomplete_reason);
    finalize_expectations(accumulator, coverage);
    if (findings->undecided_count &&
        !policy_is_every_anomaly_allowed(findings->spec, findings->level))
        abort_reason_set_incomplete(
            &findings->abort_reason,
            "the serial comparison is undecided: there are more than 720 orders, or setup "
            "gives other rows each time; `allow anomaly` leaves the verdict to the invariants");
    const bool has_run_all_requested =
        coverage == SEARCH_COVERAGE_ALL || coverage == SEARCH_COVERAGE_ONE_SCHEDULE;
    notes_add_from_findings(findings);
    notes_add_masked_columns(findings, accumulator->masked_columns);
    if (has_run_all_requested)
        notes_add_unexecuted_steps(findings, accumulator->reached_steps,
                                   accumulator->executed_steps);
    g_ptr_array_sort(findings->violations, compare_violations);
    findings->is_sampled = coverage == SEARCH_COVERAGE_SAMPLE;
    findings->is_partial = coverage == SEARCH_COVERAGE_PARTIAL;
    findings->is_complete =
        has_run_all_requested && !findings->abort_reason.message && !findings->racy_count;
    findings->verdict =
        policy_compute_verdict(findings->violations, &findings->abort_reason, false);
}

void check_expectation_steps_executed(SpecFindings *findings) {
    EACH (const Expectation, expectation, findings->spec->expectations) {
        bool is_checked = false, is_executed = !is_step_expectation(expectation);
        EACH (const LevelFindings, level, findings->levels) {
            is_checked |= level->is_expectation_checked[expectation_index];
            is_executed |= level->is_expectation_checked[expectation_index] &&
                           level->is_step_executed[expectation_index];
        }
        g_autoptr(GError) error = nullptr;
        if (!is_checked || is_executed || findings->error.message)
            continue;
        source_position_set_error(&error, expectation->position,
                                  "this expectation is about a step that ran in no schedule");
        abort_reason_set_from_error(&findings->error, error);
    }
}
