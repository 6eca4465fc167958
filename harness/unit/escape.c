#include "suites.h"

#include "base/escape.h"

/* NOLINTNEXTLINE(misc-misleading-bidirectional): the test input needs this character */
static const char RIGHT_TO_LEFT_OVERRIDE[] = "\u202e";

START_TEST(escapes_and_wraps_arbitrary_bytes) {
    g_autoptr(GRand) rng = g_rand_new_with_seed(1);
    const char *const fragments[] = {"a",
                                     " ",
                                     "\n",
                                     "\033[31m",
                                     "\xff",
                                     "\xc2\x9b",
                                     "医",
                                     "é",
                                     RIGHT_TO_LEFT_OVERRIDE,
                                     "##[",
                                     "\xef\xbf\xbf",
                                     "\xe5"};
    for (int iteration = 0; iteration < 2000; iteration++) {
        g_autoptr(GString) raw = g_string_new(nullptr);
        for (int i = g_rand_int_range(rng, 0, 30); i > 0; i--)
            g_string_append(raw, fragments[g_rand_int_range(rng, 0, G_N_ELEMENTS(fragments))]);
        g_autofree char *escaped = escape_unprintable(raw->str);
        ck_assert(g_utf8_validate(escaped, -1, nullptr));
        ck_assert(!strpbrk(escaped, "\n\033") && !strstr(escaped, "\xc2\x9b") &&
                  !strstr(escaped, RIGHT_TO_LEFT_OVERRIDE) && !strstr(escaped, "##[") &&
                  !strstr(escaped, "\xef\xbf\xbf"));
        const int width = g_rand_int_range(rng, 2, 20);
        g_autoptr(GPtrArray) lines = text_wrap_lines(escaped, width);
        g_autoptr(GString) wrapped_text = g_string_new(nullptr);
        g_autoptr(GString) expected_text = g_string_new(escaped);
        EACH (const char, line, lines) {
            ck_assert_int_le(text_get_width(line), width);
            g_string_append(wrapped_text, line);
        }
        g_string_replace(wrapped_text, " ", "", 0);
        g_string_replace(expected_text, " ", "", 0);
        ck_assert_str_eq(wrapped_text->str, expected_text->str);
    }
}

START_TEST(wide_characters_occupy_two_columns) {
    ck_assert_int_eq(text_get_width("a医e\u0301"), 4);
}

void add_escape_tests(TCase *tests) {
    tcase_add_test(tests, escapes_and_wraps_arbitrary_bytes);
    tcase_add_test(tests, wide_characters_occupy_two_columns);
}
