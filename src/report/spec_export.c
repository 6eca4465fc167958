#include "report/spec_export.h"

#include "base/escape.h"
#include "checker/verdict_policy.h"
#include "report/step_export.h"
#include "sql/sql_text.h"
#include "trace/schedule_text.h"

static void append_absolute_path(GString *text, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, nullptr);
    sql_append_identifier(text, absolute);
    g_string_append_c(text, '\n');
}

static void append_setups(GString *text, const LevelFindings *level) {
    if (level->initial_state_dump) {
        g_string_append_printf(text, "setup {\n%s}\n", level->initial_state_dump);
        return;
    }
    EACH (const SetupBlock, setup, level->spec->setups)
        if (setup->sql)
            g_string_append_printf(text, "setup { %s }\n", setup->sql->text);
        else
            append_absolute_path(g_string_append(text, "setup from "), setup->path);
}

/* Appends the invariants that the spec requires to hold. The exported spec has no variables, so an
 * invariant with placeholders is exported only if it was violated, with the values substituted. */
static void append_invariants(GString *text, const CheckedTrace *checked_trace) {
    const VerdictPolicy policy = {checked_trace->spec, checked_trace->trace->level,
                                  checked_trace->trace};
    EACH (const Invariant, invariant, checked_trace->spec->invariants) {
        const InvariantResult *result = trace_get_invariant(checked_trace->trace, invariant_index);
        const char *sql = invariant->sql->placeholders->len ? result->sql : invariant->sql->text;
        if (!sql || policy_can_violate_invariant(&policy, invariant_index))
            continue;
        schedule_append_name(g_string_append(text, "invariant "), invariant->name);
        g_string_append_printf(text, "%s%s { %s }\n", invariant->expects_no_rows ? " empty" : "",
                               invariant->is_checked_throughout ? " throughout" : "", sql);
    }
}

static void append_allow_and_expect_clauses(GString *text, const CheckedTrace *checked_trace) {
    const Spec *spec = checked_trace->spec;
    const VerdictPolicy policy = {spec, checked_trace->trace->level, checked_trace->trace};
    EACH (const char, sqlstate, spec->allowed_sqlstates)
        g_string_append_printf(text, "allow %s\n", sqlstate);
    g_string_append(text, spec->allows_unfinished ? "allow unfinished\n" : "");
    g_string_append(text, checked_trace->anomaly &&
                                  policy_is_anomaly_allowed(&policy, checked_trace->anomaly)
                              ? "allow anomaly\n"
                              : "");
    EACH (const Expectation, expectation, spec->expectations)
        if (expectation->claim == CLAIM_SQL && expectation->mode != EXPECT_SOMETIMES &&
            !expectation->sql->placeholders->len && !checked_trace->trace->timeout_description &&
            trace_get_expectation(checked_trace->trace, expectation_index)->is_condition_true)
            g_string_append_printf(text, "expect %s{ %s }\n",
                                   expectation->mode == EXPECT_NEVER ? "never " : "",
                                   expectation->sql->text);
}

char *spec_export_format_failure(const LevelFindings *level, const Violation *violation) {
    const CheckedTrace *checked_trace = violation->counterexample;
    g_autofree char *label = spec_format_label(level->spec);
    g_autofree char *description = g_strdup_printf("A failure of %s: %s.", label, violation->title);
    g_autofree char *printable = escape_unprintable(description);
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "# %s\nisolation %s\n\n", printable,
                    isolation_level_get_short_name(level->level));
    if (!level->spec->has_commands) {
        g_autofree char *schedule = trace_format_schedule(checked_trace->trace, nullptr);
        append_absolute_path(g_string_append(text, "include "), level->spec->path);
        g_string_append_printf(text, "permutation %s\n", schedule);
        return g_string_free(text, FALSE);
    }

    g_autoptr(GString) permutation = g_string_new("permutation");
    append_setups(text, level);
    step_export_append_sessions(text, permutation, checked_trace);
    g_string_append_c(text, '\n');
    append_invariants(text, checked_trace);
    append_allow_and_expect_clauses(text, checked_trace);
    g_string_append(text, permutation->str);
    return g_string_free(text, FALSE);
}
