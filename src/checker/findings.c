#include "checker/findings.h"

const char *verdict_get_name(Verdict verdict) {
    static const char *const NAMES[] = {[VERDICT_SKIPPED] = "skipped",
                                        [VERDICT_PASS] = "pass",
                                        [VERDICT_INCOMPLETE] = "incomplete",
                                        [VERDICT_FAIL] = "fail",
                                        [VERDICT_ERROR] = "error"};
    return NAMES[verdict];
}

/* Returns the more severe of `left` and `right`, which is their combined verdict. */
static Verdict select_more_severe_verdict(Verdict left, Verdict right) {
    static const int SEVERITIES[] = {[VERDICT_SKIPPED] = 0,
                                     [VERDICT_PASS] = 1,
                                     [VERDICT_INCOMPLETE] = 2,
                                     [VERDICT_FAIL] = 3,
                                     [VERDICT_ERROR] = 4};
    return SEVERITIES[left] >= SEVERITIES[right] ? left : right;
}

void abort_reason_set_from_error(AbortReason *reason, const GError *error) {
    if (!reason->message)
        *reason = (AbortReason){g_strdup(error->message), (ErrorCode)error->code,
                                error_get_details(error)->location};
}

void abort_reason_set_incomplete(AbortReason *reason, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!reason->message)
        *reason =
            (AbortReason){.message = g_strdup_vprintf(format, arguments), .code = ERROR_INCOMPLETE};
    va_end(arguments);
}

void violation_free(Violation *violation) {
    g_free(violation->title);
    checked_trace_unref(violation->counterexample);
    g_free(violation);
}

void sqlstate_counts_add(GArray *counts, const char *sqlstate, int64_t count) {
    guint index = 0;
    while (index < counts->len &&
           strcmp(g_array_index(counts, SqlstateCount, index).sqlstate, sqlstate) < 0)
        index++;
    if (index == counts->len ||
        !g_str_equal(g_array_index(counts, SqlstateCount, index).sqlstate, sqlstate)) {
        SqlstateCount entry = {.count = 0};
        g_strlcpy(entry.sqlstate, sqlstate, sizeof entry.sqlstate);
        g_array_insert_val(counts, index, entry);
    }
    g_array_index(counts, SqlstateCount, index).count += count;
}

LevelFindings *level_findings_new(const Spec *spec, IsolationLevel level) {
    LevelFindings *findings = g_new(LevelFindings, 1);
    *findings = (LevelFindings){
        .spec = spec,
        .level = level,
        .verdict = VERDICT_INCOMPLETE,
        .completed_preemption_bound = -1,
        .invariant_violation_counts = g_new0(int64_t, spec->invariants->len),
        .is_expectation_checked = g_new0(bool, spec->expectations->len),
        .is_step_executed = g_new0(bool, spec->expectations->len),
        .sqlstate_counts = g_array_new(FALSE, FALSE, sizeof(SqlstateCount)),
        .violations = g_ptr_array_new_with_free_func((GDestroyNotify)violation_free),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    return findings;
}

static void level_findings_free(void *data) {
    LevelFindings *findings = data;
    g_free(findings->abort_reason.message);
    g_free(findings->invariant_violation_counts);
    g_free(findings->is_expectation_checked);
    g_free(findings->is_step_executed);
    g_array_unref(findings->sqlstate_counts);
    g_ptr_array_unref(findings->violations);
    g_ptr_array_unref(findings->notes);
    checked_trace_unref(findings->example);
    g_clear_pointer(&findings->initial_state_dump, g_ref_string_release);
    g_clear_pointer(&findings->observed_relations, g_ptr_array_unref);
    g_free(findings);
}

void level_findings_reset(LevelFindings *findings) {
    LevelFindings *replacement = level_findings_new(findings->spec, findings->level);
    const LevelFindings previous = *findings;
    *findings = *replacement;
    *replacement = previous;
    level_findings_free(replacement);
}

void level_findings_add_note(LevelFindings *level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(level->notes, note, g_str_equal, nullptr))
        g_ptr_array_add(level->notes, g_steal_pointer(&note));
}

