#include "stress/load_validation.h"

[[nodiscard]] static bool validate_placeholders(const SqlBlock *sql, const Spec *spec,
                                                bool in_session, GError **error) {
    EACH (const Placeholder, placeholder, sql->placeholders) {
        bool covers_all_copies = variable_is_request_counter(placeholder->kind) && !in_session;
        EACH (const SessionDef, definition, spec->session_defs)
            covers_all_copies &=
                !(placeholder->sessions & definition->sessions) ||
                (placeholder->sessions & definition->sessions) == definition->sessions;
        if (placeholder->sessions && !covers_all_copies)
            return source_position_set_error(
                error, sql_block_get_position(sql, sql->text + placeholder->start_offset),
                "under `stress` a session runs many times at once, so this has no one value; "
                "invariants can use :succeeded, :SESSION.succeeded and :unknown");
    }
    return true;
}

static void add_coverage_notes(LoadFindings *findings) {
    const Spec *spec = findings->spec;
    int unchecked_count = 0;
    EACH (const Expectation, expectation, spec->expectations)
        unchecked_count +=
            expectation_is_applicable(expectation, findings->level, expectation->permutation);
    if (spec->permutations->len || unchecked_count)
        g_ptr_array_add(
            findings->notes,
            g_strdup_printf("%u permutation%s and %d expectation%s are not checked under stress; "
                            "an expectation above the permutations only allows what it expects",
                            spec->permutations->len, get_plural_suffix(spec->permutations->len),
                            unchecked_count, get_plural_suffix(unchecked_count)));
    EACH (const Invariant, invariant, spec->invariants)
        if (invariant->is_checked_throughout)
            g_ptr_array_add(findings->notes,
                            g_strdup_printf(invariant->sql->placeholders->len
                                                ? "invariant %s counts requests, so it is checked "
                                                  "only once the clients have stopped"
                                                : "invariant %s is sampled while the clients run; "
                                                  "`pgweave run` checks it after every commit",
                                            invariant->name));
    if (!spec->invariants->len)
        g_ptr_array_add(findings->notes,
                        g_strdup("there is no invariant, so only errors can fail this run"));
}

bool load_validate_spec(LoadContext *load, GError **error) {
    const Spec *spec = load->findings->spec;
    add_coverage_notes(load->findings);
    EACH (const SessionDef, definition, spec->session_defs) {
        EACH (const Step, step, definition->steps)
            if (step_has_application(step))
                return source_position_set_error(
                    error, step->position,
                    "`stress` takes only steps of SQL; use `run` for an application");
        g_autoptr(GPtrArray) blocks = session_def_list_blocks(definition);
        load->total_weight += definition->weight;
        EACH (const SqlBlock, sql, blocks)
            if (!validate_placeholders(sql, spec, true, error))
                return false;
    }
    EACH (const Invariant, invariant, spec->invariants)
        if (!validate_placeholders(invariant->sql, spec, false, error))
            return false;
    if (spec->teardown && !validate_placeholders(spec->teardown, spec, false, error))
        return false;
    return load->total_weight ||
           error_set(error, ERROR_INPUT, "%s: every session has weight 0", spec->path);
}
