#include "suites.h"

#include "spec/spec_loader.h"

#define ONE_STEP "session s step a { SELECT 1 }\n"

static GPtrArray *parse_text(const char *text, GError **error) {
    g_autoptr(SourceFile) source = source_file_new("t.spec", text);
    return spec_parse_source(source, nullptr, error);
}

static GPtrArray *parse_valid_text(const char *text) {
    g_autoptr(GError) error = nullptr;
    GPtrArray *variants = parse_text(text, &error);
    ck_assert_msg(variants, "%s", error ? error->message : "");
    return variants;
}

static const char *const INVALID_SPECS[][2] = {
    {"sesion s", "t.spec:1:1: expected a word such as session, step, invariant or expect, found "
                 "\"sesion\"; did you mean \"session\"?"},
    {"", "at least one session"},
    {"session s", "t.spec:1:9: session \"s\" has no steps"},
    {"step a { x }", "needs a `session NAME` line"},
    {"session s step a { SELECT 1", "t.spec:1:18: this { has no closing }"},
    {"session s step a { SELECT 'x }", "t.spec:1:27: this SQL quote is never closed"},
    {"session s step a { SELECT 1\nstep b { x }",
     "t.spec:2:8: a { inside the SQL that starts on line 1"},
    {ONE_STEP "step a { x }", "t.spec:2:6: step \"a\" is declared twice"},
    {ONE_STEP "permutation aa", "t.spec:2:13: unknown step \"aa\"; did you mean \"a\"?"},
    {ONE_STEP "expect a suceeds", "did you mean \"succeeds\"?"},
    {ONE_STEP "expect somtimes a succeeds", "did you mean \"sometimes\"?"},
    {ONE_STEP "expect a fails 4001", "a SQLSTATE of five"},
    {ONE_STEP "expect at ser: a succeeds", "the spec does not run at ser"},
    {ONE_STEP "expect s affects 1", "applies to a step"},
    {ONE_STEP "expect a succeeds twice", "the end of the expectation"},
    {ONE_STEP "expect anomaly \"write skw\"", "did you mean \"write skew\"?"},
    {ONE_STEP "invariant ok { x } expect okk holds",
     "unknown invariant \"okk\"; did you mean \"ok\"?"},
    {ONE_STEP "isolation serialisable", "did you mean \"serializable\"?"},
    {ONE_STEP "permutation failover", "needs a `standby async`"},
    {ONE_STEP "permutation a(drop late)", "not declared with `may drop`"},
    {ONE_STEP "invariant i { SELECT :s.x }", "unknown variable \":x\""},
    {"session s step s { x } expect s succeeds", "ambiguous"},
    {"session one step a { x } expect one succeeds", "ambiguous"},
    {"session s copies 2 step a { x } expect a succeeds", "put all, any or one before it"},
    {"session s copies 2 step a { x } into v invariant i { :s.v }", "name one copy"},
    {"session s copies 65 step a { x }", "limit of 64"},
    {"session s on standby step a { x }", "`on standby` needs"},
    {"session s step a { x } retry when { y }", "clause `retry` requires `retry N`"},
    {"session s step a { x } into total step b { SELECT :totl }", "did you mean \"total\"?"},
    {"session s step a { x } when { SELECT v FROM t }", "reads variables, not tables"},
    {"session s pick a, b, c in 1..2 distinct step a { x }",
     "range 1..2 has fewer than 3 distinct values"},
    {"session \u201Cs\u201D", "a curly quote"},
    {"session s step a { SELECT \u2018x\u2019 }", "t.spec:1:27: a curly quote"},
    {"for A in \"1\" session s step a { $(B) }", "no `for` line declares \"B\""},
    {"for A, B in (\"1\") " ONE_STEP, "a value for each name"},
    {"session s step a exec { }", "a command in { }"},
    {"session s step a exec { echo {", "has no closing }"},
    {"session s step a http GET \"/\"", "`http` needs `serve"},
    {ONE_STEP "serve { x }", "one `serve`, before its steps"},
    {"session s serve { x } step a http GET \"items\"", "starts with /"},
    {"session s serve { x } step a http GET \"/\" header \"X\"", "\"Name: value\""},
    {"session s serve { x } step a http GET \"/{{cpy}}\"", "did you mean \"copy\"?"},
    {"session s step a exec { x } into v, w", "takes one variable"},
    {"session s step a exec { x } catch 23505", "use `allow status`"},
};

START_TEST(invalid_spec_reports_position_and_cause) {
    g_autoptr(GError) error = nullptr;
    ck_assert_ptr_null(parse_text(INVALID_SPECS[_i][0], &error));
    ck_assert_msg(strstr(error->message, INVALID_SPECS[_i][1]), "%s", error->message);
}

