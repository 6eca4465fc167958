#include "trace/schedule_text.h"

#include "sql/sql_text.h"

void schedule_append_name(GString *text, const char *name) {
    g_autofree char *base_name = g_strndup(name, strcspn(name, "."));
    const char *suffix = name + strlen(base_name);
    const bool has_valid_suffix =
        !*suffix || (suffix[1] && !suffix[1 + strspn(suffix + 1, G_CSET_DIGITS)]);
    if (sql_is_unquoted_identifier(base_name) && has_valid_suffix &&
        !g_str_equal(name, "permutation"))
        g_string_append(text, name);
    else
        sql_append_identifier(text, name);
}

/* Returns true if decision `index` sends a step that later becomes a deadlock victim. A permutation
 * marks the victim where the step is sent, not where the deadlock is detected. */
static bool is_deadlock_victim(const Trace *trace, guint index) {
    const SchedulerAction *action = &trace_get_decision(trace, index)->action;
    const bool sends_step = action->kind == ACTION_DELIVER ||
                            (action->kind == ACTION_STEP && action->fault != FAULT_LATE);
    for (guint i = index + 1; sends_step && i < trace->decisions->len; i++) {
        const SchedulerAction *later = &trace_get_decision(trace, i)->action;
        const bool is_same_step = later->session == action->session &&
                                  later->step == action->step && later->attempt == action->attempt;
        if (is_same_step && later->kind != ACTION_WAKE && later->kind != ACTION_CONTINUE)
            return later->kind == ACTION_VICTIM;
    }
    return false;
}

static bool is_continuation(const DecisionRecord *decision, const DecisionRecord *earlier) {
    return decision->start_pause_number > 1 && earlier->start_pause_number &&
           decision->action.session == earlier->action.session;
}

/* Appends consecutive actions of one application as a single item, which names the pause from which
 * the application next continues. */
static void append_application_actions(GString *text, const Trace *trace, guint index) {
    const DecisionRecord *first = trace_get_decision(trace, index);
    if (index > 0 && is_continuation(first, first - 1))
        return;
    while (index + 1 < trace->decisions->len &&
           is_continuation(trace_get_decision(trace, index + 1), first))
        index++;
    bool is_victim = false;
    int pause_number = 0;
    for (guint i = index + 1; i < trace->decisions->len && !pause_number; i++) {
        const DecisionRecord *later = trace_get_decision(trace, i);
        if (later->action.session == first->action.session &&
            later->action.kind != ACTION_END_SCHEDULE) {
            is_victim |=
                later->action.kind == ACTION_VICTIM && later->action.step == first->action.step;
            pause_number =
                action_is_normal_step(&later->action) ? MAX(later->start_pause_number, 1) : 0;
        }
    }
    g_string_append_printf(text, "%s%s", text->len ? " " : "",
                           first->start_pause_number > 1 ? "continue " : "");
    schedule_append_name(text, first->name);
    if (first->action.attempt > 1)
        g_string_append_printf(text, "@%d", first->action.attempt);
    if (pause_number > 1)
        g_string_append_printf(text, "(pause %d%s)", pause_number, is_victim ? ", victim" : "");
    else if (is_victim)
        g_string_append(text, "(victim)");
}

static void append_markers(GString *text, const Trace *trace, guint index) {
    const DecisionRecord *decision = trace_get_decision(trace, index);
    g_autoptr(GPtrArray) markers = g_ptr_array_new_with_free_func(g_free);
    if (decision->stop_pause_number)
        g_ptr_array_add(markers, g_strdup_printf("pause %d", decision->stop_pause_number));
    if (decision->action.fault)
        g_ptr_array_add(markers,
                        g_strconcat("drop ", fault_get_name(decision->action.fault), nullptr));
    if (decision->action.kind == ACTION_VICTIM || is_deadlock_victim(trace, index))
        g_ptr_array_add(markers, g_strdup("victim"));
    g_autofree char *joined = join_strings(markers, ", ");
    if (markers->len)
        g_string_append_printf(text, "(%s)", joined);
}

static void append_decision(GString *text, const Trace *trace, guint index) {
    static const char *const ACTION_KEYWORDS[] = {
        [ACTION_STEP] = "",          [ACTION_CONTINUE] = "continue ", [ACTION_AWAIT] = "await ",
        [ACTION_WAKE] = "wake ",     [ACTION_DELIVER] = "deliver ",   [ACTION_FINISH] = "finish ",
        [ACTION_VICTIM] = "finish ", [ACTION_PICK] = "pick "};
    const DecisionRecord *decision = trace_get_decision(trace, index);
    const SchedulerAction *action = &decision->action;
    if (decision->start_pause_number) {
        append_application_actions(text, trace, index);
        return;
    }
    const bool is_marked_on_step = action->kind == ACTION_VICTIM && action->step != STEP_TEARDOWN;
    if (action->kind == ACTION_END_SCHEDULE || decision->is_implicit || is_marked_on_step)
        return;
    g_string_append(text, text->len ? " " : "");
    if (action_is_replication(action->kind)) {
        g_string_append(text, action_get_replication_name(action->kind));
        return;
    }
    if (action->step == PICK_SEED) {
        g_string_append_printf(text, "seed %" PRId64, action->value);
        return;
    }
    const bool names_step = action->kind != ACTION_PICK && action->step >= 0;
    g_string_append(text, action->kind == ACTION_STEP && !names_step
                              ? "setup "
                              : ACTION_KEYWORDS[action->kind]);
    schedule_append_name(text, names_step ? decision->name
                                          : trace_get_session(trace, action->session)->name);
    if (action->kind == ACTION_PICK)
        g_string_append_printf(text, " %s %" PRId64, decision->name, action->value);
    if (names_step && action->attempt > 1)
        g_string_append_printf(text, "@%d", action->attempt);
    append_markers(text, trace, index);
}

char *trace_format_schedule(const Trace *trace, const char *permutation_text) {
    GString *text = g_string_new(nullptr);
    EACH_ITEM (const DecisionRecord, decision, trace->decisions)
        if (!permutation_text || decision->kind == DECISION_PICK)
            append_decision(text, trace, decision_index);
    if (permutation_text)
        g_string_append_printf(text, "%s%s", text->len ? " " : "", permutation_text);
    return g_string_free(text, FALSE);
}
