#include "instrument/rewrite.h"

#include "sql/lexer.h"
#include "suites.h"

static bool has_database_access([[maybe_unused]] void *context, const char *code,
                                [[maybe_unused]] CodeKind kind) {
    return strstr(code, "stock") != nullptr;
}

static int add_pause_point(void *context, const StatementPausePoint *point) {
    g_string_append_printf(context, "%d%s ", point->line, point->is_dynamic ? "d" : "");
    return point->line;
}

/* Returns the decoded tokens of `text` without marked insertions. The tokens are decoded because
 * the rewriter changes the quoting of a function body. */
static char *normalize_without_insertions(const char *text) {
    g_autoptr(GRegex) insertion = g_regex_new(INSERTION_PATTERN, G_REGEX_DOTALL, 0, nullptr);
    g_autofree char *stripped = g_regex_replace_literal(insertion, text, -1, 0, "", 0, nullptr);
    GString *tokens = g_string_new(nullptr);
    for (SqlToken token = sql_read_token(stripped); token.kind != SQL_TOKEN_END;
         token = sql_read_token(token.end)) {
        g_autofree char *value = token_decode_value(token);
        g_string_append_printf(tokens, "%s ", value);
    }
    return g_string_free(tokens, FALSE);
}

static void assert_only_insertions(const char *rewritten, const char *original) {
    g_autofree char *restored = normalize_without_insertions(rewritten);
    g_autofree char *expected = normalize_without_insertions(original);
    ck_assert_str_eq(restored, expected);
}

static guint count_lines(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    return g_strv_length(lines);
}

/* Each case has a function body and the numbers of the lines that get a pause point. The suffix "d"
 * marks a pause point for dynamic SQL. */
static const struct {
    const char *body, *expected_lines;
} FUNCTION_BODY_CASES[] = {
    {"BEGIN\nPERFORM FROM stock;\nDELETE FROM stock; END", "2 3 "},
    {"BEGIN\nn := 1;\nDELETE FROM stock; END", "3 "},
    {"BEGIN\n<<again>> LOOP\nDELETE FROM stock; END LOOP; END", "3 "},
    {"BEGIN\nNULL; -- ; DELETE FROM stock;\nEXECUTE 'SELECT 1' INTO n; END", "3d "},
    {"BEGIN NULL;\nEXCEPTION WHEN others THEN\nDELETE FROM stock; END", "3 "},
};

START_TEST(inserts_pause_points_and_preserves_line_numbers) {
    g_autoptr(GString) lines = g_string_new(nullptr);
    const PausePointSink sink = {has_database_access, add_pause_point, lines};
    g_autofree char *definition = g_strdup_printf(
        "CREATE OR REPLACE FUNCTION f()\n LANGUAGE plpgsql\nAS $function$%s$function$\n",
        FUNCTION_BODY_CASES[_i].body);
    g_autofree char *rewritten = rewrite_function(definition, "f", true, &sink);
    ck_assert_str_eq(lines->str, FUNCTION_BODY_CASES[_i].expected_lines);
    ck_assert_uint_eq(count_lines(rewritten), count_lines(definition));
    assert_only_insertions(rewritten, definition);
}

static const struct {
    const char *text;
    bool is_rewritten;
} STATEMENT_CASES[] = {
    {"SELECT * FROM stock FOR UPDATE", true},
    {"DELETE FROM t WHERE id = (SELECT id FROM stock LIMIT 1 FOR SHARE SKIP LOCKED)", true},
    {"SELECT pg_advisory_xact_lock(1)", true},
    {"DO $$ BEGIN DELETE FROM stock; END $$", true},
    {"SELECT 'FOR UPDATE', substring(a FROM 1 FOR 2) FROM stock -- FOR UPDATE", false},
    {"CREATE VIEW v AS SELECT * FROM stock FOR UPDATE", false},
    {"EXPLAIN SELECT * FROM stock FOR UPDATE", false},
};

START_TEST(rewrites_only_locking_statements_and_do_blocks) {
    g_autoptr(GString) lines = g_string_new(nullptr);
    const PausePointSink sink = {has_database_access, add_pause_point, lines};
    g_autofree char *rewritten = rewrite_statements(STATEMENT_CASES[_i].text, &sink);
    ck_assert_int_eq(rewritten != nullptr, STATEMENT_CASES[_i].is_rewritten);
    if (rewritten)
        assert_only_insertions(rewritten, STATEMENT_CASES[_i].text);
}

void add_rewrite_tests(TCase *tests) {
    tcase_add_loop_test(tests, inserts_pause_points_and_preserves_line_numbers, 0,
                        G_N_ELEMENTS(FUNCTION_BODY_CASES));
    tcase_add_loop_test(tests, rewrites_only_locking_statements_and_do_blocks, 0,
                        G_N_ELEMENTS(STATEMENT_CASES));
}
