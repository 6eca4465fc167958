#include "analysis/spec_analysis.h"

#include "catalog/sequence_positions.h"
#include "catalog/table_lists.h"

static const char DYNAMIC_SQL_TARGETS_QUERY[] = {
#embed "dynamic_sql_targets.sql" suffix(, )
    0};

static void add_block(GArray *blocks, const SqlBlock *sql, CodeKind kind) {
    const AnalyzedSqlBlock block = {sql, kind};
    if (sql)
        g_array_append_val(blocks, block);
}

static bool has_non_drop_teardown(const Spec *spec) {
    return spec->teardown && (spec->teardown->summary.statement_kinds & ~BIT(STATEMENT_DROP));
}

static GArray *list_blocks(const Spec *spec) {
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(AnalyzedSqlBlock));
    EACH (const SessionDef, def, spec->session_defs) {
        g_autoptr(GPtrArray) expressions = session_def_list_expressions(def);
        for (int step = STEP_TEARDOWN; step < (int)def->steps->len; step++)
            add_block(blocks, session_def_get_sql(def, step), CODE_STATEMENTS);
        EACH (const SqlBlock, expression, expressions)
            add_block(blocks, expression, CODE_EXPRESSION);
    }
    g_autoptr(GPtrArray) checks = spec_list_assertion_blocks(spec);
    EACH (const SqlBlock, check, checks)
        add_block(blocks, check,
                  check->summary.statement_count > 1 ? CODE_STATEMENTS : CODE_EXPRESSION);
    add_block(blocks, has_non_drop_teardown(spec) ? spec->teardown : nullptr, CODE_STATEMENTS);
    return blocks;
}

/* A timeout can also come from setup, from the server's configuration or from the role. */
[[nodiscard]] static bool detect_configured_timeouts(SpecAnalysis *analysis, Connection *connection,
                                                     GError **error) {
    BitSet setup_properties = 0;
    EACH (const SetupBlock, setup, analysis->spec->setups)
        setup_properties |= setup->sql ? setup->sql->summary.properties : 0;
    g_autoptr(Rows) timeouts =
        connection_query_rows(connection,
                              "SELECT bool_or(reset_val <> '0') FROM pg_settings WHERE name IN "
                              "('lock_timeout', 'statement_timeout')",
                              error);
    analysis->properties.may_time_out |= (timeouts && rows_get_boolean(timeouts, 0, 0)) ||
                                         bitset_contains(setup_properties, SQL_PROPERTY_TIMEOUT);
    return timeouts != nullptr;
}

/* Dynamic SQL can run every function and every column default. */
[[nodiscard]] static bool add_dynamic_sql_properties(DependencyClosure *closure,
                                                     Connection *connection, GError **error) {
    g_autoptr(Rows) code = connection_query_rows(connection, DYNAMIC_SQL_TARGETS_QUERY, error);
    for (int row = 0; code && row < code->row_count; row++) {
        closure->references.properties |= generator_collect_properties(rows_get_cell(code, row, 0));
        closure->is_schema_change_assumed &=
            !(sql_collect_properties(rows_get_cell(code, row, 0), CODE_PLPGSQL) &
              (BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_QUOTED_DDL)));
    }
    return code != nullptr;
}

