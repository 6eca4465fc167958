#include "checker/notes.h"

#include "sql/sql_text.h"

constexpr int MAX_LISTED_NAME_COUNT = 8;

static void add_level_override_note(LevelFindings *findings, const SessionDef *session_def) {
    level_findings_add_note(
        findings, "session %s names its own isolation level, which wins over the level of the run",
        session_def->name);
}

static void add_isolation_level_notes(LevelFindings *findings) {
    EACH (const SessionDef, session_def, findings->spec->session_defs) {
        g_autoptr(GPtrArray) blocks = session_def_list_blocks(session_def);
        EACH (const SqlBlock, sql, blocks)
            if (sql_summary_has_property(&sql->summary, SQL_PROPERTY_SETS_ISOLATION_LEVEL))
                add_level_override_note(findings, session_def);
        if (session_def->is_on_standby && findings->level == ISOLATION_LEVEL_SERIALIZABLE)
            level_findings_add_note(findings, "session %s is on the standby, where ser runs as rr",
                                    session_def->name);
    }
}

static void add_pick_notes(LevelFindings *findings, const SessionDef *session_def) {
    EACH (const PickClause, pick, session_def->picks) {
        g_autoptr(GArray) values = pick_list_candidate_values(pick);
        g_autoptr(GString) values_text = g_string_new(nullptr);
        EACH_ITEM (const int64_t, value, values)
            g_string_append_printf(values_text, "%s%" PRId64,
                                   !value_index                    ? ""
                                   : value_index + 1 < values->len ? ", "
                                                                   : " and ",
                                   *value);
        for (int i = 0; i < pick->variable_count; i++)
            level_findings_add_note(
                findings, "session %s picked %s from %" PRId64 "..%" PRId64 ": tried with %s",
                session_def->name,
                ((const SessionVariable *)
                     session_def->variables->pdata[pick->first_variable_index + i])
                    ->name,
                pick->min_value, pick->max_value, values_text->str);
    }
}

void notes_add_from_findings(LevelFindings *findings) {
    add_isolation_level_notes(findings);
    EACH (const SessionDef, session_def, findings->spec->session_defs)
        if (!findings->spec->schedule)
            add_pick_notes(findings, session_def);
    if (findings->uses_whole_steps)
        level_findings_add_note(findings, "--whole-steps: no step was paused, so races inside a "
                                          "statement or a function were not looked for");
    if (findings->racy_count)
        level_findings_add_note(findings,
                                "%" PRId64
                                " racy schedule%s: the live server made a choice itself, so "
                                "each was repeated; a private server tries every choice",
                                findings->racy_count, get_plural_suffix(findings->racy_count));
    if (findings->skipped_check_count)
        level_findings_add_note(
            findings, "%" PRId64 " `throughout` check%s left out for having to wait for a lock",
            findings->skipped_check_count, get_plural_suffix(findings->skipped_check_count));
    if (findings->undecided_count)
        level_findings_add_note(
            findings, "%" PRId64 " schedule%s could not be compared with every serial order",
            findings->undecided_count, get_plural_suffix(findings->undecided_count));
}

void notes_add_from_trace(LevelFindings *findings, const CheckedTrace *checked_trace) {
    EACH_ITEM (const SessionResult, result, checked_trace->trace->sessions)
        if (result->has_concurrent_statements)
            level_findings_add_note(
                findings, "session %s sends several statements at once; they were run in one order",
                spec_get_session(checked_trace->spec, (int)result_index)->def->name);
    EACH (const StepExecution, execution, checked_trace->trace->executions) {
        const bool sets_level =
            execution->statement_number &&
            sql_summary_has_property(&execution->sql_summary, SQL_PROPERTY_SETS_ISOLATION_LEVEL) &&
            !sql_summary_has_kind(&execution->sql_summary, STATEMENT_SHOW) &&
            execution->sql_summary.first_kind != STATEMENT_QUERY;
        if (sets_level ||
            (execution->settings_sql && strcasestr(execution->settings_sql, "isolation")))
            add_level_override_note(findings,
                                    spec_get_session(checked_trace->spec, execution->session)->def);
    }
}

static void add_name_list_note(LevelFindings *findings, const char *prefix, const GPtrArray *list,
                               const char *suffix) {
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < MIN(list->len, MAX_LISTED_NAME_COUNT); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", (const char *)list->pdata[i]);
    if (list->len > MAX_LISTED_NAME_COUNT)
        g_string_append_printf(names, " and %u more", list->len - MAX_LISTED_NAME_COUNT);
    if (list->len)
        level_findings_add_note(findings, "%s%s%s", prefix, names->str, suffix);
}

void notes_add_unexecuted_steps(LevelFindings *findings, GHashTable *reached_steps,
                                GHashTable *executed_steps) {
    g_autoptr(GPtrArray) unlisted_names = g_ptr_array_new();
    g_autoptr(GPtrArray) skipped_names = g_ptr_array_new();
    EACH (const SessionDef, session_def, findings->spec->session_defs)
        EACH (const Step, step, session_def->steps)
            if (!g_hash_table_contains(executed_steps, step))
                g_ptr_array_add(g_hash_table_contains(reached_steps, step) ? skipped_names
                                                                           : unlisted_names,
                                (char *)step->name);
    add_name_list_note(findings, "", unlisted_names,
                       " never ran: a permutation runs only the steps that it lists");
    if (!findings->spec->schedule)
        add_name_list_note(findings, "", skipped_names,
                           " never ran: `when` was false or NULL in every schedule");
}

void notes_add_masked_columns(LevelFindings *findings, GHashTable *columns) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, columns);
    for (void *name; g_hash_table_iter_next(&iterator, &name, nullptr);)
        g_ptr_array_add(sorted, name);
    g_ptr_array_sort(sorted, compare_strings);
    add_name_list_note(findings,
                       "generated values that cannot be repeated were not compared exactly, in ",
                       sorted, "");
}
