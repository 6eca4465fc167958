#include "suites.h"

#include "sql/backend_signals.h"
#include "sql/fingerprint.h"
#include "sql/lock_sites.h"
#include "sql/placeholders.h"
#include "sql/sql_references.h"
#include "sql/sql_text.h"

static const struct {
    const char *sql;
    int statement_count;
} STATEMENT_COUNT_CASES[] = {
    {"", 0},
    {" ; -- nothing;\n /* a /* nested; */ one; */", 0},
    {"SELECT 1; SELECT ';'", 2},
    {"DO $x$ BEGIN a; b; END $x$; c", 2},
    {"CREATE RULE r AS ON INSERT TO t DO (a; b); c", 2},
    {"CREATE FUNCTION f() BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; b; END; c", 2},
    {"BEGIN; SELECT a$b$; END", 3},
};

START_TEST(splits_only_at_top_level_semicolons) {
    ck_assert_int_eq(sql_compute_summary(STATEMENT_COUNT_CASES[_i].sql).statement_count,
                     STATEMENT_COUNT_CASES[_i].statement_count);
}

START_TEST(quoted_text_round_trips_as_one_token) {
    g_autoptr(GRand) rng = g_rand_new_with_seed(1);
    const char alphabet[] = "'\"\\$-/*;\n Een}";
    for (int iteration = 0; iteration < 5000; iteration++) {
        char text[12] = "";
        for (int i = g_rand_int_range(rng, 0, sizeof text); i-- > 0;)
            text[i] = alphabet[g_rand_int_range(rng, 0, sizeof alphabet - 1)];
        g_autoptr(GString) sql = g_string_new(nullptr);
        (iteration % 2 ? sql_append_literal : sql_append_identifier)(sql, text);
        const SqlToken token = sql_read_token_or_comment(sql->str);
        g_autofree char *value = token_decode_value(token);
        ck_assert_msg(!token.is_unterminated && !*token.end && g_str_equal(value, text), "%s",
                      sql->str);
    }
}

static const struct {
    const char *sql;
    StatementKind kind;
} STATEMENT_KIND_CASES[] = {
    {"(SELECT 1)", STATEMENT_QUERY},
    {"/* BEGIN */ merge INTO t", STATEMENT_WRITE},
    {"START TRANSACTION", STATEMENT_BEGIN},
    {"END", STATEMENT_COMMIT},
    {"ABORT AND CHAIN", STATEMENT_ROLLBACK},
    {"ROLLBACK WORK TO s", STATEMENT_ROLLBACK_TO},
    {"COMMIT PREPARED 'x'", STATEMENT_FINISH_PREPARED},
    {"PREPARE TRANSACTION 'x'", STATEMENT_PREPARE_TRANSACTION},
    {"PREPARE transaction AS SELECT 1", STATEMENT_PREPARE},
    {"SET LOCAL x = 1", STATEMENT_SET_LOCAL},
    {"SET TRANSACTION SNAPSHOT 'x'", STATEMENT_SET_WITH_SIDE_EFFECTS},
    {"VACUUM", STATEMENT_DDL},
};

START_TEST(classifies_statement_kinds) {
    ck_assert_int_eq(sql_compute_summary(STATEMENT_KIND_CASES[_i].sql).first_kind,
                     STATEMENT_KIND_CASES[_i].kind);
}

/* Each case has a property, SQL that has the property, and similar SQL that does not. */
static const struct {
    SqlProperty property;
    const char *positive, *negative;
} PROPERTY_CASES[] = {
    {SQL_PROPERTY_WRITE, "WITH w AS (UPDATE t SET v = 1) SELECT",
     "SELECT FROM t FOR NO KEY UPDATE"},
    {SQL_PROPERTY_ROW_LOCK, "TABLE t FOR KEY SHARE", "UPDATE t SET share = 1"},
    {SQL_PROPERTY_SCHEMA_CHANGE, "BEGIN; ALTER TABLE t ADD w int", "SELECT 'ALTER TABLE'"},
    {SQL_PROPERTY_SCHEMA_CHANGE, "SELECT 1 INTO t", "INSERT INTO t SELECT 1"},
    {SQL_PROPERTY_SCHEMA_CHANGE, "DO $$ BEGIN DROP TABLE t; END $$",
     "DO $$ BEGIN comment := 1; END $$"},
    {SQL_PROPERTY_SCHEMA_CHANGE, "SELECT nextval('s' || 1)", "SELECT nextval('s')"},
    {SQL_PROPERTY_DYNAMIC_SQL, "DO 'BEGIN EXECUTE q; END'", "EXECUTE q"},
    {SQL_PROPERTY_SESSION_STATE, "SELECT set_config('a.b', f(1, true), false)",
     "SELECT set_config('a.b', 'c', true)"},
    {SQL_PROPERTY_SESSION_STATE, "DO $$ BEGIN SET work_mem = 64; END $$",
     "DO $$ BEGIN UPDATE t SET v = 1; END $$"},
    {SQL_PROPERTY_SESSION_STATE, "SET work_mem = 64", "SET LOCAL work_mem = 64"},
    {SQL_PROPERTY_SIGNAL, "DO $$ BEGIN PERFORM pg_cancel_backend(1); END $$",
     "SELECT 1 -- pg_cancel_backend(1)"},
    {SQL_PROPERTY_CLOCK, "SELECT 'now'::timestamptz", "SELECT known"},
    {SQL_PROPERTY_RANDOM, "SELECT random_normal()", "SELECT random_word FROM t"},
    {SQL_PROPERTY_TIMEOUT, "SELECT set_config('lock_timeout', '1s', true)", "SELECT timeout"},
    {SQL_PROPERTY_SERVER_STATE, "TABLE pg_locks", "SELECT pg_catalog.pg_advisory_lock(1)"},
    {SQL_PROPERTY_INNER_COMMIT, "DO $$ BEGIN COMMIT; END $$", "COMMIT"},
};

