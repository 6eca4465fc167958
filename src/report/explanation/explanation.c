#include "report/explanation/explanation.h"

#include "base/escape.h"
#include "serializability/result_summary.h"
#include "trace/schedule_text.h"

char *explanation_format_observations(const LevelFindings *level) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    for (AnomalyKind kind = ANOMALY_NONE + 1; kind < ANOMALY_COUNT; kind++)
        if (level->anomaly_counts[kind] && (kind != ANOMALY_OTHER || !parts->len))
            g_ptr_array_add(parts,
                            (char *)(kind == ANOMALY_OTHER ? "anomaly" : anomaly_get_name(kind)));
    for (guint i = 0; !parts->len && i < level->spec->invariants->len; i++)
        if (level->invariant_violation_counts[i])
            g_ptr_array_add(parts, (char *)"broken");
    for (guint i = 0; i < level->sqlstate_counts->len; i++)
        g_ptr_array_add(parts, g_array_index(level->sqlstate_counts, SqlstateCount, i).sqlstate);
    if (!parts->len && level->blocked_count)
        g_ptr_array_add(parts, (char *)"waits");
    return join_strings(parts, ", ");
}

char *explanation_format_matrix_cell(const LevelFindings *level) {
    g_autofree char *observations = explanation_format_observations(level);
    const bool is_partial_pass =
        (level->is_sampled || level->is_partial) && level->verdict == VERDICT_PASS;
    const char *verdict = !is_partial_pass    ? verdict_get_label(level->verdict)
                          : level->is_sampled ? "sample passes"
                                              : "part passes";
    return *observations ? g_strdup_printf("%s (%s)", verdict, observations) : g_strdup(verdict);
}

char *explanation_format_coverage(const LevelFindings *level) {
    const char *coverage = level->is_sampled     ? "a sample"
                           : level->is_partial   ? "the part asked for"
                           : level->racy_count   ? "some racy"
                           : !level->is_complete ? "search incomplete"
                           : level->is_reduced   ? "complete: the rest are equivalent"
                                                 : "complete";
    return g_strdup_printf("%" PRId64 " schedule%s, %s", level->schedule_count,
                           get_plural_suffix(level->schedule_count), coverage);
}

char *explanation_format_violation(const Violation *violation, int64_t total_schedule_count) {
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%s:%d: %s", violation->position.source->path,
                    source_position_get_line(violation->position), violation->title);
    if (violation->schedule_count && total_schedule_count)
        g_string_append_printf(text, ", in %" PRId64 " of %" PRId64 " schedule%s",
                               violation->schedule_count, total_schedule_count,
                               get_plural_suffix(total_schedule_count));
    return g_string_free(text, FALSE);
}

char *explanation_format_summary(const Findings *findings) {
    static const char *const VERDICT_WORDS[] = {[VERDICT_SKIPPED] = "skipped",
                                                [VERDICT_PASS] = "passed",
                                                [VERDICT_INCOMPLETE] = "incomplete",
                                                [VERDICT_FAIL] = "failed",
                                                [VERDICT_ERROR] = "in error"};
    int counts[VERDICT_COUNT] = {0};
    int64_t schedule_count = 0;
    bool is_complete = true, is_reduced = false, is_sampled = false;
    EACH (const SpecFindings, spec, findings->specs) {
        counts[spec_findings_get_verdict(spec)]++;
        EACH (const LevelFindings, level, spec->levels) {
            schedule_count += level->schedule_count;
            is_complete &= level->is_complete || level->verdict == VERDICT_SKIPPED;
            is_reduced |= level->is_reduced;
            is_sampled |= level->is_sampled;
        }
    }
    EACH (const LoadFindings, load, findings->loads)
        counts[load->verdict]++;
    const guint total = findings->specs->len + findings->loads->len;
    GString *text = g_string_new(nullptr);
    g_string_printf(text, "%u %s%s", total, findings->is_load_test ? "run" : "spec",
                    get_plural_suffix(total));
    const Verdict order[] = {VERDICT_PASS, VERDICT_FAIL, VERDICT_ERROR, VERDICT_INCOMPLETE,
                             VERDICT_SKIPPED};
    for (size_t i = 0, listed_count = 0; i < G_N_ELEMENTS(order); i++)
        if (counts[order[i]])
            g_string_append_printf(text, "%s %d %s", listed_count++ ? "," : ":", counts[order[i]],
                                   VERDICT_WORDS[order[i]]);
    if (schedule_count)
        g_string_append_printf(text, ". %" PRId64 " schedule%s run; %s", schedule_count,
                               get_plural_suffix(schedule_count),
                               is_sampled     ? "that is a sample, not a complete search"
                               : !is_complete ? "the search is not complete"
                               : is_reduced   ? "the search is complete, the rest being equivalent"
                                              : "the search is complete");
    g_string_append_printf(text, ". %.2f s%s%s.", findings->elapsed_seconds,
                           findings->server_version ? " on " : "",
                           findings->server_version ? findings->server_version : "");
    return g_string_free(text, FALSE);
}

