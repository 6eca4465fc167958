#include "spec/spec.h"

const char *anomaly_get_name(AnomalyKind anomaly) {
    static const char *const NAMES[ANOMALY_COUNT] = {
        "",        "lost update",       "write skew",           "read skew", "non-repeatable read",
        "phantom", "read-only anomaly", "serialization anomaly"};
    return NAMES[anomaly];
}

Spec *spec_new(const char *path) {
    Spec *spec = g_new0(Spec, 1);
    spec->owned_allocations = g_ptr_array_new_with_free_func(g_free);
    spec->owned_arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    spec->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_file_free);
    GPtrArray **const lists[] = {
        &spec->bindings,     &spec->requirements, &spec->setups,
        &spec->session_defs, &spec->sessions,     &spec->invariants,
        &spec->permutations, &spec->expectations, &spec->allowed_sqlstates};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        *lists[i] = g_ptr_array_new();
        g_ptr_array_add(spec->owned_arrays, *lists[i]);
    }
    char *path_copy = g_strdup(path);
    g_ptr_array_add(spec->owned_allocations, path_copy);
    spec->path = path_copy;
    spec->header_comment = "";
    return spec;
}

void spec_free(Spec *spec) {
    g_ptr_array_unref(spec->owned_allocations);
    g_ptr_array_unref(spec->owned_arrays);
    g_ptr_array_unref(spec->sources);
    g_free(spec);
}

const SqlBlock *session_def_get_sql(const SessionDef *def, int step) {
    if (step >= 0)
        return session_def_get_step(def, step)->sql;
    return step == STEP_SETUP ? def->setup : step == STEP_TEARDOWN ? def->teardown : nullptr;
}

const char *session_get_step_name(const Session *session, int step) {
    if (step >= 0)
        return session->step_names->pdata[step];
    return step == STEP_SETUP ? "setup" : step == STEP_TEARDOWN ? "teardown" : "rollback";
}

const PickClause *session_def_find_pick(const SessionDef *def, int variable) {
    EACH (const PickClause, pick, def->picks)
        if (variable >= pick->first_variable_index &&
            variable < pick->first_variable_index + pick->variable_count)
            return pick;
    return nullptr;
}

/* The lowest values make sessions conflict on the same key, and the highest value tests upper
 * bounds. */
GArray *pick_list_candidate_values(const PickClause *pick) {
    GArray *values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    const int low_value_count = MAX(pick->is_distinct ? pick->variable_count : 0, 2);
    for (int64_t value = pick->min_value;
         value < MIN(pick->max_value, pick->min_value + low_value_count); value++)
        g_array_append_val(values, value);
    return g_array_append_val(values, pick->max_value);
}

bool sql_block_has_variable(const SqlBlock *sql, VariableKind kind) {
    EACH (const Placeholder, placeholder, sql->placeholders)
        if (placeholder->kind == kind)
            return true;
    return false;
}

static void add_block(GPtrArray *blocks, SqlBlock *sql) {
    if (sql)
        g_ptr_array_add(blocks, sql);
}

GPtrArray *session_def_list_expressions(const SessionDef *def) {
    GPtrArray *blocks = g_ptr_array_new();
    EACH (const Step, step, def->steps) {
        add_block(blocks, step->when_condition);
        add_block(blocks, step->retry_condition);
        add_block(blocks, step->until_condition);
    }
    add_block(blocks, def->answer);
    return blocks;
}

GPtrArray *session_def_list_blocks(const SessionDef *def) {
    GPtrArray *blocks = g_ptr_array_new();
    add_block(blocks, def->setup);
    EACH (const Step, step, def->steps)
        add_block(blocks, step->sql);
    add_block(blocks, def->teardown);
    g_ptr_array_extend_and_steal(blocks, session_def_list_expressions(def));
    return blocks;
}

GPtrArray *spec_list_assertion_blocks(const Spec *spec) {
    GPtrArray *blocks = g_ptr_array_new();
    EACH (const Invariant, invariant, spec->invariants)
        add_block(blocks, invariant->sql);
    EACH (const Expectation, expectation, spec->expectations) {
        add_block(blocks, expectation->sql);
        add_block(blocks, expectation->condition);
    }
    return blocks;
}

char *spec_format_label(const Spec *spec) {
    GString *label = g_string_new(spec->path);
    EACH (const VariantBinding, binding, spec->bindings)
        g_string_append_printf(label, "%s%s=%s", binding_index ? ", " : " [", binding->name,
                               binding->value);
    if (spec->bindings->len)
        g_string_append_c(label, ']');
    return g_string_free(label, FALSE);
}

char *spec_format_session_names(const Spec *spec, BitSet sessions) {
    GString *names = g_string_new(nullptr);
    EACH_BIT (index, sessions)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                               spec_get_session(spec, index)->name);
    return g_string_free(names, FALSE);
}

bool sqlstate_is_in_list(const GPtrArray *sqlstates, const char *sqlstate) {
    EACH (const char, listed_sqlstate, sqlstates)
        if (g_str_equal(listed_sqlstate, sqlstate))
            return true;
    return false;
}

bool expectation_is_applicable(const Expectation *expectation, IsolationLevel level,
                               const Permutation *permutation) {
    return (!expectation->levels || (expectation->levels & BIT(level))) &&
           (!expectation->permutation || expectation->permutation == permutation);
}
