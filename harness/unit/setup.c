#include "suites.h"

#include "setup/cluster_wide_sql.h"
#include "setup/dump.h"
#include "setup/psql.h"
#include "spec/migrations.h"

#define ROLE_CREATING_FUNCTION                                                                     \
    "CREATE FUNCTION s.add_role() RETURNS void AS $$ BEGIN CREATE ROLE r; END $$ LANGUAGE "        \
    "plpgsql;"
#define DYNAMIC_SQL_FUNCTION                                                                       \
    "CREATE FUNCTION run(q text) RETURNS void AS 'BEGIN EXECUTE q; END' LANGUAGE plpgsql;"

static const struct {
    const char *sql;
    bool is_cluster_wide;
} CLUSTER_WIDE_CASES[] = {
    {"DO LANGUAGE plpgsql 'BEGIN CREATE ROLE r; END'", true},
    {"DO $$ DECLARE q text := 'DROP USER u'; BEGIN EXECUTE q; END $$", true},
    {"DO $$ BEGIN RAISE NOTICE 'Create user accounts'; END $$", false},
    {"WITH w AS (UPDATE ONLY pg_catalog.\"pg_database\" SET datname = 'x') SELECT", true},
    {"SELECT FROM pg_database FOR UPDATE", false},
    {"COPY (SELECT FROM t) TO '/a'", true},
    {"COPY t (a) FROM PROGRAM 'true'", true},
    {"COPY t FROM '/a'; COPY t TO STDOUT", false},
    {"SELECT lo_export(1, '/a')", true},
    {"SECURITY LABEL FOR p ON ROLE r IS 'x'", true},
    {"INSERT INTO t VALUES ($$Create user accounts$$) ON CONFLICT (a) DO UPDATE SET a = 'Drop role "
     "x'",
     false},
    {"COMMENT ON TABLE t IS $$Create user accounts$$", false},
    {ROLE_CREATING_FUNCTION
     "ALTER FUNCTION s.add_role() OWNER TO r; GRANT ALL ON FUNCTION s.add_role() TO r",
     false},
    {ROLE_CREATING_FUNCTION "SELECT s.add_role()", true},
    {ROLE_CREATING_FUNCTION "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION s.add_role()",
     true},
    {"CREATE FUNCTION f() RETURNS void BEGIN ATOMIC SELECT f(); SELECT add_role(); "
     "END;" ROLE_CREATING_FUNCTION "SELECT f()",
     true},
    {DYNAMIC_SQL_FUNCTION "SELECT run('CREATE ROLE r')", true},
    {DYNAMIC_SQL_FUNCTION "SELECT run('SELECT 1'); SELECT 'CREATE ROLE r'", false},
};

START_TEST(detects_cluster_wide_sql_only_in_executed_code) {
    g_autoptr(GHashTable) function_bodies = function_body_table_new();
    ck_assert_msg((sql_find_cluster_wide_statement(CLUSTER_WIDE_CASES[_i].sql, function_bodies) !=
                   nullptr) == CLUSTER_WIDE_CASES[_i].is_cluster_wide,
                  "%s", CLUSTER_WIDE_CASES[_i].sql);
}

static const char *const SORTED_MIGRATION_PATHS[] = {
    "db/2/up.sql",    "db/2_a.sql",     "db/010.sql",         "db/11.sql",
    "db/z/V1__a.sql", "db/V1_1__a.sql", "db/V1.2__a.sql",     "db/V10__a.sql",
    "db/z/R__a.sql",  "db/R__b.sql",    "db/afterMigrate.sql"};

START_TEST(sorts_migrations_in_execution_order) {
    g_autofree char *earlier = migration_build_sort_key(SORTED_MIGRATION_PATHS[_i - 1]);
    g_autofree char *later = migration_build_sort_key(SORTED_MIGRATION_PATHS[_i]);
    ck_assert_str_lt(earlier, later);
    ck_assert(!migration_is_rollback(SORTED_MIGRATION_PATHS[_i]));
}

START_TEST(splits_psql_commands_and_substitutes_variables) {
    g_autoptr(GHashTable) variables = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(variables, (char *)"v", (char *)"it's");
    g_auto(GStrv) words = psql_split_command(" \\set a 'x''\\ty':v \"b c\" :w\r\n", variables);
    g_autofree char *joined = g_strjoinv("|", words);
    ck_assert_str_eq(joined, "\\set|a|x'\tyit's|\"b c\"|:w");
    g_autofree char *sql =
        psql_substitute_variables("SELECT :'v', :\"v\", ':v', 1::v, a[1:w]", variables);
    ck_assert_str_eq(sql, "SELECT 'it''s', \"it's\", ':v', 1::v, a[1:w]");
}

static bool is_known_role([[maybe_unused]] void *context, const char *role) {
    return g_str_equal(role, "known");
}

START_TEST(replaces_roles_and_database_names_in_dump) {
    g_autofree char *policy = dump_replace_roles(
        "CREATE POLICY p ON t TO known, \"Other\", PUBLIC USING (true)", is_known_role, nullptr);
    ck_assert_str_eq(
        policy, "CREATE POLICY p ON t TO known, pg_execute_server_program, PUBLIC USING (true)");
    g_autofree char *grant =
        dump_replace_database_name("GRANT ALL ON DATABASE a, \"B\" TO r", "here");
    ck_assert_str_eq(grant, "GRANT ALL ON DATABASE here TO r");
    ck_assert_ptr_null(dump_replace_database_name("GRANT ALL ON t TO r", "here"));
}

void add_setup_tests(TCase *tests) {
    tcase_add_loop_test(tests, detects_cluster_wide_sql_only_in_executed_code, 0,
                        G_N_ELEMENTS(CLUSTER_WIDE_CASES));
    tcase_add_loop_test(tests, sorts_migrations_in_execution_order, 1,
                        G_N_ELEMENTS(SORTED_MIGRATION_PATHS));
    tcase_add_test(tests, splits_psql_commands_and_substitutes_variables);
    tcase_add_test(tests, replaces_roles_and_database_names_in_dump);
}
