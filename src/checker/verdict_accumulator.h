/* Accumulates the checked traces of one spec at one isolation level into a borrowed LevelFindings,
 * and computes the verdict. The result does not depend on the order in which traces are added. An
 * accumulator is not thread-safe. */
#pragma once

#include "checker/findings.h"
#include "serializability/outcome_digest.h"

typedef struct VerdictAccumulator VerdictAccumulator;

VerdictAccumulator *accumulator_new(LevelFindings *findings);
void accumulator_free(VerdictAccumulator *accumulator);

/* Adds `checked_trace` and its `outcome`. `symmetric_sessions` may be NULL; otherwise it holds, for
 * each session, the set of interchangeable sessions of which only one permutation is run. The
 * outcomes of the other permutations are counted too. Returns a digest that is equal for traces
 * with the same violations and the same rank as an example. */
uint64_t accumulator_add_trace(VerdictAccumulator *accumulator, CheckedTrace *checked_trace,
                               const OutcomeDigest *outcome, const BitSet *symmetric_sessions);

/* Returns true if some trace has satisfied each applicable `sometimes` expectation. */
bool accumulator_has_met_existentials(const VerdictAccumulator *accumulator);

typedef enum : uint8_t {
    SEARCH_COVERAGE_ALL,
    /* The user named one schedule, which need not satisfy the `sometimes` expectations. */
    SEARCH_COVERAGE_ONE_SCHEDULE,
    SEARCH_COVERAGE_SAMPLE,
    SEARCH_COVERAGE_PARTIAL, /* all schedules up to a preemption bound, or of one shard */
    SEARCH_COVERAGE_ABORTED, /* `findings->abort_reason` holds the reason. */
} SearchCoverage;

/* Sets the verdict and the notes of the findings. Call once, after the last trace. */
void accumulator_finalize_findings(VerdictAccumulator *accumulator, SearchCoverage coverage);

/* Sets `findings->error` if an expectation names a step that ran in no schedule. Call after all
 * levels have finished. */
void check_expectation_steps_executed(SpecFindings *findings);