void explanation_append_invariant_failure(GPtrArray *lines, const InvariantResult *result) {
    if (!result->is_violated)
        return;
    if (!result->returns_rows) {
        styled_lines_append(lines, TEXT_STYLE_ERROR, "Invariant %s is %s.", result->name,
                            rows_get_cell(result->violating_rows, 0, 0) ? "false" : "NULL");
        return;
    }
    styled_lines_append(lines, TEXT_STYLE_ERROR,
                        "Invariant %s must return no rows, but returns %d:", result->name,
                        result->violating_rows->row_count);
    styled_lines_append_table(lines, TEXT_STYLE_PLAIN, result->violating_rows);
}

void explanation_append_final_state(GPtrArray *lines, const Trace *trace,
                                    bool includes_table_changes) {
    bool needs_tables = false;
    EACH_ITEM (const InvariantResult, result, trace->invariants) {
        explanation_append_invariant_failure(lines, result);
        needs_tables |= result->is_violated && !result->returns_rows;
    }
    for (guint i = 0; includes_table_changes && needs_tables && i < trace->table_changes->len;
         i++) {
        const TableChange *change = trace->table_changes->pdata[i];
        g_autofree char *added = summary_format_rows(change->added_rows);
        g_autofree char *removed = summary_format_rows(change->removed_rows);
        if (change->added_rows->row_count || change->removed_rows->row_count)
            styled_lines_append(lines, TEXT_STYLE_PLAIN, "Table %s %s%s%s%s.", change->name,
                                change->added_rows->row_count ? "now has " : "",
                                change->added_rows->row_count ? added : "",
                                !change->removed_rows->row_count ? ""
                                : change->added_rows->row_count  ? " in place of "
                                                                 : "has lost ",
                                change->removed_rows->row_count ? removed : "");
    }
    if (trace->incomplete_reason)
        styled_lines_append(lines, TEXT_STYLE_ERROR, "Unfinished: %s", trace->incomplete_reason);
    if (trace->timeout_description)
        styled_lines_append(lines, TEXT_STYLE_ERROR, "%s", trace->timeout_description);
}

static void append_shell_argument(GString *command, const char *argument) {
    g_autofree char *quoted = escape_shell_argument(argument);
    g_string_append_printf(command, " %s", quoted);
}

char *explanation_format_replay_command(const Findings *findings,
                                        const CheckedTrace *checked_trace) {
    const Spec *spec = checked_trace->spec;
    GString *command = g_string_new(findings->replay_prefix);
    g_autofree char *path = g_strconcat(*spec->path == '-' ? "./" : "", spec->path, nullptr);
    const bool is_listed_permutation =
        checked_trace->permutation && checked_trace->permutation != spec->schedule;
    g_autofree char *schedule = trace_format_schedule(
        checked_trace->trace, is_listed_permutation ? checked_trace->permutation->text : nullptr);
    append_shell_argument(command, "run");
    append_shell_argument(command, path);
    EACH (const VariantBinding, binding, spec->bindings) {
        g_autofree char *assignment = g_strconcat(binding->name, "=", binding->value, nullptr);
        append_shell_argument(command, "--variant");
        append_shell_argument(command, assignment);
    }
    g_string_append_printf(command, "%s --isolation %s", findings->replay_suffix,
                           isolation_level_get_short_name(checked_trace->trace->level));
    /* The replay needs --whole-steps too: the pause points of an application are numbered
     * differently if those inside statements are disabled. */
    if (findings->uses_whole_steps && spec->has_application)
        append_shell_argument(command, "--whole-steps");
    if (*schedule) {
        append_shell_argument(command, "--schedule");
        append_shell_argument(command, schedule);
    }
    return g_string_free(command, FALSE);
}
