#include "repair/repair_candidates.h"

#include "analysis/lookups.h"
#include "repair/failure_summary.h"
#include "repair/spec_patch.h"
#include "sql/lock_sites.h"
#include "sql/sql_text.h"

constexpr int MAX_SINGLE_TABLE_REPAIR_COUNT = 4;

typedef struct {
    const Spec *spec;
    FailureSummary failure_summary;
    GPtrArray *candidates;
} RepairGenerator;

static void repair_candidate_free(void *data) {
    RepairCandidate *candidate = data;
    g_free(candidate->title);
    g_free(candidate->spec_text);
    g_free(candidate->diff);
    g_free(candidate);
}

bool repair_candidate_is_passing(const RepairCandidate *candidate) {
    return spec_findings_get_verdict(candidate->findings) == VERDICT_PASS;
}

static void add_candidate(const RepairGenerator *generator, SpecPatch *patch, const char *kind,
                          const char *title) {
    if (spec_patch_is_empty(patch))
        return;
    if (generator->failure_summary.levels != generator->spec->levels)
        spec_patch_set_levels(patch, generator->failure_summary.levels);
    RepairCandidate candidate = {.kind = kind};
    if (!spec_patch_apply_edits(patch, &candidate.spec_text, &candidate.diff))
        return;
    candidate.title = g_strdup(title);
    g_ptr_array_add(generator->candidates, g_memdup2(&candidate, sizeof candidate));
}

static bool has_begin_statement(const SessionDef *session_def) {
    bool found =
        session_def->setup && sql_summary_has_kind(&session_def->setup->summary, STATEMENT_BEGIN);
    EACH (const Step, step, session_def->steps)
        found |= sql_summary_has_kind(&step->sql->summary, STATEMENT_BEGIN);
    return found;
}

static void wrap_steps_in_transaction(SpecPatch *patch, const SessionDef *session_def,
                                      const char *begin) {
    if (session_def->setup)
        spec_patch_prepend_step(patch, session_def, "begin", begin);
    else
        spec_patch_add_setup(patch, session_def, begin);
    spec_patch_append_step(patch, session_def, "commit", "COMMIT");
}

/* Wraps the steps of a multi-step session in a transaction if the session has none, because a lock
 * is held only until its transaction ends. */
static void add_missing_transaction(SpecPatch *patch, const SessionDef *session_def) {
    if (!has_begin_statement(session_def) && session_def->steps->len > 1)
        wrap_steps_in_transaction(patch, session_def, "BEGIN");
}

/* Makes each transaction of `session_def` start with `sql`, which must end in a semicolon. */
static void prepend_sql_to_transactions(SpecPatch *patch, const SessionDef *session_def,
                                        const char *sql) {
    const SqlBlock *first = session_def_get_step(session_def, 0)->sql;
    g_autofree char *prefix = g_strconcat(sql, " ", nullptr),
                    *suffix = g_strdup_printf("; %.*s", (int)strlen(sql) - 1, sql);
    add_missing_transaction(patch, session_def);
    if (!has_begin_statement(session_def) ||
        (session_def->setup && sql_summary_has_kind(&session_def->setup->summary, STATEMENT_BEGIN)))
        spec_patch_replace_sql(patch, first, sql_skip_leading_comments(first->text),
                               sql_skip_leading_comments(first->text), prefix);
    EACH (const Step, step, session_def->steps)
        EACH_STATEMENT (statement, step->sql->text)
            if (statement.kind == STATEMENT_BEGIN)
                spec_patch_replace_sql(patch, step->sql, statement.end, statement.end, suffix);
}

static void generate_transaction_repair(const RepairGenerator *generator) {
    g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
    EACH (const SessionDef, session_def, generator->spec->session_defs)
        add_missing_transaction(patch, session_def);
    add_candidate(generator, patch, "transaction", "One transaction around each session's steps");
}

/* Adds FOR UPDATE to each read of `tables` that a write of the session may depend on. Returns true
 * if there is such a read. */
static bool add_for_update_clauses(SpecPatch *patch, const SessionDef *session_def,
                                   const GPtrArray *tables) {
    bool writes_later = false, found = false;
    for (int step = (int)session_def->steps->len; step-- > 0;) {
        const SqlBlock *sql = session_def_get_step(session_def, step)->sql;
        writes_later |= sql_summary_has_property(&sql->summary, SQL_PROPERTY_WRITE);
        EACH_STATEMENT (statement, writes_later ? sql->text : "") {
            g_autoptr(GArray) reads = sql_find_non_locking_reads(&statement);
            EACH_ITEM (const NonLockingRead, read, reads)
                if (g_ptr_array_find_with_equal_func((GPtrArray *)tables, read->table_name,
                                                     g_str_equal, nullptr)) {
                    spec_patch_replace_sql(patch, sql, read->end, read->end, " FOR UPDATE");
                    found = true;
                }
        }
    }
    return found;
}

