#include "checker/verdict_policy.h"

/* Returns true if the expectation at `index` applies and states that `claim` holds always or
 * sometimes. */
static bool is_claim_expected(const VerdictPolicy *policy, guint index, ClaimKind claim) {
    const Expectation *expectation = policy->spec->expectations->pdata[index];
    if (expectation->claim != claim || expectation->mode == EXPECT_NEVER)
        return false;
    return policy->trace ? trace_get_expectation(policy->trace, index)->is_condition_true
                         : expectation_is_applicable(expectation, policy->level, nullptr);
}

bool policy_is_error_allowed(const VerdictPolicy *policy, BitSet sessions, int step,
                             const char *sqlstate) {
    EACH (const Expectation, expectation, policy->spec->expectations) {
        const bool matches_step =
            (expectation->sessions & sessions) &&
            (expectation->step_index == STEP_ANY || expectation->step_index == step);
        if (is_claim_expected(policy, expectation_index, CLAIM_FAILS) && matches_step &&
            sqlstate_is_in_list(expectation->sqlstates, sqlstate))
            return true;
    }
    return g_str_equal(sqlstate, "40001") ||
           sqlstate_is_in_list(policy->spec->allowed_sqlstates, sqlstate);
}

bool policy_can_violate_invariant(const VerdictPolicy *policy, guint invariant_index) {
    EACH (const Expectation, expectation, policy->spec->expectations)
        if (is_claim_expected(policy, expectation_index, CLAIM_BREAKS) &&
            expectation->invariant_index == (int)invariant_index)
            return true;
    return false;
}

bool policy_is_unfinished_allowed(const VerdictPolicy *policy) {
    return policy->spec->allows_unfinished;
}

bool policy_is_anomaly_allowed(const VerdictPolicy *policy, AnomalyKind anomaly) {
    EACH (const Expectation, expectation, policy->spec->expectations) {
        /* An unclassified anomaly matches an expectation of any anomaly kind. */
        const bool matches_kind =
            !expectation->anomaly || anomaly == ANOMALY_OTHER || anomaly == expectation->anomaly;
        if (is_claim_expected(policy, expectation_index, CLAIM_ANOMALY) && matches_kind)
            return true;
    }
    EACH_ITEM (const InvariantResult, invariant, policy->trace->invariants)
        if (invariant->is_violated && policy_can_violate_invariant(policy, invariant_index))
            return true;
    return bitset_contains(policy->spec->allowed_anomalies, (int)anomaly);
}

bool policy_is_every_anomaly_allowed(const Spec *spec, IsolationLevel level) {
    const VerdictPolicy level_policy = {spec, level, nullptr};
    EACH (const Expectation, expectation, spec->expectations)
        if (is_claim_expected(&level_policy, expectation_index, CLAIM_ANOMALY) &&
            !expectation->condition && !expectation->anomaly)
            return true;
    return spec->allowed_anomalies == ALL_ANOMALIES;
}

Verdict policy_compute_verdict(const GPtrArray *violations, const AbortReason *reason,
                               bool is_skipped) {
    if (reason->message && error_code_is_fault(reason->code))
        return VERDICT_ERROR;
    if (violations->len)
        return VERDICT_FAIL;
    return reason->message ? VERDICT_INCOMPLETE : is_skipped ? VERDICT_SKIPPED : VERDICT_PASS;
}