/* Selects the generators to redirect, and records which values remain nondeterministic. */
[[nodiscard]] static bool derive_determinism_properties(SpecAnalysis *analysis,
                                                        const SpecAnalysisInput *input,
                                                        GError **error) {
    constexpr BitSet NONDETERMINISTIC_PROPERTIES =
        BIT(SQL_PROPERTY_SCHEMA_CHANGE) | BIT(SQL_PROPERTY_NONDETERMINISTIC) |
        BIT(SQL_PROPERTY_TRANSACTION_IDS) | BIT(SQL_PROPERTY_PHYSICAL_IDS);
    SpecProperties *properties = &analysis->properties;
    if (!deterministic_select_generators(input->values, input->connection, input->spec,
                                         properties->sql_properties,
                                         &properties->redirected_generators, error))
        return false;
    properties->setup_sql_properties = input->values->setup.sql_properties;
    const BitSet all_properties = properties->sql_properties | properties->setup_sql_properties;
    const bool uses_real_random =
        bitset_contains(all_properties, SQL_PROPERTY_UNSEEDED_RANDOM) ||
        (bitset_contains(all_properties, SQL_PROPERTY_RANDOM) &&
         !bitset_contains(properties->redirected_generators, GENERATOR_UUIDS));
    /* An application has its own clocks and random values. */
    properties->uses_real_clock =
        input->spec->has_application ||
        (bitset_contains(all_properties, SQL_PROPERTY_CLOCK) &&
         !bitset_contains(properties->redirected_generators, GENERATOR_CLOCKS));
    properties->has_nondeterministic_values =
        properties->uses_real_clock || uses_real_random ||
        (properties->sql_properties & NONDETERMINISTIC_PROPERTIES);
    properties->has_session_state |=
        properties->has_nondeterministic_values || analysis->sequence_names->len;
    return true;
}

static void derive_closure_properties(SpecAnalysis *analysis) {
    constexpr BitSet SESSION_STATE_PROPERTIES = BIT(SQL_PROPERTY_SESSION_STATE) |
                                                BIT(SQL_PROPERTY_USER_CODE) |
                                                BIT(SQL_PROPERTY_ADVISORY_LOCK);
    const DependencyClosure *closure = analysis->closure;
    const Spec *spec = analysis->spec;
    BitSet statement_kinds = 0;
    EACH_ITEM (const AnalyzedSqlBlock, block, analysis->blocks)
        statement_kinds |= block->kind == CODE_STATEMENTS ? block->sql->summary.statement_kinds : 0;
    SpecProperties *properties = &analysis->properties;
    properties->sql_properties = closure->references.properties;
    properties->can_change_schema = closure_can_change_schema(closure);
    properties->may_time_out = closure_has_property(closure, SQL_PROPERTY_TIMEOUT);
    properties->uses_custom_settings =
        closure_has_property(closure, SQL_PROPERTY_SETS_CUSTOM_SETTING) &&
        closure_has_property(closure, SQL_PROPERTY_READS_SETTING);
    properties->resets_settings = bitset_contains(statement_kinds, STATEMENT_RESET);
    properties->runs_teardown =
        has_non_drop_teardown(spec) || (spec->teardown && closure_can_change_schema(closure));
    properties->has_session_state = properties->sql_properties & SESSION_STATE_PROPERTIES;
    g_autoptr(GPtrArray) written_objects = closure_list_objects(closure->written_objects);
    EACH (const CatalogObject, table, written_objects)
        properties->has_deferred_constraints |=
            table->has_deferrable_constraint || table->has_deferrable_foreign_key;
}

static void list_written_tables(SpecAnalysis *analysis) {
    const DependencyClosure *closure = analysis->closure;
    /* A spec that reads catalogs would see the write monitor, so all tables are reset instead. */
    if (closure_has_property(closure, SQL_PROPERTY_SCHEMA_CHANGE) ||
        closure_has_property(closure, SQL_PROPERTY_SERVER_STATE))
        return;
    analysis->written_tables = closure_list_names(closure->written_objects, CATALOG_OBJECT_TABLE);
    analysis->new_version_tables = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) written_objects = closure_list_objects(closure->written_objects);
    EACH (const CatalogObject, table, written_objects)
        if (sql_references_get_operations(&closure->references, table->unqualified_name) !=
            BIT(WRITE_OPERATION_DELETE))
            g_hash_table_add(analysis->new_version_tables, table->name);
}

/* An application may later write any table, so all tables count as writable. */
[[nodiscard]] static bool list_writable_tables(SpecAnalysis *analysis, Connection *connection,
                                               GError **error) {
    if (closure_can_change_schema(analysis->closure))
        return true;
    analysis->writable_tables = analysis->written_tables && !analysis->spec->has_application
                                    ? g_ptr_array_ref(analysis->written_tables)
                                    : catalog_list_tables(connection, error);
    return analysis->writable_tables != nullptr;
}