static bool generate_locking_read_repair(const RepairGenerator *generator,
                                         const GPtrArray *tables) {
    g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
    EACH (const SessionDef, session_def, generator->spec->session_defs)
        if (add_for_update_clauses(patch, session_def, tables))
            add_missing_transaction(patch, session_def);
    g_autofree char *names = join_strings(tables, ", ");
    g_autofree char *title = g_strconcat("FOR UPDATE on the reads of ", names, nullptr);
    const bool has_reads = !spec_patch_is_empty(patch);
    add_candidate(generator, patch, "for update", title);
    return has_reads;
}

static void generate_for_update_repairs(const RepairGenerator *generator) {
    g_autoptr(GPtrArray) read_tables = g_ptr_array_new();
    EACH (char, table, generator->failure_summary.written_tables) {
        g_autoptr(GPtrArray) single_table = g_ptr_array_new();
        g_ptr_array_add(single_table, table);
        if (read_tables->len >= MAX_SINGLE_TABLE_REPAIR_COUNT ||
            generate_locking_read_repair(generator, single_table))
            g_ptr_array_add(read_tables, table);
    }
    if (read_tables->len > 1)
        generate_locking_read_repair(generator, read_tables);
}

static void generate_advisory_lock_repairs(const RepairGenerator *generator) {
    g_autoptr(SpecPatch) transaction_lock_patch = spec_patch_new(generator->spec);
    EACH (const SessionDef, session_def, generator->spec->session_defs)
        prepend_sql_to_transactions(transaction_lock_patch, session_def,
                                    "SELECT pg_advisory_xact_lock(1);");
    add_candidate(generator, transaction_lock_patch, "advisory lock",
                  "An advisory lock at the start of each transaction");
    /* At Repeatable Read and above, the lock must be acquired before the transaction's snapshot. */
    if (!(generator->failure_summary.levels &
          (BIT(ISOLATION_LEVEL_REPEATABLE_READ) | BIT(ISOLATION_LEVEL_SERIALIZABLE))) ||
        generator->spec->permutations->len)
        return;
    g_autoptr(SpecPatch) session_lock_patch = spec_patch_new(generator->spec);
    EACH (const SessionDef, session_def, generator->spec->session_defs) {
        spec_patch_prepend_step(session_lock_patch, session_def, "enter",
                                "SELECT pg_advisory_lock(1)");
        if (session_def->setup &&
            sql_summary_has_kind(&session_def->setup->summary, STATEMENT_BEGIN)) {
            g_autofree char *setup = g_strstrip(g_strdup(session_def->setup->text));
            spec_patch_prepend_step(session_lock_patch, session_def, "setup", setup);
            spec_patch_remove_setup(session_lock_patch, session_def);
        }
        spec_patch_append_step(session_lock_patch, session_def, "leave",
                               "SELECT pg_advisory_unlock_all()");
    }
    add_candidate(generator, session_lock_patch, "advisory lock",
                  "An advisory lock around each session, taken before its first snapshot");
}

static void generate_unique_index_repairs(const RepairGenerator *generator) {
    EACH (const char, key, generator->failure_summary.duplicate_keys) {
        g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
        g_autofree char *line = g_strdup_printf("setup { CREATE UNIQUE INDEX ON %s }", key);
        g_autofree char *title =
            g_strdup_printf("A unique index on %s, whose error is an answer", key);
        spec_patch_add_line(patch, line);
        spec_patch_add_line(patch, "allow 23505");
        add_candidate(generator, patch, "unique index", title);
    }
}

/* The retry limit is the number of sessions, because each other session can make one attempt
 * fail. */
static void add_retry_clause(const RepairGenerator *generator, SpecPatch *patch,
                             const SessionDef *session_def) {
    g_autofree char *clause = g_strdup_printf(
        "retry %u%s", generator->spec->sessions->len,
        generator->failure_summary.has_unique_violation ? " on 23505, 40001, 40P01" : "");
    if (!session_def->max_retry_count)
        spec_patch_add_clause(patch, session_def, clause);
}

static void raise_isolation_level(SpecPatch *patch, const SqlBlock *sql, IsolationLevel level) {
    EACH_STATEMENT (statement, sql ? sql->text : "")
        if (statement.kind == STATEMENT_BEGIN) {
            g_autofree char *begin =
                sql_format_begin_statement(&statement, isolation_level_get_sql_name(level));
            spec_patch_replace_sql(patch, sql, statement.start, statement.end, begin);
        }
}

static void generate_isolation_level_repair(const RepairGenerator *generator,
                                            IsolationLevel level) {
    g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
    g_autofree char *begin = sql_format_begin_statement(&(Statement){.start = "", .end = ""},
                                                        isolation_level_get_sql_name(level));
    EACH (const SessionDef, session_def, generator->spec->session_defs) {
        add_retry_clause(generator, patch, session_def);
        if (!has_begin_statement(session_def))
            wrap_steps_in_transaction(patch, session_def, begin);
        for (int step = STEP_SETUP; step < (int)session_def->steps->len; step++)
            raise_isolation_level(patch, session_def_get_sql(session_def, step), level);
    }
    g_autofree char *title =
        g_strconcat(isolation_level_get_title(level), " with a retry", nullptr);
    add_candidate(generator, patch, isolation_level_get_sql_name(level), title);
}

