#include "search/reduction.h"

static bool has_proper_subset_of_copies(BitSet sessions, const SessionDef *session_def) {
    const BitSet named_copies = sessions & session_def->sessions;
    return named_copies && named_copies != session_def->sessions;
}

static bool can_distinguish_copies(const SqlBlock *sql, const SessionDef *session_def) {
    EACH (const Placeholder, placeholder, sql->placeholders) {
        const bool is_copy_specific =
            placeholder->kind == VARIABLE_COPY || placeholder->kind == VARIABLE_PID;
        if (placeholder->sessions ? has_proper_subset_of_copies(placeholder->sessions, session_def)
                                  : is_copy_specific)
            return true;
    }
    return false;
}

/* Returns true if the copies of `session_def` are interchangeable. Setups and teardowns run in copy
 * order, and the sessions of an unfinished schedule are closed in that order, so each of these can
 * distinguish the copies. */
static bool has_symmetric_copies(const Spec *spec, const SessionDef *session_def) {
    const bool has_snapshot_free_setup =
        !session_def->setup || sql_summary_is_snapshot_free(&session_def->setup->summary);
    /* An application can read its copy number. */
    if (session_def->copy_count < 2 || session_def->has_application || session_def->teardown ||
        !has_snapshot_free_setup || spec->allows_unfinished)
        return false;
    g_autoptr(GPtrArray) blocks = session_def_list_blocks(session_def);
    g_ptr_array_extend_and_steal(blocks, spec_list_assertion_blocks(spec));
    if (spec->teardown)
        g_ptr_array_add(blocks, spec->teardown);
    EACH (const SqlBlock, sql, blocks)
        if (can_distinguish_copies(sql, session_def))
            return false;
    EACH (const Expectation, expectation, spec->expectations)
        if (has_proper_subset_of_copies(expectation->sessions, session_def) ||
            has_proper_subset_of_copies(expectation->blockers, session_def))
            return false;
    return true;
}

static bool has_cross_session_variable(const SqlBlock *sql) {
    EACH (const Placeholder, placeholder, sql->placeholders)
        if (placeholder->sessions)
            return true;
    return false;
}

/* Returns true if `sql`, which runs between steps, can observe the order of the steps. SQL that
 * reads only committed rows cannot. */
static bool can_observe_step_order(const Fixture *fixture, const SqlBlock *sql) {
    const Footprint *footprint = fixture_get_footprint(fixture, sql);
    return footprint->is_opaque || footprint_has_property(footprint, SQL_PROPERTY_USER_CODE) ||
           footprint_has_property(footprint, SQL_PROPERTY_CLOCK) ||
           footprint_has_access(footprint, ACCESS_NEXTVAL) || has_cross_session_variable(sql);
}

static bool can_apply_reduction(const Fixture *fixture) {
    const Spec *spec = fixture_get_spec(fixture);
    EACH (const SessionDef, session_def, spec->session_defs) {
        g_autoptr(GPtrArray) blocks = session_def_list_blocks(session_def);
        g_autoptr(GPtrArray) expressions = session_def_list_expressions(session_def);
        EACH (const SqlBlock, sql, blocks)
            if (has_cross_session_variable(sql) ||
                (sql != session_def->answer && sql_block_has_variable(sql, VARIABLE_NOTIFICATIONS)))
                return false;
        EACH (const SqlBlock, expression, expressions)
            if (can_observe_step_order(fixture, expression))
                return false;
    }
    EACH (const Invariant, invariant, spec->invariants)
        if (invariant->is_checked_throughout && can_observe_step_order(fixture, invariant->sql))
            return false;
    return !spec->standby_mode;
}

static void add_checked_objects(const Fixture *fixture, ReductionConfig *config) {
    g_autoptr(GPtrArray) checks = spec_list_assertion_blocks(fixture_get_spec(fixture));
    EACH (const SqlBlock, check, checks) {
        const Footprint *footprint = fixture_get_footprint(fixture, check);
        config->checks_read_anything |= footprint->is_opaque;
        EACH_ITEM (const DataAccess, access, footprint->accesses)
            if (config->checked_object_count < MAX_CHECKED_OBJECT_COUNT)
                config->checked_objects[config->checked_object_count++] = access->object;
            else
                config->checks_read_anything = true;
    }
}

bool reduction_config_init(const Fixture *fixture, IsolationLevel level, ReductionConfig *config) {
    const Spec *spec = fixture_get_spec(fixture);
    const SpecProperties *properties = fixture_get_spec_properties(fixture);
    const bool sets_isolation_level =
        spec_properties_has_sql_property(properties, SQL_PROPERTY_SETS_ISOLATION_LEVEL);
    *config = (ReductionConfig){
        .has_statement_snapshots =
            sets_isolation_level || !isolation_level_has_fixed_snapshot(level),
        .has_transaction_snapshots =
            sets_isolation_level || isolation_level_has_fixed_snapshot(level),
        .is_serializable = level == ISOLATION_LEVEL_SERIALIZABLE ||
                           (sets_isolation_level && spec_properties_has_sql_property(
                                                        properties, SQL_PROPERTY_SERIALIZABLE)),
        .has_read_only_transactions =
            spec_properties_has_sql_property(properties, SQL_PROPERTY_READ_ONLY),
        .has_listeners = spec_properties_has_sql_property(properties, SQL_PROPERTY_LISTEN),
        .can_change_schema = properties->can_change_schema,
        .reads_transaction_ids =
            spec_properties_has_sql_property(properties, SQL_PROPERTY_TRANSACTION_IDS),
        .has_application = spec->has_application,
        .uses_real_clock = properties->uses_real_clock,
        .has_nondeterministic_values = properties->has_nondeterministic_values,
    };
    add_checked_objects(fixture, config);
    EACH (const Invariant, invariant, spec->invariants)
        config->checks_each_commit |= invariant->is_checked_throughout;
    EACH (const SessionDef, session_def, spec->session_defs)
        EACH_BIT (session,
                  !spec_properties_has_sql_property(properties, SQL_PROPERTY_RANDOM_NUMBER) &&
                          has_symmetric_copies(spec, session_def)
                      ? session_def->sessions
                      : 0)
            config->symmetric_sessions[session] = session_def->sessions;
    return can_apply_reduction(fixture);
}
