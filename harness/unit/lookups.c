#include "suites.h"

#include "analysis/lookups.h"

/* Each case is a query and its expected lookups. A lookup is formatted as its table, followed by
 * column=values for each equality. */
static const char *const LOOKUP_CASES[][2] = {
    {"SELECT v FROM t WHERE id = 1", "t id=1;"},
    {"SELECT FROM ONLY s.\"T\" x WHERE (x.\"id\" = ('a'::text) AND x.k IN (1, -2)) FOR UPDATE",
     "T id=a k=1,-2;"},
    {"UPDATE t SET v = 1, id = 2 WHERE id = :key RETURNING v", "t id=?;"},
    {"DELETE FROM t USING u WHERE t.id = 1 AND u.id = t.v", "t id=1;u;"},
    {"SELECT FROM t, u WHERE id = other", "t;u;"},
    {"SELECT FROM t WHERE id = 1 OR v = 2", "t;"},
    {"SELECT FROM t WHERE NOT id = 1 AND v = 1 + 1 AND w >= 1 AND x = '1'::citext AND y = "
     "'a'::character",
     "t;"},
    {"SELECT FROM t WHERE v BETWEEN 1 AND 2 AND id = 3", "t id=3;"},
    {"SELECT FROM t WHERE CASE WHEN a AND id = 1 AND b THEN true END", "t;"},
    {"SELECT FROM t WHERE id = 1 IS NOT TRUE", "t;"},
    {"SELECT FROM t x (v, id) WHERE id = 1", " id=1;"},
    {"SELECT FROM t UNION SELECT FROM u WHERE id = 1", "t;u id=1;"},
    {"SELECT FROM t x WHERE EXISTS (SELECT FROM u WHERE x.id = 1)", "t;u;"},
    {"SELECT count(*) FILTER (WHERE id = 1) FROM t", "t;"},
    {"INSERT INTO t SELECT * FROM u ON CONFLICT (id) DO UPDATE SET v = 1 WHERE id = 1", "u;"},
    {"SELECT FROM t; SELECT 1 WHERE id = 1", "t;"},
};

START_TEST(lookups_contain_only_mandatory_equalities) {
    g_autoptr(GArray) lookups = sql_find_lookups(LOOKUP_CASES[_i][0]);
    g_autoptr(GString) actual_text = g_string_new(nullptr);
    EACH_ITEM (const TableLookup, lookup, lookups) {
        g_string_append(actual_text, lookup->table);
        EACH_ITEM (const EqualityPredicate, equality, lookup->equalities) {
            g_string_append_printf(actual_text, " %s=", equality->column);
            EACH (const char, value, equality->values)
                g_string_append_printf(actual_text, "%s%s", value_index ? "," : "",
                                       value ? value : "?");
        }
        g_string_append_c(actual_text, ';');
    }
    ck_assert_str_eq(actual_text->str, LOOKUP_CASES[_i][1]);
}

void add_lookups_tests(TCase *tests) {
    tcase_add_loop_test(tests, lookups_contain_only_mandatory_equalities, 0,
                        G_N_ELEMENTS(LOOKUP_CASES));
}