static void generate_retry_repair(const RepairGenerator *generator) {
    g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
    EACH (const SessionDef, session_def, generator->spec->session_defs)
        add_retry_clause(generator, patch, session_def);
    add_candidate(generator, patch, "retry", "A retry of the session that gets the error");
}

static int compare_table_names(const void *left, const void *right, void *direction) {
    return *(const int *)direction > 0 ? strcmp(left, right) : strcmp(right, left);
}

static void conditions_free(void *conditions) {
    g_ptr_array_unref(conditions);
}

static gboolean append_lock_statement(void *table, void *conditions, void *sql) {
    g_autofree char *first = g_strdup_printf("SELECT FROM t WHERE %s",
                                             (const char *)((GPtrArray *)conditions)->pdata[0]);
    g_autoptr(GArray) lookups = sql_find_lookups(first);
    const GArray *equalities = g_array_index(lookups, TableLookup, 0).equalities;
    g_autofree char *disjunction = join_strings(conditions, " OR ");
    g_string_append_printf(sql, "%sSELECT FROM %s WHERE %s ORDER BY ",
                           ((GString *)sql)->len ? " " : "", (const char *)table, disjunction);
    repair_append_identifier(
        sql, equalities->len ? g_array_index(equalities, EqualityPredicate, 0).column : "ctid");
    g_string_append(sql, " FOR UPDATE;");
    return FALSE;
}

/* Makes each transaction of the session first lock all rows that the session locks later. The
 * tables are in ascending name order if `direction` is 1, and in descending order if it is -1.
 * Returns the number of tables. */
static int add_ordered_row_locks(SpecPatch *patch, const SessionDef *session_def, int direction) {
    g_autoptr(GTree) tables =
        g_tree_new_full(compare_table_names, &direction, g_free, conditions_free);
    EACH (const Step, step, session_def->steps)
        EACH_STATEMENT (statement, step->sql->text) {
            g_autofree char *table = nullptr, *condition = nullptr;
            if (!sql_find_locked_rows(&statement, &table, &condition))
                continue;
            if (!g_tree_lookup(tables, table))
                g_tree_insert(tables, g_strdup(table), g_ptr_array_new_with_free_func(g_free));
            GPtrArray *conditions = g_tree_lookup(tables, table);
            if (!g_ptr_array_find_with_equal_func(conditions, condition, g_str_equal, nullptr))
                g_ptr_array_add(conditions, g_steal_pointer(&condition));
        }
    g_autoptr(GString) sql = g_string_new(nullptr);
    g_tree_foreach(tables, append_lock_statement, sql);
    if (sql->len)
        prepend_sql_to_transactions(patch, session_def, sql->str);
    return g_tree_nnodes(tables);
}

/* Generates a candidate for each of the two table orders. The order can matter because a foreign
 * key check takes locks that no statement names. */
static void generate_lock_order_repairs(const RepairGenerator *generator) {
    int max_table_count = 0;
    for (int direction = 1; direction == 1 || (direction == -1 && max_table_count > 1);
         direction -= 2) {
        g_autoptr(SpecPatch) patch = spec_patch_new(generator->spec);
        EACH (const SessionDef, session_def, generator->spec->session_defs) {
            const int table_count = add_ordered_row_locks(patch, session_def, direction);
            max_table_count = MAX(max_table_count, table_count);
        }
        add_candidate(generator, patch, "lock order",
                      direction == 1 ? "All row locks first, in one order"
                                     : "All row locks first, with the tables in the other order");
    }
}

GPtrArray *repair_generate_candidates(const SpecFindings *findings) {
    RepairGenerator generator = {.spec = findings->spec,
                                 .candidates =
                                     g_ptr_array_new_with_free_func(repair_candidate_free)};
    const FailureSummary *summary = &generator.failure_summary;
    failure_summary_init(&generator.failure_summary, findings);
    if (summary->has_incorrect_outcome) {
        generate_transaction_repair(&generator);
        generate_for_update_repairs(&generator);
        generate_unique_index_repairs(&generator);
    }
    if (summary->has_deadlock)
        generate_lock_order_repairs(&generator);
    if (summary->has_deadlock || summary->has_unique_violation)
        generate_retry_repair(&generator);
    generate_advisory_lock_repairs(&generator);
    for (IsolationLevel level = ISOLATION_LEVEL_REPEATABLE_READ;
         summary->has_incorrect_outcome && level <= ISOLATION_LEVEL_SERIALIZABLE; level++)
        if (level > summary->highest_failing_level || summary->needs_transaction)
            generate_isolation_level_repair(&generator, level);
    failure_summary_clear(&generator.failure_summary);
    return generator.candidates;
}
