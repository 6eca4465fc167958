/* The unit test groups. Each function adds the tests of one file to `tests`. */
#pragma once

#include <check.h>

void add_spec_tests(TCase *tests);
void add_sql_tests(TCase *tests);
void add_row_differences_tests(TCase *tests);
void add_rewrite_tests(TCase *tests);
void add_value_naming_tests(TCase *tests);
void add_reduced_search_tests(TCase *tests);
void add_serial_comparison_tests(TCase *tests);
void add_anomaly_classifier_tests(TCase *tests);
void add_history_tests(TCase *tests);
void add_lookups_tests(TCase *tests);
void add_setup_tests(TCase *tests);
void add_spec_patch_tests(TCase *tests);
void add_escape_tests(TCase *tests);
void add_stress_tests(TCase *tests);
void add_process_tests(TCase *tests);
void add_proxy_tests(TCase *tests);
void add_application_tests(TCase *tests);