LoadFindings *load_findings_new(const Spec *spec, IsolationLevel level, int client_count) {
    LoadFindings *findings = g_new(LoadFindings, 1);
    *findings = (LoadFindings){
        .spec = spec,
        .level = level,
        .client_count = client_count,
        .verdict = VERDICT_INCOMPLETE,
        .lock_wait_ratio = -1,
        .wal_bytes_per_success = -1,
        .server_cpu_seconds = -1,
        .dead_tuple_count = -1,
        .sqlstate_counts = g_array_new(FALSE, FALSE, sizeof(SqlstateCount)),
        .invariants = invariant_result_list_new(),
        .violations = g_ptr_array_new_with_free_func((GDestroyNotify)violation_free),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    return findings;
}

static void load_findings_free(void *data) {
    LoadFindings *findings = data;
    g_array_unref(findings->invariants);
    g_free(findings->abort_reason.message);
    g_array_unref(findings->sqlstate_counts);
    g_ptr_array_unref(findings->violations);
    g_ptr_array_unref(findings->notes);
    g_free(findings);
}

static void spec_findings_free(void *data) {
    SpecFindings *findings = data;
    g_free(findings->path);
    g_free(findings->error.message);
    g_ptr_array_unref(findings->levels);
    g_free(findings);
}

Findings *findings_new(void) {
    Findings *findings = g_new0(Findings, 1);
    findings->specs = g_ptr_array_new_with_free_func(spec_findings_free);
    findings->loads = g_ptr_array_new_with_free_func(load_findings_free);
    findings->owned_specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_free);
    return findings;
}

void findings_free(Findings *findings) {
    g_ptr_array_unref(findings->specs);
    g_ptr_array_unref(findings->loads);
    g_ptr_array_unref(findings->owned_specs);
    g_free(findings->replay_prefix);
    g_free(findings->replay_suffix);
    g_free(findings->server_version);
    g_free(findings);
}

SpecFindings *findings_add_spec(Findings *findings, const char *path, const Spec *spec) {
    SpecFindings *spec_findings = g_new(SpecFindings, 1);
    *spec_findings = (SpecFindings){
        g_strdup(path), spec, {0}, g_ptr_array_new_with_free_func(level_findings_free)};
    g_ptr_array_add(findings->specs, spec_findings);
    return spec_findings;
}

Verdict spec_findings_get_verdict(const SpecFindings *findings) {
    Verdict verdict = findings->error.message ? VERDICT_ERROR : VERDICT_SKIPPED;
    EACH (const LevelFindings, level, findings->levels)
        verdict = select_more_severe_verdict(verdict, level->verdict);
    return verdict;
}

const LevelFindings *find_lowest_passing_level(const SpecFindings *findings,
                                               IsolationLevel base_level) {
    EACH (const LevelFindings, level, findings->levels) {
        int64_t failure_count = level->anomalous_count + level->undecided_count;
        for (guint i = 0; i < level->spec->invariants->len; i++)
            failure_count += level->invariant_violation_counts[i];
        if (level->level > base_level && level->is_complete && !failure_count)
            return level;
    }
    return nullptr;
}

void findings_set_error(Findings *findings, const GError *error) {
    EACH (const SpecFindings, spec, findings->specs)
        EACH (LevelFindings, level, spec->levels) {
            level->verdict = VERDICT_ERROR;
            abort_reason_set_from_error(&level->abort_reason, error);
        }
    EACH (LoadFindings, load, findings->loads) {
        load->verdict = VERDICT_ERROR;
        abort_reason_set_from_error(&load->abort_reason, error);
    }
}

Verdict findings_get_verdict(const Findings *findings) {
    Verdict verdict = VERDICT_SKIPPED;
    EACH (const SpecFindings, spec, findings->specs)
        verdict = select_more_severe_verdict(verdict, spec_findings_get_verdict(spec));
    EACH (const LoadFindings, load, findings->loads)
        verdict = select_more_severe_verdict(verdict, load->verdict);
    return verdict;
}

int findings_get_exit_status(const Findings *findings) {
    const Verdict verdict = findings_get_verdict(findings);
    if (verdict != VERDICT_ERROR)
        return verdict == VERDICT_PASS   ? EXIT_PASS
               : verdict == VERDICT_FAIL ? EXIT_FAIL
                                         : EXIT_INCOMPLETE;
    bool has_server_error = false;
    EACH (const SpecFindings, spec, findings->specs)
        EACH (const LevelFindings, level, spec->levels)
            has_server_error |=
                level->verdict == VERDICT_ERROR && level->abort_reason.code == ERROR_SERVER;
    EACH (const LoadFindings, load, findings->loads)
        has_server_error |=
            load->verdict == VERDICT_ERROR && load->abort_reason.code == ERROR_SERVER;
    return has_server_error ? EXIT_NO_SERVER : EXIT_INVALID_INPUT;
}