START_TEST(extension_keywords_are_not_reserved) {
    g_autoptr(GPtrArray) variants = parse_valid_text(
        "session copies step invariant { x } step wake { x } step always { x } step include { x }\n"
        "session expect step victim { x } step for { x }\n"
        "permutation invariant wake(victim) always for include victim\n"
        "permutation victim\n expect always succeeds expect never expect waits for copies");
    const Spec *spec = variants->pdata[0];
    const Permutation *first = spec->permutations->pdata[0];
    ck_assert_uint_eq(first->items->len, 6);
    ck_assert(!((const PermutationItem *)first->items->pdata[1])->is_victim);
    ck_assert_int_eq(((const Expectation *)spec->expectations->pdata[0])->step_index, 2);
    ck_assert_uint_eq(((const Expectation *)spec->expectations->pdata[1])->blockers, BIT(0));
}

static const char *const BLOCK_CASES[][2] = {
    {"SELECT '}' }", "SELECT '}'"},
    {"SELECT \"}\" }", "SELECT \"}\""},
    {"SELECT $a$ } $$ $a$ }", "SELECT $a$ } $$ $a$"},
    {"SELECT E'\\'}' }", "SELECT E'\\'}'"},
    {"SELECT 1 -- it's over }", "SELECT 1 -- it's over"},
    {"SELECT 1 /* it's }", "SELECT 1 /* it's"},
};

START_TEST(only_quotes_escape_closing_brace) {
    g_autofree char *text = g_strconcat("session s step a { ", BLOCK_CASES[_i][0], nullptr);
    g_autoptr(GPtrArray) variants = parse_valid_text(text);
    ck_assert_str_eq(session_def_get_sql(spec_get_session(variants->pdata[0], 0)->def, 0)->text,
                     BLOCK_CASES[_i][1]);
}

static const struct {
    const char *sql;
    guint placeholder_count;
} PLACEHOLDER_CASES[] = {
    {"SELECT :v, :v + :copy", 3},
    {"SELECT ':v', $$:v$$, \":v\" -- :v\n", 0},
    {"SELECT 1::v", 0},
    {"SELECT :v::text", 1},
    {"SELECT a[1:v], a[:v]", 0},
    {"SELECT ARRAY[:v, :v], a[(:v)], a[1 + :v]", 4},
    {"SELECT json_object('a':other)", 0},
    {"SELECT :s.v, :s.pid", 2},
};

START_TEST(placeholders_are_recognized_only_in_value_positions) {
    g_autofree char *text =
        g_strdup_printf("session s step a { %s } into v", PLACEHOLDER_CASES[_i].sql);
    g_autoptr(GPtrArray) variants = parse_valid_text(text);
    ck_assert_uint_eq(
        session_def_get_sql(spec_get_session(variants->pdata[0], 0)->def, 0)->placeholders->len,
        PLACEHOLDER_CASES[_i].placeholder_count);
}

START_TEST(classic_spec_has_no_placeholders) {
    g_autoptr(GPtrArray) variants = parse_valid_text("session s step a { SELECT :copy }");
    ck_assert_uint_eq(
        session_def_get_sql(spec_get_session(variants->pdata[0], 0)->def, 0)->placeholders->len, 0);
}

START_TEST(for_directives_expand_variants_and_steps_split_statements) {
    g_autoptr(GPtrArray) variants =
        parse_valid_text("for A, B in (\"1\", \"x\"), (\"2\", \"y\") for C in \"p\", \"q\", \"r\"\n"
                         "session s copies 2 steps t { BEGIN; SELECT '$(A);$(B)$(C)'; COMMIT; }");
    ck_assert_uint_eq(variants->len, 6);
    const Session *second = spec_get_session(variants->pdata[4], 1);
    ck_assert_str_eq(session_def_get_sql(second->def, 1)->text, "SELECT '2;yq'");
    ck_assert_str_eq(session_get_step_name(second, 2), "t_32");
}

START_TEST(command_block_nests_braces_and_ignores_quotes) {
    g_autoptr(GPtrArray) variants =
        parse_valid_text("session s step a exec { echo it's ${A} -- :copy }");
    ck_assert_str_eq(
        session_def_get_step(spec_get_session(variants->pdata[0], 0)->def, 0)->exec_command->text,
        "echo it's ${A} -- :copy");
}

void add_spec_tests(TCase *tests) {
    tcase_add_loop_test(tests, invalid_spec_reports_position_and_cause, 0,
                        G_N_ELEMENTS(INVALID_SPECS));
    tcase_add_test(tests, extension_keywords_are_not_reserved);
    tcase_add_loop_test(tests, only_quotes_escape_closing_brace, 0, G_N_ELEMENTS(BLOCK_CASES));
    tcase_add_loop_test(tests, placeholders_are_recognized_only_in_value_positions, 0,
                        G_N_ELEMENTS(PLACEHOLDER_CASES));
    tcase_add_test(tests, classic_spec_has_no_placeholders);
    tcase_add_test(tests, for_directives_expand_variants_and_steps_split_statements);
    tcase_add_test(tests, command_block_nests_braces_and_ignores_quotes);
}
