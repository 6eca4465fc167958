#include "suites.h"

int main(void) {
    const struct {
        const char *name;
        void (*add_tests)(TCase *);
    } groups[] = {{"spec", add_spec_tests},
                  {"sql", add_sql_tests},
                  {"row_differences", add_row_differences_tests},
                  {"rewrite", add_rewrite_tests},
                  {"value_naming", add_value_naming_tests},
                  {"reduced_search", add_reduced_search_tests},
                  {"serial_comparison", add_serial_comparison_tests},
                  {"anomaly_classifier", add_anomaly_classifier_tests},
                  {"history", add_history_tests},
                  {"lookups", add_lookups_tests},
                  {"escape", add_escape_tests},
                  {"stress", add_stress_tests},
                  {"setup", add_setup_tests},
                  {"spec_patch", add_spec_patch_tests},
                  {"process", add_process_tests},
                  {"proxy", add_proxy_tests},
                  {"application", add_application_tests}};
    Suite *suite = suite_create("pgweave");
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        TCase *tests = tcase_create(groups[i].name);
        tcase_set_timeout(tests, 120);
        groups[i].add_tests(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    const int failure_count = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failure_count != 0;
}