[[nodiscard]] static bool list_sequences(SpecAnalysis *analysis, Connection *connection,
                                         GError **error) {
    const bool can_use_any_sequence = analysis->spec->has_application || !analysis->written_tables;
    g_autoptr(GPtrArray) used_sequences =
        closure_list_names(analysis->closure->used_objects, CATALOG_OBJECT_SEQUENCE);
    analysis->sequence_names =
        sequences_list_names(connection, can_use_any_sequence ? nullptr : used_sequences,
                             &analysis->properties.caches_sequence_values, error);
    return analysis->sequence_names != nullptr;
}

[[nodiscard]] static bool
compute_dependency_closure(SpecAnalysis *analysis, const SpecAnalysisInput *input, GError **error) {
    DependencyClosure *closure = analysis->closure;
    closure_add_implicit_dependencies(closure, input->catalog);
    EACH_ITEM (const AnalyzedSqlBlock, block, analysis->blocks) {
        g_autofree char *redirected_sql =
            generator_redirect_calls(block->sql->text, input->values->generators);
        analysis->properties.has_redirected_steps |= redirected_sql != nullptr;
        sql_references_add_code(&closure->references,
                                redirected_sql ? redirected_sql : block->sql->text, block->kind);
    }
    EACH (const char, sql, analysis->application_statements)
        sql_references_add_code(&closure->references, sql, CODE_STATEMENTS);
    closure_add_observed_relations(closure, input->catalog);
    return closure_resolve_dependencies(closure, input->catalog, input->connection, error) &&
           (!closure_has_property(closure, SQL_PROPERTY_DYNAMIC_SQL) ||
            add_dynamic_sql_properties(closure, input->connection, error));
}

static void copy_setup_results(SpecAnalysis *analysis, const SpecAnalysis *previous) {
    analysis->writable_tables =
        previous->writable_tables ? g_ptr_array_ref(previous->writable_tables) : nullptr;
    analysis->sequence_names = g_ptr_array_ref(previous->sequence_names);
    analysis->properties.caches_sequence_values = previous->properties.caches_sequence_values;
    analysis->properties.may_time_out |= previous->properties.may_time_out;
}

[[nodiscard]] static bool run_analysis(SpecAnalysis *analysis, const SpecAnalysisInput *input,
                                       const SpecAnalysis *previous, GError **error) {
    if (!compute_dependency_closure(analysis, input, error))
        return false;
    list_written_tables(analysis);
    derive_closure_properties(analysis);
    if (previous)
        copy_setup_results(analysis, previous);
    else if (!list_writable_tables(analysis, input->connection, error) ||
             !list_sequences(analysis, input->connection, error) ||
             !detect_configured_timeouts(analysis, input->connection, error))
        return false;
    return derive_determinism_properties(analysis, input, error);
}

SpecAnalysis *spec_analysis_new(const SpecAnalysisInput *input, const SpecAnalysis *previous,
                                GError **error) {
    SpecAnalysis *analysis = g_new(SpecAnalysis, 1);
    *analysis = (SpecAnalysis){.spec = input->spec,
                               .catalog = input->catalog,
                               .blocks = list_blocks(input->spec),
                               .application_statements = g_ptr_array_copy(
                                   (GPtrArray *)input->application_statements, nullptr, nullptr),
                               .closure = closure_new(CLOSURE_DEPTH_ALL)};
    if (!run_analysis(analysis, input, previous, error))
        g_clear_pointer(&analysis, spec_analysis_free);
    return analysis;
}

void spec_analysis_free(SpecAnalysis *analysis) {
    g_array_unref(analysis->blocks);
    g_ptr_array_unref(analysis->application_statements);
    closure_free(analysis->closure);
    g_clear_pointer(&analysis->written_tables, g_ptr_array_unref);
    g_clear_pointer(&analysis->new_version_tables, g_hash_table_unref);
    g_clear_pointer(&analysis->writable_tables, g_ptr_array_unref);
    g_clear_pointer(&analysis->sequence_names, g_ptr_array_unref);
    g_free(analysis);
}