START_TEST(infers_properties_from_keywords) {
    const SqlSummary positive = sql_compute_summary(PROPERTY_CASES[_i].positive),
                     negative = sql_compute_summary(PROPERTY_CASES[_i].negative);
    ck_assert_msg(sql_summary_has_property(&positive, PROPERTY_CASES[_i].property), "%s",
                  PROPERTY_CASES[_i].positive);
    ck_assert_msg(!sql_summary_has_property(&negative, PROPERTY_CASES[_i].property), "%s",
                  PROPERTY_CASES[_i].negative);
}

START_TEST(insert_target_is_written_but_not_read) {
    SqlReferences references;
    sql_references_init(&references);
    sql_references_add_code(&references, "INSERT INTO s.\"T\" SELECT f(1) FROM u", CODE_STATEMENTS);
    ck_assert(g_hash_table_contains(references.write_targets, "T") &&
              !g_hash_table_contains(references.read_counts, "T"));
    ck_assert(g_hash_table_contains(references.read_counts, "u") &&
              !g_hash_table_contains(references.write_targets, "u"));
    ck_assert(g_hash_table_contains(references.called_names, "f") &&
              !g_hash_table_contains(references.called_names, "u"));
    sql_references_clear(&references);
}

START_TEST(predicts_commit_from_transaction_state) {
    ck_assert(sql_can_commit_transaction("DELETE FROM t", false, false));
    ck_assert(!sql_can_commit_transaction("BEGIN; DELETE FROM t", false, false));
    ck_assert(sql_can_commit_transaction("END", true, false));
    ck_assert(!sql_can_commit_transaction("COMMIT", true, true));
}

START_TEST(placeholders_exclude_strings_casts_and_slices) {
    g_autoptr(GArray) placeholders =
        sql_find_placeholders("SELECT ':no', a::no, a[1:no], ARRAY[:yes], :s.yes -- :no");
    ck_assert_int_eq(placeholders->len, 2);
    ck_assert_str_eq(g_array_index(placeholders, SqlPlaceholder, 0).name, "yes");
    ck_assert_str_eq(g_array_index(placeholders, SqlPlaceholder, 1).member, "yes");
}

START_TEST(restricts_signals_in_code_but_not_in_literals) {
    g_autofree char *rewritten =
        sql_restrict_signals("DO 'BEGIN PERFORM pg_cancel_backend(f(1, 2)); END'");
    ck_assert_ptr_nonnull(strstr(rewritten, "current_database()"));
    ck_assert_ptr_null(sql_restrict_signals("SELECT 'pg_cancel_backend(1)'"));
    ck_assert_ptr_null(
        sql_restrict_signals("GRANT ALL ON FUNCTION pg_catalog.pg_cancel_backend(int) TO r"));
}

/* A $ marks the expected position of FOR UPDATE. A case without $ has no non-locking read. */
static const char *const NON_LOCKING_READ_CASES[] = {
    "SELECT v FROM s.t WHERE id = f(1) ORDER BY 1 LIMIT 1$ -- no",
    "SELECT f((SELECT v FROM t$)), 1",
    "INSERT INTO u SELECT * FROM t$ RETURNING 1",
    "SELECT FROM t FOR SHARE",
    "SELECT FROM (VALUES (1)) v",
};

