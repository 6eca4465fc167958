#include "suites.h"

#include "serializability/row_differences.h"

static Rows *create_product_rows(const char *cells) {
    Rows *rows = rows_new(3);
    rows_set_column(rows, 0, "id", TYPE_INT4);
    rows_set_column(rows, 1, "stock", TYPE_INT4);
    rows_set_column(rows, 2, "token", TYPE_UUID);
    g_auto(GStrv) values = g_strsplit(cells, " ", -1);
    for (char **value = values; *value; value++)
        rows_add_cell(rows, *value);
    return rows;
}

START_TEST(difference_lists_key_and_differing_columns) {
    g_autoptr(Rows) observed = create_product_rows("1 4 a 2 9 b");
    g_autoptr(Rows) serial = create_product_rows("1 3 c");
    g_autoptr(GPtrArray) phrases = format_row_differences("product", BIT(0), observed, serial);
    g_autofree char *text = join_strings(phrases, "; ");
    ck_assert_str_eq(text, "product id = 1: stock 4, but serially 3; product id = 2: stock 9, but "
                           "serially no such row");
    ck_assert_ptr_null(format_row_differences("product", 0, observed, serial));
}

void add_row_differences_tests(TCase *tests) {
    tcase_add_test(tests, difference_lists_key_and_differing_columns);
}