START_TEST(finds_locking_clause_position) {
    g_autoptr(GString) sql = g_string_new(NON_LOCKING_READ_CASES[_i]);
    const char *marker = strchr(NON_LOCKING_READ_CASES[_i], '$');
    g_string_replace(sql, "$", "", 0);
    Statement statement;
    ck_assert(statement_read_next(sql->str, &statement));
    g_autoptr(GArray) reads = sql_find_non_locking_reads(&statement);
    ck_assert_uint_eq(reads->len, marker != nullptr);
    if (marker)
        ck_assert_int_eq(g_array_index(reads, NonLockingRead, 0).end - sql->str,
                         marker - NON_LOCKING_READ_CASES[_i]);
}

static const struct {
    const char *left, *right;
    bool is_equal;
} FINGERPRINT_CASES[] = {
    {"SELECT a FROM t WHERE b = 1", "SELECT a FROM t  WHERE b = -2.5 /* trace 7 */", true},
    {"UPDATE t SET a = 'x', b = true", "UPDATE t SET a = NULL, b = $1", true},
    {"SAVEPOINT s1", "SAVEPOINT \"s2\"", true},
    {"DECLARE c1 CURSOR FOR TABLE t", "DECLARE c2 CURSOR FOR TABLE t", true},
    {"SELECT a FROM t", "SELECT a FROM t FOR UPDATE", false},
    {"SELECT a FROM t", "SELECT a FROM u", false},
    {"DO 'BEGIN DELETE FROM t; END'", "DO 'BEGIN DELETE FROM u; END'", false},
    {"RELEASE s", "ROLLBACK TO s", false},
};

START_TEST(fingerprint_ignores_only_literal_values) {
    ck_assert_int_eq(sql_compute_fingerprint(FINGERPRINT_CASES[_i].left) ==
                         sql_compute_fingerprint(FINGERPRINT_CASES[_i].right),
                     FINGERPRINT_CASES[_i].is_equal);
}

static const char *const TEMPLATES[][2] = {
    {"SELECT a FROM t WHERE b='x' AND c=$2", "SELECT a FROM t WHERE b= $1 AND c=$1"},
    {"SELECT nextval('s'), 'now'::date", "SELECT nextval('s'), 'now'::date"},
    {"SET lock_timeout = '1s'", "SET lock_timeout = '1s'"},
};

START_TEST(template_retains_literals_that_affect_semantics) {
    g_autofree char *template = sql_build_template(TEMPLATES[_i][0]);
    ck_assert_str_eq(template, TEMPLATES[_i][1]);
}

START_TEST(only_settings_and_session_cleanup_are_configuration) {
    ck_assert(sql_is_configuration_only(
        "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL"));
    ck_assert(!sql_is_configuration_only("SET a = 1; DELETE FROM t"));
    ck_assert(!sql_is_configuration_only("SELECT pg_advisory_unlock_all(), f()"));
}

START_TEST(session_lock_call_is_a_single_function_call) {
    ck_assert(sql_is_session_lock_call("SELECT pg_try_advisory_lock(hashtext('a')) AS got"));
    ck_assert(!sql_is_session_lock_call("SELECT pg_try_advisory_xact_lock(1)"));
    ck_assert(!sql_is_session_lock_call("SELECT pg_advisory_lock(1), pg_advisory_lock(2)"));
    ck_assert(
        !sql_is_session_lock_call("SELECT pg_advisory_lock(n) FROM unnest('{1,2}'::int[]) n"));
}

void add_sql_tests(TCase *tests) {
    tcase_add_loop_test(tests, splits_only_at_top_level_semicolons, 0,
                        G_N_ELEMENTS(STATEMENT_COUNT_CASES));
    tcase_add_test(tests, quoted_text_round_trips_as_one_token);
    tcase_add_loop_test(tests, classifies_statement_kinds, 0, G_N_ELEMENTS(STATEMENT_KIND_CASES));
    tcase_add_loop_test(tests, infers_properties_from_keywords, 0, G_N_ELEMENTS(PROPERTY_CASES));
    tcase_add_test(tests, insert_target_is_written_but_not_read);
    tcase_add_test(tests, predicts_commit_from_transaction_state);
    tcase_add_test(tests, placeholders_exclude_strings_casts_and_slices);
    tcase_add_test(tests, restricts_signals_in_code_but_not_in_literals);
    tcase_add_loop_test(tests, finds_locking_clause_position, 0,
                        G_N_ELEMENTS(NON_LOCKING_READ_CASES));
    tcase_add_loop_test(tests, fingerprint_ignores_only_literal_values, 0,
                        G_N_ELEMENTS(FINGERPRINT_CASES));
    tcase_add_loop_test(tests, template_retains_literals_that_affect_semantics, 0,
                        G_N_ELEMENTS(TEMPLATES));
    tcase_add_test(tests, only_settings_and_session_cleanup_are_configuration);
    tcase_add_test(tests, session_lock_call_is_a_single_function_call);
}
